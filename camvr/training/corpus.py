"""A recipe's data, checked and cut into samples."""

from dataclasses import dataclass

from camvr import processes
from camvr.data import Dialogue
from camvr.data.boxes import check_boxes
from camvr.data.digests import pictures_digest
from camvr.data.readers.containers import data_digest
from camvr.errors import InputError, located
from camvr.training.augment import speaks_of_position
from camvr.training.mixture import epoch_counts
from camvr.training.recipe import Recipe
from camvr.training.samples import Sample, pick_turns, stretches
from camvr.training.sources import DataSource, locate, parse_sources, read_answered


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
