"""How alike the kernels are, and how firm their weights."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier, is_regressor
from sklearn.utils import check_random_state

from kernel_mix.combiner import ProductKernelCombiner
from kernel_mix.inspection.anatomy import Anatomy, find_mixer, fit_clone, is_search, steps_of
from kernel_mix.models.folds import read_groups
from kernel_mix.runtime.types import Array, Data, FloatArray
from kernel_mix.search.parallel import map_folds
from kernel_mix.views import InputSchema, Views, check_target
from kernel_mix.weights._centred import CentredKernels
from kernel_mix.weights._targets import target_columns


def _check_level(by: str) -> None:
    if by not in ("kernel", "view"):
        raise ValueError(f"by must be 'kernel' or 'view', got {by!r}.")


def training_kernel(anatomy: Anatomy, name: str | None = None) -> FloatArray:
    """Return the training matrix of a kernel, of a view's kernels fused, or by default of all."""
    bank, weights = anatomy.bank, anatomy.weights
    if name in bank.plans:
        return bank.train_matrix(name)
    if name is not None:
        bank.X.source(name)  # refuses an unknown name
        weights = weights[[bank.view_of(kernel) == name for kernel in weights.index]]
        weights = weights / weights.sum() if weights.any() else weights + 1 / len(weights)
    bank.require_memory(1)
    join = np.multiply if isinstance(anatomy.mixer, ProductKernelCombiner) else np.add
    fused = np.full((len(bank.X),) * 2, float(join.identity))
    for kernel, weight in weights[weights > 0].items():
        join(fused, weight * bank.train_matrix(kernel), out=fused)
    return fused


def kernel_similarity(model: Any, y: Any = None, *, by: str = "kernel") -> pd.DataFrame:
    """Return the cosines between the centred training kernels, and of each with the target.

    Kernels near 1 see the patients alike, so weight can move between them at no cost.

    Parameters
    ----------
    model : estimator
        A fitted combiner, one-line model, pipeline or search.
    y : array-like of shape (n_train,), optional
        The training patients' classes or numbers. It adds a last row and column, ``target``. A
        kernel that was fitted with `y` resembles it even on noise; `evaluate` is the fair test.
    by : {"kernel", "view"}, default="kernel"
        Whether to fuse each view's kernels first.

    Returns
    -------
    pandas.DataFrame
        A symmetric table. A constant kernel has 0 throughout.
    """
    _check_level(by)
    anatomy = Anatomy.of(model)
    bank = anatomy.bank
    names = bank.names if by == "kernel" else bank.X.names
    columns = None
    if y is not None:
        check_target(bank.X, y := anatomy.for_training(y))
        if np.asarray(y).dtype.names:
            raise ValueError("Censored times have no kernel to compare with. Leave y out.")
        kind = "classes" if is_classifier(anatomy.last) else "auto"
        kind = "numeric" if is_regressor(anatomy.last) else kind
        columns = target_columns(y, kind, len(bank.X), "kernel_similarity")
        columns = columns - columns.mean(axis=0)
    bank.require_memory(len(names))
    centred = CentredKernels([training_kernel(anatomy, name) for name in names])
    products = np.zeros((len(names) + 1,) * 2)
    among, with_target = centred.products(columns)
    products[np.ix_(centred.varying, centred.varying)] = among
    if columns is not None:
        products[-1, centred.varying] = products[centred.varying, -1] = with_target
        products[-1, -1] = ((columns.T @ columns) ** 2).sum()
    norms = np.sqrt(np.where(products.diagonal() > 0, products.diagonal(), 1))
    index = pd.Index([*names, *["target"] * (y is not None)], name=by)
    cosines = np.clip(products / np.outer(norms, norms), -1, 1)[: len(index), : len(index)]
    table = pd.DataFrame(cosines, index, index.rename(None))
    table.attrs["views"] = bank.X.names
    return table


def weight_stability(
    model: Any,
    X: Data,
    y: Any = None,
    *,
    groups: Any = None,
    n_resamples: int = 20,
    fraction: float = 0.5,
    by: str = "view",
    n_jobs: int | None = None,
    random_state: Any = 0,
) -> pd.DataFrame:
    """Return the weights of the model refitted on random subsets of the patients.

    Half the patients, drawn without replacement, vary about as much as a new cohort would. A
    bootstrap would put copies of one patient on both sides of the model's own tuning.

    Parameters
    ----------
    model : estimator
        A combiner, one-line model, pipeline or search. It is cloned.
    X : Views, dict or list of blocks, or 2-D table
        The patients.
    y : array-like of shape (n_patients,), optional
        Their outcomes. A classifier's subsets keep the shares of the classes.
    groups : array-like of shape (n_patients,), optional
        Samples of one group are drawn together.
    n_resamples : int, default=20
        The number of refits.
    fraction : float, default=0.5
        The share of patients, or groups, in each subset.
    by : {"view", "kernel"}, default="view"
        Whether to add up each view's kernels.
    n_jobs : int, optional
        As in joblib.
    random_state : int, RandomState or None, default=0
        The seed.

    Returns
    -------
    pandas.DataFrame
        A row for each resample; ``describe()`` sums it up.
    """
    _check_level(by)
    if not (isinstance(n_resamples, Integral) and n_resamples >= 2 and 0 < fraction < 1):
        raise ValueError(
            f"Expected n_resamples from 2 and a fraction between 0 and 1, got {n_resamples!r} and "
            f"{fraction!r}."
        )
    views = training_views(model, X)
    y, groups = check_target(views, y), read_groups(views, groups)
    units = np.arange(len(views)) if groups is None else pd.factorize(groups)[0]
    strata = np.zeros(units.max() + 1, dtype=np.intp)
    if y is not None and is_classifier(model):
        strata[units] = pd.factorize(y.ravel())[0]
    rng, subsets = check_random_state(random_state), []
    members = [np.flatnonzero(strata == stratum) for stratum in np.unique(strata)]
    for _ in range(n_resamples):
        drawn = [rng.permutation(m)[: max(2, int(np.ceil(fraction * len(m))))] for m in members]
        subsets.append(np.flatnonzero(np.isin(units, np.concatenate(drawn))))
    shared = model, views, y, groups, by
    rows = map_folds(_refit_weights, subsets, shared, n_jobs=n_jobs, releases_gil=False)
    return pd.DataFrame(rows).fillna(0.0).rename_axis("resample")


def training_views(model: Any, X: Data) -> Views:
    """Return `X` as the `Views` that the unfitted `model` would make of it."""
    while is_search(model):
        model = model.estimator
    if find_mixer(model):
        raise ValueError(
            "The pipeline has steps before the one that fuses kernels, so its views cannot be told "
            "apart in X. Move those steps into the combiner's preprocess=."
        )
    return InputSchema.learn(X, steps_of(model)[0][1].views)[1]


def _refit_weights(shared: tuple[Any, ...], rows: Array) -> pd.Series:
    model, X, y, groups, by = shared
    parts = (None if part is None else part[rows] for part in (y, groups))
    anatomy = Anatomy.of(fit_clone(model, X[rows], *parts))
    return anatomy.by_view(anatomy.weights) if by == "view" else anatomy.weights
