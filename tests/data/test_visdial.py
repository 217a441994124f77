import json
import shutil
import subprocess
import sys
import unicodedata
from random import Random

import numpy as np
import pytest

from camvr.data import read_dialogues
from camvr.data.visdial import build_visdial
from tests.data.published import as_dataset, load, save, shared, touch_all
from tests.helpers import ROOT, assert_refused

VAL = "VisualDialog_val2018/VisualDialog_val2018_{:012d}.jpg"
TEST = "VisualDialog_test2018/VisualDialog_test2018_{:012d}.jpg"
PICTURES = [VAL.format(7), VAL.format(8)]


def sample(split="val2018", image_ids=(7, 8)):
    def rounds():
        return [
            {"question": 0, "answer": 1, "answer_options": [2, 1, 0], "gt_index": 1},
            {"question": 1, "answer": 2, "answer_options": [2, 0, 0], "gt_index": 0},
        ]

    dialogs = [{"image_id": image_id, "caption": "a dog", "dialog": rounds()} for image_id in image_ids]
    data = {"questions": ["is it big", "its colour?"], "answers": ["yes", "no", "brown"], "dialogs": dialogs}
    return {"version": "1.0", "split": split, "data": data}


def rating(image_id=7, round_id=2, values=(1, 0.2, 0)):
    return {"image_id": image_id, "round_id": round_id, "gt_relevance": values}


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out" / "visdial.jsonl"


@pytest.fixture
def build(camvr, tmp_path, out):
    """Runs the command on these annotations, with the val pictures 7 and 8 unless told otherwise."""

    def run(annotations, *flags, pictures=PICTURES, dense=None):
        path = tmp_path / "annotations.json"
        path.write_bytes(annotations if isinstance(annotations, bytes) else json.dumps(annotations).encode())
        flags += ("--dense", save(tmp_path / "dense.json", dense)) if dense is not None else ()
        images = touch_all(tmp_path / "images", pictures)
        return camvr("data", "build", "visdial", "--annotations", path, "--images", images, "--out", out, *flags)

    return run


def build_real(name, pattern, out, **options):
    data = load(shared(f"visdial/{name}"))["data"]
    images = touch_all(out.parents[1] / "images", [pattern.format(dialog["image_id"]) for dialog in data["dialogs"]])
    return data, build_visdial(shared(f"visdial/{name}"), images, out, **options)


def test_real_val_keeps_every_text_and_yields_the_official_metrics(out):
    dense = shared("visdial/visdial_1.0_val_dense_annotations_crowdsourced.json")
    data, report = build_real("visdial_1.0_val_crowdsourced.json", VAL, out, dense=dense)
    dialogues = read_dialogues(out)
    assert (report.dialogues, report.turns, report.counts["rounds_with_relevance"]) == (97, 970, 97)
    for dialogue, dialog in zip(dialogues, data["dialogs"], strict=True):
        assert dialogue.caption == dialog["caption"].strip()
        assert [path.name for path in dialogue.image_paths()] == [VAL.format(dialog["image_id"]).split("/")[1]]
        for turn, entry in zip(dialogue.turns, dialog["dialog"], strict=True):
            assert turn.question == data["questions"][entry["question"]].strip() + "?"
            assert list(turn.choices) == [data["answers"][option].strip() for option in entry["answer_options"]]
            assert list(turn.answers) == [turn.choices[turn.extra["gt_index"]]] and not turn.depends_on

    oracle = load(shared("oracles/visdial.json"))
    submitted = {(row["image_id"], row["round_id"]): np.array(row["ranks"]) for row in oracle["ranks"]}
    ranks, gains = [], []
    for dialogue in dialogues:
        for turn in dialogue.turns:
            rank_of = submitted[dialogue.extra["image_id"], turn.extra["round_id"]]
            ranks.append(rank_of[turn.extra["gt_index"]])
            if "relevance" in turn.extra:
                relevance = np.array(turn.extra["relevance"])
                top = np.count_nonzero(relevance)
                discount = 1 / np.log2(np.arange(top) + 2)
                gains.append(relevance[rank_of.argsort()][:top] @ discount / (-np.sort(-relevance)[:top] @ discount))
    found = {f"r@{k}": np.mean(np.array(ranks) <= k) for k in (1, 5, 10)}
    found |= {"mean": np.mean(ranks), "mrr": np.mean(1 / np.array(ranks)), "ndcg": np.mean(gains)}
    assert found == pytest.approx(oracle["metrics"], abs=1e-5)
    table = as_dataset(out)
    assert len(table) == 97 and table[0]["turns"][5]["relevance"] == load(dense)[0]["gt_relevance"]


def test_real_test_ends_with_a_round_that_has_candidates_and_no_answer(out):
    data, report = build_real("visdial_1.0_test.json", TEST, out)
    assert report.counts["unanswered_rounds"] == report.counts["rounds_with_candidates"] == 50
    for dialogue, dialog in zip(read_dialogues(out), data["dialogs"], strict=True):
        *history, last = dialogue.turns
        assert all(turn.answers and not turn.choices for turn in history)
        assert (len(last.choices), last.answers, last.extra) == (100, (), {"round_id": len(dialog["dialog"])})
    assert len(as_dataset(out)) == 50


@pytest.mark.parametrize("seed", range(8))
def test_any_pools_read_back_with_every_candidate_in_place(build, out, seed):
    rng = Random(seed)
    pieces = ["", " ", "no", "e\u0301", "\u2019", "\U0001f600", "\u2028", "\r\n", '"', "\\", "?", "7"]
    pool = ["", " \t", *("".join(rng.choices(pieces, k=3)) for _ in range(20))]
    annotations = sample()
    annotations["data"] |= {"questions": pool, "answers": pool}
    rounds = [entry for dialog in annotations["data"]["dialogs"] for entry in dialog["dialog"]]
    for entry in rounds:
        options, right = rng.choices(range(len(pool)), k=100), rng.randrange(100)
        entry |= {"question": options[0], "answer": options[right], "answer_options": options, "gt_index": right}
    text = json.dumps(annotations, ensure_ascii=seed == 0, indent=rng.choice([None, 1])).replace("\n", "\r\n")
    result = build(text.encode(["utf-8", "utf-8-sig", "utf-16"][seed % 3]), "--json")
    tidy = [unicodedata.normalize("NFC", text).strip() for text in pool]
    turns = [turn for dialogue in read_dialogues(out) for turn in dialogue.turns]
    for turn, entry in zip(turns, rounds, strict=True):
        assert turn.question == tidy[entry["question"]].removesuffix("?") + "?"
        assert list(turn.choices) == [tidy[option] or "(blank)" for option in entry["answer_options"]]
        assert (turn.target, turn.extra["gt_index"]) == (tidy[entry["answer"]], entry["gt_index"])
    assert json.loads(result.out)["blank_candidates"] == sum(turn.choices.count("(blank)") for turn in turns) > 0


@pytest.mark.parametrize(
    ("split", "flags", "kept"),
    [
        ("train", [], False),
        ("train", ["--candidates"], True),
        ("val2018", [], True),
        ("val", ["--no-candidates"], False),
    ],
)
def test_candidates_are_optional_and_the_command_says_which(build, out, split, flags, kept):
    coco = ["train2014/COCO_train2014_000000000007.jpg", "val2014/COCO_val2014_000000000008.jpg"]
    pictures = coco if split == "train" else PICTURES
    result = build(sample(split), *flags, pictures=pictures)
    assert f"Candidates are {'kept' if kept else 'left out'}" in result.err and "2 dialogues, 4 turns" in result.out
    dialogues = read_dialogues(out)
    assert ["/".join(dialogue.image_paths()[0].parts[-2:]) for dialogue in dialogues] == pictures
    turn = dialogues[0].turns[1]
    assert (turn.question, turn.target) == ("its colour?", "brown")
    assert (turn.choices, turn.extra.get("gt_index")) == ((("brown", "yes", "yes"), 0) if kept else ((), None))
    assert len(as_dataset(out)) == 2


def test_output_passes_the_check_with_pictures_in_a_flat_folder(build, camvr, out, tmp_path, pictures):
    (tmp_path / "images").mkdir()
    for image_id in (7, 8):
        shutil.copy(pictures[0], tmp_path / "images" / VAL.format(image_id).split("/")[1])
    assert build(sample(), pictures=[], dense=[rating()]).code == 0
    checked = json.loads(camvr("data", "check", out, "--json").out)
    assert (checked["images"], checked["problems"]) == (2, [])


def test_dense_records_for_other_images_are_counted(build, out):
    dense = [rating(99), {"image_id": 8, "round_id": 1, "relevance": [0, 1, 0]}]
    counts = json.loads(build(sample(), "--json", dense=dense).out)
    assert (counts["rounds_with_relevance"], counts["unused_dense_records"]) == (1, 1)
    assert '"relevance": [0.0, 1.0, 0.0]' in out.read_text().splitlines()[1]


def test_missing_images_stop_the_build_unless_skipping_is_asked_for(build, out):
    annotations = sample(image_ids=(5, 7, 6))
    assert_refused(build(annotations), "lacks 2 of 3 images", VAL.format(5), "--skip_missing")
    assert_refused(build(sample(image_ids=[5]), "--skip_missing"), "lacks 1 of 1 images")
    assert not out.parent.exists()
    result = build(annotations, "--skip_missing", "--json")
    assert json.loads(result.out)["skipped"] == ["5", "6"] and "5 6" in result.err
    assert [dialogue.id for dialogue in read_dialogues(out)] == ["7"]


def test_an_existing_output_is_refused(build, out):
    out.parent.mkdir()
    out.write_text("mine")
    assert_refused(build(sample()), out, "overwrites nothing")
    assert out.read_text() == "mine"


@pytest.mark.parametrize(
    ("change", "phrase"),
    [
        ({"question": 2}, "'question' is 2, but there are only 2 questions"),
        ({"question": -1}, "'question' is -1"),
        ({"answer": 3}, "only 3 answers"),
        ({"answer": None, "gt_index": None}, "'answer' is missing"),
        ({"answer_options": [2, 3]}, "'answer_options' is 3"),
        ({"answer_options": [2, -1]}, "'answer_options' is -1"),
        ({"answer_options": [2, "no"]}, "'answer_options' is 'no'"),
        ({"answer_options": 2}, "must be a list"),
        ({"gt_index": 3}, "only 3 options"),
        ({"gt_index": 1}, "points to answer 0"),
    ],
)
def test_a_bad_round_is_named(build, out, change, phrase):
    annotations = sample()
    annotations["data"]["dialogs"][1]["dialog"][1] |= change
    assert_refused(build(annotations), "dialogue 2 (image 8), round 2", phrase)
    assert not out.exists()


@pytest.mark.parametrize(
    ("annotations", "phrase"),
    [
        ([rating()], "Dense annotations go to --dense"),
        ({"data": {"questions": ["a"], "answers": ["b"], "dialogs": []}}, "no data.dialogs"),
        (sample(image_ids=(7, 7)), "dialogue 2 is the second about image 7"),
        (json.dumps(sample()).replace("brown", "\\ud83d").encode(), "data.answers[2] holds half"),
        (b'{"data":\n{"dialogs": [', "annotations.json:2: is not one whole JSON value"),
        (b'{"data": 1, "data": 2}', "appears twice"),
        (b"[" * 100_000, "is not valid JSON"),
        (b"PK\x03\x04\xff\xfe", "is not UTF-8"),
        (b" \n", "is empty"),
    ],
    ids=range(9),
)
def test_the_wrong_file_is_refused(build, annotations, phrase):
    assert_refused(build(annotations), "annotations.json", phrase)


@pytest.mark.parametrize(
    ("dense", "flags", "phrase"),
    [
        ([rating(round_id=0)], [], "(record 1): 'round_id' is 0"),
        ([rating(values=[1, 0])], [], "2 values for the 3 options"),
        ([rating(values=[1, 0, 5])], [], "numbers from 0 to 1"),
        ([rating(), rating()], [], "(record 2): is the second"),
        ([rating(99)], [], "covers none"),
        ([], [], "holds no records"),
        (sample(), [], "Give --dense a file such as"),
        ([rating()], ["--no-candidates"], "Drop one"),
    ],
)
def test_dense_annotations_that_do_not_fit_are_refused(build, dense, flags, phrase):
    assert_refused(build(sample(), *flags, dense=dense), phrase)


@pytest.mark.slow
def test_a_tenth_of_train_takes_a_tenth_of_the_memory_allowed():
    command = [sys.executable, "eval/benchmarks/visdial_scale.py", "--dialogues", "12329"]
    figures = json.loads(subprocess.check_output(command, cwd=ROOT))
    assert figures["candidates"]["output_gb"] > figures["input_gb"] > 0.07
    assert max(figures[name]["peak_rss_gb"] for name in ("candidates", "no-candidates")) < 0.4
