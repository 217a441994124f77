"""Replies that are no answers, the evidence that reached the decoder, and the tokens of the past."""

import csv
import io
import json
from dataclasses import replace

import pytest

from camvr import InputError
from camvr.data import Dialogue, Turn
from camvr.data.formats.annotations import BLANK
from camvr.metrics import check_metrics, score
from camvr.metrics.ccs.parts import read_turns
from camvr.metrics.scores import measure
from camvr.metrics.tasks import aokvqa, visdial
from tests.helpers import assert_refused
from tests.reports.made_up import Page, answered, evaluation, predictions_file


def failing(rows, **causes):
    """`at2="null"` fails the third row."""
    return [replace(row, reply_failure=causes.get(f"at{index}")) for index, row in enumerate(rows)]


def with_shares(rows, share=0.5):
    return [replace(row, evidence_shares=[share] * len(row.depends_on), past_tokens=10 * row.turn) for row in rows]


def test_evidence_is_a_mean_over_turns_of_means_and_needs_no_answer():
    first, second, third = answered("000", references=(), prediction="", reply_failure="not_asked")
    rows = [first, replace(second, evidence_shares=[1]), replace(third, depends_on=[1, 2], evidence_shares=[0.5, 0])]
    scores = score(rows, ["evidence"])
    assert [scores["metrics"]["evidence"]["all"][key] for key in ("value", "n")] == [0.625, 2]
    assert [note.split()[0] for note in scores["notes"]] == ["evidence"] and not scores["unscored_turns"]
    with pytest.raises(InputError, match="no answers for acc, cider: every turn is marked not_asked"):
        score(rows, ["acc", "evidence", "cider"])


def test_evidence_needs_dependent_turns_and_their_shares(camvr, tmp_path):
    path = predictions_file(tmp_path / "p.jsonl", answered("11"))
    assert_refused(camvr("score", path, "--metrics", "evidence"), "'evidence_shares'", "turn 2 of 'd0'")
    with pytest.raises(InputError, match="'depends_on', and no turn has"):
        check_metrics(["evidence"], answered("1", "1"))


def test_a_failed_reply_is_counted_and_scores_nothing_whatever_its_text():
    rows = failing(answered("11", "10", "11", instruction_id="i"), at0="cut_off", at2="refused")
    scores = score(rows, ["acc", "ifsr"])
    found = {name: (own["all"]["value"], own["all"]["n"]) for name, own in scores["metrics"].items()}
    assert found == {"acc": (3 / 4, 4), "ifsr": (1, 1), "ifsr_step": (3 / 4, 4)}
    assert scores["reply_failures"] == {"refused": 1, "cut_off": 1}
    assert scores["parts"]["acc_failed_as_wrong"]["all"]["value"] == 0.5 and "would be 50.0" in scores["notes"][0]
    assert [turn.row for turn in read_turns(rows)] == [rows[index] for index in (1, 3, 4, 5)]


def test_cider_keeps_its_word_weights_when_a_reply_fails():
    texts = ["a red bus", "a red dog", "two cats"]
    rows = [replace(row, references=[text]) for row, text in zip(answered("111"), texts, strict=True)]
    whole, part = (measure(own, ["cider"])["cider"].items["cider"] for own in (rows, failing(rows, at1="null")))
    assert [item.value for item in part] == [whole[0].value, whole[2].value] and whole[0].value > 0


def test_no_figure_is_printed_if_nothing_was_answered(camvr, tmp_path):
    path = predictions_file(tmp_path / "p.jsonl", answered("11", "11", reply_failure="filtered"))
    result = camvr("score", path, "--metrics", "acc,ifsr,cider")
    assert result.code == 0 and "[" not in result.out and "would be" not in result.out and "filtered: 4" in result.out


def test_every_table_has_the_counts_and_the_tokens_unscaled(camvr, tmp_path):
    run = evaluation(tmp_path / "a", with_shares(failing(answered("11", "10"), at0="null")))
    assert json.loads((run / "metrics.json").read_text())["past_tokens"] == {"mean": 15, "max": 20, "n": 4}
    for flags in ((), ("--by", "kind")):
        lines = [line.split() for line in camvr("score", run, *flags).out.splitlines()]
        assert ["past_tokens", "all", "15.0"] in lines and ["replies_null", "all", "1"] in lines
    table = camvr("compare", run, "--format", "csv", "--out", tmp_path / "r.html").out
    cells = {row["metric"]: row["value"] for row in csv.DictReader(io.StringIO(table))}
    assert (cells["past_tokens"], cells["replies_null"], cells["acc_failed_as_wrong"]) == ("15.0", "1", "50.0000")
    assert {"past_tokens", "15.0", "replies_null", "not scored: null", "1/1"} <= set(Page(tmp_path / "r.html").texts)


def test_differences_pair_only_the_turns_that_all_runs_answered(camvr, tmp_path):
    rows = [answered("00", "00"), answered("11", "10"), failing(answered("11", "11"), at0="null")]
    runs = [evaluation(tmp_path / name, own) for name, own in zip("abc", rows, strict=True)]
    found = json.loads(camvr("compare", *runs, "--json").out)
    gap = found["differences"]["b"]["metrics"]["acc"]["all"]
    assert (gap["value"], gap["n"]) == (2 / 3, 3) and "only the 3 of 4 turns" in found["warnings"][0]


def test_an_evaluation_of_evidence_alone_is_compared_and_reported(camvr, tmp_path):
    rows = with_shares(answered("00", "00", prediction="", reply_failure="not_asked"))
    alone = evaluation(tmp_path / "a", rows, measured=measure(rows, ["evidence"]))
    result = camvr("compare", alone, "--out", tmp_path / "r.html")
    assert result.code == 0 and "not_asked" not in result.out and "Warning" not in result.err
    assert {"evidence", "50.0"} <= set(Page(tmp_path / "r.html").texts)
    whole = evaluation(tmp_path / "b", with_shares(answered("11", "11"), 0.75))
    found = json.loads(camvr("compare", alone, whole, "--json").out)
    assert found["differences"]["b"]["metrics"]["evidence"]["all"]["value"] == 0.25
    assert found["warnings"] == ["'a' has no answers, so acc is not compared."]
    assert_refused(camvr("compare", whole, alone, "--metrics", "acc"), "The run 'a'", "not_asked")


@pytest.mark.parametrize("answers", [["red"], []])
def test_an_aokvqa_submission_makes_up_no_choice(answers):
    choices = [BLANK, "red", "green"]
    rows = failing(answered("1", "1", "0", "0", choices=choices), at1="refused")
    rows[3] = replace(rows[3], prediction="")
    turn = Turn("?", answers, choices=choices, kind="multiple_choice")
    dialogues = [Dialogue(f"d{n}", [replace(turn, extra={"question_id": str(n)})]) for n in range(4)]
    made = aokvqa.submission(dialogues, rows)
    assert {key: own["multiple_choice"] for key, own in made.items()} == {"0": "red", "2": "blue", "3": " "}
    scores = aokvqa.score_submission(made, dialogues)
    notes, figure = " ".join(scores["notes"]), scores["metrics"]["mc"]["all"]
    assert "1 of 4 questions got no answer" in notes
    if answers:
        assert figure["value"] == 1 / 3 and "which gives 25.0" in notes and "2 of 3 answers are not" in notes
    else:
        assert figure is None and "2 answers name no option" in notes


def test_a_visdial_submission_makes_up_no_ranks():
    turn = Turn("?", ["red"], choices=["red", "blue"], extra={"gt_index": 0})
    dialogues = [Dialogue("d0", [turn] * 3, extra={"image_id": 7})]
    made = visdial.submission(dialogues, failing(answered("111", ranks=[1, 2]), at1="null", at2="cut_off"))
    scores = visdial.score_submission(made, dialogues)
    assert [entry["round_id"] for entry in made] == [1, 3] and scores["metrics"]["mrr"]["all"]["n"] == 2
    assert "1 of 3 rounds were not ranked" in scores["notes"][-1]
