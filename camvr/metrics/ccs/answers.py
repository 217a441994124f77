"""Reads the stance of a plain answer: yes, no, a refusal to say, or a mere acknowledgement."""

import re
from enum import Enum

from camvr.metrics.ccs.words import NEGATION, bare, share_a_word, topic, words

_YES = re.compile(
    r"(?:yes|yeah?|yep|yup|sure|correct|true|indeed|definitely|absolutely|certainly|of course|affirmative)\b(?! not)"
    r"|(?:that is (?:right|correct|true)|i (?:think|believe|guess|would say) (?:so|yes)"
    r"|(?:it )?looks? (?:like it\b|that way)"
    r"|(?:it |they |he |she )?(?:appears?|seems?|looks?) (?:so|to be$)"
    r"|(?:probably|mostly|very|a little(?: bit)?|somewhat)$"
    r"|(?:it|he|she|they|there|i) (?:is|are|am|do|does|can|has|have|was|were)(?:$|,| and ))"
    r"|.*,? yes$"
)
_NO = re.compile(
    r"(?:no|nope|nah|none|negative|false|incorrect|not really|not at all|not that i|not any|nothing|nobody|0)\b"
    r"|(?:i )?do not (?:think|believe) so|(?:definitely|absolutely|certainly|probably|of course|i think) not\b"
    r"|(?:it )?does not (?:look like it|appear so|seem so)"
)
_KNOW = (
    r"(?:tell|say|know|determine|answer|be (?:sure|certain|determined)|make (?:it )?out|identify|help|provide|confirm)"
)
_REFUSAL = re.compile(
    rf"\b(?:(?:can|could|do|would) not|unable to|not able to|not possible to|(?:hard|difficult|impossible|no way) to"
    rf"|rather not)(?: really| quite| exactly)? {_KNOW}\b"
    r"|\bnot (?:really |quite |entirely )?(?:sure|certain)\b|\bno (?:idea|clue|comment)\b"
    r"|\bit is not clear (?:if|wh|from)"
    r"|\b(?:unsure|unclear|unknown|uncertain|dunno|idk|who knows|not enough (?:information|detail|context))\b"
    r"|\bnot have enough\b|^(?:maybe|perhaps|possibly|(?:it )?(?:could|might|may) be|n/a|pass|sorry)$"
    r"|^(?:it|that) depends\b"
)
_UNSEEN = re.compile(
    r"\b(?:can|do|could) not (?:really )?see\b|\bnot (?:visible|shown|seen)\b|\bhard to see\b|^(?:no,? )?i can not$"
)
_ACKNOWLEDGEMENT = re.compile(
    r"(?:(?:ok|okay|sure|done|got it|noted|understood|alright|all right|will do|certainly|i see|thanks|thank you) ?)+"
)
_EXCUSE = re.compile(r"\b(?:sorry|unfortunately|afraid|apologi\w+|based|as an)\b")
_PREAMBLE = re.compile(
    r"^(?:(?:well|oh|actually|hmm|um|sorry|answer|the answer is"
    r"|i (?:think|guess|believe)(?= (?:it|he|she|they|there)\b))\b[ ,:]*)+"
)
_AMOUNT = re.compile(r"(?:just |only |i (?:can |only )*see )?(?:\d+|a few|some|many|lots|a lot|several)\b")
_GUESS = re.compile(r".*?\b(?:but|perhaps|maybe|probably|possibly)\b,? (.+)")


class Stance(Enum):
    YES = "yes"
    NO = "no"
    OTHER = "other"  # it says something else, such as "he looks puzzled" to "is he sad"


def acknowledges(answer: str) -> bool:
    return bool(_ACKNOWLEDGEMENT.fullmatch(" ".join(words(answer))))


def committed(answer: str, *, existence: bool = False) -> str:
    """The part of an answer's sentence that is not a refusal to say: empty, or a guess, or all of it.

    "I can't see any" refuses nothing when the question is whether something can be seen.
    """
    answer = bare(answer)
    refusal = _REFUSAL.search(answer) or (None if existence else _UNSEEN.search(answer))
    if not refusal:
        return answer
    if guess := _GUESS.match(answer, refusal.end()):
        return committed(guess[1], existence=existence)
    before = re.match(r"(.+?)(?:,| but\b)", answer[: refusal.start()])  # "white, but hard to tell"
    return before[1] if before and not _EXCUSE.search(before[1]) else ""


def stance(answer: str, about: frozenset[str], *, existence: bool) -> Stance:
    """Of a committed answer to a yes-or-no question with the topic `about`."""
    answer = _PREAMBLE.sub("", answer)
    if _NO.match(answer):
        return Stance.NO
    if _YES.match(answer):
        return Stance.YES
    clause = re.split(r",| but\b", answer)[0]
    said = topic(NEGATION.sub("", clause))
    restates = all(share_a_word(frozenset([word]), about) for word in said)
    if NEGATION.search(clause):
        return Stance.NO if restates or (existence and share_a_word(said, about)) else Stance.OTHER
    if existence and (share_a_word(said, about) or _AMOUNT.match(clause)):
        return Stance.YES
    complete = all(share_a_word(frozenset([word]), said) for word in about)
    return Stance.YES if about and complete else Stance.OTHER
