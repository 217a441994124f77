"""Turns a scene into a dialogue: short threads, each a setup and its question, shuffled together."""

from dataclasses import replace
from pathlib import Path
from random import Random

from camvr.data.mtif.basic import wording
from camvr.data.mtif.basic.scenes import SHAPES, Scene
from camvr.data.mtif.drawing import COLORS, Figure
from camvr.data.records import Dialogue, Turn

Thread = list[Turn]

_CHOICES = {"color": (*COLORS, *wording.EXTRA_PAINTS), "shape": SHAPES}


def _describe(item: Figure, by: str) -> str:
    return f"{item.color} object" if by == "color" else item.shape


def _told(text: str, kind: str) -> Turn:
    return Turn(text, (wording.ACKNOWLEDGEMENT,), kind=kind)


def _about(item: Figure, thread: Thread) -> Thread:
    return [replace(turn, extra={"box": list(item.box())}) for turn in thread]


def _ask_about(rng: Random, item: Figure, it: str, attribute: str, kind: str) -> Turn:
    question = rng.choice(wording.ASKING[attribute]).format(it=it)
    return Turn(question, (getattr(item, attribute),), choices=_CHOICES[attribute], kind=kind)


def _naming(rng: Random, item: Figure, name: str) -> Thread:
    said, asked = rng.choice(list(_CHOICES)), rng.choice(list(_CHOICES))
    setup = _told(rng.choice(wording.NAMING).format(object=_describe(item, said), name=name), "name")
    # An attribute that was never said takes the memory to find the object, then the image to answer.
    kind = "reference" if said == asked else "reference_visual"
    return _about(item, [setup, _ask_about(rng, item, name, asked, kind)])


def _fact(rng: Random, topic: str, values: tuple[str, ...]) -> Thread:
    value = rng.choice(values)
    return [
        _told(rng.choice(wording.STATING).format(topic=topic, value=value), "fact"),
        Turn(rng.choice(wording.RECALLING).format(topic=topic), (value,), choices=values, kind="recall"),
    ]


def _instruction(rng: Random, scene: Scene, item: Figure, paint: bool) -> Thread:
    orders: tuple[str, ...]
    if paint:
        orders, questions, choices = wording.PAINTING, wording.ASKING_PAINT, _CHOICES["color"]
    else:
        orders, questions, choices = wording.HIDING, wording.ASKING_HIDDEN, wording.THINGS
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
    _, values = rng.choice(wording.TOPICS)
    return [_told(rng.choice(wording.ASIDES).format(value=rng.choice(values)), "aside")]


def _threads(rng: Random, scene: Scene) -> list[Thread]:
    target, paint = rng.choice(scene), rng.random() < 0.5
    # A painted object no longer looks like its picture, so nothing else refers to it.
    as_pictured = [item for item in scene if not (paint and item is target)]
    named = rng.sample(as_pictured, rng.choice((1, 2, 2)))
    topics = [(topic, values) for group, values in wording.TOPICS for topic in group]
    return [
        *(_naming(rng, item, name) for item, name in zip(named, rng.sample(wording.NAMES, len(named)), strict=True)),
        *(_fact(rng, topic, values) for topic, values in rng.sample(topics, rng.choice((1, 1, 2)))),
        _about(target, _instruction(rng, scene, target, paint)),
        _look(rng, rng.choice(as_pictured)),
        *([_aside(rng)] if rng.random() < 0.5 else []),
    ]


def sample_dialogue(rng: Random, dialogue_id: str, scene: Scene, image: Path) -> Dialogue:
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
