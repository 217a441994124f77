"""Runs prompts through the decoder, less the front that an earlier turn of the dialogue has run."""

from collections.abc import Sequence
from itertools import accumulate, groupby
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F
from transformers import Cache

from camvr.backbones.base import Backbone
from camvr.backbones.prompt import Prompt, Thread
from camvr.decoding.image_cache import ImageCache
from camvr.decoding.key_values import Running, joined_cache, layers_of, roomy_cache
from camvr.decoding.packing import common_length, takes_tree_mask

# Roughly what reading the weights once more costs, in tokens. Padding past that is worth another pass.
_PASS_COST = {"cpu": 32, "gpu": 256}


class Front(NamedTuple):
    """The tokens of a prompt that a later turn may have too."""

    thread: Thread
    keys: list[int]  # the ids, with a number for its grid in place of each image token
    grids: Sequence[Tensor]  # held, so that no other comes to have that number
    is_whole: bool  # so the answer's tokens can follow


class Piece(NamedTuple):
    """What is left to run of one prompt."""

    ids: Tensor  # (length,), on the CPU
    positions: Tensor  # (..., 1, length)
    images: list[Tensor]
    prompt: Prompt | None = None  # for its vectors, which all lie in what is left
    past: Tensor | None = None  # (layers, 2, 1, heads, earlier tokens, d)
    front: Front | None = None
    all_ids: Sequence[int] = ()  # of the whole prompt

    @property
    def past_length(self) -> int:
        return 0 if self.past is None else self.past.shape[-2]


def run_decoder(backbone: Backbone, inputs: dict[str, Any], cache: Cache, mask: Tensor) -> Tensor:
    """The last token's logits, (b, vocabulary). With no padding there is no mask, which allows faster kernels."""
    seen = None if mask.all() else mask.to(backbone.device)
    inputs = {name: value for name, value in inputs.items() if name != "input_ids"}
    return backbone.model(**inputs, attention_mask=seen, **backbone.with_cache(cache)).logits[:, -1]


def piece_of(backbone: Backbone, prompt: Prompt, kept: ImageCache, coming: int) -> Piece:
    """`coming` tokens must fit after it."""
    (images,) = backbone.image_tokens([prompt], lambda grid: kept.projected(backbone, grid))
    ids = torch.tensor(backbone.prompt_ids(prompt, [len(image.values) for image in images]))
    prompt = backbone.fitted(prompt, len(ids))
    ids = torch.cat([ids, ids.new_tensor(prompt.begun)])
    backbone.require_fit(len(ids), "The turn")
    backbone.require_fit(len(ids) + coming, "The turn with max_new_tokens")
    positions = backbone.position_ids(ids[None], torch.ones_like(ids[None]), images).to(backbone.device)
    values = [image.values for image in images]
    if prompt.gates or prompt.maps or not _may_reuse(backbone):
        return Piece(ids, positions, values, prompt, all_ids=ids.tolist())
    is_image = ids == backbone.image_token_id
    shared = len(ids) - 1 if prompt.added is None else backbone.added_places(prompt, len(ids)).start
    own = values[: len(prompt.grids)]  # the rest is shown again, and belongs to the question
    pictured, beside = is_image.nonzero()[:, 0].tensor_split([sum(map(len, own))])
    shared, is_whole = min([shared, *beside[:1].tolist()]), prompt.added is None and not prompt.again
    front, past = None, None
    if prompt.thread and prompt.context is None:
        numbers = [-id(grid) for grid, tokens in zip(prompt.grids, own, strict=True) for _ in range(len(tokens))]
        keys = ids.index_put((pictured,), ids.new_tensor(numbers)).tolist()
        front = Front(prompt.thread, keys if is_whole else keys[:shared], prompt.grids, is_whole)
        if last := kept.last_turn(prompt.thread):
            length = common_length(last[0].keys, keys[:shared])
            past = last[1][..., :length, :] if length and not (is_image[length - 1] and is_image[length]) else None
    if past is None and own and (end := int(pictured[-1]) + 1) <= shared:
        opening = Piece(ids[:end], positions[..., :end], own)
        # Alone, so that it is the same whatever batch it first came in.
        past = kept.once(prompt.grids, tuple(ids[:end].tolist()), lambda: _stacked(_run(backbone, [opening]).cache))
    start = 0 if past is None else past.shape[-2]
    done = sum(size <= int(is_image[:start].sum()) for size in accumulate(map(len, values)))
    return Piece(ids[start:], positions[..., start:], values[done:], prompt, past, front, ids.tolist())


def _stacked(cache: Cache) -> Tensor:
    return torch.stack([tensor for pair in layers_of(cache) for tensor in pair]).unflatten(0, (-1, 2))


def keep_front(kept: ImageCache, front: Front, answer: Sequence[int], running: Running, row: int) -> None:
    """For the dialogue's next turn, once this one's answer has ended."""
    places = running.mask[row].nonzero()[: len(front.keys) + len(answer) * front.is_whole, 0]
    first = layers_of(running.cache)[0][0]
    if 2 * len(running.cache.layers) * first[row, :, 0].nbytes * len(places) <= kept.limit:
        places = places.to(first.device)
        tensors = [tensor[row].index_select(1, places) for pair in layers_of(running.cache) for tensor in pair]
        note = front._replace(keys=[*front.keys, *answer][: len(places)], thread=Thread())  # or it would never go
        kept.keep_turn(front.thread, note, torch.stack(tensors).unflatten(0, (-1, 2, 1)))


def _may_reuse(backbone: Backbone) -> bool:
    """Padding comes to lie between the picture and the question, and all layers' keys go in one tensor."""
    devices = getattr(backbone.model, "hf_device_map", None) or {}
    return takes_tree_mask(backbone.model.config.get_text_config()) and len(set(devices.values())) <= 1


def prefill(backbone: Backbone, pieces: Sequence[Piece]) -> list[tuple[list[int], Running]]:
    """Pieces of like length run together. Gives each such group with its rows' places among the pieces."""
    allowed = _PASS_COST["cpu" if backbone.device.type == "cpu" else "gpu"]
    order = sorted(range(len(pieces)), key=lambda row: (pieces[row].past is None, -len(pieces[row].ids)))
    groups: list[list[int]] = []
    for _, alike in groupby(order, key=lambda row: pieces[row].past is None):
        padding = 0
        for place, row in enumerate(alike):
            if not place or (padding := padding + len(pieces[groups[-1][0]].ids) - len(pieces[row].ids)) > allowed:
                groups.append([])
                padding = 0
            groups[-1].append(row)
    return [(rows, _run(backbone, [pieces[row] for row in rows])) for rows in groups]


def _run(backbone: Backbone, pieces: Sequence[Piece]) -> Running:
    """Either all of them have a past, or none."""
    length, before = max(len(one.ids) for one in pieces), max(one.past_length for one in pieces)
    axes = max((one.positions.shape[:-2] for one in pieces), key=len)

    def padded(tensor: Tensor, value: int = 0) -> Tensor:
        return F.pad(tensor, (length - tensor.shape[-1], 0), value=value)

    ids = torch.stack([padded(one.ids, backbone.tokenizer.pad_token_id) for one in pieces]).to(backbone.device)
    positions = torch.cat([padded(one.positions).expand(*axes, -1, -1) for one in pieces], dim=-2)
    mask = torch.ones(len(pieces), before + length, dtype=torch.long)
    for row, one in enumerate(pieces):
        mask[row, : before - one.past_length] = mask[row, before : before + length - len(one.ids)] = 0
    prompts = [one.prompt or Prompt("") for one in pieces]
    contexts = [prompt.context for prompt in prompts if prompt.context is not None]
    additions = [prompt.added for prompt in prompts if prompt.added is not None]
    images = [image for one in pieces for image in one.images]
    inputs = backbone.embedded(ids, images, contexts, backbone.mark_added(prompts, [length] * len(prompts)), additions)
    pasts: list[Any] = [one.past for one in pieces]
    cache = joined_cache(pasts, length) if before else roomy_cache()
    logits = run_decoder(backbone, inputs | {"position_ids": positions}, cache, mask)
    return Running(cache, mask, positions[..., -1:], logits)
