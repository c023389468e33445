"""``fit`` gives what the library gives, for every way of setting it up."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import balanced_accuracy_score

from kernel_mix import KernelMixClassifier, Views, load_model
from kernel_mix.cli.settings import choose_task
from tests.cli.lab import FIT, LABELS, QUICK, VIEWS, make_lab, read, write_lab


def test_results_are_those_of_the_library(run, lab):
    lab.labels.assign(status=lab.labels["status"][:-2]).to_csv("labels.csv")
    done = run(*FIT, "--weights", "auto", "--seed", "7")
    assert "rna (rna.csv): 40 patients in rows, 38 matched, 2 lost" in done.err
    assert "protein (protein.tsv): 36 patients in columns, 34 matched, 2 lost" in done.err
    assert "4 of them lack a view and are kept; dropped 2 without a target" in done.err
    assert "Classification: status has 2 classes: ill (19), well (19)" in done.err
    assert read("out/left_out.csv")["reason"].to_dict() == {"p38": "no target", "p39": "no target"}

    X = Views({"rna": lab.rna[:-2], "protein": lab.protein[:-2]}, join="outer")
    model = KernelMixClassifier("linear", random_state=7).fit(X, X.align(lab.labels["status"]))
    np.testing.assert_allclose(read("out/weights.csv")["weight"], model.view_weights_)
    np.testing.assert_allclose(load_model("out/model.kmx").weights_, model.weights_)

    predictions, scores = read("out/predictions.csv"), read("out/scores.csv")
    assert (predictions.index.name, predictions.columns[0]) == ("sample_id", "prediction")
    assert predictions["observed"].to_dict() == lab.labels["status"][:-2].to_dict()
    folds = (fold for _, fold in predictions.groupby("fold"))
    expected = np.mean([balanced_accuracy_score(f["observed"], f["prediction"]) for f in folds])
    assert scores.loc["fused model", "score"] == pytest.approx(expected)
    row = next(line for line in done.out.splitlines() if line.startswith("rna alone")).split()
    assert row[2:4] == [f"{model.view_weights_['rna']:.3f}", f"{scores['score']['rna alone']:.3f}"]
    if sys.platform != "win32":
        assert Path("out/model.kmx").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("values", "asked", "is_classification"),
    [
        (["a", "b", "c"], None, True),
        ([0, 1], None, True),
        ([0.5, 1.5], None, True),
        ([1, 2, 3, 4] * 5, None, True),
        ([41, 52, 63, 52, 70, 38], None, False),
        (list(range(11)) * 9, None, False),
        ([0.5, 1.5, 2.5] * 9, None, False),
        ([1, 2, 3] * 9, "regression", False),
        ([0.5, 1.5, 2.5], "classification", True),
    ],
)
def test_the_task_follows_the_target(values, asked, is_classification):
    task = choose_task(pd.Series(values, name="y", dtype=object).infer_objects(), asked)
    assert task.is_classification == is_classification
    assert task.reason.startswith("Classification" if is_classification else "Regression")


def test_groups_stay_in_one_fold_of_a_regression(run, lab):
    done = run(*FIT, "--target", "size", "--group", "family", "--repeats", "2", "--quiet")
    assert done.err == ""
    predictions = read("out/predictions.csv").join(lab.labels["family"])
    assert len(predictions) == 80
    assert set(predictions.groupby(["repeat", "family"])["fold"].nunique()) == {1}


def test_options_reach_the_model(run):
    run(
        *("fit", *VIEWS, *LABELS, "--out", "out", "--folds", "2", "--importance", "none"),
        *("--view", "clinical=labels.csv", "--columns", "clinical=sex"),
        *("--kernel", "rbf:sigma=2.5", "--kernel", "protein=linear,cosine"),
        *("--preprocess", "rna=quantile,standardize", "--exclude", "rna=g4,g5"),
        *("--weights", "protein=0.25,rna=0.75", "--class-weight", "none"),
    )
    model = load_model("out/model.kmx")
    plans = {plan.name: plan for plan in model.choices_.plans}
    assert list(plans) == ["rna", "protein/linear", "protein/cosine", "clinical"]
    assert (plans["rna"].kernel.sigma, plans["clinical"].kernel.name) == (2.5, "clinical")
    assert [type(step).__name__ for step in plans["rna"].steps] == ["Quantile", "Standardize"]
    assert list(model.bank_.X["rna"].columns) == ["g0", "g1", "g2", "g3"]
    np.testing.assert_allclose(model.view_weights_, [0.75, 0.25, 0])
    assert model.class_weight is None


def test_kernel_and_distance_files_predict_as_their_features_do(run, lab, tmp_path):
    new = write_lab(make_lab(8, "n", seed=1), tmp_path / "new")
    for folder, rows in ((".", lab.rna), ("new", new.rna)):
        columns = lab.rna[::-1]
        (rows @ columns.T).to_csv(f"{folder}/k.csv")
        pd.DataFrame(cdist(rows, columns), rows.index, columns.index).to_csv(f"{folder}/d.csv")
    fit = ["fit", *LABELS, *QUICK]
    error = run(*fit, "--view", "d=d.csv", "--out", "a", code=1).err
    assert "--distances NAME" in error
    run(*fit, "--view", "k=k.csv", "d=d.csv", "--distances", "d", "--out", "a")
    run("predict", "a", "--view", "k=new/k.csv", "d=new/d.csv", "--out", "a.csv")
    kernels = {"k": "linear", "d": "exponential_distance"}
    model = KernelMixClassifier(kernels, None, preprocess=None)
    model.fit({"k": lab.rna, "d": lab.rna}, lab.labels["status"])
    expected = model.predict_proba({"k": new.rna, "d": new.rna})
    np.testing.assert_allclose(read("a.csv").filter(like="probability"), expected, atol=1e-6)
    error = run(*fit, "--view", "k=k.csv", "--kernel", "k=rbf", "--out", "b", code=2).err
    assert "held-out patients" in error


def test_gene_sets_are_ranked_or_become_views(run, lab):
    sets = {"with/signal": [0, 1, 2, 3, 4], "noise": [1, 2, 3, 4, 5], "tiny": [5]}
    lines = ("\t".join([name, "", *(f"g{j}" for j in genes)]) for name, genes in sets.items())
    Path("sets.gmt").write_text("\n".join(lines))
    run(*FIT, "--gmt", "sets.gmt")
    assert read("out/gene_sets.csv")["feature"].iloc[0] == "with/signal"

    done = run(*FIT, "--gmt", "sets.gmt", "--split", "rna", "--weights", "0.8,0.2", "--force")
    assert "warning: 1 of 3 sets match fewer than 5" in done.err
    weights = read("out/weights.csv")["weight"].to_dict()
    assert weights == pytest.approx({"with_signal": 0.4, "noise": 0.4, "protein": 0.2})
    run("predict", "out", *VIEWS, "--out", "new.csv")
    assert (read("new.csv")["prediction"] == lab.labels["status"]).mean() > 0.9
    run("predict", "out", *VIEWS[2:], "--absent", "rna", "--out", "protein-only.csv")
    assert len(read("protein-only.csv")) == 36


def test_a_tiny_cohort_gets_a_report_without_importance(run, lab):
    lab.labels[:6].to_csv("labels.csv")
    done = run("fit", *VIEWS[:2], *LABELS, "--kernel", "linear", "--out", "out")
    assert "Importance was not measured" in done.err
    assert len(read("out/predictions.csv")) == 6


def test_progress_shows_on_a_terminal_only(run, monkeypatch):
    one_view = ["fit", *VIEWS[:2], *LABELS, *QUICK, "--out", "out", "--force"]
    assert "100%" not in run(*one_view).err
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert "100%" in run(*one_view).err


def test_processes_give_the_serial_results(run):
    run(*FIT, "--jobs", "1")
    run(*FIT, "--jobs", "2", "--out", "two")
    pd.testing.assert_frame_equal(read("two/predictions.csv"), read("out/predictions.csv"))


def test_a_cluster_gives_the_local_results(run):
    distributed = pytest.importorskip("distributed")
    run(*FIT, "--jobs", "1")
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    options |= {"n_workers": 2, "threads_per_worker": 1, "processes": False}
    with distributed.LocalCluster(**options) as cluster:
        run(*FIT, "--scheduler", cluster.scheduler_address, "--out", "far")
        # 5 inner folds of the saved model, and 2 folds of it and of each baseline.
        assert sum(worker.state.executed_count for worker in cluster.workers.values()) >= 5 + 2 * 4
    for name in ("predictions.csv", "scores.csv", "weights.csv"):
        pd.testing.assert_frame_equal(read(f"far/{name}"), read(f"out/{name}"))


def test_a_cohort_too_large_for_the_linear_baseline_still_gets_its_report(run, monkeypatch):
    monkeypatch.setattr("kernel_mix.evaluation.linear._MATRICES", 10**15)
    assert "linear baseline was left out" in run(*FIT).err
    assert list(read("out/scores.csv").index) == ["fused model", "rna alone", "protein alone"]
