"""Embeddings of listed pictures, for training and benchmarks, in a store that forgets nothing."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from camvr.encoders.base import Encoder, EncoderIdentity
from camvr.plumbing.errors import InputError
from camvr.plumbing.files import StrPath, cache_folder
from camvr.retrieval.index.encoding import BATCH_SIZE, Encoding, Source
from camvr.retrieval.index.image_index import key_under
from camvr.retrieval.index.store import Damaged, ImageEntry, Manifest, Snapshot, content_of
from camvr.retrieval.index.writer import require_store_or_unused, writing

_SHOWN = 3


def require_pictures(paths: Iterable[StrPath]) -> None:
    """Refuse missing files, all in one message."""
    distinct = dict.fromkeys(os.fspath(path) for path in paths)
    if missing := [path for path in distinct if not os.path.isfile(os.path.expanduser(path))]:  # noqa: PTH111, PTH113
        more = f", and {len(missing) - _SHOWN:,} more" if len(missing) > _SHOWN else ""
        raise InputError(
            f"{len(missing):,} of {len(distinct):,} pictures {'is' if len(missing) == 1 else 'are'} missing: "
            f"{', '.join(missing[:_SHOWN])}{more}. Check the folder of images."
        )


def embed_pictures(
    encoder: Encoder, pictures: Iterable[ImageEntry], cache: StrPath | None = None, *, batch_size: int = BATCH_SIZE
) -> np.ndarray:
    """(pictures, d), in their order. Only what `cache` lacks is encoded, by the first process to ask.

    An index as `cache` is only read, and what it lacks goes to the default cache. That is in camvr's
    cache folder, as `embeddings/` and the encoder's digest, and may be deleted to free the space.
    """
    sources, places = _distinct(pictures)
    folder = _folder(encoder.identity, cache)
    vectors, lacking = np.empty((len(sources), encoder.dim), np.float32), list(range(len(sources)))
    if (manifest := Manifest.read(folder)) is not None:
        manifest.require_encoder(encoder.identity, folder)
        lacking = _read_into(vectors, sources, folder)
        if manifest.root is not None and lacking:
            folder = _folder(encoder.identity, None)
    if lacking:
        vectors[lacking] = _encode(encoder, [sources[number] for number in lacking], folder, batch_size)
    return vectors[places]


def store_vectors(
    encoder: EncoderIdentity, pictures: Sequence[ImageEntry], vectors: ArrayLike, cache: StrPath | None = None
) -> None:
    """Give `embed_pictures` the embeddings that this encoder made elsewhere. Those that it has already stay."""
    vectors = np.asarray(vectors, np.float32)
    if vectors.shape != (len(pictures), encoder.dim):
        raise InputError(f"The vectors must have the shape {len(pictures), encoder.dim}, not {vectors.shape}.")
    if not np.allclose(np.linalg.norm(vectors, axis=1), 1, atol=0.01):
        raise InputError("The vectors must be finite and of length 1, as an encoder gives them. Normalise them.")
    sources, places = _distinct(pictures)
    with writing(_folder(encoder, cache), encoder, None) as writer:
        for place, vector in zip(places, vectors, strict=True):
            source = sources[place]
            if (stamp := source.stamp()) not in writer.by_stamp:
                writer.add(stamp, content_of(source.path, source.variant), vector)
                writer.flush_if_due()


def _folder(encoder: EncoderIdentity, cache: StrPath | None) -> Path:
    folder = cache_folder("embeddings") / encoder.digest if cache is None else Path(cache).expanduser()
    require_store_or_unused(folder, "folder for the cache")
    return folder


def _distinct(pictures: Iterable[ImageEntry]) -> tuple[list[Source], list[int]]:
    """Each variant of each file once, and where among them each picture is."""
    pictures = list(pictures)
    require_pictures(picture.path for picture in pictures)
    sources: list[Source] = []
    numbers: dict[tuple[str, str], int] = {}
    places = []
    for picture in pictures:
        path = str(Path(picture.path).expanduser().absolute())
        places.append(numbers.setdefault((path, picture.variant), len(sources)))
        if len(numbers) > len(sources):
            sources.append(Source(path, path, picture.variant, picture.prepare))
    return sources, places


def _read_into(vectors: np.ndarray, sources: list[Source], folder: Path) -> list[int]:
    """Returns which are lacking. It takes no lock, so a full cache may be on a read-only disk."""
    try:
        stored = Snapshot.open(folder)
    except Damaged:
        if (manifest := Manifest.read(folder)) and manifest.root is not None:
            raise
        stored = None  # the writer mends a cache
    if stored is None:
        return list(range(len(sources)))
    root = None if stored.manifest.root is None else Path(stored.manifest.root)
    by_stamp, by_content = stored.slots_by("stamp"), stored.slots_by("content") if root else {}
    lacking = []
    for number, source in enumerate(sources):
        slot = None
        with suppress(OSError):  # the encoding reports it
            if root is None:
                slot = by_stamp.get(source.stamp())
            elif not source.variant:
                slot = by_stamp.get(source._replace(name=key_under(root, source.path) or source.name).stamp())
                slot = by_content.get(content_of(source.path)) if slot is None else slot
        if slot is None:
            lacking.append(number)
        else:
            vectors[number] = stored.vectors[slot]
    return lacking


def _encode(encoder: Encoder, sources: list[Source], folder: Path, batch_size: int) -> np.ndarray:
    with writing(folder, encoder.identity, None) as writer:
        outcome = Encoding(writer, lambda: encoder, batch_size).run(sources, len(sources))
        if reasons := sorted((outcome.bad | outcome.out_of_reach).items()):
            shown = " ".join(f"{sources[number].path} {reason}" for number, reason in reasons[:_SHOWN])
            more = f" There are {len(reasons) - _SHOWN:,} more." if len(reasons) > _SHOWN else ""
            raise InputError(f"{len(reasons):,} of the pictures cannot be used. {shown}{more}")
        return writer.snapshot().vectors[[outcome.slots[number] for number in range(len(sources))]]
