"""The memory of vectors and the gating focus, and the order in which a turn uses them."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from camvr.backbones import Backbone, Exchange
from camvr.dialogue.stored.config import StoredConfig
from camvr.dialogue.stored.gating_focus import GatingFocus
from camvr.dialogue.stored.turn_encoder import TurnTokens
from camvr.dialogue.stored.vector_memory import VCMU, AddressedVCMU, PooledVCMU
from camvr.dialogue.stored.word_space import WordSpace

Grids = Sequence[Tensor]  # (H, W, G) for each image in view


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


def _batch(words: Tensor, lengths: Sequence[Lengths], images: Sequence[Tensor]) -> TurnTokens:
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
        return _batch(self.words(embeddings), lengths, images)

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
