"""The interface of a two-tower encoder, and all that its families have in common.

Shape legend:
    b: batch    t: text tokens    w: the text tower's width    d: the width of the shared space
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence
from tqdm import trange

from camvr.backbones.parts import signs_digest
from camvr.plumbing.errors import InputError
from camvr.plumbing.limits import MAX_QUERY_CHARACTERS

# Where to break, best first: after a sentence, after a clause, between words.
_BREAKS = (re.compile(r"[.!。！\n]\s+|[。！\n]"), re.compile(r"[,;:]\s+"), re.compile(r"\s+"))  # noqa: RUF001
_MAX_ASPECT = 20
_CACHE_BATCH_SIZE = 64
_CACHED_TOKENS = 500_000  # 1.5 GB at a width of 768 in float32


@dataclass(frozen=True)
class EncoderIdentity:
    """What an index, a checkpoint or a report records of its encoder. The digest alone decides whether two match."""

    name: str
    revision: str | None
    digest: str
    dim: int

    def __str__(self) -> str:
        return f"{self.name} (digest {self.digest})"


class EncodedText(NamedTuple):
    tokens: Tensor  # (b, t, w)
    mask: Tensor  # (b, t): True on real tokens
    summary: Tensor  # (b, w): the vector that the family pools, which for BLIP is [CLS]
    embedding: Tensor  # (b, d): float32, of length 1

    def rows(self) -> list["EncodedText"]:
        """Each text as a batch of one, without its padding."""
        return [
            EncodedText(tokens[mask][None], mask[mask][None], summary[None], embedding[None])
            for tokens, mask, summary, embedding in zip(*self, strict=True)
        ]

    @classmethod
    def stack(cls, rows: Sequence["EncodedText"]) -> "EncodedText":
        """The inverse of `rows`."""
        tokens, masks, summaries, embeddings = ([part[0] for part in parts] for parts in zip(*rows, strict=True))
        padded = pad_sequence(tokens, batch_first=True), pad_sequence(masks, batch_first=True)
        return cls(*padded, torch.stack(summaries), torch.stack(embeddings))


class Encoder(nn.Module, ABC):
    """A family supplies the abstract members. The weights start frozen."""

    title: ClassVar[str]
    model_type: ClassVar[str]
    model_class: ClassVar[str]  # its name in transformers
    text_names: ClassVar[tuple[str, ...]]  # the modules that `_run_text` runs
    padding: ClassVar[str] = "longest"

    def __init__(self, model: Any, processor: Any, name: str, revision: str | None) -> None:
        super().__init__()
        self.model = model.requires_grad_(False)
        self.tokenizer, self.image_processor = processor.tokenizer, processor.image_processor
        self.text_dim: int = model.config.text_config.hidden_size
        self.max_tokens: int = model.config.text_config.max_position_embeddings
        self.identity = EncoderIdentity(name, revision, signs_digest(model.parameters()), self.dim)
        self.eval()

    @staticmethod
    @abstractmethod
    def width(config: Any) -> int:
        """d"""

    @property
    def dim(self) -> int:
        return self.width(self.model.config)

    @abstractmethod
    def _run_text(self, ids: Tensor, mask: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The tokens (b, t, w), the summary (b, w) and its projection (b, d)."""

    @abstractmethod
    def _run_images(self, pixels: Tensor) -> Tensor:
        """(b, d)"""

    def _run_regions(self, pixels: Tensor) -> Tensor:
        """For one picture: the whole, and then any parts that the family can embed in the same pass, (regions, d)."""
        return self._run_images(pixels)

    @property
    def device(self) -> torch.device:
        return next(self.model.parameters()).device

    def text_parameters(self) -> dict[str, nn.Parameter]:
        """Those that embed a text. BLIP's cross-attention is for image-text matching, and never runs here."""
        return {
            name: weight
            for name, weight in self.model.named_parameters()
            if name.partition(".")[0] in self.text_names and ".crossattention." not in name
        }

    def count_tokens(self, text: str) -> int:
        """With the tokens that open and close a text, as `max_tokens` counts."""
        return len(self.tokenizer(text, split_special_tokens=True, verbose=False)["input_ids"])

    def pieces(self, text: str) -> list[str]:
        """The parts in which `encode_text` reads it: one, unless it is too long."""
        check_text(text)
        return split_to_fit(text, lambda piece: self.count_tokens(piece) <= self.max_tokens)

    def encode_text(self, texts: Sequence[str], *, cut: bool = False) -> EncodedText:
        """A text that is too long is read in pieces, whose tokens are joined and whose vectors are averaged.

        With `cut`, its end is dropped, as the published baselines do.
        """
        texts = [texts] if isinstance(texts, str) else texts
        groups = [[text] if cut else self.pieces(text) for text in texts]
        options = {"padding": self.padding, "truncation": True, "max_length": self.max_tokens, "padding_side": "right"}
        inputs = self.tokenizer(
            [piece for group in groups for piece in group],
            split_special_tokens=True,  # CLIP would stop reading at a typed <|endoftext|>
            return_attention_mask=True,
            return_tensors="pt",
            **options,
        ).to(self.device)
        tokens, summary, projected = self._run_text(inputs["input_ids"], inputs["attention_mask"])
        encoded = EncodedText(tokens, inputs["attention_mask"].bool(), summary, F.normalize(projected.float(), dim=-1))
        if len(tokens) == len(texts):
            return encoded
        rows = iter(encoded.rows())
        return EncodedText.stack([_join([next(rows) for _ in group]) for group in groups])

    @torch.no_grad()
    def embed_texts(
        self, texts: Sequence[str], *, cut: bool = False, batch_size: int = 32, progress: bool = True
    ) -> np.ndarray:
        """(texts, d) of length 1, with a progress bar if it takes long. A repeated text is encoded once."""
        texts = [texts] if isinstance(texts, str) else texts
        distinct = sorted(set(texts), key=lambda text: (len(text), text))
        found: dict[str, np.ndarray] = {}
        for start in trange(
            0, len(distinct), batch_size, desc="Encoding texts", unit="batch", delay=2, disable=not progress
        ):
            batch = distinct[start : start + batch_size]
            found.update(zip(batch, self.encode_text(batch, cut=cut).embedding.cpu().numpy(), strict=True))
        return np.array([found[text] for text in texts], dtype=np.float32).reshape(len(texts), self.dim)

    @torch.no_grad()
    def mean_embedding(self, texts: Sequence[str]) -> Tensor:
        """(d,)"""
        return self.encode_text(texts).embedding.mean(dim=0)

    def preprocess(self, picture: Image.Image) -> Tensor:
        """(3, H, W). Threads may call this at once."""
        if self.image_processor.do_center_crop:
            # Only the middle is kept, and a thin strip would first be scaled up to gigabytes.
            size = [min(side, _MAX_ASPECT * min(picture.size)) for side in picture.size]
            left, top = ((side - kept) // 2 for side, kept in zip(picture.size, size, strict=True))
            picture = picture.crop((left, top, left + size[0], top + size[1]))
        # The format is named, or a picture 1 or 3 pixels high would be taken for channels first.
        inputs = self.image_processor(np.asarray(picture), input_data_format="channels_last", return_tensors="pt")
        return inputs["pixel_values"][0]

    @torch.no_grad()
    def embed_pixels(self, pixels: Sequence[Tensor]) -> np.ndarray:
        """One batch of what `preprocess` gives -> (b, d) of length 1."""
        batch = torch.stack(list(pixels)).to(self.device, self.model.dtype)
        return F.normalize(self._run_images(batch).float(), dim=-1).cpu().numpy()

    @torch.no_grad()
    def embed_regions(self, picture: Image.Image) -> Tensor:
        """(regions, d) of length 1, on the CPU. A small object stands out in its region more than in the whole."""
        with torch.autocast(self.device.type, enabled=False):
            regions = self._run_regions(self.preprocess(picture)[None].to(self.device, self.model.dtype))
        return F.normalize(regions.float(), dim=-1).cpu()


def check_text(text: object) -> None:
    if not isinstance(text, str) or not text.strip():
        raise InputError(f"A query must be text that is not empty, not {text!r:.40}.")
    if len(text) > MAX_QUERY_CHARACTERS:
        raise InputError(
            f"A query has {len(text):,} characters, and the limit is {MAX_QUERY_CHARACTERS:,}. Shorten it."
        )
    if any("\ud800" <= character <= "\udfff" for character in text):
        raise InputError(f"The query {text!r:.60} holds bytes that are not UTF-8 text. Type it again.")


def split_to_fit(text: str, fits: Callable[[str], bool]) -> list[str]:
    """Pieces that each fit, and together hold every character but the spaces between them."""
    text = text.strip()
    if len(text) < 2 or fits(text):
        return [text]
    middle, reach = len(text) // 2, len(text) // 4
    for pattern in _BREAKS:
        # Only breaks near the middle, since a scrap of a few words would embed badly.
        if near := [found.end() for found in pattern.finditer(text) if abs(found.end() - middle) <= reach]:
            middle = min(near, key=lambda place: abs(place - len(text) // 2))
            break
    return split_to_fit(text[:middle], fits) + split_to_fit(text[middle:], fits)


def _join(pieces: Sequence[EncodedText]) -> EncodedText:
    """Longer pieces weigh more."""
    tokens, masks, summaries, embeddings = zip(*pieces, strict=True)
    mask = torch.cat(masks, dim=1)
    shares = torch.tensor([[own.shape[1] / mask.shape[1] for own in masks]], device=mask.device)
    summary, embedding = shares.to(summaries[0]) @ torch.cat(summaries), shares @ torch.cat(embeddings)
    return EncodedText(torch.cat(tokens, dim=1), mask, summary, F.normalize(embedding.float(), dim=-1))


class TextCache:
    """Encodes the texts of many dialogues, and keeps what a frozen encoder would only compute again.

    Once full it keeps what it has: in shuffled epochs, evicting would gain nothing.
    """

    def __init__(self, encoder: Encoder) -> None:
        self.encoder = encoder
        self._rows: dict[str, EncodedText] = {}
        self._tokens = 0

    def __call__(self, texts: Sequence[str]) -> dict[str, EncodedText]:
        """Each text as a batch of one."""
        found = {text: self._rows[text] for text in texts if text in self._rows}
        new = sorted({*texts} - {*found}, key=lambda text: (len(text), text))
        for start in range(0, len(new), _CACHE_BATCH_SIZE):
            batch = new[start : start + _CACHE_BATCH_SIZE]
            for text, row in zip(batch, self.encoder.encode_text(batch).rows(), strict=True):
                found[text] = row
                if self._tokens < _CACHED_TOKENS:
                    # The summary is a view, which would keep its whole batch alive.
                    self._rows[text] = row._replace(summary=row.summary.clone())
                    self._tokens += row.mask.numel()
        return found
