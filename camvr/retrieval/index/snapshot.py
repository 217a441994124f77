"""A store as one manifest describes it. It takes no lock, and no later write changes what it holds."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from camvr.retrieval.index.entries import DIGEST_BYTES
from camvr.retrieval.index.manifest import Damaged, Manifest
from camvr.retrieval.index.table import Table

VECTOR = np.dtype("<f4")
RECORD = np.dtype([("stamp", f"V{DIGEST_BYTES}"), ("content", f"V{DIGEST_BYTES}"), ("slot", "<i8")])


class Snapshot:
    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self.folder, self.manifest = folder, manifest
        self.vectors = manifest.vectors.map(folder, VECTOR, (manifest.vectors.rows, manifest.encoder.dim))
        self.records = manifest.records.map(folder, RECORD, (manifest.records.rows,))
        self.table = Table(folder, manifest.table) if manifest.table else None
        if self.table and self.table.slots.max() >= len(self.vectors):
            raise Damaged(folder / manifest.vectors.file)
        self.faiss: np.ndarray | None = None
        if manifest.faiss:
            with suppress(Damaged):  # exact search does without it
                self.faiss = manifest.faiss.map(folder)

    @classmethod
    def open(cls, folder: Path) -> "Snapshot | None":
        while manifest := Manifest.read(folder):
            # A writer may commit, and delete the old parts, between the reading of the manifest and their mapping.
            try:
                snapshot = cls(folder, manifest)
            except Damaged:
                if Manifest.read(folder) == manifest:
                    raise
            else:
                if not manifest.faiss or snapshot.faiss is not None or Manifest.read(folder) == manifest:
                    return snapshot
        return None

    def slots_by(self, digest: str) -> dict[bytes, int]:
        """`digest` is "stamp" or "content"."""
        return dict(zip(self.records[digest].tolist(), self.records["slot"].tolist(), strict=True))
