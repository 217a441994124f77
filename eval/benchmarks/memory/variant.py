"""Copies a checkpoint of spans with settings changed that need no new weights, for ablations without training.

python -m eval.benchmarks.memory.variant --model M --out runs/16-slots memory_slots=16
"""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from camvr import CamvrModel, InputError
from camvr.files import require_new_file
from eval.benchmarks.memory import running

SETTINGS = ("use_focus", "memory_slots", "recall_spans", "focus_grid")


def vary(model: CamvrModel, **changes: Any) -> CamvrModel:
    """It shares the backbone, and has a copy of those of the modules' weights that it still needs."""
    variant = CamvrModel(model.backbone, replace(model.config, **changes))
    if variant.adapter and model.adapter:
        weights = model.adapter.state_dict()
        variant.adapter.load_state_dict({name: weights[name] for name in variant.adapter.state_dict()})
    return variant


def main(words: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", required=True)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("changes", nargs="+", metavar="KEY=VALUE", help=", ".join(SETTINGS))
    args = parser.parse_args(words)
    changes = {}
    for word in args.changes:
        key, _, value = word.partition("=")
        if key not in SETTINGS or not value:
            raise InputError(f"'{word}' is not a setting. Write KEY=VALUE, and change only {', '.join(SETTINGS)}.")
        changes[key] = value
    require_new_file(args.out, "--out")
    model = CamvrModel.from_pretrained(args.model)
    if not (model.config.holds_spans and model.config.use_focus):
        raise InputError(f"{args.model}: lacks spans or the focus. Give a checkpoint that has both.")
    vary(model, **changes).save_pretrained(args.out)


if __name__ == "__main__":
    running.run_script(main)
