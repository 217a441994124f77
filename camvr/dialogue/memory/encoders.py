"""The frozen encoders that the memory starts from. A checkpoint names them, as it does its backbone."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from camvr.backbones import tiny
from camvr.dialogue.config import AUTO, CamvrConfig
from camvr.encoders import DEFAULT_ENCODER, DEFAULT_SENTENCE_ENCODER
from camvr.encoders.base import Encoder
from camvr.encoders.families import encoder_width, load_encoder
from camvr.encoders.sentences import SentenceEncoder, sentence_source
from camvr.plumbing.cache import ByteCache
from camvr.plumbing.errors import InputError
from camvr.plumbing.images import pixels_digest

_KEPT_BYTES = 2**26
_ANY_PICTURE = "a photo"


def with_named_encoders(config: CamvrConfig, backbone_name: str) -> CamvrConfig:
    """A tiny backbone downloads nothing, so its encoders are tiny too."""
    is_tiny = backbone_name.startswith(tiny.PREFIX)
    text, picture = ("tiny:sentences", "tiny:siglip") if is_tiny else (DEFAULT_SENTENCE_ENCODER, DEFAULT_ENCODER)
    names = {"text_encoder": text, "picture_encoder": picture} if config.use_memory else {}
    chosen: dict[str, Any] = {key: name for key, name in names.items() if getattr(config, key) == AUTO}
    return replace(config, **chosen)


@lru_cache(maxsize=2)  # frozen, so models can share them
def open_sentence_encoder(name: str, revision: str | None, device: str, **hub: Any) -> SentenceEncoder:
    encoder = SentenceEncoder(name, revision, **hub)
    encoder.model.to(device)
    return encoder


_open_picture_encoder = lru_cache(maxsize=2)(load_encoder)


def _picture_errors(error: InputError) -> InputError:
    return InputError(f"{error} To use a copy on this machine, give its folder as picture_encoder.")


class Encoders:
    """Their weights load at the first use, so that a dry run needs none. `recorded` is a checkpoint's `identity`.

    `dtype` is the picture encoder's. The sentence encoder is always float32.
    """

    def __init__(
        self,
        config: CamvrConfig,
        device: str,
        recorded: Mapping[str, Any],
        hub: Mapping[str, Any],
        dtype: str | torch.dtype = "auto",
    ) -> None:
        self._names = config.text_encoder, config.picture_encoder
        self._revisions = [(recorded.get(kind) or {}).get("revision") for kind in ("text", "picture")]
        self._device, self._dtype, self._hub = device, dtype, hub
        self._kept: ByteCache[Tensor] = ByteCache(_KEPT_BYTES)  # by a picture's digest, or by a query
        self.text_dim: int = sentence_source(config.text_encoder, self._revisions[0], **hub).config["hidden_size"]
        try:
            name = config.picture_encoder
            self.picture_dim = encoder_width(name, self._revisions[1], hub) if name else 1
        except InputError as error:
            raise _picture_errors(error) from error

    @cached_property
    def text(self) -> SentenceEncoder:
        return open_sentence_encoder(self._names[0], self._revisions[0], self._device, **self._hub)

    @cached_property
    def picture(self) -> Encoder | None:
        if not (name := self._names[1]):
            return None
        try:
            return _open_picture_encoder(
                name, revision=self._revisions[1], device=self._device, dtype=self._dtype, whole=True, **self._hub
            )
        except InputError as error:
            raise _picture_errors(error) from error

    def identity(self) -> dict[str, Any]:
        text, picture = self.text, self.picture.identity if self.picture else None
        return {
            "text": {"revision": text.source.revision, "digest": text.digest},
            "picture": {"revision": picture.revision, "digest": picture.digest} if picture else None,
        }

    def keep_nothing(self) -> None:
        """For callers who must not learn, from the time taken, what another has sent."""
        for cache in (self._kept, self.text.kept):
            cache.limit = 0
            cache.clear()

    def differing(self, recorded: Mapping[str, Any]) -> list[str]:
        """The settings whose encoders have other weights than those of this `identity`."""
        digests = [{kind: one["digest"] for kind, one in own.items() if one} for own in (self.identity(), recorded)]
        return [f"{kind}_encoder" for kind in ("text", "picture") if digests[0].get(kind) != digests[1].get(kind)]

    def embed_picture(self, picture: Image.Image) -> Tensor:
        """The whole, and then any regions that the encoder has, (regions, picture_dim)."""
        if (encoder := self.picture) is None:
            return self.no_picture()
        key = bytes.fromhex(pixels_digest(picture))
        return self._once(key, lambda: encoder.embed_regions(picture).half())

    def no_picture(self) -> Tensor:
        return torch.zeros(1, self.picture_dim, dtype=torch.half)

    def picture_query(self, text: str) -> Tensor:
        """(picture_dim,). Some pictures are near to every text, so half of what any text matches is taken off."""
        if (encoder := self.picture) is None or not text:
            return torch.zeros(self.picture_dim)

        def embedded(words: str) -> Tensor:
            return self._once(words, lambda: torch.from_numpy(encoder.embed_texts([words])[0]))

        return embedded(text) - embedded(_ANY_PICTURE) / 2

    def _once(self, key: bytes | str, make: Callable[[], Tensor]) -> Tensor:
        return self._kept.put(key, make()) if (value := self._kept.get(key)) is None else value
