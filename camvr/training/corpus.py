"""A recipe's data, checked, cut into samples, and drawn by weight."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import accumulate
from random import Random
from typing import Any

from PIL import Image
from torch.utils.data import Sampler

from camvr.data import Dialogue, Turn
from camvr.data.formats.dialogues import check_boxes, has_boxes
from camvr.data.formats.digests import pictures_digest
from camvr.data.readers.containers import data_digest
from camvr.dialogue.losses.answer import is_distilled
from camvr.dialogue.losses.teacher_forcing import teaches_focus
from camvr.plumbing import processes
from camvr.plumbing.errors import InputError, located
from camvr.plumbing.images import load_image
from camvr.training.recipe import DataSource, Recipe, locate, parse_sources, read_answered

_SMALLEST_CROP = 0.85  # of each side; the paper gives no figure
_POSITION = re.compile(
    r"\b(left|right|top|bottom|upper|lower)(most)?\b|\b(corners?|edges?|cent(er|re)|middle)\b"
    r"|<(box|quad)>|[\[(]\s*[\d.]+\s*,\s*[\d.]+",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Sample:
    """What a batch is made of: a dialogue, or a stretch of a long one, with the turns that the decoder trains on."""

    dialogue: Dialogue
    supervised: Sequence[bool]  # for each turn
    random_crop: bool = False
    whole: "Sample | None" = None  # that of which this is a stretch

    def supervised_turns(self) -> list[Turn]:
        return [turn for turn, is_picked in zip(self.dialogue.turns, self.supervised, strict=True) if is_picked]

    def focus_turns(self) -> int:
        """How many teach the focus alone."""
        turns = zip(self.dialogue.turns, self.supervised, strict=True)
        return sum(teaches_focus(turn) and not is_picked for turn, is_picked in turns)

    def decodes_an_image(self) -> bool:
        last = max((index for index, is_picked in enumerate(self.supervised) if is_picked), default=0)
        seen = [self.dialogue.turns[place] for place in self.dialogue.earlier(last)]
        return any(turn.images for turn in (*seen, *self.supervised_turns()))


def pick_turns(dialogue: Dialogue, independent_share: float, seed: int) -> list[bool]:
    """Probes and turns with `depends_on` or `distill` are always decoded, and `independent_share` of the others."""
    # Drawn from the id, not from a running generator, so that a resumed run makes the same choice.
    rng = Random(f"{seed}/{dialogue.id}")
    answered = [bool(turn.answers) for turn in dialogue.turns]
    always = [is_distilled(turn) or bool(turn.depends_on) or turn.probe for turn in dialogue.turns]
    chosen = [is_sure or rng.random() < independent_share for is_sure in always]
    picks = [has_answer and is_chosen for has_answer, is_chosen in zip(answered, chosen, strict=True)]
    return picks if any(picks) or not independent_share else answered


def _silent(turn: Turn) -> Turn:
    """So that it does not teach the focus again in every later stretch. Nothing reads a probe's answer there."""
    return replace(turn, extra={}, answers=("-",) if turn.probe else turn.answers)


def stretches(whole: Sample, turns: int | None) -> list[Sample]:
    """One sample for each run of that many turns. Those before it are only written to the memory, which is cheap."""
    length = len(whole.supervised)
    if turns is None or length <= turns:
        return [whole]
    samples = []
    for start in range(0, length, turns):
        before = [_silent(turn) if teaches_focus(turn) else turn for turn in whole.dialogue.turns[:start]]
        dialogue = replace(whole.dialogue, turns=[*before, *whole.dialogue.turns[start : start + turns]])
        picks = [False] * start + list(whole.supervised[start : start + turns])
        if any(picks) or any(map(teaches_focus, dialogue.turns[start:])):
            samples.append(replace(whole, dialogue=dialogue, supervised=picks, whole=whole))
    return samples


def collate(samples: Sequence[Sample]) -> dict[str, Any]:
    return {"samples": list(samples)}


def speaks_of_position(dialogue: Dialogue) -> bool:
    """Whether a crop could make an answer wrong: English words for a place in the frame, or coordinates."""
    texts = (f"{dialogue.user_text(index)} {turn.target}" for index, turn in enumerate(dialogue.turns))
    return any(map(_POSITION.search, texts)) or any(map(has_boxes, dialogue.turns))


def _crop(image: Image.Image, rng: Random) -> Image.Image:
    width, height = (side * rng.uniform(_SMALLEST_CROP, 1) for side in image.size)
    left, top = rng.uniform(0, image.width - width), rng.uniform(0, image.height - height)
    # Back to its own size, so that it makes as many tokens as the length check counted.
    return image.resize(image.size, Image.Resampling.BICUBIC, box=(left, top, left + width, top + height))


def crop_images(dialogue: Dialogue, seed: str) -> Dialogue:
    """The paper's random crop and resize. The same seed gives the same crops, on any process and after resuming."""
    rng = Random(f"{seed}/{dialogue.id}")
    turns = [replace(turn, images=[_crop(load_image(image), rng) for image in turn.images]) for turn in dialogue.turns]
    return replace(dialogue, turns=turns)


def epoch_counts(sizes: Sequence[int], weights: Sequence[float]) -> list[int]:
    """How many samples each set gives to an epoch, which is about as long as all the sets together."""
    return [max(1, round(sum(sizes) * weight / sum(weights))) for weight in weights]


class MixtureSampler(Sampler[int]):
    """Draws an epoch from several data sets by weight, as indexes into the sets laid end to end.

    A set is gone through whole, over as many epochs as that takes, before any of it repeats.
    `epoch` is asked, not set, since a resumed loader's wrappers do not all pass `set_epoch` on.
    """

    def __init__(self, sizes: Sequence[int], weights: Sequence[float], seed: int, epoch: Callable[[], int]) -> None:
        self.sizes, self.counts = sizes, epoch_counts(sizes, weights)
        self.seed, self.current_epoch = seed, epoch

    def __len__(self) -> int:
        return sum(self.counts)

    def __iter__(self) -> Iterator[int]:
        @cache
        def shuffled(source: int, visit: int) -> list[int]:
            size = self.sizes[source]
            return Random(f"{self.seed}/{source}/{visit}").sample(range(size), size)

        epoch, starts = self.current_epoch(), list(accumulate(self.sizes, initial=0))
        order = [
            starts[source] + shuffled(source, draw // size)[draw % size]
            for source, (size, count) in enumerate(zip(self.sizes, self.counts, strict=True))
            for draw in range(epoch * count, (epoch + 1) * count)
        ]
        Random(f"{self.seed}/{epoch}").shuffle(order)
        return iter(order)


@dataclass(frozen=True)
class DataSet:
    path: str
    digest: str
    pictures_digest: str
    weight: float | None
    dialogues: list[Dialogue]
    samples: list[Sample]
    skipped: int


def _teaches(recipe: Recipe, data: DataSet) -> bool:
    return any(any(one.supervised) or (recipe.model.use_focus and one.focus_turns()) for one in data.samples)


@dataclass(frozen=True)
class Corpus:
    training: list[DataSet]
    validation: DataSet | None

    @classmethod
    def read(cls, recipe: Recipe, seed: int, *, together: bool = True) -> "Corpus":
        def read_one(source: DataSource, split: str, share: float) -> DataSet:
            path, crop = locate(source.path, split), source.random_crop
            reading = {"images": source.images or recipe.images, "fetch_urls": recipe.fetch_urls}
            dialogues, skipped = read_answered(path, together=together, skip_bad=recipe.skip_bad, **reading)
            share = share if source.independent_turn_share is None else source.independent_turn_share
            if not recipe.answer_loss and not any(
                turn.depends_on and turn.answers for one in dialogues for turn in one.turns
            ):
                raise InputError(
                    f"{path}: no turn has 'depends_on', from which alone a run without answer_loss learns."
                )
            with located(path):
                for one in dialogues if recipe.model.use_focus else ():
                    check_boxes(one)
            samples = []
            for one in dialogues:
                is_cropped = (recipe.random_crop if crop is None else crop) and bool(one.image_paths())
                whole = Sample(
                    one, pick_turns(one, share * recipe.answer_loss, seed), is_cropped and not speaks_of_position(one)
                )
                samples += stretches(whole, recipe.bptt_turns)
            digest = data_digest(path) + (f" less {skipped}" if skipped else "")
            digest += "" if source.independent_turn_share is None else f" share {share}"
            own, gather = (processes.share(), processes.from_all) if together else (slice(None), None)
            pictures = pictures_digest(dialogues, share=own, gather=gather)
            return DataSet(source.path, digest, pictures, source.weight, dialogues, samples, skipped)

        training = [read_one(one, "train", recipe.independent_turn_share) for one in parse_sources(recipe.train_data)]
        if not any(_teaches(recipe, data) for data in training):
            raise InputError(
                "train_data would teach nothing: no answer is decoded, and no box has a focus to teach. "
                "Raise independent_turn_share, or set use_focus and give turns their 'box'."
            )
        if not recipe.val_data:
            return cls(training, None)
        validation = read_one(DataSource(recipe.val_data, None, False, recipe.val_images), "val", 1.0)
        if not _teaches(recipe, validation):
            raise InputError(f"{recipe.val_data}: has no 'answers', and boxes score only a focus. Add answers.")
        return cls(training, validation)

    def samples(self) -> list[Sample]:
        return [sample for data in self.training for sample in data.samples]

    def dialogues(self, *, with_validation: bool) -> list[Dialogue]:
        sets = [*self.training, *([self.validation] if with_validation and self.validation else [])]
        return [dialogue for data in sets for dialogue in data.dialogues]

    def sizes(self) -> list[int]:
        return [len(data.samples) for data in self.training]

    def weights(self) -> list[float]:
        """Empty if the recipe gives none."""
        return [data.weight for data in self.training if data.weight is not None]

    def epoch_counts(self) -> list[int]:
        return epoch_counts(self.sizes(), self.weights()) if self.weights() else self.sizes()
