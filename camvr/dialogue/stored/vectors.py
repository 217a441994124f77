"""The memory whose slots hold vectors, the focus that gates the picture, and the order in which a turn uses them."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import torch
from einops import rearrange
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from camvr.backbones import Backbone, Exchange
from camvr.dialogue.stored.records import StoredConfig
from camvr.modules.avfg import convolutions
from camvr.modules.gated_slots import AttentionRead, GatedWrite

HEADS = 4

_ADDRESS_SHARPNESS = 80.0
_SLOTS_PER_GIST_SLOT = 32
# A read much shorter than this (a word has length 1) fades to the mean embedding rather than being blown up.
_BLANK_LENGTH = 0.3

Grids = Sequence[Tensor]  # (H, W, G) for each image in view


def masked_mean(vectors: Tensor, mask: Tensor) -> Tensor:
    """(b, t, c), (b, t) -> (b, c)"""
    return (vectors * mask[..., None]).sum(dim=1) / mask.sum(dim=1, keepdim=True).clamp(min=1)


class Attention(nn.Module):
    """Queries of width `query_dim` gather from sources of width `dim`. Both are normalised on the way in."""

    def __init__(self, *, query_dim: int, dim: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query = nn.Sequential(nn.LayerNorm(query_dim), nn.Linear(query_dim, dim))
        self.key_value = nn.Sequential(nn.LayerNorm(dim), nn.Linear(dim, 2 * dim))
        self.out = nn.Linear(dim, dim, bias=False)

    def forward(self, queries: Tensor, sources: Tensor, mask: Tensor) -> Tensor:
        """(b, q, query_dim), (b, s, dim), (b, s) -> (b, q, dim). A row with no real source gets zeros."""
        query = rearrange(self.query(queries), "b q (h c) -> b h q c", h=self.heads)
        key, value = rearrange(self.key_value(sources), "b s (two h c) -> two b h s c", two=2, h=self.heads)
        has_source = mask.any(dim=1, keepdim=True)  # attention kernels disagree on a row that is all masked
        gathered = F.scaled_dot_product_attention(query, key, value, attn_mask=(mask | ~has_source)[:, None, None])
        return self.out(rearrange(gathered, "b h q c -> b q (h c)")) * has_source[..., None]


class AddressedSlots(nn.Module):
    """Each word files the words that it came with under its own address, and finds them there later.

    A memory that must learn where to write and where to read at once stays at chance for a long time. With one
    address function for both, recall works from the first step, for any word. Each head addresses its own slice of
    the width, so two words that collide in one head lose only that slice.

    Addresses and gates are computed in float32: in bfloat16 a full claim rounds to 1, whose log1p is infinite.
    """

    def __init__(self, *, slots: int, dim: int, encoder_dim: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.keys = nn.Parameter(torch.randn(heads, slots, dim // heads))
        self.write_strength = nn.Linear(encoder_dim, 1)
        self.read_strength = nn.Linear(encoder_dim, 1)
        self.partner_query = nn.Linear(encoder_dim, encoder_dim // heads)
        self.partner_key = nn.Linear(encoder_dim, encoder_dim // heads)

    def _by_head(self, vectors: Tensor) -> Tensor:
        return rearrange(vectors.float(), "b t (h c) -> b h t c", h=self.heads)

    def address(self, words: Tensor) -> Tensor:
        """Eq. 12, with a sharp softmax over cosines to fixed keys. (b, t, d) -> (b, h, t, n)"""
        cosines = F.normalize(self._by_head(words), dim=-1) @ F.normalize(self.keys.float(), dim=-1).mT
        # The floor keeps the softmax's tail clear of denormal numbers, which CPUs multiply very slowly.
        logits = (_ADDRESS_SHARPNESS * (cosines - cosines.amax(dim=-1, keepdim=True))).clamp(min=-20)
        return torch.softmax(logits, dim=-1)

    def write(self, memory: Tensor, words: Tensor, encoded: Tensor, mask: Tensor) -> Tensor:
        """(b, n, d), (b, t, d), (b, t, e), (b, t) -> (b, n, d)"""
        # Values are mixtures of the words themselves, so a word never trained on is stored as well as any other.
        values = F.scaled_dot_product_attention(
            self.partner_query(encoded), self.partner_key(encoded), words, attn_mask=mask[:, None]
        )  # (b, t, d)
        address = self.address(words)
        strength = torch.sigmoid(self.write_strength(encoded)) * mask[..., None]  # (b, t, 1)
        claims = address / address.amax(dim=-1, keepdim=True) * strength[:, None]  # (b, h, t, n)
        gate = 1 - torch.log1p(-0.999 * claims).sum(dim=2).exp()[..., None]  # Eq. 6, as 1 - prod(1 - claim)
        candidate = claims.mT @ self._by_head(values) / (claims.sum(dim=2)[..., None] + 1e-4)  # Eq. 7
        written = (1 - gate) * self._by_head(memory) + gate * candidate  # Eq. 8
        return rearrange(written, "b h n c -> b n (h c)").to(memory.dtype)

    def read(self, memory: Tensor, words: Tensor, encoded: Tensor) -> Tensor:
        """One context vector for each word. (b, n, d), (b, t, d), (b, t, e) -> (b, t, d)"""
        found = rearrange(self.address(words) @ self._by_head(memory), "b h t c -> b t (h c)")  # Eq. 13
        return found.to(memory.dtype) * torch.sigmoid(self.read_strength(encoded))


class WordSpace(nn.Module):
    """The way from the backbone's embeddings into the memory's width, and back (Eq. 19).

    One projection from the text width serves text and image tokens, which keeps a 13B adapter small.
    """

    mean: Tensor
    radius: Tensor

    def __init__(self, *, text_dim: int, dim: int) -> None:
        super().__init__()
        self.inward = nn.Linear(text_dim, dim, bias=False)
        self.outward = nn.Linear(dim, text_dim, bias=False)  # Proj_C
        self.scale = dim**0.5  # brings a unit vector's entries to about 1
        self.register_buffer("mean", torch.zeros(text_dim))
        self.register_buffer("radius", torch.ones(()))

    def direction(self, embeddings: Tensor) -> Tensor:
        """Centred and of length 1: image tokens are some fifty times longer than words. (..., D) -> (..., D)"""
        return F.normalize(embeddings.to(self.mean) - self.mean, dim=-1)

    def forward(self, embeddings: Tensor) -> Tensor:
        """(..., D) -> (..., d)"""
        return self.inward(self.direction(embeddings).to(self.inward.weight.dtype)) * self.scale

    def to_direction(self, context: Tensor) -> Tensor:
        """The inverse of `forward`, up to the centring: length near 1 for a word, near 0 for an empty read."""
        projected = self.outward(context) / self.scale
        return projected * torch.rsqrt(projected.square().sum(dim=-1, keepdim=True) + _BLANK_LENGTH**2)

    def to_embedding(self, context: Tensor) -> Tensor:
        """Eq. 19, at the mean and norm of the words that the decoder knows. (..., d) -> (..., D)"""
        return self.mean + self.radius * self.to_direction(context)


@dataclass(frozen=True)
class TurnTokens:
    """A batch of turns, already in the memory's width."""

    words: Tensor  # (b, t, d): the question, then the answer if there is one
    mask: Tensor  # (b, t)
    is_answer: Tensor  # (b, t)
    image: Tensor  # (b, v, d)
    image_mask: Tensor  # (b, v): all False for a turn with no image


class TurnEncoder(nn.Module):
    """Eq. 5: one transformer layer in which the words attend to each other, then to the image."""

    def __init__(self, *, dim: int, width: int, heads: int) -> None:
        super().__init__()
        self.narrow = nn.Linear(dim, width)
        self.answer_marker = nn.Parameter(torch.randn(width) * 0.5)
        # Word order comes from a convolution, not a position table, so a turn may have any length.
        self.neighbours = nn.Conv1d(width, width, kernel_size=7, padding=3, groups=heads)
        self.self_attention = Attention(query_dim=width, dim=width, heads=heads)
        self.image_attention = Attention(query_dim=width, dim=width, heads=heads)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width)
        )
        self.norm = nn.LayerNorm(width)

    def forward(self, turn: TurnTokens) -> tuple[Tensor, Tensor]:
        """The encoded words (b, t, e) and image tokens (b, v, e)."""
        image = self.narrow(turn.image)
        text = (self.narrow(turn.words) + turn.is_answer[..., None] * self.answer_marker) * turn.mask[..., None]
        text = text + self.neighbours(text.mT).mT
        text = text + self.self_attention(text, text, turn.mask)
        text = text + self.image_attention(text, image, turn.image_mask)
        return self.norm(text + self.mlp(text)), image


class VCMU(nn.Module, ABC):
    """Eqs. 5-13. The module holds no dialogue: a memory (b, n, d) goes in, and a new one comes out."""

    initial: Tensor

    def __init__(self, *, slots: int, dim: int, learned_initial: bool) -> None:
        super().__init__()
        self.width = dim // 2
        self.encoder = TurnEncoder(dim=dim, width=self.width, heads=HEADS)
        if learned_initial:
            self.initial = nn.Parameter(torch.randn(slots, dim) * 0.02)
        else:
            self.register_buffer("initial", torch.zeros(slots, dim), persistent=False)

    def start(self, batch_size: int) -> Tensor:
        """M_0, (b, n, d)."""
        return self.initial.to(self.encoder.narrow.weight.dtype).repeat(batch_size, 1, 1)

    @abstractmethod
    def write(self, memory: Tensor, turn: TurnTokens) -> Tensor:
        """Eqs. 5-8: the memory after this turn."""

    @abstractmethod
    def read(self, memory: Tensor, question: TurnTokens) -> Tensor:
        """Eqs. 9-13: the context C, (b, t, d)."""


class PooledVCMU(VCMU):
    """The paper's form: one vector for the turn, offered to every slot."""

    def __init__(self, *, slots: int, dim: int, learned_initial: bool) -> None:
        super().__init__(slots=slots, dim=dim, learned_initial=learned_initial)
        self.gated_write = GatedWrite(input_dim=self.width, dim=dim)
        self.attention_read = AttentionRead(query_dim=dim, dim=dim)

    def write(self, memory: Tensor, turn: TurnTokens) -> Tensor:
        text, _ = self.encoder(turn)  # Eq. 5; the words have attended to the image
        return self.gated_write(memory, masked_mean(text, turn.mask)[:, None])[0]

    def read(self, memory: Tensor, question: TurnTokens) -> Tensor:
        return self.attention_read(memory, question.words)


class AddressedVCMU(VCMU):
    """Mostly addressed slots, for words. The last few attend to the whole turn, for the image and the gist."""

    def __init__(self, *, slots: int, dim: int, learned_initial: bool) -> None:
        super().__init__(slots=slots, dim=dim, learned_initial=learned_initial)
        gist_slots = max(1, slots // _SLOTS_PER_GIST_SLOT)
        self.sizes = [slots - gist_slots, gist_slots]
        self.addressed = AddressedSlots(slots=self.sizes[0], dim=dim, encoder_dim=self.width, heads=HEADS)
        self.gist_identity = nn.Parameter(torch.randn(gist_slots, dim))  # tells the slots apart when M_0 is zero
        self.gist_attention = Attention(query_dim=dim, dim=self.width, heads=HEADS)
        self.gated_write = GatedWrite(input_dim=self.width, dim=dim)
        self.attention_read = AttentionRead(query_dim=self.width, dim=dim)
        self.gist_volume = nn.Parameter(torch.zeros(()))

    def write(self, memory: Tensor, turn: TurnTokens) -> Tensor:
        addressed, gist = memory.split(self.sizes, dim=1)
        text, image = self.encoder(turn)  # Eq. 5
        addressed = self.addressed.write(addressed, turn.words, text, turn.mask)
        encoded, mask = torch.cat([text, image], dim=1), torch.cat([turn.mask, turn.image_mask], dim=1)
        gist, _ = self.gated_write(gist, self.gist_attention(gist + self.gist_identity, encoded, mask))
        return torch.cat([addressed, gist], dim=1)

    def read(self, memory: Tensor, question: TurnTokens) -> Tensor:
        addressed, gist = memory.split(self.sizes, dim=1)
        text, _ = self.encoder(question)
        return self.addressed.read(addressed, question.words, text) + self.gist_volume * self.attention_read(gist, text)


class GatingFocus(nn.Module):
    """A focus whose map gates the image, from the mean of the context (Eqs. 14-15).

    The map is computed on a `size` by `size` grid (None: the patch grid's own), then resized to the patch grid.
    """

    def __init__(
        self, *, grid_dim: int, context_dim: int, size: int | None, norm: Literal["group", "batch"], channels: int = 64
    ) -> None:
        super().__init__()
        self.size = size
        self.patches = nn.Sequential(nn.LayerNorm(grid_dim), nn.Linear(grid_dim, channels))
        self.condition = nn.Linear(context_dim, 2 * channels)
        self.convolutions = convolutions(channels, norm)
        self.score = nn.Conv2d(channels, 1, kernel_size=1)

    def forward(self, grid: Tensor, context: Tensor, mask: Tensor) -> Tensor:
        """(b, H, W, G), (b, t, d), (b, t) -> (b, H, W), in [0, 1]"""
        scale, shift = self.condition(masked_mean(context, mask))[..., None, None].chunk(2, dim=1)  # Eq. 14
        features = rearrange(self.patches(grid.to(context)), "b H W c -> b c H W")
        if self.size is not None:
            features = F.adaptive_avg_pool2d(features, self.size)
        focus = torch.sigmoid(self.score(self.convolutions(features * (1 + scale) + shift)))  # Eq. 15
        return F.interpolate(focus, size=grid.shape[1:3], mode="bilinear")[:, 0]

    def over(self, views: Sequence[Sequence[Tensor]], context: Tensor, mask: Tensor) -> list[list[Tensor]]:
        """For each of b turns, a map for each of its grids, which may differ in shape."""
        by_shape = defaultdict(list)
        for row, grids in enumerate(views):
            for index, grid in enumerate(grids):
                by_shape[grid.shape].append((row, index))
        maps: dict[tuple[int, int], Tensor] = {}
        for places in by_shape.values():
            rows = [row for row, _ in places]
            stacked = torch.stack([views[row][index] for row, index in places]).to(context.device)
            maps.update(zip(places, self(stacked, context[rows], mask[rows]), strict=True))
        return [[maps[row, index] for index in range(len(grids))] for row, grids in enumerate(views)]


class Lengths(NamedTuple):
    question: int
    whole: int  # with the answer


def embed_turns(
    backbone: Backbone, questions: Sequence[str], answers: Sequence[str] = ()
) -> tuple[Tensor, list[Lengths]]:
    """Each question followed by its answer, if answers are given, (b, t, D)."""
    asked = [backbone.word_ids(question) for question in questions]
    whole = [ids + backbone.word_ids(answer) for ids, answer in zip(asked, answers, strict=False)] or asked
    embeddings = backbone.embed(pad_sequence([torch.tensor(ids) for ids in whole], batch_first=True))
    return embeddings, list(map(Lengths, map(len, asked), map(len, whole)))


def _below(lengths: Sequence[int], size: int, device: torch.device) -> Tensor:
    return torch.arange(size, device=device) < torch.tensor(lengths, device=device)[:, None]


def _turn_tokens(words: Tensor, lengths: Sequence[Lengths], images: Sequence[Tensor]) -> TurnTokens:
    # One masked row stands in for a missing image, so that every batch takes the same path.
    blank = words.new_zeros(1, words.shape[-1])
    image = pad_sequence([tokens if len(tokens) else blank for tokens in images], batch_first=True)
    return TurnTokens(
        words=words,
        mask=_below([length.whole for length in lengths], words.shape[1], words.device),
        is_answer=~_below([length.question for length in lengths], words.shape[1], words.device),
        image=image,
        image_mask=_below([len(tokens) for tokens in images], image.shape[1], words.device),
    )


class VectorAdapter(nn.Module):
    def __init__(self, config: StoredConfig, *, text_dim: int, grid_dim: int) -> None:
        super().__init__()
        self.write_answers = config.write_answers
        self.words = WordSpace(text_dim=text_dim, dim=config.memory_dim)
        self.vcmu: VCMU | None = None
        self.avfg: GatingFocus | None = None
        if config.use_memory:
            form = AddressedVCMU if config.write == "addressed" else PooledVCMU
            learned = config.initial_memory == "learned"
            self.vcmu = form(slots=config.memory_slots, dim=config.memory_dim, learned_initial=learned)
        if config.use_focus:
            size, norm = config.focus_size, config.focus_norm
            self.avfg = GatingFocus(grid_dim=grid_dim, context_dim=config.memory_dim, size=size, norm=norm)

    def see(self, backbone: Backbone, grids: Grids) -> Tensor:
        """V_t: the ungated tokens of the images in view, in the memory's width, (v, d)."""
        projected = backbone.project(grids) if grids and self.vcmu else []
        return self._joined([self._image_words(tokens) for tokens in projected])

    def _image_words(self, projected: Tensor) -> Tensor:
        return self.words(projected.flatten(0, 1)[:, : self.words.inward.in_features])

    def _joined(self, images: list[Tensor]) -> Tensor:
        return torch.cat(images) if images else self.words.inward.weight.new_zeros(0, self.words.inward.out_features)

    def tokens(
        self, backbone: Backbone, images: Sequence[Tensor], questions: Sequence[str], answers: Sequence[str] = ()
    ) -> TurnTokens:
        """A padded batch of turns. `images` come from `see`."""
        embeddings, lengths = embed_turns(backbone, questions, answers)
        return _turn_tokens(self.words(embeddings), lengths, images)

    def recall(self, memory: Tensor | None, question: TurnTokens) -> Tensor:
        """The context C, (b, t, d). Without memory it is the question, which then drives the focus."""
        if self.vcmu is None or memory is None:
            return question.words
        if not self.write_answers:
            memory = self.vcmu.write(memory, question)  # the paper reads M_t, which already holds the question
        return self.vcmu.read(memory, question)

    def store(self, backbone: Backbone, memory: Tensor, images: Sequence[Tensor], said: Exchange) -> Tensor:
        """The memory of one dialogue after this turn. (1, n, d) -> (n, d)"""
        assert self.vcmu is not None
        answers = [said.answer] if self.write_answers else []
        return self.vcmu.write(memory, self.tokens(backbone, images, [said.question], answers))[0]
