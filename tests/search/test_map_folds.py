"""The function that runs a task for each fold."""

import os
import threading

import joblib
import pytest
import sklearn
from threadpoolctl import threadpool_info

from kernel_mix.search import parallel
from kernel_mix.search.parallel import map_folds


def thread(shared, fold):
    return threading.get_ident()


@pytest.fixture
def two_cores(monkeypatch):
    monkeypatch.setattr(parallel, "thread_count", lambda: 2)


@pytest.mark.usefixtures("two_cores")
def test_by_default_folds_run_together_and_blas_is_restored():
    before = threadpool_info()
    meeting = threading.Barrier(2, timeout=20)
    assert sorted(map_folds(lambda barrier, _: barrier.wait(), range(2), meeting)) == [0, 1]
    assert threadpool_info() == before


@pytest.mark.usefixtures("two_cores")
@pytest.mark.parametrize("why", [{"n_jobs": 1}, {"releases_gil": False}, {"bytes_per_fold": 1e18}])
def test_reasons_to_stay_in_the_calling_thread(why):
    assert set(map_folds(thread, range(4), None, **why)) == {threading.get_ident()}


@pytest.mark.usefixtures("two_cores")
def test_nested_calls_are_serial_and_see_scikit_learns_settings():
    def work(shared, fold):
        inner = set(map_folds(thread, range(3), None, n_jobs=2))
        return (
            shared + fold,
            inner == {threading.get_ident()},
            sklearn.get_config()["assume_finite"],
        )

    with sklearn.config_context(assume_finite=True):
        assert map_folds(work, range(3), 10) == [(10 + fold, True, True) for fold in range(3)]


def test_joblibs_configuration_is_honoured():
    with joblib.parallel_config("loky", n_jobs=2):
        assert os.getpid() not in map_folds(lambda shared, fold: os.getpid(), range(2), None)


@pytest.mark.parametrize("verbose", [0, 1])
def test_a_bar_is_made_only_when_asked_for(monkeypatch, capsys, verbose):
    if not verbose:
        monkeypatch.delattr(parallel, "tqdm")
    map_folds(thread, range(3), None, verbose=verbose)
    assert ("3/3" in capsys.readouterr().err) == bool(verbose)


def test_dasks_memory_manager_rests_while_the_data_is_broadcast(monkeypatch, tmp_path):
    distributed = pytest.importorskip("distributed")
    broadcast, running = parallel._broadcast, []

    def watched(job, client, collect):
        running.append(client.amm.running())
        broadcast(job, client, collect)

    monkeypatch.setattr(parallel, "_broadcast", watched)
    with (
        distributed.Client(
            processes=False,
            n_workers=1,
            threads_per_worker=2,
            protocol="tcp",
            host="127.0.0.1",
            dashboard_address=None,
            local_directory=tmp_path,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
        ) as client,
        joblib.parallel_config("dask"),
    ):
        assert map_folds(pow, range(3), 2) == [1, 2, 4]
        assert (running, client.amm.running()) == ([False], True)
