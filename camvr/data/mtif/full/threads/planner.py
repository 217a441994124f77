"""What the threads share: ways to describe objects, and ways to keep an answer from showing."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby
from random import Random
from typing import TypeVar

from camvr.data.mtif.full.language.phrasing import plural
from camvr.data.mtif.full.language.vocabulary import Vocabulary
from camvr.data.mtif.full.program import Line, Reference, Step
from camvr.data.mtif.full.scenes import outermost
from camvr.data.mtif.full.world import World

# Other threads may use the picture between two blocks, but not inside one. Each block starts from the unedited scene.
Block = list[Line]
Plan = list[Block] | None  # None: this picture, or this draw, does not allow the thread

Option = TypeVar("Option")


class Planner:
    """Plans threads about the picture in view."""

    def __init__(self, rng: Random, world: World, vocabulary: Vocabulary) -> None:
        self.rng, self.world, self.vocabulary = rng, world, vocabulary
        self.scene = world.scenes[-1]
        self.is_drawn = self.scene[0].cell is not None
        self.nouns = Counter(item.noun for item in self.scene)
        # A plain description says what an object is, so it still holds after others have moved or gone.
        self.plain: dict[int, Reference] = {
            index: {"color": item.color, "noun": item.noun} if item.color else {"noun": item.noun}
            for index, item in enumerate(self.scene)
            if item.color or self.nouns[item.noun] == 1
        }
        self.described = dict(self.plain)
        for noun, count in self.nouns.items():
            for side in ("left", "right") if count > 1 and not self.is_drawn else ():
                if (index := outermost(self.scene, noun, side)) is not None:
                    self.described[index] = {"noun": noun, "side": side}
        # People are neither painted nor called "it".
        self.things = [index for index in self.described if self.scene[index].noun != "person"]

    def coin(self, chance: float = 0.5) -> bool:
        return self.rng.random() < chance

    def any_object(self) -> int:
        """Every noun is as likely as any other, however many objects it has."""
        noun = self.rng.choice(list(self.nouns))
        return self.rng.choice([index for index in self.described if self.scene[index].noun == noun])

    def by_place(self, index: int) -> Reference:
        """A description that says neither colour nor shape. Photos have none, so theirs need `with_other_nouns`."""
        cell = self.scene[index].cell
        return {"cell": cell} if cell else self.described[index]

    def by_name(self, index: int, otherwise: Reference) -> Reference:
        """Often the object's name, if it has one."""
        names = [name for name, found in self.world.names.items() if found[:2] == (self.world.in_view, index)]
        return {"name": self.rng.choice(names)} if names and self.coin(0.7) else otherwise

    def evenly(self, options: Iterable[tuple[object, Option]], answers: Sequence[object]) -> Option | None:
        """Draw the answer first, then an option that leads to it. None unless every answer can be reached."""
        leading_to: dict[object, list[Option]] = {answer: [] for answer in answers}
        for answer, option in options:
            if answer in leading_to:
                leading_to[answer].append(option)
        return self.rng.choice(leading_to[self.rng.choice(answers)]) if all(leading_to.values()) else None

    def with_rivals(self, steps: Sequence[Step], values: Iterable[str], sort: str) -> Line:
        """The steps, among remarks on the values that they do not say. All are said once, in any order."""
        said = [value for step in steps for value in step.values]
        parts: list[Step | str] = [*steps, *(value for value in values if value not in said)]
        self.rng.shuffle(parts)
        line: Line = []
        for is_step, run in groupby(parts, key=lambda part: isinstance(part, Step)):
            if is_step:
                line += [part for part in run if isinstance(part, Step)]
            else:
                line.append(Step("remark", values=tuple(map(str, run)), sort=sort))
        return line

    def with_other_nouns(self, step: Step) -> Line:
        """In a photo, where an object can only be described by its noun, also mention the other nouns."""
        if self.is_drawn:
            return [step]
        said = [reference.get("noun") for reference in step.objects]
        others = [noun if count == 1 else plural(noun) for noun, count in self.nouns.items() if noun not in said]
        return self.with_rivals([step], others, "thing")
