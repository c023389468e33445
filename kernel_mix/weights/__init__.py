"""Weight learners: from training kernels, and perhaps a target, to one point of the simplex."""

from sklearn.base import clone

from kernel_mix.weights.alignment import AlignF, Alignment
from kernel_mix.weights.base import Solution, WeightLearner
from kernel_mix.weights.easymkl import EasyMKL
from kernel_mix.weights.lp_norm import LpNormMKL
from kernel_mix.weights.unsupervised import Statis, Topology

__all__ = [
    "AlignF",
    "Alignment",
    "EasyMKL",
    "LpNormMKL",
    "Solution",
    "Statis",
    "Topology",
    "WeightLearner",
    "as_weight_learner",
]

_BY_NAME: dict[str, type[WeightLearner]] = {
    "alignment": Alignment,
    "alignf": AlignF,
    "easymkl": EasyMKL,
    "simplemkl": LpNormMKL,
    "statis": Statis,
    "topology": Topology,
}


def as_weight_learner(learner: str | WeightLearner) -> WeightLearner:
    """Return a new, unfitted weight learner.

    Parameters
    ----------
    learner : str or WeightLearner
        A name such as ``"alignf"``, or a learner to copy.

    Returns
    -------
    WeightLearner
        A learner that can be changed and fitted without touching the argument.
    """
    if isinstance(learner, WeightLearner):
        copy: WeightLearner = clone(learner)
        return copy
    if isinstance(learner, str) and learner in _BY_NAME:
        return _BY_NAME[learner]()
    raise ValueError(
        f"Unknown weight learner {learner!r}. Use one of {', '.join(map(repr, _BY_NAME))}, "
        "or an instance of WeightLearner."
    )
