"""What the full suite's dialogues say, on drawn scenes and on photos."""

import re
from collections import defaultdict
from itertools import pairwise

import pytest

from camvr.data import MtifSettings, Prediction, build_mtif
from camvr.data.mtif.threads import THREADS
from camvr.data.mtif.wording import FRAMES, QUESTIONS, STATEMENTS
from camvr.metrics.accuracy import is_correct
from tests.data.mtif.builds import all_turns, built, records
from tests.data.mtif.interpreter import Interpreter


@pytest.fixture(params=["drawn", "photos"])
def folder(request):
    return built(request.param)


def assert_answers_and_boxes(folder):
    for turns, scenes in records(folder):
        interpreter = Interpreter(scenes)
        for turn in turns:
            assert interpreter.turn(turn["steps"], turn["view"]) == turn["answers"][0], turn
            view, index = interpreter.subject or (None, None)
            assert turn.get("box") == (scenes[view][index]["box"] if view == turn["view"] else None), turn


def answer_after(numbers, turn, turns, scenes):
    """The answer when only these earlier turns were heard, or None if there is none."""
    interpreter = Interpreter(scenes)
    try:
        return [interpreter.turn(one["steps"], one["view"]) for one in (*(turns[n - 1] for n in numbers), turn)][-1]
    except (KeyError, IndexError, TypeError, ValueError, AssertionError):
        return None


def scored(turn, prediction):
    fields = {"question": turn["question"], "references": turn["answers"], "choices": turn.get("choices", ())}
    return is_correct(Prediction(dialogue_id="d", turn=1, prediction=prediction, **fields))


def test_an_independent_interpreter_agrees_with_every_answer_and_box(folder):
    assert_answers_and_boxes(folder)
    assert {turn["kind"] for turn in all_turns(folder)} >= {*THREADS, "look", "aside"}


def test_depends_on_is_enough_to_answer(folder):
    for turns, scenes in records(folder):
        for turn in turns:
            if turn["answers"] != ["OK."]:
                needed = turn.get("depends_on", [])
                assert answer_after(needed, turn, turns, scenes) == turn["answers"][0], turn
                assert bool(needed) == (turn["kind"] != "look")
                if turn["kind"] == "earlier_image":
                    assert any("image" in turns[n - 1] and turns[n - 1]["view"] < turn["view"] for n in needed)


def test_depends_on_names_only_turns_that_bear_on_the_answer(folder):
    for turns, _ in records(folder):
        for turn in turns:
            for needed in (turns[number - 1] for number in turn.get("depends_on", ())):
                is_shared = needed["kind"] in ("name", "point", "set_rule") or "image" in needed
                assert needed["instruction_id"] == turn["instruction_id"] or is_shared


def test_the_text_says_what_the_program_does(folder):
    for turn in all_turns(folder):
        for step in turn["steps"]:
            # Scopes and directions are paraphrased, and nouns may be plural.
            values = step.get("values", [])[step["op"] in ("rule_before", "rule_after", "ask_relation") :]
            is_plural = step["op"] in ("ask_count", "keep", "drop")
            described = [value for one in step.get("objects", ()) for key, value in one.items() if key != "selected"]
            for value in (*values, *described):
                stem = {"person": "people", "knife": "knives"}.get(value, value) if is_plural else value
                assert stem.lower() in turn["question"].lower(), turn
            if step["op"] == "ask_relation":
                assert {"above": "higher", "below": "lower"}.get(step["values"][0], step["values"][0]) in turn[
                    "question"
                ]
        assert not re.search(r"[{}]|  |\bof it\b|^[a-z]", turn["question"]), turn


def test_it_follows_a_turn_about_one_object(folder):
    for turns, _ in records(folder):
        for before, turn in pairwise(turns):
            if {"pronoun": "it"} in turn["steps"][-1].get("objects", ()):
                assert len(before["steps"][-1]["objects"]) == 1 and before["instruction_id"] == turn["instruction_id"]


def test_gold_answers_score_right_and_other_choices_and_ignored_rules_wrong(folder):
    for turn in all_turns(folder, "test"):
        assert all(scored(turn, answer) for answer in turn["answers"])
        if choices := turn.get("choices"):
            assert {choice for choice in choices if scored(turn, f"It is {choice}.")} == set(turn["answers"])
    ruled = 0
    for turns, scenes in records(folder, "val", "test"):
        for turn in (turn for turn in turns if turn["kind"] == "rule"):
            others = [number for number in turn["depends_on"] if turns[number - 1]["kind"] != "set_rule"]
            plain = answer_after(others, turn, turns, scenes)
            ruled += 1
            assert plain and not scored(turn, plain)
    assert ruled > 10


def test_the_test_split_has_its_own_scenes_names_values_and_lengths():
    def held_by(*splits):
        found = defaultdict(set)
        for turns, scenes in records(built("drawn"), *splits):
            found["lengths"].add(len(turns))
            found["scenes"] |= {
                frozenset((one["cell"], one["color"], one["noun"]) for one in scene) for scene in scenes
            }
            for step in (step for turn in turns for step in turn["steps"]):
                if step["op"] in ("name", "fact", "rule_before", "rule_after"):
                    found[step["op"]].add(step["values"][-1])
        return found

    seen, test = held_by("train", "val"), held_by("test")
    assert seen.pop("lengths") == set(range(2, 25)) and set(range(25, 33)) & test.pop("lengths") > {25, 32}
    assert len(test) == 5 and all(test[key].isdisjoint(seen[key]) for key in seen)
    assert held_by("train")["scenes"].isdisjoint(held_by("val")["scenes"])
    assert len(seen["fact"]) > 500 and any(" " in value for value in seen["fact"])


def test_the_test_split_has_its_own_wordings():
    def sentences(*splits):
        texts = (turn["question"] for turn in all_turns(built("drawn"), *splits))
        return {sentence for text in texts for sentence in re.split(r"(?<=[.?]) ", text)}

    assert sentences("test").isdisjoint(sentences("train", "val"))
    every = [wording for wordings in (STATEMENTS | QUESTIONS | FRAMES).values() for wording in wordings]
    assert len(set(every)) == len(every) and min(map(len, (STATEMENTS | QUESTIONS).values())) >= 7


@pytest.mark.parametrize("length", [2, 3, 100])
def test_dialogues_have_the_length_asked_for_and_leave_no_instruction_unasked(length, tmp_path):
    build_mtif(tmp_path, MtifSettings(dialogues=20, min_turns=length, max_turns=length, render=False))
    assert_answers_and_boxes(tmp_path)
    for turns, _ in records(tmp_path):
        assert len(turns) == length and any("depends_on" in turn for turn in turns)
        last_steps = {turn["instruction_id"]: turn for turn in turns}.values()
        assert all(turn["answers"] != ["OK."] or turn["kind"] == "aside" for turn in last_steps)


@pytest.mark.parametrize("kind", THREADS)
def test_any_kind_can_fill_a_long_dialogue_alone(kind, tmp_path):
    build_mtif(tmp_path, MtifSettings(dialogues=4, min_turns=100, max_turns=100, kinds=[kind], render=False))
    assert {turn["kind"] for turn in all_turns(tmp_path) if "depends_on" in turn} == {kind}
