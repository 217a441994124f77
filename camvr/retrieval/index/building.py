"""Makes an index of a folder, or brings it up to date."""

import os
import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from camvr.encoders import DEFAULT_ENCODER
from camvr.encoders.base import Encoder
from camvr.encoders.families import load_encoder
from camvr.plumbing.errors import InputError
from camvr.plumbing.files import StrPath
from camvr.plumbing.walking import Listing, walk
from camvr.retrieval.index.approximate import APPROXIMATE_FROM, require_faiss
from camvr.retrieval.index.encoding import BATCH_SIZE, Encoding, Source
from camvr.retrieval.index.image_index import load_recorded
from camvr.retrieval.index.store import Manifest, Unreadable
from camvr.retrieval.index.writer import away_in, require_store_or_unused, rows_in, writing

KEPT_DAYS = 30  # the vectors of a folder that is missing or empty


@dataclass(frozen=True)
class IndexReport:
    """Counts of files, against the last finished index. A renamed file is removed and added, but not encoded."""

    images: int  # added + changed + unchanged
    added: int
    changed: int
    removed: int
    unchanged: int
    encoded: int  # how many went through the model
    other_files: int
    hidden: int  # files and folders; the folders are not entered
    unreadable: list[Unreadable]
    away: dict[str, int]  # for each folder that is missing or empty, how many of its pictures' vectors are kept
    encoder: str
    approximate: bool  # whether there is a faiss file


def build_index(
    images_folder: StrPath,
    out: StrPath,
    encoder: Encoder | StrPath | None = None,
    *,
    approximate: bool = False,
    forget_missing: bool = False,
    batch_size: int = BATCH_SIZE,
    **loading: Any,
) -> IndexReport:
    """`encoder` defaults to the index's own. `approximate` makes a faiss file even for a small index.

    `forget_missing` erases at once the vectors of subfolders that are missing or empty.
    `loading` is for `load_encoder`. An index's own encoder is loaded only if a picture needs it.
    """
    root, folder = Path(os.path.realpath(Path(images_folder).expanduser())), Path(out).expanduser().absolute()
    if not root.is_dir():
        raise InputError(f"{images_folder}: is not a folder. Check the path, and that its drive is mounted.")
    require_store_or_unused(folder, "--out")
    if approximate:
        require_faiss()
    known, listing = Manifest.read(folder), None
    if known is None:  # a wrong folder or encoder fails before anything is made
        listing = _pictures_in(root)
    if isinstance(encoder, Encoder):
        model, identity = encoder, encoder.identity
    elif known is None or (encoder is not None and str(encoder) != known.encoder.name):
        model = load_encoder(DEFAULT_ENCODER if encoder is None else encoder, **loading)
        identity = model.identity
    else:
        model, identity = None, known.encoder

    with writing(folder, identity, str(root)) as writer:
        before = rows_in(writer.snapshot())
        if listing is None or before:  # in the second case, another process made the index while this one waited
            listing = _pictures_in(root)
        _require_same_pictures(folder, Path(writer.manifest.root or root), root, before, listing)

        def load() -> Encoder:
            return load_recorded(writer.manifest, folder, None, **loading) if model is None else model

        keys = listing.pictures
        sources = (Source(key, f"{root}{os.sep}{key}") for key in keys)
        outcome = Encoding(writer, load, batch_size).run(sources, len(keys))
        reasons = {keys[number]: reason for number, reason in (outcome.bad | outcome.out_of_reach).items()}
        if not outcome.slots:
            raise InputError(f"{root}: none of its {len(keys):,} pictures can be used. {_first(reasons)}")
        # What cannot be reached is not known to be gone.
        listing.closed |= {keys[number]: reason for number, reason in outcome.out_of_reach.items()}
        after = {key: slot for key, slot in before.items() if listing.closed and listing.is_out_of_reach(key)}
        after |= {keys[number]: slot for number, slot in outcome.slots.items()}
        gone = {} if forget_missing else away_in(writer.snapshot()) | before
        away, since = _away(gone, after, listing, writer.manifest.away_since)
        changes: dict[str, Any] = {"root": str(root), "encoder": identity, "away_since": since}
        writer.publish(after, 0 if approximate else APPROXIMATE_FROM, away, **changes)

    added, unchanged = len(after.keys() - before.keys()), sum(before.get(key) == slot for key, slot in after.items())
    reasons |= listing.unsupported | listing.closed
    return IndexReport(
        images=len(after),
        added=added,
        changed=len(after) - added - unchanged,
        removed=len(before.keys() - after.keys()),
        unchanged=unchanged,
        encoded=outcome.encoded,
        other_files=listing.other_files,
        hidden=listing.hidden,
        unreadable=[Unreadable(str(root / key), reason) for key, reason in sorted(reasons.items())],
        away=dict(Counter(str(root / (listing.gap_at(key) or "")) for key in sorted(away))),
        encoder=identity.name,
        approximate=writer.manifest.faiss is not None,
    )


def _away(
    known: Mapping[str, int], found: Mapping[str, int], listing: Listing, since: Mapping[str, float]
) -> tuple[dict[str, int], dict[str, float]]:
    """The pictures that may come back with their folders, and since when each one's own folder has been missed.

    A picture that has turned up under another name was moved.
    """
    now, used, away, dates = time.time(), set(found.values()), {}, {}
    for key, slot in known.items():
        if slot not in used and listing.gap_at(key):
            folder = key.rpartition("/")[0]
            if now - (date := since.get(folder, now)) < KEPT_DAYS * 24 * 3600:
                away[key], dates[folder] = slot, date
    return away, dates


def _first(reasons: Mapping[str, str]) -> str:
    return f"{min(reasons)} {reasons[min(reasons)]}"


def _pictures_in(root: Path) -> Listing:
    listing = walk(root)
    if not listing.pictures:
        reasons = listing.unsupported | listing.closed
        mend = _first(reasons) if reasons else "Check the path, and that its drive is mounted."
        raise InputError(f"{root}: holds no pictures that camvr can read, so nothing was changed. {mend}")
    return listing


def _require_same_pictures(folder: Path, old: Path, new: Path, before: Mapping[str, int], listing: Listing) -> None:
    """A root may move or widen, but a slip in the path must not replace the index."""
    if not old.is_relative_to(new) and 2 * len(before.keys() & set(listing.pictures)) < len(before):
        raise InputError(
            f"{folder}: is the index of {old}, and most of those pictures are not in {new}. "
            "Choose another --out, or delete the index."
        )
