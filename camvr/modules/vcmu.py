"""The Visual-Textual Context Memory Unit (Eqs. 5-13).

It holds no dialogue and owns nothing of a backbone: the slots' vectors go in, and new ones come out. The first slots
have no source, and see every span. The others are those of the spans, in the order said.

Each score is a plain rule that works untrained, plus a learned term that starts at zero.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from camvr.modules.gated_slots import AttentionRead, GatedWrite

LINKS = 4  # how many of the slots that a span wrote to it keeps track of

_WIDTH = 32  # of what is known about a span and a slot, or a question and a slot
_INTENT = 16
_CUES = 16
_HEADS = 4
_NEIGHBOURS = 3  # on each side, in each layer
_REVISIONS = 2  # in a row, that a read follows
_CLOSED = -2.0
_NEVER = -1e4


class Spans(NamedTuple):
    vectors: Tensor  # (n, 3, e): of the whole, the user's part and the assistant's
    words: Tensor  # (w, e): those of all the spans, in order
    parts: Tensor  # (w,): twice the place of each word's span, and 1 more if the assistant said it
    turns: Tensor  # (n,)


class Links(NamedTuple):
    """For each span, the earlier ones whose gates it opened most."""

    slots: Tensor  # (n, k), among the spans
    openings: Tensor  # (n, k), from 0 to 1


class SpanMatches(NamedTuple):
    """How questions match spans, by the frozen encoder and by exact words."""

    words: Tensor  # (q, t, n, 2): each word's best cosine in the user's part, and in the assistant's
    bm25: Tensor  # (q, n), as a share of the most that the question could score
    speaker: Tensor  # (q, n): 1 where the question names the speaker that a line of a transcript begins with
    shape: Tensor  # (n, 3): the log of its length, whether it has an answer, and how recent it is


class PictureMatches(NamedTuple):
    content: Tensor  # (q, p): the picture encoder's cosine to the question
    place: Tensor  # (q, p): 1 where the question names its place, as "the third photo" does
    described: Tensor  # (q,): 1 where it describes a picture, as "the one with the kite" does
    talk: Tensor  # (q, p): the read's attention to what was said while it was in view
    in_view: Tensor  # (p,)
    is_new: Tensor  # (p,): it came with this turn


class Questions(NamedTuple):
    vectors: Tensor  # (q, e)
    words: Tensor  # (q, t, e)
    mask: Tensor  # (q, t)


class VCMU(nn.Module):
    def __init__(self, *, text_dim: int, picture_dim: int, dim: int, initial_slots: int, learned_initial: bool) -> None:
        super().__init__()
        self.scale = text_dim**0.5 / 4  # unit vectors have small entries, on which a layer would learn slowly
        # The encoder's head.
        self.said = nn.Linear(4 * text_dim, dim)
        self.cue_words = nn.Linear(text_dim, _CUES, bias=False)
        self.seen = _from_zero(nn.Linear(picture_dim, dim, bias=False))
        self.picture = nn.Linear(picture_dim, dim)
        # The gate.
        self.sourceless = initial_slots
        self.initial = nn.Parameter(0.02 * torch.randn(initial_slots, dim)) if learned_initial else None
        self.later = _from_zero(nn.Linear(3 * text_dim + 2 * _CUES, 2 * _WIDTH))
        self.earlier = nn.Linear(3 * text_dim + 2 * _CUES, 2 * _WIDTH)
        self.likeness = nn.Linear(8, _WIDTH)
        self.address = _from_zero(nn.Linear(_WIDTH, 1))
        self.gated_write = GatedWrite(input_dim=dim + _WIDTH, dim=dim)
        nn.init.constant_(self.gated_write.gate.bias, _CLOSED)
        self.worth = _from_zero(nn.Linear(dim, 1, bias=False))
        # The read. What takes a sentence's vector starts at zero, or its random part would stay as noise.
        self.intent = _from_zero(nn.Linear(text_dim, _INTENT))
        self.breadth = _from_zero(nn.Linear(text_dim, 1))
        self.word_weights = _from_zero(nn.Linear(text_dim, _HEADS, bias=False))
        self.query = _from_zero(nn.Linear(text_dim, dim))
        self.wanted = _from_zero(nn.Linear(text_dim + _CUES, 2 * _CUES))
        self.attention_read = AttentionRead(query_dim=dim, dim=dim)
        self.evidence = nn.Linear(14 + 5 * _HEADS + _INTENT + 2 * _CUES, _WIDTH)
        self.comparisons = nn.ModuleList(_Compare() for _ in range(2))
        self.need = _from_zero(nn.Linear(_WIDTH, 1))
        self.direction = _from_zero(nn.Linear(text_dim, 2))
        self.passing = nn.Sequential(nn.Linear(2 * _WIDTH, _WIDTH), nn.GELU(), _from_zero(nn.Linear(_WIDTH, 2)))
        self.presence = _from_zero(nn.Linear(text_dim, 1))
        self.picture_evidence = nn.Linear(8 + _INTENT, _WIDTH)
        self.picture_need = _from_zero(nn.Linear(_WIDTH, 1, bias=False))

    def start(self) -> Tensor:
        """M_0, (r, d)."""
        zeros = self.said.weight.new_zeros(self.sourceless, self.said.out_features)
        return zeros if self.initial is None else zeros + self.initial

    def encode(self, vectors: Tensor, before: Tensor, in_view: Tensor) -> Tensor:
        """Eq. 5: new spans (s, 3, e), the span before each (s, e), and the pictures in view -> (s, d)"""
        said = torch.cat([vectors.flatten(1), before], dim=1)
        return torch.tanh(self.said(self.scale * said) + self.seen(self.scale * in_view))

    def cues(self, spans: Spans) -> Tensor:
        """What some one word shows, such as a date or an "instead", which a sentence's vector blurs. (n, 2 * _CUES)"""
        shown = self.cue_words(2 * self.scale * spans.words)
        strongest = shown.new_zeros(2 * len(spans.turns), _CUES)
        return strongest.scatter_reduce(0, spans.parts[:, None].expand_as(shown), shown, "amax").view(-1, 2 * _CUES)

    def shares(self, spans: Spans, new: int, common: Tensor) -> tuple[Tensor, Tensor]:
        """How each of the last `new` spans divides its write among those before it, (s, n), and why, (s, n, _WIDTH).

        The shares sum to less than 1, so a slot is not worn away by a thousand spans that have nothing to do with it.
        `common` (s, n) weighs the rare words that two spans share.
        """
        vectors, order = spans.vectors, torch.arange(len(spans.turns), device=common.device)
        cosines = torch.einsum("sce,nce->snc", vectors[-new:], vectors)
        gaps = (spans.turns[-new:, None] - spans.turns).clamp(min=0)
        nearness = torch.stack([gaps == 0, gaps == 1, (-gaps / 3).exp(), (-gaps / 12).exp()], dim=-1).to(cosines)
        said = torch.cat([self.scale * vectors.flatten(1), self.cues(spans)], dim=1)
        later, later_alone = self.later(said[-new:])[:, None].chunk(2, dim=-1)
        earlier, earlier_alone = self.earlier(said).chunk(2, dim=-1)
        likeness = self.likeness(torch.cat([4 * cosines, common[..., None], 2 * nearness], dim=-1))
        pairs = F.gelu(likeness + later * earlier + later_alone + earlier_alone)
        logits = 10 * cosines[..., 1] + 2 * common + nearness[..., 2] - 5 + 4 * self.address(pairs)[..., 0]
        # The bounds keep the softmax's tail clear of denormal numbers, which CPUs multiply very slowly.
        logits = (10 * torch.tanh(logits / 10)).masked_fill(order >= order[-new:, None], _NEVER)
        return F.pad(logits, (1, 0)).softmax(dim=1)[:, 1:], pairs

    def write(
        self, memory: Tensor, encoded: Tensor, shares: Tensor, pairs: Tensor, takes_slot: bool
    ) -> tuple[Tensor, Links]:
        """Eqs. 6-8 for each new span in turn: every slot sees it, and then it takes one of its own."""
        sourceless, openings = self.sourceless, []
        shares = F.pad(shares, (sourceless, 0), value=1.0)[..., None]
        alone = pairs.diagonal(pairs.shape[1] - len(pairs)).T  # with no source to compare, a span is set beside itself
        pairs = torch.cat([alone[:, None].expand(-1, sourceless, -1), pairs], dim=1)
        for span, share, pair in zip(encoded, shares, pairs, strict=True):
            held = len(memory)
            offered = torch.cat([span.expand(held, -1), pair[:held]], dim=1)
            memory, gate = self.gated_write(memory, offered, share[:held])
            openings.append(F.pad(gate.amax(dim=1), (0, len(share) + LINKS - held)))
            memory = torch.cat([memory, span[None]]) if takes_slot else memory
        widest, slots = torch.stack(openings)[:, sourceless:].topk(LINKS, dim=1)
        return memory, Links(slots * (widest > 0), widest)

    def read(self, memory: Tensor, spans: Spans, links: Links, asked: Questions, matches: SpanMatches) -> Tensor:
        """Eq. 12 for whole questions: the log of the attention to no span at all, and then to each, (q, 1 + n)."""
        slots, shape = memory[self.sourceless :], matches.bm25.shape
        by_part = _surprise(matches.words.movedim(3, 2))  # (q, t, 2, n)
        best = matches.words.amax(dim=3)
        even = asked.mask / asked.mask.sum(dim=1, keepdim=True).clamp(min=1).to(best)
        # A reply often leaves out the words of what it replies to, so those count for it too, if a little less.
        words, replied = (
            torch.einsum("qt,qtn->qn", even, _surprise(cosines))
            for cosines in (best, torch.maximum(best, F.pad(best, (1, -1)) - 0.1))
        )
        cosines = torch.einsum("qe,nce->qnc", asked.vectors, spans.vectors)
        standard = _z_scores(torch.stack([replied, words, cosines[..., 0], matches.bm25], dim=1)).mT  # (q, n, 4)
        own = standard @ standard.new_tensor([0.5, 0.15, 0.2, 0.2])
        plain = own + 0.3 * F.pad(own, (1, -1)) + 0.15 * F.pad(own, (-1, 1)) + 2 * matches.speaker

        weights = self.word_weights(self.scale * asked.words).masked_fill(~asked.mask[..., None], _NEVER).softmax(dim=1)
        weights = weights * asked.mask[..., None]
        query, keys = self.query(self.scale * asked.vectors), self.attention_read.key(slots)  # Eqs. 9-10
        asked_cues = self.cue_words(2 * self.scale * asked.words).amax(dim=1)
        wanted = self.wanted(torch.cat([self.scale * asked.vectors, asked_cues], dim=1))
        evidence = [
            standard / 2,
            2 * cosines,
            torch.stack([words, 4 * matches.bm25, matches.speaker], dim=-1),
            torch.cat([matches.shape, self.worth(slots)], dim=1).expand(*shape, -1),
            torch.einsum("qth,qtcn->qnhc", weights, by_part).flatten(2),
            2 * torch.einsum("qth,qtn->qnh", weights, best),
            (query[:, None] * keys).unflatten(2, (2 * _HEADS, -1)).sum(dim=3),
            self._intent(asked)[:, None].expand(*shape, -1),
            wanted[:, None] * self.cues(spans),
        ]
        hidden = self.evidence(torch.cat(evidence, dim=-1))
        for compare in self.comparisons:
            hidden = compare(hidden, links)
        attention = F.pad((plain + 2 * self.need(F.gelu(hidden))[..., 0]).float(), (1, 0)).log_softmax(dim=1)
        # Training's evidence is nearly all short remarks of the user's, so the learned term passes over the pieces of
        # a long turn and what the assistant said. Those keep at least the share that the plain match gives them.
        _, turn, pieces = spans.turns.unique_consecutive(return_inverse=True, return_counts=True)
        is_kept = F.pad((pieces[turn] > 1) | (cosines[..., 2] > cosines[..., 1].clamp(min=0)), (1, 0))
        floor = F.pad(plain.float(), (1, 0)).log_softmax(dim=1)
        attention = torch.where(is_kept, attention.maximum(floor), attention).log_softmax(dim=1)

        # Attention follows the gate: on to what revised a span, or if the question asks for the earlier one, back.
        ends = torch.cat([hidden[:, :, None].expand(-1, -1, LINKS, -1), hidden[:, links.slots]], dim=-1)
        leaning = 2 * self.passing(ends) + 4 * self.direction(self.scale * asked.vectors)[:, None, None] + _CLOSED
        onward, back = (links.openings[..., None] * leaning.clamp(max=4).exp()).float().flatten(1, 2).unbind(dim=2)
        earlier, later = 1 + links.slots.flatten(), 1 + torch.arange(links.slots.numel(), device=back.device) // LINKS
        attention = _passed(attention, back, later, earlier)
        for _ in range(_REVISIONS):
            attention = _passed(attention, onward, earlier, later)
        return attention

    def read_pictures(self, slots: Tensor, asked: Questions, matches: PictureMatches) -> Tensor:
        """The log of the attention to each picture, (q, p). Those in view get it unless there is a reason."""
        content, place, in_view = matches.content, matches.place, matches.in_view.expand_as(matches.place)
        described = matches.described[:, None].expand_as(place)
        lead = 50 * (content - content.mean(dim=1, keepdim=True))
        plain = lead + 12 * place + 3 * matches.talk + (5 * in_view + 2 * matches.is_new) * (1 - described)
        signs = [lead / 2, 15 * content, place, place.amax(dim=1, keepdim=True), described, matches.talk]
        signs += [in_view, self.query(self.scale * asked.vectors) @ self.attention_read.key(slots).T / slots.shape[1]]
        evidence = torch.stack([sign.expand_as(place) for sign in signs], dim=-1)
        intent = self._intent(asked)[:, None].expand(*place.shape, -1)
        learned = self.picture_need(F.gelu(self.picture_evidence(torch.cat([evidence, intent], dim=-1))))
        is_about_present = self.presence(self.scale * asked.vectors)
        return (plain + 4 * learned[..., 0] + 8 * in_view * is_about_present).float().log_softmax(dim=1)

    def picture_slots(self, embeddings: Tensor) -> Tensor:
        """Eq. 5 for pictures, (p, d)."""
        return torch.tanh(self.picture(self.scale * embeddings))

    def is_about_all(self, asked: Questions) -> Tensor:
        """The log-odds that a request is about the whole dialogue, as one for a summary is, (q,)."""
        return 4 * self.breadth(self.scale * asked.vectors)[:, 0].float() - 3

    def context(self, slots: Tensor, words: Tensor, attention: Tensor) -> Tensor:
        """Eqs. 9-13: C for a question's tokens, which lean to the slots that the whole of it reads. -> (t, d)"""
        return self.attention_read(slots, words, attention.to(slots))

    def _intent(self, asked: Questions) -> Tensor:
        return torch.tanh(self.intent(self.scale * asked.vectors))


class _Compare(nn.Module):
    """Each span beside its neighbours, those that it revised, and those that revised it.

    So a reply is found by what it replies to, and a correction by what it corrects, which then gives way to it.
    """

    def __init__(self) -> None:
        super().__init__()
        self.neighbours = nn.Conv1d(_WIDTH, 2 * _WIDTH, 2 * _NEIGHBOURS + 1, padding=_NEIGHBOURS)
        self.linked = nn.Linear(2 * _WIDTH, 2 * _WIDTH, bias=False)
        self.out = nn.Linear(2 * _WIDTH, _WIDTH)

    def forward(self, hidden: Tensor, links: Links) -> Tensor:
        """(q, n, _WIDTH) -> the same"""
        own, openings = F.gelu(hidden), 2 * links.openings[..., None]
        revised = (own[:, links.slots] * openings).sum(dim=2)
        passed_back = (own[:, :, None] * openings).flatten(1, 2)
        revising = torch.zeros_like(own).index_add(1, links.slots.flatten(), passed_back)
        mixed = self.neighbours(own.mT).mT + self.linked(torch.cat([revised, revising], dim=-1))
        return hidden + self.out(F.gelu(mixed))


def _passed(attention: Tensor, rates: Tensor, sources: Tensor, targets: Tensor) -> Tensor:
    """The log of the attention, (q, 1 + n), after it has drained along the links at these `rates`, (q, links)."""
    leaving = torch.zeros_like(attention).index_add(1, sources, rates) + 1e-6
    moved = (attention.exp() * -torch.expm1(-leaving) / leaving)[:, sources] * rates
    arriving = torch.zeros_like(attention).index_add(1, targets, moved)
    return torch.logaddexp(attention - leaving, (arriving + 1e-12).log())


def _surprise(cosines: Tensor) -> Tensor:
    """A word counts for a span as far as it matches that one better than the others. (..., n) -> the same"""
    return torch.log1p(cosines.shape[-1] * (10 * cosines).softmax(dim=-1))


def _z_scores(scores: Tensor) -> Tensor:
    return (scores - scores.mean(dim=-1, keepdim=True)) / (scores.std(dim=-1, correction=0, keepdim=True) + 1e-3)


def _from_zero(layer: nn.Linear) -> nn.Linear:
    for weight in layer.parameters():
        nn.init.zeros_(weight)
    return layer
