"""The photos of a build."""

import shutil
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from random import Random

from camvr.data import load_image
from camvr.errors import InputError
from camvr.retrieval.index.walking import walk

# Files in the scikit-image wheel, with the credit and licence that its docstrings give.
BUNDLED_PHOTOS = {
    "astronaut.png": "NASA, public domain",
    "brick.png": "CC0Textures, CC0",
    "camera.png": "Lav Varshney, CC0",
    "chelsea.png": "Stefan van der Walt, CC0",
    "clock_motion.png": "Stefan van der Walt, public domain",
    "coffee.png": "Rachel Michetti, courtesy of Pikolo Espresso Bar, CC0",
    "hubble_deep_field.jpg": "NASA, public domain",
    "rocket.jpg": "SpaceX, public domain",
}


def bundled_photos() -> list[Path]:
    # By path, because scikit-image's own loaders download what they do not find.
    spec = find_spec("skimage")
    photos = [Path(spec.origin).parent / "data" / name for name in BUNDLED_PHOTOS] if spec and spec.origin else []
    if not photos or not all(photo.is_file() for photo in photos):
        raise InputError(
            "The default photos come with scikit-image. Run `pip install -U scikit-image`, or give --images a folder."
        )
    return photos


def photos_in(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise InputError(f"{folder}: is not a folder. Give --images a folder of photos.")
    photos = sorted(folder / key for key in walk(folder).pictures)
    if not photos:
        raise InputError(f"{folder}: holds no photos. Give --images another folder.")
    return photos


def copy_photos(rng: Random, photos: Sequence[Path], most: int, folder: Path) -> list[Path]:
    """As they are, so that a feature cache that has them serves the copies too."""
    folder.mkdir(parents=True)
    copies = []
    for number, photo in enumerate(rng.sample(photos, min(most, len(photos)))):
        load_image(photo)  # a broken one fails now, and not after the model has loaded
        copies.append(Path(shutil.copyfile(photo, folder / f"photo-{number:04d}{photo.suffix}")))
    return copies
