"""``cv_results_``, in the form that ``GridSearchCV`` gives it."""

import warnings
from collections import Counter
from typing import Any

import numpy as np
from scipy.stats import rankdata
from sklearn.exceptions import FitFailedWarning

from kernel_mix.runtime.types import Array
from kernel_mix.search.task import Outcome, Search


def report_failed_fits(outcomes: list[list[Outcome]], error_score: Any) -> None:
    """Warn if some fits failed, and raise if all did."""
    errors = Counter(one.error for row in outcomes for one in row if one.error is not None)
    if not errors:
        return
    n_fits = sum(map(len, outcomes))
    details = "Set error_score='raise' to stop at the first failure.\n" + "".join(
        f"\n{count} fits failed with:\n{error}" for error, count in errors.items()
    )
    if errors.total() == n_fits:
        raise ValueError(f"All the {n_fits} fits failed. {details}")
    warnings.warn(
        f"{errors.total()} fits failed out of a total of {n_fits}, and get the score "
        f"{error_score}. {details}",
        FitFailedWarning,
        stacklevel=3,
    )


def tabulate(search: Search, outcomes: list[list[Outcome]], metrics: list[str]) -> dict[str, Any]:
    """Return the results; `outcomes` has a row for each candidate and a column for each fold."""
    results: dict[str, Any] = {}
    for name in ("fit_time", "score_time"):
        results |= _moments(name, np.array([[getattr(o, name) for o in row] for row in outcomes]))
    for name in dict.fromkeys(name for candidate in search.candidates for name in candidate):
        results[f"param_{name}"] = _parameter_column(name, search.candidates)
    results["params"] = search.candidates
    for metric in metrics:
        for part in ("test", "train") if search.return_train_score else ("test",):
            name = f"{part}_{metric}"
            scores = np.array(
                [[getattr(o, part).get(metric, search.error_score) for o in r] for r in outcomes],
                dtype=np.float64,
            )
            results |= {f"split{fold}_{name}": column for fold, column in enumerate(scores.T)}
            results |= _moments(name, scores)
            means = results[f"mean_{name}"]
            if not np.isfinite(means).all():
                warnings.warn(
                    f"One or more of the {part} scores are non-finite: {means}", stacklevel=3
                )
            if part == "test":  # NaN comes last
                losses = np.where(np.isnan(means), np.inf, -means)
                results[f"rank_{name}"] = rankdata(losses, method="min").astype(np.int32)
    return results


def _moments(name: str, values: Array) -> dict[str, Array]:
    with np.errstate(invalid="ignore"):  # an infinite error_score has no deviation
        return {f"mean_{name}": values.mean(axis=1), f"std_{name}": values.std(axis=1)}


def _parameter_column(name: str, candidates: list[dict[str, Any]]) -> Any:
    """Return a parameter's values, masked for the candidates that do not set it."""
    values = {row: settings[name] for row, settings in enumerate(candidates) if name in settings}
    numeric = all(
        isinstance(value, int | float | np.number | np.bool_) for value in values.values()
    )
    cells = np.zeros(len(candidates), np.array(list(values.values())).dtype if numeric else object)
    for row, value in values.items():
        cells[row] = value
    return np.ma.MaskedArray(cells, mask=[row not in values for row in range(len(candidates))])
