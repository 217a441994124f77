"""A search recipe's dialogues, split so that no picture is in both training and validation."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from random import Random

from camvr.data.search import SearchDialogue, build_scenes, read_search_dialogues
from camvr.data.search.files import search_digest
from camvr.errors import InputError
from camvr.files import scratch_folder
from camvr.training.search.recipe import SearchRecipe

TINY_DATA = "tiny:scenes"


@dataclass(frozen=True)
class Sample:
    rounds: tuple[str, ...]
    target: int  # the row of its picture


@dataclass(frozen=True)
class SearchCorpus:
    training: list[Sample]
    validation: list[Sample]
    pictures: list[Path]  # those of training, then those of validation

    @classmethod
    def read(cls, recipe: SearchRecipe) -> "SearchCorpus":
        training = read_search_dialogues(_locate(recipe.train_data, "train"), recipe.images)
        if recipe.val_data:
            validation = read_search_dialogues(_locate(recipe.val_data, "val"), recipe.val_images or recipe.images)
            if shared := _files(training) & _files(validation):
                raise InputError(
                    f"{recipe.val_data}: {len(shared):,} of its pictures are also trained on, such as {min(shared)}. "
                    "Give other dialogues, or remove val_data to have some set aside."
                )
        else:
            training, validation = _set_aside(training, recipe.val_share)
        if len({one.image for one in training}) < 2:
            raise InputError(f"{recipe.train_data}: training needs two pictures or more, besides those to validate on.")
        if all(len(one.rounds) == 1 for one in validation):
            raise InputError("No validation dialogue has a round after its description, so none can be scored.")
        rows = {path: row for row, path in enumerate(dict.fromkeys(one.image for one in [*training, *validation]))}
        splits = ([Sample(one.rounds, rows[one.image]) for one in split] for split in (training, validation))
        return cls(next(splits), next(splits), list(rows))

    @property
    def training_pictures(self) -> int:
        return self.validation[0].target

    def digest(self) -> str:
        samples = [(one.rounds, one.target) for one in (*self.training, *self.validation)]
        return search_digest((samples, len(self.training)), self.pictures)


def _files(dialogues: list[SearchDialogue]) -> set[Path]:
    return {path.resolve() for path in {one.image for one in dialogues}}


def _set_aside(dialogues: list[SearchDialogue], share: float) -> tuple[list[SearchDialogue], list[SearchDialogue]]:
    """The same split for every seed, so that runs can be compared."""
    pictures = [*dict.fromkeys(one.image for one in dialogues)]
    aside = set(Random(0).sample(pictures, max(1, round(share * len(pictures)))))
    return [one for one in dialogues if one.image not in aside], [one for one in dialogues if one.image in aside]


@cache
def _tiny_scenes() -> Path:
    build_scenes(folder := scratch_folder(), train=8, val=3, test=1, train_dialogues=2)
    return folder


def _locate(path: str, split: str) -> Path:
    return _tiny_scenes() / f"{split}.json" if path == TINY_DATA else Path(path)
