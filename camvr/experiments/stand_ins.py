"""A few generated dialogues under the names of the real data sets, made by the real builders."""

from pathlib import Path

import numpy as np
from PIL import Image

from camvr.data import MtifSettings, build_aokvqa, build_mtif, build_visdial
from camvr.files import staged, write_json

_COLORS = ("red", "green", "blue", "black")
_ROUNDS = ("what color is it", "is it a circle", "is it a square", "what is my object")
_REPLIES = ("it is red", "it is a circle", "not a square", "a blue shape")
_IMAGE_IDS = {"train": (1, 2), "val": (3, 4)}
_MTIF = MtifSettings(dialogues=8, val_dialogues=2, test_dialogues=2, min_turns=4, max_turns=4, kinds=["reference"])


def _picture(path: Path, seed: int) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.random.default_rng(seed).integers(256, size=(24, 32, 3), dtype=np.uint8)).save(path)


def _visdial(folder: Path, split: str) -> None:
    prefix = {"train": "train2014/COCO_train2014", "val": "VisualDialog_val2018/VisualDialog_val2018"}[split]
    dialogs, options = [], list(range(len(_REPLIES)))
    for image_id in _IMAGE_IDS[split]:
        _picture(folder / "images" / f"{prefix}_{image_id:012d}.jpg", image_id)
        answers = [(image_id + question) % len(_REPLIES) for question in range(len(_ROUNDS))]
        rounds = [
            {"question": question, "answer": answer, "answer_options": options, "gt_index": answer}
            for question, answer in enumerate(answers)
        ]
        dialogs.append({"image_id": image_id, "caption": "a shape", "dialog": rounds})
    annotations = folder / "annotations" / f"visdial_{split}.json"
    write_json(annotations, {"split": split, "data": {"questions": _ROUNDS, "answers": _REPLIES, "dialogs": dialogs}})
    build_visdial(annotations, folder / "images", folder / f"visdial_{split}.jsonl")


def _aokvqa(folder: Path, split: str) -> None:
    questions = []
    for image_id in _IMAGE_IDS[split]:
        _picture(folder / "images" / f"{split}2017" / f"{image_id:012d}.jpg", image_id)
        right = image_id % len(_COLORS)
        question = {"split": split, "image_id": image_id, "question_id": f"q{image_id}", "question": "What color?"}
        answers = {"choices": _COLORS, "correct_choice_idx": right, "direct_answers": [_COLORS[right]] * 10}
        questions.append(question | answers | {"difficult_direct_answer": False, "rationales": ["The paint shows."]})
    write_json(annotations := folder / "annotations" / f"aokvqa_{split}.json", questions)
    build_aokvqa(annotations, folder / "images", folder / f"aokvqa_{split}.jsonl")


def write_stand_ins(out: Path) -> None:
    """The same bytes every time."""
    with staged(out) as folder:
        for split in _IMAGE_IDS:
            _visdial(folder, split)
            _aokvqa(folder, split)
        build_mtif(folder / "mtif", _MTIF)
