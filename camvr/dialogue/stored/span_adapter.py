"""The span memory and the pointing focus, and the order in which a turn uses them."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional as F

from camvr.backbones import Backbone, Exchange
from camvr.decoding.image_cache import ImageCache
from camvr.dialogue.config import CamvrConfig
from camvr.dialogue.stored.records import StoredConfig
from camvr.dialogue.stored.span_memory import NO_TOKEN, READ_WIDTH, Read, Slots, SpanVCMU, survivors
from camvr.dialogue.stored.vectors import Grids, WordSpace

POINTER_WIDTH = 64
# Low, since the decoder can pass over a span that it does not need, but cannot make up one that it lacks.
LEAST_NEED = 0.05

_WAVES = 6  # that encode a cell's place along each side
# Not after an initial or a title, which would part "Dr." from the name.
_SENTENCE_END = re.compile(
    r"(?<!\b[A-Z]\.)(?<!\b(?:Dr|Mr|Ms|St|Mt)\.)(?<!\bMrs\.)(?<!\bProf\.)(?:(?<=[.!?])|(?<=[.!?][\"')]))\s+"
    r"|(?<=[\u3002\uff01\uff1f])|\n"
)


def _sentences(backbone: Backbone, text: str, most: int) -> list[list[int]]:
    """A sentence of over `most` tokens comes in even pieces."""
    pieces = []
    for sentence in filter(None, map(str.strip, _SENTENCE_END.split(text))):
        if ids := backbone.word_ids(sentence):
            size = math.ceil(len(ids) / math.ceil(len(ids) / most))
            pieces += [ids[start : start + size] for start in range(0, len(ids), size)]
    return pieces


def turn_spans(backbone: Backbone, config: CamvrConfig, exchange: Exchange) -> list[list[int]]:
    """Every token of a turn, in order. An answer starts in its question's span if it fits: "Red." says little alone."""
    asked = _sentences(backbone, exchange.question, config.span_tokens)
    answered = _sentences(backbone, exchange.answer if config.write_answers else "", config.span_tokens)
    if asked and answered and len(asked[-1]) + len(answered[0]) <= config.span_tokens:
        asked[-1] += answered.pop(0)
    return asked + answered


def padded(rows: Sequence[Sequence[int]], device: torch.device, length: int | None = None) -> Tensor:
    length = length or max(1, *map(len, rows))
    ids = [[*row, *[NO_TOKEN] * (length - len(row))] for row in rows]
    return torch.tensor(ids, dtype=torch.long, device=device).view(len(rows), length)


class Lexicon(NamedTuple):
    """The embeddings of a batch's distinct tokens."""

    ids: Tensor  # (u,), ascending
    embeddings: Tensor  # (u, D)
    newline: int

    @classmethod
    def of(cls, backbone: Backbone, tensors: Iterable[Tensor]) -> "Lexicon":
        newline = backbone.format.plain_ids("\n")[-1]
        every = torch.cat([torch.tensor([newline], device=backbone.device), *(ids.flatten() for ids in tensors)])
        ids = every[every != NO_TOKEN].unique()
        return cls(ids, backbone.embed(ids), newline)

    def rows(self, ids: Tensor) -> Tensor:
        """Padding gets the first row."""
        return torch.searchsorted(self.ids, ids.contiguous())


class Questions(NamedTuple):
    ids: Tensor  # (b, t)
    turn: Tensor  # (b,): how many turns are done
    image_turn: Tensor  # (b,): how many were done when the pictures in view arrived

    @classmethod
    def of(cls, backbone: Backbone, texts: Sequence[str], turns: Sequence[int], arrivals: Sequence[int]) -> "Questions":
        ids = padded([backbone.word_ids(text) for text in texts], backbone.device)
        return cls(ids, torch.tensor(turns, device=ids.device), torch.tensor(arrivals, device=ids.device))


class Pointer(nn.Module):
    """A focus that points at one place, or at none (Eqs. 14-15).

    It works on a `size` by `size` grid (None: the patch grid's own). Only the last step depends on the turn.
    """

    def __init__(self, *, grid_dim: int, context_dim: int, size: int | None) -> None:
        super().__init__()
        self.size = size
        self.patches = nn.Linear(grid_dim, POINTER_WIDTH)
        self.surroundings = nn.Conv2d(POINTER_WIDTH, POINTER_WIDTH, kernel_size=3, padding=1)
        self.places = nn.Linear(2 * _WAVES, POINTER_WIDTH)
        self.norm = nn.LayerNorm(POINTER_WIDTH)
        self.condition = nn.Linear(context_dim, POINTER_WIDTH)
        self.nowhere = nn.Linear(context_dim, 1)

    def pooled(self, grid: Tensor) -> Tensor:
        """The part with no weights. (H, W, G) -> (G, S, S)"""
        # What all patches share tells no place from another, and would drown what does.
        patches = grid.float() - grid.float().mean(dim=(0, 1))
        patches = rearrange(F.layer_norm(patches, grid.shape[-1:]), "H W G -> G H W")
        return patches if self.size is None else F.adaptive_avg_pool2d(patches, self.size)

    def cells(self, pooled: Tensor) -> Tensor:
        """What is where. (G, S, S) -> (S, S, POINTER_WIDTH)"""
        features = self.patches(pooled.to(self.patches.weight).permute(1, 2, 0) / 4)
        around = self.surroundings(F.gelu(features).permute(2, 0, 1)).permute(1, 2, 0)
        return self.norm(features + around + self.places(_waves(*features.shape[:2]).to(features)))

    def forward(self, cells: Tensor, context: Tensor) -> Tensor:
        """(S, S, c), (b, d) -> logits (b, S * S + 1): one for each cell, and the last for no place at all."""
        logits = self.condition(context) @ cells.flatten(0, 1).T / 2  # Eqs. 14-15
        return torch.cat([logits, self.nowhere(context)], dim=1).float()


def _waves(rows: int, columns: int) -> Tensor:
    """Each cell's place as shares of the sides, in a form that a linear layer can use. (rows, columns, 2 * _WAVES)"""
    centres = torch.meshgrid(*((torch.arange(side) + 0.5) / side for side in (rows, columns)), indexing="ij")
    return 2 * torch.cos(torch.pi * torch.stack(centres, dim=-1)[..., None] * torch.arange(1, _WAVES + 1)).flatten(2)


class Views(NamedTuple):
    present: Grids
    earlier: Grids  # those that the present ones replaced


class Recalled(NamedTuple):
    context: Tensor  # (tokens, D)
    maps: list[Tensor]  # (H, W) for each picture that the decoder gets
    looks_back: bool
    slots: Sequence[int] = ()  # those recalled, in the order said


class SpanAdapter(nn.Module):
    """Every weight here is new. The backbone is passed in, not held, so that the two are saved apart."""

    def __init__(self, config: StoredConfig, *, text_dim: int, grid_dim: int) -> None:
        super().__init__()
        self.config, dim = config, config.memory_dim
        self.words = WordSpace(text_dim=text_dim, dim=dim)
        self.vcmu = SpanVCMU(dim=dim)
        self.span_mark = nn.Linear(READ_WIDTH, dim, bias=False)
        self.avfg: Pointer | None = None
        if config.use_focus:
            self.avfg = Pointer(grid_dim=grid_dim, context_dim=dim, size=config.focus_size)
            self.place_mark = nn.Linear(POINTER_WIDTH, dim, bias=False)

    def start(self) -> Tensor:
        """M_0, (n, w)."""
        width = self.config.memory_dim + self.config.span_tokens + 2
        return torch.zeros(self.config.memory_slots, width, device=self.words.mean.device)

    def slots(self, memory: Tensor) -> Slots:
        return Slots.of(memory, self.config.span_tokens)

    def describe(self, lexicon: Lexicon, ids: Tensor, turns: Tensor) -> Tensor:
        """Eqs. 5-7: spans as slots. (s, l), (s,) -> (s, w)"""
        _, keys = self.vcmu.encode(self.words(lexicon.embeddings), lexicon.rows(ids), ids != NO_TOKEN)
        return Slots(keys, ids, turns, self.vcmu.worth(keys)[:, 0]).packed()

    def kept(self, spans: Tensor) -> Tensor:
        """Eq. 8: those of a dialogue's spans, newest first, that have a slot. (s, w) -> (at most n, w)"""
        if len(spans) <= self.config.memory_slots:
            return spans
        return spans[survivors(self.slots(spans.detach()), self.config.memory_slots)]

    def read(self, lexicon: Lexicon, slots: Slots, questions: Questions) -> Read:
        """Eqs. 9-13."""
        rows, mask = lexicon.rows(questions.ids), questions.ids != NO_TOKEN
        words, question = self.vcmu.encode(self.words(lexicon.embeddings), rows, mask)
        return self.vcmu.read(
            words=words,
            question=question,
            mask=mask,
            likeness=self._likeness(lexicon, rows, slots),
            keys=slots.keys.to(words),
            held=slots.held,
            ages=questions.turn[:, None] - slots.turn,
            before_picture=slots.turn < questions.image_turn[:, None],
        )

    @torch.no_grad()
    def _likeness(self, lexicon: Lexicon, rows: Tensor, slots: Slots) -> Tensor:
        """The best cosine of each question token in each slot, (b, t, n). Each pair of words is compared once."""
        directions = self.words.direction(lexicon.embeddings).float()
        asked, asked_at = rows.unique(return_inverse=True)
        spans, span_at = slots.ids.flatten(0, 1).unique(dim=0, return_inverse=True)
        cosines = F.embedding(lexicon.rows(spans), directions @ directions[asked].T)  # (s, l, asked)
        best = cosines.masked_fill_((spans == NO_TOKEN)[..., None], 0).amax(dim=1)
        return best[span_at.view(len(rows), 1, -1), asked_at[..., None]]

    def recall(
        self,
        lexicon: Lexicon,
        memory: Tensor,
        questions: Questions,
        views: Sequence[Views],
        project: Callable[[Tensor], Tensor],
        kept: ImageCache,
    ) -> list[Recalled]:
        """What the decoder gets for each question. `project` gives a grid's tokens, (rows, columns, D)."""
        slots = self.slots(memory)
        read = self.read(lexicon, slots, questions)
        chosen = self._chosen(read.need, slots, questions)
        embeddings = lexicon.embeddings.to(self.words.mean)
        newline = embeddings[lexicon.ids == lexicon.newline]
        # Read once, so that the loop need not wait for a GPU to learn them.
        chosen, looking_back = chosen.cpu(), (read.looks_back > 0).tolist()
        recalled = []
        for row, (present, earlier) in enumerate(views):
            places = chosen[row].nonzero()[:, 0].flip(0)  # in the order said
            marks = newline + self._outward(self.span_mark(read.features[row, places]))
            ids = slots.ids[row, places]
            is_token = F.pad(ids != NO_TOKEN, (0, 1), value=True)
            parts = [torch.cat([embeddings[lexicon.rows(ids)], marks[:, None]], dim=1)[is_token]]  # Eq. 19
            looks_back = bool(earlier) and looking_back[row]
            maps = []
            for grid in (earlier if looks_back else present) if self.avfg else ():
                focus, glimpse = self._point(grid, read.context[row], kept, project, newline)
                maps.append(focus)
                parts += glimpse
            recalled.append(Recalled(torch.cat(parts), maps, looks_back, places.tolist()))
        return recalled

    def _chosen(self, need: Tensor, slots: Slots, questions: Questions) -> Tensor:
        """The newest span, which any remark may follow on from, and the most needed. None that is there as text."""
        window = self.config.history_window
        is_open = slots.held & (questions.turn[:, None] - slots.turn > (torch.inf if window is None else window))
        odds = F.pad(need.float().sigmoid()[:, 1:], (1, 0), value=2.0) * is_open
        rank = odds.argsort(dim=1, descending=True, stable=True).argsort(dim=1)
        return (odds >= LEAST_NEED) & (rank < self.config.recall_spans)

    def _point(
        self,
        grid: Tensor,
        context: Tensor,
        kept: ImageCache,
        project: Callable[[Tensor], Tensor],
        newline: Tensor,
    ) -> tuple[Tensor, list[Tensor]]:
        """Eqs. 14-16: the map (H, W) and, if a place is meant, a vector for what is there and one for where it is."""
        pointer = self.avfg
        assert pointer is not None
        seen = kept.once([grid], "cells", lambda: pointer.cells(pointer.pooled(grid.to(context.device))))
        logits = pointer(seen, context[None])[0]
        where, nowhere = logits[:-1].softmax(dim=0).view(1, 1, *seen.shape[:2]), logits.softmax(dim=0)[-1]
        focus = F.interpolate(where / where.max(), size=grid.shape[:2], mode="bilinear")[0, 0]
        focus = 1 - (1 - nowhere).clamp(min=0.01) * (1 - focus)  # nearly flat where nothing is meant
        if nowhere > 0.5:
            return focus, []
        tokens = project(grid)[..., : newline.shape[-1]].to(newline)
        shares = F.adaptive_avg_pool2d(where, (tokens.shape[0], tokens.shape[1])).flatten()
        glimpse = (shares / shares.sum()).to(tokens) @ tokens.flatten(0, 1)
        place = self.place_mark(where.flatten().to(seen) @ seen.flatten(0, 1))
        return focus, [glimpse[None], newline + self._outward(place)]

    def _outward(self, vectors: Tensor) -> Tensor:
        return self.words.radius * self.words.outward(vectors) / self.words.scale
