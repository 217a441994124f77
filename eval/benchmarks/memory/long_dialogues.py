"""Makes the length probe's dialogues. A key is an owner and an attribute, so keys are distinct but share words."""

import math
import random
from collections.abc import Iterator, Sequence
from itertools import cycle, product
from typing import NamedTuple

from camvr.backbones import Exchange
from eval.benchmarks.memory import wording
from eval.benchmarks.memory.values import VALUES

HELD = (1, 5, 20, 50, 100, 200, 400)
ASKED_OF_ONE_STATE = 8

_OWNERS = {
    "dev": "aunt boss cousin coach roommate nephew mentor barista stepson godmother intern tenant classmate penpal "
    "drummer babysitter accomplice assistant brother hairdresser client lodger tutor goalkeeper",
    "test": "uncle manager niece teammate neighbor sister colleague godson stepmother apprentice flatmate editor "
    "grandson supervisor bridesmaid chauffeur guitarist secretary housekeeper student fiancee trainer mother captain",
}
_ATTRIBUTES = {
    "dev": {
        "place": ("birthplace", "holiday destination", "favorite place"),
        "person": ("best friend", "dance partner", "oldest child"),
        "two-word name": ("doctor", "favorite author", "business partner"),
        "food": ("favorite dish", "usual lunch", "birthday meal"),
        "job": ("first job", "current job", "ideal career"),
        "number": ("house number", "lucky number", "high score"),
    },
    "test": {
        "place": ("home town", "next stop", "wedding location"),
        "person": ("twin", "chess opponent", "youngest child"),
        "two-word name": ("attorney", "favorite singer", "emergency contact"),
        "food": ("signature dish", "usual dinner", "comfort food"),
        "job": ("summer job", "former occupation", "future profession"),
        "number": ("badge number", "parking spot", "door code"),
    },
}
_STATEMENTS = {
    "dev": ("My {key} is {value}.", "Just so you know, my {key} is {value}.", "I found out that my {key} is {value}."),
    "test": ("Apparently my {key} is {value}.", "For the record, my {key} is {value}.", "Oh, my {key} is {value}."),
}
_QUESTIONS = {
    "dev": ("{wh} is my {key}?", "Do you remember my {key}?"),
    "test": ("{wh} did I say my {key} is?", "Can you tell me my {key}?", "{wh} was my {key} again?"),
}
_CORRECTIONS = {
    "dev": ("I got that wrong earlier: my {key} is {value}.", "Actually, my {key} is {value}, not {old}."),
    "test": ("Scratch what I said before, my {key} is really {value}.", "Oops, my {key} isn't {old}. It's {value}."),
}


class Fact(NamedTuple):
    key: str
    sort: str
    value: str


class Ask(NamedTuple):
    question: str
    fact: Fact
    stated_at: int  # the turn, counted from 1
    old: str | None = None  # the value that a correction replaced


class Trial(NamedTuple):
    """Turns with given answers. Then each question is asked as the next turn, in a branch of its own."""

    part: str
    number: int
    said: Sequence[Exchange]
    held: int
    stated: Sequence[str]
    asks: Sequence[Ask]


class _Writer:
    def __init__(self, split: str, seed: str) -> None:
        self.split, self.rng = split, random.Random(f"{split} {seed}")
        # A value comes again only once all of its sort have been said.
        self.values = {sort: cycle(self.rng.sample(own, len(own))) for sort, own in VALUES[split].items()}

    def facts(self, count: int) -> list[Fact]:
        attributes = [(sort, name) for sort, names in _ATTRIBUTES[self.split].items() for name in names]
        keys = list(product(_OWNERS[self.split].split(), attributes))
        chosen = self.rng.sample(keys, count)
        return [Fact(f"{owner}'s {name}", sort, next(self.values[sort])) for owner, (sort, name) in chosen]

    def state(self, fact: Fact, old: str | None = None) -> Exchange:
        text = self.rng.choice((_CORRECTIONS if old else _STATEMENTS)[self.split])
        answer = self.rng.choice(wording.ACKNOWLEDGEMENTS[self.split])
        return Exchange(text.format(key=fact.key, value=fact.value, old=old), answer)

    def ask(self, fact: Fact, stated_at: int, old: str | None = None) -> Ask:
        wh = "Who" if fact.sort in ("person", "two-word name") else "What"
        return Ask(self.rng.choice(_QUESTIONS[self.split]).format(wh=wh, key=fact.key), fact, stated_at, old)

    def among_filler(self, facts: dict[int, Fact], turns: int) -> list[Exchange]:
        """`facts` are by turn, counted from 1."""
        filler = wording.SMALL_TALK[self.split]
        return [
            self.state(facts[turn]) if turn in facts else Exchange(*self.rng.choice(filler))
            for turn in range(1, turns + 1)
        ]


def hundred_turns(split: str, questions: int) -> Iterator[Trial]:
    """Turn 1's fact is asked at turn 100, after 20 others. Then the same dialogue, with a correction at turn 51."""
    for number in range(questions):
        writer = _Writer(split, f"hundred {number}")
        facts = writer.facts(21)
        places = [1, *writer.rng.sample([turn for turn in range(2, 100) if turn != 51], 20)]
        said, stated = writer.among_filler(dict(zip(places, facts, strict=True)), 99), [fact.value for fact in facts]
        yield Trial("turn_100", number, said, 21, stated, [writer.ask(facts[0], 1)])
        old, new = facts[0].value, facts[0]._replace(value=next(writer.values[facts[0].sort]))
        corrected = [*said[:50], writer.state(new, old), *said[51:]]
        yield Trial("corrected", number, corrected, 21, [*stated, new.value], [writer.ask(new, 51, old)])


def capacity(split: str, questions: int, sizes: Sequence[int] = HELD) -> Iterator[Trial]:
    """Nothing but facts. Each dialogue grows through the sizes, and is asked from its first fact to its last."""
    for number in range(questions):
        writer = _Writer(split, f"capacity {number}")
        facts = writer.facts(max(HELD))
        said = [writer.state(fact) for fact in facts]
        for held in sorted(sizes):
            count = min(held, ASKED_OF_ONE_STATE)
            if number * count < questions:
                places = [round(index * (held - 1) / max(1, count - 1)) for index in range(count)]
                asker = _Writer(split, f"capacity {number} {held}")  # the same questions, whatever the other sizes
                asks = [asker.ask(facts[place], place + 1) for place in places]
                yield Trial("capacity", number, said[:held], held, [fact.value for fact in facts[:held]], asks)


def thousand_turns(split: str, questions: int) -> Iterator[Trial]:
    """Twenty facts, one every 50 turns from the first, each asked at turn 1,000."""
    for number in range(math.ceil(questions / 20)):
        writer = _Writer(split, f"thousand {number}")
        facts = dict(zip(range(1, 1000, 50), writer.facts(20), strict=True))
        said, asks = writer.among_filler(facts, 999), [writer.ask(fact, turn) for turn, fact in facts.items()]
        yield Trial("turn_1000", number, said, 20, [fact.value for fact in facts.values()], asks)
