"""A benchmark's queries, turned into vectors by one method and ranked with. No tie goes to a target.

Shape legend:
    q: queries    p: pictures    d: the width of a vector
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from tqdm import trange

from camvr.data.formats.composed import READERS, Picture, Query, Split, custom
from camvr.data.formats.composed.records import genecis_crop, target_pad
from camvr.encoders.base import Encoder, check_text
from camvr.evaluation.composed.settings import ComposedSettings
from camvr.metrics.tasks.rankings import DEPTH, Ranking
from camvr.plumbing.errors import InputError, located
from camvr.plumbing.images import load_image
from camvr.plumbing.walking import walk
from camvr.retrieval.blend import blend
from camvr.retrieval.composed import composed_rounds
from camvr.retrieval.index import ImageEntry, require_pictures
from camvr.retrieval.maqiu import MaqiuModel
from camvr.retrieval.maqiu.gallery import Gallery
from camvr.retrieval.reasoning import Change, Reasoner, Reasoning

SCORES_AT_ONCE = 2**23

_BATCH_SIZE = 32


def _with_folder(split: Split, images: Path) -> Split:
    """The gallery is what `camvr index` would find."""
    listing = walk(images)
    if unusable := sorted((listing.closed | listing.unsupported).items()):
        raise InputError(f"{images / unusable[0][0]}: {unusable[0][1]} The gallery has {len(unusable):,} like it.")
    return custom.with_pictures(split, images, listing.pictures)


def read_splits(settings: ComposedSettings) -> list[Split]:
    reader, images = READERS[settings.task], Path(settings.images)
    if not images.is_dir():
        raise InputError(f"{images}: is not a folder. Give --images the folder that the pictures were unpacked in.")
    splits = []
    for split in reader.read(Path(settings.annotations)):
        if settings.limit and settings.limit < len(split.queries):
            note = f"Only the first {settings.limit:,} of the {len(split.queries):,} queries of {split.name} were run."
            split = replace(split, queries=split.queries[: settings.limit], notes=(*split.notes, note))
        for query in split.queries:
            with located(f"{split.source}: query '{query.id}'"):
                check_text(query.text)
        splits.append(_with_folder(split, images) if reader is custom else reader.with_pictures(split, images))
    if len({split.has_targets for split in splits}) > 1:
        raise InputError(f"{settings.annotations}: some of its files have no targets. Give --annotations one file.")
    require_pictures(picture.path for split in splits for picture in split.pictures.values())
    return splits


def _frame(picture: Picture, pad_ratio: float | None, pixels: Image.Image) -> Image.Image:
    with located(picture.path):
        pixels = genecis_crop(pixels, picture.box) if picture.box else pixels
    return target_pad(pixels, pad_ratio) if pad_ratio else pixels


def shown(picture: Picture) -> Image.Image:
    """As the reasoner and the report see it. Padding is for the encoder's square alone."""
    return _frame(picture, None, load_image(picture.path))


def entry(picture: Picture, pad_ratio: float | None) -> ImageEntry:
    if picture.box:  # already square
        return ImageEntry(f"genecis crop {picture.box}", picture.path, partial(_frame, picture, None))
    if pad_ratio:
        return ImageEntry(f"target pad {float(pad_ratio)}", picture.path, partial(_frame, picture, pad_ratio))
    return ImageEntry(picture.path.name, picture.path)


class Ranker:
    def __init__(self, split: Split, names: Sequence[str], vectors: np.ndarray) -> None:
        """`vectors` (p, d) go with `names`, which start with the gallery."""
        self.split, self.vectors = split, vectors
        self.rows = {name: row for row, name in enumerate(names)}

    def references(self) -> np.ndarray:
        """(q, d)"""
        return self.vectors[[self.rows[query.reference] for query in self.split.queries]]

    def rank(self, wanted: np.ndarray) -> Iterator[Ranking]:
        """`wanted` (q, d) is taken in blocks, since all scores at once could fill the memory."""
        gallery = self.vectors[: len(self.split.gallery)]
        step = max(1, SCORES_AT_ONCE // max(1, len(gallery)))
        for start in range(0, len(wanted), step):
            queries, block = self.split.queries[start : start + step], wanted[start : start + step]
            for query, vector, scores in zip(queries, block, block @ gallery.T, strict=True):
                yield Ranking(
                    self._in_gallery(query, scores) if self.split.gallery else None,
                    self._among_candidates(query, vector) if query.candidates else None,
                )

    def _in_gallery(self, query: Query, scores: np.ndarray) -> list[str]:
        depth = min(DEPTH + 1, len(scores))  # one may be the reference
        best = np.flatnonzero(scores >= np.partition(scores, -depth)[-depth])  # with every tie
        is_target = np.isin(best, [self.rows[name] for name in query.targets])
        names = (self.split.gallery[row] for row in best[np.lexsort((is_target, -scores[best]))])
        return list(islice((name for name in names if not self._hides(query, name)), DEPTH))

    def _among_candidates(self, query: Query, vector: np.ndarray) -> list[int]:
        # Summed row by row: a matrix product may round two equal rows differently.
        scores = (self.vectors[[self.rows[name] for name in query.candidates]] * vector).sum(axis=1)
        right = _right_place(query)
        return sorted(range(len(scores)), key=lambda place: (-scores[place], place == right))

    def _hides(self, query: Query, name: str) -> bool:
        return self.split.hides_reference and name == query.reference

    def miss(self, query: Query) -> Ranking:
        """Where there is nothing to search with. Any picture that was listed could be a hit by chance."""
        return Ranking([] if self.split.gallery else None, [] if query.candidates else None)


def _right_place(query: Query) -> int | None:
    return query.candidates.index(query.targets[0]) if query.targets else None


@dataclass(frozen=True)
class Result:
    query: Query
    ranking: Ranking
    reasoning: Reasoning | None  # None for a baseline
    pieces: int  # in how many the encoder read the text, if it read one

    @property
    def failure(self) -> str | None:
        return self.reasoning.failure if self.reasoning else None

    def best(self, count: int) -> list[tuple[str, bool]]:
        """The first pictures, and whether each counts as right."""
        query, (gallery, places) = self.query, self.ranking
        if gallery is not None:
            return [(name, name in query.targets) for name in gallery[:count]]
        return [(query.candidates[place], place == 0) for place in (places or ())[:count]]

    def to_dict(self) -> dict[str, Any]:
        query = self.query
        return {
            **{key: getattr(query, key) for key in ("id", "reference", "text", "targets", "kinds")},
            "reasoning": self.reasoning and self.reasoning.to_dict(),
            "pieces": self.pieces,
            "results": [name for name, _ in self.best(10)],
        }


def reason(reasoner: Reasoner, split: Split) -> list[Reasoning]:
    changes = [Change(partial(shown, split.pictures[query.reference]), query.text) for query in split.queries]
    return reasoner.reason(changes)


@torch.no_grad()
def _last_queries(head: MaqiuModel, ranker: Ranker, dialogues: Sequence[Sequence[str]]) -> np.ndarray:
    gallery = Gallery(torch.from_numpy(ranker.vectors[: len(ranker.split.gallery) or None]).to(head.encoder.device))
    found: list[np.ndarray] = []
    for start in trange(0, len(dialogues), _BATCH_SIZE, desc="Encoding texts", unit="batch", delay=2):
        batch = dialogues[start : start + _BATCH_SIZE]
        queries = head(batch, gallery).queries.cpu().numpy()
        found += [own[len(rounds) - 1] for own, rounds in zip(queries, batch, strict=True)]
    return np.reshape(found, (-1, head.encoder.dim))


def search(
    encoder: Encoder,
    ranker: Ranker,
    weight: float,
    reasonings: Sequence[Reasoning] | None,
    head: MaqiuModel | None = None,
) -> list[Result]:
    """With each query's target description, or without `reasonings` its own text. `weight` is the reference's share.

    A `head` denies what each change takes away, as in `composed_search`.
    """
    queries, references = ranker.split.queries, ranker.references()
    texts = [one.target_description for one in reasonings] if reasonings else [query.text for query in queries]
    read = {row: text for row, text in enumerate(texts) if text and weight < 1}
    vectors = np.zeros_like(references)
    if head is None:
        vectors[list(read)] = encoder.embed_texts(list(read.values()))
    else:
        vectors[list(read)] = _last_queries(
            head, ranker, [composed_rounds(read[row], queries[row].text) for row in read]
        )
    if not np.isfinite(vectors).all():
        raise InputError(f"{encoder.identity.name}: gives embeddings that are not finite. Try --dtype float32.")
    return [
        Result(
            query,
            ranking if texts[row] else ranker.miss(query),
            reasonings[row] if reasonings else None,
            len(encoder.pieces(read[row])) if row in read else 0,
        )
        for row, (query, ranking) in enumerate(
            zip(queries, ranker.rank(blend(vectors, references, weight)), strict=True)
        )
    ]
