"""Digests of pictures and other files. They go by content, so a copy in another folder has the same one."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from camvr.data.formats.dialogues import Dialogue
from camvr.plumbing.errors import InputError
from camvr.plumbing.files import file_digest
from camvr.plumbing.parallel import map_in_threads

Gather = Callable[[Any], list[Any]]


def files_digest(
    files: Sequence[Path],
    title: str = "Identifying pictures",
    *,
    share: slice = slice(None),
    gather: Gather | None = None,
) -> str:
    """Of these files in this order. One that is listed again is not read again.

    Several processes may each read a `share`, if `gather` gives each of them what all of them found.
    """
    places = {path: place for place, path in enumerate(dict.fromkeys(files))}
    # Places, not paths, are exchanged: a process may have its own copy of the files.
    found: tuple[slice, list[str] | str]
    try:
        found = share, map_in_threads(file_digest, [*places][share], title, "file")
    except OSError as error:  # raised only after the exchange, for which the others wait
        found = share, f"{error.filename} cannot be read ({error.strerror}). Put it back."
    digests = [""] * len(places)
    for part, result in gather(found) if gather else [found]:
        if isinstance(result, str):
            raise InputError(f"{title}: {result}")
        digests[part] = result
    return hashlib.sha256("".join(digests[places[path]] for path in files).encode()).hexdigest()[:16]


def pictures_digest(dialogues: Iterable[Dialogue], *, share: slice = slice(None), gather: Gather | None = None) -> str:
    """Of every turn's pictures, in order. It is empty if there are none."""
    pictures = [path for dialogue in dialogues for path in dialogue.image_paths()]
    return files_digest(pictures, share=share, gather=gather) if pictures else ""
