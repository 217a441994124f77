"""The English words by which a round affirms, denies or withdraws a thing."""

import re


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
