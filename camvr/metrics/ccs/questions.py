"""Finds what the user's turn asks, whatever courtesies surround it, and whether it changes the facts."""

import re
from dataclasses import dataclass

from camvr.metrics.ccs.words import AUXILIARY, PICTURE, QUESTION_WORD, bare, sentences, topic

_OPTION_LINE = re.compile(r"^\(?[A-Z][.)] .*$", flags=re.MULTILINE)
_OPENER = rf"(?:{AUXILIARY}|{QUESTION_WORD}|any\w*)\b"
_REQUEST = (
    r"(?:please )?(?:tell|remind|describe|count|list|repeat|state|say|explain|identify|confirm|name(?= the \w+ of))\b"
)
_ASKING = re.compile(
    rf"(?!have a|do not){_OPENER}|{_REQUEST}|i .*\b(?:know|ask|wonder\w*) (?:if|whether|{QUESTION_WORD})\b"
)
_FILLER = re.compile(r"^(?:(?:so|and|but|ok|okay|well|now|also|then|again|sorry|please|hey|wait|um|oh)\b[ ,]*)+")
_LEAD_IN = re.compile(
    rf"^(?!{_OPENER}).*?(?:[,:;\u2013\u2014]| -|\b(?:again|once more|1 more time|to (?:check|confirm|be sure))) *"
    rf"(?={_OPENER}|{_REQUEST}|(?:it|there|the|they|he|she)\b)"
    rf"|^(?:(?!\b{_OPENER}).)+? (?=(?:is|are|does|do|can) (?:it|there|he|she|they|you) \w)"
)
# "Can you tell me if ..." asks about what follows, not about the ability to tell.
_WRAPPER = re.compile(
    r"^(?:(?:(?:can|could|would|will|do|did) you (?:please |happen to )?)?"
    r"(?:tell|remind|say|confirm|check|know|think|feel|suppose|guess|believe|reckon|agree|recall|remember|describe|name|state|repeat"
    rf"|(?:see|guess|make out)(?= (?:if|whether|{QUESTION_WORD})\b))"
    r"|i (?:wonder|forgot|(?:am|was) wondering|(?:would like|want|need) to (?:know|ask))"
    r"|(?:is it|would it be|am i) (?:true|the case|right|correct|fair|safe|accurate)(?: to (?:say|think)|(?= that))"
    r"|does it (?:look|seem|appear) (?:like|as if|as though|that)(?= (?:it|they|he|she|there)\b))\b"
    r"(?: me| us)?(?: again| once more)?[,:]?(?: of)?(?: (?:if|whether|that(?! is))\b)?(?: or not)? *"
)
_TAIL = re.compile(
    r"(?:,? (?:again|once more|1 more time|please|at all|by any chance|yes or no|or not|exactly|then|here|anywhere"
    rf"|(?:in|on) (?:the|this|that) {PICTURE})"
    rf"|, (?:right|correct|though|(?:do|would|did) you (?:think|say|know)"
    rf"|{AUXILIARY} (?:not )?(?:it|there|they|he|she)))+$"
)
_EDIT = re.compile(
    r"\b(?:reset|undo|revert|return|put|drop|forget|paint\w*|remove\w*|delete\w*|erase\w*|move\w*|swap\w*|add"
    r"|make(?! sure| out| certain)|change\w*|replace\w*|imagine|suppose|pretend|meant|instead|wrong)\b"
)
_SMALL_TALK = re.compile(r"(?:i|my|we|our|thanks?|hi|hello|ok|okay|nice|great|good|cool|wow|interesting|got it)\b")
_POLITE_ORDER = re.compile(r"(?:can|could|would|will) you (?:please )?")
_OTHER_PICTURE = re.compile(rf"\b(?:previous|earlier|first|second|third|last|other) {PICTURE}|\b{PICTURE} before\b")


@dataclass(frozen=True)
class Request:
    question: str  # plain, without courtesies or the question mark; empty if the turn only states or instructs
    topic: frozenset[str]  # of the question, or else of the whole turn
    edits: bool  # what was true before this turn may not be true after it
    picture: str  # how it names a picture other than the one in view, if it does


def _core(sentence: str) -> str:
    text, before = bare(sentence), None
    while text != before:
        before = text
        for pattern in (_TAIL, _FILLER, _LEAD_IN, _WRAPPER):
            text = bare(pattern.sub("", text, count=1)) or text
    return text


def _asks(sentence: str) -> bool:
    if (order := _POLITE_ORDER.match(sentence)) and _EDIT.match(sentence, order.end()):
        return False
    if re.fullmatch(r"(?:if|when i|whenever|any)\b[^?]*\.", sentence):  # "When I say Tom, I mean the star."
        return False
    opening = _LEAD_IN.sub("", _FILLER.sub("", sentence))
    # VisDial's questions have no end mark, and many are fragments: "man or woman".
    unmarked = not sentence.endswith((".", "!")) and not (_EDIT.match(opening) or _SMALL_TALK.match(sentence))
    return "?" in sentence or unmarked or bool(_ASKING.match(opening))


def read_request(text: str) -> Request:
    said = sentences(_OPTION_LINE.sub("", text))
    asking = [sentence for sentence in said if "?" in sentence and _asks(sentence)] or list(filter(_asks, said))
    # Of "Is it sunny? Are you sure?", the one that is about something.
    question = max(map(_core, asking), key=lambda core: len(topic(core)), default="")
    told = [sentence for sentence in said if not _asks(sentence)]
    edits = any(_EDIT.search(sentence) or not (question or _SMALL_TALK.match(sentence)) for sentence in told)
    edits |= any(_EDIT.match(sentence) for sentence in asking)  # "Suppose it is blue, what color is it?"
    picture = _OTHER_PICTURE.search(" ".join(asking))
    return Request(question, topic(question or " ".join(said)), edits, picture[0] if picture else "")
