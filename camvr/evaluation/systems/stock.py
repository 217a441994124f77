"""Any of transformers' image-text models, with its own processor and template."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch
from jinja2 import TemplateError
from safetensors import SafetensorError
from transformers import AutoModelForImageTextToText, AutoProcessor

from camvr.backbones.loading import open_source, resolve_dtype
from camvr.backbones.parts import weights_digest
from camvr.backbones.placement import device_of
from camvr.backbones.prompt import Exchange, Message, chat_messages
from camvr.data import Dialogue
from camvr.dialogue.memory.spans import Ruler
from camvr.evaluation.settings import EvalSettings
from camvr.evaluation.systems.base import Conversation, Replied, Said, TextHistorySystem, conversation_at
from camvr.plumbing.errors import InputError, first_line
from camvr.plumbing.images import load_image


def _where(dialogue: Dialogue, step: int) -> str:
    return f"Turn {step + 1} of dialogue '{dialogue.id}'"


class StockModel(TextHistorySystem):
    def __init__(self, settings: EvalSettings, device_map: str | None) -> None:
        super().__init__(settings)
        self.source = source = open_source(settings.model)
        loading = {"dtype": resolve_dtype(settings.dtype, on_gpu=device_map is not None), "device_map": device_map}
        try:
            self.processor: Any = AutoProcessor.from_pretrained(source.location, **source.arguments())
            self.tokenizer = self.processor.tokenizer
            loaded: Any = AutoModelForImageTextToText.from_pretrained(
                source.location, output_loading_info=True, **loading, **source.arguments()
            )
        except (OSError, ValueError, KeyError, ImportError, AttributeError, SafetensorError) as error:
            raise InputError(
                f"{settings.model}: transformers cannot load it as an image-text model ({first_line(error)}). "
                "If it needs code of its own, serve it and use --endpoint."
            ) from error
        self.model: Any = loaded[0]
        if missing := sorted(loaded[1]["missing_keys"]):
            raise InputError(f"{settings.model}: lacks {len(missing)} of its weights, such as {missing[0]}.")
        self.has_template = bool(getattr(self.processor, "chat_template", None))
        self.text_config = self.model.config.get_text_config()
        self.tokenizer.padding_side = "right" if self.text_config.is_encoder_decoder else "left"
        if qformer := getattr(self.processor, "qformer_tokenizer", None):
            qformer.padding_side = "right"  # it counts positions from the first token, padding or not
        self.tokenizer.pad_token = self.tokenizer.pad_token or self.tokenizer.eos_token
        self.ruler = Ruler(self._count, self._prompt_length)

    def describe(self) -> dict[str, Any]:
        return {
            "model_id": weights_digest(self.model),
            "backbone": self.source.name,
            "backbone_revision": self.source.revision,
            "dtype": str(self.model.dtype).removeprefix("torch."),
            "prompt": "the model's own template" if self.has_template else "Question: ... Answer:",
            "image_preparation": "the model's own processor",
        }

    def check(self, dialogues: Sequence[Dialogue]) -> None:
        """The longest prompt is tried, so that what the processor refuses is found now."""
        specials = [token.content for token in self.tokenizer.added_tokens_decoder.values() if token.special]
        longest = (0, "", Conversation(None, []))
        for dialogue in dialogues:
            for step, turn in enumerate(dialogue.turns):
                text = f"{dialogue.system or ''} {dialogue.user_text(step)} {turn.target}"
                if token := next((one for one in specials if one in text), None):
                    raise InputError(
                        f"{_where(dialogue, step)} spells {token}, which this model would not read as text. Reword it."
                    )
            for step, given in self.given_turns(dialogue):
                where, conversation = _where(dialogue, step), conversation_at(dialogue, step, given)
                if not self.has_template and sum(len(said.images) for said in conversation.turns) != 1:
                    raise InputError(
                        f"{where} does not have one image in view, as a model with no chat template needs."
                    )
                size = len(dialogue.system or "") + sum(
                    len(question) + len(answer or "") + 1000 * len(shown)
                    for shown, question, answer in conversation.turns
                )
                longest = max(longest, (size, where, conversation), key=lambda item: item[0])
        if with_system := next((dialogue for dialogue in dialogues if dialogue.system), None):
            self._require_system(with_system)
        self._inputs([longest[2]], longest[1])

    def _require_system(self, dialogue: Dialogue) -> None:
        try:
            is_kept = str(dialogue.system) in self._text(Conversation(dialogue.system, [Said((), "?", None)]))
        except TemplateError:
            is_kept = False
        if not is_kept:
            raise InputError(
                f"Dialogue '{dialogue.id}' has a system prompt, and the template of {self.source.name} takes none. "
                "Move it to the dialogue's caption."
            )

    def _text(self, conversation: Conversation) -> str:
        system, turns = conversation
        if self.has_template:
            messages = chat_messages([Message(len(one.images), one.question, one.answer) for one in turns], system)
            return self.processor.apply_chat_template(messages, add_generation_prompt=True, tokenize=False)
        lines = (f"Question: {said.question} Answer: {said.answer or ''}".strip() for said in turns)
        return " ".join(filter(None, [system, *lines]))

    def _count(self, text: str) -> int:
        return len(self.tokenizer.encode(text, add_special_tokens=False, verbose=False))

    def _prompt_length(self, history: Sequence[Exchange]) -> int:
        return self._count(self._text(Conversation.of([*(Said((), *said) for said in history), Said((), "?", None)])))

    def _inputs(self, conversations: Sequence[Conversation], what: str = "A turn") -> Any:
        images: list[Any] = [
            [load_image(image) for said in turns for image in said.images] for _, turns in conversations
        ]
        texts, options = list(map(self._text, conversations)), {"padding": True, "return_tensors": "pt"}
        if not self.has_template:
            images = [own[0] for own in images]
        elif self.tokenizer.bos_token and texts[0].startswith(self.tokenizer.bos_token):
            options["add_special_tokens"] = False
        inputs = self.processor(text=texts, images=images if any(images) else None, **options)
        # InstructBLIP's Q-Former reads the prompt too, and has fewer positions than the language model.
        limits = {"input_ids": (self.text_config, self.settings.max_new_tokens)}
        limits["qformer_input_ids"] = (getattr(self.model.config, "qformer_config", None), 0)
        for key, (config, room) in limits.items():
            limit = getattr(config, "max_position_embeddings", None)
            if key in inputs and limit and (length := inputs[key].shape[1] + room) > limit:
                raise InputError(
                    f"{what} needs {length:,} tokens, and the limit for {self.source.name} is {limit:,}. "
                    "Use --context window:K."
                )
        return inputs.to(device_of(self.model), self.model.dtype)

    @torch.no_grad()
    def reply(self, conversations: Sequence[Conversation]) -> list[Replied]:
        by_images = defaultdict(list)  # many processors cannot batch prompts with unequal numbers of images
        for index, conversation in enumerate(conversations):
            by_images[sum(len(said.images) for said in conversation.turns)].append(index)
        replies: dict[int, str] = {}
        greedy = {"do_sample": False, "num_beams": 1, "repetition_penalty": 1.0, "return_dict_in_generate": False}
        for indices in by_images.values():
            inputs = self._inputs([conversations[index] for index in indices])
            ids = self.model.generate(**inputs, **greedy, max_new_tokens=self.settings.max_new_tokens)
            new = ids if self.text_config.is_encoder_decoder else ids[:, inputs["input_ids"].shape[1] :]
            replies.update(zip(indices, self.tokenizer.batch_decode(new, skip_special_tokens=True), strict=True))
        return [Replied(replies[index].strip()) for index in range(len(conversations))]
