"""The course of a dialogue: what each turn does, and which facts hold so far."""

from collections.abc import Sequence
from random import Random

from camvr.data.everyday.facts import Fact, correction, mention, question, statement
from camvr.data.everyday.relations import OPEN_RELATIONS, RELATIONS, Relation
from camvr.data.everyday.small_talk import NEVER_TOLD, acknowledgement, small_talk
from camvr.data.everyday.templates import options
from camvr.data.everyday.values import NAMES, invented, sample_value
from camvr.data.records import Dialogue, Turn
from camvr.errors import InputError

_RELATIVES = options("""
sister|brother|mother|father|son|daughter|aunt|uncle|cousin|boss|neighbour|best friend|colleague|grandma|grandpa|mum|dad
""")
_TRIES = 8  # at a fact that the dialogue does not have yet


class _Chat:
    def __init__(self, rng: Random, words: Sequence[str]) -> None:
        self.rng, self.words = rng, words
        self.turns: list[Turn] = []
        self.facts: list[Fact] = []
        self.unasked: list[Fact] = []
        self.keys: set[tuple[str, str]] = set()
        self.just_stated: list[Fact] = []

    @property
    def number(self) -> int:
        return len(self.turns) + 1

    def _subject(self) -> str:
        rng, chance = self.rng, self.rng.random()
        if chance < 0.6:
            return "I"
        if chance < 0.82:
            return f"my {rng.choice(_RELATIVES)}"
        return rng.choice(NAMES) if chance < 0.93 else invented(rng)

    def _topic(self) -> tuple[Relation, str, str]:
        rng, chance = self.rng, self.rng.random()
        relation, subject = rng.choice(OPEN_RELATIONS if rng.random() < 0.25 else RELATIONS), self._subject()
        # Facts that differ in one part only are the hard ones to tell apart.
        if self.facts and chance < 0.35:
            like = rng.choice(self.facts)
            if chance < 0.1:
                return like.relation, subject, like.variant
            relation, subject = (like.relation, like.subject) if chance < 0.2 else (relation, like.subject)
        if relation in OPEN_RELATIONS:
            return relation, subject, " ".join(rng.choices(self.words, k=rng.choice((1, 1, 2)))).lower()
        return relation, subject, rng.choice(relation.variants or ("",))

    def _new_fact(self) -> Fact | None:
        for _ in range(_TRIES):
            relation, subject, variant = self._topic()
            owner = subject if "{my}" in relation.key or "{i}" in relation.key else ""
            # Open relations have vague questions, so a random key serves only one of them.
            key = (owner, variant if relation in OPEN_RELATIONS else f"{relation.key}/{variant}")
            if key not in self.keys:
                self.keys.add(key)
                value = sample_value(self.rng, self.words, relation.sort)
                self.facts.append(Fact(relation, owner or "I", variant, value, (self.number,)))
                return self.facts[-1]
        return None

    def _state(self) -> Turn:
        facts = [fact for _ in range(1 + (self.rng.random() < 0.18)) if (fact := self._new_fact())]
        if not facts:
            return self._aside()
        self.just_stated = facts
        self.unasked += facts
        return Turn(statement(self.rng, facts), (acknowledgement(self.rng),), kind="fact")

    def _amend(self, fact: Fact, *, keyless: bool) -> Turn:
        old, new = fact.value, sample_value(self.rng, self.words, fact.relation.sort)
        if new == old:
            return self._aside()
        fact.value, fact.sources = new, (self.number - 1, self.number) if keyless else (self.number,)
        if fact not in self.unasked:
            self.unasked.append(fact)
        reply = acknowledgement(self.rng, is_correction=True)
        return Turn(correction(self.rng, fact, old, keyless=keyless), (reply,), kind="amend")

    def _recall(self) -> Turn:
        if self.unasked and self.rng.random() < 0.8:
            fact = self.unasked.pop(self.rng.randrange(len(self.unasked)))
        else:
            fact = self.facts[0] if self.rng.random() < 0.2 else self.rng.choice(self.facts)
        return Turn(question(self.rng, fact), (fact.value,), depends_on=fact.sources, kind="recall")

    def _untold(self) -> Turn:
        if (fact := self._new_fact()) is None:
            return self._aside()
        self.facts.remove(fact)  # its key stays taken, so it is never told
        return Turn(question(self.rng, fact), (NEVER_TOLD,), kind="untold")

    def _aside(self) -> Turn:
        if self.facts and self.rng.random() < 0.4:
            reply = self.rng.choice(("OK.", "I see.", "All right."))
            return Turn(mention(self.rng, self.rng.choice(self.facts)), (reply,), kind="aside")
        remark, reply = small_talk(self.rng, self.rng.choice(self.words))
        return Turn(remark, (reply,), kind="aside")

    def next_turn(self, left: int) -> Turn:
        """`left` counts this turn too. The last turns ask, since a fact stated there would teach nothing."""
        rng, chance = self.rng, self.rng.random()
        if not self.facts:
            return self._state() if chance < 0.85 or left < 3 else self._aside()
        if left <= min(2, len(self.unasked)) or left == 1:
            return self._recall()
        if self.turns[-1].kind == "fact" and len(self.just_stated) == 1 and rng.random() < 0.06:
            return self._amend(self.just_stated[0], keyless=True)
        if chance < 0.14:
            return self._aside()
        if chance > 0.85:
            return self._untold()
        if chance < 0.21:
            return self._amend(rng.choice(self.facts), keyless=False)
        return self._recall() if rng.random() < min(0.12 + 0.17 * len(self.unasked), 0.55) else self._state()


def sample_dialogue(rng: Random, words: Sequence[str], *, turns: int) -> Dialogue:
    """A chat in which facts are stated, corrected and asked for. Random keys and values come from `words`."""
    if turns < 1:
        raise InputError(f"turns must be at least 1, not {turns}.")
    if not words:
        raise InputError("words is empty. Give some words to make keys and values from.")
    chat = _Chat(rng, words)
    for index in range(turns):
        chat.turns.append(chat.next_turn(turns - index))
    return Dialogue("everyday", tuple(chat.turns))
