"""Each patient's decision value, split exactly into one term a view."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from kernel_mix.inspection.anatomy import Anatomy
from kernel_mix.inspection.dual import HeldOutKernels, dual_form
from kernel_mix.inspection.outcomes import require_predictor
from kernel_mix.runtime.types import Data


def explain(model: Any, X: Data, *, center: bool = False) -> pd.DataFrame:
    """Split each patient's decision value, or predicted number, into a term for each view.

    A kernel machine is ``f(x) = Σ_m w_m K_m(x, ·) c + b``, so the split is exact.

    Parameters
    ----------
    model : estimator
        A fitted one-line model, or a pipeline or search whose learner is linear in the fused
        kernel, as ``SVC``, ``SVR`` and ``KernelRidge`` are.
    X : Views, dict or list of blocks, or 2-D table
        The patients.
    center : bool, default=False
        Whether to move each term's training mean into the intercept. A term then says how the
        view sets this patient apart from the average one, and is 0 if the view is absent.

    Returns
    -------
    pandas.DataFrame
        A column for each view and a last one, ``intercept``; a row adds up to the decision value,
        which for two classes favours the second. With more classes, rows are indexed by patient
        and ``output``: a class, or for ``SVC`` a pair ``"a vs b"`` whose value favours the first.
    """
    anatomy = Anatomy.of(model)
    require_predictor(anatomy.last)
    views, bank = anatomy.read(X), anatomy.bank
    kernels = HeldOutKernels(anatomy, views)
    if (dual := dual_form(anatomy, kernels)) is None:
        raise ValueError(
            f"{type(anatomy.last).__name__} is not linear in a sum of this model's kernels, so its "
            "output has no exact split by view. Use view_importance, or a convex or additive "
            "combiner before SVC, SVR or KernelRidge."
        )
    terms = np.zeros((len(views), dual.intercepts.shape[1], views.shape[1] + 1))
    terms[..., -1] = dual.intercepts[dual.machine_of]
    for name in dual.weights:
        K = kernels[name]
        if center:
            average = bank[name].fill_absent(np.empty((0, 0)), np.zeros(1, dtype=bool))
            terms[..., -1] += dual.term(name, np.broadcast_to(average, K.shape))
            K = K - average
        terms[..., views.names.index(bank.view_of(name))] += dual.term(name, K)
    index = X.index if isinstance(X, pd.DataFrame) else views.ids
    if terms.shape[1] > 1:
        outputs = _output_names(anatomy, terms.shape[1])
        index = pd.MultiIndex.from_product([index, outputs], names=[index.name, "output"])
    return pd.DataFrame(terms.reshape(len(index), -1), index, [*views.names, "intercept"])


def _output_names(anatomy: Anatomy, n_outputs: int) -> list[Any]:
    if anatomy.classes is None:
        return list(range(n_outputs))
    if hasattr(anatomy.last, "decision_function_shape"):
        return [f"{first} vs {second}" for first, second in combinations(anatomy.classes, 2)]
    return list(anatomy.classes)
