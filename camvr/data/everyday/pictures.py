"""Turns about the pictures of a dialogue, for a stage that trains no decoder."""

from collections.abc import Sequence
from random import Random

from camvr.data.everyday import picture_wordings as wordings
from camvr.data.everyday.templates import fill, typed
from camvr.data.records import Turn

_PRESENT = {"is": "is", "are": "are", "does": "does"}
_PAST = {"is": "was", "are": "were", "does": "did"}
_LINES = (
    "A {colour} {a} is {act} [near/beside/behind] a {b}.",
    "The [image/picture/photo] shows a {a} in a {scene}.",
    "There is a {colour} {b} [in the background/on the left/next to the {a}].",
    "The {a} [looks/seems] [small/old/bright/calm], and the {scene} is [busy/quiet/empty].",
)
_SIDES = "[On the left./On the right./In the middle./At the top./Near the {b}.]"


class PictureTalk:
    def __init__(self, rng: Random, words: Sequence[str]) -> None:
        self.rng, self.words = rng, words
        self.changed = False  # whether a picture has replaced the first
        self.asked: dict[str, int] = {}  # the latest turn that asked about each thing

    def _slots(self) -> dict[str, str]:
        rng = self.rng
        slots = {
            "a": rng.choice(wordings.NOUNS if rng.random() < 0.75 else self.words),
            "b": rng.choice(wordings.NOUNS if rng.random() < 0.75 else self.words),
            "colour": rng.choice(wordings.COLOURS),
            "scene": rng.choice(wordings.SCENES),
            "act": rng.choice(wordings.ACTIONS),
            "count": rng.choice(("1", "2", "3", "5", "Two.", "Four.", "None.")),
        }
        lines = [fill(rng, line, slots) for line in rng.sample(_LINES, rng.randint(1, len(_LINES)))]
        return slots | {"line": lines[0], "text": " ".join(lines), "side": fill(rng, _SIDES, slots)}

    def _turn(self, template: str, slots: dict[str, str], kind: str, depends_on: tuple[int, ...] = ()) -> Turn:
        question, answer = (fill(self.rng, part, slots) for part in template.split(" > "))
        if kind != "said" and self.rng.random() < 0.08:
            question += f" {self.rng.choice(wordings.FORMATS)}"
        return Turn(typed(self.rng, question), (answer,), depends_on=depends_on, kind=kind)

    def _question(self, number: int, kind: str, names: Sequence[str], *, named: bool) -> Turn:
        rng, earlier = self.rng, kind == "earlier_image"
        template = rng.choice(wordings.ABOUT_A_THING if rng.random() < 0.6 else wordings.ABOUT_THE_SCENE)
        question, answer = template.split(" > ")
        slots = self._slots() | (_PAST if earlier and rng.random() < 0.65 else _PRESENT)
        slots |= {"pic": fill(rng, rng.choice(names), {}), "at": ""}
        if named and "{pic}" not in question:
            chance = rng.random()
            if chance < 0.3:
                question = f"{rng.choice(wordings.OPENINGS if earlier else wordings.PRESENT_OPENINGS)} {question}"
            elif chance < 0.38:
                question = f"{question} {rng.choice(wordings.CLOSINGS)}"
            else:
                slots["at"] = f" {rng.choice(('in', 'in', 'in', 'in', 'from', 'on'))} {slots['pic']}"
        if "{a}" in question:
            self.asked[slots["a"]] = number
        return self._turn(f"{question} > {answer}", slots, kind)

    def look(self, number: int) -> Turn:
        chance = self.rng.random()
        if chance < 0.1:
            template, slots = self.rng.choice(wordings.INNOCENT), self._slots()
            if "{a}" in template.split(" > ")[0]:
                self.asked[slots["a"]] = number
            return self._turn(template, slots, "look")
        if self.changed and chance < 0.35:
            return self._question(number, "look", wordings.NEWER, named=True)
        return self._question(number, "look", wordings.CURRENT, named=self.rng.random() < 0.35)

    def earlier_image(self, number: int) -> Turn:
        return self._question(number, "earlier_image", wordings.EARLIER, named=True)

    def follow_up(self, turns: Sequence[Turn]) -> Turn:
        last, kinds = len(turns), [turn.kind for turn in turns[-2:]]
        if kinds == ["look", "look"] and self.rng.random() < 0.3:
            return self._turn(self.rng.choice(wordings.COMPARISONS), self._slots(), "follow_up", (last - 1, last))
        # The second follow-up in a row still needs the turn that named the thing.
        sources = (last - 1, last) if kinds[-1] == "follow_up" else (last,)
        return self._turn(self.rng.choice(wordings.FOLLOW_UPS), self._slots(), "follow_up", sources)

    def said(self, turns: Sequence[Turn]) -> Turn:
        thing, number = self.rng.choice(list(self.asked.items()))
        slots = {"a": thing, "asked": turns[number - 1].question, "answer": turns[number - 1].target}
        return self._turn(self.rng.choice(wordings.SAID), slots, "said", (number,))
