"""Where in its pictures the decoder looks as it reads a question."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor

from camvr.backbones.base import Backbone
from camvr.backbones.prompt import Prompt
from camvr.decoding.forward import run_prompts

_LAYER_SHARE = 1 / 3  # the later layers follow the form of a question more than its subject


@contextmanager
def _eager(decoder: Any) -> Iterator[None]:
    """The fused kernels never form the weights."""
    usual = decoder.config._attn_implementation
    decoder.set_attn_implementation("eager")
    try:
        yield
    finally:
        decoder.set_attn_implementation(usual)


@torch.no_grad()
def attention_to_pictures(backbone: Backbone, prompts: Sequence[Prompt]) -> list[list[Tensor]]:
    """For each prompt, a map (rows, columns) over each picture's tokens: the mean of layers, heads and question."""
    decoder: Any = backbone.model.get_decoder()
    layers, total = decoder.layers[: max(1, round(_LAYER_SHARE * len(decoder.layers)))], torch.zeros(())

    def add(_: Any, __: Any, output: tuple[Tensor, Tensor]) -> None:
        nonlocal total
        total = total + output[1].mean(dim=1, dtype=torch.float32).cpu() / len(layers)

    with _eager(decoder), ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(layer.self_attn.register_forward_hook(add))
        rows, slots = run_prompts(backbone, prompts)
    images, width, maps = iter(rows.images), total.shape[-1], []
    for prompt, ids, own in zip(prompts, rows.ids.cpu(), slots.cpu(), strict=True):
        asked = own[backbone.question_places(prompt, len(ids))]
        paid = total.flatten(0, 1)[asked[asked >= 0]].mean(dim=0)[own[ids == backbone.image_token_id] % width]
        pictures = [next(images) for _ in prompt.grids]
        parts = paid.split([len(one.values) for one in pictures])
        maps.append([part.view(one.rows, one.columns) for part, one in zip(parts, pictures, strict=True)])
    return maps
