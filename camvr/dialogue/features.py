"""Encodes images with the frozen vision encoder, and can keep the result on disk."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

import torch
from torch import Tensor
from tqdm import tqdm

from camvr.backbones import Backbone
from camvr.data import ImageSource, load_image
from camvr.dialogue.tensor_file import read_tensors, write_tensors

FORMAT_VERSION = 1


class ImageFeatures:
    """With a `folder`, grids are kept there by backbone, precision and pixels, so a changed file is encoded anew."""

    def __init__(self, backbone: Backbone) -> None:
        self.backbone = backbone
        self.folder: Path | None = None

    @torch.no_grad()
    def __call__(self, source: ImageSource) -> Tensor:
        """The patch grid, (H, W, G)."""
        image, backbone = load_image(source), self.backbone
        if self.folder is None:
            return backbone.encode_image(image)
        maker = (backbone.name, backbone.revision, backbone.digest, backbone.model.dtype, image.size)
        key = hashlib.sha256(repr(maker).encode() + image.tobytes()).hexdigest()
        path = self.folder / f"v{FORMAT_VERSION}" / key[:2] / f"{key[2:32]}.safetensors"
        if not path.is_file():
            write_tensors(path, {"grid": backbone.encode_image(image)})
        return read_tensors(path)[0]["grid"].to(backbone.device)

    def cache(self, folder: Path, paths: Iterable[Path] = ()) -> None:
        """Keep grids in `folder` from now on, and encode these images ahead of their use."""
        self.folder = folder
        if distinct := list(dict.fromkeys(paths)):
            for path in tqdm(distinct, desc="Encoding images", unit="image"):
                self(path)
