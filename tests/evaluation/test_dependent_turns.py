"""`camvr eval --turns dependent`, and what each context gives of earlier pictures."""

import json
from dataclasses import replace

import pytest
import torch

from camvr import CamvrModel, InputError
from camvr.data import read_predictions, write_dialogues
from camvr.evaluation import Context, EvalSettings, evaluate, predict, predict_turns
from camvr.evaluation.past import asked_turns, read
from camvr.metrics.runs import Results
from tests.helpers import TINY, assert_refused, make_model


@pytest.fixture
def settings(checkpoint, dialogues, tmp_path):
    """The second dialogue has no dependent turn, the first has two, and the last has one with a picture."""
    first, *others = dialogues
    twice = replace(first, turns=[*first.turns[:3], replace(first.turns[3], depends_on=[3])])
    write_dialogues(tmp_path / "d.jsonl", [twice, *others, replace(first, id="again")])
    paths = {"model": str(checkpoint), "data": str(tmp_path / "d.jsonl"), "out": str(tmp_path / "out")}
    return EvalSettings(**paths, turns="dependent", batch_size=2, max_new_tokens=4, dtype="float32")


@pytest.mark.parametrize(
    "changes",
    [
        *({"context": name} for name in ("memory", "none", "swapped", "window:1", "full")),
        {"model": str(TINY), "stock": True},
    ],
    ids=lambda changes: changes.get("context", "stock"),
)
def test_it_gives_the_same_rows_as_a_whole_run(settings, changes, tmp_path):
    scores = evaluate(replace(settings, **changes))
    whole = evaluate(replace(settings, **changes, turns="all", out=str(tmp_path / "whole")))
    own, every = Results.load(tmp_path / "out"), Results.load(tmp_path / "whole")
    assert own.predictions == [row for row in every.predictions if row.depends_on] and len(own.predictions) == 4
    assert (
        list(scores["metrics"]) == ["acc"] and scores["metrics"]["acc"]["all"] == whole["metrics"]["acc"]["dependent"]
    )
    assert scores["run"]["turns"] == "dependent" and "turns" not in whole["run"]
    if changes.get("context") == "none":  # a report finds maps by the dialogue's place among the predictions
        assert own.focus(2)[3] == pytest.approx(every.focus(3)[3], abs=1e-4)


def test_it_resumes_and_not_as_a_whole_run(settings, tmp_path, monkeypatch):
    batches = []

    def stop_once(model, dialogues, steps, **options):
        batches.append(steps)
        if len(batches) == 2:
            raise KeyboardInterrupt
        return predict_turns(model, dialogues, steps, **options)

    monkeypatch.setattr("camvr.evaluation.systems.own.predict_turns", stop_once)
    with pytest.raises(KeyboardInterrupt):
        evaluate(settings)
    with pytest.raises(InputError, match="differs in turns"):
        evaluate(replace(settings, turns="all"))
    evaluate(settings)
    assert batches == [{0: [2, 3], 2: [1]}, {3: [2]}, {3: [2]}]
    assert [row.turn for row in read_predictions(tmp_path / "out" / "predictions.jsonl")] == [3, 4, 2, 3]


def test_what_needs_every_turn_is_refused(camvr, settings, dialogues, tmp_path):
    words = ("eval", "--model", settings.model, "--data", settings.data, "--out", settings.out, "--turns", "dependent")
    assert_refused(camvr(*words, "--history", "self"), "needs --history gold")
    assert_refused(camvr(*words, "--metrics", "acc,ifsr"), "ifsr needs an answer to every turn")
    assert_refused(camvr(*words, "--metrics", "ccs"), "ccs needs an answer to every turn")
    assert_refused(camvr(*words, "--task", "aokvqa"), "--turns all")
    write_dialogues(settings.data, dialogues[1:2])
    assert_refused(camvr(*words), "no turn has 'depends_on'")
    write_dialogues(settings.data, dialogues[2:])
    assert json.loads(camvr(*words, "--max_new_tokens", 1, "--json").out)["metrics"]["acc"]["all"]["n"] == 1


def test_earlier_pictures_go_with_the_memory(dialogues, pictures):
    model, first = make_model(use_focus=False), dialogues[0]
    other = replace(first, turns=[replace(first.turns[0], images=pictures[2:]), *first.turns[1:]])
    for context, expected in {"memory": pictures[:1], "swapped": pictures[2:], "none": [], "full": []}.items():
        (reading,) = read(model, [*asked_turns(model, [first, other], 0, [2], Context(context))], 4)
        for grid, picture in zip(reading.prompt.grids, [*expected, pictures[1]], strict=True):
            assert torch.equal(grid, model.features(picture))


def test_a_map_over_earlier_pictures_is_not_kept(dialogues, monkeypatch):
    def looking_back(*args, plain=CamvrModel.read, **options):
        return [one._replace(looked_back=True) for one in plain(*args, **options)]

    monkeypatch.setattr(CamvrModel, "read", looking_back)
    model, options = make_model(), {"context": Context("memory"), "max_new_tokens": 1}
    items = [*predict(model, dialogues, [0], **options), *predict_turns(model, dialogues, {0: [2]}, **options)]
    assert [item.focus for item in items] == [None] * 5
