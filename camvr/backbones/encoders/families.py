"""Where each family keeps its towers, and how it pools."""

import math
from typing import Any

import torch
from torch import Tensor

from camvr.backbones.encoders.base import Encoder


class Blip(Encoder):
    title, model_type, model_class = "BLIP", "blip", "BlipForImageTextRetrieval"
    text_names = ("text_encoder", "text_proj")

    @staticmethod
    def width(config: Any) -> int:
        return config.image_text_hidden_size

    def _run_text(self, ids: Tensor, mask: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        tokens = self.model.text_encoder(input_ids=ids, attention_mask=mask).last_hidden_state
        return tokens, tokens[:, 0], self.model.text_proj(tokens[:, 0])

    def _run_images(self, pixels: Tensor) -> Tensor:
        # Not pooler_output, which is normalised a second time.
        return self.model.vision_proj(self.model.vision_model(pixel_values=pixels).last_hidden_state[:, 0])


class Clip(Encoder):
    title, model_type, model_class = "CLIP", "clip", "CLIPModel"
    text_names = ("text_model", "text_projection")

    @staticmethod
    def width(config: Any) -> int:
        return config.projection_dim

    def _run_text(self, ids: Tensor, mask: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        output = self.model.text_model(input_ids=ids, attention_mask=mask)
        return output.last_hidden_state, output.pooler_output, self.model.text_projection(output.pooler_output)

    def _run_images(self, pixels: Tensor) -> Tensor:
        return self.model.visual_projection(self.model.vision_model(pixel_values=pixels).pooler_output)


class Siglip(Encoder):
    title, model_type, model_class = "SigLIP", "siglip", "SiglipModel"
    text_names = ("text_model",)
    padding = "max_length"

    @staticmethod
    def width(config: Any) -> int:
        return config.vision_config.hidden_size

    def _run_text(self, ids: Tensor, mask: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        # It was trained with no mask, and pools its last position, which is mostly padding.
        output = self.model.text_model(input_ids=ids)
        return output.last_hidden_state, output.last_hidden_state[:, -1], output.pooler_output

    def _run_images(self, pixels: Tensor) -> Tensor:
        return self.model.vision_model(pixel_values=pixels).pooler_output

    def _run_regions(self, pixels: Tensor) -> Tensor:
        """Its pooling head takes any set of patches: here, three by three windows that overlap."""
        output = self.model.vision_model(pixel_values=pixels)
        side = math.isqrt(output.last_hidden_state.shape[1])
        size, patches = math.ceil(0.4 * side), output.last_hidden_state[0].unflatten(0, (side, side))
        starts = (0, (side - size) // 2, side - size)
        windows = [patches[top : top + size, left : left + size].flatten(0, 1) for top in starts for left in starts]
        return torch.cat([output.pooler_output, self.model.vision_model.head(torch.stack(windows))])


FAMILIES: tuple[type[Encoder], ...] = (Blip, Clip, Siglip)
