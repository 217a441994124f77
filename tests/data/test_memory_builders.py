"""`camvr data build persona` and `facts`: what a memory's training relies on, whatever their wording."""

import csv
import json

import pytest

from camvr.data import Dialogue, Turn, read_dialogues, write_dialogues
from camvr.data.facts.topics import STORIES
from eval.benchmarks.memory.free_wording import CASES
from tests.helpers import ROOT, assert_refused, shared_data

COLUMNS = ("user 1 personas", "user 2 personas", "Best Generated Conversation")
ROWS = [
    (
        f"I like to play the {thing}.\nI have never been to Peru.",
        f"My favorite food is {food}.",
        f"User 1: Hi, I'm [user 1's name].\nUser 2: I just had {food}, and you?\n(Later)\nUser 1: I got a {thing}.",
    )
    for thing, food in [("violin", "pizza"), ("trumpet", "sushi"), ("banjo", "curry")]
]


@pytest.fixture
def build(camvr, tmp_path):
    def start(name, *flags, out="out"):
        result = camvr("data", "build", name, *flags, "--out", tmp_path / f"{out}.jsonl", "--json")
        result.dialogues = read_dialogues(tmp_path / f"{out}.jsonl") if result.code == 0 else None
        return result

    return start


def write_table(path, rows, columns=COLUMNS):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([columns, *rows])
    return path


def probes(dialogues):
    """Each with the turns that it depends on."""
    asked = [(turn, one) for one in dialogues for turn in one.turns if turn.probe]
    found = [(turn, [one.turns[number - 1] for number in turn.depends_on]) for turn, one in asked]
    assert found and all(evidence and not any(turn.probe for turn in evidence) for _, evidence in found)
    return found


def assert_evidence_holds_the_answer(probe, evidence):
    said = " ".join(turn.question for turn in evidence).lower().replace("\u2019", "'")
    assert all(part in said for part in probe.target.lower().split(", ")), (probe, said)


def test_a_persona_is_asked_about_only_where_its_speaker_said_it(build, tmp_path):
    (dialogue,) = build("persona", "--annotations", write_table(tmp_path / "p.csv", ROWS[:1])).dialogues
    assert {turn.target: turn.depends_on for turn, _ in probes([dialogue])} == {"pizza": (2,), "violin": (3,)}
    assert not any("user 1" in turn.question.lower() for turn in dialogue.turns)


def test_the_evidence_of_the_published_personas_holds_their_answers(build):
    result = build("persona", "--annotations", shared_data("persona_chat") / "Synthetic-Persona-Chat_test.csv")
    found = probes(result.dialogues)
    assert len(found) > 1000
    for probe, evidence in found:
        assert_evidence_holds_the_answer(probe, evidence)


def test_the_evidence_of_a_fact_holds_its_answer_and_idle_talk_is_never_evidence(build, tmp_path):
    write_dialogues(tmp_path / "idle.jsonl", [Dialogue("d", [Turn("Zzz.", ["Hm."]), Turn("Why?", ["x"], probe=True)])])
    dialogues = build("facts", "--dialogues", 40, "--chatter", tmp_path / "idle.jsonl").dialogues
    said = {turn.question for one in dialogues for turn in one.turns if not turn.probe}
    assert len(dialogues) == 40 and "Zzz." in said and "Why?" not in said
    for probe, evidence in probes(dialogues):
        if probe.kind != "about_all":
            assert_evidence_holds_the_answer(probe, evidence)
            assert all(turn.question != "Zzz." for turn in evidence)


def test_what_a_probe_calls_stale_comes_before_its_evidence_and_is_none_of_it(build):
    made, written = build("facts", "--dialogues", 40).dialogues, read_dialogues(ROOT / "recipes/data/chats.jsonl")
    for dialogues in (made, written):
        changed = [probe for probe, _ in probes(dialogues) if "stale_turns" in probe.extra]
        assert len(changed) > 50
        for probe in changed:
            stale = set(probe.extra["stale_turns"])
            assert max(stale) < max(probe.depends_on) and stale.isdisjoint(probe.depends_on)


def test_every_story_marks_its_values_and_none_is_a_case_that_the_memory_is_scored_on():
    assert all(text.count("*") == 2 for story in STORIES for text in story[:3])
    told = {text.replace("*", "").casefold() for story in STORIES for text in story[:3]}
    cases = [case for split in ("dev", "test") for kind in ("changes", "look_alikes") for case in CASES[split][kind]]
    scored = {case[key].casefold() for case in cases for key in case.keys() & {"said", "changed", "first", "second"}}
    assert len(scored) > 100 and told.isdisjoint(scored)


def test_a_question_on_a_photo_depends_on_the_turn_that_showed_it(build):
    folder = shared_data("coco_boxes")
    photos = ("--annotations", folder / "instances_test.json", "--images", folder / "test")
    for dialogue in build("facts", "--dialogues", 5, *photos).dialogues:
        shown = [turn for turn in dialogue.turns if turn.images]
        about = [pair for pair in probes([dialogue]) if pair[0].target.startswith("Picture ")]
        assert about and len({turn.images for turn in shown}) == len(shown)
        for probe, (turn,) in about:
            assert probe.target == f"Picture {shown.index(turn) + 1}."


@pytest.mark.parametrize("name", ["persona", "facts"])
def test_a_seed_gives_one_file_and_none_is_overwritten(build, tmp_path, name):
    table = write_table(tmp_path / "p.csv", ROWS)
    flags = ("--annotations", table, "--join", 1) if name == "persona" else ("--dialogues", 3)
    results = [build(name, *flags, "--seed", seed, out=out) for out, seed in {"a": 0, "b": 0, "c": 1}.items()]
    first, again, other = ((tmp_path / f"{out}.jsonl").read_bytes() for out in "abc")
    assert first == again != other and json.loads(results[0].out)
    assert_refused(build(name, *flags, "--seed", 1, out="a"), "a.jsonl")
    assert (tmp_path / "a.jsonl").read_bytes() == first


def test_bad_input_is_one_message_and_leaves_no_file(build, tmp_path):
    other = write_table(tmp_path / "other.csv", ROWS, ("a", "b", "c"))
    silent = write_table(tmp_path / "silent.csv", [(*ROWS[0][:2], "User 1: Hi.\nUser 2: Hello.")])
    short = write_table(tmp_path / "short.csv", [ROWS[0], ROWS[1][:2]])
    for words, phrases in [
        (("persona", "--annotations", tmp_path / "absent.csv"), ["absent.csv"]),
        (("persona", "--annotations", other), [other, COLUMNS[0]]),
        (("persona", "--annotations", silent), [silent, "nothing to ask"]),
        (("persona", "--annotations", short), [short, "cut short"]),
        (("persona", "--annotations", silent, "--join", 0), ["--join"]),
        (("facts", "--dialogues", 0), ["--dialogues"]),
        (("facts", "--images", tmp_path), ["go together"]),
        (("facts", "--chatter", tmp_path / "absent.jsonl"), ["absent.jsonl"]),
        (("facts", "--annotations", other, "--images", tmp_path), [other]),
    ]:
        assert_refused(build(*words), *phrases)
        assert not (tmp_path / "out.jsonl").exists()
