"""Multiple choice: a turn's options, and the one that a reply gives as its answer.

The rules would rather fail a right answer than pass a wrong one, so "Zebras" and "It is a zebra, not a horse" pick
nothing. A verdict that is taken back in unusual words, or for something that is no option, may still pass.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, pairwise, takewhile
from string import ascii_lowercase
from typing import NamedTuple

from camvr.data import Prediction
from camvr.metrics.tokens import NAMED_BY_LETTER, Token, content_tokens, fold, normalize, same_text, words

# How a question lists its options.
_LABEL = re.compile(r"(?<![^\s:?])\**(?:[(\[]([A-Za-z])[)\]][.:]?|([A-Za-z])(?:[):\u3001]|\.(?![A-Za-z]\.)))\**[ \t]*")
_LETTER = re.compile(r"[(\[]?([A-Za-z])[)\].]?")

# What may stand around an option that is stated.
_SENTENCE_END = re.compile(r"[.!?;\n\u061f\u3002\u0964]")
_REASONS = words("because since")
_PAUSE = re.compile(rf"{_SENTENCE_END.pattern}|[,:()\[\]\u2014\u3001]|- | -")
_LEADS_TO_IT = words(
    "is are was were be it's that's there's they're he's she's i'm has have see shows show depicts says say think "
    "believe guess choose chose pick select go looks look seems appears so therefore thus hence = "
    "features contains displays includes wears holds "
    "ist sind est c'est es è é это là adalah هي هو 정답은 답은"
)
_NEUTRAL = words(
    "| ( ) [ ] - option choice letter answer correct right best final my this that it its i they he she there one "
    "is are was do does did can not no isnt doesnt fits matches seems here shown visible side color colour colored "
    "shape shaped picture image photo on in at to of with like most likely probably clearly definitely indeed "
    "actually also both still now just only exactly located made called and or "
    "ein eine der die das un une una um uma el la le con richtig correcta 입니다 है"
)
_ADDS_DETAIL = _REASONS | words("in on at of with as which who so stands sits lies walks runs")
_OTHER_THING = words("and or with like not no isnt almost nearly hardly except unlike similar from")
_MOST_BETWEEN = 4
_SCALES = words("hundred thousand million billion trillion dozen percent k m bn halves thirds quarters fifths tenths")
_UNSETTLING = words("if unless whether than unlike")
_CONTRASTS = words("but however although though yet")
# Without spaces, a word is known to start or end only beside one of these: 猫 is in 熊猫, which is no cat.
_STARTS_WORD = re.compile("(?:[是为為选選个個只隻条條张張种種的在有はが]|选[项择]|答案|คือ|เป็น|ตอบ)$")
_ENDS_WORD = re.compile("[的了吧啊呢]|是?正[确確]|です|だ|ครับ|ค่ะ|คะ")

# What denies an option, or only looks like a mention of one.
_NEGATIONS = words(
    "no not never neither nor cannot isnt arent wasnt werent dont doesnt didnt cant couldnt wouldnt wont shouldnt "
    "doubt wrong incorrect except excluding unlikely eliminate exclude nicht kein keine keinen pas non não niet nie "
    "не нет ні नहीं لا ليس ليست نیست לא değil không bukan tidak 아니다 아닙니다 아니에요"
)
_UNSPACED_NEGATION = re.compile("[不没沒非无無错錯]|ない|ません|ไม่")
_NEGATING_PAIRS = {("anything", "but"), ("other", "than"), ("rule", "out"), ("ruled", "out"), ("instead", "of")}
_NOT_THE_OPTION = {
    *(("no", word) for word in ("doubt", "idea", "way", "clue", "information", "answer")),
    *(("right", word) for word in ("answer", "option", "choice")),
}
_OR = words("or oder ou или 或")
_RETRACTING = _NEGATIONS | words("it it's is that that's this correct right true sure answer wait actually i i'm am so")
_COMPARING = words("< > ≤ ≥ ≠")
_AGREEING = re.compile(r"(?i)\b(?:that|you)(?:['\u2019](?:s|re)| is| are) right\b(?! of)|\ball right\b|, right\?")
_KOREAN_COPULA = re.compile(r"(?<=\w)(?:입니다|이에요|예요)")

# The parts of a longer reply.
_THOUGHT = re.compile(r"(?is)\A.*</think(?:ing)?>|<think(?:ing)?>.*")
_TAGGED = re.compile(r"(?is)<answer>\s*(.*?)\s*</answer>")
_VERDICT = re.compile(r"(?i)(\b(?:answer|correct (?:option|choice))\**(?: is\b:?|:)\**|答案[是为:\uff1a]|정답은)\s*")
_BREAK = re.compile(r"(?i)\n|(?<=[.!?])\s|(?<=[.!?]\*\*)\s|(?<=\u3002)|,? (?=(?:because|since)\b)|, (?=so\b)")
_LISTED = re.compile(r"(?m)^[ \t*-]*(?:Option )?\(?[A-Za-z][.):].*")
_SECOND_THOUGHT = re.compile(r"(?i)^\W*(?:or|but|however)\b|\b(?:wait|actually|correction|second thought|I mean)\b")
_HEDGE = re.compile(r"(?i)\b(?:also|too|either|equally|possibl[ey]|maybe|perhaps|may|might|could|likely|better)\b")


class Option(NamedTuple):
    letters: tuple[str, ...]  # in lower case; several if the question lists it twice
    texts: tuple[str, ...]
    choice: str | None  # as `choices` has it


def _letter(text: str) -> str | None:
    found = _LETTER.fullmatch(fold(text).strip())
    return found[1].lower() if found else None


def _in_order(question: str, labels: Sequence[re.Match[str]]) -> dict[str, str]:
    """The last list that runs from A, since a question may quote an example before its own."""
    runs: list[list[re.Match[str]]] = []
    for label in labels:
        letter = (label[1] or label[2]).lower()
        if letter == "a":
            runs.append([label])
        elif runs and letter == ascii_lowercase[len(runs[-1]) % 26]:
            runs[-1].append(label)
    run = next((run for run in reversed(runs) if len(run) > 1), [])
    ends = [*(label.start() for label in run[1:]), len(question)]
    texts = (question[label.end() : end].split("\n")[0] for label, end in zip(run, ends, strict=False))
    trimmed = (re.sub(r"[,;]? (?:or )?$", "", text).strip() for text in texts)
    return dict(zip(ascii_lowercase, trimmed, strict=False))


@lru_cache(maxsize=2**12)
def _listed(question: str) -> dict[str, str]:
    """Each letter's text, from lines such as "B. zebra", or else from one line."""
    labels = list(_LABEL.finditer(question := fold(question)))
    leading = [label for label in labels if not question[: label.start()].rpartition("\n")[2].strip(" \t-*")]
    return _in_order(question, leading) or _in_order(question, labels)


def _from_choices(row: Prediction, listed: dict[str, str]) -> list[Option]:
    letters = list(map(_letter, row.choices))
    if set(letters) == set(ascii_lowercase[: len(letters)]):
        pairs = zip(map(str, letters), row.choices, strict=True)
        return [Option((letter,), (listed[letter],) if listed.get(letter) else (), choice) for letter, choice in pairs]
    if len(own := _listed("\n".join(row.choices))) == len(row.choices):  # each choice brings its letter
        return [Option((key,), (text,), choice) for (key, text), choice in zip(own.items(), row.choices, strict=True)]
    # Choices are not shown to the model. So their order gives letters only where the file shows that it did.
    by_letter = any(_letter(one) and not any(same_text(one, text) for text in row.choices) for one in row.references)
    if not listed and (by_letter or not row.question):
        listed = dict(zip(ascii_lowercase, row.choices, strict=False))
    options = []
    for place, choice in enumerate(row.choices):
        found = [letter for letter, text in listed.items() if text == choice]
        found = found or [letter for letter, text in listed.items() if same_text(text, choice)]
        if not found and len(listed) == len(row.choices):  # the last option may run on into an instruction
            text = listed[letter := ascii_lowercase[place]]
            found = [letter] * text.startswith(choice)
        options.append(Option(tuple(found), (choice,), choice))
    return options


def read_options(row: Prediction) -> list[Option]:
    """Empty for a turn that is not multiple choice. A choice that is given twice is one option."""
    listed = _listed(row.question)
    if not row.choices:
        options = [Option((letter,), (text,), None) for letter, text in listed.items() if text]
        is_answered = any(_letter(one) in listed or spelled_out(one, options) for one in row.references)
        return options if is_answered else []
    return list(dict.fromkeys(_from_choices(row, listed)))


def is_label(written: str, options: Sequence[Option]) -> bool:
    """A capital that labels an option, unless it is also an option's text in the same case."""
    labels = any(written.lower() in option.letters for option in options)
    return written.isupper() and labels and not any(written in option.texts for option in options)


def spelled_out(text: str, options: Sequence[Option]) -> Option | None:
    """The option of which this is the whole text, the letter, or both."""
    for option in options:
        if text == option.choice:
            return option
    letter, plain = _letter(text), normalize(text)
    for option in () if is_label(text.strip(" ()."), options) else options:
        if any(same_text(text, own) for own in option.texts):
            return option
    for option in options:
        both = (f"{own} {normalize(wording)}" for own in option.letters for wording in option.texts)
        if letter in option.letters or plain in both:
            return option
    return None


# Whether a sentence states the option that it mentions. Words that are not known to leave it so count against it.


def _is_led_to(lead: Sequence[str], known: frozenset[str], *, is_word: bool) -> bool:
    """`lead` runs backwards from the option. A word may be described, or acted on: "is holding a large red"."""
    word = next((word for word in lead if word in _LEADS_TO_IT or word not in known), None)
    if word is None or word in _LEADS_TO_IT or _STARTS_WORD.search("".join(reversed(lead))):
        return True
    between = list(takewhile(lambda word: word not in _LEADS_TO_IT, lead))
    return is_word and len(between) < len(lead) and len(between) <= _MOST_BETWEEN and _OTHER_THING.isdisjoint(between)


def _is_left_so(rest: Sequence[str], known: frozenset[str], *, is_number: bool) -> bool:
    if is_number and rest and rest[0].isalpha():  # what is counted
        return rest[0] not in _SCALES
    # What it is doing is a detail too, as in "a zebra standing in a field". In "a zebra crossing", it is not.
    doing = {word for word in rest if word.endswith("ing") and len(rest) > 1}
    head = takewhile(lambda word: word not in _ADDS_DETAIL | doing, rest)
    return known.issuperset(head) or bool(_ENDS_WORD.match("".join(rest)))


def _is_stated(tokens: Sequence[Token], said: Sequence[str], start: int, end: int, asked: frozenset[str]) -> bool:
    """`said` has "|" for each token of an option, and `asked` holds the question's words, which add nothing."""

    def within(boundary: re.Pattern[str]) -> tuple[list[str], list[str]]:
        lead = takewhile(lambda index: not boundary.search(tokens[index].after), reversed(range(start)))
        rest = takewhile(lambda index: not boundary.search(tokens[index].before), range(end, len(tokens)))
        return [said[index] for index in lead], [said[index] for index in rest]

    lead, rest = within(_SENTENCE_END)
    if {"?", "\u061f"} & set(tokens[end + len(rest) - 1].after) or _UNSETTLING.intersection(lead):
        return False
    if _CONTRASTS.intersection(rest) and tokens[start].text not in ("yes", "no"):
        return False
    (lead, rest), known = within(_PAUSE), _NEUTRAL | asked
    is_number = tokens[end - 1].text[0].isdigit()
    is_word = not is_number and (end - start > 1 or len(tokens[start].text) > 1)
    is_led_to = _is_led_to(lead, known - {"not", "no", "isnt", "doesnt"}, is_word=is_word)
    return is_led_to and _is_left_so(rest, known, is_number=is_number)


# Which options a text mentions, and whether it denies them.


class _Mentions(NamedTuple):
    mentioned: set[Option]
    lettered: set[Option]  # mentioned by their letter
    stated: set[Option]
    is_denied: bool
    is_open: bool  # an "or" stands beside one


class _Mention(NamedTuple):
    option: Option
    start: int
    end: int


def _text_mentions(tokens: Sequence[Token], options: Sequence[Option], taken: set[int]) -> Iterator[_Mention]:
    """Longest first, so that "white bag" does not also count as "bag"."""
    said = [token.text for token in tokens]
    wordings = [([token.text for token in content_tokens(text)], one) for one in options for text in one.texts]
    for wording, option in sorted(wordings, key=lambda pair: -len(pair[0])):
        for start in range(len(said) if wording else 0):
            places = range(start, start + len(wording))
            if said[start : places.stop] != wording or not taken.isdisjoint(places):
                continue
            if len(wording) > 1 or not is_label(tokens[start].written, options):
                taken.update(places)
                yield _Mention(option, start, places.stop)


def _is_sign(token: Token) -> bool:
    return token.text in ("%", "#", "-") or unicodedata.category(token.text[0]) in ("Sm", "Sc", "No")


def _is_changed(tokens: Sequence[Token], start: int, end: int) -> bool:
    """Whether a sign makes something else of these tokens, as of 5 in -5, 5% and 1/5, or of C in C++."""
    last, following = tokens[start - 1] if start else None, tokens[end] if end < len(tokens) else None
    if last and (last.text in _COMPARING or (not last.after and _is_sign(last) and last.text != "=")):
        return True
    is_fraction = tokens[start].text[0].isdigit() and "/" in (last and last.text, following and following.text)
    return is_fraction or bool(following and not following.before and _is_sign(following))


def _is_letter(tokens: Sequence[Token], index: int) -> bool:
    """And not a part of "T-shirt", "vitamin C", "20°C" or "I think"."""
    token, last = tokens[index], tokens[index - 1].text if index else ""
    following = tokens[index + 1].text if index + 1 < len(tokens) else ""
    if (token.after == "-" and len(following) > 1) or (not token.after and following[:1].isdigit()):
        return False
    if (last in NAMED_BY_LETTER and token.before == " ") or last == "°" or (last[:1].isdigit() and not token.before):
        return False
    if token.after == " " and (token.text == "i" or token.written == "a"):
        return following in ("is", "or", "and", "because") or last in ("option", "choice")
    return not (token.text == "a" and token.after == " " and following in ("few", "little"))


def _negates(rest: Sequence[str]) -> bool:
    pairs = set(pairwise(rest))
    return bool(_NEGATIONS.intersection(rest) or pairs & _NEGATING_PAIRS or _UNSPACED_NEGATION.search("".join(rest)))


def _is_denied(tokens: Sequence[Token], mentions: Sequence[_Mention], taken: set[int]) -> bool:
    """By a negation anywhere but in a reason that follows, as in "B, because it has no mane"."""
    named = {" ".join(token.text for token in tokens[start:end]) for _, start, end in mentions}
    if named == {"no"}:  # "No, it is not." agrees
        return False
    clause_of = list(accumulate(bool(_SENTENCE_END.search(one.before)) or one.text in _REASONS for one in tokens))
    clauses: dict[int, list[str]] = {}
    for index, token in enumerate(tokens):
        clauses.setdefault(clause_of[index], []).append("|" if index in taken else token.text)
    last = max(clause_of[mention.start] for mention in mentions)
    return any(
        _negates(rest) and (clause <= last or named == {"yes"} or _RETRACTING.issuperset(rest))
        for clause, rest in clauses.items()
    )


def _is_retraction(text: str) -> bool:
    """As "No, that's wrong"."""
    said = [token.text for token in content_tokens(text)]
    return _negates(said) and _RETRACTING.issuperset(said)


def _read_mentions(text: str, options: Sequence[Option], question: str) -> _Mentions:
    tokens = content_tokens(_KOREAN_COPULA.sub(" 입니다", _AGREEING.sub("", text)))
    said = [token.text for token in tokens]
    pairs = enumerate(pairwise(said))
    taken = {index for index, pair in pairs if pair in _NOT_THE_OPTION and tokens[index].after == " "}
    taken -= {index for index in taken for one in options if " ".join(said[index : index + 2]) in one.texts}
    taken |= {index + 1 for index in taken}
    mentions = list(_text_mentions(tokens, options, taken))
    letters = {letter: option for option in options for letter in option.letters}
    for index, word in enumerate(said):
        if word in letters and index not in taken and _is_letter(tokens, index):
            mentions.append(_Mention(letters[word], index, index + 1))
    mentions = [mention for mention in mentions if not _is_changed(tokens, mention.start, mention.end)]
    masked = ["|" if index in taken else word for index, word in enumerate(said)]
    asked = frozenset(token.text for token in content_tokens(question))
    is_open = any(_OR.intersection(said[max(start - 1, 0) : start] + said[end : end + 1]) for _, start, end in mentions)
    return _Mentions(
        mentioned={option for option, _, _ in mentions},
        lettered={option for option, start, _ in mentions if start not in taken},
        stated={option for option, start, end in mentions if _is_stated(tokens, masked, start, end, asked)},
        is_denied=bool(mentions) and _is_denied(tokens, mentions, taken),
        is_open=is_open,
    )


def _named_option(text: str, options: Sequence[Option], question: str) -> Option | None:
    """None if it mentions several, or does not state the one, or offers something else with an "or"."""
    found = _read_mentions(text, options, question)
    is_settled = len(found.mentioned) == 1 and not (found.is_denied or found.is_open)
    return next(iter(found.stated), None) if is_settled else None


# The one verdict of a reply that also reasons or explains.


def final_words(reply: str) -> str:
    """Without the thinking that a model marks as such."""
    return _TAGGED.sub(r"\nAnswer: \1\n", _THOUGHT.sub("", reply)).strip()


def _sentences(text: str) -> list[str]:
    """Without a walk through the options that comes before a verdict."""
    text = _VERDICT.sub(r"\1 ", text)
    if verdict := _VERDICT.search(text):
        start = text.rfind("\n", 0, verdict.start()) + 1
        lead, count = _LISTED.subn("", text[:start])
        text = lead + text[start:] if count > 1 else text
    return [sentence for sentence in map(str.strip, _BREAK.split(text)) if sentence]


def _contradicts(sentence: str, option: Option, options: Sequence[Option], question: str, *, is_later: bool) -> bool:
    found = _read_mentions(sentence, options, question)
    if found.is_denied and found.mentioned == {option}:
        return True
    is_ruled_out = found.is_denied and (len(found.mentioned) == 1 or found.is_open)  # "not a horse or a goat"
    if found.stated - {option} and not is_ruled_out:
        return True
    if not is_later:
        return False
    is_offered = found.lettered - {option} or (found.mentioned - {option} and _HEDGE.search(sentence))
    return bool((is_offered and not found.is_denied) or _SECOND_THOUGHT.search(sentence) or _is_retraction(sentence))


def _declared(text: str, options: Sequence[Option], question: str) -> Option | None:
    """By "The answer is", or else by the first sentence. The others may mention any option, but not offer it."""
    sentences = _sentences(text)
    places = [place for place, sentence in enumerate(sentences) if _VERDICT.search(sentence)] or [0]
    verdicts = {_named_option(one, options, question) for place, one in enumerate(sentences) if place in places}
    if len(verdicts) != 1 or (option := verdicts.pop()) is None:
        return None
    if any(text.lower() == "yes" for text in option.texts):  # any negation after it may take it back
        return None
    others = ((one, place > places[0]) for place, one in enumerate(sentences) if place not in places)
    return (
        None if any(_contradicts(one, option, options, question, is_later=later) for one, later in others) else option
    )


def picked_option(reply: str, options: Sequence[Option], question: str) -> Option | None:
    text = final_words(reply)
    return spelled_out(text, options) or _named_option(text, options, question) or _declared(text, options, question)
