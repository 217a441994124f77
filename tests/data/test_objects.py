import json
import re
from collections import Counter, defaultdict

import pytest
from PIL import Image

from camvr.data import build_objects, check_dialogues, load_dialogues
from tests.helpers import assert_refused, shared_data

PLACES = "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth fourteenth"
LEFT, RIGHT, MIDDLE = [0, 10, 20, 20], [80, 10, 20, 20], [40, 10, 20, 20]
PHOTOS = [
    [("kite", LEFT), ("dog", LEFT), ("dog", [0, 0, 1, 1])],
    [("cat", RIGHT), ("bus", [0, 0, 100, 50])],
    [("car", MIDDLE)],
    [],
]


@pytest.fixture
def album(tmp_path):
    nouns = sorted({noun for photo in PHOTOS for noun, _ in photo})
    content = {
        "images": [{"id": n, "file_name": f"{n}.png", "width": 100, "height": 50} for n in range(len(PHOTOS))],
        "categories": [{"id": n, "name": noun} for n, noun in enumerate(nouns)],
        "annotations": [
            {"image_id": n, "category_id": nouns.index(noun), "bbox": box}
            for n, photo in enumerate(PHOTOS)
            for noun, box in photo
        ],
    }
    (tmp_path / "boxes.json").write_text(json.dumps(content))
    for image in content["images"]:
        Image.new("RGB", (200, 100)).save(tmp_path / image["file_name"])
    return tmp_path / "boxes.json", tmp_path


def test_only_lone_objects_of_the_size_wanted_are_asked_about(album, tmp_path):
    report = build_objects(*album, tmp_path / "out.jsonl", min_photos=4)
    (dialogue,) = load_dialogues(tmp_path / "out.jsonl")
    for kind in ("named", "it"):
        assert {t.extra["object"]: (t.target, t.extra["box"]) for t in dialogue.turns if t.kind == kind} == {
            "kite": ("left", [0, 0.2, 0.2, 0.6]),
            "cat": ("right", [0.8, 0.2, 1, 0.6]),
            "car": ("", [0.4, 0.2, 0.6, 0.6]),
        }
    assert (report.counts["boxes_not_alone"], report.counts["boxes_of_other_sizes"]) == (2, 1)


def test_pointing_asks_about_every_class_with_all_of_its_boxes(album, tmp_path):
    build_objects(*album, tmp_path / "out.jsonl", pointing=True, rounds=20, part=(0, 0.5))
    dialogues = load_dialogues(tmp_path / "out.jsonl")
    assert [one.image_paths()[0].name for one in dialogues] == ["0.png", "1.png"] * 20
    boxes = {"kite": [[0, 0.2, 0.2, 0.6]], "dog": [[0, 0.2, 0.2, 0.6], [0, 0, 0.01, 0.02]]}
    kinds = defaultdict(list)
    for turn in (turn for dialogue in dialogues[::2] for turn in dialogue.turns if turn.probe):
        kinds[turn.kind].append(turn.extra.get("object"))
        wanted = [[0, 0, 1, 1]] if turn.kind == "whole" else boxes.get(turn.extra["object"], [])
        assert turn.extra["boxes"] == wanted and not turn.answers
        assert turn.kind != "it" or turn.extra["object"] not in turn.question
    assert Counter(kinds["named"]) == {"kite": 20, "dog": 20} and set(kinds["absent"]) == {"cat", "bus"}
    assert set(kinds["it"]) == set(boxes)


def test_a_seed_decides_the_file(album, tmp_path):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        build_objects(*album, tmp_path / name, presence=True, seed=seed)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes() != (tmp_path / "c").read_bytes()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--max_photos", 17], "from 1 to 16"),
        (["--min_area", 2, "--max_area", 25], "share of the photo"),
        (["--min_area", 0.5, "--max_area", 0.6], "no object is alone"),
        (["--part", 0, 80], "two shares of the photos"),
        (["--pointing", "--presence"], "dialogues of its own"),
        (["--pointing", "--part", 0.75, 1], "has no box"),
        (["--min_photos", 5], "has 4 usable photos"),
    ],
)
def test_bad_settings_are_refused(camvr, album, tmp_path, flags, cause):
    files = ("--annotations", album[0], "--images", album[1], "--out", tmp_path / "out.jsonl")
    assert_refused(camvr("data", "build", "objects", *files, *flags), cause)


def test_missing_and_cropped_photos_are_named(camvr, album, tmp_path):
    (tmp_path / "3.png").unlink()
    Image.new("RGB", (50, 50)).save(tmp_path / "2.png")
    build = ("data", "build", "objects", "--annotations", album[0], "--images", album[1], "--min_photos", 2)
    assert_refused(camvr(*build, "--out", tmp_path / "out.jsonl"), "3.png", "--skip_missing")
    result = camvr(*build, "--out", tmp_path / "out.jsonl", "--skip_missing", "--json")
    assert json.loads(result.out)["skipped"] == ["3.png", "2.png"]


def real(folder, split, **options):
    """The dialogues, and for each photo and class its published boxes, as shares."""
    coco, out = shared_data("coco_boxes"), folder / f"{split}.jsonl"
    build_objects(coco / f"instances_{split}.json", coco / split, out, presence=True, **options)
    raw = json.loads((coco / f"instances_{split}.json").read_text())
    images, nouns = ({item["id"]: item for item in raw[key]} for key in ("images", "categories"))
    boxes = defaultdict(list)
    for item in raw["annotations"]:
        (x, y, w, h), image = item["bbox"], images[item["image_id"]]
        box = [x / image["width"], y / image["height"], (x + w) / image["width"], (y + h) / image["height"]]
        boxes[image["file_name"], nouns[item["category_id"]]["name"]].append(box)
    return check_dialogues(out, decode_images=False).accept(), dict(boxes)


@pytest.mark.parametrize("options", [{}, {"min_photos": 12, "max_photos": 16, "undescribed": True, "rounds": 2}])
def test_real_questions_mean_the_box_and_the_photo_that_they_carry(tmp_path, options):
    dialogues, boxes = real(tmp_path, "test", **options)
    kinds = set()
    for dialogue in dialogues:
        shown = []
        for number, turn in enumerate(dialogue.turns, 1):
            shown += [(number, path.name) for path in turn.images]
            if not turn.probe:
                assert turn.kind == "photo" or not options
                continue
            kinds.add(turn.kind)
            if turn.kind == "by_content":
                cue = re.search(r"(?:with|had) the (?:pair of )?(.*?)(?: in it)?,", turn.question)[1].lower()
                (meant,) = [photo for photo in shown if (photo[1], cue) in boxes]
            elif turn.kind in ("by_place", "place_only"):
                (meant,) = [shown[n] for n, word in enumerate(PLACES.split()) if f"the {word} " in turn.question]
            else:
                meant = shown[-2 if turn.kind == "earlier_image" else -1]
            assert turn.depends_on[0] == turn.extra["shown_at"] == meant[0]
            if turn.kind == "place_only" or turn.target == "No.":
                assert "box" not in turn.extra and (meant[1], turn.extra.get("object")) not in boxes
                continue
            (box,) = boxes[meant[1], noun := turn.extra["object"]]
            assert ("box" in turn.extra) == (meant == shown[-1])
            assert turn.extra.get("box", turn.extra.get("earlier_box")) == pytest.approx(box, abs=0.005)
            assert noun in (dialogue.turns[turn.depends_on[1] - 1] if turn.kind == "it" else turn).question.lower()
            assert turn.target in ("", "Yes.", "left" if box[0] + box[2] < 1 else "right")
        assert options.get("min_photos", 3) <= len({name for _, name in shown}) == len(shown) <= 16
    assert len(kinds) == (6 if options else 7)


def test_a_blind_guesser_gets_chance(tmp_path):
    def answered(split):
        return [t for dialogue in real(tmp_path, split)[0] for t in dialogue.turns if t.probe and t.answers]

    train, test = answered("train"), answered("test")
    for kind in {turn.kind for turn in test}:
        first, second = Counter(turn.target for turn in test if turn.kind == kind).values()
        assert first == second
    for clue in (lambda turn: turn.extra["object"], lambda turn: turn.question):
        seen = Counter((clue(turn), turn.target) for turn in train)
        right = [max(turn.choices, key=lambda choice: seen[clue(turn), choice]) == turn.target for turn in test]
        assert sum(right) / len(right) == pytest.approx(0.5, abs=0.06)
