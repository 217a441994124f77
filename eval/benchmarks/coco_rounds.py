"""Writes search dialogues about COCO photos: a photo's first caption is round 0, and its next four are rounds 1 to 4.

python -m eval.benchmarks.coco_rounds captions_val2017.json coco.json
camvr eval-search --data coco.json --images val2017 --out runs/coco --k 1 --method joined,mean
"""

import argparse
from pathlib import Path
from typing import Any

from camvr.plumbing.files import read_json, require_new_file, write_json

CAPTIONS = 5


def caption_rounds(annotations: Path) -> list[dict[str, Any]]:
    content = read_json(annotations)
    captions: dict[int, list[str]] = {}
    for entry in content["annotations"]:
        captions.setdefault(entry["image_id"], []).append(entry["caption"].strip())
    return [{"img": image["file_name"], "dialog": captions[image["id"]][:CAPTIONS]} for image in content["images"]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("annotations", type=Path)
    parser.add_argument("out", type=Path)
    args = parser.parse_args()
    require_new_file(args.out, "the output")
    write_json(args.out, caption_rounds(args.annotations))


if __name__ == "__main__":
    main()
