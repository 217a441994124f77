"""A page of a file's dialogues with their pictures, as camvr reads them."""

import logging
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from random import Random
from typing import Any

from PIL import Image, ImageDraw

from camvr.data.formats.dialogues import Dialogue, Turn, boxes_of, has_boxes
from camvr.data.readers.image_store import ImageStore, download_image
from camvr.data.readers.scan import Entry, scan_dialogues
from camvr.plumbing.errors import InputError
from camvr.plumbing.files import StrPath, write_text
from camvr.plumbing.images import data_url, is_url, thumbnail
from camvr.plumbing.pages import render_page

_PICTURE_SIDE, _BOXED_SIDE = 280, 110
_MARK = b"<title>camvr data: "

logger = logging.getLogger(__name__)


def _pick(entries: Iterable[Entry], count: int, seed: int | None) -> list[Entry]:
    if seed is None:
        return list(islice(entries, count))
    every = list(entries)
    return [every[index] for index in sorted(Random(seed).sample(range(len(every)), min(count, len(every))))]


def _boxed(picture: Image.Image, turn: Turn) -> str | None:
    try:
        boxes = boxes_of(turn) if has_boxes(turn) else []
    except InputError:  # a user's own key of that name may hold anything
        return None
    small = thumbnail(picture, _BOXED_SIDE)
    for box in boxes:
        corners = [share * side for share, side in zip(box, small.size * 2, strict=True)]
        ImageDraw.Draw(small).rectangle(corners, outline="black", width=2)
    return data_url(small) if boxes else None


def _turns(dialogue: Dialogue, store: ImageStore, fetch_urls: bool) -> list[dict[str, Any]]:
    rows = []
    in_view: list[Image.Image] = []
    for turn in dialogue.turns:
        arrived, faults = [], []
        for image in turn.images:
            try:
                if is_fetched := fetch_urls and is_url(image):
                    download_image(image, store.download_path(image))
                arrived.append(thumbnail(store.download_path(image) if is_fetched else image, _PICTURE_SIDE))
            except InputError as error:
                faults.append(str(error))
        shown = arrived if turn.images else in_view
        in_view = in_view if turn.probe else shown
        box = _boxed(shown[0], turn) if shown else None
        rows.append({"turn": turn, "images": list(map(data_url, arrived)), "faults": faults, "box": box})
    return rows


def show_dialogues(
    path: StrPath,
    out: StrPath,
    *,
    count: int = 20,
    seed: int | None = None,
    images: StrPath | None = None,
    fetch_urls: bool = False,
) -> int:
    """Write the first `count` dialogues, or with `seed` a random sample, and return how many there are.

    A record or an image with a problem appears as its message. Only an earlier page of this kind is overwritten.
    """
    file, page = Path(path).expanduser(), Path(out).expanduser()
    if page.exists() and not (page.is_file() and page.suffix == ".html" and _MARK in page.read_bytes()[:1000]):
        raise InputError(f"{page}: exists, and is not a page from `camvr data show`. Choose another --out.")
    store = ImageStore.beside(file, images)
    entries = _pick(scan_dialogues(file, store, fetch_urls=fetch_urls), count, seed)
    if not any(entry.dialogue for entry in entries):
        raise InputError(entries[0].problems[0])
    samples = [(entry, _turns(entry.dialogue, store, fetch_urls) if entry.dialogue else []) for entry in entries]
    if faulty := sum(bool(entry.problems) or any(row["faults"] for row in rows) for entry, rows in samples):
        logger.warning("%d of these have a problem, which the page shows.", faulty)
    write_text(
        page, render_page("data/readers/show.html", title=f"camvr data: {file.name}", samples=samples, seed=seed)
    )
    return len(samples)
