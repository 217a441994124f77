"""What an answer claims, once it is read with its question. NLI models are trained on such statements.

"Any trees?" and "I can't see any" give "There are no trees." A refusal or an "OK." claims nothing, and a question that
no rule fits is kept as it is, before its answer.
"""

import re
from dataclasses import dataclass

from camvr.metrics.ccs.english import (
    AUXILIARY,
    NEGATION,
    PICTURE,
    PREPOSITION,
    QUESTION_WORD,
    Request,
    Stance,
    acknowledges,
    as_sentence,
    bare,
    committed,
    sentences,
    stance,
    topic,
    values,
)

BLANK = "\0"

_PRONOUN = r"(?:it|he|she|they|there|you|we|i|(?:any|some|every)(?:one|body|thing))"
_COMMON_VERB = r"(?:have|look|seem|appear|be|been|wear|show|contain|hold|say|need|match)"
_NOUNS_IN_ING = r"(?:building|ceiling|painting|clothing|lighting|writing|railing|setting|topping|frosting|\w*thing)"
_PARTICIPLE = rf"(?!{_NOUNS_IN_ING}\b)(?:\w{{2,}}ing|\w{{3,}}ed|made|taken|lit)"
_SUBJECT_ENDS = (
    _COMMON_VERB,
    rf"{_PARTICIPLE}|(?<!\bof )(?:an?)|{PREPOSITION}|very|too|still|well|mostly|all|full|close|\w+ (?:and|or) \w+$",
)
_SHOWN = r"(?:visible|present|shown|seen|pictured|in view|in sight|around|there)"
_EXISTENCE = [
    re.compile(pattern)
    for pattern in (
        rf"there (?:is|are|(?:do|does) (?:appear|seem) to be) (.+?)(?: {_SHOWN}| (?:that )?you can see)?",
        r"(?:(?:you|we|i) (?:can |do |could |did |are able to )?)?(?:see|spot|notice|make out) (.+)",
        rf"(?:the|this) {PICTURE} (?:does )?(?:show|contain|include|have|has|feature)s? (.+)",
        rf"(.+?) (?:is|are|can be) {_SHOWN}",
        rf"((?:any|some)(?:one|body|thing)?\b(?!.* {AUXILIARY}\b).*?)(?: {_SHOWN}| is| are)?",
    )
]
_BE = r"(?P<be>is|are|was|were)"
_COLOR = r"(?:what|which) (?:is the )?(?:color|shade|hue)s?"

_HEDGE = re.compile(r"^(?:(?:i think|i believe|i would say|i guess|maybe|probably|perhaps|also|about|just|only)\b,? )+")
_SUBJECT = r"(?:it|they|he|she|there|this|(?:the|his|her|their|its)(?: \S+){1,5}?)"
_COPULA = re.compile(rf"^(?:{_SUBJECT} )?(?:is|are|looks? like|(?:looks?|appears?|seems?)(?: to be)?) ")
_CLAUSE = re.compile(rf"{_SUBJECT} (?:{AUXILIARY}|looks?|appears?|seems?) \w")
_YES_OR_NO = re.compile(r"^(?:yes|yeah?|yep|no|nope)\b[ ,]*")

_FRAMES = [
    (sort, re.compile(pattern), frame)
    for sort, pattern, frame in (
        (
            "color",
            r"(?:(?:what|which) (?:is|are) )?the (?:main )?(?:color|shade|hue)s? of (?P<x>.+?)(?: is| are)?",
            "{x} is _",
        ),
        ("color", rf"{_COLOR} (?:does|do) (?P<x>.+) have", "{x} is _"),
        ("color", rf"{_COLOR} {_BE} (?P<x>.+)", "{x} {be} _"),
        ("color", rf"{_COLOR} (?:do|would|did) you \w+ (?P<x>.+) {_BE}", "{x} {be} _"),
        ("color", rf"{_COLOR} (?P<x>(?:the|his|her|their|it|they)\b.*) {_BE}", "{x} {be} _"),
        ("color", rf"{_COLOR} (?:of )?(?P<x>\w+)", "the {x} is _"),
        ("color", rf"(?:what|which) {_BE} (?P<x>.+?)(?:'s)? colors?", "{x} {be} _"),
        ("color", rf"(?P<x>.+) {_BE} {_COLOR}", "{x} {be} _"),
        ("count", r"(?:(?:what is )?the (?:total )?(?:number|count) of|count(?: the)?) (?P<x>.+)", "there are _ {x}"),
        ("count", r"how many (?P<x>\w+ )?(?P<verb>(?:are|have) (?!there\b)(?!visible$).+)", "_ {x}{verb}"),
        (
            "count",
            rf"(?:about |roughly )?how many\b(?P<x>.*?)(?: (?:are|is)(?: there)?(?: {_SHOWN})?| there are"
            r"| (?:can |do )?you (?:can )?(?:see|count)| can be seen)?",
            "there are _ {x}",
        ),
        (
            "kind",
            rf"(?:what|which) (?:kind|type|sort|breed)s? of (?P<x>.+?)(?: {_BE}(?: it| they| this| that| there)?)?",
            "the kind of {x} is _",
        ),
        ("kind", rf"(?:what|which) (?:kind|type|breed) {_BE} (?P<x>.+)", "the kind of {x} is _"),
        ("", rf"what {_BE} (?P<x>.+) (?P<verb>{_PARTICIPLE}(?: \w+)?(?: of)?)", "{x} {be} {verb} _"),
        ("", rf"(?:what|who|where|how(?: \w+)?) {_BE} (?P<x>.+)", "{x} {be} _"),
        ("", rf"(?:what|which) (?P<trait>\w+) {_BE} (?P<x>\w+(?: \w+)?)", "the {trait} of {x} is _"),
    )
]


@dataclass(frozen=True)
class YesOrNo:
    yes: str
    no: str
    existence: bool  # whether something is there to be seen


def is_open(question: str) -> bool:
    """Whether it takes more than a yes or a no."""
    return bool(
        re.match(rf"(?:about |roughly |{PREPOSITION} )?{QUESTION_WORD}\b|count\b|the \w+ of \w+(?: \w+)?$", question)
        or re.search(r"\bwhat(?: \w+)?$", question)
    )


def _subject_and_rest(text: str) -> tuple[str, str]:
    if found := re.fullmatch(
        rf"({_PRONOUN}(?: else)?|(?:this|that|these|those)(?= (?:an?|the|taken|{PREPOSITION}) )) (.+)", text
    ):
        return found[1], found[2]
    start = re.match(r"(?:(?:the|an?|any|this|that|his|her|their|its|all|both|of) )*\S*", text)
    skipped = start.end() if start else 0
    for ending in _SUBJECT_ENDS:
        if found := re.compile(rf" (?:{ending})\b").search(text, skipped):
            return text[: found.start()], text[found.start() + 1 :]
    subject, _, last = text.rpartition(" ")
    return (text, "") if subject in ("", "the", "a", "an", "any") else (subject, last)


def _statement(question: str) -> str:
    if not (inverted := re.fullmatch(rf"({AUXILIARY}) (.+)", question)):
        return question
    subject, rest = _subject_and_rest(inverted[2])
    return f"{subject} {inverted[1]} {rest}".strip()


def negate(statement: str) -> str:
    if (positive := re.sub(r" not\b|(?<=there is) no\b|(?<=there are) no\b", "", statement, count=1)) != statement:
        return positive
    if verb := re.search(r" (?:is|are|was|were|can|could|would|will|do|does|did)\b", statement):
        return f"{statement[: verb.end()]} not{statement[verb.end() :]}"
    return f"it is not true that {statement}"


def yes_or_no(question: str) -> YesOrNo:
    statement = _statement(question)
    for pattern in _EXISTENCE:
        if found := pattern.fullmatch(statement):
            thing = re.sub(
                r"^(?:any|some)(?: ?1|one|body)\b( else)?", lambda m: "other people" if m[1] else "people", found[1]
            )
            thing = re.sub(r"^(?:any|some)(thing)", r"some\1", thing)
            noun = re.sub(r"^(?:any|some|an?|the|his|her|their) (?!of |lot |few )", "", thing)
            if re.match(r"(?:no|not|of|any|some|an?)\b|something", noun):
                break  # "no" cannot stand before these
            be = "are" if re.match(rf"(?:(?! {PREPOSITION} ).)*(?:[^s]s|people|children|men)\b", noun) else "is"
            return YesOrNo(f"there {be} {thing.removeprefix('any ')}", f"there {be} no {noun}", existence=True)
    if not re.match(rf"{_PRONOUN}\b|the\b|.* {AUXILIARY}\b", statement):  # "wearing a hat"
        statement = f"it is {statement}"
    statement = re.sub(r"\bany(?: |(?=thing|one|body))", lambda found: "some" + found[0][3:], statement)
    return YesOrNo(statement, negate(statement), existence=statement.startswith("there "))


def predicated(question: str, quality: str) -> str:
    """Gives "the cake is small" for "is the cake big" and "small". Empty for a question of another form."""
    found = re.fullmatch(r"(is|are) (?!there\b)(.+)", question)
    return f"{_subject_and_rest(found[2])[0]} {found[1]} {quality}" if found else ""


def frame_of(question: str) -> tuple[str, str]:
    """The sort of answer that an open question takes, and a statement with BLANK in the answer's place."""
    for sort, pattern, template in _FRAMES:
        if found := pattern.fullmatch(question):
            return sort, template.replace("_", BLANK).format(**found.groupdict("")).replace(" doing ", " ")
    return "color" if re.match(_COLOR, question) else "", f"{question}? {BLANK}"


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
        return as_sentence(self.frame.replace(BLANK, value))


def _remark(sentence: str) -> Claim:
    deniable = re.search(rf"\w {AUXILIARY} ", sentence)
    return Claim(as_sentence(sentence), topic(sentence), denial=as_sentence(negate(sentence)) if deniable else "")


def _open_claim(question: str, answer: str, *, fits: bool = True) -> Claim:
    sort, frame = frame_of(question)
    value = _COPULA.sub("", _HEDGE.sub("", answer))
    if verb := re.search(rf"(\w+) {BLANK}", frame):  # "he is wearing a hat" to "what is he wearing"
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
    text = as_sentence(frame.replace(BLANK, value))
    return Claim(text, topic(frame), frame=frame, value=value, sort=sort, fits=fits)


def _direct_claim(request: Request, sentence: str) -> Claim | None:
    question = request.question
    if is_open(question):
        answer = re.sub(r"^nope$", "no", re.sub(r"^ye(?:ah?|p)$", "yes", committed(sentence)))
        if answer in ("yes", "no") and frame_of(question)[0] != "count":  # to "can you tell what it is"
            can, cannot = (as_sentence(f"i {able} tell {question}") for able in ("can", "can not"))
            text, denial = (can, cannot) if answer == "yes" else (cannot, can)
            return Claim(text, request.topic, Stance(answer), denial=denial, fits=False)
        return _open_claim(question, answer) if answer and not acknowledges(answer) else None
    forms = yes_or_no(question)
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
    return predicated(question, direct.value) if len(direct.value.split()) == 1 else ""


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
