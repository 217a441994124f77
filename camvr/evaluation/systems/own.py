"""A camvr checkpoint, or one of its backbones as it is."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from camvr.backbones import Exchange, Prompt
from camvr.data import Dialogue
from camvr.dialogue.lengths import check_lengths, turn_lengths
from camvr.dialogue.model import CamvrModel
from camvr.evaluation.answers import Answered, prediction_for
from camvr.evaluation.batching import predict_onward, predict_turns
from camvr.evaluation.past import asked_turns, reached, read
from camvr.evaluation.settings import Context, EvalSettings
from camvr.evaluation.systems.base import System
from camvr.evaluation.text_past import RECALL_PICTURES
from camvr.plumbing.errors import InputError
from camvr.plumbing.images import load_image
from camvr.reports.samples import SAMPLE_DIALOGUES


class CamvrSystem(System):
    def __init__(self, model: CamvrModel, settings: EvalSettings) -> None:
        self.model, self.settings = model, settings
        self.context = settings.context_or(Context.of(model.config))
        self.ruler = model.steps.ruler
        if settings.recall_tokens and self.context.uses_memory and model.config.use_memory:
            if not model.config.recalls_sources:
                raise InputError("--recall_tokens sets a budget that this model's memory does not have. Remove it.")
            model.config.recall_tokens = settings.recall_tokens
        # With its own answers as history, a dialogue fills one row, so it takes further ones to refill the batch.
        self.batches_per_file = 4 if settings.history == "self" else 1

    def describe(self) -> dict[str, Any]:
        backbone, config = self.model.backbone, self.model.config
        budgets = {"recall_tokens": config.recall_tokens, "recall_pictures": config.recall_pictures}
        return {
            **(budgets if config.recalls_sources and self.context.uses_memory else {}),
            "model_id": self.model.fingerprint(),
            "backbone": backbone.name,
            "backbone_revision": backbone.revision,
            "dtype": str(backbone.model.dtype).removeprefix("torch."),
            "prompt": f"camvr's for {backbone.title}",
            "image_preparation": f"{backbone.image_preparation}; at most {backbone.tokens_per_image} tokens",
        }

    def check(self, dialogues: Sequence[Dialogue]) -> None:
        self.context.check(self.model.config, len(dialogues))
        if "evidence" in self.settings.metrics and self.context.uses_memory and not self.model.config.recalls_words:
            raise InputError("evidence counts a turn's tokens, and this model's memory gives the decoder only vectors.")
        room = self.settings.max_new_tokens
        if self.settings.needs_ranks:
            choices = {choice for dialogue in dialogues for turn in dialogue.turns for choice in turn.choices}
            room = max(room, *(len(self.model.backbone.answer_ids(choice)) for choice in choices))
        window = self.context.window(self.model.config)
        check_lengths(self.model, dialogues, window=window, answer_tokens=room, is_asked=self.settings.is_asked)
        if self.context.picks_turns:
            for dialogue in dialogues:
                self._check_picked(dialogue, room)

    def _check_picked(self, dialogue: Dialogue, room: int) -> None:
        """The oracle's turns are known. Retrieval's may be any that fill its budget, with the largest pictures."""
        backbone, lengths = (
            self.model.backbone,
            turn_lengths(self.model, dialogue, window=0, answer_tokens=room, recalls=False),
        )

        def sizes(steps: Iterable[int]) -> list[int]:
            counts = (backbone.count_image_tokens(image) for step in steps for image in dialogue.turns[step].images)
            return [len(backbone.prompt_ids(Prompt("?"), [count])) - self.ruler.bare for count in counts]

        if self.context.name == "oracle":
            given = self.given_turns(dialogue)
            more = {step: self.ruler.past(one.history) + sum(sizes(one.views[:-1])) for step, one in given}
        else:
            replaced = [step for step, turn in enumerate(dialogue.turns) if turn.images][:-1]
            whole = self.ruler.past(
                [Exchange(dialogue.user_text(n), one.target) for n, one in enumerate(dialogue.turns)]
            )
            most = min(whole, self.context.recall_tokens) + sum(sorted(sizes(replaced))[-RECALL_PICTURES:])
            more = dict.fromkeys(self.settings.steps(dialogue), most)
        for step, tokens in more.items():
            what = f"With --context {self.context.name}, turn {step + 1} of dialogue '{dialogue.id}'"
            backbone.require_fit(lengths[step] + tokens, what)

    def measure(self, dialogues: Sequence[Dialogue], batch: Sequence[int]) -> Iterator[Answered]:
        if not self.context.uses_memory:
            yield from super().measure(dialogues, batch)  # which encodes no picture
            return
        for index in batch:
            for asked in asked_turns(self.model, dialogues, index, self.settings.steps(dialogues[index]), self.context):
                got = reached(self.model, asked, *read(self.model, [asked], self.settings.max_new_tokens))
                yield Answered(index, prediction_for(dialogues[index], asked.step, failure="not_asked", reached=got))

    def prepare(self, dialogues: Sequence[Dialogue]) -> None:
        if folder := self.settings.feature_cache:
            images = (path for dialogue in dialogues for path in dialogue.image_paths())
            self.model.features.cache(Path(folder), dict.fromkeys(images))

    def answer(self, dialogues: Sequence[Dialogue], batch: Sequence[int]) -> Iterator[Answered]:
        settings = self.settings
        options: dict[str, Any] = {"context": self.context, "max_new_tokens": settings.max_new_tokens}
        options |= {"batch_size": settings.batch_size, "rank": settings.needs_ranks}
        if settings.history == "self":
            items = predict_onward(self.model, dialogues, batch, **options)
        else:
            steps = {index: settings.steps(dialogues[index]) for index in batch}
            items = predict_turns(self.model, dialogues, steps, **options)
        samples = set(islice((index for index, one in enumerate(dialogues) if settings.steps(one)), SAMPLE_DIALOGUES))
        for item in items:
            focus = None
            if item.focus is not None and item.index_in_data in samples:
                focus = self.model.backbone.focus_on_picture(item.focus, load_image(item.prediction.image[0]).size)
            yield item._replace(focus=focus)
