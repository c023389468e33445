"""True outcomes and a model's outputs, in one form for classes, numbers and survival."""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, Literal

import numpy as np
import pandas as pd

from kernel_mix.models.calibration import class_scores
from kernel_mix.runtime.messages import show_some
from kernel_mix.runtime.types import Array, FloatArray

Task = Literal["classification", "regression", "survival"]


@dataclass(frozen=True)
class Target:
    """`values` holds positions in `classes`, numbers, or records of event and time."""

    task: Task
    values: Array
    classes: Array | None = None

    @classmethod
    def read(cls, y: Array | None, classes: Array | None) -> "Target":
        """Read `y` as members of `classes`, or without them as numbers or survival records."""
        if y is None:
            raise ValueError("This needs each patient's true outcome, but y is None.")
        y = y[:, 0] if y.shape[1:] == (1,) else y
        if y.ndim != 1:
            raise ValueError(
                f"y has shape {y.shape}. Give one target at a time; for survival, the records of "
                "sksurv.util.Surv.from_dataframe(event, time, y)."
            )
        if classes is not None:
            codes = pd.Index(classes, dtype=object).get_indexer(pd.Index(y, dtype=object))
            if (codes < 0).any():
                raise ValueError(
                    f"y has the classes {show_some(pd.unique(y[codes < 0]))}, but the model knows "
                    f"{show_some(classes, 10)}. Write them alike, or leave those patients out."
                )
            return cls("classification", codes, np.asarray(classes))
        if y.dtype.names:
            if len(y.dtype.names) != 2 or y.dtype[0].kind != "b":
                raise ValueError(
                    "A survival target has two fields, a boolean event and then a time, but y has "
                    f"{y.dtype}. Build it with sksurv.util.Surv.from_arrays(event, time)."
                )
            return cls("survival", y)
        try:
            return cls("regression", y.astype(np.float64))
        except ValueError as error:
            raise ValueError(
                f"y holds text ({show_some(pd.unique(y), 3)}), but the model predicts numbers. "
                "For classes, use a classifier."
            ) from error

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Array) -> "Target":
        return replace(self, values=self.values[rows])

    @property
    def labels(self) -> Array:
        """The outcomes as the user wrote them."""
        return self.values if self.classes is None else self.classes[self.values]

    @property
    def events_and_times(self) -> tuple[Array, FloatArray]:
        """The two fields of a survival target."""
        event, time = self.values.dtype.names or ()
        return self.values[event], self.values[time].astype(np.float64)


@dataclass(frozen=True)
class Outputs:
    """What a model said of each patient; leading axes, if any, count variants of the cohort.

    `values` is shaped (..., patients, columns). It has a column for each of three or more classes,
    and otherwise one: the decision value for the second class, the predicted number, or the risk.
    `codes`, the predicted classes, are needed only where they may not follow from `values`.
    """

    values: FloatArray
    codes: Array | None = None
    probabilities: FloatArray | None = None

    def map(self, change: Any) -> "Outputs":
        """Apply `change`, which must touch the leading axes only, to every array."""
        parts = (self.values, self.codes, self.probabilities)
        values, codes, probabilities = (None if part is None else change(part) for part in parts)
        assert values is not None
        return Outputs(values, codes, probabilities)

    @property
    def predicted(self) -> Array:
        """The position of each predicted class."""
        if self.codes is not None:
            return self.codes
        if self.values.shape[-1] == 1:
            return (self.values[..., 0] > 0).astype(np.intp)
        return np.asarray(self.values.argmax(axis=-1))

    @property
    def rankings(self) -> FloatArray:
        """What ranks patients for each class: its probability, or else its decision value."""
        return class_scores(self.values) if self.probabilities is None else self.probabilities


def require_predictor(last: Any) -> None:
    """Refuse a model whose last step cannot be scored on held-out patients."""
    if not hasattr(last, "predict"):
        way_out = (
            "For a clustering, see inspection.kernel_similarity, inspection.weight_stability and "
            "plot.patients."
            if hasattr(last, "fit_predict")
            else "Pass a whole pipeline that ends in a learner."
        )
        raise TypeError(f"{type(last).__name__} does not predict new patients. {way_out}")


def log_odds(probabilities: FloatArray) -> FloatArray:
    """Return the decision values whose softmax is `probabilities`, kept finite."""
    logs = np.log(np.maximum(probabilities, 1e-15))
    return np.diff(logs, axis=-1) if logs.shape[-1] == 2 else logs


def from_pairs(values: FloatArray, n_classes: int, break_ties: bool) -> Outputs:
    """Return the outputs of libsvm's one-against-one values, which vote for the class."""
    first, second = np.eye(n_classes)[np.array(list(combinations(range(n_classes), 2))).T]
    margins = values @ (first - second)
    votes = (values > 0) @ (first - second) + second.sum(axis=0)
    if break_ties:
        votes += margins / (3 * (np.abs(margins) + 1))
    return Outputs(margins / n_classes, votes.argmax(axis=-1))
