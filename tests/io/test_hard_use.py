"""Files past the limits on size, and what fuzzing the readers found."""

import gzip
import zipfile

import anndata
import h5py
import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy import sparse

from kernel_mix.io import FileError, hdf5_probe, limits, lines, read_gmt, read_labels, read_view
from kernel_mix.runtime import memory
from kernel_mix.runtime.memory import TooLargeError


@pytest.fixture
def small_allowance(monkeypatch):
    monkeypatch.setattr(limits, "FREE_BYTES", 100_000)


@pytest.mark.parametrize("read", [read_view, read_gmt])
@pytest.mark.parametrize("measured_first", [10**7, 0])
@pytest.mark.usefixtures("small_allowance")
def test_a_gzip_that_expands_enormously(write, monkeypatch, read, measured_first):
    monkeypatch.setattr(lines, "_QUICK_TO_UNPACK", measured_first)
    with pytest.raises(TooLargeError, match=r"view\.txt: it unpacks"):
        read(write(gzip.compress(b"id\tx\tg\n" + (b"p\t0\t" + b"0" * 999 + b"\n") * 5000)))


def test_an_endless_line(write):
    with pytest.raises(TooLargeError, match="line 1 reaches the limit"):
        read_view(write(gzip.compress(b"a" * 10**6) * 100))


@pytest.mark.parametrize(
    ("limit", "unit"), [("MAX_ROWS", "rows"), ("MAX_COLUMNS", "columns"), ("MAX_CELLS", "cells")]
)
def test_limits_on_shape(write, monkeypatch, limit, unit):
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(TooLargeError, match=f"limit of 2 {unit}"):
        read_view(write("id,a,b\np,1,2\nq,3,4\n"))


def test_a_table_that_does_not_fit_in_memory(write, monkeypatch):
    monkeypatch.setattr(memory, "memory_limit", lambda: 50)
    with pytest.raises(TooLargeError, match=r"view\.txt would need"):
        read_view(write("id,a,b\np,1,2\nq,3,4\n"))


@pytest.mark.usefixtures("small_allowance")
def test_a_workbook_that_expands_enormously(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "view.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("[Content_Types].xml", " " * 10**7)
    with pytest.raises(TooLargeError, match="unpacks"):
        read_view(path)


def test_a_workbook_with_one_far_off_cell(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD100000"] = "x"
    book.save(path := tmp_path / "view.xlsx")
    with pytest.raises(TooLargeError, match="unpacks"):
        read_view(path)


@pytest.mark.usefixtures("small_allowance")
def test_a_parquet_file_of_endless_nothing(tmp_path):
    pd.DataFrame({"id": np.zeros(10**6, np.int8)}).to_parquet(path := tmp_path / "view.parquet")
    with pytest.raises(TooLargeError, match="unpacks"):
        read_view(path)


@pytest.fixture
def h5ad(tmp_path, writable_strings):
    anndata.AnnData(sparse.csr_matrix(np.eye(2))).write_h5ad(path := tmp_path / "view.h5ad")
    return path


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({"shape": (10**6, 10**6), "chunks": (9, 9)}, TooLargeError, "unpacks"),
        ({"shape": (2, 2), "external": [("other.bin", 0, 32)]}, FileError, "other files"),
    ],
)
def test_an_hdf5_array_that_is_not_in_the_file(h5ad, options, error, cause):
    with h5py.File(h5ad, "a") as store:
        del store["X"]
        store.create_dataset("X", dtype="f8", **options)
    with pytest.raises(error, match=cause):
        read_view(h5ad)


def test_a_sparse_index_outside_the_matrix(h5ad):
    with h5py.File(h5ad, "a") as store:
        store["X/indices"][0] = 10**9
    with pytest.raises(FileError, match="indices"):
        read_view(h5ad)


def test_truncated_binary_files(h5ad, tmp_path):
    frame = pd.DataFrame({"id": ["p"], "g": [1]})
    frame.to_parquet(tmp_path / "view.parquet")
    frame.to_excel(tmp_path / "view.xlsx")
    for path in (h5ad, tmp_path / "view.parquet", tmp_path / "view.xlsx"):
        path.write_bytes(path.read_bytes()[:-200])
        with pytest.raises(FileError, match=f"{path.name}: cannot be read as"):
            read_view(path)


@pytest.mark.parametrize("word", ["1e99999999999", "4e3123456789ab", "1E-999999999999"])
def test_a_huge_exponent_does_not_crash_the_parser(write, word):
    with pytest.raises(FileError, match=f"line 3.*holds '{word}'"):
        read_view(write(f"id,g\np,1\nq,{word}\n"), patients="rows")
    assert read_labels(write(f"id,y\n{word},1\n"), "y").to_dict() == {word: 1}


def test_gct_with_wrong_sample_traits(write):
    with pytest.raises(FileError, match="cells are lacking"):
        read_labels(write("#1.3\n1\t2\t1\t1\nid\tsym\tp\tq\ntype\tna\ta\ng\tx\t1\t2\n"))
    with pytest.raises(TooLargeError, match="limit"):
        read_view(write(f"#1.3\n1\t2\t1\t{10**20}\nid\tsym\tp\tq\n"))


def test_a_damaged_hdf5_type_does_not_crash_the_process(h5ad):
    text_type = b"\x19\x01\x01\x00\x10\x00\x00\x00"  # variable-length UTF-8 text
    content = h5ad.read_bytes()
    assert text_type in content
    h5ad.write_bytes(content.replace(text_type, b"\x19\x7f" + text_type[2:]))
    with pytest.raises(FileError, match=r"view\.h5ad"):
        read_view(h5ad)


def test_a_damaged_hdf5_text_heap(h5ad):
    content = bytearray(h5ad.read_bytes())
    content[content.index(b"GCOL") + 24] ^= 0x40  # the length of the first text
    h5ad.write_bytes(content)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(hdf5_probe, "SECONDS", 2)  # the library may loop for ever
        with pytest.raises(FileError, match=r"view\.h5ad"):
            read_view(h5ad)


def test_an_hdf5_trial_ends_when_its_time_is_used(h5ad, monkeypatch):
    assert hdf5_probe.survives_reading(h5ad)
    with h5py.File(h5ad, "a") as store:
        store["uns"].attrs.update({f"note{i}": "text" for i in range(500)})
    monkeypatch.setattr(hdf5_probe, "SECONDS", 1e-3)
    assert not hdf5_probe.survives_reading(h5ad)
