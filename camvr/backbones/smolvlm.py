"""SmolVLM, which transformers calls Idefics3."""

from typing import Any

from PIL import Image
from torch import Tensor

from camvr.backbones.base import Backbone


class SmolVLM(Backbone):
    model_types = ("idefics3",)
    lora_targets = r".*text_model.*\.(q|k|v|o)_proj"

    def __init__(self, model: Any, processor: Any, *, name: str, revision: str | None) -> None:
        super().__init__(model, processor, name=name, revision=revision)
        self.grid_dim = model.config.vision_config.hidden_size
        self.tokens_per_image = model.model.image_seq_len
        self.end_of_turn_id = self.tokenizer.convert_tokens_to_ids(processor.end_of_utterance_token)

    def encode_image(self, image: Image.Image) -> Tensor:
        # Without tiling, an image is resized to one square, and so has one grid.
        pixels = self.processor.image_processor([[image]], do_image_splitting=False, return_tensors="pt")
        encoder = self.model.model.vision_model
        patches = encoder(pixels["pixel_values"][0].to(encoder.device, encoder.dtype)).last_hidden_state[0]
        side = round(len(patches) ** 0.5)
        return patches.view(side, side, -1)

    def project(self, grid: Tensor, gate: Tensor | None = None) -> Tensor:
        connector = self.model.model.connector
        if gate is not None:
            grid = grid * gate[..., None].to(grid)  # Eq. 16; this connector has no norm that would cancel it
        side = len(grid) // connector.scale_factor
        return connector(grid.flatten(0, 1)[None]).view(side, side, -1)  # Eq. 17

    def image_ids(self, tokens: int) -> list[int]:
        edge = self.processor.fake_image_token_id
        return [edge, self.processor.global_image_token_id, *[self.image_token_id] * tokens, edge]
