"""SmolVLM, which transformers calls Idefics3."""

import math
from collections.abc import Sequence
from typing import Any

from PIL import Image
from torch import Tensor

from camvr.backbones.base import Backbone, stack_for
from camvr.backbones.placement import keep_loaded
from camvr.plumbing.hub import Source


class SmolVLM(Backbone):
    title = "SmolVLM"
    image_preparation = "resized to one square, without tiling"
    model_types = ("idefics3",)
    encoder_name = "model.vision_model"
    projector_names = ("model.connector",)
    decoder_name = "model.text_model"

    def __init__(self, model: Any, processor: Any, source: Source) -> None:
        super().__init__(model, processor, source)
        self.grid_dim = model.config.vision_config.hidden_size
        self.tokens_per_image = model.model.image_seq_len
        self.end_of_turn_id = self.tokenizer.convert_tokens_to_ids(processor.end_of_utterance_token)
        keep_loaded(self.encoder.embeddings.patch_embedding)  # Idefics3 moves text to where its first weight is

    def encode_images(self, images: Sequence[Image.Image]) -> list[Tensor]:
        # Without tiling, an image is resized to one square, and so has one grid.
        pixels = self.processor.image_processor([list(images)], do_image_splitting=False, return_tensors="pt")
        patches = self.encoder(stack_for(self.encoder, pixels["pixel_values"][0])).last_hidden_state
        return list(patches.unflatten(1, (math.isqrt(patches.shape[1]), -1)))

    def project(self, grids: Sequence[Tensor], gates: Sequence[Tensor] = ()) -> list[Tensor]:
        connector = self.model.model.connector
        batch = stack_for(connector, grids)
        if gates:
            batch = batch * stack_for(connector, gates)[..., None]  # Eq. 16; no norm follows that would cancel it
        side = batch.shape[1] // connector.scale_factor
        return list(connector(batch.flatten(1, 2)).unflatten(1, (side, side)))  # Eq. 17

    def image_ids(self, tokens: int) -> list[int]:
        edge = self.processor.fake_image_token_id
        return [edge, self.processor.global_image_token_id, *[self.image_token_id] * tokens, edge]
