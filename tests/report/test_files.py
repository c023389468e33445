"""The page's claims, and the tables and figures beside it."""

import csv
import html
import io
import re
from dataclasses import replace
from xml.etree import ElementTree

import pandas as pd
import pytest
import sklearn
from sklearn.metrics import mean_absolute_error, precision_score, recall_score

from kernel_mix import __version__
from kernel_mix.report import FILES
from kernel_mix.report.page import render_page
from kernel_mix.report.spreadsheet import write_csv
from tests.report.names import CLASSES, GENE, PATIENT


def text_of(page):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())


def test_every_figure_is_an_svg_with_its_numbers(odd, regression):
    written = set()
    for report, own, other in ((odd, "roc", "residuals"), (regression, "residuals", "roc")):
        page = (report.folder / "report.html").read_text(encoding="utf-8")
        shown = set(re.findall(r'id="figure-(\w+)"', page))
        assert shown == {path.stem for path in report.folder.glob("figures/*.svg")}
        assert own in shown
        assert other not in shown
        for name in shown:
            assert len(pd.read_csv(report.folder / "figures" / f"{name}.csv"))
        written |= {
            path.relative_to(report.folder).as_posix() for path in report.folder.rglob("*.*")
        }
    assert written == set(FILES) - {"left_out.csv"}


def test_names_stay_text_in_figures(odd):
    texts = {
        path.stem: [text.strip() for text in ElementTree.parse(path).getroot().itertext()]
        for path in odd.folder.glob("figures/*.svg")
    }
    assert any(text.startswith(GENE[:14]) for text in texts["top_features"])
    assert "<blink>rna $a^$" in texts["weights"]
    assert CLASSES[0] in texts["confusion"]


def test_no_cell_is_a_formula(odd):
    cells = set()
    for path in odd.folder.rglob("*.csv"):
        with open(path, encoding="utf-8", newline="") as file:
            cells.update(cell for row in csv.reader(file) for cell in row)
    assert {f"'{PATIENT}", f"'{GENE}", f"'{CLASSES[0]}"} <= cells
    for cell in cells:
        assert not cell.startswith(("=", "+", "@"))
        assert not cell.startswith("-") or float(cell) <= 0


def test_every_part_of_a_table_is_guarded():
    index = pd.MultiIndex.from_tuples([("=a", -1)], names=["@b", "c"])
    table = pd.DataFrame({"+d": pd.Categorical([" =e"]), "f": [-0.5], "g": ["h;=i"]}, index)
    before, file = table.copy(), io.BytesIO()
    write_csv(table, file)
    assert file.getvalue() == b"'@b,c,'+d,f,g\n'=a,-1,' =e,-0.5,h;'=i\n"
    pd.testing.assert_frame_equal(table, before)


def test_rates_by_class_follow_from_the_predictions(odd):
    table = odd.analysis.result.predictions
    for name, row in odd.analysis.by_class.iterrows():
        truth, said = table["observed"] == name, table["prediction"] == name
        pairs = (truth, said), (~truth, ~said)
        expected = [score(*pair) for score in (recall_score, precision_score) for pair in pairs]
        assert list(row) == pytest.approx([truth.sum(), *expected])
        assert min(expected) < 1


def test_a_regression_shows_its_error_as_a_positive_number(regression):
    folds = regression.analysis.result.predictions.groupby("fold")
    error = sum(mean_absolute_error(f["observed"], f["prediction"]) for _, f in folds) / 2
    text = text_of((regression.folder / "report.html").read_text(encoding="utf-8"))
    assert f"mean absolute error {error:.3f} 95% interval" in text
    assert "g0 rna a higher prediction" in text


@pytest.mark.parametrize(
    ("no_target", "no_view", "sentence"),
    [
        ("", "", "Nobody was left out."),
        ("ab", "", "Left out were 2 without an outcome."),
        ("ab", "c", "Left out were 2 without an outcome and 1 without any view."),
    ],
)
def test_dropped_patients_are_counted(regression, no_target, no_view, sentence):
    lost = {"without_target": tuple(no_target), "without_view": tuple(no_view)}
    cohort = replace(regression.analysis.cohort, **lost)
    assert sentence in text_of(render_page(replace(regression.analysis, cohort=cohort), {}))


def test_the_methods_name_versions_settings_and_seed(odd):
    text = text_of((odd.folder / "report.html").read_text(encoding="utf-8"))
    methods = text.rpartition("Methods")[2]
    for part in (__version__, sklearn.__version__, "seed 11", "2 outer folds", "--kernel linear"):
        assert part in methods


@pytest.mark.parametrize(
    ("chance", "fusion", "claim"),
    [
        ("yes", "yes", "beats every single view"),
        ("yes", "unclear", "not clearly better than the best single view"),
        ("yes", "no", "no better than the best single view"),
        ("unclear", "yes", "do not show that the outcome can be predicted"),
    ],
)
def test_the_headline_claims_only_what_the_verdicts_allow(odd, chance, fusion, claim):
    result = odd.analysis.result
    answers = {"chance": chance, "fusion": fusion}
    verdicts = {key: replace(result.verdicts[key], answer=one) for key, one in answers.items()}
    page = render_page(replace(odd.analysis, result=replace(result, verdicts=verdicts)), {})
    assert claim in re.search(r'class="headline">(.*)<', page)[1]
    assert ("may be noise" in page) == (chance != "yes")
