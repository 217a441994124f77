import json
from collections import Counter
from dataclasses import replace
from random import Random

import pytest

from camvr.data import Dialogue, Prediction, Turn, read_dialogues
from camvr.data.aokvqa import build_aokvqa
from camvr.metrics.accuracy import is_correct
from camvr.metrics.tokens import normalize
from tests.data.published import as_dataset, load, save, shared, touch_all
from tests.helpers import assert_refused

TASKS = ("direct_answer", "multiple_choice")


def question(**changes):
    return {
        "split": "val",
        "image_id": 7,
        "question_id": "q1",
        "question": "What is on the cake?",
        "choices": ["butter", "icing", "snow", "snow"],
        "correct_choice_idx": 1,
        "direct_answers": ["cream", "frosting", "frosting", "icing"],
        "difficult_direct_answer": False,
        "rationales": ["Sweet, like answer a.", "It's the icing.", "Bakers decorate with it."],
    } | changes


def built(records, folder, **options):
    names = {f"{record['split']}2017/{record['image_id']:012d}.jpg" for record in records}
    build_aokvqa(save(folder / "in.json", records), touch_all(folder / "coco", names), folder / "out.jsonl", **options)
    return read_dialogues(folder / "out.jsonl")


@pytest.fixture(scope="module")
def records():
    return load(shared("aokvqa/aokvqa_v1p0_val.json"))


@pytest.fixture(scope="module")
def val(records, tmp_path_factory):
    return built(records, tmp_path_factory.mktemp("val"))


@pytest.fixture(scope="module")
def single(records, tmp_path_factory):
    return built(records, tmp_path_factory.mktemp("single"), single_turn=True)


@pytest.fixture
def build(camvr, tmp_path):
    def run(annotations, *flags, out="out.jsonl"):
        path = tmp_path / "in.json"
        path.write_text(annotations if isinstance(annotations, str) else json.dumps(annotations))
        images = touch_all(tmp_path / "val2017", ["000000000007.jpg"])
        words = ["--annotations", path, "--images", images, "--out", tmp_path / out]
        return camvr("data", "build", "aokvqa", *words, *flags)

    return run


def official(dialogues, task):
    return {turn.extra["question_id"]: turn for dialogue in dialogues for turn in dialogue.turns if turn.kind == task}


def leaks(dialogues, records):
    """The scored turns that history gives away, judged from the published records and the metrics' normaliser."""
    by_id = {record["question_id"]: record for record in records}
    on_image = {}
    for record in records:
        on_image.setdefault(record["image_id"], []).append(record)
    found = []
    for dialogue in dialogues:
        history, replies = "", set()
        for turn in dialogue.turns:
            secrets = list(turn.answers) if turn.kind == "rationale" else []
            if turn.kind in TASKS:
                record = by_id[turn.extra["question_id"]]
                secrets = [*turn.answers, *record["choices"], *record["rationales"]]
                # Another question can tell in other words: "Where are these students?" before "What group is this?"
                others = [other["question"] for other in on_image[record["image_id"]]]
                secrets += [text for text in others if normalize(text) not in normalize(record["question"])]
            is_told = any(f" {normalize(secret)} " in history for secret in secrets)
            if is_told or (turn.kind in TASKS and replies - {"OK."}):
                found.append((dialogue.id, turn.kind))
            history += f" {normalize(turn.question)} | {normalize(turn.target)} |"
            replies.add(turn.target)
    return found


def test_no_turn_of_val_reveals_a_later_answer(val, records):
    assert Counter(turn.kind for dialogue in val for turn in dialogue.turns if turn.kind in TASKS) == dict.fromkeys(
        TASKS, 1145
    )
    assert leaks(val, records) == []


def test_the_check_for_leaks_catches_naive_orderings(single, records):
    direct, multiple = (official(single, task) for task in TASKS)
    pairs = [(a, b) for a in records for b in records if a["image_id"] == b["image_id"] and a is not b]

    def caught(*orders):
        return len(leaks([Dialogue("naive", turns) for turns in orders], records))

    assert caught(*([direct[key], multiple[key]] for key in direct)) == 1145
    assert caught(*([replace(multiple[key], answers=["OK."]), direct[key]] for key in direct)) == 1145
    assert caught(*([Turn(row["rationales"][0], ["OK."]), multiple[row["question_id"]]] for row in records)) == 1145
    assert caught(*([Turn(a["question"], ["OK."]), direct[b["question_id"]]] for a, b in pairs)) == len(pairs) == 46
    assert caught(*([Turn(row["question"], ["OK."]), multiple[row["question_id"]]] for row in records)) > 0


def test_dependent_turns_lack_the_question_and_name_the_turn_that_has_it(val, records):
    texts = {record["question_id"]: record["question"] for record in records}
    dependent = Counter()
    for dialogue in val:
        text = texts[dialogue.turns[0].instruction_id]
        assert text in dialogue.turns[0].question and len(dialogue.image_paths()) == 1
        for turn in dialogue.turns[1:]:
            assert (turn.kind == "distractor") != (1 in turn.depends_on)
            assert text not in turn.question
            dependent[turn.kind] += 1
    assert dependent["multiple_choice"] > 1100 and dependent["rationale"] > 2280 and dependent["distractor"] == 92


@pytest.mark.parametrize("mode", ["val", "single"])
def test_the_official_scores_follow_from_the_output_alone(mode, request):
    direct, multiple = (official(request.getfixturevalue(mode), task) for task in TASKS)
    cases = load(shared("oracles/aokvqa.json"))["cases"]
    both = {
        "correct_choice": {key: turn.target for key, turn in multiple.items()},
        "first_choice": {key: turn.choices[0] for key, turn in multiple.items()},
        "capitalised": {key: turn.target.capitalize() for key, turn in multiple.items()},
        "even_rows_only": {key: turn.target for key, turn in list(multiple.items())[::2]},
    }
    submissions = {name: {key: dict.fromkeys(TASKS, text) for key, text in said.items()} for name, said in both.items()}
    submissions["rotating"] = cases["rotating"]["predictions"]
    assert submissions.keys() == cases.keys()
    easy = {key: turn for key, turn in direct.items() if not turn.extra["difficult_direct_answer"]}
    for name, said in submissions.items():
        mc = sum(said[key]["multiple_choice"] == multiple[key].target for key in said) / len(multiple)
        da = sum(min(1, easy[key].answers.count(said[key]["direct_answer"]) / 3) for key in said.keys() & easy)
        assert (100 * mc, 100 * da / len(easy)) == pytest.approx((cases[name]["MC"], cases[name]["DA"]), abs=1e-9)


def test_single_turns_are_whole_questions_with_all_their_answers(single, records):
    assert len(single) == 2290 and all(len(dialogue.turns) == 1 for dialogue in single)
    direct, multiple = (official(single, task) for task in TASKS)
    for record in records:
        open_turn, turn = direct[record["question_id"]], multiple[record["question_id"]]
        votes = Counter(answer or "(blank)" for answer in record["direct_answers"])
        assert Counter(open_turn.answers) == votes and votes[open_turn.target] == max(votes.values())
        assert turn.question.startswith(record["question"]) and open_turn.question.startswith(record["question"])
        letter = "ABCD"[record["correct_choice_idx"]]
        assert f"\n{letter}. {turn.target}\n" in turn.question and not open_turn.choices
        assert turn.target == record["choices"][record["correct_choice_idx"]]


def test_the_dialogues_of_one_question(tmp_path):
    other = question(question_id="q2", question="Is that snow or icing?")
    direct, multiple, _, named = built([question(), other], tmp_path)
    assert (direct.id, multiple.id, direct.extra) == ("q1-da", "q1-mc", {"image_id": 7})
    assert [(turn.kind, turn.target, turn.depends_on, turn.instruction_id) for turn in multiple.turns] == [
        ("hold", "OK.", (), "q1"),
        ("multiple_choice", "icing", (1,), "q1"),
        ("distractor", "OK.", (), None),
        ("rationale", "Bakers decorate with it.", (1, 2), None),
    ]
    assert multiple.turns[3].answers[1:] == ("Sweet, like answer a.",)
    assert other["question"] in multiple.turns[2].question
    # Most people said "frosting", but the rationales argue for "icing".
    assert direct.turns[0].answers == ("frosting", "frosting", "icing", "cream")
    assert '"icing"' in direct.turns[-1].question and "icing" not in multiple.turns[-1].question
    assert named.turns[0].kind == "multiple_choice" and not named.turns[0].depends_on
    turn = multiple.turns[1]
    row = Prediction(dialogue_id="d", turn=2, question=turn.question, prediction="", references=turn.answers)
    verdicts = [is_correct(replace(row, prediction=letter, choices=turn.choices)) for letter in "ABCD"]
    assert verdicts == [False, True, False, False]


def test_the_test_split_has_both_tasks_and_no_answers(tmp_path):
    whole = load(shared("aokvqa/aokvqa_v1p0_test.json"))
    records = [record for index, record in enumerate(whole) if index < 300 or "" in record["choices"]]
    dialogues = built(records, tmp_path)
    direct, multiple = (official(dialogues, task) for task in TASKS)
    assert list(direct) == list(multiple) == [record["question_id"] for record in records]
    assert {turn.kind for dialogue in dialogues for turn in dialogue.turns if turn.answers} == {"hold"}
    assert multiple["Eng6wEHG2jqpQjUWnLLz8Y"].choices == ("y", "(blank)", "w", "h")
    assert len(as_dataset(tmp_path / "out.jsonl")) == 2 * len(records)


@pytest.mark.parametrize("seed", range(8))
def test_any_questions_give_both_tasks_without_a_leak(tmp_path, seed):
    rng = Random(seed)
    words = [
        "ok",
        "question",
        "a",
        "the",
        "mind",
        "dog",
        "dogs",
        "dog's",
        "1,000",
        "café",
        "red",
        "B.",
        *"klmnopqrtuvw",
    ]

    def texts(count, length):
        return [" ".join(rng.choices(words, k=rng.randint(1, length))) for _ in range(count)]

    records = [
        question(
            question_id=f"q{index}",
            image_id=rng.randrange(20),
            question=f"Item {index}: {texts(1, 4)[0]}?",
            choices=texts(4, 2),
            correct_choice_idx=rng.randrange(4),
            direct_answers=texts(10, 1),
            rationales=[f"because {text}" for text in texts(2, 3)],
        )
        for index in range(40)
    ]
    dialogues = built(records, tmp_path)
    assert [len(official(dialogues, task)) for task in TASKS] == [40, 40]
    assert 0 < sum(bool(turn.depends_on) for turn in official(dialogues, "multiple_choice").values()) < 40
    assert leaks(dialogues, records) == []


@pytest.mark.parametrize("flags", [[], ["--single_turn"]])
def test_output_on_real_photos_passes_the_check_and_loads_as_a_dataset(camvr, coco, tmp_path, flags):
    out, annotations = tmp_path / "val.jsonl", coco / "aokvqa_v1p0_val.json"
    words = ["--annotations", annotations, "--images", coco, "--out", out, "--json", *flags]
    counts = json.loads(camvr("data", "build", "aokvqa", *words).out)
    checked = json.loads(camvr("data", "check", out, "--json").out)
    assert checked["problems"] == [] and counts["questions"] == 55
    assert all(checked[key] == counts[key] for key in ("dialogues", "turns", "images"))
    table = as_dataset(out)
    assert len(table) == 110 and table[0]["turns"][0]["question_id"] == load(annotations)[0]["question_id"]


def test_a_hugging_face_export_gives_the_same_file(build, tmp_path):
    records = [question(direct_answers=["chef's hat", "cap"]), question(question_id="q2", difficult_direct_answer=True)]
    exported = [record | {"direct_answers": repr(record["direct_answers"]), "split": None} for record in records]
    assert build(records).code == build("\n".join(map(json.dumps, exported)), out="hub.jsonl").code == 0
    assert (tmp_path / "hub.jsonl").read_text() == (tmp_path / "out.jsonl").read_text()


def test_missing_images_stop_the_build_unless_skipping_is_asked_for(build, tmp_path):
    records = [question(), question(question_id="q2", image_id=8), question(question_id="q3", image_id=8)]
    assert_refused(build(records), "lacks 1 of 2 images", "val2017/000000000008.jpg", "--skip_missing")
    counts = json.loads(build(records, "--skip_missing", "--json").out)
    assert (counts["dialogues"], counts["skipped"], counts["rationales_left_out"]) == (2, ["q2", "q3"], 2)
    assert_refused(build(records, "--skip_missing"), tmp_path / "out.jsonl", "overwrites nothing")


@pytest.mark.parametrize(
    ("changes", "phrase"),
    [
        ({"correct_choice_idx": 4}, "question q2: 'correct_choice_idx' is 4"),
        ({"correct_choice_idx": None}, "question q2: 'correct_choice_idx' is missing"),
        ({"choices": ["one"]}, "question q2: has 1 choices"),
        ({"direct_answers": "['cut"}, "question q2: 'direct_answers' must be a list"),
        ({"rationales": [["deep"]]}, "question q2: each of 'rationales' must be text"),
        ({"difficult_direct_answer": None}, "question q2: 'difficult_direct_answer' must be true or false"),
        ({"image_id": "seven"}, "question q2: 'image_id' is 'seven'"),
        ({"question": " "}, "question q2: 'question' is missing"),
        ({"question_id": "q1"}, "question q1: an earlier record has the same"),
        ({"choices": None}, "is not an A-OKVQA question"),
    ],
)
def test_a_bad_record_is_named(build, tmp_path, changes, phrase):
    assert_refused(build([question(), question(question_id="q2") | changes]), "in.json:1 (record 2)", phrase)
    assert not (tmp_path / "out.jsonl").exists()


@pytest.mark.parametrize("annotations", [[], {"version": "1.0", "data": {"dialogs": []}}])
def test_the_wrong_file_is_refused(build, annotations):
    assert_refused(build(annotations), "aokvqa_v1p0_val.json")
