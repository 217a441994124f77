"""Scenes of three shapes."""

from random import Random

from camvr.data.mtif.drawing import COLORS, Figure

SHAPES = ("circle", "square", "triangle", "star")
OBJECTS_PER_SCENE = 3

_QUADRANTS = ((0.25, 0.25), (0.75, 0.25), (0.25, 0.75), (0.75, 0.75))

Scene = tuple[Figure, ...]


def sample_scene(rng: Random) -> Scene:
    """Objects that differ in both colour and shape, so that either one identifies an object."""
    colors, shapes = rng.sample(list(COLORS), OBJECTS_PER_SCENE), rng.sample(SHAPES, OBJECTS_PER_SCENE)
    places = rng.sample(_QUADRANTS, OBJECTS_PER_SCENE)
    return tuple(
        Figure(color, shape, x + rng.uniform(-0.05, 0.05), y + rng.uniform(-0.05, 0.05), rng.uniform(0.14, 0.19))
        for color, shape, (x, y) in zip(colors, shapes, places, strict=True)
    )
