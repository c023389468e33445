"""Several files as one cohort, in training and at prediction."""

import json

import numpy as np
import pandas as pd
import pytest

from kernel_mix.io import FileError, Source, read_cohort, read_view
from tests.shared_data import shared_path

LABELS = "id,y,age,family,time\np3,b,30,07,1\np1,a,10,7,2\np2,A,20,7,3\np4,,40,,4\np5,b,50,x,5\n"
RNA = "gene\tp1\tp2\tp4\tp9\ng1\t1\t2\t4\t9\ng2\t10\t20\t40\t90\n"
PROTEIN = "id,er\np2,0.2\np3,0.3\np1,\n"
KERNEL = ",p2,p1,p3,p4\np1,12,11,13,14\np2,22,12,23,24\np3,23,13,33,34\np4,24,14,34,44\n"


@pytest.fixture
def labels(write):
    return write(LABELS, "labels.csv")


@pytest.mark.parametrize(
    ("yes", "no"), [("1", "0"), ("TRUE", "FALSE"), ("Dead", "Alive"), ("1:DECEASED", "0:LIVING")]
)
def test_survival_is_read_as_records_of_the_patients_who_have_both_columns(write, yes, no):
    labels = write(f"id,days,status\np2,5,{no}\np4,7,\np9,,{no}\np1,2.5,{yes}\n", "labels.csv")
    views, columns = {"rna": write(RNA)}, {"target": "days", "event": "status"}
    training = read_cohort(views, labels, **columns)
    for cohort in (training, read_cohort(views, labels, **columns, layout=training.layout)):
        assert list(cohort.X.ids) == ["p2", "p1"]
        assert cohort.y.dtype == [("event", bool), ("time", float)]
        assert cohort.y.tolist() == [(False, 5), (True, 2.5)]
        assert cohort.without_target == ("p4", "p9")


def test_survival_columns_are_neither_guessed_nor_features(write):
    labels = write("id,days,status,r,early,sex\np1,2,1,2,-3,f\np2,5,0,1,4,m\n", "labels.csv")
    rna = write(RNA)
    for message, view, target, event in [
        ("Write 1 where", rna, "days", "r"),
        ("'p1' has -3", rna, "early", "status"),
        ("'p1' has 'f'", rna, "sex", "status"),
        ("'status' cannot be a feature", Source(labels, columns=["status"]), "days", "status"),
    ]:
        with pytest.raises(FileError, match=message):
            read_cohort({"view": view}, labels, target=target, event=event)
    with pytest.raises(TypeError, match="event='status'"):
        read_cohort({"rna": rna}, labels, target=["status", "days"])
    with pytest.raises(ValueError, match="as does event"):
        read_cohort({"rna": rna}, event="status")


def test_patients_are_matched_kept_and_counted(write, labels):
    views = {"rna": write(RNA, "rna"), "protein": write(PROTEIN, "protein")}
    cohort = read_cohort(views, labels, target="y", group="family")
    assert list(cohort.X.ids) == list(cohort.y.index) == ["p3", "p1", "p2"]
    np.testing.assert_array_equal(cohort.X["rna"], [[np.nan, np.nan], [1, 10], [2, 20]])
    np.testing.assert_array_equal(cohort.X["protein"]["er"], [0.3, np.nan, 0.2])
    assert cohort.y.tolist() == ["b", "a", "a"]
    assert cohort.groups.tolist() == ["07", "7", "7"]
    assert (cohort.without_target, cohort.without_view) == (("p4", "p9"), ("p5",))
    assert [(f.name, f.patients_in, f.given, f.matched, f.lost) for f in cohort.files] == [
        ("rna", "columns", 4, 2, ("p4", "p9")),
        ("protein", "rows", 3, 2, ("p1",)),
        ("labels", "rows", 5, 3, ("p4", "p5")),
    ]
    assert cohort.files[2].notes == ("In 'y', read 'A' as 'a'.",)
    assert str(cohort.files[0]).endswith("4 patients in columns, 2 matched, 2 lost")


def test_without_labels_the_views_orient_each_other(write):
    cohort = read_cohort({"a": write(RNA.replace("gene", "x"), "a"), "b": write(PROTEIN, "b")})
    assert list(cohort.X.ids) == ["p1", "p2", "p4", "p9", "p3"]
    assert cohort.y is None


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        ("x,p1,p2\ng1,1,2\ng2,3,4\n", "both its axes.*'g1'.*'p1'.*--patients a=rows"),
        ("x,q1,q2\nh1,1,2\nh2,3,4\n", "neither of its axes.*'g1'.*'q1'.*--patients a=columns"),
        ("x,P-1,P-2\ng1,1,2\ng2,3,4\n", "differ only in form.*--id-form loose"),
    ],
)
def test_an_undecided_orientation_is_an_error(write, second, cause):
    first = write("x,p1,p2\ng1,1,2\ng2,3,4\n", "a")
    with pytest.raises(FileError, match=cause):
        read_cohort({"a": first, "b": write(second, "b")})


def test_ids_overrule_a_heading_and_an_option_overrules_both(write):
    path = write("sample_id,1,2\n2,5,6\n3,7,8\n")
    assert list(read_view(path, ids=[1]).index) == ["1", "2"]
    with pytest.raises(FileError, match="both its axes"):
        read_view(path, ids=[2])
    assert list(read_view(path, ids=[2], patients="rows").index) == ["2", "3"]


def test_files_without_a_patient_in_common_are_refused(write, labels):
    strangers = Source(write("id,g\nq1,1\n", "a"), patients="rows")
    with pytest.raises(FileError, match="is in the label file"):
        read_cohort({"a": strangers}, labels, target="y")
    views = {"a": strangers, "b": Source(write(PROTEIN, "b"), patients="rows")}
    with pytest.raises(FileError, match="--id-form exact"):
        read_cohort(views)
    assert len(read_cohort(views, id_form="exact").X) == 3


@pytest.mark.parametrize(
    ("in_labels", "in_view", "form", "result"),
    [
        ("TCGA.A1.A0SH", "TCGA-A1-A0SH-01", "tcga-patient", "TCGA-A1-A0SH"),
        ("TCGA-A1-A0SH-01", "TCGA-A1-A0SH-01A-11R-A084-07", "tcga-sample", "TCGA-A1-A0SH-01"),
        ("12-b", "X12.B", "loose", "12-b"),
        ("007", "7", "loose", "007"),
    ],
)
def test_id_forms_are_spotted_but_mapped_only_on_request(write, in_labels, in_view, form, result):
    labels = write(f"id,y\n{in_labels},a\nsame,b\n", "labels")
    views = {"v": write(f"id,g\nsame,2\n{in_view},1\n")}
    with pytest.raises(FileError, match=f"'{in_view}' and '{in_labels}'.*--id-form {form}"):
        read_cohort(views, labels, target="y")
    assert list(read_cohort(views, labels, target="y", id_form="exact").X.ids) == ["same"]
    cohort = read_cohort(views, labels, target="y", id_form=form)
    assert cohort.X["v"]["g"].to_dict() == {result: 1, "same": 2}


def test_a_pattern_maps_ids(write, labels):
    views = {"v": write("id,g\np1_RNA,1\np2_RNA,2\n")}
    cohort = read_cohort(views, labels, target="y", id_form=r"(p\d+)")
    assert cohort.X["v"]["g"].to_dict() == {"p1": 1, "p2": 2}
    with pytest.raises(ValueError, match="one group"):
        read_cohort(views, labels, target="y", id_form="tcga")


def test_two_samples_never_become_one_patient(write):
    both = write("id,g\nTCGA-A1-A0SH-01,1\nTCGA-A1-A0SH-11,2\n", "both")
    with pytest.raises(FileError, match=r"one patient of.*--keep-ids"):
        read_cohort({"v": both}, id_form="tcga-patient")
    views = {"t": Source(both, keep_ids="01$"), "n": Source(both, keep_ids="11$")}
    with pytest.raises(FileError, match="another type of sample"):
        read_cohort(views, id_form="tcga-patient")


def test_the_label_file_as_a_view_must_name_its_columns(write, labels):
    copy = write(LABELS.replace("y,", "Y,", 1), "copy.csv")
    for file in (labels, copy, Source(labels, exclude=["y"])):
        with pytest.raises(FileError, match=r"holds the target.*--columns clinic=age,sex"):
            read_cohort({"clinic": file}, labels, target="y")
    for columns in (["age", "Y"], ["*"]):
        with pytest.raises(FileError, match="cannot be a feature"):
            read_cohort({"clinic": Source(labels, columns=columns)}, labels, target="y")
    cohort = read_cohort({"clinic": Source(labels, columns=["age"])}, labels, target="y")
    assert cohort.X["clinic"].to_dict("list") == {"age": [30, 10, 20, 50]}


def test_a_feature_that_only_shares_the_targets_name_is_kept(write, labels):
    cohort = read_cohort({"v": write("id,age\np1,0.5\np2,0.7\n")}, labels, target="age")
    assert cohort.X["v"]["age"].tolist() == [0.5, 0.7]


def test_a_patient_without_a_group_is_an_error(write, labels):
    with pytest.raises(FileError, match="1 patients have no 'family': 'p4'"):
        read_cohort({"v": write(RNA)}, labels, target="time", group="family")


def test_precomputed_matrices(write, labels):
    cohort = read_cohort({"k": write(KERNEL)}, labels, target="y")
    order = ["p3", "p1", "p2"]
    assert cohort.X["k"][order].to_numpy().tolist() == [[33, 13, 23], [13, 11, 12], [23, 12, 22]]
    assert sorted(cohort.layout["views"]["k"]["features"]) == sorted(order)
    for text in (",p1,p2,p3\nn,1,2,3\n", ",n\np1,1\np2,2\np3,3\n"):
        new = read_cohort({"k": write(text)}, layout=cohort.layout)
        assert new.X["k"].loc["n", order].tolist() == [3, 1, 2]
    with pytest.raises(FileError, match="lacks 1 of the 3 columns of training patients: 'p3'"):
        read_cohort({"k": write(",p1,p2\nn,1,2\n")}, layout=cohort.layout)


def test_a_kernel_whose_columns_r_renamed_is_not_read_as_features(write):
    labels, kernel = (
        write("id,y\n1-a,u\n2-a,v\n", "labels"),
        write(",X1.a,X2.a\n1-a,1,0\n2-a,0,1\n"),
    )
    with pytest.raises(FileError, match="--id-form loose"):
        read_cohort({"k": kernel}, labels, target="y")
    cohort = read_cohort({"k": kernel}, labels, target="y", id_form="loose")
    assert list(cohort.X["k"].columns) == ["1-a", "2-a"]


@pytest.fixture
def layout(write, labels):
    clinic = write("id,stage,er,age\np1,I,+,1\np2,IIa,-,2\np3,0,-,3\n", "clinic")
    cohort = read_cohort({"rna": write(RNA, "rna"), "clinic": clinic}, labels, target="y")
    return json.loads(json.dumps(cohort.layout))


@pytest.mark.parametrize("text", ["x,g2,more,G1\nn,20,oops,2\n", "x,n\ng2,20\nmore,oops\ng1,2\n"])
def test_the_models_features_orient_a_single_file(write, layout, text):
    new = read_cohort({"clinic": None, "rna": write(text)}, layout=layout)
    assert new.X.names == ["rna", "clinic"]
    assert new.X["rna"].to_dict("index") == {"n": {"g1": 2, "g2": 20}}


def test_types_and_spellings_follow_training(write, layout):
    clinic = write("id,age,er,stage\nn,,-,0.0\nm,5,,iia\nk,6,+,IV\n")
    labels = write("id,y\nn,B\n", "new_labels")
    new = read_cohort({"rna": None, "clinic": clinic}, labels, target="y", layout=layout)
    assert new.X["clinic"]["stage"].tolist() == ["0", "IIa", "IV"]
    assert new.X["clinic"].loc["n", "er"] == "-"
    assert "not seen in training: 'IV'" in new.files[0].notes[-1]
    assert (new.y["n"], new.without_target, len(new.X)) == ("b", ("m", "k"), 3)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("id,g1\nn,1\n", "lacks 1 of the 2 features seen in fit: 'g2'"),
        ("id,h\nn,1\n", "none of the model's features"),
        ("id,g1,g2\nn,1,high\n", "holds 'high', but the model was trained on numbers"),
    ],
)
def test_new_files_that_do_not_fit_the_model(write, layout, text, cause):
    with pytest.raises(FileError, match=cause):
        read_cohort({"rna": write(text), "clinic": None}, layout=layout)


def test_a_view_cannot_be_dropped_by_a_typo(write, layout):
    with pytest.raises(ValueError, match="--absent clinic"):
        read_cohort({"rna": write(RNA)}, layout=layout)
    with pytest.raises(ValueError, match="no view 'rnaa'"):
        read_cohort({"rnaa": write(RNA), "clinic": None}, layout=layout)


def test_mini_acc():
    folder = shared_path("mini_acc")
    views = {name: folder / f"{name}.csv.gz" for name in ("mrna", "cnv", "protein")}
    views["clinic"] = Source(folder / "labels.csv", columns=["age", "sex", "stage"])
    cohort = read_cohort(views, folder / "labels.csv", target="label")
    assert cohort.y.value_counts().to_dict() == {"C1A": 43, "C1B": 35}
    assert len(cohort.without_target) == 14
    expected = pd.read_csv(views["protein"], index_col=0).reindex(cohort.X.ids)
    pd.testing.assert_frame_equal(cohort.X["protein"], expected)
