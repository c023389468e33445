"""``predict`` on new patients, with and without their outcomes."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import balanced_accuracy_score, mean_absolute_error, roc_auc_score

from kernel_mix import KernelMixGaussianProcessRegressor, Views, load_model, save_model
from kernel_mix.cli import main
from tests.cli.lab import FIT, LABELS, QUICK, VIEWS, make_lab, read, write_lab

PREDICT = ["predict", "model.kmx", *VIEWS, "--out", "new.csv"]


@pytest.fixture(scope="module")
def model_file(tmp_path_factory):
    folder = tmp_path_factory.mktemp("training")
    write_lab(make_lab(), folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setattr("kernel_mix.report.folder.draw_figures", lambda analysis: {})
        options = ["--target", "code", "--group", "family", "--missing", "rna=-999"]
        assert main([*FIT, *options]) == 0
    return folder / "out" / "model.kmx"


@pytest.fixture
def new(model_file, lab, tmp_path):
    shutil.copy(model_file, tmp_path)
    return write_lab(make_lab(30, "n", seed=1), tmp_path)


def test_predictions_are_the_models_whatever_the_order_of_features(run, new):
    rna = new.rna.copy()
    rna.iloc[0, 1] = np.nan
    rna.iloc[:, ::-1].assign(extra=1).to_csv("rna.csv", na_rep="-999")  # as declared in fit
    run(*PREDICT)
    assert Path("new.csv").read_text().startswith("sample_id,prediction,")
    table, model = read("new.csv"), load_model("model.kmx")
    X = Views({"rna": rna, "protein": new.protein}, join="outer")
    np.testing.assert_array_equal(table["prediction"], model.predict(X))
    np.testing.assert_allclose(table.filter(like="probability"), model.predict_proba(X))
    assert table["absent_views"].dropna().to_dict() == {f"n0{i}": "protein" for i in range(4)}
    assert not table[["far_from_training", "in_training"]].any(axis=None)


def test_a_patient_in_other_units_is_marked(run, new):
    new.rna.mul(np.where(new.rna.index == "n07", 1000, 1), axis=0).to_csv("rna.csv")
    assert "1 of 30 patients ('n07') are far" in run(*PREDICT).err
    far = read("new.csv").query("far_from_training")
    assert far["far_views"].to_dict() == {"n07": "rna"}


def test_only_new_patients_with_an_outcome_are_scored(run, lab, new, tmp_path):
    parts = zip(lab, new, strict=True)
    both = type(new)(*(pd.concat([old.loc["p04":"p07"], fresh]) for old, fresh in parts))
    both.labels.loc["n00", "code"] = np.nan
    both.labels.loc[["n01", "n02"], "code"] = [0, 1]  # two errors, so that scores can differ
    both.labels.loc["n29", "family"] = "PF0"
    write_lab(both, tmp_path)
    scoring = [*PREDICT, "--labels", "labels.csv", "--scores", "scores.csv", "--force"]
    assert "4 patients were in the training data" in run(*scoring).err
    table, scores = read("new.csv"), read("scores.csv")
    assert len(table) == 34
    rows = table.loc["n01":]
    expected = {
        "balanced accuracy": balanced_accuracy_score(rows["observed"], rows["prediction"]),
        "accuracy": (rows["observed"] == rows["prediction"]).mean(),
        "ROC AUC": roc_auc_score(rows["observed"], rows["probability_1"]),
    }
    assert scores["score"].to_dict() == pytest.approx(expected)
    assert ((scores["low"] < scores["score"]) & (scores["score"] < scores["high"])).all()
    assert "Scores on 28 new patients" in run(*scoring, "--group", "family").out
    assert "Scores on 33 new patients" in run(*scoring, "--reused-ids").out


def test_a_model_saved_from_python_works(run, lab, tmp_path):
    X = {"rna": lab.rna, "clinical": lab.labels[["sex", "code"]]}
    model = KernelMixGaussianProcessRegressor().fit(X, lab.labels["size"])
    save_model(model, "model.kmx")
    new = write_lab(make_lab(12, "n", seed=1), tmp_path)
    views = ["--view", "rna=rna.csv", "clinical=labels.csv"]
    scoring = ["--labels", "labels.csv", "--target", "size", "--scores", "scores.csv"]
    run("predict", "model.kmx", *views, *scoring, "--out", "new.csv")
    mean, std = model.predict({"rna": new.rna, "clinical": new.labels[["sex", "code"]]}, True)
    np.testing.assert_allclose(read("new.csv")[["prediction", "std"]].T, [mean, std])
    error = read("scores.csv").loc["mean absolute error"]
    assert error["score"] == pytest.approx(mean_absolute_error(new.labels["size"], mean))
    assert 0 < error["low"] < error["score"] < error["high"]


@pytest.mark.parametrize(
    ("words", "code", "message"),
    [
        (PREDICT[:4] + PREDICT[6:], 1, "--absent protein"),
        ([*PREDICT, "--absent", "protein"], 2, "cannot be --absent"),
        ([*PREDICT, "--view", "rnaa=rna.csv"], 1, "no view 'rnaa'"),
        ([*PREDICT, "--scores", "s.csv"], 2, "needs --labels"),
        ([*PREDICT, "--labels", "labels.csv", "--scores", "./new.csv"], 2, "the same file"),
        ([*PREDICT, "--labels", "labels.csv", "--target", "status"], 1, "the model knows"),
        (["predict", "rna.csv", *PREDICT[2:]], 1, "rna.csv"),
        (["predict", "nothing.kmx", *PREDICT[2:]], 1, "nothing.kmx"),
        ([*PREDICT, "--out", "labels.csv"], 1, "--force"),
        ([*PREDICT, "--out", "rna.csv", "--force"], 1, "input files"),
        ([*PREDICT, "--out", "./model.kmx", "--force"], 1, "input files"),
        ([*PREDICT, "--out", "no/new.csv"], 1, "does not exist"),
    ],
)
def test_mistakes_change_nothing(run, new, tmp_path, words, code, message):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert message in run(*words, code=code).err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_training_patients_alone_get_no_score(run, new, lab, tmp_path):
    write_lab(lab, tmp_path)
    done = run(*PREDICT, "--labels", "labels.csv")
    assert "There are no scores" in done.err
    assert "accuracy" not in done.out
    assert read("new.csv")["in_training"].all()


def test_a_damaged_description_is_refused(run, new):
    metadata = {"kernel-mix fit": {"layout": 3, "ids": []}}
    save_model(load_model("model.kmx"), "model.kmx", overwrite=True, metadata=metadata)
    assert "damaged" in run(*PREDICT, code=1).err


def test_an_order_from_parquet_holds_for_new_patients_in_a_text_file(run, lab):
    levels = ["low", "middle", "high", "extreme"]
    grade = pd.cut(lab.labels["size"], [-99, 0, 14, 98, 99], labels=levels)
    grade.to_frame("grade").to_parquet("grade.parquet")
    run("fit", "--view", "grade=grade.parquet", *LABELS, *QUICK, "--out", "out")
    pd.DataFrame({"id": ["a", "b"], "grade": ["low", "extreme"]}).to_csv("new.csv", index=False)
    run("predict", "out", "--view", "grade=new.csv", "--out", "calls.csv")
    assert read("calls.csv")["prediction"].tolist() == ["well", "ill"]
    assert load_model("out/model.kmx").bank_.X["grade"]["grade"].cat.ordered
