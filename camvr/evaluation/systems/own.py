"""A camvr checkpoint, or one of its backbones as it is."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from camvr.data import Dialogue, load_image
from camvr.dialogue.lengths import check_lengths
from camvr.dialogue.model import CamvrModel
from camvr.evaluation.answers import Answered
from camvr.evaluation.context import Context
from camvr.evaluation.predict import predict_onward, predict_turns
from camvr.evaluation.settings import EvalSettings
from camvr.evaluation.systems.base import System
from camvr.reports.samples import SAMPLE_DIALOGUES


class CamvrSystem(System):
    def __init__(self, model: CamvrModel, settings: EvalSettings) -> None:
        self.model, self.settings = model, settings
        self.context = Context(settings.context) if settings.context else Context.of(model.config)
        # With its own answers as history, a dialogue fills one row, so it takes further ones to refill the batch.
        self.batches_per_file = 4 if settings.history == "self" else 1

    def describe(self) -> dict[str, Any]:
        backbone = self.model.backbone
        return {
            "model_id": self.model.fingerprint(),
            "backbone": backbone.name,
            "backbone_revision": backbone.revision,
            "dtype": str(backbone.model.dtype).removeprefix("torch."),
            "prompt": f"camvr's for {backbone.title}",
            "image_preparation": f"{backbone.image_preparation}; at most {backbone.tokens_per_image} tokens",
        }

    def check(self, dialogues: Sequence[Dialogue]) -> None:
        self.context.check(self.model.config, len(dialogues))
        room = self.settings.max_new_tokens
        if self.settings.needs_ranks:
            choices = {choice for dialogue in dialogues for turn in dialogue.turns for choice in turn.choices}
            room = max(room, *(len(self.model.backbone.answer_ids(choice)) for choice in choices))
        check_lengths(self.model, dialogues, window=self.context.window(self.model.config), answer_tokens=room)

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
