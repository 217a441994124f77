"""Encodes images with the vision encoder, and can keep the result on disk."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import torch
from PIL import Image
from torch import Tensor
from tqdm import tqdm

from camvr.backbones import Backbone
from camvr.backbones.parts import encoder_trains, weights_digest
from camvr.plumbing.images import ImageSource, load_image, pixels_digest
from camvr.plumbing.sharding import gathered
from camvr.plumbing.tensors import read_tensors, write_tensors

FORMAT_VERSION = 1


class ImageFeatures:
    """After `cache`, grids are kept by encoder, precision and pixels, so a changed file is encoded anew."""

    def __init__(self, backbone: Backbone) -> None:
        self.backbone = backbone
        self.folder: Path | None = None
        self._maker = b""

    def __call__(self, source: ImageSource) -> Tensor:
        """The patch grid, (H, W, G)."""
        return self.batch([source])[0]

    def batch(self, sources: Sequence[ImageSource]) -> list[Tensor]:
        """A source that is given again gets the same tensor, so the prompts that begin with it are packed together."""
        distinct = {id(source): source for source in sources}
        grids = dict(zip(distinct, self._grids([load_image(source) for source in distinct.values()]), strict=True))
        return [grids[id(source)] for source in sources]

    def _grids(self, images: Sequence[Image.Image]) -> list[Tensor]:
        if images and torch.is_grad_enabled() and encoder_trains(self.backbone):
            return self._encoded(images)
        with torch.no_grad():
            if self.folder is not None:
                return [self._cached(self.folder, image) for image in images]
            return self._encoded(images) if images else []

    def cache(self, folder: Path, sources: Iterable[ImageSource] = (), *, quiet: bool = False) -> None:
        """Keep grids in `folder` from now on, and encode these images ahead of their use."""
        backbone = self.backbone
        with gathered(backbone.encoder.parameters()), torch.no_grad():
            weights = weights_digest(backbone.encoder)
            self._maker = repr((backbone.name, weights, backbone.model.dtype, backbone.tokens_per_image)).encode()
            self.folder = folder
            if ahead := list(sources):
                for source in tqdm(ahead, desc="Encoding images", unit="image", disable=quiet):
                    self(source)

    def _encoded(self, images: Sequence[Image.Image]) -> list[Tensor]:
        """In a split model the encoder may end on any device. Grids are all kept on one, as those of a state are."""
        return [grid.to(self.backbone.device) for grid in self.backbone.encode_images(images)]

    def _cached(self, folder: Path, image: Image.Image) -> Tensor:
        key = pixels_digest(image, self._maker)
        path = folder / f"v{FORMAT_VERSION}" / key[:2] / f"{key[2:32]}.safetensors"
        if not path.is_file():
            write_tensors(path, {"grid": self.backbone.encode_images([image])[0]})
        return read_tensors(path)[0]["grid"].to(self.backbone.device)
