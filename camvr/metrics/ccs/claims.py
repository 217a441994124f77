"""What an answer claims, once it is read with its question."""

import re
from dataclasses import dataclass

from camvr.metrics.ccs import clauses
from camvr.metrics.ccs.answers import Stance, acknowledges, committed, stance
from camvr.metrics.ccs.questions import Request
from camvr.metrics.ccs.words import AUXILIARY, NEGATION, as_sentence, bare, sentences, topic, values

_HEDGE = re.compile(r"^(?:(?:i think|i believe|i would say|i guess|maybe|probably|perhaps|also|about|just|only)\b,? )+")
_SUBJECT = r"(?:it|they|he|she|there|this|(?:the|his|her|their|its)(?: \S+){1,5}?)"
_COPULA = re.compile(rf"^(?:{_SUBJECT} )?(?:is|are|looks? like|(?:looks?|appears?|seems?)(?: to be)?) ")
_CLAUSE = re.compile(rf"{_SUBJECT} (?:{AUXILIARY}|looks?|appears?|seems?) \w")
_YES_OR_NO = re.compile(r"^(?:yes|yeah?|yep|no|nope)\b[ ,]*")


@dataclass(frozen=True)
class Claim:
    text: str  # a sentence
    topic: frozenset[str]  # what it is about, without the value that it gives
    stance: Stance = Stance.OTHER
    denial: str = ""  # the sentence for the opposite answer, where there is one opposite
    frame: str = ""  # otherwise the statement with a blank, for other answers to fill
    value: str = ""  # what fills the blank here
    sort: str = ""  # of the value: "color", "count", "kind", or unknown
    fits: bool = True  # it has the form that the question calls for

    @property
    def words(self) -> frozenset[str]:
        return self.topic | topic(self.value) if self.fits and not self.sort else self.topic

    @property
    def negative(self) -> bool:
        return bool(NEGATION.search(self.text.lower()))

    def answered(self, value: str) -> str:
        return as_sentence(self.frame.replace(clauses.BLANK, value))


def _remark(sentence: str) -> Claim:
    deniable = re.search(rf"\w {AUXILIARY} ", sentence)
    return Claim(
        as_sentence(sentence), topic(sentence), denial=as_sentence(clauses.negate(sentence)) if deniable else ""
    )


def _open_claim(question: str, answer: str, *, fits: bool = True) -> Claim:
    sort, frame = clauses.frame(question)
    value = _COPULA.sub("", _HEDGE.sub("", answer))
    if verb := re.search(rf"(\w+) {clauses.BLANK}", frame):  # "he is wearing a hat" to "what is he wearing"
        value = value.removeprefix(f"{verb[1]} ")
    if sort == "count":
        value = re.sub(r"^(?:none|no|nobody)\b", "0", value)
    found = values(sort, value)
    if found:
        value = found[0] if sort == "count" else " and ".join(dict.fromkeys(found))
    elif sort == "color" or (
        sort == "count" and not re.search(r"\b(?:few|many|several|lots?|couple|dozens?)\b", value)
    ):
        fits = False
    fits &= bool(found) or not _YES_OR_NO.fullmatch(answer)
    text = as_sentence(frame.replace(clauses.BLANK, value))
    return Claim(text, topic(frame), frame=frame, value=value, sort=sort, fits=fits)


def _direct_claim(request: Request, sentence: str) -> Claim | None:
    question = request.question
    if clauses.is_open(question):
        answer = re.sub(r"^nope$", "no", re.sub(r"^ye(?:ah?|p)$", "yes", committed(sentence)))
        if answer in ("yes", "no") and clauses.frame(question)[0] != "count":  # to "can you tell what it is"
            can, cannot = (as_sentence(f"i {able} tell {question}") for able in ("can", "can not"))
            text, denial = (can, cannot) if answer == "yes" else (cannot, can)
            return Claim(text, request.topic, Stance(answer), denial=denial, fits=False)
        return _open_claim(question, answer) if answer and not acknowledges(answer) else None
    forms = clauses.yes_or_no(question)
    if not (answer := committed(sentence, existence=forms.existence)):
        return None
    taken = stance(answer, request.topic, existence=forms.existence)
    offers_choice = " or " in question and not forms.existence
    if taken is Stance.OTHER or (offers_choice and not _YES_OR_NO.match(answer)):
        if acknowledges(answer):
            return None
        return _open_claim(question, answer, fits=offers_choice and not topic(answer).isdisjoint(request.topic))
    text, denial = (forms.yes, forms.no) if taken is Stance.YES else (forms.no, forms.yes)
    return Claim(as_sentence(text), topic(text), taken, denial=as_sentence(denial))


@dataclass(frozen=True)
class Reading:
    direct: Claim | None  # the answer to the question; None for a refusal, silence, or a turn that asks nothing
    remarks: tuple[Claim, ...]  # whatever else is said

    @property
    def claims(self) -> tuple[Claim, ...]:
        return (self.direct, *self.remarks) if self.direct else self.remarks


def _aside(question: str, direct: Claim, sentence: str) -> str:
    """What the answering sentence also says by itself, as "it is cloudy" in "no, it is cloudy"."""
    sentence = _YES_OR_NO.sub("", sentence)
    if not direct.frame:
        return sentence if _CLAUSE.match(sentence) and not topic(sentence) <= direct.topic else ""
    if not direct.frame.startswith(f"{question}?"):  # the direct claim is a statement already
        return ""
    if _CLAUSE.match(sentence) or not direct.topic:  # "describe the image" is about nothing in particular
        return sentence
    return clauses.predicated(question, direct.value) if len(direct.value.split()) == 1 else ""


def read_answer(request: Request, answer: str) -> Reading:
    direct, remarks = None, []
    for sentence in map(bare, sentences(answer)):
        if request.question and not direct and (direct := _direct_claim(request, sentence)):
            sentence = _aside(request.question, direct, sentence)
        if (said := committed(sentence)) and topic(said) and not acknowledges(said):
            remarks.append(_remark(said))
    return Reading(direct, tuple(dict.fromkeys(remarks)))


def read_caption(caption: str) -> tuple[Claim, ...]:
    return tuple(Claim(as_sentence(sentence), topic(sentence)) for sentence in sentences(caption))
