"""BLIP, CLIP and SigLIP: where each keeps its towers, and how a pretrained one is loaded."""

import logging
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
import transformers
from torch import Tensor

from camvr.backbones import tiny
from camvr.backbones.loading import loading_errors, open_source, require_whole, resolve_dtype
from camvr.encoders import DEFAULT_ENCODER
from camvr.encoders import tiny as tiny_encoders
from camvr.encoders.base import Encoder
from camvr.plumbing.errors import InputError
from camvr.plumbing.files import StrPath, read_json
from camvr.plumbing.hub import Source, hub_arguments
from camvr.plumbing.sharding import unsharded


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


def _open(name: str, revision: str | None, hub: dict[str, Any]) -> Source:
    if not name.startswith(tiny.PREFIX):
        return open_source(name, revision, **hub)
    folder = tiny_encoders.folder(name)
    return Source(name, str(folder), None, read_json(folder / "config.json"), hub)


def _family(source: Source) -> type[Encoder]:
    model_type, classes = source.config.get("model_type"), source.config.get("architectures")
    for family in FAMILIES:
        if model_type == family.model_type:
            if classes and family.model_class not in classes:
                raise InputError(
                    f"{source.name}: is a {classes[0]}, and search needs a {family.model_class}, which has both "
                    "towers. For BLIP, those are the -itm- models, such as Salesforce/blip-itm-large-coco."
                )
            return family
    titles = ", ".join(family.title for family in FAMILIES)
    raise InputError(
        f"{source.name}: its model_type, {model_type!r}, is not an encoder for search. camvr supports {titles}, "
        f"such as {DEFAULT_ENCODER}."
    )


@contextmanager
def _without_token_id_warnings() -> Iterator[None]:
    """transformers gives SigLIP's config CLIP's token ids by default, and then warns about them. They are unused."""

    def is_other(record: logging.LogRecord) -> bool:
        return "_token_id must be" not in record.getMessage()

    (logger := logging.getLogger("transformers.configuration_utils")).addFilter(is_other)
    try:
        yield
    finally:
        logger.removeFilter(is_other)


def encoder_width(name: str, revision: str | None, hub: Mapping[str, Any]) -> int:
    """Without reading its weights."""
    source = _open(name, revision, dict(hub))
    family = _family(source)
    with loading_errors(name), _without_token_id_warnings():
        return family.width(transformers.AutoConfig.from_pretrained(source.location, **source.arguments()))


def load_encoder(
    name: StrPath = DEFAULT_ENCODER,
    *,
    revision: str | None = None,
    dtype: str | torch.dtype = "auto",
    device: str | torch.device | None = None,
    whole: bool = False,
    **loading: Any,
) -> Encoder:
    """Load a folder or a Hub id, by default onto the GPU if there is one. `loading` is for transformers.

    `whole` keeps it out of ZeRO-3's shards.
    """
    loading.pop("trust_remote_code", None)  # no supported family needs any
    source = _open(str(name), revision, hub_arguments(loading))
    family, place = _family(source), torch.device(device or ("cuda" if torch.cuda.is_available() else "cpu"))
    precision = resolve_dtype(dtype, on_gpu=place.type == "cuda")
    with loading_errors(name), _without_token_id_warnings():
        processor = transformers.AutoProcessor.from_pretrained(source.location, **source.arguments())
        model, outcome = getattr(transformers, family.model_class).from_pretrained(
            source.location, dtype=precision, output_loading_info=True, **source.arguments() | loading
        )
    require_whole(name, outcome["missing_keys"])
    model = unsharded(model, precision) if whole else model
    return family(model if "device_map" in loading else model.to(place), processor, source.name, source.revision)
