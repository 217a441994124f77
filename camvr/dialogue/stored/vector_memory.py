"""The Visual-Textual Context Memory Unit (Eqs. 5-13), in the paper's form and in the addressed one."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn

from camvr.dialogue.stored.addressed_slots import AddressedSlots
from camvr.dialogue.stored.attention import Attention, masked_mean
from camvr.dialogue.stored.turn_encoder import TurnEncoder, TurnTokens
from camvr.modules.gated_slots import AttentionRead, GatedWrite

HEADS = 4
_SLOTS_PER_GIST_SLOT = 32


class VCMU(nn.Module, ABC):
    """The module holds no dialogue: a memory (b, n, d) goes in, and a new one comes out."""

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
