"""A conversation about one photo, as a report shows it. It holds only what JSON can."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from camvr.data.pages import data_url, thumbnail
from camvr.reports.pictures import focus_veil

_SIDE = 400


def said(question: str, answer: str, focus: np.ndarray, recalled: Iterable[tuple[int, str, str]]) -> dict[str, Any]:
    return {
        "question": question,
        "answer": answer,
        "veil": focus_veil(focus),
        "span": f"{focus.min():.3f} to {focus.max():.3f}",
        "recalled": [f"turn {turn}, {speaker}: {text}" for turn, speaker, text in recalled],
    }


@dataclass(frozen=True)
class Talk:
    about: str
    photo: str  # a data URL
    size: Sequence[int]
    turns: Sequence[dict[str, Any]]

    @classmethod
    def of(cls, about: str, photo: Path, turns: Sequence[dict[str, Any]]) -> "Talk":
        small = thumbnail(photo, _SIDE)
        return cls(about, data_url(small), small.size, turns)
