"""The interface of a vision-language model, and all that its families have in common."""

import hashlib
import math
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional as F
from transformers.modeling_outputs import BaseModelOutputWithPooling

from camvr.backbones.prompt import Exchange, Prompt
from camvr.errors import InputError

CONTEXT_SLOT = -1  # stands among token ids where a context vector goes


class Backbone(nn.Module, ABC):
    """A family supplies the abstract members. One whose positions are not plain 1-D also extends `decoder_inputs`.

    Encoding an image is apart from projecting it, so that a dialogue encodes once and gates on every turn.
    """

    model_types: ClassVar[tuple[str, ...]]
    lora_targets: ClassVar[str]  # a regular expression over module names
    grid_dim: int
    end_of_turn_id: int
    tokens_per_image: int  # at most

    def __init__(self, model: Any, processor: Any, *, name: str, revision: str | None) -> None:
        super().__init__()
        self.model = model.requires_grad_(False)
        self.processor = processor
        self.tokenizer = processor.tokenizer
        self.name = name
        self.revision = revision
        self.text_dim: int = model.config.get_text_config().hidden_size
        self.max_length: int = model.config.get_text_config().max_position_embeddings
        self.image_token_id: int = model.config.image_token_id
        self._marker: str = self.tokenizer.convert_ids_to_tokens(self.image_token_id)
        specials = [token.content for token in self.tokenizer.added_tokens_decoder.values() if token.special]
        self._special_text = re.compile("|".join(map(re.escape, sorted(specials, key=len, reverse=True))))
        # Tells these weights from others wherever they are kept. Signs are the same in every precision.
        signs = self.embedding_table()[::16].signbit().cpu().numpy()
        self.digest = hashlib.sha256(str(signs.shape).encode() + signs.tobytes()).hexdigest()[:16]

    @abstractmethod
    def encode_image(self, image: Image.Image) -> Tensor:
        """The frozen vision encoder's patch grid, (H, W, G)."""

    @abstractmethod
    def project(self, grid: Tensor, gate: Tensor | None = None) -> Tensor:
        """Eqs. 16-17: the image tokens (rows, columns, D), with the gate (H, W) applied where it has an effect."""

    @abstractmethod
    def image_ids(self, tokens: int) -> list[int]:
        """The placeholders for an image of that many tokens, with whatever the family puts around them."""

    @property
    def device(self) -> torch.device:
        return self.model.get_input_embeddings().weight.device

    def embedding_table(self) -> Tensor:
        return self.model.get_input_embeddings().weight.detach()

    def embed(self, ids: Tensor) -> Tensor:
        return self.model.get_input_embeddings()(ids.to(self.device))

    def _plain_ids(self, text: str) -> list[int]:
        return self.tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True)

    def word_ids(self, text: str) -> list[int]:
        """Text as it reads in mid-sentence, so that a word has one id wherever it stands."""
        return self._plain_ids(f" {text}") if text else []

    def answer_ids(self, answer: str) -> list[int]:
        """The supervised tokens of a turn."""
        return [*self.word_ids(answer), self.end_of_turn_id]

    def decode(self, ids: Sequence[int]) -> str:
        return self.tokenizer.decode(ids, skip_special_tokens=True).strip()

    def image_tokens(self, prompt: Prompt) -> list[Tensor]:
        """(v, D) for each image in view, less the tokens that `keep_tokens` drops."""
        images = []
        for index, grid in enumerate(prompt.grids):
            gate = prompt.gates[index] if prompt.gates else None
            projected = self.project(grid, gate)
            tokens = projected.flatten(0, 1)
            if gate is not None and prompt.keep_tokens < 1:
                rating = F.adaptive_avg_pool2d(gate[None], (projected.shape[0], projected.shape[1])).flatten()
                tokens = tokens[rating.topk(math.ceil(prompt.keep_tokens * len(tokens))).indices.sort().values]
            images.append(tokens)
        return images

    def prompt_ids(self, prompt: Prompt, image_sizes: Sequence[int]) -> list[int]:
        """The prompt in the model's own chat template, up to where the answer begins.

        The image token marks every place that the tokenizer must not fill: an image, the context, or a user's text
        that spells a special token. Each mark is then replaced, in order.
        """
        fills: list[list[int]] = []

        def mark(ids: list[int]) -> str:
            fills.append(ids)
            return self._marker

        def as_text(text: str) -> str:
            return self._special_text.sub(lambda match: mark(self._plain_ids(match[0])), text)

        messages = []
        image_turn = max(0, len(prompt.history) - prompt.image_age)
        for index, (question, answer) in enumerate([*prompt.history, Exchange(prompt.question, "")]):
            sizes = image_sizes if index == image_turn else []
            fills.extend(self.image_ids(size) for size in sizes)
            text, is_current = as_text(question), index == len(prompt.history)
            if is_current and prompt.context is not None:
                text += mark([CONTEXT_SLOT] * len(prompt.context))  # Eq. 20: image, question, context
            content = [*({"type": "image"} for _ in sizes), {"type": "text", "text": text}]
            messages.append({"role": "user", "content": content})
            if not is_current:
                messages.append({"role": "assistant", "content": [{"type": "text", "text": as_text(answer)}]})
        rendered = self.processor.apply_chat_template(messages, add_generation_prompt=True, tokenize=False)
        remaining = iter(fills)
        marked = self.tokenizer.encode(rendered, add_special_tokens=False)
        return [id_ for token in marked for id_ in (next(remaining) if token == self.image_token_id else [token])]

    def require_fit(self, length: int, what: str) -> None:
        if length > self.max_length:
            raise InputError(
                f"{what} needs {length:,} tokens, and {self.name} takes {self.max_length:,}. "
                "Shorten the text, or lower history_window."
            )

    def decoder_inputs(
        self, prompts: Sequence[Prompt], answers: Sequence[Sequence[int]] | None = None
    ) -> dict[str, Any]:
        """Eqs. 17-20 for a batch, padded on the left, as arguments of the model's `generate`."""
        images = [self.image_tokens(prompt) for prompt in prompts]
        rows = [
            [*self.prompt_ids(prompt, [len(tokens) for tokens in in_view]), *answer]
            for prompt, in_view, answer in zip(prompts, images, answers or [()] * len(prompts), strict=True)
        ]
        length, pad_id = max(map(len, rows)), self.tokenizer.pad_token_id
        self.require_fit(length, "The turn")
        ids = torch.tensor([[pad_id] * (length - len(row)) + row for row in rows], device=self.device)
        mask = torch.tensor([[0] * (length - len(row)) + [1] * len(row) for row in rows], device=self.device)
        is_context = ids == CONTEXT_SLOT
        ids = ids.masked_fill(is_context, pad_id)
        embeddings = self.embed(ids)  # Eq. 18: Proj_T is the identity
        if contexts := [prompt.context for prompt in prompts if prompt.context is not None]:
            embeddings = embeddings.masked_scatter(is_context[..., None], torch.cat(contexts).to(embeddings))
        inputs: dict[str, Any] = {
            "input_ids": ids,
            "inputs_embeds": embeddings,
            "attention_mask": mask,
            "position_ids": (mask.cumsum(dim=1) - 1).clamp(min=0),
        }
        if any(images):
            every_image: Any = [tokens for in_view in images for tokens in in_view]
            inputs["mm_encoder_outputs"] = {"image": BaseModelOutputWithPooling(pooler_output=every_image)}
        return inputs

    def forward(self, prompts: Sequence[Prompt], answers: Sequence[Sequence[int]]) -> Tensor:
        """Eq. 21: the logits that predict each answer token, all answers end to end, (tokens, vocabulary)."""
        inputs = self.decoder_inputs(prompts, [answer[:-1] for answer in answers])
        length = inputs.pop("input_ids").shape[1]
        starts = torch.tensor([length - len(answer) for answer in answers], device=self.device)
        predicts_answer = torch.arange(length, device=self.device) >= starts[:, None]
        return self.model(**inputs, logits_to_keep=predicts_answer, use_cache=False).logits

    def generate(self, prompts: Sequence[Prompt], *, max_new_tokens: int, **options: Any) -> list[str]:
        """Eq. 21: an answer to each prompt, greedy unless `options` say otherwise."""
        if options.get("num_return_sequences", 1) != 1:
            raise InputError("num_return_sequences must be 1. For several answers, repeat the state in chat_batch.")
        inputs = self.decoder_inputs(prompts)
        length = inputs["input_ids"].shape[1]
        self.require_fit(length + max_new_tokens, "The turn with max_new_tokens")
        defaults = {
            "do_sample": False,
            "eos_token_id": self.end_of_turn_id,
            "pad_token_id": self.tokenizer.pad_token_id,
            "tokenizer": self.tokenizer,  # for stop_strings
        }
        fixed = {"max_new_tokens": max_new_tokens, "return_dict_in_generate": False}
        sequences = self.model.generate(**inputs, **defaults | options | fixed)
        return [self.decode(row) for row in sequences[:, length:].tolist()]
