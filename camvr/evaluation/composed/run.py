"""The steps of `camvr eval-composed`, cheapest first, so that a mistake costs no paid request."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from camvr import __version__
from camvr.data.formats.composed import Split
from camvr.data.formats.digests import files_digest
from camvr.encoders.base import Encoder
from camvr.encoders.families import load_encoder
from camvr.evaluation.composed.methods import Ranker, entry, read_splits, reason, search
from camvr.evaluation.composed.scoring import difference, score_method, write_method, write_report
from camvr.evaluation.composed.settings import BASELINES, REASONING_METHODS, ComposedSettings
from camvr.evaluation.folder import EvaluationFolder, versioned
from camvr.plumbing.errors import InputError
from camvr.plumbing.files import PICTURES_KEY, file_digest
from camvr.retrieval.index import embed_pictures
from camvr.retrieval.maqiu import MaqiuModel
from camvr.retrieval.reasoning import Reasoner

RUN_FILE = "camvr_composed.json"

logger = logging.getLogger(__name__)


def evaluate_composed(settings: ComposedSettings, reasoner: Callable[..., Reasoner] | None = None) -> dict[str, Any]:
    """Fill `settings.out`, and return what its metrics.json holds.

    `reasoner(**switches)` opens a reasoner with the `ReasoningSettings` that a method forces. Baselines need none.
    """
    out, task = Path(settings.out), settings.task
    splits = read_splits(settings)
    reasoners = _open_reasoners(settings, reasoner)
    record = _record(settings, splits, reasoners)
    (folder := EvaluationFolder(out, RUN_FILE)).check(record, ignore=["encoder", "images"])
    encoder = load_encoder(settings.encoder, dtype=settings.dtype)
    record["encoder"] = asdict(encoder.identity) | {"dtype": str(encoder.model.dtype).removeprefix("torch.")}
    folder.check(record, ignore=["images", PICTURES_KEY])
    rankers = [_ranker(encoder, split, settings) for split in splits]
    folder.claim(record)

    results, methods, described = {}, {}, {}
    for method in settings.methods:
        logger.info("Running %s", method)
        if method in BASELINES:
            results[method] = [search(encoder, ranker, BASELINES[method], None) for ranker in rankers]
        else:
            reasonings = [reason(reasoners[method], split) for split in splits]
            described[method] = reasoners.pop(method).describe()  # and its weights can go before the next one's come
            pairs = zip(rankers, reasonings, strict=True)
            head = MaqiuModel.for_encoder(encoder) if method == "denying" else None
            results[method] = [search(encoder, ranker, settings.reference_weight, own, head) for ranker, own in pairs]
        names = write_method(out / method, task, splits, results[method])
        methods[method] = score_method(task, splits, results[method])
        methods[method]["submissions"] = [f"{method}/{name}" for name in names]

    first, *others = settings.methods
    scores = {
        **methods[first],
        "methods": methods,
        "differences": {method: difference(task, splits, results[method], results[first]) for method in others},
        "run": {"camvr_version": __version__, **versioned(record), "reasoners": described},
    }
    return folder.finish(scores, lambda path: write_report(path, splits, results, scores))


def _open_reasoners(settings: ComposedSettings, reasoner: Callable[..., Reasoner] | None) -> dict[str, Reasoner]:
    methods = [method for method in settings.methods if method in REASONING_METHODS]
    if reasoner is None and methods:
        raise InputError(f"The method {methods[0]} needs a reasoner. Pass a function that opens one.")
    return {method: reasoner(**REASONING_METHODS[method]) for method in methods} if reasoner else {}


def _record(settings: ComposedSettings, splits: Sequence[Split], reasoners: Mapping[str, Reasoner]) -> dict[str, Any]:
    """What makes two runs the same run. `images` is only for the reader: the pictures count by content."""
    pictures = [split.pictures[name].path for split in splits for name in sorted(split.pictures)]
    return {
        **{key: getattr(settings, key) for key in ("task", "reference_weight", "pad_ratio", "limit")},
        "methods": list(settings.methods),
        "annotations": {split.source.name: file_digest(split.source) for split in splits},
        "images": str(Path(settings.images).resolve()),
        PICTURES_KEY: files_digest(pictures),
        "gallery_sizes": {split.name: len(split.gallery) for split in splits if split.gallery},
        "reasoners": {method: one.describe() for method, one in reasoners.items()},
    }


def _ranker(encoder: Encoder, split: Split, settings: ComposedSettings) -> Ranker:
    names = list(dict.fromkeys((*split.gallery, *split.named())))
    entries = [entry(split.pictures[name], settings.pad_ratio) for name in names]
    # A local reasoner keeps its own features in the same folder.
    cache = Path(settings.feature_cache, "embeddings", encoder.identity.digest) if settings.feature_cache else None
    return Ranker(split, names, embed_pictures(encoder, entries, cache))
