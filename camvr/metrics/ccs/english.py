"""The English that CCS knows without a model: words, what a turn asks, and the stance of a plain answer."""

import re
import unicodedata
from dataclasses import dataclass
from enum import Enum

AUXILIARY = r"(?:is|are|was|were|am|do|does|did|can|could|would|will|should|might|has|have|had)"
QUESTION_WORD = r"(?:what|which|who|whose|where|when|why|how)"
PREPOSITION = (
    r"(?:in|on|at|by|with|without|near|next|under|over|above|below|behind|beside|from|for|to|into|inside|outside)"
)
PICTURE = r"(?:picture|photo|photograph|image|pic|scene|shot|frame)"
NEGATION = re.compile(r"\b(?:no|not|none|nothing|nobody|never|neither|without)\b")

_MAX_SENTENCE_WORDS = 60  # two of these fit any NLI model's input
_NUMBER_NAMES = "zero one two three four five six seven eight nine ten eleven twelve"
_DIGITS = {name: str(number) for number, name in enumerate(_NUMBER_NAMES.split())}
_IRREGULAR = {"people": "person", "men": "man", "women": "woman", "children": "child", "buses": "bus"}
_SPELLINGS = {
    r"\b(?:can'?t|cannot)\b": "can not",
    r"\bwon't\b": "will not",
    r"\b(is|are|was|were|do|does|did|could|would|should|has|have)n'?t\b": r"\1 not",
    r"\b(it|he|she|that|there|what|who|where|how)'s\b": r"\1 is",
    r"\bi'?m\b": "i am",
    r"'re\b": " are",
    r"\bi'd\b": "i would",
    r"\bcolour": "color",
    r"\bgrey": "gray",
    r"\bno[ -](?:one|1)\b": "nobody",
    r"[*`\"\u201c\u201d]": "",
}
_COLOR = (
    r"(?:black|white|gray|silver|gold|golden|red|orange|yellow|green|blue|purple|violet|pink|brown|tan|beige|cream"
    r"|maroon|burgundy|navy|teal|turquoise|cyan|magenta|mauve|lavender|ivory|khaki|olive|peach|blonde?|bronze)"
)
_VALUES = {
    "color": re.compile(rf"\b{_COLOR}\b(?:(?:,? and |,? or |, | ?[/&-] ?| ){_COLOR}\b)*"),
    "count": re.compile(r"\b\d+\b(?:(?: or | to | ?- ?)\d+\b)?"),
}
_FUNCTION_WORD = re.compile(
    rf"{AUXILIARY}|{QUESTION_WORD}|{PICTURE}|in|on|at|by|with|from|for|to|of|as|about|and|or|but|if|so|than|then"
    r"|a|an|the|this|that|these|those|there|here|it|its|i|me|my|we|you|your|he|him|his|she|her|they|them|their|s"
    r"|be|been|being|any|some|no|not|yes|very|really|just|only|also|too|still|again|now|around|all|many|much|kind|type|breed"
    r"|see|seen|visible|tell|say|looks?|like|seems?|appears?|think|shown?|shows|true|out|taken"
)

# The user's turns.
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

# The answers.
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


def plain(text: str) -> str:
    """Lower case, with contractions spelled out and small numbers in digits."""
    text = " ".join(unicodedata.normalize("NFKC", text).casefold().replace("\u2019", "'").split())
    for pattern, spelling in _SPELLINGS.items():
        text = re.sub(pattern, spelling, text)
    return re.sub(r"[a-z]+", lambda word: _DIGITS.get(word[0], word[0]), text)


def sentences(text: str) -> list[str]:
    """Plain sentences with their end marks. An overlong one is split into several, not cut."""
    found = []
    for sentence in re.split(r"(?<=[.?!])\s+|\s*\n\s*", text):
        tokens = plain(sentence).split()
        found += [" ".join(tokens[at : at + _MAX_SENTENCE_WORDS]) for at in range(0, len(tokens), _MAX_SENTENCE_WORDS)]
    return [sentence for sentence in found if words(sentence)]


def words(text: str) -> list[str]:
    return re.findall(r"\w+", text)


def bare(text: str) -> str:
    return text.strip(" .,;:!?-\u2013\u2014")


def topic(text: str) -> frozenset[str]:
    """The words that say what a plain text is about."""
    return frozenset(word for word in words(text) if not _FUNCTION_WORD.fullmatch(word))


def singular(word: str) -> str:
    return _IRREGULAR.get(word) or re.sub(
        r"(?<=\w\w[^sui])s$|(?<=ch|sh|ss)es$", "", re.sub(r"(?<=\w\w)ies$", "y", word)
    )


def share_a_word(first: frozenset[str], second: frozenset[str]) -> bool:
    """Singular and plural count as one."""
    return not set(map(singular, first)).isdisjoint(map(singular, second))


def values(sort: str, text: str) -> list[str]:
    """The colours or the counts in a plain text. "black and white" is one value, as is "2 or 3"."""
    return _VALUES[sort].findall(text) if sort in _VALUES else []


def as_sentence(text: str) -> str:
    """Written as the sentences that NLI models are trained on."""
    text = " ".join(bare(text).split())
    return f"{text[:1].upper()}{text[1:]}."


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
    """What the user's turn asks, whatever courtesies surround it, and whether it changes the facts.

    An edit that is worded as a question, such as "What if it were blue?", is missed.
    """
    said = sentences(_OPTION_LINE.sub("", text))
    asking = [sentence for sentence in said if "?" in sentence and _asks(sentence)] or list(filter(_asks, said))
    # Of "Is it sunny? Are you sure?", the one that is about something.
    question = max(map(_core, asking), key=lambda core: len(topic(core)), default="")
    told = [sentence for sentence in said if not _asks(sentence)]
    edits = any(_EDIT.search(sentence) or not (question or _SMALL_TALK.match(sentence)) for sentence in told)
    edits |= any(_EDIT.match(sentence) for sentence in asking)  # "Suppose it is blue, what color is it?"
    picture = _OTHER_PICTURE.search(" ".join(asking))
    return Request(question, topic(question or " ".join(said)), edits, picture[0] if picture else "")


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
