"""The clauses that still stand, and the query that they add up to.

Each weight is a plain rule that works untrained, times a learned term that starts at 1. `n` counts clauses.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from camvr.modules import AttentionRead
from camvr.retrieval.maqiu.clauses import UNWANTED, WANTED
from camvr.retrieval.maqiu.config import HEADS
from camvr.retrieval.maqiu.fusion import Round, zero_linear

_NEAR = 0.45  # a cosine that "a dog" and "black dog" pass, and "a kitchen" and "oven" do not
_PROBE_PACE = 0.1


class Demands(NamedTuple):
    """Every clause so far, with `Round`'s fields."""

    embeddings: Tensor
    directions: Tensor
    signs: Tensor
    words: Tensor
    things: Tensor
    standing: Tensor  # (b, n): 1, or 0 once a later clause has taken it back

    @classmethod
    def after(cls, earlier: "Demands | None", new: Round) -> "Demands":
        added = cls(new.embeddings, new.directions, new.signs, new.words, new.things, (new.words > 0).float())
        if earlier is None:
            return added
        earlier = earlier._replace(standing=earlier.standing * ~_takes_back(added, earlier).any(dim=1))
        return cls(*(torch.cat(parts, dim=1) for parts in zip(earlier, added, strict=True)))

    def weights(self) -> Tensor:
        """(b, n). Together the denials weigh about as much as the things wanted, however many there are of each."""
        wanted, unwanted = (self.standing * (self.signs == sign) for sign in (WANTED, UNWANTED))
        for_, against = (own.sum(dim=1, keepdim=True).clamp(min=1) for own in (wanted, unwanted))
        return wanted - (for_ / against).sqrt() * unwanted

    def common(self) -> Tensor:
        """(b, d)"""
        return self.embeddings[:, 0] - self.directions[:, 0]

    def apart(self, directions: Tensor) -> Tensor:
        """(b, n, d), each denial less its part along the nearest wanted thing, if that is near.

        After "a dog", "not a black dog" then denies the colour, and leaves the dog.
        """
        units = F.normalize(directions, dim=2)
        cosines = (units @ units.mT) * (self.standing * (self.signs == WANTED))[:, None]
        cosine, nearest = cosines.max(dim=2)
        along = (directions.norm(dim=2) * cosine * (cosine > _NEAR) * (self.signs == UNWANTED))[..., None]
        return directions - along * units.gather(1, nearest[..., None].expand_as(units))

    def query(self, weights: Tensor, directions: Tensor, more_common: Tensor | float = 0.0) -> Tensor:
        """(b, d): the weighted directions, and what all texts have in common once for each thing wanted."""
        wanted = self.weights().clamp(min=0).sum(dim=1, keepdim=True).clamp(min=1)
        return (weights[..., None] * self.apart(directions)).sum(dim=1) + (wanted + more_common) * self.common()

    def plain_query(self) -> Tensor:
        """(b, d). With no denial, this is the sum of the clauses' embeddings."""
        return self.query(self.weights(), self.directions)


def _takes_back(new: Demands, old: Demands) -> Tensor:
    """(b, c, n): a clause takes back one about the same thing that has another sign."""
    (new_thing, new_kind), (old_thing, old_kind) = new.things[:, :, None].unbind(3), old.things[:, None].unbind(3)
    new_sign, old_sign = new.signs[:, :, None], old.signs[:, None]
    # "No cars" contradicts "a red car", and "no red cars" does not contradict "a car".
    covers = ((new_sign != WANTED) & (new_thing == old_kind)) | ((old_sign == UNWANTED) & (old_thing == new_kind))
    return ((new_thing == old_thing) | covers) & (new_sign != old_sign) & (new.words[:, :, None] > 0)


class DemandsHead(nn.Module):
    """Learns where each thing lies among the pictures, and from the memory how much each clause should count."""

    def __init__(self, *, image_dim: int, dim: int) -> None:
        super().__init__()
        self.probe = zero_linear(image_dim, image_dim)
        self.clause = nn.Linear(image_dim + 4, dim)
        self.read = AttentionRead(query_dim=dim, dim=dim, heads=HEADS)
        self.judge = nn.Sequential(nn.GELU(), zero_linear(dim, 2))

    def forward(self, demands: Demands, is_phrase: Tensor, memory: Tensor, stress: Tensor) -> Tensor:
        """(b, d), of length 1. Learned terms, and for denials `stress` (n,), go only where `is_phrase` (b, n)."""
        plain, signs, dtype = demands.weights(), demands.signs, memory.dtype
        counts = [(plain.sign() == sign).sum(dim=1, keepdim=True).expand_as(signs).log1p() for sign in (1, -1)]
        facts = torch.stack([2 * signs, demands.words.log1p(), *counts], dim=2)
        hidden = self.clause(torch.cat([4 * demands.directions, facts], dim=2).to(dtype))
        judged = self.judge(hidden + self.read(memory, hidden)).float() * is_phrase[..., None]
        weight, common = judged.unbind(dim=2)
        weights = plain * (2 * weight.tanh()).exp() * torch.where(is_phrase & (signs == UNWANTED), stress, 1.0)
        # A probe's weights are as many as the rest together, and see few pictures, so it moves at a slower pace.
        probed = _PROBE_PACE * self.probe(demands.directions.to(dtype)).float() * is_phrase[..., None]
        more_common = (plain.abs() * common).sum(dim=1, keepdim=True)
        return F.normalize(demands.query(weights, demands.directions + probed, more_common), dim=1)
