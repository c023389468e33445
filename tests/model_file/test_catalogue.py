"""The format keeps up with the library, and old files keep their meaning."""

import dataclasses
import inspect
import json
from pathlib import Path

import pytest

from kernel_mix import kernels, load_model, preprocessing, weights
from kernel_mix.io import FileError
from kernel_mix.io.model_file import catalogue, decoding
from kernel_mix.models import Choices, Machine, Subset
from kernel_mix.solvers.svm import SVMLearner
from tests.model_file import cases, make_fixtures
from tests.model_file.layout import FIXTURE_FOLDER, unpack

ENTRIES = [entry for family in catalogue.FAMILIES.values() for entry in family.values()]
FILES = sorted(FIXTURE_FOLDER.glob("*.kmx"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_a_committed_file_predicts_what_its_original_did(path):
    model = load_model(path)
    case = getattr(cases, model.metadata_["case"])()
    expected = json.loads(path.with_suffix(".json").read_text())
    for X, values in zip(case.new, expected, strict=True):
        cases.assert_same(cases.outputs(model, X), values, tolerance=1e-6)


def test_every_case_kernel_and_step_is_in_a_committed_file():
    assert {path.name.partition(".")[0] for path in FILES} == {f.__name__ for f in cases.FIXTURES}
    text = json.dumps([unpack(path)[0]["model"]["kernels"] for path in FILES])
    for family in ("kernel", "step"):
        for name in catalogue.FAMILIES[family]:
            assert f'"type": "{family}", "name": "{name}"' in text


def test_fixtures_are_never_replaced(tmp_path):
    for path in FILES:
        (tmp_path / path.name).write_text("earlier")
    make_fixtures.main(tmp_path)
    assert {path.read_text() for path in tmp_path.iterdir()} == {"earlier"}


def test_every_built_in_class_is_in_the_catalogue():
    exported = {
        getattr(module, name)
        for module in (kernels, preprocessing, weights)
        for name in module.__all__
        if inspect.isclass(getattr(module, name))
    }
    bases = {kernels.Kernel, preprocessing.Step, weights.WeightLearner}
    wanted = {cls for cls in exported if issubclass(cls, tuple(bases))} - bases
    assert wanted - {entry.cls for entry in ENTRIES} == {kernels.Function}


@pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: entry.cls.__name__)
def test_every_parameter_is_in_the_catalogue(entry):
    assert set(inspect.signature(entry.cls).parameters) == set(entry.parameters)


def test_a_new_field_of_the_model_needs_a_place_in_the_format():
    assert {field.name for field in dataclasses.fields(Choices)} == {
        *("plans", "normalize", "on_indefinite", "psd_tol", "learner", "weights", "penalty"),
        *("class_weights", "offset", "temperature", "amplitude", "subsets"),
        *("n_components", "coef", "intercept"),
    }
    assert Subset._fields == ("views", "penalty", "offset", "temperature")
    stored = {"weights", "coef", "intercept", "amplitude", "noise"}
    assert {field.name for field in dataclasses.fields(Machine)} == stored


def test_the_manual_lists_every_name_and_parameter():
    page = (Path(__file__).parents[2] / "docs" / "model-file.md").read_text(encoding="utf-8")
    names = [name for family in catalogue.FAMILIES.values() for name in family]
    names += [name for entry in ENTRIES for name in entry.parameters] + list(decoding._TYPES)
    assert [name for name in names if f"`{name}`" not in page] == []


def test_a_later_solver_changes_nothing(monkeypatch):
    monkeypatch.delattr(SVMLearner, "path")
    test_a_committed_file_predicts_what_its_original_did(FIXTURE_FOLDER / "precomputed_svm.v1.kmx")


def test_a_step_that_computes_something_else_is_noticed(monkeypatch):
    apply = preprocessing.Quantile.apply
    monkeypatch.setattr(preprocessing.Quantile, "apply", lambda self, X: apply(self, X) ** 1.001)
    with pytest.raises(FileError, match=r"'values/laplacian' do not give the values that were"):
        load_model(FIXTURE_FOLDER / "every_kernel.v1.kmx")
