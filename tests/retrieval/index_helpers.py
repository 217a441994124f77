from functools import cache

import numpy as np
from PIL import Image

from camvr.encoders.base import EncoderIdentity
from camvr.encoders.families import load_encoder
from camvr.plumbing.images import load_image
from camvr.retrieval.index import ImageIndex
from camvr.retrieval.index.writer import rows_in, writing


@cache
def tiny(name="clip"):
    return load_encoder(f"tiny:{name}", dtype="float32", device="cpu")


def draw(path, seed, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.random.default_rng(seed).integers(256, size=(8, 9, 3), dtype=np.uint8)).save(path, **options)
    return path


def album(folder, count):
    for number in range(count):
        draw(folder / f"{number:03}.png", number)
    return folder


def embed(*sources):
    """With no store between the pictures and the model."""
    return tiny().embed_pixels([tiny().preprocess(load_image(source)) for source in sources])


def assert_true_to_its_files(folder, keys=None):
    index = ImageIndex.open(folder)
    assert keys is None or index.keys == keys
    rows = range(len(index))
    np.testing.assert_allclose(index.vectors(rows), embed(*map(index.path, rows)), atol=1e-5)
    return index


def counts(report):
    return report.added, report.changed, report.removed, report.unchanged, report.encoded


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.suffix != ".lock"}


def part(folder, kind):
    (path,) = folder.glob(f"{kind}-*.bin")
    return path


def put(folder, vectors, *, without=(), approximate_from=0):
    """Add vectors to an index as rows of their own, and set the rows `without` aside, as a folder that is away does."""
    with writing(folder, EncoderIdentity("given", None, "given", vectors.shape[1]), str(folder)) as writer:
        slots = rows_in(writer.snapshot())
        for number, vector in enumerate(vectors, len(writer.by_content)):
            slots[f"{number:06}"] = writer.add(number.to_bytes(16), number.to_bytes(16), vector)
        away = {f"{row:06}": slots.pop(f"{row:06}") for row in without}
        writer.publish(slots, approximate_from, away)
    return ImageIndex.open(folder)
