"""Samples dialogues, hides the systems, and writes the raters' page and the key."""

import base64
import hashlib
import json
import logging
import re
from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from random import Random
from typing import Any

from camvr.data import Prediction
from camvr.metrics.measured import none_asked
from camvr.metrics.runs import Results, require_same_turns
from camvr.plumbing.errors import InputError
from camvr.plumbing.files import require_new_file, staged
from camvr.plumbing.images import data_url
from camvr.plumbing.pages import render_page
from camvr.ratings.files import DIMENSIONS, FORMAT_VERSION, LABELS, SCALE, Key, Shown
from camvr.reports.samples import PictureFinder

_PICTURE_SIDE = 512

logger = logging.getLogger(__name__)


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


def _shown(row: Prediction) -> str:
    """A reply that failed is no answer to rate, and its words might give the system away."""
    return "" if row.reply_failure else row.prediction


def _blind(
    by_system: Mapping[str, Sequence[Prediction]], order: Sequence[str], finder: PictureFinder
) -> dict[str, Any]:
    """All but the answers come from the runs in their given order, and so say nothing of the shuffle."""
    turns = []
    in_view: Sequence[str] = ()
    for step, rows in enumerate(zip(*by_system.values(), strict=True)):
        in_view = next((row.image for row in rows if row.image), in_view)
        turns.append(
            {
                "turn": rows[0].turn,
                "question": next((row.question for row in rows if row.question), ""),
                "pictures": list(in_view),
                "answers": [_shown(by_system[name][step]) for name in order],
            }
        )
    names = list(dict.fromkeys(name for turn in turns for name in turn["pictures"]))
    return {
        "caption": next((rows[0].caption for rows in by_system.values() if rows[0].caption), ""),
        "pictures": [data_url(finder.open(name, _PICTURE_SIDE)) for name in names],
        "turns": [turn | {"pictures": [names.index(name) for name in turn["pictures"]]} for turn in turns],
    }


def _warn(name: str, run: Results, sampled: set[str]) -> None:
    if run.settings.get("history") == "gold":
        logger.warning(
            "Warning: %r was given the references as its earlier answers, but raters see its own. "
            "For fair ratings of coherence, evaluate with --history self.",
            name,
        )
    if failed := sum(bool(row.reply_failure) for row in run.predictions if row.dialogue_id in sampled):
        logger.warning("Warning: %r has no answer on %d of the sampled turns, which raters see as empty.", name, failed)
    own_name = re.compile(rf"(?<!\w){re.escape(name)}(?!\w)", re.IGNORECASE)
    telling = sum(bool(own_name.search(row.prediction)) for row in run.predictions if row.dialogue_id in sampled)
    if telling and len(name) > 2:
        logger.warning("Warning: %r says its own name in %d of its answers, which raters will see.", name, telling)


def _page(study: str, dialogues: list[dict[str, Any]], systems: int) -> str:
    script = files("camvr.ratings").joinpath("page.js").read_text(encoding="utf-8")
    content = {"format_version": FORMAT_VERSION, "study": study, "dialogues": dialogues}
    return render_page(
        "ratings/page.html",
        title="Rate the answers",
        content=content | {"labels": list(LABELS[:systems]), "dimensions": list(DIMENSIONS), "scale": SCALE},
        dimensions=DIMENSIONS,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def write_study(
    runs: Mapping[str, Results], page: Path, key: Path, *, count: int = 100, seed: int = 0, images: Path | None = None
) -> Key:
    """The seed and the dialogues' ids decide the sample, so a study with other systems can have the same one."""
    if not 2 <= len(runs) <= len(LABELS):
        raise InputError(f"A blind study takes 2 to {len(LABELS)} runs, not {len(runs)}.")
    if page.resolve() == key.resolve():
        raise InputError("--out and --key name the same file. Raters must not see the key, so give it its own.")
    require_new_file(page)
    require_new_file(key, "--key")
    require_same_turns(runs)
    if unasked := [name for name, run in runs.items() if none_asked(run.predictions)]:
        raise InputError(f"'{unasked[0]}' has no answers to rate: it is an evaluation of evidence alone.")
    dialogues = {name: run.dialogues() for name, run in runs.items()}
    ids = sorted(next(iter(dialogues.values())))
    finder = PictureFinder([run.folder for run in runs.values()], images)
    # Seeded by what a rater does not hold, so that guessing the seed does not undo the shuffle.
    answers = {name: [row.prediction for one in ids for row in own[one]] for name, own in dialogues.items()}
    shuffler, shown, blind = Random(_digest([seed, answers])), [], []
    for one in Random(seed).sample(ids, min(count, len(ids))):
        order = shuffler.sample(list(runs), len(runs))
        blind.append(_blind({name: own[one] for name, own in dialogues.items()}, order, finder))
        shown.append(Shown(one, [turn["turn"] for turn in blind[-1]["turns"]], order))
    for name, run in runs.items():
        _warn(name, run, {one.id for one in shown})
    systems = {name: run.settings for name, run in runs.items()}
    made = Key(f"study-{_digest(blind)[:12]}", seed, next(iter(runs)), systems, shown)
    with staged(page) as scratch:  # a page without its key would waste the raters' work
        scratch.write_text(_page(made.study, blind, len(runs)), encoding="utf-8")
        made.save(key)
    return made
