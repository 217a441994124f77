"""The basic suite: short dialogues about three objects, with one-word values, small enough to learn on a CPU.

Its splits share their wordings, names and values, and a new scene may repeat a training scene's colours and shapes.
"""

from dataclasses import replace
from pathlib import Path
from random import Random

from camvr.data.drawing import COLORS, Figure
from camvr.data.formats.dialogues import Dialogue, Turn

SHAPES = ("circle", "square", "triangle", "star")
OBJECTS_PER_SCENE = 3
ACKNOWLEDGEMENT = "OK."

_QUADRANTS = ((0.25, 0.25), (0.75, 0.25), (0.25, 0.75), (0.75, 0.75))

Scene = tuple[Figure, ...]
Thread = list[Turn]


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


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

_CHOICES = {"color": (*COLORS, *EXTRA_PAINTS), "shape": SHAPES}


def sample_scene(rng: Random) -> Scene:
    """Objects that differ in both colour and shape, so that either one identifies an object."""
    colors, shapes = rng.sample(list(COLORS), OBJECTS_PER_SCENE), rng.sample(SHAPES, OBJECTS_PER_SCENE)
    places = rng.sample(_QUADRANTS, OBJECTS_PER_SCENE)
    return tuple(
        Figure(color, shape, x + rng.uniform(-0.05, 0.05), y + rng.uniform(-0.05, 0.05), rng.uniform(0.14, 0.19))
        for color, shape, (x, y) in zip(colors, shapes, places, strict=True)
    )


def _describe(item: Figure, by: str) -> str:
    return f"{item.color} object" if by == "color" else item.shape


def _told(text: str, kind: str) -> Turn:
    return Turn(text, (ACKNOWLEDGEMENT,), kind=kind)


def _about(item: Figure, thread: Thread) -> Thread:
    return [replace(turn, extra={"box": list(item.box())}) for turn in thread]


def _ask_about(rng: Random, item: Figure, it: str, attribute: str, kind: str) -> Turn:
    question = rng.choice(ASKING[attribute]).format(it=it)
    return Turn(question, (getattr(item, attribute),), choices=_CHOICES[attribute], kind=kind)


def _naming(rng: Random, item: Figure, name: str) -> Thread:
    said, asked = rng.choice(list(_CHOICES)), rng.choice(list(_CHOICES))
    setup = _told(rng.choice(NAMING).format(object=_describe(item, said), name=name), "name")
    # An attribute that was never said takes the memory to find the object, then the image to answer.
    kind = "reference" if said == asked else "reference_visual"
    return _about(item, [setup, _ask_about(rng, item, name, asked, kind)])


def _fact(rng: Random, topic: str, values: tuple[str, ...]) -> Thread:
    value = rng.choice(values)
    return [
        _told(rng.choice(STATING).format(topic=topic, value=value), "fact"),
        Turn(rng.choice(RECALLING).format(topic=topic), (value,), choices=values, kind="recall"),
    ]


def _instruction(rng: Random, scene: Scene, item: Figure, paint: bool) -> Thread:
    orders: tuple[str, ...]
    if paint:
        orders, questions, choices = PAINTING, ASKING_PAINT, _CHOICES["color"]
    else:
        orders, questions, choices = HIDING, ASKING_HIDDEN, THINGS
    # A paint is new to the scene, so that "the red object" still means one object.
    value = rng.choice([choice for choice in choices if all(choice != other.color for other in scene)])
    return [
        _told(rng.choice(orders).format(shape=item.shape, value=value), "instruction"),
        Turn(rng.choice(questions).format(shape=item.shape), (value,), choices=choices, kind="result"),
    ]


def _look(rng: Random, item: Figure) -> Thread:
    said, asked = rng.sample(list(_CHOICES), 2)
    return _about(item, [_ask_about(rng, item, f"the {_describe(item, said)}", asked, "look")])


def _aside(rng: Random) -> Thread:
    _, values = rng.choice(TOPICS)
    return [_told(rng.choice(ASIDES).format(value=rng.choice(values)), "aside")]


def _threads(rng: Random, scene: Scene) -> list[Thread]:
    target, paint = rng.choice(scene), rng.random() < 0.5
    # A painted object no longer looks like its picture, so nothing else refers to it.
    as_pictured = [item for item in scene if not (paint and item is target)]
    named = rng.sample(as_pictured, rng.choice((1, 2, 2)))
    topics = [(topic, values) for group, values in TOPICS for topic in group]
    return [
        *(_naming(rng, item, name) for item, name in zip(named, rng.sample(NAMES, len(named)), strict=True)),
        *(_fact(rng, topic, values) for topic, values in rng.sample(topics, rng.choice((1, 1, 2)))),
        _about(target, _instruction(rng, scene, target, paint)),
        _look(rng, rng.choice(as_pictured)),
        *([_aside(rng)] if rng.random() < 0.5 else []),
    ]


def sample_dialogue(rng: Random, dialogue_id: str, scene: Scene, image: Path) -> Dialogue:
    """Short threads, each a setup and its question, shuffled together."""
    threads = _threads(rng, scene)
    order = [index for index, thread in enumerate(threads) for _ in thread]
    rng.shuffle(order)
    turns: list[Turn] = []
    spoken: list[list[int]] = [[] for _ in threads]
    for index in order:
        turn = threads[index][len(spoken[index])]
        images = () if turns else (image,)
        turns.append(replace(turn, images=images, depends_on=tuple(spoken[index]), instruction_id=f"i{index + 1}"))
        spoken[index].append(len(turns))
    return Dialogue(dialogue_id, tuple(turns))
