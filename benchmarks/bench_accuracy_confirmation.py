"""The comparison again, on folds and on tasks that played no part in choosing the defaults."""

from benchmarks.bench_accuracy import margins
from benchmarks.cohorts import TEN_TASKS
from benchmarks.protocol import comparison

FRESH_SEED = 101
OTHER_TASKS = [
    ("brca_jive", "label"),
    ("kendall_lung_gordon", "label"),
    ("kendall_prostate2", "label"),
    ("nutrimouse", "label"),
    ("nutrimouse", "diet"),
    ("gbm_survival", "event"),
    ("paad_survival", "event"),
    ("kirc_survival", "event"),
    ("coad_survival", "event"),
]


def run():
    for title, tasks in [("other tasks", OTHER_TASKS), ("the ten tasks, fresh folds", TEN_TASKS)]:
        table = yield from comparison(title, tasks, FRESH_SEED, n_repeats=2)
        yield from margins(table)
