"""Whatever is not a sound model file gets a quick error that names the file and the cause."""

import os
import pickle
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest

from kernel_mix import TooLargeError, Views, kernels, load_model
from kernel_mix.bank import KernelPlan
from kernel_mix.io import FileError
from kernel_mix.io.model_file.limits import check_work
from tests.model_file.fuzz import fuzz
from tests.model_file.layout import FIXTURE_FOLDER, add_array, array, pack, unpack

SOUND = FIXTURE_FOLDER / "precomputed_svm.v1.kmx"
EVERYTHING = FIXTURE_FOLDER / "every_kernel.v1.kmx"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.kmx"


def assert_refused(path, message, error=FileError):
    with pytest.raises(error, match=message) as caught:
        load_model(path)
    assert str(caught.value).startswith(f"{path}: ")


def changed(path, source, place, value):
    """Write `source` with another value at a place such as ``"model/views/0/rows"``."""
    document, data = unpack(source)
    *parents, last = (int(key) if key.isdigit() else key for key in place.split("/"))
    node = document
    for key in parents:
        node = node[key]
    value = value(array(node[last], data).copy()) if callable(value) else value
    node[last] = add_array(value, data) if isinstance(value, np.ndarray) else value
    return pack(path, document, data)


def test_missing_files_folders_and_pipes(path):
    assert_refused(path, "cannot be read: No such file")
    assert_refused(path.parent, "a folder or a device")
    if hasattr(os, "mkfifo"):
        os.mkfifo(path)
        assert_refused(path, "a folder or a device")


def test_foreign_files_are_not_run(path, tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    for content in (pickle.dumps(MakesFolder()), b"id,age\n", b"\x89PNG\r\n\x1a\n" * 20, b""):
        path.write_bytes(content)
        assert_refused(path, "not a kernel_mix model file")
    zipfile.ZipFile(path, "w").close()
    assert_refused(path, "not a kernel_mix model file")
    assert not (tmp_path / "ran").exists()


def test_truncation_anywhere(path):
    raw = SOUND.read_bytes()
    for length in [*range(1, 70), *range(70, len(raw), 97), len(raw) - 1]:
        path.write_bytes(raw[:length])
        assert_refused(path, "truncated")


def test_a_changed_or_added_byte_anywhere(path):
    raw = SOUND.read_bytes()
    for position in [*range(64), *range(64, len(raw) + 1, 61)]:
        damaged = bytearray(raw)
        damaged[position] ^= 1
        path.write_bytes(damaged)
        assert_refused(path, "damaged|truncated|not a (kernel_mix|valid) model file|newer")
    path.write_bytes(raw + b"\n")
    assert_refused(path, "damaged")


def test_a_newer_format(path):
    assert_refused(pack(path, *unpack(SOUND), version=2), "format version 2, newer.*Upgrade")


def test_a_newer_release_opens_unless_it_uses_something_new(path):
    load_model(changed(path, SOUND, "release", "99.0"))
    load_model(changed(path, path, "model/settings/new_setting", 1))
    changed(path, path, "model/kernels/0/kernel/name", "matern")
    assert_refused(path, "'matern' is unknown.*written by kernel-mix '99.0'.*upgrade")


@pytest.mark.parametrize("text", [b"", b"[1]", b"{", b"\xff", b'{"a": NaN}', b"[" * 100_000])
def test_documents_that_are_no_json_object(text, path):
    assert_refused(pack(path, text, b""), "its document is not")


def test_a_name_in_the_file_is_never_imported(path):
    for place in ("model/kind", "model/kernels/0/kernel/name", "model/kernels/0/kernel/type"):
        assert_refused(changed(path, SOUND, place, "tabnanny.check"), "'tabnanny.check' is unknown")
    assert "tabnanny" not in sys.modules


KERNEL = "model/kernels/3/kernel"
SPARSE = "model/views/3/values"


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        (f"{KERNEL}/parameters", {}, "'sigma' is missing"),
        (f"{KERNEL}/parameters/nu", 1.5, "unknown fields 'nu'"),
        (f"{KERNEL}/parameters/sigma", [1], "'sigma' cannot be"),
        (f"{KERNEL}/parameters/sigma", 3.01, "'values/rbf' do not give the values"),
        (f"{KERNEL}/parameters/sigma", 1 << 1100, "more than 128 bits"),
        ("model/views/4/values/columns/values/items/2", [], "a label or cell is a list"),
        ("model/views/4/features/values/items/1", {}, "a label or cell is a list or a dict"),
        (
            "model/views/4/values/values/6/levels/values/items/1/left",
            -9.0,
            "overlapping|do not give",
        ),
        ("model/kernels/3/view", "ranks", "not named after its view"),
        ("model/kernels/3/weight", -0.1, "'weight' cannot be"),
        ("model/learner/penalty", 0, "'penalty' cannot be"),
        ("model/learner/name", "gp", "'gp' is unknown"),
        ("model/checks", [], "does not list the weighted kernels"),
        ("model/targets", lambda y: y[1:], "'targets' has shape"),
        ("model/solution/coef", lambda coef: coef * np.nan, "'coef' is out of range"),
        ("model/solution/coef", lambda coef: coef * 1.01, "do not give the values"),
        ("model/views/0/rows", lambda rows: rows + 1, "'rows' is out of range"),
        ("model/views/0/values/dtype", "O", "'O' is unknown"),
        ("model/views/0/values/shape", [-24, -5], "has shape"),
        ("model/views/0/values/shape", [0, 2**40], "has shape"),
        ("model/views/0/values/offset", 2**40, "more data than the file has"),
        ("model/views/7/precomputed", None, "precomputed views are not those"),
        (f"{SPARSE}/indices", lambda indices: indices + 5, "'indices' is out of range"),
        (f"{SPARSE}/indptr", lambda starts: starts[::-1].copy(), "'indptr' does not divide"),
    ],
    ids=lambda value: str(value)[-20:] if isinstance(value, str | int) else "",
)
def test_a_wrong_field_is_named(place, value, message, path):
    assert_refused(changed(path, EVERYTHING, place, value), message)


def test_one_array_cannot_stand_for_many(path):
    document, data = unpack(SOUND)
    document["model"]["settings"]["cv"] = [document["model"]["views"][0]["values"]] * 1000
    assert_refused(pack(path, document, data), "more data than the file has")


def test_deep_nesting(path):
    deep = []
    for _ in range(200):
        deep = [deep]
    assert_refused(changed(path, SOUND, "model/settings/cv", deep), "nested more than 100 deep")


def with_patients(path, n_patients, n_kernels=1, n_steps=0):
    """Write a consistent file of one feature, small whatever its kernels would cost."""
    document, data = unpack(EVERYTHING)
    model, ones = document["model"], np.ones(n_patients)
    rows = np.arange(n_patients)
    view = {"values": add_array(ones[:, None], data), "rows": add_array(rows, data)}
    kernel = {**model["kernels"][0], "weight": 1 / n_kernels}
    kernel["steps"] = kernel["steps"] * n_steps
    model.update(
        ids={"type": "index", "values": add_array(rows, data)},
        targets=add_array(ones, data),
        sample_weight=add_array(ones, data),
        views=[{**model["views"][0], **view, "features": None}],
        kernels=[{**kernel, "name": f"values/{number}"} for number in range(n_kernels)],
    )
    model["learner"]["subsets"] = []
    return pack(path, document, data)


def test_too_many_steps(path):
    assert_refused(with_patients(path, 24, n_steps=33), "more than 32 steps", TooLargeError)


@pytest.mark.parametrize(
    ("kernel", "item"),
    [
        (kernels.MeanEmbedding(), pd.DataFrame(np.zeros((2000, 3)))),
        (kernels.PersistenceScaleSpace(), np.zeros((2000, 2))),
        (kernels.Hamming(), tuple("ACGT" * 500)),
        (kernels.Diffusion(), np.zeros(20_000)),
        (kernels.HighOrderKendall(5), np.zeros(20_000)),
    ],
    ids=lambda value: type(value).__name__,
)
def test_large_honest_models_are_within_the_limits(kernel, item):
    X = Views(
        {
            "view": [item, None] * 100 if isinstance(item, tuple) else [item] * 200,
            "b": np.ones((200, 1)),
        }
    )
    plan = KernelPlan("view", "view", kernel)
    check_work(X, [plan] * 2)
    with pytest.raises(TooLargeError, match="operations"):
        check_work(X, [plan] * 100_000)


CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
from kernel_mix import load_model
for path in sys.argv[1:]:
    try:
        print(type(load_model(path)).__name__)
    except ValueError as error:
        print(type(error).__name__, error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on the address space")
def test_huge_claims_are_refused_under_a_memory_cap(tmp_path):
    def claim(place, value):
        return changed(tmp_path / f"{len(os.listdir(tmp_path))}.kmx", EVERYTHING, place, value)

    header = bytearray(SOUND.read_bytes())
    header[24:32] = (1 << 60).to_bytes(8, "little")
    (tmp_path / "header.kmx").write_bytes(header)
    labels = {"type": "array", "dtype": "str", "shape": [50_000]}
    sets = {"type": "kernel", "name": "linear", "parameters": {}}
    for _ in range(20):
        parameters = {"base": sets, "outer": "rbf", "sigma": 1}
        sets = {"type": "kernel", "name": "mean_embedding", "parameters": parameters}
    expected = {
        SOUND: "KernelMixClassifier",
        tmp_path / "header.kmx": "truncated",
        claim("model/views/0/values/shape", [10**6, 10**6]): "more data than the file has",
        claim(f"{SPARSE}/width", 10**12): "past the limit of 50,000,000",
        claim(f"{SPARSE}/width", 49_000_000): "GB of memory",
        claim("model/targets", {**labels, "items": ["x" * 50_000] + [""] * 49_999}): "GB of memory",
        claim("model/kernels/20/kernel", sets): "operations to build",
        with_patients(tmp_path / "patients.kmx", 100_000): "100,000 training patients would need",
        with_patients(tmp_path / "kernels.kmx", 5000, n_kernels=5000): "operations to build",
    }
    result = subprocess.run(
        [sys.executable, "-c", CAPPED, *expected],
        capture_output=True,
        text=True,
        env={**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
    )
    assert (result.returncode, result.stderr) == (0, "")
    for line, message in zip(result.stdout.splitlines(), expected.values(), strict=True):
        assert message in line


def test_random_changes_give_a_model_or_a_clear_error(tmp_path):
    outcomes = list(fuzz(range(60), tmp_path))
    assert [finding for _, finding in outcomes if finding] == []
    assert {kind for kind, _ in outcomes} == {"model", "refused"}
