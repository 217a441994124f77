"""A dialogue's memory: the slots' vectors, and beside each the source that the decoder reads."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from camvr.dialogue.memory.spans import Span
from camvr.dialogue.memory.words import speaker_terms, terms
from camvr.encoders.sentences import Encoded
from camvr.modules.vcmu import LINKS, Links

_SLOT_BYTES = 1000  # Python's own objects


@dataclass(frozen=True, eq=False)
class Said:
    span: Span
    encoded: Encoded
    terms: Counter[str]
    speaker: frozenset[str]

    @classmethod
    def of(cls, span: Span, encoded: Encoded, before: "Said | None") -> "Said":
        goes_on = before is not None and before.span.turn == span.turn
        speaker = speaker_terms(span.question) or (before.speaker if before and goes_on else frozenset())
        return cls(span, encoded, Counter(terms(f"{span.question}\n{span.answer}")), speaker)

    @property
    def nbytes(self) -> int:
        return self.encoded.nbytes + len(self.span.question) + len(self.span.answer) + _SLOT_BYTES


@dataclass(frozen=True, eq=False)
class Seen:
    turn: int  # that brought it, from 0
    number: int  # among all of the dialogue's pictures, from 1
    grid: Tensor  # (H, W, G)
    embedding: Tensor  # the picture encoder's, or zeros


@dataclass(frozen=True, eq=False)
class Memory:
    """A value. The states of one dialogue share their sources."""

    vectors: Tensor  # (r, d)
    links: Links
    said: tuple[Said, ...] = ()  # in the order said
    seen: tuple[Seen, ...] = ()  # likewise; the last turn's are in view
    dropped_spans: int = 0

    @classmethod
    def blank(cls, vectors: Tensor) -> "Memory":
        return cls(vectors, Links(torch.zeros(0, LINKS, dtype=torch.long), torch.zeros(0, LINKS)))

    @property
    def spans(self) -> list[Span]:
        return [one.span for one in self.said]

    @property
    def in_view(self) -> tuple[Seen, ...]:
        return tuple(one for one in self.seen if one.turn == self.seen[-1].turn)

    @property
    def earlier(self) -> tuple[Seen, ...]:
        """The pictures that others have replaced."""
        return tuple(one for one in self.seen if one.turn < self.seen[-1].turn)

    @property
    def pictures_shown(self) -> int:
        return self.seen[-1].number if self.seen else 0

    def parts(self) -> Iterator[tuple[object, int]]:
        yield from ((one, one.nbytes) for one in (self.vectors, *self.links))
        yield from ((one, one.nbytes) for one in self.said)
        yield from ((tensor, tensor.nbytes) for one in self.seen for tensor in (one.grid, one.embedding))

    def to(self, device: torch.device, dtype: torch.dtype, in_view: Sequence[Tensor]) -> "Memory":
        if all((one.grid.device, one.grid.dtype) == (device, dtype) for one in self.seen):
            return self
        grids = [*(one.grid.to(device, dtype) for one in self.earlier), *in_view]
        return replace(self, seen=tuple(replace(one, grid=grid) for one, grid in zip(self.seen, grids, strict=True)))

    def detached(self) -> "Memory":
        return replace(self, vectors=self.vectors.detach(), links=Links(*(one.detach() for one in self.links)))

    def stored(self) -> tuple[dict[str, Tensor], dict[str, Any]]:
        """Its tensors and its header, without the grids in view, which the state has."""
        tensors = {"vectors": self.vectors, "links": self.links.slots, "openings": self.links.openings}
        if self.said:
            tensors["sentences"] = torch.stack([one.encoded.vectors for one in self.said])
            tensors["words"] = torch.cat([one.encoded.words for one in self.said])
        tensors |= {f"picture.{index}": one.grid for index, one in enumerate(self.earlier)}
        tensors |= {f"embedding.{index}": one.embedding for index, one in enumerate(self.seen)}
        return tensors, {
            "spans": [[*one.span, len(one.encoded.words), one.encoded.first] for one in self.said],
            "pictures": [[one.turn, one.number] for one in self.seen],
            "dropped_spans": self.dropped_spans,
        }

    @classmethod
    def restored(cls, tensors: dict[str, Tensor], header: dict[str, Any], in_view: tuple[Tensor, ...]) -> "Memory":
        said: list[Said] = []
        words = tensors["words"].split([row[4] for row in header["spans"]]) if header["spans"] else ()
        for row, vectors, own in zip(header["spans"], tensors.get("sentences", ()), words, strict=True):
            said.append(Said.of(Span(*row[:4]), Encoded(vectors, own, row[5]), said[-1] if said else None))
        earlier = [tensors[f"picture.{index}"] for index in range(len(header["pictures"]) - len(in_view))]
        seen = [
            Seen(row[0], row[1], grid, tensors[f"embedding.{index}"])
            for index, (row, grid) in enumerate(zip(header["pictures"], [*earlier, *in_view], strict=True))
        ]
        links = Links(tensors["links"], tensors["openings"])
        return cls(tensors["vectors"], links, tuple(said), tuple(seen), header["dropped_spans"])
