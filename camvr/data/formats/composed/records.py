"""The one shape that every benchmark is read into, and how its pictures are found and framed.

Pictures go by the benchmark's own names, and are looked for in the folders that it is published in.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from PIL import Image, ImageOps

from camvr.plumbing.errors import InputError

Box = tuple[float, ...]  # x, y, width, height

_GENECIS_CONTEXT = 0.7  # of a box's sides, by which its crop grows


class Picture(NamedTuple):
    path: Path
    box: Box | None = None  # GeneCIS shows only the surroundings of one object


@dataclass(frozen=True)
class Query:
    id: str
    reference: str
    text: str
    targets: tuple[str, ...] = ()  # the main one first; a test split has none
    candidates: tuple[str, ...] = ()  # a short list to rank: CIRR's subset, or all that a GeneCIS query sees
    kinds: tuple[str, ...] = ()
    captions: tuple[str, ...] = ()  # FashionIQ's two, which its submission repeats

    def __post_init__(self) -> None:
        # Byte-level tokenizers read a no-break space as another word.
        object.__setattr__(self, "text", " ".join(self.text.split()))


@dataclass(frozen=True)
class Split:
    """One annotation file. `gallery` and `pictures` are empty until its reader's `with_pictures` fills them."""

    name: str
    source: Path
    queries: tuple[Query, ...]
    hides_reference: bool = False  # whether a query's reference is left out of its ranking
    notes: tuple[str, ...] = ()
    gallery: tuple[str, ...] = ()  # what every query searches
    pictures: Mapping[str, Picture] = field(default_factory=dict)  # the gallery, the references and the candidates

    def __post_init__(self) -> None:
        if not self.queries:
            raise InputError(f"{self.source}: holds no queries. Give --annotations a file that has some.")
        seen = set()
        for query in self.queries:
            if query.id in seen:
                raise InputError(f"{self.source}: two queries have the id '{query.id}'. Give each its own.")
            if bool(query.targets) != self.has_targets:
                bare = self.queries[0] if query.targets else query
                raise InputError(f"{self.source}: query '{bare.id}' has no target, and others have. Add it.")
            seen.add(query.id)

    @property
    def has_targets(self) -> bool:
        return bool(self.queries[0].targets)

    def named(self) -> list[str]:
        """Every picture that a query mentions, once."""
        mentions = ((query.reference, *query.targets, *query.candidates) for query in self.queries)
        return list(dict.fromkeys(name for names in mentions for name in names))

    def require_listed(self, gallery: Iterable[str], listing: Path) -> None:
        known = set(gallery)
        if strays := [name for name in self.named() if name not in known]:
            raise InputError(
                f"{listing}: lacks {len(strays):,} of the pictures that {self.source} names, such as {strays[0]}. "
                "Use the two files of one split, as they were published."
            )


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


def genecis_crop(picture: Image.Image, box: Box) -> Image.Image:
    """The box grows only left and up, unless an edge stops it. That is lopsided, and what published scores used."""
    x, y, width, height = box
    left, top = max(0, x - _GENECIS_CONTEXT * width), max(0, y - _GENECIS_CONTEXT * height)
    right, bottom = (
        min(picture.width, left + (1 + _GENECIS_CONTEXT) * width),
        min(picture.height, top + (1 + _GENECIS_CONTEXT) * height),
    )
    if round(right) <= round(left) or round(bottom) <= round(top):
        raise InputError(
            f"the box {list(box)} lies outside its {picture.width} x {picture.height} pixels. "
            "Use Visual Genome's pictures at their published size."
        )
    part = picture.crop((left, top, right, bottom))
    side = max(part.size)
    square = Image.new("RGB", (side, side))
    square.paste(part, ((side - part.width) // 2, (side - part.height) // 2))
    return square


def target_pad(picture: Image.Image, ratio: float) -> Image.Image:
    """Black bars that bring a long picture down to this aspect ratio, so that a centre crop loses less of it."""
    across, down = (max(0, int((max(picture.size) / ratio - side) / 2)) for side in picture.size)
    return ImageOps.expand(picture, (across, down), fill="black")
