"""Delimited text as people save it: the clean file's result, or an error with the cause."""

import gzip

import numpy as np
import pandas as pd
import pytest

from kernel_mix.io import FileError, delimited, read_gmt, read_labels, read_view

IDS = ["007", "1E5", "NA"]
CLEAN = "id,g1,g2\n007,1.5,-2\n1E5,,0.25\nNA,3,4\n"
EXPECTED = pd.DataFrame(
    {"g1": [1.5, np.nan, 3], "g2": [-2, 0.25, 4]}, pd.Index(IDS, name="sample_id")
)
SAME = {
    "clean": CLEAN,
    "gzip": gzip.compress(CLEAN.encode()),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": 'id,g1,g2\n007,"1,5",-2\n1E5,,"0,25"\nNA,3,4\n',
    "byte-order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN[:-1],
    "title": "Study 12\n\n" + CLEAN,
    "padded title": "Study 12,,\n,,\n" + CLEAN,
    "export details": "Exported,2020-01-01\nBy,lab 3\n" + CLEAN,
    "comments": "# made by a pipeline, version 2\n#1,1,1\n" + CLEAN,
    "hash header": "# from a biom file\n#OTU " + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("\n", "\n,,\n  \n\n"),
    "spaces": CLEAN.replace(",", " , "),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators below the header": CLEAN.replace("\n", ",\n").replace("g2,", "g2"),
    "empty first column": "".join(f",{line}\n" for line in CLEAN.split()),
    "all quoted": '"id","g1","g2"\n"007","1.5","-2"\n"1E5","","0.25"\n"NA","3","4"\n',
    "write.table": '"g1" "g2"\n"007" 1.5 -2\n"1E5" NA 0.25\n"NA" 3 4\n',
    "row numbers": ",id,g1,g2\n0,007,1.5,-2\n1,1E5,,0.25\n2,NA,3,4\n",
    "ids last": "g1,g2,id\n1.5,-2,007\n,0.25,1E5\n3,4,NA\n",
    "typographic minus": CLEAN.replace("-", "−"),
    "total row": CLEAN + "Total,4.5,2.25\n",
    "turned": "gene,007,1E5,NA\ng1,1.5,,3\ng2,-2,0.25,4\n",
    "turned, units and sums": "gene,007,1E5,NA\n,g,g,g\ng1,1.5,,3\ng2,-2,0.25,4\nSum,-.5,.25,7\n",
    "turned, annotated": "gene,about,Entrez_Gene_Id,007,1E5,NA\ng1,a,9,1.5,,3\ng2,b,8,-2,0.25,4\n",
    **{
        f"missing as {word}": CLEAN.replace(",,", f",{word},")
        for word in ["NA", "n/a", "NaN", "NULL", "#N/A", ".", "-", "?", "None", "[Not Available]"]
    },
}


@pytest.mark.parametrize("case", SAME)
def test_forms_of_one_table_agree(write, case):
    pd.testing.assert_frame_equal(read_view(write(SAME[case]), ids=IDS), EXPECTED)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("id,g1\n", "no rows of data"),
        (CLEAN.replace("0.25", "low"), r"line 3 \('1E5'\), column 'g2' holds 'low'.*--missing"),
        ("gene,007,1E5\ng1,1,2\n\ng2,3,x\n", r"line 4 \('g2'\), column '1E5' holds 'x'"),
        (CLEAN.replace("0.25", "inf"), "line 3.*infinite"),
        (CLEAN[:-3], "line 4.*2 cells.*cut short"),
        (CLEAN.replace("0.25", "0,25"), "line 3.*4 cells"),
        ("id,g1\n007,1,5\n1E5,2,5\n", "one cell more"),
        (CLEAN.replace("3,", '"3,'), "quote on line 4"),
        (CLEAN.replace("1.5", "1\0.5"), "line 2 holds a NUL"),
        ("id;g1\n007;1,234\n1E5;2,500\n", "--decimal NAME=,"),
        ("id;g1\n007;1.234\n1E5;2.500\n", "thousands"),
        ('id,g1\n007,"1,234.5"\n1E5,"2,000.5"\n', "must be plain"),
        ("id,g1\n007,5 mg\n1E5,7 mg\n", "must be plain"),
        ("id,g1\n007,<LOD\n1E5,<LOD\nNA,<LOD\na,1\nb,2\n", "holds '<LOD'"),
        ("id,seen\n007,01/02/2024\n1E5,03/04/2024\n", "date '01/02/2024'.*--exclude NAME=seen"),
        (CLEAN.replace("NA,", "007,"), "more than once: '007'"),
        (CLEAN.replace("NA,", ","), "line 4.*no id"),
        (CLEAN.replace("g1", ""), "column 2 has values, but no name"),
        ("007,1.5,2.5\n1E5,3.5,4.5\n", "should name the columns.*--header-line"),
        ("007,1,2\n1E5,3,4\n", "first line is the patient '007'"),
        ("a,b\n1.5,2\n2.5,3\n", "should hold ids"),
        ("id,g1\né,1\n".encode("cp1252"), "--encoding"),
        (CLEAN.encode("utf-16"), "--encoding"),
        (gzip.compress(CLEAN.encode())[:-12], "ended before"),
        (b"\xd0\xcf\x11\xe0 old workbook", r"\.xlsx"),
    ],
)
def test_errors_name_the_file_and_the_cause(write, content, cause):
    with pytest.raises(FileError, match=f"view.txt: .*{cause}"):
        read_view(write(content), ids=IDS)


@pytest.mark.parametrize(
    ("content", "options", "values"),
    [
        ("id;g\np;1,234\n", {"decimal": ","}, [1.234]),
        ("id,g\né,1\n".encode("cp1252"), {"encoding": "cp1252"}, [1]),
        ("id,g\np,1\n".encode("utf-16"), {"encoding": "utf-16"}, [1]),
        ("id,g,h,i\np,-999,LOW,-999.0\n", {"missing": ["-999", "low"]}, [np.nan] * 3),
        ("id:g\np:1\n", {"separator": ":"}, [1]),
        ("a,b\nid,g\np,1\n", {"header_line": 2}, [1]),
        ("mass,101.5,102.5\np,1,2\n", {"header_line": 1}, [1, 2]),
        ("g,who\n1.5,p\n", {"id_column": "who"}, [1.5]),
        ("id,g1,g2,h\np,1,2,x\n", {"columns": ["g*"], "exclude": "G1"}, [2]),
        ("id,g,h\np,TRUE,false\n", {}, [1, 0]),
    ],
)
def test_options_settle_what_they_are_named_for(write, content, options, values):
    frame = read_view(write(content), patients="rows", **options)
    np.testing.assert_array_equal(frame.to_numpy(), [values])


@pytest.mark.parametrize(
    "options",
    [{"patients": "left"}, {"encoding": "nope"}, {"separator": "ab"}, {"keep_ids": "("}],
)
def test_bad_options_are_refused(write, options):
    with pytest.raises(FileError, match=next(iter(options))):
        read_view(write(CLEAN), ids=IDS, **options)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(FileError, match=r"gone\.csv.*No such file"):
        read_view(tmp_path / "gone.csv")


@pytest.mark.parametrize("turned", [False, True])
def test_parts_and_batches_join_up(write, monkeypatch, turned):
    for name, value in (("_PART_CELLS", 1), ("_PART_ROWS", 7), ("_BATCH_CELLS", 70)):
        monkeypatch.setattr(delimited, name, value)
    rng = np.random.default_rng(0)
    values = np.where(rng.random((30, 30)) < 0.3, np.nan, rng.integers(-99, 99, (30, 30)) / 8)
    frame = pd.DataFrame(values, [f"p{i}" for i in range(30)], [f"g{j}" for j in range(30)])
    cells = frame.astype(object)
    cells.iloc[20, 20], values[20, 20] = "n.d.", np.nan  # takes one part off the quick path
    path = write((cells.T if turned else cells).to_csv())
    read = read_view(path, ids=frame.index)
    np.testing.assert_array_equal(read.to_numpy(), values)
    assert (list(read.index), list(read.columns)) == (list(frame.index), list(frame.columns))


def test_repeated_genes_are_kept_and_reported(write, caplog):
    frame = read_view(write("gene,p,q\nA,1,2\nA (2),3,4\nA,5,6\n"), ids=["p"])
    assert frame.loc["q"].to_dict() == {"A": 2, "A (2)": 4, "A (3)": 6}
    assert "Repeated feature names (1): 'A'" in caplog.text


def test_categories_keep_their_meaning(write):
    path = write(
        'id,er,drug,snp,grade,note\na,+,None,AA,1,"x, y"\nb,-,none ,Aa,2.0,"two\nlines"\n'
        'c,-,taxol,aa,2b,5" wide\n'
    )
    frame = read_view(path, patients="rows", categorical=["grade"])
    assert frame.astype(object).to_dict("list") == {
        "er": ["+", "-", "-"],
        "drug": ["None", "None", "taxol"],
        "snp": ["AA", "Aa", "aa"],
        "grade": ["1", "2", "2b"],
        "note": ["x, y", "two\nlines", '5" wide'],
    }


def test_labels_that_differ_in_case_or_spaces_are_one_class(write):
    path = write("id,y,n\na,LumA,x\nb, luma,1\nc,Lum A,2\nd,LumA,3\ne,Basal,4\nf,unknown,5\n")
    assert read_labels(path, "Y").to_dict() == {**dict.fromkeys("abcd", "LumA"), "e": "Basal"}


def test_label_types(write):
    path = write("id,event,time,family\na,1,2.5,007\nb,0.0,3,7\nc,,4,\n")
    assert read_labels(path, "event").dtype == np.int64
    assert read_labels(path, "time").tolist() == [2.5, 3, 4]
    assert read_labels(path, "event", categorical="event").tolist() == ["1", "0"]
    assert read_labels(path, text="family")["family"].dropna().tolist() == ["007", "7"]
    assert read_labels(write("id,a,b\ny,u,v\n"), "y").to_dict() == {"a": "u", "b": "v"}
    with pytest.raises(FileError, match="several columns"):
        read_labels(write("id,y,y\na,1,2\n"), "y")


def test_gene_sets(write, caplog):
    text = (
        '\ufeff# sets\r\n"A, b"\tx\tTP53\t MYC \tTP53\t\t\r\n\r\nB\t\tEGFR\r\nB\t\tEGFR\nB\t\tAPC\n'
    )
    expected = {"A, b": ["TP53", "MYC"], "B": ["EGFR"], "B (2)": ["APC"]}
    assert read_gmt(write(gzip.compress(text.encode()))) == expected
    assert "share a name: 'B'" in caplog.text
    with pytest.raises(FileError, match=r"line 1 .* not a gene set"):
        read_gmt(write("A,x,TP53,MYC\n"))
