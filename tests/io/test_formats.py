"""Portals' files, workbooks and typed stores."""

import warnings

import anndata
import mudata
import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy import sparse

from kernel_mix.io import FileError, read_cohort, read_gmt, read_labels, read_view
from tests.shared_data import shared_path

FRAME = pd.DataFrame(
    {"g1": [1.5, np.nan, 0], "g2": [-2, 0.25, 4]}, pd.Index(["007", "1E5", "p3"], name="sample_id")
)
GEO = (
    '!Series_title\t"x"\n\n!Sample_geo_accession\t"GSM1"\t"GSM2"\n'
    '!Sample_characteristics_ch1\t"age: 50"\t"type: b"\n'
    '!Sample_characteristics_ch1\t"type: a"\t""\n'
    '!series_matrix_table_begin\n"ID_REF"\t"GSM1"\t"GSM2"\n20\t1\t2\n!series_matrix_table_end\n'
)
GCT = "#1.3\n2\t2\t1\t1\nid\tsym\tp\tq\ntype\tna\ta\tb\ng\t7\t1\t2\nh\t8\t3\t4\n"


def assert_is_frame(read):
    pd.testing.assert_frame_equal(read, FRAME)


# The expected cells were copied from the files' text.
@pytest.mark.parametrize(
    ("name", "shape", "patient", "feature", "value"),
    [
        ("GLIO_Mirna_Expression.txt", (274, 99), "TCGA.02.0003", "ebv-miR-BART10", -0.1763751327),
        ("GSE51280_series_matrix.txt.gz", (24, 123), "GSM1241792", "21", -9.609289568),
        ("all_aml_train.gct", (38, 7129), "ALL_23953_B-cell", "Z78285_f_at", -91),
        ("data_clinical_patient.txt", (122, 23), "X22BR006", "AGE", 55),
        ("data_expression_median.txt", (526, 6), "TCGA-A1-A0SE-01", "RPS11", 0.716),
        ("xena_KIRC_miRNA_HiSeq_gene", (311, 199), "TCGA-B0-5700-01", "MIMAT0019860", 0.2717),
    ],
)
def test_portal_files_need_no_option(name, shape, patient, feature, value):
    frame = read_view(shared_path("raw_formats", name))
    assert frame.shape == shape
    assert frame.loc[patient, feature] == pytest.approx(value)


def test_portal_labels():
    geo = read_labels(shared_path("raw_formats", "GSE51280_series_matrix.txt.gz"))
    assert geo.loc["GSM1241792", ["pam50_call", "age"]].tolist() == ["Her2", 58]
    status = read_labels(
        shared_path("raw_formats", "data_clinical_patient.txt"), "PR_CLINICAL_STATUS"
    )
    assert status.value_counts().to_dict() == {"positive": 66 + 2, "negative": 35 + 12}


def test_xena_tumours_and_normals_are_not_collapsed():
    path = shared_path("raw_formats", "xena_KIRC_miRNA_HiSeq_gene")
    with pytest.raises(FileError, match="would make one patient"):
        read_view(path, id_form="tcga-patient")
    assert len(read_view(path, id_form="tcga-patient", keep_ids="^.{13}01")) == 240


def test_reactome():
    sets = read_gmt(shared_path("raw_formats", "ReactomePathways.gmt"))
    assert len(sets) == 1816 - 1  # one set stands twice
    assert sets["vRNP Assembly"] == ["HSP90AA1", "IPO5", "NP", "PA", "PB1", "PB2"]


def test_old_anndata_file():
    path = shared_path("raw_formats", "10x_pbmc68k_reduced.h5ad")
    with warnings.catch_warnings(action="ignore"):
        expected = anndata.read_h5ad(path)
    np.testing.assert_array_equal(read_view(path).to_numpy(), expected.X)
    assert read_labels(path, "bulk_labels").to_dict() == expected.obs["bulk_labels"].to_dict()


def test_geo_characteristics_go_by_name_not_line(write):
    path = write(GEO)
    cohort = read_cohort({"rna": path}, path, target="type")
    assert cohort.y.to_dict() == {"GSM1": "a", "GSM2": "b"}
    assert cohort.X["rna"]["20"].tolist() == [1, 2]


def test_gct_with_sample_traits(write):
    assert read_view(write(GCT)).to_dict("list") == {"g": [1, 2], "h": [3, 4]}
    assert read_labels(write(GCT), "type").to_dict() == {"p": "a", "q": "b"}


@pytest.mark.parametrize("text", [GEO, GCT])
def test_a_portal_file_cut_at_a_line_end_is_refused(write, text):
    with pytest.raises(FileError, match="cut short"):
        read_view(write("".join(text.splitlines(keepends=True)[:-1])))


def test_excel(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on the study"])
    sheet = book.create_sheet("data")
    for row in (["A title"], [], ["sample_id", "g1", "g2"], [7, 1.5, -2], ["1E5", "NA", "0.25"]):
        sheet.append(row)
    sheet.append(["p3", 0, 4])
    sheet["A4"].number_format = "000"
    book.save(path := tmp_path / "view.xlsx")
    assert_is_frame(read_view(path))
    book.copy_worksheet(sheet)["B6"] = "#DIV/0!"
    book.save(path)
    with pytest.raises(FileError, match="--sheet NAME=data"):
        read_view(path)
    assert_is_frame(read_view(path, sheet="data"))
    with pytest.raises(FileError, match=r"row 6 \('p3'\), column 'g1' holds '#DIV/0!'"):
        read_view(path, sheet="data Copy")


@pytest.mark.parametrize(
    "frame", [FRAME, FRAME.reset_index(), FRAME.T, FRAME.astype("Float64"), FRAME.astype(str)]
)
def test_parquet(tmp_path, frame):
    frame.to_parquet(path := tmp_path / "view.parquet")
    assert_is_frame(read_view(path, ids=FRAME.index))


def test_parquet_keeps_declared_categories_and_needs_ids(tmp_path):
    typed = pd.DataFrame({"site": pd.Categorical([1, 0, 1]), "smokes": [True, False, True]})
    typed.set_axis(FRAME.index).to_parquet(path := tmp_path / "view.parquet")
    assert read_view(path).astype(object).to_numpy().tolist() == [["1", 1], ["0", 0], ["1", 1]]
    typed.to_parquet(path)
    with pytest.raises(FileError, match="--id-column"):
        read_view(path)


@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")
@pytest.mark.usefixtures("writable_strings")
def test_anndata_and_mudata(tmp_path):
    data = anndata.AnnData(FRAME, obs=pd.DataFrame({"type": list("aba")}, FRAME.index))
    data.layers["twice"] = sparse.csr_matrix(2 * FRAME.to_numpy())
    data.write_h5ad(path := tmp_path / "view.h5ad")
    assert_is_frame(read_view(path))
    assert_is_frame(read_view(path, layer="twice") / 2)
    assert read_labels(path, "type").tolist() == list("aba")

    other = anndata.AnnData(FRAME.iloc[:2].add_prefix("x") + 1)
    mudata.MuData({"rna": data, "protein": other}).write(path := tmp_path / "both.h5mu")
    with pytest.raises(FileError, match="--modality"):
        read_view(path)
    assert_is_frame(read_view(path, modality="rna"))
    cohort = read_cohort({"rna": path, "protein": path}, path, target="rna:type")
    assert cohort.X.present.tolist() == [[True, True], [True, True], [True, False]]
    assert cohort.y.tolist() == list("aba")


@pytest.mark.parametrize("suffix", ["h5ad", "parquet"])
def test_ordered_categories_keep_their_order(tmp_path, writable_strings, suffix):
    levels = ["none", "mild", "moderate", "severe"]
    frame = pd.DataFrame(
        {
            "pain": pd.Categorical(["severe", "none", None, "mild"], levels, ordered=True),
            "grade": pd.Categorical([10.0, 2.0, 1.0, 2.0], ordered=True),
            "site": pd.Categorical(["b", "a", "a", "b"]),
        },
        ["p1", "p2", "p3", "p4"],
    )
    path = tmp_path / f"clinical.{suffix}"
    if suffix == "h5ad":
        anndata.AnnData(np.zeros((4, 1)), obs=frame).write_h5ad(path)
    else:
        frame.to_parquet(path)
    found = read_labels(path)
    assert [column.cat.ordered for _, column in found.items()] == [True, True, False]
    assert list(found["pain"].cat.categories) == levels
    assert found["pain"].cat.codes.tolist() == [3, 0, -1, 1]
    assert found["grade"].cat.codes.tolist() == [2, 1, 0, 1]
