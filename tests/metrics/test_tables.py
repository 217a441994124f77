import csv
import io
import re

import pytest
from markdown_it import MarkdownIt

from camvr.data import Prediction
from camvr.metrics import score
from camvr.metrics.table import format_scores, format_table
from tests.reports.made_up import answered, predictions_file


def cell(value):
    return {"all": {"value": value, "low": value / 2, "high": value * 2, "n": 7}}


def columns(text):
    return [re.split(r"  +", line) for line in text.splitlines()]


def test_scores_are_times_100_but_for_ranks_and_an_empty_bucket_is_a_dash():
    scores = {
        "metrics": {"mrr": cell(0.25), "mean_rank": cell(4.5), "acc": cell(0.0) | {"turn_4_plus": None}},
        "parts": {"spice_object": cell(0.1)},
        "notes": ["A note."],
    }
    rows = columns(format_scores({"run": scores}))
    assert rows[1:6] == [
        ["mrr", "all", "7", "25.0 [12.5, 50.0]"],
        ["mean_rank", "all", "7", "4.50 [2.25, 9.00]"],
        ["acc", "all", "7", "0.0"],
        ["acc", "turns 4+", "0", "-"],
        ["spice_object", "all", "7", "10.0 [5.0, 20.0]"],
    ]
    assert rows[-1] == ["A note."] and "but for mean_rank" in rows[-2][0]


def test_cider_is_shown_with_its_variant_its_scale_and_its_count():
    said = ["a red bus stops here", "two dogs run on grass"]
    rows = [Prediction(dialogue_id=text, turn=1, question="", prediction=text, references=[text]) for text in said]
    table = format_scores({"run": score(rows, ["cider"])})
    assert columns(table)[1] == ["cider", "all", "2", "1000.0"]
    assert "Scores times 100" in table and "CIDEr-D, with word weights from all 2 turns" in table


def test_runs_may_have_different_metrics_and_notes():
    runs = {"a": {"metrics": {"mc": cell(0.5)}, "notes": ["Only a's."]}, "b": {"metrics": {"da": cell(0.5)}}}
    rows = columns(format_scores(runs))
    assert [[text[:4] for text in row[3:]] for row in rows[1:3]] == [["50.0", "-"], ["-", "50.0"]]
    assert rows[-1] == ["(a) Only a's."]


def test_a_breakdown_with_no_rows_says_why():
    assert "No scored turn has a kind." in format_scores({"run": score(answered("1", kind=None))}, section="by_kind")


def test_csv_is_numbers_only_and_its_notes_go_to_stderr(camvr, tmp_path):
    result = camvr("score", predictions_file(tmp_path / "p.jsonl", answered("10", "11")), "--format", "csv")
    rows = {(row["metric"], row["turns"]): row for row in csv.DictReader(io.StringIO(result.out))}
    assert [float(rows["acc", "all"][key]) for key in ("value", "low", "high", "n")] == pytest.approx(
        [75, 1.03, 99.88, 4], abs=0.01
    )
    assert [rows["acc", "turn_4_plus"][key] for key in ("value", "n")] == ["", "0"]
    assert len(rows) == 15 and "95% interval" in result.err


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", ' =HYPERLINK("x", "y")', "-1+cmd|' /C x'!A0"])
def test_csv_holds_no_formula(text):
    rows = csv.reader(io.StringIO(format_table([[text, "b", "c"], ["-1.5", "-", "-2e-3"]], "csv")))
    assert list(rows) == [[f"'{text}", "b", "c"], ["-1.5", "-", "-2e-3"]]


@pytest.mark.parametrize("style", ["terminal", "csv", "markdown", "latex"])
def test_control_codes_are_spelled_out(style):
    text = "a\x1b[2J\r\n\x9b\u202eb"
    table = format_table([["h"], [text]], style, notes=[text])
    assert "x1b" in table and table.replace("\n", "").isprintable()
    assert table.count("\n") == format_table([["h"], ["a"]], style, notes=["a"]).count("\n")


def test_markdown_renders_as_the_same_text():
    texts = ["a|b", r"\|", "<b>x</b>", "![i](x.png)", "*a* _b_ `c` ~~d~~", "&amp;", "# x", "a_b__c_", "1.0 [0.5, 2.0]"]
    table = format_table([["h", "n"], *([text, "1"] for text in texts)], "markdown", notes=texts)
    parsed = [token.children for token in MarkdownIt("js-default", {"html": True}).parse(table) if token.children]
    assert {child.type for children in parsed for child in children} == {"text"}
    found = ["".join(child.content for child in children) for children in parsed]
    assert found == ["h", "n", *(cell for text in texts for cell in (text, "1")), *texts]


def test_latex_has_no_command_of_the_users():
    lines = format_table([["a_b", "n"], [r"[\input{x}] 5% & $#^~", "-1.0 [-2.0, +0.5]"]], "latex", notes=["}%"])
    lines = [" ".join(line.split()) for line in lines.splitlines()]
    assert lines[0].startswith(r"\begin{tabular}{lr}") and lines[2] == r"a\_b & n \\"
    assert lines[4] == (
        r"{[}\textbackslash{}input\{x\}{]} 5\% \& \$\#\textasciicircum{}\textasciitilde{} & $-$1.0 [$-$2.0, +0.5] \\"
    )
    assert lines[-1] == r"\par{\footnotesize \}\%}"


def test_wide_characters_keep_the_columns_aligned():
    assert format_table([["kind", "n"], ["颜色", "10"]]) == "kind   n\n颜色  10"
