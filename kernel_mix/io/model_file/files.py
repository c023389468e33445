"""`save_model` and `load_model`."""

import json
import os
import stat
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from kernel_mix import __version__
from kernel_mix.io.atomic import atomic_file, check_file
from kernel_mix.io.model_file.catalogue import MODELS
from kernel_mix.io.model_file.container import ArrayStore, read_container, write_container
from kernel_mix.io.model_file.decoding import decode
from kernel_mix.io.model_file.encoding import encode
from kernel_mix.io.model_file.model import describe_model, read_model
from kernel_mix.io.model_file.records import Record, Unreadable, Unstorable, brief, require
from kernel_mix.io.source import FileError, Path
from kernel_mix.models import KernelMixModel
from kernel_mix.runtime.memory import TooLargeError
from kernel_mix.runtime.messages import show_some


def save_model(
    model: KernelMixModel,
    path: Path,
    *,
    overwrite: bool = False,
    metadata: Mapping[str, Any] | None = None,
) -> None:
    """Write a fitted model to a file that holds no code and opens in every later release.

    The file contains the training patients' data, ids and targets, so it is readable by its owner
    only. It appears whole or not at all, and only after the model has been rebuilt from it.

    Parameters
    ----------
    model : KernelMixClassifier, KernelMixRegressor or KernelMixGaussianProcessRegressor
        A fitted model whose kernels and preprocessing steps are built in.
    path : str or path
        The file, by convention ending in ``.kmx``.
    overwrite : bool, default=False
        Whether to replace an existing file.
    metadata : dict, optional
        JSON data with text keys, which `load_model` returns as ``metadata_``.

    Raises
    ------
    ValueError
        If the model holds something that cannot be stored, such as a function.
    OSError
        If the file exists or cannot be written.

    Examples
    --------
    >>> import tempfile
    >>> from kernel_mix import KernelMixClassifier
    >>> from kernel_mix.datasets import make_multiomics
    >>> X, y = make_multiomics(60)
    >>> model = KernelMixClassifier("rbf").fit(X[:50], y[:50])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save_model(model, f"{folder}/model.kmx", metadata={"target": "subtype"})
    ...     loaded = load_model(f"{folder}/model.kmx")
    >>> loaded.metadata_, np.allclose(loaded.predict_proba(X[50:]), model.predict_proba(X[50:]))
    ({'target': 'subtype'}, True)
    """
    _require_model(model)
    metadata = _as_json({} if metadata is None else metadata)
    check_file(path, overwrite=overwrite)
    arrays = ArrayStore()
    try:
        encoded = encode(describe_model(model), arrays)
    except Unstorable as error:
        raise ValueError(
            f"The training data hold {error}, which a model file cannot store. Give ids, labels "
            "and cells as numbers, text or dates, and each patient's object as an array."
        ) from error
    if failed := read_model(decode(encoded, arrays))[1]:
        raise ValueError(
            f"The kernels {show_some(failed)} cannot be rebuilt from their training data, so the "
            "model was not saved. If it was changed after fit, fit it again."
        )
    document = {"release": __version__, "metadata": metadata, "model": encoded}
    with atomic_file(path, overwrite=overwrite, private=True) as file:
        write_container(file, document, arrays)


def _require_model(model: Any) -> None:
    if type(model) not in MODELS.values():
        way_out = (
            "Save its best_estimator_."
            if type(getattr(model, "best_estimator_", None)) in MODELS.values()
            else "Those take a combiner's kernels, weights and preprocess. For anything else use "
            "joblib.dump, whose files run code when opened."
        )
        raise ValueError(
            f"A model file cannot hold a {type(model).__name__}, only a "
            f"{' or '.join(cls.__name__ for cls in MODELS.values())}. {way_out}"
        )
    check_is_fitted(model)


def _as_json(metadata: Any) -> dict[str, Any]:
    def plain(value: Any) -> Any:
        if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
            return {key: plain(item) for key, item in value.items()}
        if isinstance(value, Mapping):  # JSON would turn the keys into text
            raise TypeError("a key is not text")
        if isinstance(value, list | tuple):
            return [plain(item) for item in value]
        return value.item() if isinstance(value, np.generic) else value

    try:
        if not isinstance(metadata, Mapping):
            raise TypeError(f"got a {type(metadata).__name__}")
        copied: dict[str, Any] = json.loads(json.dumps(plain(metadata), allow_nan=False))
    except (TypeError, ValueError, RecursionError) as error:
        raise ValueError(
            "metadata must be a dict with text keys, holding text, finite numbers, booleans, "
            f"None, lists and such dicts: {error}."
        ) from error
    return copied


def load_model(path: Path) -> Any:
    """Open a file that `save_model` wrote, in this or any earlier release. No code in it runs.

    Parameters
    ----------
    path : str or path
        The model file.

    Returns
    -------
    KernelMixClassifier, KernelMixRegressor or KernelMixGaussianProcessRegressor
        The fitted model, without ``cv_results_``. Its ``metadata_`` is the saved dict.

    Raises
    ------
    FileError
        If the file is missing, foreign, truncated, damaged or from a newer release.
    TooLargeError
        If the model needs more memory than there is, or is past a limit.
    """
    name, release = os.fspath(path), __version__
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):  # opening a pipe would wait for a writer
            raise Unreadable(
                "this is a folder or a device. Name the model file, such as model.kmx."
            )
        with open(path, "rb") as file:
            document, arrays = read_container(file)
        require(isinstance(document, dict), "its document is not an object")
        top = Record(document)
        release = top.take("release", str)
        metadata = top.only("release", "metadata", "model").take("metadata", dict)
        record = Record(model=decode(top.take("model"), arrays)).take("model", Record)
        with np.errstate(all="ignore"):
            model, failed = read_model(record)
    except MemoryError as error:
        raise TooLargeError(f"{name}: {str(error) or 'it does not fit in memory.'}") from error
    except OSError as error:
        raise FileError(f"{name}: cannot be read: {error.strerror}.") from error
    except Unreadable as error:
        raise FileError(f"{name}: {error}") from error
    except Exception as error:  # kernels and steps raise errors of any type on data unfit for them
        problem = str(error)[:300].rstrip(".")
        raise FileError(f"{name}: not a valid model file: {problem}. {_advice(release)}") from error
    if failed:
        raise FileError(
            f"{name}: the kernels {show_some(failed)} do not give the values that were saved with "
            f"them, so the model would not predict the same. {_advice(release)}"
        )
    model.metadata_ = metadata
    return model


def _advice(release: str) -> str:
    if release == __version__:
        return "Fit and save the model again."
    return (
        f"It was written by kernel-mix {brief(release)} and this is {__version__!r}: if that "
        "release is newer, upgrade; otherwise open it there, or fit the model again."
    )
