"""The one shape that every benchmark is read into. Pictures go by the benchmark's own names."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from camvr.errors import InputError

Box = tuple[float, ...]  # x, y, width, height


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
