"""What the probes share: their options, the model, means with intervals, and the file of results."""

import argparse
import json
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

from camvr.cli.options import add_model_options, positive
from camvr.data import Dialogue, Prediction
from camvr.dialogue.loading import load_model
from camvr.evaluation import Context, predict_turns
from camvr.metrics.intervals import SHARE, UNBOUNDED, Bounds, Summary, interval
from camvr.plumbing.errors import InputError
from camvr.plumbing.files import require_new_file, write_json

Row = dict[str, Any]  # one item, with at least its "id" and its "dialogue"


def mean(rows: Sequence[Row], key: str, bounds: Bounds = UNBOUNDED) -> Summary | None:
    return interval([row["dialogue"] for row in rows], [float(row[key]) for row in rows], bounds)


def share(rows: Sequence[Row], key: str = "right") -> Summary | None:
    return mean(rows, key, SHARE)


def grouped(rows: Sequence[Row], key: str) -> dict[str, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row[key]].append(row)
    return {str(name): groups[name] for name in sorted(groups)}


def difference(rows: Sequence[Row], baseline: Sequence[Row], key: str) -> Summary | None:
    """Paired: each row minus the baseline's row with the same id."""
    others = {row["id"]: row[key] for row in baseline}
    return mean([row | {key: float(row[key]) - float(others[row["id"]])} for row in rows], key)


def make_parser(description: str | None, *, max_new_tokens: int | None = None) -> argparse.ArgumentParser:
    """A probe that decodes gives `max_new_tokens`, and has splits."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
    )
    add_model_options(parser)
    parser.add_argument("--context", help="as for camvr eval (default: as the model chats)")
    parser.add_argument("--feature_cache", type=Path, help="a folder that keeps encoded images between runs")
    parser.add_argument("--out", type=Path, required=True, help="a new JSON file, for the scores and every item")
    if max_new_tokens:
        parser.add_argument("--split", choices=["dev", "test"], required=True, help="tune on dev alone")
        parser.add_argument("--batch_size", type=positive, default=16, help="in turns (default: %(default)s)")
        parser.add_argument("--max_new_tokens", type=positive, default=max_new_tokens, help="(default: %(default)s)")
    return parser


class Subject:
    """The model under test, in its context."""

    def __init__(self, args: argparse.Namespace) -> None:
        require_new_file(args.out)
        self.args, self.started = args, time.monotonic()
        self.model = load_model(args.model, backbone=args.backbone, dtype=args.dtype, memory=args.context == "memory")
        self.context = Context(args.context) if args.context else Context.of(self.model.config)
        if args.feature_cache:
            self.model.features.cache(args.feature_cache)

    def answer(self, dialogues: Sequence[Dialogue], steps: Sequence[Sequence[int]]) -> list[Prediction]:
        """The turns `steps[i]` of each `dialogues[i]`, in order. The others are only remembered."""
        size, rows = self.args.batch_size, []
        options = {"max_new_tokens": self.args.max_new_tokens, "batch_size": size}
        # Two batches of dialogues at a time: every state that waits holds its pictures.
        for start in tqdm(range(0, len(dialogues), 2 * size), desc="Answering"):
            own = dict(enumerate(steps[start : start + 2 * size], start))
            items = predict_turns(self.model, dialogues, own, context=self.context, **options)
            rows += [item.prediction for item in sorted(items, key=lambda x: (x.index_in_data, x.prediction.turn))]
        return rows

    def report(self, scores: dict[str, Any], rows: Sequence[Row]) -> None:
        """Print the scores, and write them with the items."""
        run = {key: str(value) if isinstance(value, Path) else value for key, value in vars(self.args).items()}
        run |= {"model_id": self.model.fingerprint(), "context": self.context.name}
        run["seconds"] = round(time.monotonic() - self.started)
        write_json(self.args.out, {"run": run, "scores": scores, "items": rows})
        print(json.dumps(scores, indent=2))


def run_script(main: Callable[[], None]) -> None:
    try:
        main()
    except InputError as error:
        sys.exit(f"Error: {error}")
