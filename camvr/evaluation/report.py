"""One self-contained HTML page: the scores, and sample dialogues with their focus maps."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from PIL import Image
from torch import Tensor

from camvr.data import Dialogue
from camvr.data.pages import data_url, render_page, thumbnail
from camvr.evaluation.results import Results
from camvr.evaluation.settings import SAMPLE_DIALOGUES
from camvr.files import write_text
from camvr.metrics import is_correct
from camvr.metrics.table import score_table

_THUMBNAIL_SIDE = 128


def _focus_view(picture: Image.Image, focus: Tensor) -> dict[str, Any]:
    """The picture, darkened where the map is low. Its range is stretched to be visible, so the page states it."""
    low, high = focus.min().item(), focus.max().item()
    brightness = 1 - 0.8 * (high - focus) / max(high - low, 1e-3)
    mask = Image.fromarray((255 * brightness).byte().numpy()).resize(picture.size, Image.Resampling.BILINEAR)
    return {"url": data_url(Image.composite(picture, Image.new("RGB", picture.size), mask)), "low": low, "high": high}


def _sample(index: int, dialogue: Dialogue, runs: Mapping[str, Results]) -> dict[str, Any]:
    focus = next(iter(runs.values())).focus(index)
    by_run = [{row.turn: row for row in run.predictions if row.dialogue_id == dialogue.id} for run in runs.values()]
    turns = []
    in_view: list[Image.Image] = []
    for number, turn in enumerate(dialogue.turns, start=1):
        arrived = [thumbnail(path, _THUMBNAIL_SIDE) for path in turn.images]
        in_view = arrived or in_view
        answers = [rows[number] for rows in by_run]
        turns.append(
            {
                "turn": turn,
                "images": [data_url(picture) for picture in arrived],
                "answers": [(row.prediction, is_correct(row) if row.references else None) for row in answers],
                "focus": _focus_view(in_view[0], focus[number]) if number in focus else None,
            }
        )
    return {"dialogue": dialogue, "turns": turns, "has_focus": bool(focus)}


def write_report(
    path: Path, title: str, dialogues: Sequence[Dialogue], runs: Mapping[str, Results], notes: Sequence[str] = ()
) -> None:
    """`runs` are evaluations of the same dialogues, by context. The focus maps are the first one's."""
    scores = {name: run.scores for name, run in runs.items()}
    first = next(iter(scores.values()))
    page = render_page(
        "evaluation/report.html",
        title=title,
        notes=notes,
        contexts=list(runs),
        by_turn=score_table(scores),
        by_kind=score_table(scores, "by_kind"),
        unscored=first["unscored_turns"],
        run=first["run"] | {"context": ", ".join(runs)},
        samples=[_sample(index, dialogue, runs) for index, dialogue in enumerate(dialogues[:SAMPLE_DIALOGUES])],
    )
    write_text(path, page)
