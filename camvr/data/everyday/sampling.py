"""Draws a dialogue in which facts with random values are stated, corrected and asked for."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

from camvr.data.everyday.relations import (
    NAMES,
    OPEN_RELATIONS,
    RELATIONS,
    Relation,
    fill,
    invented,
    options,
    sample_value,
    typed,
)
from camvr.data.formats.dialogues import Dialogue, Turn
from camvr.plumbing.errors import InputError

NEVER_TOLD = "I don't know. You haven't told me that."

_ACKNOWLEDGEMENTS = options("Thanks for telling me. I'll remember that. | Thanks for telling me. I'll keep it in mind.")
_CORRECTED = options("Thanks for the update. I'll go by that from now on.")

_TRIES = 8  # at a fact that the dialogue does not have yet
# Holds a value's place until the casing is done, so that the value stays exactly as it will be asked for.
_VALUE = "\0"
_SPEAKER = {"i": "I", "me": "me", "my": "my", "am": "am", "do": "do", "have": "have", "s": "", "es": ""}
_OTHER = {"am": "is", "do": "does", "have": "has", "s": "s", "es": "es"}

_LEADS = options("""
by the way, | just so you know, | [please /]remember that | for the record, | oh, and | fun fact: | note that | FYI,
before I forget, | [hi/hello/hey][!/,] | guess what? | one more thing: | I should mention that | keep this in mind:
here is something to remember. | also, | so | you might like to know that | I have some news. | actually, | okay, so
""")
_TAILS = options("""
. [please /]remember that. | . don't forget. | , by the way. | , you know. | . I'll ask you later. | , if that helps.
. got it? | . make a note of it. | , believe it or not. | ! | . just saying. | . thanks! | . can you remember that?
""")
_JOINS = (". ", ". ", ". also, ", " and ", ", and ", "; ", ", while ", ". oh, and ")
_CORRECTIONS = options("""
actually, | correction: | sorry, I got that wrong. | I made a mistake earlier: | update: | scratch what I said before.
wait, no, | things have changed. | I misspoke. | let me fix something: | oops, | on second thought,
""")
_AMENDMENTS = options("""
{key} is [now/actually/really] {v} | [change/update/correct] {key} to {v} | {key} should be {v}[/ instead]
I was wrong about {key}. it's {v} | {key} has changed to {v} | {key} is {v}, not {old} | {key} isn't {old}, it's {v}
""")
_KEYLESS = options("""
[sorry/oops/no], I meant {v} | [no wait/actually/hang on], [make that/it's] {v} | I mean {v} | correction: {v}
that was a typo. it should be {v} | not {old}, {v} | sorry, {v}, not {old} | scratch that, it is {v}
""")
_REQUESTS = options("""
[what is/what's/what was] {key}? | [what is/what's] {key}? | [tell me/give me/repeat/state/recall] {key}[/, please].
remind me [of {key}/what {key} is]. | [do/can] you [remember/recall] {key}? | what did I [say/tell you] {key} was?
I forgot {key}. what was it? | [and /]{key}? | [can/could] you tell me {key}?
""")
_QUESTION_LEADS = options("""
quick question: | remind me, | so, | now, | tell me, | I forget, | let's test your memory. | going back a bit, | and
sorry, | do you remember? | hey, | from what I told you, | one more thing: | OK,
""")
_QUESTION_TAILS = options("""
, again? | , do you remember? | , please? | ? I forgot. | ? just the answer. | ? answer briefly. | ? I told you earlier.
""")
_MENTIONS = options("""
I was just thinking about {key}. | we can talk about {key} later. | someone asked me about {key} today.
I should write down {key} somewhere. | don't tell anyone {key}. | {key} is hard to remember, isn't it?
I like the sound of {v}. | funny, I saw {v} in the news. | {v} came up in a crossword. | I keep mistyping {v}.
""")

_RELATIVES = options("""
sister|brother|mother|father|son|daughter|aunt|uncle|cousin|boss|neighbour|best friend|colleague|grandma|grandpa|mum|dad
""")
# Remarks that state nothing to remember, and short replies.
_SMALL_TALK = options("""
[hi/hello/hey/good morning/good evening][/ there][./!] > [Hello!/Hi!/Hi there.]
how are you[/ today/ doing]? > [Fine, thanks./Very well, thank you.] | are you [still there/with me/listening]? > Yes.
[thanks/thank you/cheers][/ a lot/, that helps/ for listening][./!] > [You're welcome./Any time./My pleasure.]
[it's/it has been] [raining/so hot/freezing/windy/lovely] [today/all week/outside]. > [I see./Is that so?]
[I'm/I feel] [a bit/so/really] [tired/bored/hungry/sleepy/stressed]. > [Maybe take a break./Sorry to hear that.]
[give me a second/hold on/one moment/be right back][./, the phone is ringing./, someone is at the door.] > [Sure./OK.]
[I'm back/sorry about that/where were we]. > [Welcome back./No problem.] | [haha/wow/hmm/nice/cool/right]. > [OK./Yes.]
let's [change the subject/move on/keep going/talk about something else]. > [Sure./All right.]
can I ask you [something/a question/a few things]? > [Of course./Go ahead.] | you have a good memory. > Thank you.
what a [long/busy/strange/quiet] [day/week/morning][./!] > [It sounds like it./I see.]
[time flies/never mind/that's life/so far so good/no rush]. > [Indeed./OK.]
I [should/ought to/might] [go for a walk/tidy up/get some sleep/stretch my legs] [soon/later]. > Good idea.
I wonder [why/whether] [people/they] [still /]talk about {word}. > [Hard to say./Good question.]
[the word/the term] {word} [sounds funny/is hard to spell/keeps coming up]. > [It does./I see.]
let's not get into {word} [now/today]. > [All right./OK.] | have you ever heard of {word}? > [I have./I think so.]
""")


def acknowledgement(rng: Random, *, is_correction: bool = False) -> str:
    return rng.choice(_CORRECTED if is_correction else _ACKNOWLEDGEMENTS)


def small_talk(rng: Random, word: str) -> tuple[str, str]:
    remark, reply = rng.choice(_SMALL_TALK).split(" > ")
    return typed(rng, fill(rng, remark, {"word": word})), fill(rng, reply, {})


@dataclass
class Fact:
    relation: Relation
    subject: str  # "I", or another person
    variant: str
    value: str
    sources: tuple[int, ...]  # the turns that gave the current value

    def say(self, rng: Random, template: str, old: str = "") -> str:
        who = self.subject
        slots = _SPEAKER if who == "I" else _OTHER | {"i": who, "me": who, "my": f"{who}'s"}
        slots = slots | {"x": self.variant, "v": _VALUE, "old": old}
        text = fill(rng, template.replace("{key}", self.relation.key), slots)
        return text.replace("I am ", "I'm ") if rng.random() < 0.4 else text


def _finish(rng: Random, text: str, facts: Sequence[Fact]) -> str:
    text = typed(rng, text)
    for fact in facts:
        text = text.replace(_VALUE, fact.value, 1)
    return text


def _clause(rng: Random, fact: Fact) -> str:
    return fact.say(rng, "{key} is {v}" if rng.random() < 0.12 else rng.choice(fact.relation.statements))


def statement(rng: Random, facts: Sequence[Fact]) -> str:
    lead = f"{rng.choice(_LEADS)} " if rng.random() < 0.3 else ""
    tail = rng.choice(_TAILS) if rng.random() < 0.18 else "."
    body = rng.choice(_JOINS).join(_clause(rng, fact) for fact in facts)
    return _finish(rng, fill(rng, lead, {}) + body + fill(rng, tail, {}), facts)


def correction(rng: Random, fact: Fact, old: str, *, keyless: bool) -> str:
    if keyless:
        text = fact.say(rng, rng.choice(_KEYLESS), old)
    elif rng.random() < 0.55:
        text = f"{rng.choice(_CORRECTIONS)} {_clause(rng, fact)}"
    else:
        lead = f"{rng.choice(_CORRECTIONS)} " if rng.random() < 0.4 else ""
        text = lead + fact.say(rng, rng.choice(_AMENDMENTS), old)
    return _finish(rng, f"{text}.", [fact])


def question(rng: Random, fact: Fact) -> str:
    if rng.random() < 0.3:
        template = rng.choice(_REQUESTS)
    else:
        template = rng.choice(fact.relation.questions) + (rng.choice(_QUESTION_TAILS) if rng.random() < 0.15 else "?")
    lead = f"{rng.choice(_QUESTION_LEADS)} " if rng.random() < 0.2 else ""
    return typed(rng, lead + fact.say(rng, template))


def mention(rng: Random, fact: Fact) -> str:
    """A remark with the fact's key or value that states nothing."""
    return _finish(rng, fact.say(rng, rng.choice(_MENTIONS)), [fact])


class _Chat:
    """The course of a dialogue: what each turn does, and which facts hold so far."""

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
