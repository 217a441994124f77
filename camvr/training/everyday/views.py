"""The pictures of a build: photos, and random crops and flips of them."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from random import Random

from PIL import Image, ImageOps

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
_LONGEST_SIDE = 1024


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


def _varied(rng: Random, photo: Image.Image) -> Image.Image:
    width, height = (max(1, round(side * rng.uniform(0.45, 0.95))) for side in photo.size)
    left, top = rng.randint(0, photo.width - width), rng.randint(0, photo.height - height)
    crop = photo.crop((left, top, left + width, top + height))
    return ImageOps.mirror(crop) if rng.random() < 0.5 else crop


def write_views(rng: Random, photos: Sequence[Path], count: int, folder: Path) -> list[Path]:
    """Each photo comes whole before any comes cropped."""
    folder.mkdir(parents=True)
    order = rng.sample(photos, min(count, len(photos)))
    paths = [folder / f"view-{number:04d}.jpg" for number in range(count)]
    for number, path in enumerate(paths):
        photo = load_image(order[number % len(order)])
        view = photo if number < len(order) else _varied(rng, photo)
        view.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
        view.save(path, quality=92)
    return paths
