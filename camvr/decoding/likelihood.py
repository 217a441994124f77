"""How likely the decoder finds each of several answers to one prompt."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor
from transformers import DynamicCache

from camvr.backbones.base import Backbone
from camvr.backbones.prompt import Prompt
from camvr.decoding.packing import takes_tree_mask

_PASS_TOKENS = 512  # bounds the logits, and the attention that the mask throws away


def _passes(answers: Sequence[list[int]], most: int) -> Iterator[list[list[int]]]:
    current: list[list[int]] = []
    for answer in answers:
        if current and sum(map(len, current)) + len(answer) > most:
            yield current
            current = []
        current.append(answer)
    yield current


def _after_first(backbone: Backbone, answers: list[list[int]], cache: Any, last_position: Tensor) -> Tensor:
    """The log-probability of each answer's tokens but its first."""
    places = [(owner, step, *pair) for owner, ids in enumerate(answers) for step, pair in enumerate(pairwise(ids))]
    totals = torch.zeros(len(answers))
    if not places:
        return totals
    owners, steps, ids, targets = torch.tensor(places, device=backbone.device).T
    embeddings = backbone.embed(ids[None])
    inputs = {"inputs_embeds": embeddings, "position_ids": last_position + 1 + steps}
    if len(answers) > 1:
        # They lie end to end in one sequence, each blind to the others, so the prompt's cache is never copied.
        sees = (owners[:, None] == owners) & (steps[:, None] >= steps)
        sees = torch.cat([sees.new_ones(len(ids), cache.get_seq_length()), sees], dim=1)
        mask = embeddings.new_zeros(sees.shape).masked_fill(~sees, torch.finfo(embeddings.dtype).min)
        inputs["attention_mask"] = mask[None, None]
    logits = backbone.model(**inputs, **backbone.with_cache(cache, last=0)).logits[0]
    cache.crop(-len(ids))
    chosen = logits.float().log_softmax(dim=-1).gather(1, targets[:, None].to(logits.device))
    return totals.index_add(0, owners.cpu(), chosen[:, 0].cpu())


def log_likelihoods(backbone: Backbone, prompt: Prompt, texts: Sequence[str]) -> Tensor:
    """Summed over each answer's tokens and its end-of-turn, (answers,). The prompt goes through the decoder once."""
    unique = list(dict.fromkeys(texts))
    answers, inputs = [backbone.answer_ids(text) for text in unique], backbone.decoder_inputs([prompt])
    backbone.require_fit(inputs.pop("input_ids").shape[1] + max(map(len, answers)), "The turn with its longest answer")
    cache = DynamicCache()
    logits = backbone.model(**inputs, **backbone.with_cache(cache)).logits[0, -1]
    first = logits.float().log_softmax(dim=-1).cpu()[[ids[0] for ids in answers]]
    # FlashAttention takes no mask that would keep answers apart, so there each has a pass of its own.
    passes = _passes(answers, _PASS_TOKENS if takes_tree_mask(backbone.model.config.get_text_config()) else 0)
    rest = [_after_first(backbone, some, cache, inputs["position_ids"][..., -1:]) for some in passes]
    place = {text: index for index, text in enumerate(unique)}
    return (first + torch.cat(rest))[[place[text] for text in texts]]
