"""The interface of a vision-language model, and all that its families have in common."""

import hashlib
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from inspect import signature
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import AutoConfig, AutoModelForImageTextToText, AutoProcessor

from camvr.backbones.placement import device_of, read_weight
from camvr.backbones.prompt import CONTEXT_SLOT, ChatFormat, ImageTokens, Message, Prompt, chat_messages
from camvr.data.formats.dialogues import WHOLE, Box
from camvr.plumbing.errors import InputError
from camvr.plumbing.hub import Source
from camvr.plumbing.sharding import gathered, is_sharded

# In an export's config.json. Merging leaves the embeddings as they are, so they alone would pass for the original's.
MERGED_KEY = "camvr_merged"


class Rows(NamedTuple):
    """A batch with one row for each turn, padded on the left."""

    ids: Tensor  # (b, length), with placeholders for what follows
    mask: Tensor
    positions: Tensor
    images: list[ImageTokens]
    contexts: list[Tensor]
    is_added: Tensor  # (b, length)
    additions: list[Tensor]


class Backbone(nn.Module, ABC):
    """A family supplies the abstract members, and overrides the others where it has a quirk.

    Encoding an image is apart from projecting it, so that a dialogue encodes once and gates on every turn. Both take
    a whole batch in one call, since under ZeRO-3 every process must call the same modules equally often.
    """

    title: ClassVar[str]
    image_preparation: ClassVar[str] = "its processor's"  # what `encode_images` does to a picture's shape, for reports
    model_types: ClassVar[tuple[str, ...]]
    encoder_name: ClassVar[str]  # the module that `encode_images` runs
    projector_names: ClassVar[tuple[str, ...]]
    decoder_name: ClassVar[str]  # the module that holds the text layers
    answer_prefix = " "  # what stands between the template's last word and the answer
    other_stop_ids: Sequence[int] = ()
    packs = True  # whether a pass may compute a prefix that turns share only once
    grid_dim: int
    end_of_turn_id: int
    tokens_per_image: int  # at most

    def __init__(self, model: Any, processor: Any, source: Source) -> None:
        super().__init__()
        self.model = model.requires_grad_(False)
        self.processor = processor
        self.tokenizer = processor.tokenizer
        self.source = source
        self.name, self.revision = source.name, source.revision
        self.text_dim: int = model.config.get_text_config().hidden_size
        self.max_length: int = model.config.get_text_config().max_position_embeddings
        self.image_token_id: int = model.config.image_token_id
        self.format = ChatFormat(self.tokenizer, self.image_token_id, self.render)
        self.unfrozen: tuple[str, ...] = ()  # the parts whose weights are no longer the pretrained ones
        self.digest = self.embedding_digest()
        # transformers renamed it in 5.24, and an engine installed beside camvr may pin an older release.
        self._cache_name = "cache" if "cache" in signature(model.forward).parameters else "past_key_values"

    @classmethod
    def load_processor(cls, source: Source) -> Any:
        return AutoProcessor.from_pretrained(source.location, **source.arguments())

    @classmethod
    def load_model(cls, source: Source, **loading: Any) -> Any:
        """The model, and transformers' account of its loading."""
        loading = source.arguments() | loading
        return AutoModelForImageTextToText.from_pretrained(source.location, output_loading_info=True, **loading)

    @classmethod
    def build_model(cls, source: Source, dtype: torch.dtype) -> Any:
        """The architecture alone."""
        config = AutoConfig.from_pretrained(source.location, **source.arguments())
        return AutoModelForImageTextToText.from_config(config, dtype=dtype)

    def save_model(self, folder: Path) -> None:
        self.model.save_pretrained(folder, max_shard_size="5GB")

    @abstractmethod
    def encode_images(self, images: Sequence[Image.Image]) -> list[Tensor]:
        """The vision encoder's patch grid for each, (H, W, G)."""

    @abstractmethod
    def project(self, grids: Sequence[Tensor], gates: Sequence[Tensor] = ()) -> list[Tensor]:
        """Eqs. 16-17: each image's tokens (rows, columns, D), with its gate (H, W) applied where it has an effect.

        Channels past the first D are the family's own.
        """

    def image_ids(self, tokens: int) -> list[int]:
        """The placeholders for an image of that many tokens, with whatever the template leaves to be added."""
        return [self.image_token_id] * tokens

    def count_image_tokens(self, image: Path) -> int:
        return self.tokens_per_image

    def grid_tokens(self, grid: Tensor) -> int:
        return self.tokens_per_image

    def picture_frame(self, size: tuple[int, int]) -> Box:
        """The part of the patch grid that a picture of this width and height covers. The rest is padding."""
        return WHOLE

    def focus_on_picture(self, focus: Tensor, size: tuple[int, int]) -> Tensor:
        """The part of a map that lies over a picture of this width and height. A map that is cut already stays so."""
        if (frame := self.picture_frame(size)) == WHOLE or focus.shape[0] != focus.shape[1]:  # padding makes a square
            return focus
        x0, y0, x1, y1 = frame
        onto = torch.tensor([[[x1 - x0, 0, x0 + x1 - 1], [0, y1 - y0, y0 + y1 - 1]]], device=focus.device)
        shape = [max(1, round(share * len(focus))) for share in (y1 - y0, x1 - x0)]
        places = F.affine_grid(onto, [1, 1, *shape], align_corners=False)
        return F.grid_sample(focus.float()[None, None], places, padding_mode="border", align_corners=False)[0, 0]

    def limit_image_tokens(self, most: int) -> None:
        raise InputError(
            f"max_image_tokens is for Qwen2-VL and later. {self.title} makes {self.tokens_per_image} tokens of every "
            "image: remove it, or use keep_tokens."
        )

    def render(self, turns: Sequence[Message], system: str | None = None) -> str:
        """The text of a dialogue up to where the last answer begins, with the image token once for each image."""
        messages = chat_messages(turns, system)
        return self.processor.apply_chat_template(messages, add_generation_prompt=True, tokenize=False)

    @property
    def device(self) -> torch.device:
        return device_of(self.model.get_input_embeddings())

    @cached_property
    def stop_ids(self) -> list[int]:
        return [self.end_of_turn_id, *self.other_stop_ids]

    @property
    def encoder(self) -> Any:
        return self.model.get_submodule(self.encoder_name)

    @property
    def is_4bit(self) -> bool:
        return any(hasattr(weight, "quant_state") for weight in self.model.parameters())

    @property
    def is_sharded(self) -> bool:
        return is_sharded(self.model.get_input_embeddings().weight)

    def embedding_table(self) -> Tensor:
        return read_weight(self.model.get_input_embeddings(), "weight")

    def embedding_digest(self) -> str:
        """Tells these weights from others wherever they are kept. Signs are the same in every precision."""
        if self.device.type == "meta":
            return ""
        with gathered(self.model.get_input_embeddings().parameters()):
            signs = self.embedding_table()[::16].signbit().cpu().numpy()
        merged = str(self.source.config.get(MERGED_KEY, ""))
        return hashlib.sha256(str(signs.shape).encode() + signs.tobytes() + merged.encode()).hexdigest()[:16]

    def embed(self, ids: Tensor) -> Tensor:
        return self.model.get_input_embeddings()(ids.to(self.device))

    def word_ids(self, text: str) -> list[int]:
        """Text as it reads in mid-sentence, so that a word has one id wherever it stands."""
        return self.format.plain_ids(f" {text}") if text else []

    def answer_ids(self, answer: str) -> list[int]:
        """The supervised tokens of a turn."""
        return [*(self.format.plain_ids(self.answer_prefix + answer) if answer else []), self.end_of_turn_id]

    def prompt_ids(self, prompt: Prompt, image_sizes: Sequence[int]) -> list[int]:
        return self.format.prompt_ids(prompt, [self.image_ids(size) for size in image_sizes])

    @cached_property
    def _tail(self) -> int:
        """How many tokens the template puts after a question."""
        one, other = (self.prompt_ids(Prompt(text), [])[::-1] for text in "ab")
        return next(place for place, pair in enumerate(zip(one, other, strict=False)) if pair[0] != pair[1])

    def fitted(self, prompt: Prompt, length: int) -> Prompt:
        """A question that opens its prompt may take fewer tokens there than in mid-sentence, for which C was made."""
        extra = 0 if prompt.added is None else len(prompt.added) - (length - self._tail)
        return replace(prompt, added=prompt.added[extra:]) if prompt.added is not None and extra > 0 else prompt

    def added_places(self, prompt: Prompt, length: int) -> range:
        """Where `prompt.added` goes among its `length` tokens."""
        return range(length - self._tail - (0 if prompt.added is None else len(prompt.added)), length - self._tail)

    def question_places(self, prompt: Prompt, length: int) -> slice:
        end = length - self._tail
        return slice(max(0, end - max(1, len(self.word_ids(prompt.question)))), end)

    def mark_added(self, prompts: Sequence[Prompt], ends: Sequence[int], length: int | None = None) -> Tensor:
        """Those places as a mask (b, length), for prompts that end there."""
        marks = torch.zeros(len(prompts), length or max(ends), dtype=torch.bool)
        for row, places in zip(marks, map(self.added_places, prompts, ends), strict=True):
            row[places.start : places.stop] = True
        return marks.to(self.device)

    def decode(self, ids: Sequence[int]) -> str:
        return self.tokenizer.decode(ids, skip_special_tokens=True).strip()

    def require_fit(self, length: int, what: str) -> None:
        if length > self.max_length:
            raise InputError(
                f"{what} needs {length:,} tokens, and the limit for {self.name} is {self.max_length:,}. "
                "Shorten the text, or show fewer images. Any turns of a history_window count too."
            )

    def image_tokens(
        self, prompts: Sequence[Prompt], cached: Callable[[Tensor], Tensor] | None = None
    ) -> list[list[ImageTokens]]:
        """For each prompt, the images in view, less the tokens that `keep_tokens` drops, and then those shown again.

        An ungated grid is projected once, or taken from `cached`, and gives one object to every prompt that holds it.
        """
        grids = [grid for one in prompts for grid in (*one.grids, *(again.grid for again in one.again))]
        if any(prompt.gates for prompt in prompts):
            gates = [gate for prompt in prompts for gate in _gates(prompt)]
            every = list(map(_whole, self.project(grids, gates)))
        else:
            distinct = {id(grid): grid for grid in grids}
            if cached:
                projected = list(map(cached, distinct.values()))
            else:
                projected = self.project(list(distinct.values())) if grids else []
            images = dict(zip(distinct, map(_whole, projected), strict=True))
            every = [images[id(grid)] for grid in grids]
        remaining = iter(every)
        return [list(_thinned(prompt, remaining)) for prompt in prompts]

    def place_images(self, inputs: dict[str, Any], images: Sequence[Tensor]) -> dict[str, Any]:
        """The inputs that change when these tokens, (v, D) each, take the images' placeholders in order."""
        embeddings, is_image = inputs["inputs_embeds"], inputs["input_ids"] == self.image_token_id
        return {"inputs_embeds": embeddings.masked_scatter(is_image[..., None], torch.cat(list(images)).to(embeddings))}

    def position_ids(self, ids: Tensor, mask: Tensor, images: Sequence[ImageTokens]) -> Tensor:
        """(..., b, length). Packing needs a token's position to depend on nothing that follows it."""
        return (mask.cumsum(dim=1) - 1).clamp(min=0)

    def decoder_inputs(
        self, prompts: Sequence[Prompt], answers: Sequence[Sequence[int]] | None = None
    ) -> dict[str, Any]:
        """Eqs. 17-20 for a batch, padded on the left, as arguments of the model's `generate`."""
        return self.padded_inputs(self.rows(prompts, answers or [()] * len(prompts)))

    def rows(self, prompts: Sequence[Prompt], answers: Sequence[Sequence[int]]) -> Rows:
        """Each prompt, followed by these tokens."""
        images = self.image_tokens(prompts)
        rows = [
            [*self.prompt_ids(prompt, [len(image.values) for image in in_view]), *answer]
            for prompt, in_view, answer in zip(prompts, images, answers, strict=True)
        ]
        prompts = list(map(self.fitted, prompts, (len(row) - len(own) for row, own in zip(rows, answers, strict=True))))
        length, pad_id = max(map(len, rows)), self.tokenizer.pad_token_id
        self.require_fit(length, "The turn")
        ids = torch.tensor([[pad_id] * (length - len(row)) + row for row in rows], device=self.device)
        mask = torch.tensor([[0] * (length - len(row)) + [1] * len(row) for row in rows], device=self.device)
        every_image = [image for in_view in images for image in in_view]
        contexts = [prompt.context for prompt in prompts if prompt.context is not None]
        is_added = self.mark_added(prompts, [length - len(answer) for answer in answers], length)
        additions = [prompt.added for prompt in prompts if prompt.added is not None]
        return Rows(ids, mask, self.position_ids(ids, mask, every_image), every_image, contexts, is_added, additions)

    def embedded(
        self,
        ids: Tensor,
        images: Sequence[Tensor],
        contexts: Sequence[Tensor],
        is_added: Tensor,
        additions: Sequence[Tensor],
    ) -> dict[str, Any]:
        """The decoder's inputs for ids (b, length), whose placeholders and marks these vectors take in order."""
        is_context = ids == CONTEXT_SLOT
        ids = ids.masked_fill(is_context, self.tokenizer.pad_token_id)
        embeddings = self.embed(ids)  # Eq. 18: Proj_T is the identity
        if additions:
            added = torch.cat(list(additions)).to(embeddings)
            embeddings = embeddings + torch.zeros_like(embeddings).masked_scatter(is_added[..., None], added)
        if contexts:
            embeddings = embeddings.masked_scatter(is_context[..., None], torch.cat(list(contexts)).to(embeddings))
        inputs = {"input_ids": ids, "inputs_embeds": embeddings}
        return inputs | self.place_images(inputs, images) if images else inputs

    def padded_inputs(self, rows: Rows) -> dict[str, Any]:
        images = [image.values for image in rows.images]
        inputs = self.embedded(rows.ids, images, rows.contexts, rows.is_added, rows.additions)
        return inputs | {"attention_mask": rows.mask, "position_ids": rows.positions}

    def with_cache(self, cache: Any, last: int = 1) -> dict[str, Any]:
        """The model's arguments to go on from these keys and values, with the `last` tokens' logits; 0 is all."""
        return {self._cache_name: cache, "use_cache": True, "logits_to_keep": last}

    def generate(self, prompts: Sequence[Prompt], *, max_new_tokens: int, **options: Any) -> list[str]:
        """Eq. 21 through transformers' `generate`: greedy unless `options` say otherwise, and with no reuse."""
        if options.get("num_return_sequences", 1) != 1:
            raise InputError("num_return_sequences must be 1. For several answers, repeat the state in chat_batch.")
        inputs = self.decoder_inputs(prompts)
        length = inputs["input_ids"].shape[1]
        self.require_fit(length + max_new_tokens, "The turn with max_new_tokens")
        defaults = {
            "do_sample": False,
            "repetition_penalty": 1.0,  # some models ship with one, under which padding would change an answer
            "eos_token_id": self.stop_ids,
            "pad_token_id": self.tokenizer.pad_token_id,
            "tokenizer": self.tokenizer,  # for stop_strings
        }
        fixed = {"max_new_tokens": max_new_tokens, "return_dict_in_generate": False}
        sequences = self.model.generate(**inputs, **defaults | options | fixed)
        return [self.decode(row) for row in sequences[:, length:].tolist()]


def stack_for(module: nn.Module, tensors: Sequence[Tensor]) -> Tensor:
    """One batch, on the device and in the precision of the module that will take it."""
    device, dtype = device_of(module), next(module.parameters()).dtype
    return torch.stack([tensor.to(device, dtype) for tensor in tensors])


def _whole(projected: Tensor) -> ImageTokens:
    rows, columns, _ = projected.shape
    return ImageTokens(projected.flatten(0, 1), torch.arange(rows * columns, device=projected.device), rows, columns)


def _gates(prompt: Prompt) -> list[Tensor]:
    """One for each of its grids. Earlier pictures, and what is shown again, are never gated."""
    earlier = [torch.ones_like(grid[..., 0]) for grid in prompt.grids[: len(prompt.grids) - len(prompt.gates)]]
    return [*earlier, *prompt.gates, *(torch.ones_like(again.grid[..., 0]) for again in prompt.again)]


def _thinned(prompt: Prompt, images: Iterator[ImageTokens]) -> Iterator[ImageTokens]:
    yield from islice(images, len(prompt.grids) - len(prompt.maps))
    for focus, image in zip(prompt.maps, images, strict=False):
        yield _best(image, focus, math.ceil(prompt.keep_tokens * len(image.values)))
    for again, image in zip(prompt.again, images, strict=False):
        yield _best(image, again.focus, again.tokens)


def _best(image: ImageTokens, focus: Tensor, count: int) -> ImageTokens:
    if count >= len(image.values):
        return image
    rating = F.adaptive_avg_pool2d(focus[None], (image.rows, image.columns)).flatten()
    places = rating.topk(count).indices.sort().values.to(image.values.device)
    return image._replace(values=image.values[places], places=places)
