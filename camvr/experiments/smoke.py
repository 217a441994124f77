"""The same sweep on tiny random models and stand-in data: it tries every step, and downloads nothing."""

from dataclasses import asdict, replace
from typing import Any

import torch

from camvr.backbones import tiny
from camvr.dialogue.config import AUTO
from camvr.errors import InputError
from camvr.evaluation import Context
from camvr.experiments.entries import Row
from camvr.experiments.inputs import KNOWN_FILES
from camvr.experiments.sweep import Sweep, eval_settings, recipe_of
from camvr.training.sources import parse_sources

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


def _tiny(name: str) -> str:
    if name.startswith(tiny.PREFIX):
        return name
    return tiny.PREFIX + next((family for family in _FAMILIES if family in name.lower()), "llava")


def _stand_in(name: str, otherwise: str) -> str:
    return name if name in KNOWN_FILES else otherwise


def _shrink_recipe(values: dict[str, Any], gpus: int) -> dict[str, Any]:
    recipe = recipe_of(values)
    sources = [replace(one, path=_stand_in(one.path, "mtif/train.jsonl")) for one in parse_sources(recipe.train_data)]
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
        "val_data": recipe.val_data and _stand_in(recipe.val_data, "mtif/val.jsonl"),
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
        "data": _stand_in(settings.data, f"{settings.task}_val.jsonl" if settings.task else "mtif/test.jsonl"),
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
