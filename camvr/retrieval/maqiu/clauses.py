"""Reads a round of English as what the picture has and what it lacks.

An encoder takes "no dogs" to be about dogs. So denials are found here, by their cues and scopes as in NegEx, and the
encoder is given the things themselves. The cues come first: the words that affirm, deny or withdraw a thing.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from camvr.plumbing.errors import InputError

WANTED, WITHDRAWN, UNWANTED = 1, 0, -1
MAX_CLAUSES = 32

_PHRASE_WORDS = 6  # more wanted words than this are a description, which stays in one piece
_CAPTION_WORDS = 4
_LIST_ITEMS = 8
_LOOK_BACK, _SHORT = 30, 300  # the rounds that a correction can reach, and their characters


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE)


def _any_of(words: str) -> str:
    """Of the items between spaced bars or line breaks, the longest that fits."""
    items = sorted((item.strip() for item in re.split(r" \| |\n", words) if item.strip()), key=len, reverse=True)
    return rf"(?<![\w'-])(?:{'|'.join(items)})(?![\w'-])"


# These say nothing of what a picture shows, where they open or close a clause.
_FILLERS = """
a an the any some one ones single it its it's this that that's these those there there's theres here they them they're
he she i i'm i'd i've im we you me my your us is are was were be been being am do does did can could should would will
must shall may might has have had having got gets get want wants wanted need needs like see sees seen seeing saw spot
spotted notice noticed find found make made out look looks looking show shows showing shown contain contains containing
include includes including included feature features featuring appear appears add put keep give bring search filter
remember remembered recall think thought believe guess realized realised checked said say says meant mean tell told
answered hit typed typo misspoke spoke lied wish supposed ought trying afraid turns
photo photos photograph picture pictures pic pics image images shot shots frame scene results result
in of with at on to for from as by about and or nor but so also too just only even still again then now though either
after earlier before already soon yet anymore longer long ever more much such other else same all lots lot plus few
several least kind sort part which where what how if when way time second fact doubt chance
anywhere somewhere anything something everything anyone stuff sight view visible present around nearby whatsoever
background foreground back really actually definitely certainly clearly surely sure indeed probably totally absolutely
pretty quite fairly sadly unfortunately honestly accident accidentally correction mistake bad apologies
please pls plz thanks thank sorry oops whoops oh ah uh huh um erm ugh hmm hey lol ok okay well wait
yes yeah yep yup right correct yea 0 n naw negative uh-uh uh-huh last previous instead mine into narrow couple very
thing answer clicked mentioned come hang despite why getting
"""
FILLERS = frozenset(_FILLERS.split())
WORD = re.compile(r"\w[\w'-]*")

_NOT = r"(?:not|\w+n't|isnt|arent|wasnt|werent|dont|doesnt|didnt|cant|shouldnt|aint|cannot|never)"
_HEDGE = r"\W*(?:(?:definitely|certainly|absolutely|probably|of course|sadly|um+|hm+|uh+|oh|well|actually)\W+)*"
_YES = """
yes+ | yeah? | yep | yup | ya | yah | y | sure | correct | right | true | indeed | definitely | absolutely | certainly
of course | affirmative | uh[ -]huh | mhm | you bet | for sure | totally | exactly | i think so | probably | ok | okay
"""
_NO = f"""
no+ | nope | nah | naw | n | none | negative | false | wrong | zero | 0 | nothing | neither | nada | zilch | uh[ -]uh
hardly | i doubt it | doubt it | {_NOT}
"""
_UNSURE = """
not sure | unsure | not certain | dunno | idk | no idea | no clue | hard to (?:tell|say) | does(?:n'?t| not) matter
(?:don'?t|do not) (?:know|mind|care|(?:remember|recall)(?! (?:any|an?|seeing|there) ))
(?:can'?t|cannot|can not) (?:tell|say|remember|recall) | never ?mind | either way | (?:is|are) (?:fine|ok|okay|allowed)
scratch (?:that|the) | forget(?! me not)(?: about)? | disregard | undo | take (?:that|it) back | take back
(?:was|got it|got that) wrong(?: about)? | mistaken(?: about)? | misremembered | changed? my mind(?: about)?
ignore (?:that|what|my)
"""
# "No parking" is what a sign says, and "no other people" leaves some.
_DENIAL = f"""
(?<!\\ba )no(?! (?:parking|entry|smoking|standing|stopping|turn|doubt|other|(?:more|less|fewer) than)|[.]? ?[0-9])
{_NOT}(?! (?:only|enter|walk|disturb|far|stop|help|wait|let)\\b)
without | w/o | none | nothing | neither | zero | nowhere | minus | except | excluding | sans | lacks? | lacking
instead of | rather than | in place of | other than | (?:free|devoid|clear|empty|rid) of | hardly any | absent
missing(?! one)
gone | nope | nah | too many | too much | fewer(?! than)
"""
_ORDER = """
remove | exclude | omit | avoid | drop(?! of) | skip | ditch | lose | hide | delete | erase | eliminate | discard
ignore | nix | scrap | (?:leave|rule|filter|take|cut|throw|weed|toss|count|cross) (?:out|away|off) | stop showing
enough
"""
_ASSERTS = r"""
there (?:\w+ )?(?:is|are|was|were) | there'?s | it (?:\w+ )?(?:is|has|does|did|was) | it'?s | i (?:do|can|did|see)
they are | they'?re | yes | yeah | yep
"""

NOT = _pattern(_NOT)
YES, NO = _pattern(_HEDGE + _any_of(_YES)), _pattern(_HEDGE + _any_of(_NO))
MAYBE = _pattern(r"\W*(?:maybe|perhaps|possibly)\W*$")
UNSURE, DENIAL, ASSERTS = (_pattern(_any_of(words)) for words in (_UNSURE, _DENIAL, _ASSERTS))
# These deny only as orders, with a thing after them: "a man removing his hat" and "a ditch" do not.
ORDER = _pattern(rf"(?<!\ba )(?<!\bthe ){_any_of(_ORDER)}(?! (?:food|metal|paper|pizza)\b)(?=\s+\w)")
CANCELLED = frozenset({"without", "missing", "absent", "gone", "lack", "rid of"})  # by a "not" just before them

_NAMED = r"[\w ]{1,40}?"
_MOVES = "(?:leave|rule|filter|take|cut|throw|keep)"
_REWORDINGS = {
    "\u2019": "'",
    r"(?:^|(?<=[.?!]))\s*(?:q|a|question|answer|user|system|assistant|me):": " ",
    r"^(\W*(?:no|nope|nah)) (?=(?:i|wait|sorry|actually|an?|the|there|it)\b)": r"\1, ",
    rf"\b(?:replace|swap) (?:out )?({_NAMED}) (?:out )?(?:with|for|by) ": r"no \1, ",
    rf"\b(?:switch|exchange|trade|change|turn) (the {_NAMED}) (?:with|for|to|into) (?=an? |some |\w+s\b)": r"no \1, ",
    rf"((?:^|[,.]|\b(?:please|you|just)) *){_MOVES} ({_NAMED}) (?:out|away|off)\b": r"\1no \2",
    r"\b(\w{1,30})-(?:free|less)\b": r", no \1,",
    r"\b(?:nobody|no[ -]one(?= else|\W*$| in | is | around))\b": "no people",
    r"\b(?:anything|everything) but\b": "without",
    r"\b(?:can'?t|cannot|won'?t) miss\b|\bdon'?t forget\b|\bas far as\b|\bwhy not\b": "",
    r"\bstop (?:filtering out|excluding|hiding)\b|\bshouldn'?t have (?:excluded|removed)\b": "there are",
    r"\b(?:is|are) a no(?:-go)?(?=\W*$)": "is not",
    r"\ba no (?:for|on|to)\b": "no",
    r"\bnothing but\b": "only",
    r"\b(no|any|a) (?:sign|trace|hint)s? of\b": r"\1",
    r"\b(?:is|are|would be) (?:the )?wrong\b": "is not",
    r"\bif i'?m not (?:mistaken|wrong)\b": "",
    r"(?:^|(?<= ))-(?=[a-z]{3})": ", no ",
    r"\bno\. ?(?=\d)": "number ",
}
REWORDINGS = [(_pattern(pattern), plain) for pattern, plain in _REWORDINGS.items()]

BREAK = _pattern(r"[,;:!?()\n\u2026\u2013\u2014]+|\.(?=[\s.]|$)|\s--?\s|\b(?:but|though|however|because|whereas)\b")
SCOPE_END = _pattern(
    r"\b(?:and (?:an?|with|add|there|it|i|show)|in|on|at|near|beside|behind|under|by"
    r"|(?:rid|hold|stand|sitt|walk|play|wear|look|eat|runn|ly|carry|graz)ing)\b"
)
LIST = _pattern(r"\b(?:or|nor|and)\b|/")
LAST_ITEM = _pattern(r"\s*n?or\b")
PLURAL = _pattern(r"\s*(?:(?!an? |the |just |only |with )\w+ )?(?:\w+[^s\W]s|people|men|women|children)\s*$")
QUOTED = _pattern(r'"[^"]{0,200}"|\u201c[^\u201d]{0,200}\u201d')

ASKS_WHICH = _pattern(r"\W*(?:and |so )?(?:what|which|where|who|whose|when|why|how)\b(?! about)")
ASKS_HOW_MANY = _pattern(r"\W*how (?:many|much) (.*)")
ASKS_EITHER = _pattern(r"\bor\b")
ASKS_FOR_MORE = _pattern(r"\b(?:other|another|else)\b")
CONTRADICTS = _pattern(r"\b(?:there (?:is|are)|it (?:does|has))\b(?! no)")
ADDS = _pattern(r"\s*(?:(?:just|only|and) )?(?:an?|some|\d+|two|three|there|it|it's|they|he|she|with)\b")
# With no thing named, a "no" takes the last one back only beside such a word. Otherwise it turns down the results.
_CORRECTS = r"""
actually | sorry | wait | oops | whoops | meant? | mistaken? | wrong | my bad | correct(?:ion)? | after all | thoughts?
think(?:ing)? | said | answer(?:ed)? | earlier | before | undo | cancel | scratch | strike | forg[eo]t | hang on
accident | imagined | remember(?:ed)? | another (?:photo|picture) | mixed up | misread | misspoke
take (?:that|it) back
"""
CORRECTS = _pattern(_any_of(_CORRECTS))
REPLACES = _pattern(r"(?!.*\b(?:there|yes|does|also|too)\b)(?:\W*no\W+wait\b|.*\bi meant\b|.*\binstead\W*$)")


class Clause(NamedTuple):
    text: str  # while a round is read, none stands for whatever was named last
    sign: int


def gist(text: str) -> str:
    """Of "do you see any red cars in it", "red cars"."""
    words = [word for word in WORD.finditer(text) if word[0].lower() not in FILLERS]
    return text[words[0].start() : words[-1].end()] if words else ""


def stem(text: str) -> str:
    """The same for "Buses" and "bus"."""
    words = (re.sub(r"(?:ives|ife|ies|y|e?s|e)$", "", word) for word in WORD.findall(text.lower()))
    return " ".join(word.rstrip("s") or word for word in words)


def read_last(rounds: Sequence[str]) -> tuple[Clause, ...]:
    """The clauses of the last round. A description that denies nothing is one clause, word for word, as is round 0."""
    clauses = _round(rounds[-1], len(rounds) == 1)
    if len(rounds) > 1:
        numbers = range(len(rounds) - 2, max(-1, len(rounds) - 2 - _LOOK_BACK), -1)
        earlier = [(number, _round(rounds[number], number == 0)) for number in numbers if len(rounds[number]) < _SHORT]
        clauses = _in_context(rounds[-1], clauses, [(number, own) for number, own in earlier if own[0].text])
    if len(clauses) > MAX_CLAUSES:
        raise InputError(f"A round names {len(clauses)} things, and the limit is {MAX_CLAUSES}. Split it.")
    return tuple(clauses)


def _in_context(text: str, clauses: list[Clause], earlier: Sequence[tuple[int, list[Clause]]]) -> list[Clause]:
    """Of a round that may refer to earlier ones, which come with their numbers, the latest first."""
    (number, last), corrects = earlier[0] if earlier else (0, []), CORRECTS.search(text)
    if not clauses[0].text:  # "actually yes"
        sign = clauses[0].sign
        # A bare "no" turns down the results. Round 0 is the subject, without which nothing is left to search for.
        meant = [one for one in last if (corrects or sign != UNWANTED) and (number or one.sign != WANTED)]
        return [Clause(one.text, sign) for one in meant] or [Clause(text, WITHDRAWN)]
    said = {_phrase(one.text): one.sign for _, own in reversed(earlier) for one in own}
    said = {thing: sign for thing, sign in said.items() if 0 < len(thing.split()) <= 2}
    # A correction talks around its thing, which is known by its name: "I must have imagined the car, it's not there".
    for thing, sign in said.items():
        about = [one for one in clauses if f" {stem(thing)} " in f" {stem(one.text)} "]
        if not about or about[-1].sign == sign or not (corrects or sign == UNWANTED):
            continue
        others = [one for one in clauses if one not in about and re.search(rf"\ban? {re.escape(one.text)}", text)]
        clauses = [*(others if corrects else [one for one in clauses if stem(one.text) != stem(thing)])]
        clauses.append(Clause(thing, about[-1].sign))
    if all(one.sign == WANTED for one in clauses) and REPLACES.match(text):  # "no wait, blue"
        named = " ".join(stem(one.text) for one in clauses).split()
        replaced = [
            thing for one in last if said.get(thing := _phrase(one.text)) == WANTED and stem(thing) not in named
        ]
        clauses = [*(Clause(thing, WITHDRAWN) for thing in replaced), *clauses]
    return clauses


def _round(text: str, is_first: bool) -> list[Clause]:
    plain = text
    for pattern, wording in REWORDINGS:
        plain = pattern.sub(wording, plain)
    *questions, answer = plain.rstrip("? \n").split("?")
    if is_answer := bool(questions and WORD.search(answer)):
        *earlier, question = re.split(r"[.!:]\s", " ".join(questions))
        found = [*_statement(". ".join(earlier)), *_answered(question, answer)]
    else:
        found = _statement(plain)
    clauses: list[Clause] = []
    for clause in found:
        if clause.text:
            clauses.append(clause)
        elif clauses:
            clauses[-1] = clauses[-1]._replace(sign=clause.sign)
    if not clauses:
        return found[-1:] if found and not is_first else [Clause(text, WANTED)]

    wanted = [clause.text.strip() for clause in clauses if clause.sign == WANTED]
    is_description = sum(len(gist(one).split()) for one in wanted) > _PHRASE_WORDS
    is_whole = ASKS_WHICH.match(plain) if is_answer else is_description or len(gist(plain).split()) > _CAPTION_WORDS
    # A searcher ends with what to leave out. A caption goes on: "a man with no shirt riding a horse".
    is_caption = is_first and found[0].sign == found[-1].sign == WANTED and len(text.split()) > _PHRASE_WORDS
    if is_caption or (all(clause.sign == WANTED for clause in found) and (is_first or is_whole)):
        return [Clause(text, WANTED)]
    phrases = [Clause(_phrase(one.text), one.sign) for one in clauses if one.sign != WANTED or not is_description]
    clauses = [*[Clause(", ".join(wanted), WANTED)] * is_description, *phrases]
    # Of two clauses about one thing, the later stands.
    return list({stem(one.text): one for one in clauses if one.text}.values()) or [Clause(text, WANTED)]


def _phrase(text: str) -> str:
    return gist(text).lower().replace('"', "")


def _answered(question: str, answer: str) -> list[Clause]:
    said, asked = _statement(answer), [clause for clause in _statement(question) if clause.text]
    opening, named = NO.match(answer) or YES.match(answer), [clause for clause in said if clause.text]
    if (said and said[0].sign == WITHDRAWN) or MAYBE.match(answer):
        return [Clause(clause.text, WITHDRAWN) for clause in asked]
    if ASKS_WHICH.match(question):
        if not NO.match(answer) and all(clause.sign == WANTED for clause in said):
            return [Clause(f"{question} {answer}", WANTED)]
        counted = ASKS_HOW_MANY.match(question)
        return [Clause(counted[1], UNWANTED)] if counted and not named else named or [Clause(question, WITHDRAWN)]
    if ASKS_EITHER.search(question) and named and not opening:
        return named
    is_no = bool(NO.match(answer)) or (not opening and any(clause.sign == UNWANTED for clause in said))
    if any(clause.sign == UNWANTED for clause in asked):  # "no cars? right" and "no cars? no" both agree
        is_no = not CONTRADICTS.search(answer)
    if is_no and ASKS_FOR_MORE.search(question):
        return []
    things = [gist(thing) for clause in asked for thing in (LIST.split(clause.text) if is_no else [clause.text])]
    rest = (
        _statement(answer[opening.end() :]) if opening and (not is_no or ADDS.match(answer[opening.end() :])) else said
    )
    # After a yes or a no, only a thing adds to the search: "yes, a red one", and not "yes, off to one side".
    added = [one for one in rest if one.text]
    if opening:
        added = [one for one in added if one.sign != WANTED or ADDS.match(one.text) or len(one.text.split()) == 1]
    return [*(Clause(thing, UNWANTED if is_no else WANTED) for thing in things if thing), *added]


def _statement(text: str) -> list[Clause]:
    clauses: list[Clause] = []
    pieces = BREAK.split(text)
    for number, piece in enumerate(pieces):
        follows_denial = clauses and clauses[-1].sign == UNWANTED and clauses[-1].text
        clauses += _piece(f"no {piece}" if follows_denial and _is_listed(pieces[number:][:_LIST_ITEMS]) else piece)
    return clauses


def _is_listed(pieces: Sequence[str]) -> bool:
    """Whether the first goes on with a list, as "buses" does in "no cars, buses or trucks"."""
    closing = next((place for place, piece in enumerate(pieces) if LIST.search(piece)), -1)
    items = [item for piece in pieces[: closing + 1] for item in LIST.split(piece)]
    is_list = sum(bool(gist(item)) for item in items) > 1 or bool(LAST_ITEM.match(pieces[0]))
    is_list = (is_list and all(len(item.split()) <= 2 for item in items)) or bool(PLURAL.match(pieces[0]))
    return is_list and bool(gist(pieces[0])) and not _denials(pieces[0])


def _piece(piece: str) -> list[Clause]:
    if unsure := UNSURE.search(piece):
        return [Clause(gist(DENIAL.sub("", f"{piece[: unsure.start()]} {piece[unsure.end() :]}")), WITHDRAWN)]
    if not (found := _denials(piece)):
        return [Clause(piece, WANTED)] if gist(piece) else [Clause("", WANTED)] * bool(ASSERTS.search(piece))
    before, ends = piece[: found[0].start()], [*(cue.start() for cue in found[1:]), None]
    scopes = [piece[cue.end() : end] for cue, end in zip(found, ends, strict=True)]
    named = [scope for scope in scopes if gist(scope)]
    # "Don't remove it" and "not without it" keep it. "Don't want no cars" does not.
    is_double = len(found) == 2 and NOT.fullmatch(found[0][0]) and not gist(scopes[0])
    cancels = is_double and (found[1].re is ORDER or found[1][0].lower() in CANCELLED)
    if not named:  # "the car isn't there"
        return [Clause(gist(before), WANTED if cancels else UNWANTED)]
    after = [Clause(named[0], WANTED)] if cancels else [clause for scope in named for clause in _denied(scope)]
    return [clause for clause in (Clause(before, WANTED), *after) if gist(clause.text)]


def _denials(piece: str) -> list[re.Match[str]]:
    bare = QUOTED.sub(lambda quoted: "_" * len(quoted[0]), piece)  # words in quotes are what a sign says
    found, order = list(DENIAL.finditer(bare)), ORDER.search(bare)
    if order and not gist(DENIAL.sub("", bare[: order.start()])):
        found.append(order)
    return sorted(found, key=lambda cue: cue.start())


def _denied(scope: str) -> Iterator[Clause]:
    """The things after a cue, and then what the sentence goes on to say."""
    start = scope.find(gist(scope))
    end = next((end.start() for end in SCOPE_END.finditer(scope) if end.start() > start), len(scope))
    yield from (Clause(thing, UNWANTED) for thing in LIST.split(scope[:end]))
    yield Clause(scope[end:], WANTED)
