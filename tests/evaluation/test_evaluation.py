import json
import shutil
from dataclasses import replace
from html import unescape
from html.parser import HTMLParser

import pytest

from camvr import InputError, __version__
from camvr.data import Dialogue, Turn, read_predictions, write_dialogues
from camvr.evaluation import Context, EvalSettings, evaluate, predict, predict_turns
from tests.helpers import OFF, make_model, talk, write_lines


def answers(model, dialogues, context, history="gold", batch=None):
    batch = batch or range(len(dialogues))
    answered = predict(model, dialogues, batch, context=Context(context), history=history, max_new_tokens=5)
    return [item.prediction.prediction for item in sorted(answered, key=lambda item: item.index_in_data)]


def gold_state(model, dialogue, turns):
    """After so many turns, with the next one's pictures in view."""
    state = model.show()
    for index, turn in enumerate(dialogue.turns[:turns]):
        state = model.remember(dialogue.user_text(index), turn.target, turn.images, state)
    return model.show([image for turn in dialogue.turns[turns:][:1] for image in turn.images], state)


def by_hand(model, dialogues, memory_from):
    """Each turn after gold earlier turns, with the memory of `memory_from(index, step)`."""
    texts = []
    for index, dialogue in enumerate(dialogues):
        for step in range(len(dialogue.turns)):
            state = replace(gold_state(model, dialogue, step), memory=memory_from(index, step).memory)
            texts.append(model.chat(dialogue.user_text(step), state=state, max_new_tokens=5).text)
    return texts


def test_each_context_gives_the_memory_that_it_names(dialogues):
    model = make_model()
    expected = {
        "memory": by_hand(model, dialogues, lambda index, step: gold_state(model, dialogues[index], step)),
        "none": by_hand(model, dialogues, lambda index, step: model.show()),
        "swapped": by_hand(model, dialogues, lambda index, step: gold_state(model, dialogues[(index + 1) % 3], step)),
    }
    assert len({tuple(texts) for texts in expected.values()}) == 3
    for context, texts in expected.items():
        assert answers(model, dialogues, context) == texts
        assert [text for index in range(3) for text in answers(model, dialogues, context, batch=[index])] == texts


def test_self_history_is_an_ordinary_chat(dialogues):
    model = make_model()
    chatted = [reply.text for dialogue in dialogues for reply in talk(model, dialogue)]
    assert answers(model, dialogues, "memory", "self") == chatted != answers(model, dialogues, "memory", "gold")


@pytest.mark.parametrize("recall_tokens", [0, 40])
@pytest.mark.parametrize("history", ["gold", "self"])
def test_eight_unequal_dialogues_get_the_answers_together_that_each_gets_alone(dialogues, recall_tokens, history):
    model, eight = make_model(recall_tokens=recall_tokens), []
    for n in range(8):
        opening = Turn("My pet is a " + "very " * n + "small dog.", ["OK."])
        eight.append(Dialogue(str(n), [opening, *dialogues[n % 3].turns[: n % 4]]))
    alone = [text for index in range(8) for text in answers(model, eight, "memory", history, [index])]
    assert answers(model, eight, "memory", history) == alone != answers(model, eight, "none", history)


@pytest.mark.parametrize("config", [{}, OFF], ids=["memory wiped", "modules off"])
@pytest.mark.parametrize(("context", "window"), [("window:1", 1), ("full", None)])
def test_text_contexts_equal_a_model_with_that_history_window(dialogues, config, context, window):
    windowed = make_model(history_window=window, **config)
    expected = by_hand(windowed, dialogues, lambda index, step: windowed.show())
    assert answers(make_model(**config), dialogues, context) == expected


@pytest.fixture
def settings(checkpoint, dialogues, tmp_path):
    write_dialogues(tmp_path / "d.jsonl", dialogues)
    paths = {"model": str(checkpoint), "data": str(tmp_path / "d.jsonl"), "out": str(tmp_path / "out")}
    return EvalSettings(**paths, batch_size=1, max_new_tokens=4, dtype="float32")


def test_a_stopped_evaluation_resumes_and_repeats_no_batch(settings, tmp_path, monkeypatch):
    evaluate(replace(settings, out=str(tmp_path / "unbroken")))
    batches = []

    def stop_once(model, dialogues, steps, **options):
        batches.append(min(steps))
        if len(batches) == 2:
            raise KeyboardInterrupt
        return predict_turns(model, dialogues, steps, **options)

    monkeypatch.setattr("camvr.evaluation.systems.own.predict_turns", stop_once)
    with pytest.raises(KeyboardInterrupt):
        evaluate(settings)
    assert not (tmp_path / "out" / "predictions.jsonl").exists()
    with pytest.raises(InputError, match="differs in context"):
        evaluate(replace(settings, context="none"))
    scores = evaluate(settings)
    assert batches == [0, 1, 1, 2] and scores == json.loads((tmp_path / "out" / "metrics.json").read_text())
    for name in ("predictions.jsonl", "report.html"):
        assert (tmp_path / "out" / name).read_text() == (tmp_path / "unbroken" / name).read_text()
    assert [row.turn for row in read_predictions(tmp_path / "out" / "predictions.jsonl")] == [1, 2, 3, 4, 1, 2, 1, 2]


def test_the_scores_and_the_report_record_how_the_answers_were_made(settings, tmp_path):
    run = evaluate(replace(settings, model="tiny:llava"))["run"]
    expected = {
        "camvr_version": __version__,
        "prompt": "camvr's for LLaVA-1.5",
        "image_preparation": "padded to a square with the mean colour; at most 36 tokens",
        "decoding": "greedy, at most 4 tokens",
    }
    assert run.items() >= (expected | {"backbone": "tiny:llava", "backbone_revision": None}).items()
    page = unescape((tmp_path / "out" / "report.html").read_text())
    assert all(text in page for text in (*expected.values(), run["model_id"], run["data_digest"]))


def test_questions_about_the_earlier_picture_are_scored_apart(settings, pictures):
    kinds = ["look", "look", "earlier_image"]
    turns = [Turn("Which color?", ["red"], pictures[n:2][:1], kind=kind) for n, kind in enumerate(kinds)]
    write_dialogues(settings.data, [Dialogue("d", turns)])
    cells = evaluate(settings)["by_kind"]["acc"]
    assert {kind: cell["n"] for kind, cell in cells.items()} == {"look": 2, "earlier_image": 1}


def test_the_report_is_self_contained_and_users_text_stays_text(settings, pictures, tmp_path):
    markup = '"><script>alert(1)</script>{{ 7 * 7 }}'
    write_dialogues(settings.data, [Dialogue(markup, [Turn(markup, [markup], pictures[:1], kind=markup)], markup)])
    evaluate(settings)
    tags, texts, page = [], [], HTMLParser()
    page.handle_starttag, page.handle_data = lambda tag, attributes: tags.append((tag, dict(attributes))), texts.append
    page.feed((tmp_path / "out" / "report.html").read_text())
    assert "script" not in dict(tags) and texts.count(markup) == 7  # id, caption, question, answer, and kind thrice
    assert [attributes["src"][:11] for tag, attributes in tags if tag == "img"] == ["data:image/"] * 2


@pytest.mark.parametrize("context", ["memory", "none", "swapped", "window:2", "full"])
def test_the_context_that_is_asked_for_is_the_one_that_runs(camvr, checkpoint, dialogues, tmp_path, context):
    write_dialogues(tmp_path / "d.jsonl", dialogues[1:])
    flags = ("--data", tmp_path / "d.jsonl", "--out", tmp_path / "out", "--max_new_tokens", 1, "--json")
    assert (
        json.loads(camvr("eval", "--model", checkpoint, "--context", context, *flags).out)["run"]["context"] == context
    )


def test_a_stopped_evaluation_resumes_only_with_the_same_pictures(settings, pictures, tmp_path):
    for name in ("first", "copy", "other"):
        (tmp_path / name).mkdir()
        shutil.copy(pictures[name == "other"], tmp_path / name / "a.png")
    write_lines(tmp_path / "d.jsonl", {"id": "d", "turns": [{"image": "a.png", "question": "What?", "answers": "red"}]})
    settings = replace(settings, data=str(tmp_path / "d.jsonl"))
    scores = evaluate(replace(settings, images=str(tmp_path / "first")))
    (tmp_path / "out" / "metrics.json").unlink()
    with pytest.raises(InputError, match="started with other pictures"):
        evaluate(replace(settings, images=str(tmp_path / "other")))
    assert evaluate(replace(settings, images=str(tmp_path / "copy"))) == scores


def test_long_dialogues_are_saved_one_by_one(settings, tmp_path, monkeypatch):
    write_dialogues(settings.data, [Dialogue(name, [Turn("What?", ["red"])] * 20) for name in "ab"])
    batches = []
    monkeypatch.setattr(
        "camvr.evaluation.systems.own.predict_turns",
        lambda model, dialogues, steps, **options: (
            batches.append([*steps]) or predict_turns(model, dialogues, steps, **options)
        ),
    )
    evaluate(replace(settings, batch_size=2, max_new_tokens=1))
    assert batches == [[0], [1]]
