"""A backbone with a dialogue memory and a visual focus."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, groupby
from pathlib import Path
from typing import Any, NamedTuple

import torch
from peft import LoraConfig
from torch import Tensor, nn

from camvr.backbones import Backbone, Exchange, Prompt, load_backbone
from camvr.backbones.parts import parameters_of, part_names
from camvr.data import Dialogue
from camvr.data.formats.fields import require_whole_characters
from camvr.decoding.batch import Answer, Decoding
from camvr.decoding.image_cache import DEFAULT_LIMIT, ImageCache
from camvr.decoding.likelihood import log_likelihoods
from camvr.decoding.sampling import Sampling
from camvr.dialogue import fingerprints, lora
from camvr.dialogue.adapter import Adapter
from camvr.dialogue.checkpoint import FORMAT, Checkpoint, save_checkpoint, start_from
from camvr.dialogue.config import CamvrConfig
from camvr.dialogue.features import ImageFeatures
from camvr.dialogue.losses.answer import answer_losses
from camvr.dialogue.losses.focus import focus_loss
from camvr.dialogue.losses.read import Teaching, evidence_slots, label_loss, teacher_loss
from camvr.dialogue.losses.teacher_forcing import Script, prompt_of, run_modules
from camvr.dialogue.memory.encoders import Encoders, with_named_encoders
from camvr.dialogue.memory.recall import Recalled, Recollection
from camvr.dialogue.memory.slots import Memory
from camvr.dialogue.memory.spans import Ruler
from camvr.dialogue.memory.unit import MemoryUnit
from camvr.dialogue.state import DialogueState
from camvr.dialogue.stored import migration
from camvr.dialogue.stored.records import StoredMemory
from camvr.dialogue.turn import Reading, Steps
from camvr.plumbing.checkpoints import PushToHub
from camvr.plumbing.errors import InputError
from camvr.plumbing.files import StrPath
from camvr.plumbing.hub import hub_arguments
from camvr.plumbing.images import ImageSource, load_image
from camvr.plumbing.tensors import inference

Images = ImageSource | Sequence[ImageSource] | None

ANSWER_TOKENS = 128

_LORA_OR_DECODER = "The decoder trains either whole or through LoRA, and a 4-bit one only through LoRA. Choose one."


@dataclass(frozen=True, eq=False)
class Reply:
    text: str
    state: DialogueState  # after this turn
    focus_maps: tuple[Tensor, ...]  # (H, W) in [0, 1] for each image in view; empty with focus off
    recalled: tuple[Recalled, ...] = ()  # what the decoder got of the past, in the order said
    picture_turns: tuple[int, ...] = ()  # for each picture that it got, the turn that brought it, from 1
    looked_back: bool = False  # a checkpoint of 0.1.0 answered about the images that those in view replaced

    @property
    def dropped_spans(self) -> int:
        """How many the memory has let go so far, for want of slots."""
        return self.state.memory.dropped_spans if isinstance(self.state.memory, Memory) else 0

    @property
    def dropped_pictures(self) -> int:
        memory = self.state.memory
        return memory.pictures_shown - len(memory.seen) if isinstance(memory, Memory) else 0

    @property
    def focus(self) -> Tensor | None:
        """The focus map of the first image in view, which it covers from edge to edge."""
        return self.focus_maps[0] if self.focus_maps else None


class CamvrOutput(NamedTuple):
    loss: Tensor
    logits: Tensor  # (tokens, vocabulary): one row for each supervised token, by dialogue and then by turn
    labels: Tensor  # (tokens,)


class CamvrModel(nn.Module, PushToHub):
    """Make one with `from_backbone` or `from_pretrained`. The backbone starts frozen."""

    accepts_loss_kwargs = True  # tells Trainer that `forward` weighs its loss by num_items_in_batch
    checkpoint_format = FORMAT
    needs_words = False  # or else a picture alone is a turn

    def __init__(
        self,
        backbone: Backbone,
        config: CamvrConfig,
        encoders: Mapping[str, Any] | None = None,
        hub: Mapping[str, Any] | None = None,
    ) -> None:
        """`encoders` is what a checkpoint records of them."""
        super().__init__()
        self.config = with_named_encoders(config, backbone.name)
        self.backbone = backbone
        if config.max_image_tokens:
            backbone.limit_image_tokens(config.max_image_tokens)
        self.features = ImageFeatures(backbone)
        self.image_cache = ImageCache(DEFAULT_LIMIT)
        self.encoders: Encoders | None = None
        self.adapter: Adapter | None = None
        self.steps = self._assemble(encoders or {}, hub or {})
        if self.adapter:
            self.adapter.to(backbone.device)
        self._fingerprint: tuple[object, str] | None = None
        self.eval()

    def _assemble(self, recorded: Mapping[str, Any], hub: Mapping[str, Any]) -> Steps:
        config, backbone, unit = self.config, self.backbone, None
        if config.use_memory:
            self.encoders = Encoders(config, str(backbone.device), recorded, hub, backbone.model.dtype)
        if config.use_memory or config.use_focus:
            self.adapter = Adapter(config, self.encoders, text_dim=backbone.text_dim, grid_dim=backbone.grid_dim)
        if self.encoders and self.adapter and self.adapter.vcmu:
            unit = MemoryUnit(self.adapter.vcmu, self.encoders, config, Ruler.of(backbone).text)
        return Steps(backbone, config, self.adapter, unit)

    @classmethod
    def from_backbone(
        cls, name: StrPath, config: CamvrConfig | None = None, *, seed: int = 0, **loading: Any
    ) -> "CamvrModel":
        """Add the modules to a folder or a Hub id. `loading` takes transformers' usual arguments.

        `seed` alone draws the new weights, so that the same call gives a model that takes the same states.
        """
        if not isinstance(config, CamvrConfig | None):
            raise InputError(f"config must be a CamvrConfig, not a {type(config).__name__}.")
        if misplaced := loading.keys() & CamvrConfig().to_dict().keys():
            raise InputError(f"{min(misplaced)} is a setting. Give it as config=CamvrConfig({min(misplaced)}=...).")
        with torch.random.fork_rng(devices=[]):
            backbone = load_backbone(name, **loading)
            torch.default_generator.manual_seed(seed)
            model = cls(backbone, config or CamvrConfig(), hub=hub_arguments(loading))
            if (unit := model.steps.unit) and backbone.device.type != "meta":
                unit.encoders.identity()  # loads them now, and not in the middle of a dialogue
                if model.config.memory_from:
                    start_from(unit, model.config.memory_from)
        return model

    @classmethod
    def from_pretrained(
        cls,
        name: StrPath,
        *,
        backbone: StrPath | None = None,
        text_encoder: StrPath | None = None,
        picture_encoder: StrPath | None = None,
        revision: str | None = None,
        **loading: Any,
    ) -> "CamvrModel":
        """Load a checkpoint from a folder or a Hub id. `backbone` and the encoders say where they are, if moved."""
        hub = hub_arguments(loading)
        checkpoint = Checkpoint.open(name, revision, **hub).with_encoders(text_encoder, picture_encoder)
        return cls.of_checkpoint(checkpoint, load_backbone(**checkpoint.backbone_arguments(backbone) | loading), hub)

    @classmethod
    def of_checkpoint(
        cls, checkpoint: Checkpoint, backbone: Backbone, hub: Mapping[str, Any] | None = None
    ) -> "CamvrModel":
        from camvr.dialogue.stored.model import StoredModel

        model = (StoredModel if checkpoint.is_stored else cls)(backbone, checkpoint.config, checkpoint.encoders, hub)
        checkpoint.require_encoders(model.encoders)
        checkpoint.restore(backbone, model.adapter)
        return model

    def save_pretrained(
        self, folder: StrPath, *, is_main_process: bool = True, dtype: torch.dtype | None = None
    ) -> None:
        """Save what can be trained: the new modules and LoRA, in `dtype` if given, and unfrozen parts."""
        parts = (self.config, self.backbone, self.adapter, self.encoders)
        save_checkpoint(Path(folder), *parts, is_main_process=is_main_process, dtype=dtype)

    def base_name(self) -> str:
        return self.backbone.name

    def add_lora(self, rank: int = 8, alpha: int = 16, dropout: float = 0.0, targets: str = "attention") -> None:
        """Put trainable LoRA on the decoder's attention, or on "all" of its layers' projections."""
        if "decoder" in self.backbone.unfrozen:
            raise InputError(_LORA_OR_DECODER)
        pattern = lora.target_pattern(self.backbone, targets)
        training = [weight for weight in self.backbone.parameters() if weight.requires_grad]
        lora.attach(self.backbone, LoraConfig(r=rank, lora_alpha=alpha, lora_dropout=dropout, target_modules=pattern))
        for weight in training:  # peft freezes all else
            weight.requires_grad_()

    def merge_lora(self) -> None:
        """Fold LoRA into the decoder's weights, which makes each token quicker. The model can then no longer train.

        States and checkpoints are as before. The weights are rounded anew, so in bfloat16 a close answer may change.
        """
        if self.backbone.is_4bit:
            raise InputError("LoRA cannot be folded into 4-bit weights. Leave it as it is, or run `camvr export`.")
        lora.fold(self.backbone)
        self._fingerprint = None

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

    def gradient_checkpointing_enable(self, **options: Any) -> None:
        """The same, as the Trainer of an older transformers calls it."""
        self.backbone.model.gradient_checkpointing_enable(**options)

    def forward(
        self,
        dialogues: Sequence[Dialogue],
        supervised: Sequence[Sequence[bool]] | None = None,
        num_items_in_batch: int | Tensor | None = None,
        detach_every: int | None = None,
        *,
        teaching: Teaching = Teaching(),  # noqa: B008  (a tuple)
        fillers: int = 0,
        answer_loss: bool = True,
    ) -> CamvrOutput:
        """Cross-entropy on the answers' tokens and, where gradients are on, the losses of the read and the focus.

        `supervised` picks the turns to decode; by default, all that have an answer. Every turn is written to memory.
        The summed loss is divided by `num_items_in_batch`, or else by the number of tokens in this batch.
        With `detach_every`, gradients stay within each run of that many turns. The last `fillers` turns run, and do
        not count. Without `answer_loss`, the decoder does not run, and each turn with `depends_on` is one item.
        """
        if torch.is_grad_enabled() and lora.is_folded(self.backbone):
            raise InputError("This model cannot train after merge_lora. Load it again.")
        self._fingerprint = None  # a training step may follow
        script = Script.of(dialogues, supervised, for_focus=self._scores_focus(teaching))
        if not (places := script.places):
            raise InputError("No turn of these dialogues has an answer to learn from. Give turns their 'answers'.")
        if not answer_loss:
            return self._labels_alone(script, len(places) - fillers, detach_every, num_items_in_batch)
        grids = self.features.batch(script.pictures)
        prompts, loss = self._teach(script, grids, detach_every, len(places) - fillers, teaching)  # Eqs. 5-16
        decoded = [place for place in places if place.is_decoded]
        summed, logits, labels = answer_losses(self.backbone, prompts, decoded, fillers, teaching.distils)  # Eqs. 17-21
        count = max(1, len(labels)) if num_items_in_batch is None else num_items_in_batch
        return CamvrOutput((summed + torch.as_tensor(loss).to(summed.device)) / count, logits, labels)

    def _scores_focus(self, teaching: Teaching) -> bool:
        return self.config.use_focus and (torch.is_grad_enabled() or teaching.validates)

    def _teach(
        self, script: Script, grids: Sequence[Tensor], detach_every: int | None, counted: int, teaching: Teaching
    ) -> tuple[list[Prompt], Tensor | float]:
        """The prompts of the decoded turns, and the modules' own losses."""
        steps = self.steps
        lessons, loss = run_modules(steps, script, grids, detach_every)
        if steps.unit and steps.unit.learns and self.config.recalls_sources:
            labelled = [one for one in lessons[:counted] if one.place.is_decoded and one.place.turn.depends_on]
            loss = loss + sum(map(label_loss, labelled)) + teacher_loss(steps, lessons, counted, teaching)
        if self._scores_focus(teaching):
            loss = loss + focus_loss(steps, lessons, counted, teaching)
        return [prompt_of(steps, lesson) for lesson in lessons if lesson.place.is_decoded], loss

    def _labels_alone(
        self, script: Script, counted: int, detach_every: int | None, count: int | Tensor | None
    ) -> CamvrOutput:
        """For each turn, the logits are the read's attention to all but its evidence, and to that. Every label is 1."""
        no_grids = [torch.zeros(0)] * len(script.pictures)
        lessons, loss = run_modules(self.steps, script, no_grids, detach_every, guides=False)
        labelled = [one for one in lessons[:counted] if one.place.turn.depends_on]
        slots = ([slot for own in evidence_slots(one) for slot in own] for one in labelled)
        found = torch.tensor(
            [float(one.attention.spans.detach()[own].exp().sum()) for one, own in zip(labelled, slots, strict=True)]
        )
        loss = (loss + sum(map(label_loss, labelled))) / (max(1, len(labelled)) if count is None else count)
        return CamvrOutput(loss, torch.stack([1 - found, found], dim=1), torch.ones(len(found), dtype=torch.long))

    def chat(
        self,
        question: str = "",
        image: Images = None,
        state: DialogueState | None = None,
        *,
        system: str | None = None,
        **generate: Any,
    ) -> Reply:
        """Answer one turn. An `image`, or a list of them, replaces what is in view. The state keeps `system`."""
        return self.chat_batch([question], [image], [state], system=system, **generate)[0]

    def chat_batch(
        self,
        questions: Sequence[str],
        images: Sequence[Images] | None = None,
        states: Sequence[DialogueState | None] | None = None,
        *,
        system: str | None = None,
        max_new_tokens: int = ANSWER_TOKENS,
        **generate: Any,
    ) -> list[Reply]:
        """Answer one turn in each of several dialogues. `generate` takes the arguments of transformers' `generate`."""
        steps, room = self.steps, Answer(max_new_tokens).max_new_tokens  # which checks it
        with inference(self):
            if not (opened := self._open(questions, images, states)):
                return []
            if system is not None:
                opened = [self.show(state=state, system=system) for state in opened]
            attentions, pasts = steps.recall(opened, questions, [room] * len(opened))  # the VCMU's read, Eqs. 9-12
            guides = steps.guide(opened, questions, attentions, steps.embed)  # C and the AVFG's map, Eqs. 13-16, 19
            readings = steps.readings(opened, questions, pasts, guides)  # the decoder's prompt, Eq. 20
            answers = self._answers([one.prompt for one in readings], max_new_tokens, generate)  # Eqs. 17-18, 21
            said = ([exchange] for exchange in map(Exchange, questions, answers))
            written = list(map(steps.write, opened, said))  # the VCMU's write, Eqs. 5-8
        return [
            Reply(answer, state, self._maps(one, state), one.recalled, one.picture_turns, one.looked_back)
            for answer, state, one in zip(answers, written, readings, strict=True)
        ]

    def read(
        self,
        questions: Sequence[str],
        states: Sequence[DialogueState | None],
        images: Sequence[Images] | None = None,
        *,
        answer_tokens: int = ANSWER_TOKENS,
    ) -> list[Reading]:
        """The first half of a turn, for a caller that runs a `Decoding` itself. `remember` is the second."""
        with inference(self):
            return self.steps.read(self._open(questions, images, states), questions, [answer_tokens] * len(questions))

    def recall(self, question: str, image: Images = None, state: DialogueState | None = None) -> Recollection:
        """What the decoder would get of the past, with no decoder pass and no turn taken."""
        (reading,) = self.read([question], [state], [image])
        return Recollection(reading.recalled, reading.picture_turns)

    def _answers(self, prompts: Sequence[Prompt], most: int, options: dict[str, Any]) -> list[str]:
        others = {key: value for key, value in options.items() if key != "min_new_tokens"}
        sampling = Sampling.of_generate(others, self.backbone.model.generation_config)
        if others and not sampling:
            return self.backbone.generate(prompts, max_new_tokens=most, **options)
        decoding, least = Decoding(self.backbone, self.image_cache), options.get("min_new_tokens") or 0
        answers = [decoding.add(prompt, Answer(most, least, sampling)) for prompt in prompts]
        decoding.finish()
        return [self.backbone.decode(answer.ids) for answer in answers]

    def focus_for(self, question: str, image: Images = None, state: DialogueState | None = None) -> tuple[Tensor, ...]:
        """The focus map of each image in view, with no decoder pass and no turn taken. Empty if it would look back."""
        (reading,) = self.read([question], [shown := self.show(image, state)])
        return () if reading.looked_back else self._maps(reading, shown)

    def _maps(self, reading: Reading, state: DialogueState) -> tuple[Tensor, ...]:
        maps = [focus.float().cpu() for focus in reading.maps]
        is_sized = state.sizes and not reading.looked_back
        return tuple(map(self.backbone.focus_on_picture, maps, state.sizes) if is_sized else maps)

    def score_answers(
        self, question: str, answers: Sequence[str], image: Images = None, state: DialogueState | None = None
    ) -> Tensor:
        """The log-likelihood of each answer to this turn, (answers,). No turn is taken."""
        if isinstance(answers, str) or not answers or not all(isinstance(answer, str) for answer in answers):
            raise InputError("answers must be a list of one or more texts.")
        require_whole_characters("".join(answers), "An answer")
        longest = max(len(self.backbone.answer_ids(answer)) for answer in answers)
        (reading,) = self.read([question], [state], [image], answer_tokens=longest)
        with inference(self):
            return log_likelihoods(self.backbone, reading.prompt, answers)

    def show(
        self, image: Images = None, state: DialogueState | None = None, *, system: str | None = None
    ) -> DialogueState:
        """The state with `image` in view, or under a `system` prompt, and no turn taken. An empty one removes it.

        With no arguments, the state before a dialogue.
        """
        if not isinstance(system, str | None):
            raise InputError(f"system must be text, not {system!r:.40}.")
        require_whole_characters(system or "", "The system prompt")
        with inference(self):
            shown = self._show(self._accept(state, self.fingerprint()), image)
        return shown if system is None else replace(shown, system=system.strip() or None)

    def remember(
        self, question: str, answer: str, image: Images = None, state: DialogueState | None = None
    ) -> DialogueState:
        """The state after a turn whose answer is given. The decoder does not run."""
        return self.remember_turns([(question, answer, image)], state)

    def remember_turns(self, turns: Sequence[Sequence[Any]], state: DialogueState | None = None) -> DialogueState:
        """The same for many, each a question, an answer and optionally an image. They are encoded in batches."""
        for turn in turns:
            if not isinstance(turn, list | tuple) or len(turn) not in (2, 3) or not isinstance(turn[1], str):
                raise InputError(f"A turn must be a question, an answer as text, and any image, not {turn!r:.60}.")
            require_whole_characters(turn[1], "An answer")
        views = accumulate(len(turn) == 3 and bool(_listed(turn[2])) for turn in turns)
        with inference(self):
            state = self._accept(state, self.fingerprint())
            for _, group in groupby(zip(views, turns, strict=True), key=lambda pair: pair[0]):
                own = [turn for _, turn in group]
                state = self._show(state, own[0][2] if len(own[0]) == 3 else None)
                for place, turn in enumerate(own):
                    self._check_question(turn[0], state, is_next=not place)
                state = self.steps.write(state, [Exchange(*turn[:2]) for turn in own])
        return state

    def migrate(self, state: DialogueState, old: "CamvrModel") -> DialogueState:
        """Write again, for this model, the sentences of a state that `old`, a checkpoint of 0.1.0 with spans, made."""
        state = old.show(state=state)
        sources = old.steps.sources(state)
        if not (
            self.config.recalls_sources and isinstance(state.memory, StoredMemory) and (sources or not state.turns)
        ):
            raise InputError(
                "Only a state of spans from camvr 0.1.0 can be migrated, and only to a model with a memory."
            )
        with inference(self):
            return migration.rewritten(self.steps, state, sources, old.backbone.digest, self.fingerprint())

    def _identity(self) -> tuple[object, ...]:
        """The settings that give a state its meaning. The budgets do not, so they can change within a dialogue."""
        config = self.config
        shared = (config.write_answers, config.history_window, config.focus_grid, float(config.keep_tokens))
        if self.encoders is None:
            return shared
        digests = [one and one["digest"] for one in self.encoders.identity().values()]
        return (*shared, config.use_gate, config.recalls_sources, *digests)

    def fingerprint(self) -> str:
        """Identifies the weights, and the settings that give a state its meaning."""
        stamp = fingerprints.stamp(self._identity(), self.backbone, self.adapter)
        if self._fingerprint is None or self._fingerprint[0] != stamp:
            self._fingerprint = (stamp, fingerprints.digest(self._identity(), self.backbone, self.adapter))
            self.image_cache.clear()  # other weights made it
        return self._fingerprint[1]

    def _accept(self, state: DialogueState | None, model_id: str) -> DialogueState:
        """A caller's state, checked, with its images on this model's device and in its precision."""
        if state is None:
            return self.steps.start(model_id)
        if not isinstance(state, DialogueState):
            raise InputError(f"state must be a DialogueState, such as reply.state, not a {type(state).__name__}.")
        can_migrate = self.config.recalls_sources and isinstance(state.memory, StoredMemory)
        if can_migrate and state.model_id == migration.SHIPPED_FINGERPRINT:
            state = migration.from_shipped(self.steps, state, model_id)
        if state.model_id != model_id:
            raise InputError(
                f"This state was made by another model or under other settings, such as keep_tokens "
                f"({state.model_id}; this one is {model_id}). Load the checkpoint that made it"
                + (", and give both to this model's migrate," if can_migrate else ",")
                + " or start a new dialogue."
            )
        return state.to(self.backbone.device, self.backbone.model.dtype)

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
        absent, model_id, opened = [None] * len(questions), self.fingerprint(), []
        for question, state, image in zip(questions, states or absent, images or absent, strict=True):
            opened.append(self._show(self._accept(state, model_id), image))
            self._check_question(question, opened[-1])
            self.backbone.require_fit(len(self.backbone.word_ids(question)), "The question")
        return opened

    def _check_question(self, question: object, state: DialogueState, *, is_next: bool = True) -> None:
        has_picture = is_next and state.grids and state.image_turn == state.turns and not self.needs_words
        if not isinstance(question, str) or not (question.strip() or has_picture):
            raise InputError(f"A question must be text that is not empty, or come with an image, not {question!r:.60}.")
        require_whole_characters(question, "The question")

    def _show(self, state: DialogueState, image: Images) -> DialogueState:
        pictures = list(map(load_image, _listed(image)))
        return self.steps.show(state, pictures, list(map(self.features, pictures))) if pictures else state


def _listed(image: Images) -> Sequence[Any]:
    return image if isinstance(image, list | tuple) else [] if image is None else [image]
