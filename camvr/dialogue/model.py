"""A backbone with a dialogue memory and a visual focus."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import torch
from peft import LoraConfig
from torch import Tensor, nn
from torch.nn import functional as F

from camvr.backbones import Backbone, Exchange, Prompt, load_backbone
from camvr.backbones.likelihood import log_likelihoods
from camvr.backbones.parts import parameters_of, part_names, sample_digest
from camvr.backbones.source import hub_arguments
from camvr.data import Dialogue, ImageSource
from camvr.dialogue import lora
from camvr.dialogue.adapter import Adapter
from camvr.dialogue.checkpoint import Checkpoint, save_checkpoint
from camvr.dialogue.config import CamvrConfig, latest
from camvr.dialogue.features import ImageFeatures
from camvr.dialogue.script import Script
from camvr.dialogue.state import DialogueState
from camvr.dialogue.teacher_forcing import build_prompts
from camvr.errors import InputError
from camvr.files import StrPath
from camvr.modules.modes import inference
from camvr.sharding import gathered

Images = ImageSource | Sequence[ImageSource] | None

_LORA_OR_DECODER = "The decoder trains either whole or through LoRA, and a 4-bit one only through LoRA. Choose one."


@dataclass(frozen=True, eq=False)
class Reply:
    text: str
    state: DialogueState  # after this turn
    focus_maps: tuple[Tensor, ...]  # (H, W) in [0, 1] for each image in view; empty with focus off

    @property
    def focus(self) -> Tensor | None:
        """The focus map over the patch grid of the first image in view."""
        return self.focus_maps[0] if self.focus_maps else None


class CamvrOutput(NamedTuple):
    loss: Tensor
    logits: Tensor  # (tokens, vocabulary): one row for each supervised token, by dialogue and then by turn
    labels: Tensor  # (tokens,)


class CamvrModel(nn.Module):
    """Make one with `from_backbone` or `from_pretrained`. The backbone starts frozen."""

    accepts_loss_kwargs = True  # tells Trainer that `forward` weighs its loss by num_items_in_batch

    def __init__(self, backbone: Backbone, config: CamvrConfig) -> None:
        super().__init__()
        self.config = replace(config)
        self.backbone = backbone
        if config.max_image_tokens:
            backbone.limit_image_tokens(config.max_image_tokens)
        self.features = ImageFeatures(backbone)
        self.adapter: Adapter | None = None
        if config.use_memory or config.use_focus:
            self.adapter = Adapter(config, text_dim=backbone.text_dim, grid_dim=backbone.grid_dim).to(backbone.device)
        self._fingerprint: tuple[object, str] | None = None
        self.eval()

    @classmethod
    def from_backbone(cls, name: StrPath, config: CamvrConfig | None = None, **loading: Any) -> "CamvrModel":
        """Add untrained modules to a folder or a Hub id. `loading` takes transformers' usual arguments."""
        with torch.random.fork_rng(devices=[]):  # so that a seed gives the same new weights however the old ones load
            backbone = load_backbone(name, **loading)
        model = cls(backbone, config or CamvrConfig())
        if model.adapter and model.backbone.device.type != "meta":
            with gathered(model.backbone.model.get_input_embeddings().parameters()):
                model.adapter.words.fit(model.backbone.embedding_table())
        return model

    @classmethod
    def from_pretrained(
        cls, name: StrPath, *, backbone: StrPath | None = None, revision: str | None = None, **loading: Any
    ) -> "CamvrModel":
        """Load a checkpoint from a folder or a Hub id. `backbone` says where its backbone is, if that has moved."""
        checkpoint = Checkpoint.open(name, revision, **hub_arguments(loading))
        model = cls(load_backbone(**checkpoint.backbone_arguments(backbone) | loading), checkpoint.config)
        checkpoint.restore(model.backbone, model.adapter)
        return model

    def save_pretrained(self, folder: StrPath, *, is_main_process: bool = True) -> None:
        """Save what can be trained: the new modules, LoRA and unfrozen parts. The rest is only named."""
        save_checkpoint(Path(folder), self.config, self.backbone, self.adapter, is_main_process=is_main_process)

    def add_lora(self, rank: int = 8, alpha: int = 16, dropout: float = 0.0, targets: str = "attention") -> None:
        """Put trainable LoRA on the decoder's attention, or on "all" of its layers' projections."""
        if "decoder" in self.backbone.unfrozen:
            raise InputError(_LORA_OR_DECODER)
        pattern = lora.target_pattern(self.backbone, targets)
        training = [weight for weight in self.backbone.parameters() if weight.requires_grad]
        lora.attach(self.backbone, LoraConfig(r=rank, lora_alpha=alpha, lora_dropout=dropout, target_modules=pattern))
        for weight in training:  # peft freezes all else
            weight.requires_grad_()

    def unfreeze(self, *parts: str) -> None:
        """Let the backbone's "projector", "decoder" or "vision" train, or "all". Checkpoints then hold them."""
        chosen = part_names([*self.backbone.unfrozen, *parts])
        if "decoder" in chosen and (lora.get_config(self.backbone) or self.backbone.is_4bit):
            raise InputError(_LORA_OR_DECODER)
        for weight in parameters_of(self.backbone, chosen).values():
            weight.requires_grad_()
        self.backbone.unfrozen = chosen

    def activation_checkpointing_enable(self, **options: Any) -> None:
        """Recompute the backbone's layers in the backward pass. Takes transformers' arguments."""
        self.backbone.model.activation_checkpointing_enable(**options)

    def forward(
        self,
        dialogues: Sequence[Dialogue],
        supervised: Sequence[Sequence[bool]] | None = None,
        num_items_in_batch: int | Tensor | None = None,
        detach_every: int | None = None,
    ) -> CamvrOutput:
        """Cross-entropy on the answers' tokens, with gradients through the memory to earlier turns.

        `supervised` picks the turns to decode; by default, all that have an answer. Every turn is written to memory.
        The summed loss is divided by `num_items_in_batch`, or else by the number of tokens in this batch.
        With `detach_every`, gradients stay within each run of that many turns.
        """
        self._fingerprint = None  # a training step may follow
        script = Script.of(dialogues, supervised)
        if not script.decoded:
            raise InputError("No turn of these dialogues has an answer to learn from. Give turns their 'answers'.")
        grids = self.features.batch(script.images)
        prompts = build_prompts(self.backbone, self.adapter, self.config, script, grids, detach_every)  # Eqs. 5-15
        answers = [self.backbone.answer_ids(script.exchanges[turn].answer) for turn in script.decoded]
        logits = self.backbone(prompts, answers).float()  # Eqs. 16-21
        labels = torch.tensor([token for answer in answers for token in answer], device=logits.device)
        count = len(labels) if num_items_in_batch is None else num_items_in_batch
        return CamvrOutput(F.cross_entropy(logits, labels, reduction="sum") / count, logits, labels)

    def chat(self, question: str, image: Images = None, state: DialogueState | None = None, **generate: Any) -> Reply:
        """Answer one turn. An `image`, or a list of them, replaces what is in view."""
        return self.chat_batch([question], [image], [state], **generate)[0]

    def chat_batch(
        self,
        questions: Sequence[str],
        images: Sequence[Images] | None = None,
        states: Sequence[DialogueState | None] | None = None,
        *,
        max_new_tokens: int = 128,
        **generate: Any,
    ) -> list[Reply]:
        """Answer one turn in each of several dialogues. `generate` takes the arguments of transformers' `generate`."""
        with inference(self):
            opened = self._open(questions, images, states)
            if not opened:
                return []
            seen = self._see(opened)
            prompts = self._prompts(opened, seen, questions)
            answers = self.backbone.generate(prompts, max_new_tokens=max_new_tokens, **generate)
            written = self._write(opened, seen, list(map(Exchange, questions, answers)))
        maps = [tuple(gate.float().cpu() for gate in prompt.gates) for prompt in prompts]
        return list(map(Reply, answers, written, maps))

    def score_answers(
        self, question: str, answers: Sequence[str], image: Images = None, state: DialogueState | None = None
    ) -> Tensor:
        """The log-likelihood of each answer to this turn, (answers,). No turn is taken."""
        if isinstance(answers, str) or not answers or not all(isinstance(answer, str) for answer in answers):
            raise InputError("answers must be a list of one or more texts.")
        with inference(self):
            opened = self._open([question], [image], [state])
            return log_likelihoods(self.backbone, self._prompts(opened, self._see(opened), [question])[0], answers)

    def show(self, image: Images = None, state: DialogueState | None = None) -> DialogueState:
        """The state with `image` in view and no turn taken. With no arguments, the state before a dialogue."""
        with inference(self):
            return self._show(self._accept(state), image)

    def remember(
        self, question: str, answer: str, image: Images = None, state: DialogueState | None = None
    ) -> DialogueState:
        """The state after a turn whose answer is given. The decoder does not run."""
        with inference(self):
            opened = self._open([question], [image], [state])
            return self._write(opened, self._see(opened), [Exchange(question, answer)])[0]

    def fingerprint(self) -> str:
        """Identifies the weights, and the settings that give a state its meaning."""
        own = [*(self.adapter.buffers() if self.adapter else ()), *self.parameters()]
        # Stored states carry this value, so what goes into it must not change between releases.
        config = self.config
        settings = (config.write_answers, config.history_window, config.focus_grid, float(config.keep_tokens))
        # A tensor's version counts its in-place changes. One made under inference_mode has none.
        stamp = (settings, [tensor._version for tensor in own if not tensor.is_inference()])
        if self._fingerprint is None or self._fingerprint[0] != stamp:
            digest = hashlib.sha256(f"{self.backbone.digest} {settings}".encode())
            weights = (self.adapter.state_dict() if self.adapter else {}) | lora.get_weights(self.backbone)
            for name in sorted(weights):
                digest.update(weights[name].float().cpu().numpy().tobytes())
            if self.backbone.unfrozen:
                digest.update(sample_digest(parameters_of(self.backbone, self.backbone.unfrozen).values()).encode())
            self._fingerprint = (stamp, digest.hexdigest()[:16])
        return self._fingerprint[1]

    def _blank_state(self, model_id: str) -> DialogueState:
        vcmu = self.adapter.vcmu if self.adapter else None
        return DialogueState(model_id=model_id, memory=vcmu.start(1)[0] if vcmu else None)

    def _accept(self, state: DialogueState | None) -> DialogueState:
        """A caller's state, checked, on this model's device and in its precision."""
        model_id = self.fingerprint()
        if state is None:
            return self._blank_state(model_id)
        if not isinstance(state, DialogueState):
            raise InputError(f"state must be a DialogueState, such as reply.state, not a {type(state).__name__}.")
        if state.model_id != model_id:
            raise InputError(
                f"This state was made by another model ({state.model_id}; this one is {model_id}). "
                "Load the checkpoint that made it, or start a new dialogue."
            )
        memory = (
            state.memory.to(self.adapter.words.inward.weight) if self.adapter and state.memory is not None else None
        )
        grids = tuple(grid.to(self.backbone.device, self.backbone.model.dtype) for grid in state.grids)
        return replace(state, memory=memory, grids=grids)

    def _open(
        self,
        questions: Sequence[str],
        images: Sequence[Images] | None,
        states: Sequence[DialogueState | None] | None,
    ) -> list[DialogueState]:
        """Check a caller's batch, and give each dialogue's state with its new images in view."""
        for name, given in (("questions", questions), ("images", images), ("states", states)):
            if given is not None and not (isinstance(given, list | tuple) and len(given) == len(questions)):
                raise InputError(f"{name} must be a list with one item for each question.")
        for question in questions:
            if not isinstance(question, str) or not question.strip():
                raise InputError(f"A question must be text that is not empty, not {question!r}.")
            self.backbone.require_fit(len(self.backbone.word_ids(question)), "The question")
        absent = [None] * len(questions)
        return [
            self._show(self._accept(state), image)
            for state, image in zip(states or absent, images or absent, strict=True)
        ]

    def _show(self, state: DialogueState, image: Images) -> DialogueState:
        sources: Any = image if isinstance(image, list | tuple) else [] if image is None else [image]
        return replace(state, grids=tuple(map(self.features, sources)), image_turn=state.turns) if sources else state

    def _see(self, states: Sequence[DialogueState]) -> list[Tensor]:
        return [self.adapter.see(self.backbone, state.grids) if self.adapter else torch.empty(0) for state in states]

    def _prompts(
        self, states: Sequence[DialogueState], seen: Sequence[Tensor], questions: Sequence[str]
    ) -> list[Prompt]:
        """The first half of a turn: read the memory and aim the focus."""
        prompts = [
            Prompt(question, state.history, state.grids, image_age=state.turns - state.image_turn)
            for state, question in zip(states, questions, strict=True)
        ]
        if self.adapter is None or not prompts:
            return prompts
        asked = self.adapter.tokens(self.backbone, seen, questions)
        memory = _memories(states)
        context = self.adapter.recall(memory, asked)  # Eqs. 9-13
        gates = self.adapter.focus([state.grids for state in states], context, asked.mask)  # Eqs. 14-15
        embedded = None if memory is None else self.adapter.words.to_embedding(context)  # Eq. 19
        return [
            replace(
                prompt,
                gates=gates[row],
                keep_tokens=self.config.keep_tokens,
                context=None if embedded is None else embedded[row, asked.mask[row]],
            )
            for row, prompt in enumerate(prompts)
        ]

    def _write(
        self, states: Sequence[DialogueState], seen: Sequence[Tensor], exchanges: Sequence[Exchange]
    ) -> list[DialogueState]:
        """The second half of a turn: write it to the memory and to the text window."""
        memory = _memories(states)
        if self.adapter and memory is not None:
            questions, answers = zip(*exchanges, strict=True)
            memory = self.adapter.store(self.backbone, memory, seen, questions, answers)  # Eqs. 5-8
        return [
            replace(
                state,
                memory=None if memory is None else memory[row].clone(),  # a view would keep the whole batch alive
                history=latest([*state.history, exchange], self.config.history_window),
                turns=state.turns + 1,
            )
            for row, (state, exchange) in enumerate(zip(states, exchanges, strict=True))
        ]


def _memories(states: Sequence[DialogueState]) -> Tensor | None:
    memories = [state.memory for state in states if state.memory is not None]
    return torch.stack(memories) if memories else None
