"""The dialogues that a report shows, with their pictures and focus maps, within limits that keep the page small."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from camvr.data import Prediction
from camvr.metrics import is_correct
from camvr.metrics.measured import scorable
from camvr.metrics.runs import Results
from camvr.plumbing.errors import InputError
from camvr.plumbing.images import data_url, thumbnail

SAMPLE_DIALOGUES = 24  # the first ones in the data, so never a flattering choice
MAX_TURNS = 40
MAX_CHARACTERS = 600

_PICTURE_SIDE = 224
_PICTURE_BYTES = 4_000_000  # for the whole page
_FOCUS_WIDTH = 96
_TALK_SIDE = 400

_MAX_GRID = 32
_SHADES = 32  # few, so that a map compresses to some hundred bytes
_DARKEST = 0.8


class PictureFinder:
    """A relative path starts where the evaluation was run: usually above its folder, or here."""

    def __init__(self, folders: Iterable[Path], moved_to: Path | None = None) -> None:
        if moved_to and not moved_to.is_dir():
            raise InputError(f"{moved_to}: is not a folder. Give --images the folder that holds the pictures.")
        self.moved_to = moved_to
        self.starts = [*(start for folder in folders for start in (folder, *folder.resolve().parents)), Path()]

    def _candidates(self, path: Path) -> Iterator[Path]:
        if self.moved_to:
            yield from (self.moved_to.joinpath(*path.parts[cut:]) for cut in range(bool(path.anchor), len(path.parts)))
        yield from (start / path for start in self.starts)

    def open(self, name: str, side: int) -> Image.Image:
        try:
            found = next(filter(Path.is_file, self._candidates(Path(name).expanduser())))
        except (StopIteration, OSError, RuntimeError) as error:  # the name may be no path at all
            raise InputError(f"The picture {name!r:.200} was not found. Give its folder as --images.") from error
        return thumbnail(found, side)


def focus_veil(focus: np.ndarray) -> str:
    """A data URL: black, and the less transparent the lower the map is within its own range."""
    darkness = _DARKEST * (focus.max() - focus) / max(np.ptp(focus), 1e-3)
    height, width = (min(side, _MAX_GRID) for side in focus.shape)
    small = np.asarray(Image.fromarray(darkness.astype(np.float32)).resize((width, height), Image.Resampling.BOX))
    alpha = Image.fromarray((np.nan_to_num(small * _SHADES).round() * 255 / _SHADES).astype(np.uint8))
    return data_url(Image.merge("LA", (Image.new("L", alpha.size), alpha)), "PNG", optimize=True)


def _span(focus: np.ndarray) -> str:
    return f"{focus.min():.3f} to {focus.max():.3f}"


def said(question: str, answer: str, focus: np.ndarray, recalled: Iterable[tuple[int, str, str]]) -> dict[str, Any]:
    """One turn of a `Talk`."""
    return {
        "question": question,
        "answer": answer,
        "veil": focus_veil(focus),
        "span": _span(focus),
        "recalled": [f"turn {turn}, {speaker}: {text}" for turn, speaker, text in recalled],
    }


@dataclass(frozen=True)
class Talk:
    """A conversation about one photo, as a report shows it. It holds only what JSON can."""

    about: str
    photo: str  # a data URL
    size: Sequence[int]
    turns: Sequence[dict[str, Any]]

    @classmethod
    def of(cls, about: str, photo: Path, turns: Sequence[dict[str, Any]]) -> "Talk":
        small = thumbnail(photo, _TALK_SIDE)
        return cls(about, data_url(small), small.size, turns)


class Picture(NamedTuple):
    url: str
    size: tuple[int, int]


@dataclass
class Gallery:
    """Encodes each picture once, until the page's allowance is spent."""

    finder: PictureFinder

    def __post_init__(self) -> None:
        self.found: dict[str, Picture | str] = {}
        self.backdrops: dict[str, int] = {}  # under focus maps; each is one CSS class, however many maps lie on it
        self.spent = 0

    def get(self, name: str) -> Picture | str:
        """The picture, or the reason that there is none."""
        if name not in self.found:
            self.found[name] = self._encode(name)
        if isinstance(picture := self.found[name], Picture):
            self.spent += len(picture.url)
        return picture if self.spent <= _PICTURE_BYTES else "A picture is left out, to keep this page small."

    def _encode(self, name: str) -> Picture | str:
        try:
            picture = self.finder.open(name, _PICTURE_SIDE)
        except InputError as error:
            return str(error)
        return Picture(data_url(picture), picture.size)

    def backdrop(self, picture: Picture) -> int:
        return self.backdrops.setdefault(picture.url, len(self.backdrops))


def _clip(text: str) -> str:
    return text if len(text) <= MAX_CHARACTERS else text[:MAX_CHARACTERS] + "…"


def _focus_view(focus: Any, in_view: Picture | str, gallery: Gallery) -> dict[str, Any] | None:
    if focus is None or not isinstance(in_view, Picture):
        return None
    width, height = (max(1, round(side * _FOCUS_WIDTH / max(in_view.size))) for side in in_view.size)
    span = _span(focus)
    return {"url": focus_veil(focus), "on": gallery.backdrop(in_view), "width": width, "height": height, "span": span}


def _evidence(row: Prediction) -> str:
    if not row.evidence_shares:
        return ""
    each = (f"turn {turn}: {share:.0%}" for turn, share in zip(row.depends_on, row.evidence_shares, strict=False))
    return _clip(f"evidence {fmean(row.evidence_shares):.0%} ({', '.join(each)})")


def _sample(
    by_run: Sequence[Sequence[Prediction]], maps: Sequence[Mapping[int, Any]], gallery: Gallery, *, marks: bool
) -> dict[str, Any]:
    turns = []
    names: Sequence[str] = ()
    in_view: Picture | str = ""
    for rows in islice(zip(*by_run, strict=True), MAX_TURNS):
        now = next((row.image for row in rows if row.image), names)
        arrived = [gallery.get(name) for name in now] if now != names else []
        names, in_view = now, arrived[0] if arrived else in_view
        answers = [
            {
                "text": _clip(row.prediction),
                "right": is_correct(row) if marks and scorable([row]) else None,
                "failure": row.reply_failure,
                "evidence": _evidence(row),
                "past_tokens": row.past_tokens,
                "focus": _focus_view(own.get(row.turn), in_view, gallery),
            }
            for row, own in zip(rows, maps, strict=True)
        ]
        first = rows[0]
        texts = {"question": _clip(first.question), "reference": _clip(" | ".join(dict.fromkeys(first.references)))}
        turns.append({"row": first, "pictures": arrived, "answers": answers, **texts})
    tallies = [[is_correct(row) for row in scorable(rows) if marks] for rows in by_run]
    return {
        "id": _clip(by_run[0][0].dialogue_id),
        "caption": _clip(by_run[0][0].caption or ""),
        "turns": turns,
        "left_out": len(by_run[0]) - len(turns),
        "tallies": [f"{sum(tally)}/{len(tally)}" for tally in tallies if tally],
    }


def sample_dialogues(runs: Sequence[Results], gallery: Gallery, *, marks: bool) -> list[dict[str, Any]]:
    """With `marks`, each answer says whether accuracy counts it as right."""
    dialogues = [run.dialogues() for run in runs]
    return [
        _sample(
            [own[key] for own in dialogues],
            [run.focus(list(own).index(key)) for run, own in zip(runs, dialogues, strict=True)],
            gallery,
            marks=marks,
        )
        for key in islice(dialogues[0], SAMPLE_DIALOGUES)
    ]
