"""One pass of the decoder over a batch whose answers are given, as in training."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from camvr.backbones.base import Backbone, Rows
from camvr.backbones.prompt import CONTEXT_SLOT, Prompt
from camvr.decoding.packing import Packing, pack, takes_tree_mask


def answer_logits(backbone: Backbone, prompts: Sequence[Prompt], answers: Sequence[Sequence[int]]) -> Tensor:
    """Eq. 21: the logits that predict each answer token, all answers end to end, (tokens, vocabulary)."""
    rows, device = backbone.rows(prompts, [answer[:-1] for answer in answers]), backbone.device
    length = rows.ids.shape[1]
    starts = torch.tensor([length - len(answer) for answer in answers], device=device)
    predicts_answer = torch.arange(length, device=device) >= starts[:, None]
    hidden, packing = _run(backbone, rows)
    wanted, order = packing.find(predicts_answer) if packing else (predicts_answer, None)
    # Not by `logits_to_keep`: a split model would move that mask to its first device, and use it on its last.
    logits = backbone.model.lm_head(hidden[wanted.to(hidden.device)])
    return logits if order is None else logits.index_select(0, order.to(logits.device))


def run_prompts(backbone: Backbone, prompts: Sequence[Prompt]) -> tuple[Rows, Tensor]:
    """For a caller that watches the layers: the rows, and each token's place in the flattened batch that ran."""
    rows = backbone.rows(prompts, [()] * len(prompts))
    _, packing = _run(backbone, rows)
    places = torch.arange(rows.ids.numel(), device=backbone.device).view_as(rows.ids)
    return rows, packing.slots if packing else places.masked_fill(rows.mask == 0, -1)


def _run(backbone: Backbone, rows: Rows) -> tuple[Tensor, Packing | None]:
    packing = _packing(backbone, rows)
    inputs = _packed_inputs(backbone, rows, packing) if packing else backbone.padded_inputs(rows)
    del inputs["input_ids"]
    return backbone.model.model(**inputs, use_cache=False).last_hidden_state, packing


def _packing(backbone: Backbone, rows: Rows) -> Packing | None:
    if not (backbone.packs and takes_tree_mask(backbone.model.config.get_text_config())):
        return None
    packing = pack(_keys(backbone, rows), rows.mask.sum(dim=1).tolist())
    return packing if packing.sources.numel() < rows.ids.numel() else None  # a dense mask rules out faster kernels


def _keys(backbone: Backbone, rows: Rows) -> Tensor:
    """The ids, with a negative number of its own for each distinct image and for each token of one turn alone."""
    numbers: dict[int, int] = {}
    owners = [numbers.setdefault(id(image), len(numbers)) for image in rows.images for _ in range(len(image.values))]
    keys, is_own = rows.ids.clone(), (rows.ids == CONTEXT_SLOT) | rows.is_added
    keys[rows.ids == backbone.image_token_id] = -1 - keys.new_tensor(owners)
    keys[is_own] = -len(numbers) - is_own.flatten().cumsum(dim=0)[is_own.flatten()]
    return keys


def _packed_inputs(backbone: Backbone, rows: Rows, packing: Packing) -> dict[str, Any]:
    def filling(marked: Tensor, parts: list[Tensor]) -> list[Tensor]:
        return [packing.take_marked(torch.cat(parts), marked)] if parts else []

    inputs = backbone.embedded(
        packing.take(rows.ids, backbone.tokenizer.pad_token_id),
        filling(rows.ids == backbone.image_token_id, [image.values for image in rows.images]),
        filling(rows.ids == CONTEXT_SLOT, rows.contexts),
        packing.take(rows.is_added, False),
        filling(rows.is_added, rows.additions),
    )
    mask = packing.mask(inputs["inputs_embeds"].dtype)
    return inputs | {"attention_mask": mask, "position_ids": packing.take(rows.positions, 0)}
