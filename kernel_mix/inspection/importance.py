"""Permutation importance of views, features and feature sets, on held-out patients."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state

from kernel_mix.inspection.anatomy import Anatomy
from kernel_mix.inspection.features import FeatureSets, Levels, Units, has_features, require_matches
from kernel_mix.inspection.metrics import SENSITIVE, as_metric, needs_model
from kernel_mix.inspection.outcomes import Outputs
from kernel_mix.inspection.shuffling import make_shuffler
from kernel_mix.models.calibration import class_scores
from kernel_mix.runtime.memory import TooLargeError
from kernel_mix.runtime.messages import show_some
from kernel_mix.runtime.types import Array, Data, FloatArray

#: Multiplications that rebuilding one view's kernels may take before it must be asked for by name.
REBUILD_LIMIT = 1e11
# Copying and preprocessing a patient costs about as much as meeting this many training patients.
_OVERHEAD = 500
_ROUNDING = 1e-12


def view_importance(
    model: Any, X: Data, y: Any, *, scoring: Any = None, n_repeats: int = 20, random_state: Any = 0
) -> pd.DataFrame:
    """Return how much the model loses when one view is permuted among held-out patients.

    This measures what this fitted model relies on. Two views that carry the same signal can each
    look small; `evaluate` shows what a view can do alone. No kernel is built again.

    Parameters
    ----------
    model : estimator
        A fitted one-line model, pipeline or search.
    X : Views, dict or list of blocks, or 2-D table
        Patients that the model was not fitted on. Those who have a view swap it among themselves.
    y : array-like of shape (n_patients,)
        Their outcomes.
    scoring : str or scorer, optional
        A scikit-learn scorer or its name. The default is the class-balanced logistic loss of the
        decision values, the mean squared error, or for survival the concordance.
    n_repeats : int, default=20
        The number of permutations.
    random_state : int, RandomState or None, default=0
        The seed.

    Returns
    -------
    pandas.DataFrame
        By view: the mean loss ``importance``, its ``std`` over permutations, and ``n_patients``
        who have the view. ``attrs["measure"]`` names the loss. It is NaN where fewer than two have
        the view, since nothing can be swapped.
    """
    permutations = Permutations(model, X, y, scoring, random_state)
    table = permutations.of_views(n_repeats)
    table.loc[permutations.unmeasured_views, ["importance", "std"]] = np.nan
    return table


def feature_importance(
    model: Any,
    X: Data,
    y: Any,
    *,
    feature_sets: FeatureSets | None = None,
    views: Iterable[str] | None = None,
    scoring: Any = None,
    n_repeats: int = 5,
    random_state: Any = 0,
) -> pd.DataFrame:
    """Return how much the model loses when one feature, or one set, is permuted among patients.

    Linear, RBF and Laplacian kernels after feature-by-feature preprocessing are updated rather
    than built again, with the same result. Correlated features share their importance, so a set
    can matter when none of its members does.

    Parameters
    ----------
    model : estimator
        A fitted one-line model, pipeline or search.
    X : Views, dict or list of blocks, or 2-D table
        Patients that the model was not fitted on.
    y : array-like of shape (n_patients,)
        Their outcomes.
    feature_sets : dict, optional
        Feature names by set name, such as pathways. A set's members in a view move together.
    views : list of str, optional
        By default, all views that have features. A view whose kernels must be built again for
        every feature is refused above 10¹¹ multiplications, unless it is named here.
    scoring : str or scorer, optional
        As in `view_importance`.
    n_repeats : int, default=5
        The number of permutations.
    random_state : int, RandomState or None, default=0
        The seed.

    Returns
    -------
    pandas.DataFrame
        By view and feature, most important first: ``importance``, its ``std`` over permutations,
        and ``direction_<class>`` for each class, or ``direction`` for a number or a risk. The
        direction is 1 if a higher value always moves a patient toward that class, −1 if always
        away, and NaN for unordered categories. A set's value is its members' mean rank. All is NaN
        in a view that fewer than two of these patients have.
    """
    permutations = Permutations(model, X, y, scoring, random_state)
    if permutations.anatomy.before:
        raise ValueError(
            "The pipeline changes the features before it fuses them, so their names are lost. "
            "Move those steps into the combiner's preprocess=."
        )
    available = permutations.views_with_features
    chosen = available if views is None else [views] if isinstance(views, str) else list(views)
    if unknown := [view for view in chosen if view not in available]:
        raise ValueError(
            f"views names {show_some(unknown)}, but the views with features are "
            f"{show_some(available, 20)}."
        )
    if not chosen:
        raise ValueError("No view has features to permute. Use view_importance.")
    units = {view: Units.of(permutations.anatomy.bank.X, view, feature_sets) for view in chosen}
    require_matches(units.values())
    for view in chosen if views is None else []:
        if permutations.is_too_slow(view, units[view], n_repeats):
            raise TooLargeError(
                f"View {view!r} has a kernel, step or learner that mixes features, so its kernels "
                f"would be built {len(units[view].names) * n_repeats:,} times. Give feature_sets, "
                "or choose views with views=[...]: a view named there runs however long it takes."
            )
    table = pd.concat([permutations.of_features(view, units[view], n_repeats) for view in chosen])
    table.loc[table.index.isin(permutations.unmeasured_views, level="view")] = np.nan
    return permutations.labelled(table.sort_values("importance", ascending=False, kind="stable"))


class Permutations:
    """A fitted model on held-out patients, ready to have views and features permuted."""

    def __init__(self, model: Any, X: Data, y: Any, scoring: Any, random_state: Any) -> None:
        self.anatomy = Anatomy.of(model)
        self.X = self.anatomy.read(X)
        self.target = self.anatomy.read_target(self.X, y)
        if len(self.X) < 2:
            raise ValueError("Importance permutes values among patients, so it needs two or more.")
        self.metric = as_metric(scoring, self.target.task, SENSITIVE[self.target.task])
        self.shuffler = make_shuffler(self.anatomy, self.X, needs_model(self.metric))
        self.score = self.metric(self.target, self.shuffler.baseline)
        # A seed for each view, so that its result does not depend on which others are asked for.
        seeds = check_random_state(random_state).randint(2**31, size=self.X.shape[1])
        self._seeds = dict(zip(self.X.names, seeds, strict=True))

    @property
    def views_with_features(self) -> list[str]:
        """The views whose columns can be permuted one by one."""
        return [view for view in self.X.names if has_features(self.anatomy.bank, view)]

    @property
    def unmeasured_views(self) -> list[str]:
        """The views that too few of these patients have to show whether the model uses them."""
        return [view for view in self.X.names if len(self.shuffler.patients(view)) < 2]

    def labelled(self, table: pd.DataFrame) -> pd.DataFrame:
        """Note on `table` what it measures, and the order of the views, which sets colours."""
        table.attrs.update(measure=self.metric.worsening, views=self.X.names)
        return table

    def orders(self, view: str, n_repeats: int) -> Array:
        """Return permutations of the patients who have a view."""
        if not isinstance(n_repeats, Integral) or n_repeats < 1:
            raise ValueError(f"n_repeats must be a whole number from 1, got {n_repeats!r}.")
        rng, size = np.random.default_rng(self._seeds[view]), len(self.shuffler.patients(view))
        return np.array([rng.permutation(size) for _ in range(n_repeats)])

    def of_views(self, n_repeats: int) -> pd.DataFrame:
        """Return the table of `view_importance`."""
        rows = []
        for view in self.X.names:
            orders, losses = self.orders(view, n_repeats), np.zeros(1)
            if self.shuffler.matters(view):
                outputs = (self.shuffler.permute_view(view, order) for order in orders)
                losses = self.score - np.array([self.metric(self.target, one) for one in outputs])
            rows.append((losses.mean(), losses.std(), orders.shape[1]))
        index = pd.Index(self.X.names, name="view")
        return self.labelled(pd.DataFrame(rows, index, ["importance", "std", "n_patients"]))

    def is_too_slow(self, view: str, units: Units, n_repeats: int) -> bool:
        """Whether the view's kernels would be built more often than `REBUILD_LIMIT` allows."""
        if not self.shuffler.matters(view) or self.shuffler.can_update(view):
            return False
        training = self.anatomy.bank.X
        width = getattr(training.source(view)[0], "width", 0)
        rows = len(units.names) * self.orders(view, n_repeats).size
        return bool(rows * width * (len(training) + _OVERHEAD) > REBUILD_LIMIT)

    def of_features(self, view: str, units: Units, n_repeats: int) -> pd.DataFrame:
        """Return one view's rows of `feature_importance`, in the order of `units`."""
        classes, orders = self.target.classes, self.orders(view, n_repeats)
        directions = ["direction"] if classes is None else [f"direction_{c}" for c in classes]
        table = np.zeros((len(units.names), 2 + len(directions)))
        if self.shuffler.matters(view):
            levels = Levels(self.anatomy.bank, self.X, view)
            variants = self.shuffler.permute_features(view, units.columns, levels.positions, orders)
            for chunk, outputs in variants:
                table[chunk] = self._rate(view, outputs, levels.of(units.columns[chunk]), orders)
        index = pd.MultiIndex.from_product([[view], units.names], names=["view", "feature"])
        return pd.DataFrame(table, index, ["importance", "std", *directions])

    def _rate(self, view: str, outputs: Outputs, levels: FloatArray, orders: Array) -> FloatArray:
        """Return the importance, spread and directions of each unit."""
        losses = self.score - self.metric(self.target, outputs)
        before, patients = self.shuffler.baseline.values, self.shuffler.patients(view)
        changes = (outputs.values - before).take(patients, axis=2)
        changes = changes.reshape(len(levels), orders.size, -1)
        if changes.shape[2] > 1:  # a rise for every class alike favours none
            changes -= changes.mean(axis=2, keepdims=True)
        moves = np.sign(levels.take(orders, axis=1) - levels[:, None]).reshape(len(levels), 1, -1)
        moves[np.isnan(moves)] = 0
        sizes = np.abs(changes)
        is_idle = sizes.max(axis=(1, 2)) <= _ROUNDING * np.abs(before).max()
        totals = (np.abs(moves) @ sizes)[:, 0]
        directions = (moves @ changes)[:, 0] / np.where(totals > 0, totals, 1)
        if self.target.classes is not None and len(self.target.classes) == 2:
            directions = class_scores(2 * directions)
        rated = np.column_stack([losses.mean(axis=1), losses.std(axis=1), directions])
        rated[is_idle] = 0
        rated[np.isnan(levels).all(axis=1), 2:] = np.nan
        return rated
