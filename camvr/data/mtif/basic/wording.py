"""Everything that the basic suite's user says: word lists, and several wordings of each kind of turn."""


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


ACKNOWLEDGEMENT = "OK."

NAMES = _words("Tom Anna Max Lucy Sam Emma Ben Kate Leo Alice Jack Mary Bob Grace Oscar Ruth Tim Jane Fred Laura")
NAMING = (
    "Call the {object} {name}.",
    "Let's name the {object} {name}.",
    "From now on, the {object} is {name}.",
    "{name} is my name for the {object}.",
    "I will refer to the {object} as {name}.",
)
# `it` is a name, or a description such as "the red object".
ASKING = {
    "color": ("What color is {it}?", "Tell me the color of {it}.", "Which color does {it} have?"),
    "shape": ("What shape is {it}?", "Tell me the shape of {it}.", "Which shape does {it} have?"),
}

# The things that a user has, and the values that each can take.
TOPICS = (
    (_words("hometown destination birthplace"), _words("Paris London Rome Berlin Tokyo Boston Sydney Chicago Moscow")),
    (_words("pet logo"), _words("dog cat rabbit horse turtle fox tiger lion frog duck")),
    (_words("lunch dinner snack"), _words("rice soup pizza bread cheese pasta salad chicken yogurt fruit")),
    (_words("password keyword"), _words("river window garden silver winter forest castle rocket ocean mirror")),
    (_words("hobby passion"), _words("chess tennis cooking music hiking soccer dancing fishing poetry swimming")),
    (_words("deadline appointment"), _words("Monday Tuesday Wednesday Thursday Friday Saturday Sunday")),
)
STATING = (
    "My {topic} is {value}.",
    "Remember that my {topic} is {value}.",
    "For the record, {value} is my {topic}.",
    "Please note my {topic}: {value}.",
    "As for my {topic}, it is {value}.",
)
RECALLING = (
    "What is my {topic}?",
    "Remind me of my {topic}.",
    "What did I say my {topic} is?",
    "Tell me my {topic} again.",
)

EXTRA_PAINTS = _words("pink black brown gray")
PAINTING = (
    "Paint the {shape} {value}.",
    "Imagine that the {shape} turns {value}.",
    "Change the color of the {shape} to {value}.",
    "Use {value} to repaint the {shape}.",
)
ASKING_PAINT = (
    "What color is the {shape} now?",
    "Which color did the {shape} become?",
    "Tell me the new color of the {shape}.",
)

THINGS = _words("coin key ring letter ticket pencil button spoon feather shell")
HIDING = (
    "Put a {value} under the {shape}.",
    "Hide a {value} beneath the {shape}.",
    "Lift the {shape} and slip a {value} under it.",
)
ASKING_HIDDEN = (
    "What is under the {shape}?",
    "What did you hide beneath the {shape}?",
    "Look under the {shape}. What is there?",
)

# They use the facts' words without stating a fact, so the latest such word is no guide to the answer.
ASIDES = (
    "A friend of mine keeps talking about {value}.",
    "I just saw the word {value} in a book.",
    "Someone said {value}, but never mind.",
)
