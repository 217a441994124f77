"""MAQIU's losses. `is_real` (b, r) is False on the rounds past a dialogue's end."""

import torch
from torch import Tensor

from camvr.retrieval.maqiu.gallery import Gallery


def round_weights(is_real: Tensor) -> Tensor:
    """Eq. 11's mean over the dialogues that have a round, then Eq. 12's over the rounds. (b, r), summing to 1."""
    counts = is_real.sum(dim=0)
    return is_real / counts.clamp(min=1) / (counts > 0).sum()


def contrastive(queries: Tensor, targets: Tensor, is_real: Tensor, gallery: Gallery, temperature: float) -> Tensor:
    """Eq. 11 for each dialogue and round. (b, r, d), (b,), (b, r) -> (b, r)

    Another dialogue about the same picture is no negative.
    """
    logits = Gallery(gallery.vectors[targets]).cosines(queries).transpose(0, 1) / temperature  # (r, text, image)
    is_rival = (targets[:, None] != targets) & is_real.T[:, :, None] & is_real.T[:, None]
    is_own = torch.eye(len(targets), dtype=torch.bool, device=targets.device)
    logits = logits.masked_fill(~(is_rival | is_own), -torch.inf)
    to_images, to_texts = (logits.log_softmax(dim=axis).diagonal(dim1=1, dim2=2) for axis in (2, 1))
    return -(to_images + to_texts).T / 2


def hard_negative(queries: Tensor, targets: Tensor, pool: Tensor, gallery: Gallery, temperature: float) -> Tensor:
    """The authors' second loss: cross-entropy over the target and a `pool` (b, p) of rows. -> (b, r)"""
    rows = torch.cat([targets[:, None], pool], dim=1)
    with torch.autocast(queries.device.type, enabled=False):
        logits = queries @ gallery.vectors[rows].mT / temperature  # (b, r, 1 + p)
    is_repeat = torch.cat([torch.zeros_like(pool[:, :1], dtype=torch.bool), pool == targets[:, None]], dim=1)
    return -logits.masked_fill(is_repeat[:, None], -torch.inf).log_softmax(dim=2)[..., 0]
