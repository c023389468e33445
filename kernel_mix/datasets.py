"""Example data: one real cohort, and a simulated one with known truth."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer
from sklearn.utils import check_random_state

from kernel_mix.runtime.types import FloatArray
from kernel_mix.views import Views

_FACTORS_A_VIEW = 2


def load_breast_cancer_views() -> tuple[Views, pd.Series]:
    """Return the Wisconsin diagnostic breast cancer data, bundled with scikit-learn, as views.

    Each of 569 biopsies has ten measures of its cell nuclei (Wolberg, Street and Mangasarian).

    Returns
    -------
    X : Views
        The measures' ``means``, standard ``errors`` and ``worst`` values.
    y : pandas.Series
        ``"malignant"`` or ``"benign"``, aligned with `X`.

    Examples
    --------
    >>> load_breast_cancer_views()[0]
    Views(569 patients; means: 10 columns; errors: 10 columns; worst: 10 columns)
    """
    data = load_breast_cancer(as_frame=True)
    table = data.data.set_axis(_patient_ids(len(data.data)))
    words = {"means": "mean ", "errors": " error", "worst": "worst "}
    X = Views({view: table.filter(like=word) for view, word in words.items()})
    return X, pd.Series(data.target_names[data.target], index=X.ids, name="diagnosis")


def make_multiomics(
    n_patients: int = 200,
    n_features: Any = 50,
    *,
    n_informative: int = 2,
    n_redundant: int = 1,
    n_noise: int = 1,
    task: str = "classification",
    n_classes: int = 2,
    noise: float = 1.0,
    absent: float = 0.0,
    random_state: Any = 0,
) -> tuple[Views, pd.Series]:
    """Simulate a cohort whose views are informative, redundant or pure noise.

    Each informative view measures two hidden factors of its own, and the target depends on all
    of them equally, so fusing helps. A redundant view measures an informative view's factors
    again. The first fifth of a view's features (at least two) carry its factors.

    Parameters
    ----------
    n_patients : int, default=200
        The number of patients.
    n_features : int or sequence of int, default=50
        The width of every view, or of each.
    n_informative, n_redundant, n_noise : int, default=2, 1, 1
        The numbers of views, named ``informative0``, ``redundant0``, ``noise0``, and so on.
    task : {"classification", "regression"}, default="classification"
        The kind of target.
    n_classes : int, default=2
        The number of classes, which are equally large.
    noise : float, default=1.0
        The deviation of the measurement noise; a factor has about 1.
    absent : float, default=0.0
        The chance that a patient lacks a view other than the first.
    random_state : int, RandomState or None, default=0
        The seed.

    Returns
    -------
    X : Views
        The views.
    y : pandas.Series
        Class numbers or a numeric target, aligned with `X`.
    """
    if task not in ("classification", "regression"):
        raise ValueError(f"task must be 'classification' or 'regression', got {task!r}.")
    if n_informative < 1 or min(n_redundant, n_noise) < 0 or n_classes < 2 or not 0 <= absent < 1:
        raise ValueError(
            "Expected n_informative from 1, n_redundant and n_noise from 0, n_classes from 2, and "
            "absent from 0 to below 1."
        )
    rng = check_random_state(random_state)
    factors = rng.standard_normal((n_informative, n_patients, _FACTORS_A_VIEW))
    if task == "regression":
        target = factors.sum(axis=(0, 2)) / np.sqrt(factors[:, 0].size)
        target += 0.3 * rng.standard_normal(n_patients)
    else:
        target = rng.permutation(n_patients) % n_classes
        for hidden in factors:  # each view sees the classes on a circle, in an order of its own
            angles = 2 * np.pi * rng.permutation(n_classes)[target] / n_classes + np.pi / 4
            hidden += np.sqrt(n_classes / 2) * np.column_stack([np.cos(angles), np.sin(angles)])

    sources: dict[str, FloatArray | None] = {
        **{f"informative{i}": factors[i] for i in range(n_informative)},
        **{f"redundant{i}": factors[i % n_informative] for i in range(n_redundant)},
        **{f"noise{i}": None for i in range(n_noise)},
    }
    if np.ndim(n_features) and len(n_features) != len(sources):
        raise ValueError(f"n_features lists {len(n_features)} widths for {len(sources)} views.")
    ids = _patient_ids(n_patients)
    blocks: dict[str, pd.DataFrame] = {}
    widths = np.broadcast_to(n_features, len(sources))
    for (name, source), width in zip(sources.items(), widths, strict=True):
        values = noise * rng.standard_normal((n_patients, width))
        if source is not None:
            carriers = np.arange(min(width, max(_FACTORS_A_VIEW, width // 5)))
            loadings = rng.choice([-1, 1], len(carriers)) * rng.uniform(0.7, 1.3, len(carriers))
            values[:, carriers] += source[:, carriers % _FACTORS_A_VIEW] * loadings
        if blocks:
            values[rng.uniform(size=n_patients) < absent] = np.nan
        blocks[name] = pd.DataFrame(values, ids, [f"{name}_f{j}" for j in range(width)])
    return Views(blocks), pd.Series(target, index=ids, name="target")


def _patient_ids(n_patients: int) -> pd.Index:
    digits = len(str(n_patients - 1))
    return pd.Index([f"p{number:0{digits}d}" for number in range(n_patients)], name="sample_id")
