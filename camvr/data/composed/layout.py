"""Finds files in the folders that benchmarks are published in."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from camvr.errors import InputError


def first_file(places: Sequence[Path]) -> Path:
    """Or the first place, so that the check of all pictures reports this one with the rest."""
    return next((place for place in places if place.is_file()), places[0])


def inner_folder(images: Path, names: Iterable[str]) -> Path:
    """The first of these folders that `images` holds, or else `images` itself."""
    return next((images / name for name in names if (images / name).is_dir()), images)


def split_file(captions: Path) -> Path:
    """CIRR and FashionIQ list the gallery of captions/cap.X.json in image_splits/split.X.json."""
    name = "split." + captions.name.removeprefix("cap.")
    path = first_file([captions.absolute().parent.parent / "image_splits" / name, captions.with_name(name)])
    if not path.is_file():
        raise InputError(f"{path}: does not exist, and lists the gallery of {captions}. Keep the published folders.")
    return path


def annotation_files(annotations: Path, inner: str, names: Sequence[str]) -> list[Path]:
    """A file stands for itself, and a folder for all of `names`."""
    if not annotations.is_dir():
        return [annotations]
    folder = inner_folder(annotations, [inner])
    if missing := [name for name in names if not (folder / name).is_file()]:
        raise InputError(f"{folder}: lacks {', '.join(missing)}. Add what is missing, or give --annotations one file.")
    return [folder / name for name in names]
