"""The loss on the answers' tokens: cross-entropy, or on a turn that is marked `distill`, KL from the backbone."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, compress

import torch
from torch import Tensor
from torch.nn import functional as F

from camvr.backbones import Backbone, Prompt
from camvr.data import Turn
from camvr.data.formats.cells import flag
from camvr.data.formats.dialogues import ALONE
from camvr.decoding.forward import answer_logits
from camvr.dialogue import lora
from camvr.dialogue.losses.teacher_forcing import Place
from camvr.plumbing.errors import InputError
from camvr.plumbing.tensors import inference


def _is_alone(turn: Turn) -> bool:
    return str(turn.extra.get("distill")).strip().lower() == ALONE


def is_distilled(turn: Turn) -> bool:
    if (value := turn.extra.get("distill")) in (None, ""):
        return False
    if (is_marked := _is_alone(turn) or flag(value)) is None:
        raise InputError(
            f"'distill' is {value!r:.40} on the turn {turn.question!r:.60}, and must be true or false, or '{ALONE}'."
        )
    return is_marked


def unguided(prompt: Prompt) -> Prompt:
    """The same words and pictures, as the backbone alone would get them."""
    return replace(prompt, added=None, gates=(), maps=(), again=())


def _for_backbone(prompt: Prompt, place: Place) -> Prompt:
    if not _is_alone(place.turn):
        return unguided(prompt)
    turns = [place.dialogue.turns[step] for step in (*place.dialogue.earlier(place.step), place.step)]
    in_view = next((len(turn.images) for turn in reversed(turns) if turn.images), 0)
    return Prompt(place.question, grids=prompt.grids[len(prompt.grids) - in_view :], system=prompt.system)


def _backbones_own(backbone: Backbone, prompts: Sequence[Prompt], answers: Sequence[list[int]]) -> Tensor:
    with inference(backbone), lora.disabled(backbone):
        return answer_logits(backbone, prompts, answers).float().log_softmax(dim=1)


def answer_losses(
    backbone: Backbone, prompts: Sequence[Prompt], places: Sequence[Place], fillers: int, distils: bool
) -> tuple[Tensor, Tensor, Tensor]:
    """Their sum, and the logits and labels, of all but the last `fillers` turns."""
    turns = [place.turn for place in places]
    answers = [backbone.answer_ids(turn.target) for turn in turns]
    counted = answers[: len(answers) - fillers]
    labels = torch.tensor([token for answer in counted for token in answer], dtype=torch.long, device=backbone.device)
    if not turns:
        return torch.zeros((), device=backbone.device), labels.new_zeros(0, 1).float(), labels
    # A backbone that trains is no longer there to ask, so then its answer as written stands for it.
    asks = distils and not backbone.unfrozen
    marks = [asks and is_distilled(turn) for turn in turns]
    asked = list(marks)
    if asks and backbone.is_sharded:  # every process must run the same modules
        asked[next((row for row, prompt in enumerate(prompts) if prompt.grids), 0)] = True
    plain = list(map(_for_backbone, compress(prompts, asked), compress(places, asked)))
    own = _backbones_own(backbone, plain, [*compress(answers, asked)]) if plain else None
    logits = answer_logits(backbone, prompts, answers).float()[: len(labels)]
    labels, log_shares = labels.to(logits.device), logits.log_softmax(dim=1)
    losses = F.nll_loss(log_shares, labels, reduction="none")
    if own is None:
        ends = accumulate(map(len, counted))  # the backbone's answer may be only the start of one
        cut = [end - 1 for end, turn in zip(ends, turns, strict=False) if distils and is_distilled(turn)]
        return losses.sum() - losses[cut].sum(), logits, labels
    lengths = torch.tensor(list(map(len, answers)))
    is_marked, is_asked = (torch.tensor(one).repeat_interleave(lengths).to(logits.device) for one in (marks, asked))
    own, is_marked = own[is_marked[is_asked]], is_marked[: len(labels)]
    divergence = F.kl_div(log_shares[is_marked], own, reduction="sum", log_target=True)
    return losses[~is_marked].sum() + divergence, logits, labels
