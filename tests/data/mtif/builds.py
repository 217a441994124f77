"""Builds for the tests, and the COCO instances file that the photo builds use."""

import json
from functools import cache
from itertools import accumulate
from random import Random

from PIL import Image

from camvr.data import MtifSettings, build_mtif
from camvr.plumbing.files import scratch_folder

SPLITS = ("train", "val", "test")
CATEGORIES = ("person", "dog", "bench", "wine glass", "skis", "knife", "teddy bear")


def write_coco(folder, photos):
    """`photos` holds, for each photo of 200 by 100 pixels, its objects as (category, bbox) or with iscrowd too."""
    (folder / "photos").mkdir(parents=True)
    images, annotations = [], []
    for number, objects in enumerate(photos, 1):
        images.append({"id": number, "file_name": f"{number}.jpg", "width": 200, "height": 100})
        Image.new("RGB", (200, 100)).save(folder / "photos" / f"{number}.jpg")
        for category, box, *crowd in objects:
            ids = {"image_id": number, "category_id": CATEGORIES.index(category)}
            annotations.append({**ids, "bbox": box, "iscrowd": int(any(crowd))})
    categories = [{"id": index, "name": name} for index, name in enumerate(CATEGORIES)]
    content = {"images": images, "annotations": annotations, "categories": categories}
    (folder / "instances.json").write_text(json.dumps(content))
    return {"annotations": folder / "instances.json", "images": folder / "photos"}


def random_photos(count):
    rng = Random(0)

    def box():
        return [rng.uniform(0, 160), rng.uniform(0, 70), rng.uniform(10, 40), rng.uniform(8, 30)]

    return [[(rng.choice(CATEGORIES), box()) for _ in range(rng.randint(2, 8))] for _ in range(count)]


@cache
def built(source):
    """The folder of a build on "drawn" scenes, without their pictures, or on "photos"."""
    folder = scratch_folder()
    if source == "photos":
        settings = MtifSettings(dialogues=200, max_turns=60, **write_coco(folder, random_photos(120)))
    else:
        settings = MtifSettings(dialogues=800, val_dialogues=300, test_dialogues=60, render=False)
    build_mtif(folder / "mtif", settings)
    return folder / "mtif"


def lines(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


@cache
def records(folder, *splits):
    """Each dialogue's turns, with their `steps` and the number of the scene in `view`; and its scenes."""
    found = []
    for name in (f"{split}.jsonl" for split in splits or SPLITS):
        for dialogue, program in zip(lines(folder / name), lines(folder / "programs" / name), strict=True):
            assert dialogue["id"] == program["id"]
            shown = accumulate(int("image" in turn) for turn in dialogue["turns"])
            parts = zip(dialogue["turns"], program["turns"], shown, strict=True)
            found.append(([turn | {"steps": steps, "view": n - 1} for turn, steps, n in parts], program["scenes"]))
    return found


def all_turns(folder, *splits):
    return [turn for turns, _ in records(folder, *splits) for turn in turns]
