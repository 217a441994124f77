"""Slices of the real annotations, with noise pictures in the published folders."""

import json
import zlib

import numpy as np
from PIL import Image

from tests.helpers import shared_data

QUERIES = 4


def load(path):
    return json.loads(path.read_text())


def save(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value))
    return path


def draw(path, size=(24, 12)):
    path.parent.mkdir(parents=True, exist_ok=True)
    pixels = np.random.default_rng(zlib.crc32(path.stem.encode())).integers(256, size=(3, 3, 3), dtype=np.uint8)
    Image.fromarray(pixels).resize(size, Image.Resampling.NEAREST).save(path)


def circo(root, split="val"):
    rows = load(shared_data("circo") / f"annotations/{split}.json")[:QUERIES]
    ids = sorted(
        {*range(1, 56), *(one for row in rows for one in (row["reference_img_id"], *row.get("gt_img_ids", ())))}
    )
    listed = [{"id": one, "file_name": f"{one:012d}.jpg"} for one in ids]
    save(root / "COCO2017_unlabeled/annotations/image_info_unlabeled2017.json", {"images": listed})
    for one in listed:
        draw(root / "COCO2017_unlabeled/unlabeled2017" / one["file_name"])
    return save(root / f"annotations/{split}.json", rows)


def cirr(root, split="val", annotations=".", pictures="img_raw"):
    rows = load(shared_data("cirr") / f"captions/cap.rc2.{split}.json")[:QUERIES]
    paths = load(shared_data("cirr") / f"image_splits/split.rc2.{split}.json")
    paths = {name: paths[name] for name in [*list(paths)[:55], *(n for row in rows for n in row["img_set"]["members"])]}
    save(root / annotations / f"image_splits/split.rc2.{split}.json", paths)
    for path in paths.values():
        draw(root / pictures / path)
    return save(root / annotations / f"captions/cap.rc2.{split}.json", rows)


def fashioniq(root):
    for category, suffix in (("dress", "png"), ("shirt", "jpg"), ("toptee", "png")):
        rows = load(shared_data("fashioniq") / f"captions/cap.{category}.val.json")[:QUERIES]
        names = load(shared_data("fashioniq") / f"image_splits/split.{category}.val.json")[:12]
        names = sorted({*names, *(row[key] for row in rows for key in ("candidate", "target"))})
        save(root / f"captions/cap.{category}.val.json", rows)
        save(root / f"image_splits/split.{category}.val.json", names)
        for name in names:
            draw(root / f"images/{name}.{suffix}")
    return root


def genecis(root):
    for task in ("focus_attribute", "change_attribute", "focus_object", "change_object"):
        rows = load(shared_data("genecis") / f"{task}.json")[:1]
        save(root / f"genecis/{task}.json", rows)
        for number, entry in enumerate([rows[0]["reference"], rows[0]["target"], *rows[0]["gallery"]]):
            if "val_image_id" in entry:
                draw(root / f"val2017/{entry['val_image_id']:012d}.jpg")
            else:
                draw(root / ("VG_100K", "VG_100K_2")[number % 2] / f"{entry['image_id']}.jpg", (800, 600))
    return root
