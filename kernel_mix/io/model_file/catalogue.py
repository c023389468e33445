"""All that a model file can name. These names and parameters belong to the format.

An entry is never removed, and its meaning never changes. A kernel or step that is to compute
something else gets a new parameter or a new name. A new parameter goes into `Entry.added`, with
the value that gives the earlier behaviour.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

from kernel_mix import kernels, models, preprocessing, weights
from kernel_mix.bank import Adjusted

_NUMBER = (int, float)
_WHOLE = (int, float)  # a kernel says itself whether it takes 3.0 for 3
_FLAG = (bool, int)
_BANDWIDTH = (int, float, str)
_ANY = ()


class Entry(NamedTuple):
    """A class, the types of its parameters, and values for those that earlier files lack."""

    cls: type
    parameters: Mapping[str, tuple[type | None, ...]] = {}
    added: Mapping[str, Any] = {}


_PAIR = {"k1": (kernels.Kernel,), "k2": (kernels.Kernel,)}

KERNELS = {
    "linear": Entry(kernels.Linear),
    "cosine": Entry(kernels.Cosine),
    "polynomial": Entry(kernels.Polynomial, {"degree": _WHOLE, "coef0": _NUMBER}),
    "rbf": Entry(kernels.RBF, {"sigma": _BANDWIDTH}),
    "laplacian": Entry(kernels.Laplacian, {"lam": _BANDWIDTH}),
    "exponential_distance": Entry(
        kernels.ExponentialDistance,
        {
            "metric": (str,),
            "lam": _BANDWIDTH,
            "pseudocount": _NUMBER,
            "metric_params": (dict, None),
        },
    ),
    "hamming": Entry(kernels.Hamming, {"lam": _BANDWIDTH}),
    "tanimoto": Entry(kernels.Tanimoto),
    "clinical": Entry(kernels.Clinical),
    "diffusion": Entry(kernels.Diffusion, {"graph": _ANY, "beta": _NUMBER}),
    "kendall": Entry(kernels.Kendall),
    "mallows": Entry(kernels.Mallows, {"lam": _BANDWIDTH}),
    "cayley": Entry(kernels.Cayley, {"lam": _NUMBER}),
    "weighted_kendall": Entry(kernels.WeightedKendall, {"weighting": (str,), "k": (*_WHOLE, None)}),
    "high_order_kendall": Entry(kernels.HighOrderKendall, {"order": _WHOLE}),
    "mean_embedding": Entry(
        kernels.MeanEmbedding,
        {"base": (str, kernels.Kernel), "outer": (str, None), "sigma": (*_BANDWIDTH, None)},
    ),
    "persistence_scale_space": Entry(
        kernels.PersistenceScaleSpace,
        {"sigma": _BANDWIDTH, "universal": _FLAG, "max_death": (*_NUMBER, None)},
    ),
    "persistence_indicator": Entry(
        kernels.PersistenceIndicator, {"lam": _BANDWIDTH, "max_death": (*_NUMBER, None)}
    ),
    "precomputed": Entry(kernels.Precomputed),
    "sum": Entry(kernels.Sum, _PAIR),
    "product": Entry(kernels.Product, _PAIR),
}

STEPS = {
    "standardize": Entry(preprocessing.Standardize, {"center": _FLAG}),
    "log1p": Entry(preprocessing.Log1p),
    "logcpm": Entry(preprocessing.LogCPM),
    "clr": Entry(preprocessing.CLR, {"pseudocount": _NUMBER}),
    "quantile": Entry(preprocessing.Quantile, {"n_quantiles": _WHOLE}),
    "normal_scores": Entry(preprocessing.NormalScores, {"n_quantiles": _WHOLE}),
    "clipped_scores": Entry(preprocessing.ClippedScores, {"limit": _NUMBER}),
    "feature_weights": Entry(preprocessing.FeatureWeights, {"power": _NUMBER, "target": (str,)}),
}

_TARGET = {"target": (str,)}
_STOPPING = {"tol": _NUMBER, "max_iter": _WHOLE}

#: These occur only among a model's settings, which predictions do not read.
SETTINGS = {
    "alignment": Entry(weights.Alignment, _TARGET),
    "alignf": Entry(weights.AlignF, _TARGET),
    "easymkl": Entry(weights.EasyMKL, {"lam": _NUMBER, **_STOPPING, **_TARGET}),
    "lp_norm": Entry(weights.LpNormMKL, {"p": _NUMBER, "C": _NUMBER, **_STOPPING, **_TARGET}),
    "statis": Entry(weights.Statis),
    "topology": Entry(weights.Topology, {"n_neighbors": _WHOLE}),
    "adjusted": Entry(Adjusted, {"setting": _ANY, "changes": (dict,)}),
}

FAMILIES = {"kernel": KERNELS, "step": STEPS, "setting": SETTINGS}

MODELS: dict[str, type[models.KernelMixModel]] = {
    "classifier": models.KernelMixClassifier,
    "regressor": models.KernelMixRegressor,
    "gaussian_process": models.KernelMixGaussianProcessRegressor,
}

#: The element types of raw arrays.
RAW_TYPES = (
    "bool",
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
    *(f"float{bits}" for bits in (16, 32, 64)),
    *(
        f"{kind}64[{unit}]"
        for kind in ("datetime", "timedelta")
        for unit in ("D", "s", "ms", "us", "ns")
    ),
)
#: The element types of arrays whose items stand in the document.
LISTED_TYPES = ("str", "bytes", "object")
