"""What ``fit`` keeps in the model file, so that ``predict`` reads new files as it read its own."""

from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from kernel_mix.io import FileError, Source
from kernel_mix.io.cohort import Layout
from kernel_mix.io.features import ViewLayout, layout_of

_KEY = "kernel-mix fit"


@dataclass(frozen=True)
class Memo:
    """The training cohort's description. Later releases must give new fields a default."""

    layout: Layout
    #: All training patients and groups; a low-rank model keeps only a sample.
    ids: list[str]
    groups: list[str] = field(default_factory=list)
    target: str | None = None
    id_form: str | None = None
    #: By file, the options whose loss would silently change values.
    missing: dict[str, list[str]] = field(default_factory=dict)
    layers: dict[str, str] = field(default_factory=dict)
    #: The view that was split, and each part's features.
    split: str | None = None
    parts: dict[str, list[str]] = field(default_factory=dict)

    def as_metadata(self) -> dict[str, Any]:
        """Return this as the ``metadata`` of `save_model`."""
        return {_KEY: asdict(self)}

    @classmethod
    def of(cls, model: Any, path: Path) -> "Memo":
        """Return a loaded model's memo, or for one saved from Python, what the model tells."""
        if _KEY not in model.metadata_:
            return _infer(model, path)
        try:
            memo = cls(**model.metadata_[_KEY])
            for view in memo.layout["views"].values():
                if not view.keys() >= ViewLayout.__required_keys__:
                    raise KeyError("views")
        except (TypeError, KeyError, AttributeError) as error:
            raise FileError(
                f"{path}: its description of the training files is damaged, or from a later "
                "release. Upgrade kernel-mix, or fit again."
            ) from error
        return memo

    def applied_to(self, source: Source) -> Source:
        """Return a new file with the options that its counterpart had in training."""
        missing = [*self.missing.get(source.name, ()), *source.missing]
        return replace(source, missing=missing, layer=source.layer or self.layers.get(source.name))


def _infer(model: Any, path: Path) -> Memo:
    X, views = model.bank_.X, {}
    plans = model.choices_.plans
    precomputed = {plan.view for plan in plans if plan.kernel.input_kind == "precomputed"}
    for name, present in zip(X.names, X.present.T, strict=True):
        block = X[present][name]
        if name in precomputed and X.has_ids:
            features = [str(patient) for patient in X.ids[present]]
            views[name] = ViewLayout(features=features, levels={}, precomputed=True)
        elif isinstance(block, pd.DataFrame) and block.columns.inferred_type == "string":
            words = block.select_dtypes(exclude=["number", "bool", "datetime"]).columns
            views[name] = layout_of(block.astype(dict.fromkeys(words, "category")), False)
        else:
            raise FileError(
                f"{path}: view {name!r} was fitted without named columns, so a file cannot be "
                "matched to it. Predict from Python, or fit on data frames."
            )
    classes = list(getattr(model, "classes_", []))
    is_text = classes and all(isinstance(label, str) for label in classes)
    layout = Layout(views=views, classes=[str(label) for label in classes] if is_text else None)
    return Memo(layout, [str(patient) for patient in X.ids] if X.has_ids else [])
