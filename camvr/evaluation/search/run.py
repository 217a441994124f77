"""Ranks every dialogue's target after every round, for each system, in a folder that can be resumed and added to."""

import re
import time
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from tqdm import tqdm

from camvr.data.formats.annotations import read_records
from camvr.data.formats.digests import files_digest
from camvr.data.formats.search import (
    SearchDialogue,
    image_root,
    read_search_dialogues,
    read_search_space,
    search_digest,
)
from camvr.encoders.base import Encoder, TextCache
from camvr.encoders.families import load_encoder
from camvr.evaluation.folder import EvaluationFolder
from camvr.evaluation.search.settings import TEXT_METHODS, SearchEvalSettings
from camvr.evaluation.search.systems import HeadSystem, SearchSystem, TextSystem
from camvr.metrics.rounds import score_rounds
from camvr.plumbing.errors import InputError
from camvr.plumbing.files import PICTURES_KEY, write_json_lines
from camvr.plumbing.run_folder import RunFolder
from camvr.retrieval.index import ImageEntry, embed_pictures, require_pictures
from camvr.retrieval.maqiu import MaqiuModel
from camvr.retrieval.maqiu.checkpoint import MaqiuCheckpoint
from camvr.retrieval.maqiu.gallery import Gallery

RUN_FILE = "search_run.json"
RANKS_FILE = "ranks.jsonl"

_SAVE_SECONDS = 20


def evaluate_search(settings: SearchEvalSettings) -> dict[str, dict[str, Any]]:
    """By the name of each method and model, the scores that are also in `out/<name>/metrics.json`."""
    out, dialogues = Path(settings.out).expanduser(), read_search_dialogues(settings.data, settings.images)
    pictures = _search_space(settings, dialogues)
    require_pictures(pictures)
    names = _model_names(settings)
    encoder = _base_encoder(settings, [MaqiuCheckpoint.open(model) for model in settings.models])
    rows = {path: row for row, path in enumerate(pictures)}
    targets = [rows[one.image] for one in dialogues]
    shared = {
        "data_digest": search_digest(([one.rounds for one in dialogues], targets), pictures),
        PICTURES_KEY: files_digest(pictures),
        "encoder_digest": encoder.identity.digest,
    }
    (folder := EvaluationFolder(out, RUN_FILE)).check(shared)
    systems = _systems(settings, encoder, names)
    for name, system in systems.items():
        RunFolder(out / name, RUN_FILE).check(system.describe())
    vectors = embed_pictures(encoder, [ImageEntry(path.name, path) for path in pictures], settings.feature_cache)
    gallery = Gallery(torch.from_numpy(vectors).to(encoder.device))
    folder.claim(shared)

    results = {}
    for name, system in systems.items():
        RunFolder(out / name, RUN_FILE).claim(system.describe())
        ranks = _rank(system, dialogues, targets, gallery, out / name / RANKS_FILE, settings.batch_size)
        run = {"data": str(settings.data), "pictures": len(pictures), "encoder": asdict(encoder.identity)}
        overflow = system.overflow([one.rounds for one in dialogues])
        scores = score_rounds(ranks, [str(target) for target in targets], settings.k)
        details = {"run": run | system.describe(), "overflow": overflow, "notes": _notes(overflow)}
        results[name] = EvaluationFolder(out / name, RUN_FILE).finish(scores | details)
    return results


def _search_space(settings: SearchEvalSettings, dialogues: Sequence[SearchDialogue]) -> list[Path]:
    wanted = [*dict.fromkeys(one.image for one in dialogues)]
    if not settings.space:
        return wanted
    space = read_search_space(settings.space, image_root(settings.data, settings.images))
    if absent := {*wanted} - {*space}:
        raise InputError(
            f"{settings.space}: lacks {len(absent):,} of the pictures that {settings.data} looks for, such as "
            f"{min(absent)}. Give the search space that goes with these dialogues."
        )
    return space


def _model_names(settings: SearchEvalSettings) -> list[str]:
    """Each model's folder, with its switches. They name the columns and the folders of results."""
    switched = "".join(f"+{key}={value}" for key, value in sorted(settings.switches.items()))
    names = [re.sub(r"[^\w.+=-]", "_", Path(model).resolve().name + switched) for model in settings.models]
    for name in names:
        if names.count(name) > 1 or name in (*settings.methods, RUN_FILE):
            raise InputError(f"Two results would be called '{name}'. Rename a model's folder, or score it alone.")
    return names


def _base_encoder(settings: SearchEvalSettings, heads: Sequence[MaqiuCheckpoint]) -> Encoder:
    if settings.encoder:
        return load_encoder(settings.encoder, dtype=settings.dtype)
    if heads:
        return load_encoder(heads[0].encoder.name, revision=heads[0].encoder.revision, dtype=settings.dtype)
    return load_encoder(dtype=settings.dtype)


def _systems(settings: SearchEvalSettings, encoder: Encoder, names: Sequence[str]) -> dict[str, SearchSystem]:
    systems: dict[str, SearchSystem] = {
        method: TextSystem(encoder, method) if method in TEXT_METHODS else HeadSystem.untrained(encoder, method)
        for method in settings.methods
    }
    for name, folder in zip(names, settings.models, strict=True):
        model = MaqiuModel.from_pretrained(folder, encoder=encoder, switches=settings.switches)
        systems[name] = HeadSystem(model, is_trained=True)
    texts = TextCache(encoder)
    for system in systems.values():
        if isinstance(system, HeadSystem):
            system.model.text_cache = texts
    return systems


def _rank(
    system: SearchSystem,
    dialogues: Sequence[SearchDialogue],
    targets: Sequence[int],
    gallery: Gallery,
    path: Path,
    batch_size: int,
) -> list[list[int]]:
    ranks = [fields.items("ranks") for fields in read_records(path, ("img", "ranks"))] if path.exists() else []

    def save() -> None:
        pairs = zip(dialogues, ranks, strict=False)
        write_json_lines(path, ({"img": str(one.image), "ranks": own} for one, own in pairs))

    saved = time.monotonic()
    with tqdm(desc=path.parent.name, total=len(dialogues), initial=len(ranks), unit="dialogue", delay=2) as bar:
        try:
            for start in range(len(ranks), len(dialogues), batch_size):
                batch = [one.rounds for one in dialogues[start : start + batch_size]]
                own_targets = torch.tensor(targets[start : start + batch_size], device=gallery.vectors.device)
                pairs = zip(system.queries(batch, gallery), own_targets, strict=True)
                ranks += [gallery.ranks(queries[None], target[None])[0].tolist() for queries, target in pairs]
                bar.update(len(batch))
                if time.monotonic() - saved > _SAVE_SECONDS:
                    save()
                    saved = time.monotonic()
        finally:
            save()
    return ranks


def _notes(overflow: dict[str, Any]) -> list[str]:
    counts = overflow["by_round"]
    if not any(counts):
        return []
    return [
        f"{sum(counts):,} texts ({counts[-1]:,} in the last round) are longer than the encoder's "
        f"{overflow['max_tokens']} tokens, and were {overflow['fate']}."
    ]
