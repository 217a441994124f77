"""A fact, and the sentences that state it, correct it, mention it and ask for it."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

from camvr.data.everyday.relations import Relation
from camvr.data.everyday.templates import fill, options, typed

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
