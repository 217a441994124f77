"""What `depends_on` says about spans."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from camvr.backbones import Backbone
from camvr.data import Turn
from camvr.modules import NO_TOKEN, Slots

LOOKS_BACK = "earlier_image"  # the kind of a turn that asks about the picture before the one in view


class Needs(NamedTuple):
    """`depends_on` names turns, and a turn may have several spans, of which the answer needs at least one."""

    owners: Tensor  # (g,): the question of each such group of spans
    groups: Tensor  # (g, n)
    unneeded: Tensor  # (b, n)

    @classmethod
    def of(cls, backbone: Backbone, slots: Slots, asked: Sequence[tuple[Sequence[Turn], int]]) -> "Needs":
        """`asked` has each question's dialogue and its place there."""
        owners, groups, unneeded = [], [], slots.held.clone()
        for row, (turns, index) in enumerate(asked):
            turn = turns[index]
            has_answer = _holding(slots.ids[row], backbone.word_ids(turn.target) if turn.depends_on else [])
            for number in turn.depends_on:
                group = slots.held[row] & (slots.turn[row] == number - 1)
                unneeded[row] &= ~group
                needs_only_its_picture = turn.kind == LOOKS_BACK and turns[number - 1].images
                if group.any() and not needs_only_its_picture:
                    owners.append(row)
                    groups.append(group & has_answer if (group & has_answer).any() else group)
        stacked = torch.stack(groups) if groups else unneeded[:0]
        return cls(torch.tensor(owners, dtype=torch.long, device=stacked.device), stacked, unneeded)

    def loss(self, need: Tensor) -> Tensor:
        """Summed cross-entropy of the log-odds `need`, (b, n). A group counts as recalled if any of it is."""
        passed_over = F.softplus(need.float())
        any_recalled = -torch.expm1(-(passed_over[self.owners] * self.groups).sum(dim=1))
        return (passed_over * self.unneeded).sum() - any_recalled.clamp(min=1e-12).log().sum()

    def best(self, need: Tensor) -> tuple[Tensor, Tensor]:
        """The highest log-odds in each group, and its slot. Each is (g,)."""
        values, places = need[self.owners].masked_fill(~self.groups, -torch.inf).max(dim=1)
        return values, places


def _holding(ids: Tensor, answer: list[int]) -> Tensor:
    """Which of these spans (n, l) spell the answer out, (n,)."""
    if not answer:
        return ids.new_zeros(len(ids)).bool()
    windows = F.pad(ids, (0, len(answer)), value=NO_TOKEN).unfold(1, len(answer), 1)
    return (windows == ids.new_tensor(answer)).all(dim=2).any(dim=1)
