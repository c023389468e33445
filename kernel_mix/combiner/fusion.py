"""Weights from their setting, the product of kernels, and the warning about their scales."""

import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd
from sklearn.base import clone

from kernel_mix.bank import KernelBank
from kernel_mix.runtime.messages import show_some
from kernel_mix.runtime.types import Array, FloatArray
from kernel_mix.weights import WeightLearner, as_weight_learner

_SCALE_RATIO = 10


class KernelScaleWarning(UserWarning):
    """Fused kernels differ so much in scale that their weights mislead."""


def is_learner(weights: Any) -> bool:
    """Whether a `weights` setting names a weight learner, rather than giving numbers."""
    return isinstance(weights, str | WeightLearner)


def learn_weights(weights: Any, bank: KernelBank, y: Array | None) -> WeightLearner:
    """Return a clone of the weight learner, fitted on the bank's training kernels."""
    learner: WeightLearner = clone(as_weight_learner(weights))
    bank.require_memory(len(bank.names))
    return learner.fit([bank.train_matrix(name) for name in bank.names], y)


def in_kernel_order(weights: Any, names: list[str]) -> Any:
    """Return fixed weights as a sequence; kernels that a dict or Series leaves out get 0."""
    if isinstance(weights, pd.Series) and weights.index.inferred_type == "string":
        weights = weights.to_dict()
    if not isinstance(weights, Mapping):
        return weights
    known = set(names)
    if unknown := [name for name in weights if name not in known]:
        raise ValueError(
            f"weights names {show_some(unknown)}, but the kernels are {show_some(names, 20)}."
        )
    return [weights.get(name, 0.0) for name in names]


def entrywise_product(matrices: Iterable[FloatArray]) -> FloatArray:
    """Return the entry-wise product as a new matrix, holding one of `matrices` at a time."""
    stream = iter(matrices)
    total = next(stream).copy()
    for K in stream:
        total *= K
        del K
    return total


def warn_of_scales(bank: KernelBank, weights: FloatArray) -> None:
    """Warn if kernels with a weight are not normalised and differ more than tenfold in variance."""
    if bank.normalize is not None:
        return
    used = (name for name, weight in zip(bank.names, weights, strict=True) if weight)
    scales = sorted((bank[name].variance, name) for name in used if bank[name].variance)
    if scales and scales[-1][0] > _SCALE_RATIO * scales[0][0]:
        (small, weakest), (large, strongest) = scales[0], scales[-1]
        warnings.warn(
            f"Kernel {strongest!r} has {large / small:,.0f} times the variance of {weakest!r}, so "
            'their weights are not comparable. Set normalize="variance" to put them on one scale.',
            KernelScaleWarning,
            stacklevel=2,
        )
