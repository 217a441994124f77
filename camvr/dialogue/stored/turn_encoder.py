"""The VCMU's multimodal encoder (Eq. 5)."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from camvr.dialogue.stored.attention import Attention


@dataclass(frozen=True)
class TurnTokens:
    """A batch of turns, already in the memory's width."""

    words: Tensor  # (b, t, d): the question, then the answer if there is one
    mask: Tensor  # (b, t)
    is_answer: Tensor  # (b, t)
    image: Tensor  # (b, v, d)
    image_mask: Tensor  # (b, v): all False for a turn with no image


class TurnEncoder(nn.Module):
    """One transformer layer in which the words attend to each other, then to the image."""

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
