"""Qwen2-VL, Qwen2.5-VL and Qwen3-VL: images at their own resolution, with rotary positions in three dimensions."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

import torch
from PIL import Image
from torch import Tensor
from transformers import ProcessorMixin
from transformers.models.qwen2_vl.image_processing_pil_qwen2_vl import smart_resize
from transformers.models.qwen3_vl.modeling_qwen3_vl import BaseModelOutputWithDeepstackFeatures

from camvr.backbones.base import Backbone
from camvr.backbones.placement import device_of
from camvr.backbones.prompt import ImageTokens
from camvr.plumbing.errors import InputError
from camvr.plumbing.hub import Source
from camvr.plumbing.images import image_size

_LONGEST_RATIO = 200  # the image processor's


class StillImageProcessor(ProcessorMixin):
    """Qwen's processor without its video half, which needs torchvision."""

    def __init__(self, image_processor: Any, tokenizer: Any, chat_template: str | None = None) -> None:
        super().__init__(image_processor, tokenizer, chat_template=chat_template)


class Qwen2VL(Backbone):
    """The grid is taken after the merger, which begins with a norm that would cancel a gate."""

    title = "Qwen2-VL and Qwen2.5-VL"
    image_preparation = "resized in its own shape"
    model_types: ClassVar[tuple[str, ...]] = ("qwen2_vl", "qwen2_5_vl")
    encoder_name = "model.visual"
    projector_names = ("model.visual.merger", "model.visual.deepstack_merger_list")
    decoder_name = "model.language_model"
    answer_prefix = ""

    def __init__(self, model: Any, processor: Any, source: Source) -> None:
        super().__init__(model, processor, source)
        prepare = processor.image_processor
        self.grid_dim = self.text_dim
        self._token_side: int = prepare.patch_size * prepare.merge_size
        self._areas = [prepare.size.shortest_edge, prepare.size.longest_edge]  # in pixels, whatever their names say
        self._most_tokens = math.inf
        self.tokens_per_image = self._areas[1] // self._token_side**2
        self.end_of_turn_id = self.tokenizer.convert_tokens_to_ids("<|im_end|>")
        self.other_stop_ids = [self.tokenizer.convert_tokens_to_ids("<|endoftext|>")]

    @classmethod
    def load_processor(cls, source: Source) -> Any:
        processor = StillImageProcessor.from_pretrained(source.location, **source.arguments())
        processor.chat_template = processor.chat_template or processor.tokenizer.chat_template
        if not all(token in (processor.chat_template or "") for token in ("<|im_start|>", "<|image_pad|>")):
            raise InputError(
                f"{source.name}: has no chat template with turns and images. Use the model's Instruct version."
            )
        return processor

    def limit_image_tokens(self, most: int) -> None:
        self._most_tokens = self.tokens_per_image = min(most, self.tokens_per_image)
        self._areas = [min(area, most * self._token_side**2) for area in self._areas]

    def _grid_size(self, size: tuple[int, int], name: str) -> list[int]:
        """The columns and rows of tokens for an image of this width and height."""
        if max(size) > _LONGEST_RATIO * min(size):
            raise InputError(
                f"{name} is {size[0]} by {size[1]}, and Qwen takes at most {_LONGEST_RATIO} to 1. Crop it."
            )
        height, width = smart_resize(size[1], size[0], self._token_side, *self._areas)
        sides = [width // self._token_side, height // self._token_side]
        while math.prod(sides) > self._most_tokens:  # Qwen rounds small and thin images up, past the largest area
            sides[sides.index(max(sides))] -= 1
        return sides

    def count_image_tokens(self, image: Path) -> int:
        return math.prod(self._grid_size(image_size(image), f"The image {image}"))

    def grid_tokens(self, grid: Tensor) -> int:
        return grid.shape[:2].numel()

    def encode_images(self, images: Sequence[Image.Image]) -> list[Tensor]:
        prepare, side, resized = self.processor.image_processor, self._token_side, []
        for image in images:
            columns, rows = self._grid_size(image.size, "An image")
            resized.append(image.resize((columns * side, rows * side), prepare.resample))
        pixels = prepare(resized, do_resize=False, return_tensors="pt").to(device_of(self.encoder))
        output = self.encoder(pixels["pixel_values"].to(self.encoder.dtype), grid_thw=pixels["image_grid_thw"])
        tokens = torch.cat([output.pooler_output, *getattr(output, "deepstack_features", ())], dim=-1)
        shapes = (pixels["image_grid_thw"][:, 1:] // prepare.merge_size).tolist()
        parts = tokens.split([rows * columns for rows, columns in shapes])
        return [part.unflatten(0, shape) for part, shape in zip(parts, shapes, strict=True)]

    def project(self, grids: Sequence[Tensor], gates: Sequence[Tensor] = ()) -> list[Tensor]:
        if not gates:
            return list(grids)
        return [grid * gate[..., None].to(grid) for grid, gate in zip(grids, gates, strict=True)]  # Eq. 16

    def position_ids(self, ids: Tensor, mask: Tensor, images: Sequence[ImageTokens]) -> Tensor:
        """(4, b, length): the text position, then time, height and width. With no image, the first alone.

        Not the model's `get_rope_index`, which cannot place the tokens that `keep_tokens` leaves.
        """
        text = super().position_ids(ids, mask, images)
        if not images:
            return text
        ids, text = ids.cpu(), text.cpu()
        spatial = text.repeat(3, 1, 1)
        is_image = ids == self.image_token_id
        firsts = (is_image & ~is_image.roll(1, dims=1)).nonzero().tolist()
        for (row, first), image in zip(firsts, images, strict=True):
            places, end = image.places.cpu(), first + len(image.places)
            offsets = torch.stack([torch.zeros_like(places), places // image.columns, places % image.columns])
            spatial[:, row, first:end] = spatial[0, row, first] + offsets
            spatial[:, row, end:] += max(image.rows, image.columns) - len(places)
        return torch.cat([text[None], spatial]).to(self.device)


class Qwen3VL(Qwen2VL):
    """Deeper features are added to the first text layers. They ride in the grid's channels, and are gated with it."""

    title = "Qwen3-VL"
    model_types = ("qwen3_vl",)

    def __init__(self, model: Any, processor: Any, source: Source) -> None:
        super().__init__(model, processor, source)
        self.grid_dim = self.text_dim * (1 + len(model.config.vision_config.deepstack_visual_indexes))

    def place_images(self, inputs: dict[str, Any], images: Sequence[Tensor]) -> dict[str, Any]:
        levels: Any = [*zip(*(image.split(self.text_dim, dim=-1) for image in images), strict=True)]
        features = BaseModelOutputWithDeepstackFeatures(pooler_output=levels[0], deepstack_features=levels[1:])
        return {"mm_encoder_outputs": {"image": features}}
