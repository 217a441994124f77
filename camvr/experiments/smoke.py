"""The same sweep on tiny random models and stand-in data: it tries every step, and downloads nothing."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from camvr.backbones import tiny
from camvr.data import MtifSettings, build_aokvqa, build_mtif, build_visdial
from camvr.dialogue.config import AUTO
from camvr.evaluation import Context
from camvr.experiments.plan import KNOWN_FILES
from camvr.experiments.sweep import Row, Sweep, eval_settings, recipe_of
from camvr.plumbing.errors import InputError
from camvr.plumbing.files import staged, write_json
from camvr.training.recipe import parse_sources

# The stand-in data.
_COLORS = ("red", "green", "blue", "black")
_ROUNDS = ("what color is it", "is it a circle", "is it a square", "what is my object")
_REPLIES = ("it is red", "it is a circle", "not a square", "a blue shape")
_IMAGE_IDS = {"train": (1, 2), "val": (3, 4)}
_MTIF = MtifSettings(dialogues=8, val_dialogues=2, test_dialogues=2, min_turns=4, max_turns=4, kinds=["reference"])

# The tiny sweep.
_NEED_DOWNLOADS = ("ccs", "spice")
# Chosen by name, since even a model's configuration would be a download.
_FAMILIES = ("instructblip", "qwen-vl-chat", "qwen-vl", "qwen2-vl", "qwen2.5-vl", "qwen3-vl")
_BRIEF = {
    "max_steps": 2,
    "global_batch_size": None,
    "per_device_train_batch_size": 1,
    "gradient_accumulation_steps": 1,
    "save_steps": 1,
    "logging_steps": 1,
    "report_to": "none",
    "max_length": None,
    "feature_cache": None,
}
_ON_CPU = {"use_cpu": True, "bf16": False, "fp16": False, "tf32": None, "dtype": "auto", "attn_implementation": None}
_NEW_TOKENS = 3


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
    """A few dialogues under the names of `KNOWN_FILES`, from the real builders. The same bytes every time."""
    with staged(out) as folder:
        for split in _IMAGE_IDS:
            _visdial(folder, split)
            _aokvqa(folder, split)
        build_mtif(folder / "mtif", _MTIF)


def _tiny(name: str) -> str:
    if name.startswith(tiny.PREFIX):
        return name
    return tiny.PREFIX + next((family for family in _FAMILIES if family in name.lower()), "llava")


def _known_file(name: str, otherwise: str) -> str:
    return name if name in KNOWN_FILES else otherwise


def _shrink_recipe(values: dict[str, Any], gpus: int) -> dict[str, Any]:
    recipe = recipe_of(values)
    sources = [replace(one, path=_known_file(one.path, "mtif/train.jsonl")) for one in parse_sources(recipe.train_data)]
    return {
        **values,
        **_BRIEF,
        **({} if torch.cuda.is_available() else _ON_CPU),
        "eval_steps": 1 if recipe.trainer.get("eval_steps") else None,
        "deepspeed": values.get("deepspeed") if gpus > 1 else None,
        "backbone": _tiny(recipe.backbone),
        "init_from": None,
        "memory_from": None,
        "text_encoder": AUTO,
        "picture_encoder": recipe.model.picture_encoder and AUTO,
        "train_data": list(map(asdict, sources)),
        "val_data": recipe.val_data and _known_file(recipe.val_data, "mtif/val.jsonl"),
    }


def _shrink_row(row: Row, gpus: int) -> Row:
    kept = {key: value for key, value in row.eval.items() if key not in ("endpoint", "backbone", "max_new_tokens")}
    if kept.get("context") == "retrieval":
        kept["text_encoder"] = "tiny:sentences"
    if not row.model:
        return replace(row, train=_shrink_recipe(row.train, gpus), eval=kept)
    if Context(kept.get("context") or "full").uses_memory:  # a plain backbone stands in for the checkpoint
        kept |= {"context": "none", "recall_tokens": None}
    return replace(row, model=_tiny(row.model), eval=kept)


def _shrink_test(test: dict[str, Any]) -> dict[str, Any]:
    settings = eval_settings(test)
    return test | {
        "data": _known_file(settings.data, f"{settings.task}_val.jsonl" if settings.task else "mtif/test.jsonl"),
        "metrics": [name for name in settings.metrics if name not in _NEED_DOWNLOADS] or ["acc"],
        "max_new_tokens": _NEW_TOKENS,
    }


def shrink(sweep: Sweep, gpus: int) -> Sweep:
    """What tells the rows apart stays: the modules and their sizes, what trains, and the context."""
    left_out = [column for column in sweep.columns if str(column.metric).partition("_")[0] in _NEED_DOWNLOADS]
    columns = [column for column in sweep.columns if column not in left_out]
    if not columns:
        raise InputError(f"{sweep.path}: every column needs a download, and --smoke makes none. Add a column of acc.")
    notes = ["SMOKE RUN: tiny random models, two training steps and stand-in data. These numbers mean nothing."]
    if left_out:
        notes.append(f"Left out, as they need downloads: {'; '.join(column.name for column in left_out)}.")
    tests = {name: test for name, test in sweep.tests.items() if any(column.test == name for column in columns)}
    return replace(
        sweep,
        notes=[*notes, *sweep.notes],
        rows=[_shrink_row(row, gpus) for row in sweep.rows],
        columns=columns,
        tests={name: _shrink_test(test) for name, test in tests.items()},
        cost=replace(sweep.cost, turns=3, new_tokens=_NEW_TOKENS, repeats=2, warmup=1),
        is_smoke=True,
    )
