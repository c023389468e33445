"""`KernelMixClassifier`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.base import ClassifierMixin

from kernel_mix.models.calibration import class_scores
from kernel_mix.models.problem import Problem
from kernel_mix.models.tuned import TunedModel
from kernel_mix.runtime.messages import show_some
from kernel_mix.runtime.types import Array, Data, FloatArray

_MOST_CLASSES_TO_GUESS = 20


class KernelMixClassifier(ClassifierMixin, TunedModel):  # type: ignore[misc]
    """Classify patients from several views, with preprocessing, weights and penalty all tuned.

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
    class_weight : "balanced", dict or None, default="balanced"
        ``"balanced"`` treats the classes as equally common, in the probabilities too. ``None``
        keeps their training frequencies.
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
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.

    Examples
    --------
    >>> from kernel_mix.datasets import make_multiomics
    >>> X, y = make_multiomics(120, n_informative=1, n_redundant=0)
    >>> model = KernelMixClassifier().fit(X[:80], y[:80])
    >>> model.view_weights_.idxmax(), model.score(X[80:], y[80:]) > 0.7
    ('informative0', True)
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
        class_weight: Any = "balanced",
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
        self.class_weight = class_weight
        self.n_components = n_components
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def decision_function(self, X: Data) -> FloatArray:
        """Return a column a class, or for two classes one value, positive for ``classes_[1]``."""
        values = self._decide(X)
        return values[:, 0] if values.shape[1] == 1 else values

    def predict(self, X: Data) -> Array:
        """Return each patient's most probable class."""
        return self.predict_from(self._decide(X))

    def predict_proba(self, X: Data) -> FloatArray:
        """Return class probabilities: the softmax of the decision values over one temperature."""
        return self.proba_from(self._decide(X))

    def predict_from(self, values: FloatArray) -> Array:
        """Return the classes for what `decision_values` gave."""
        return np.asarray(self.classes_[self.proba_from(values).argmax(axis=1)])

    def proba_from(self, values: FloatArray) -> FloatArray:
        """Return the probabilities for what `decision_values` gave."""
        return np.asarray(softmax(class_scores(values) / self.choices_.temperature, axis=1))

    def score(self, X: Data, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy, after checking that the ids of `y` are those of `X`."""
        return float(super().score(self._check_scored(X, y, sample_weight), y, sample_weight))

    def _encode(self, y: Array) -> Array:
        if y.dtype.kind == "f" and np.isinf(y).any():
            raise ValueError("y contains infinity. Leave those patients out.")
        if y.dtype == object and not any(isinstance(label, str) for label in y):
            y = np.array(y.tolist())  # numbers or booleans from a column that had empty cells
        classes, codes = sort_classes(y)
        if y.dtype.kind in "iuf" and _are_measurements(classes, len(y)):
            raise ValueError(
                f"Unknown label type: y looks continuous, with {len(classes)} different numbers "
                f"for {len(y)} patients. Use KernelMixRegressor, or give classes as text."
            )
        if len(classes) < 2:
            raise ValueError(
                f"y has only one class ({show_some(classes)}) among the patients that have weight."
            )
        self.classes_ = classes
        return codes

    def _counts(self, y: Array) -> Array:
        return self._given_factors(y) > 0

    def _given_factors(self, labels: Array) -> FloatArray:
        given = self.class_weight if isinstance(self.class_weight, Mapping) else {}
        return np.array([given.get(label, 1.0) for label in labels], dtype=np.float64)

    def _learn_input(self, X: Data, y: Any) -> tuple[Any, Any, Array]:
        schema, views, y = super()._learn_input(X, y)
        given = self.class_weight
        if isinstance(given, Mapping):
            labels = dict.fromkeys(y.tolist())
            unknown = [label for label in given if label not in labels]
            if unknown and not labels.keys() <= given.keys():  # a fold may lack a rare class
                raise ValueError(
                    f"class_weight names {show_some(unknown)}, but the classes are "
                    f"{show_some(labels)}."
                )
            if not all(0 <= factor < np.inf for factor in given.values()):
                raise ValueError(f"class_weight must hold non-negative numbers, got {given!r}.")
        elif given is not None and not (isinstance(given, str) and given == "balanced"):
            raise ValueError(f"class_weight must be 'balanced', a dict or None, got {given!r}.")
        return schema, views, y

    def _pose(self, y: Array, sample_weight: FloatArray, groups: Array) -> Problem:
        given = self.class_weight
        factors = self._given_factors(self.classes_) if isinstance(given, Mapping) else given
        return Problem(y, len(self.classes_), sample_weight, groups, factors)

    def _final_problem(self) -> Problem:
        codes, factors = np.searchsorted(self.classes_, self.y_), self.choices_.class_weights
        return Problem(
            codes, len(self.classes_), self.sample_weight_, np.arange(len(codes)), factors
        )


def sort_classes(y: Array) -> tuple[Array, Array]:
    """Return the sorted labels, and each patient's position among them."""
    try:
        return np.unique(y, return_inverse=True)
    except TypeError as error:
        raise ValueError("y mixes text and numbers. Give all labels one type.") from error


def _are_measurements(values: Array, n_patients: int) -> bool:
    """Tell the sorted distinct values of a number such as age from class codes."""
    if np.any(values % 1) or len(values) > max(_MOST_CLASSES_TO_GUESS, n_patients) / 2:
        return True
    are_counted_off = values[0] <= 1 and values[-1] < 2 * len(values)
    return len(values) > _MOST_CLASSES_TO_GUESS and not are_counted_off
