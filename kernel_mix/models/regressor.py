"""`KernelMixRegressor`."""

from typing import Any

from sklearn.base import RegressorMixin

from kernel_mix.models.tuned import TunedModel
from kernel_mix.runtime.types import Array, Data


class KernelMixRegressor(RegressorMixin, TunedModel):  # type: ignore[misc]
    """Predict a number from several views, with preprocessing, weights and penalty all tuned.

    Parameters
    ----------
    kernels : str, Kernel, function, list or dict, default="auto"
        As in `ConvexKernelCombiner`, but ``"auto"`` gives a numeric view several kernels: linear
        and RBF, with and without supervised feature weights.
    weights : "auto", None, sequence, dict, str or WeightLearner, default="auto"
        ``"auto"`` weights kernels by how well they predict held-out patients. ``None`` gives
        every view the same total, and a number for each view fixes those totals; a number for
        each kernel fixes all. A weight learner is refitted in every fold.
    views : dict, optional
        For a plain table: each view's columns, picked as in ``ColumnTransformer``.
    preprocess : str, transformer, list, dict or None, default="auto"
        As in `ConvexKernelCombiner`. ``"auto"``, also for the views that a dict leaves out, is
        normal scores for the automatic kernels and z-scores for those that you name.
    normalize : {"trace", "cosine", "variance"} or None, default="variance"
        How to put the kernels on one scale.
    on_indefinite : {"raise", "clip"}, default="raise"
        Whether a kernel with negative eigenvalues is refused, or loses its negative part.
    psd_tol : float, default=1e-5
        The tolerance of `check_psd`.
    weight_tol : float, default=1e-6
        How far the sum of fixed weights may be from 1.
    learner : {"ridge", "svm"}, default="ridge"
        Kernel ridge with an intercept, or a support vector machine.
    cv : int, splitter or list of splits, default=5
        The inner folds. A number gives shuffled, stratified folds that keep groups whole.
    scoring : str or callable, optional
        Picks the penalty, on the pooled out-of-fold predictions. By default penalties are averaged
        by their squared error, which is steadier.
    n_components : int, optional
        The number of landmarks of a low-rank model, whose cost is linear in the patients. From the
        number of patients on, the model is exact. By default it is exact up to 6,000 patients if
        memory allows, and otherwise takes 2,000 landmarks, with a `LowRankWarning`.
    n_jobs : int, optional
        How many folds to run at once, through joblib. By default, a thread for each core.
    random_state : int, RandomState or None, default=0
        The seed of the inner folds.
    verbose : int, default=0
        Above 0, show a progress bar.

    Attributes
    ----------
    weights_ : ndarray of shape (n_kernels,)
        Non-negative and summing to 1. They are coefficients, not shares of signal.
    kernel_names_ : list of str
        The view's name, or ``view/kernel`` where it has several.
    view_weights_ : pandas.Series
        The sum of each view's weights.
    n_components_ : int or None
        The number of landmarks, or ``None`` if the model is exact.
    choices_ : Choices
        All that tuning chose, such as ``choices_.penalty``.
    cv_results_ : dict
        Each penalty's out-of-fold score.

    Examples
    --------
    >>> from kernel_mix.datasets import make_multiomics
    >>> X, y = make_multiomics(120, n_informative=1, n_redundant=0, task="regression")
    >>> KernelMixRegressor().fit(X[:80], y[:80]).score(X[80:], y[80:]) > 0.5
    True
    """

    def __init__(
        self,
        kernels: Any = "auto",
        weights: Any = "auto",
        *,
        views: Any = None,
        preprocess: Any = "auto",
        normalize: str | None = "variance",
        on_indefinite: str = "raise",
        psd_tol: float = 1e-5,
        weight_tol: float = 1e-6,
        learner: str = "ridge",
        cv: Any = 5,
        scoring: Any = None,
        n_components: int | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: int = 0,
    ) -> None:
        self.kernels = kernels
        self.weights = weights
        self.views = views
        self.preprocess = preprocess
        self.normalize = normalize
        self.on_indefinite = on_indefinite
        self.psd_tol = psd_tol
        self.weight_tol = weight_tol
        self.learner = learner
        self.cv = cv
        self.scoring = scoring
        self.n_components = n_components
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def predict(self, X: Data) -> Array:
        """Return each patient's predicted value."""
        return self.predict_from(self._decide(X))

    def score(self, X: Data, y: Any, sample_weight: Any = None) -> float:
        """Return R², after checking that the ids of `y` are those of `X`."""
        return float(super().score(self._check_scored(X, y, sample_weight), y, sample_weight))
