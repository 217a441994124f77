"""Finds a pretrained encoder, and loads it as the right family."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
import transformers

from camvr.backbones import tiny
from camvr.backbones.encoders import tiny as tiny_encoders
from camvr.backbones.encoders.base import Encoder
from camvr.backbones.encoders.families import FAMILIES
from camvr.backbones.loading import loading_errors, open_source, require_whole, resolve_dtype
from camvr.backbones.source import Source, hub_arguments
from camvr.errors import InputError
from camvr.files import StrPath, read_json
from camvr.sharding import unsharded

DEFAULT_ENCODER = "google/siglip-base-patch16-224"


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
