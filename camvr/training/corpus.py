"""A recipe's data, checked and cut into samples."""

from dataclasses import dataclass

from camvr.data import Dialogue
from camvr.files import file_digest
from camvr.training.augment import speaks_of_position
from camvr.training.mixture import epoch_counts
from camvr.training.recipe import Recipe
from camvr.training.samples import Sample, pick_turns, stretches
from camvr.training.sources import locate, parse_sources, read_answered


@dataclass(frozen=True)
class DataSet:
    path: str
    digest: str
    weight: float | None
    dialogues: list[Dialogue]
    samples: list[Sample]


@dataclass(frozen=True)
class Corpus:
    training: list[DataSet]
    validation: DataSet | None

    @classmethod
    def read(cls, recipe: Recipe, seed: int, *, together: bool = True) -> "Corpus":
        def read_one(path: str, split: str, weight: float | None, share: float, crop: bool) -> DataSet:
            dialogues = read_answered(locate(path, split), together=together)
            wholes = [
                Sample(
                    one, pick_turns(one, share, seed), crop and bool(one.image_paths()) and not speaks_of_position(one)
                )
                for one in dialogues
            ]
            samples = [sample for whole in wholes for sample in stretches(whole, recipe.bptt_turns)]
            return DataSet(path, file_digest(locate(path, split)), weight, dialogues, samples)

        training = []
        for source in parse_sources(recipe.train_data):
            crop = recipe.random_crop if source.random_crop is None else source.random_crop
            training.append(read_one(source.path, "train", source.weight, recipe.independent_turn_share, crop))
        return cls(training, read_one(recipe.val_data, "val", None, 1.0, False) if recipe.val_data else None)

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
