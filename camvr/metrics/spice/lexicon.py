"""The closed classes of words that the rules know."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# The attributes that the original counts in its sub-scores. It has no digits, which answers often use.
COLORS = _words(
    "beige black blue brown cream dark gray green grey light maroon orange pink purple red violet white yellow"
)
COUNTS = _words("one two three four five six seven eight nine ten 1 2 3 4 5 6 7 8 9 10")
SIZES = _words(
    "baby beefy big bony boundless brawny broad bulky chunky colossal compact corpulent cosmic cubby curvy elfin "
    "emaciated endless enormous epic expansive extensive fat fleshy full-size gargantuan gaunt giant gigantic grand "
    "great heavy hefty huge hulking illimitable immeasurable immense infinitesimal lanky large lean life-size "
    "limitless little mammoth massive meager measly microscopic mini miniature minuscule minute narrow obese outsized "
    "oversize overweight paltry petite pint-size plump pocket-size portly pudgy puny rotund scanty scraggy scrawny "
    "short sizable skeletal skimpy skinny slender slim small squat stocky stout strapping sturdy tall teensy teeny "
    "teeny-weeny thick thickset thin tiny titanic towering trifling trim tubby undersized underweight unlimited vast "
    "wee whopping wide"
)

# Words that a tagger takes for nouns or verbs, and that are nearly always attributes.
HUES = (COLORS - _words("cream light")) | _words("gold silver tan")
WHEREABOUTS = _words("indoors inside left outdoors outside right")

# "A group of people" is about people.
QUANTITIES = _words("all both bunch couple crowd dozen few flock group herd kind lot many number pair several some")
QUANTITIES |= _words("most pack plenty set sort type variety")
# "In front of" is one preposition.
PLACES = _words("back front middle midst top")
PREPOSITION_STARTS = _words("ahead away close inside next off out outside")

RELATIVE_PRONOUNS = _words("that which who whom")
PRONOUNS = _words("he him his she her it its they them their this these those one ones")
# Verbs that only link a subject to what is said of it, and words about the speaker's knowledge, not the scene.
LINKING_VERBS = _words("appear be seem")
HEDGES = _words("believe guess know say see sure suppose tell think")
# Whole answers, which a tagger takes for nouns or adjectives when they stand alone.
PARTICLES = _words("maybe nah no none nope not nothing ok okay perhaps probably yea yeah yep yes yup")
