"""Puts steps and answers into English."""

import re
from collections.abc import Callable, Sequence
from random import Random

from camvr.data.mtif.full.language.questions import FRAMES, QUESTIONS
from camvr.data.mtif.full.language.statements import STATEMENTS
from camvr.data.mtif.full.program import Line, Reference, Step

HELD_OUT_WORDINGS = 2
NUMBERS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight")

_WORDINGS = STATEMENTS | QUESTIONS | FRAMES
_RELATIONS = {
    "left": "to the left of",
    "right": "to the right of",
    "above": "higher up than",
    "below": "lower down than",
}
_SCOPES = {"color": "for a color", "yes_no": "a yes-or-no question", "count": "for a count"}
_TERMS = {"ask_relation": _RELATIONS, "rule_before": _SCOPES, "rule_after": _SCOPES}
_OF_IT = re.compile(r"the (color|shape|grid position) of it\b")
_OTHER_SPELLINGS = {
    **{str(number): word for number, word in enumerate(NUMBERS)},
    "gray": "grey",
    "center": "middle",
    "top center": "top middle",
    "bottom center": "bottom middle",
    "middle left": "center left",
    "middle right": "center right",
}
# COCO's categories that are not a singular count noun, and its irregular plurals.
_SINGULARS = {"skis": "pair of skis", "scissors": "pair of scissors", "broccoli": "piece of broccoli"}
_PLURALS = {"person": "people", "sheep": "sheep", "knife": "knives", "mouse": "mice"}


def spellings(answer: str) -> tuple[str, ...]:
    return (answer, _OTHER_SPELLINGS[answer]) if answer in _OTHER_SPELLINGS else (answer,)


def plural(noun: str) -> str:
    if noun in _SINGULARS:
        return _SINGULARS[noun].replace(" of ", "s of ")
    if noun.endswith("y") and noun[-2:-1] not in "aeiou":
        return f"{noun[:-1]}ies"
    return _PLURALS.get(noun) or noun + ("es" if noun.endswith(("s", "x", "ch", "sh")) else "s")


def _listed(parts: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(parts[:-1]), *parts[-1:])))


def _noun_phrase(reference: Reference, op: str) -> str:
    noun = _SINGULARS.get(reference.get("noun", ""), reference.get("noun", "object"))
    described = f"{reference['color']} {noun}" if "color" in reference else noun
    if op == "select":
        return f"every {described}"
    if op in ("keep", "drop", "ask_count"):
        region = reference.get("region", "").replace("half", "half of the picture")
        return f"in the {region}" if region else reference.get("color") or plural(reference["noun"])
    if "cell" in reference:
        return f"the object at the {reference['cell']}"
    if "side" in reference:
        return f"the {reference['side']}most {noun}"
    if "selected" in reference:
        return "the selected object"
    return reference.get("name") or reference.get("pronoun") or f"the {described}"


def _sentence(step: Step, wording: Callable[[str], str]) -> str:
    objects = [_noun_phrase(reference, step.op) for reference in step.objects]
    values = list(step.values)
    if step.op in _TERMS:
        values[0] = _TERMS[step.op][values[0]]
    elif step.op == "remark" and step.sort == "word":
        values = [f'"{value}"' for value in values]
    elif step.op == "remark" and step.sort == "thing":
        values = [f"the {value}" for value in values]
    slots = dict(zip("ab", objects, strict=False), all=_listed(objects or values))
    if values:
        slots.update(key=values[0], value=values[-1])
    key = f"{step.op} {step.sort}"
    text = _OF_IT.sub(r"its \1", wording(key if key in _WORDINGS else step.op).format_map(slots))
    return f"{wording(step.about)} {text}" if step.about else text[0].upper() + text[1:]


def say(line: Line, rng: Random, held_out: bool) -> str:
    used: list[str] = []

    def wording(key: str) -> str:
        allowed = _WORDINGS[key][-HELD_OUT_WORDINGS:] if held_out else _WORDINGS[key][:-HELD_OUT_WORDINGS]
        used.append(rng.choice([text for text in allowed if text not in used] or allowed))
        return used[-1]

    return " ".join(_sentence(step, wording) for step in line)
