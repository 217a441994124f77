"""Scenes of coloured shapes, and their pictures."""

import math
from dataclasses import dataclass
from random import Random

from PIL import Image, ImageDraw

COLORS = {
    "red": (220, 30, 30),
    "green": (30, 160, 50),
    "blue": (30, 80, 220),
    "yellow": (250, 220, 20),
    "purple": (135, 40, 180),
    "orange": (255, 135, 0),
}
SHAPES = ("circle", "square", "triangle", "star")
OBJECTS_PER_SCENE = 3
SIZE = 512

_QUADRANTS = ((0.25, 0.25), (0.75, 0.25), (0.25, 0.75), (0.75, 0.75))


@dataclass(frozen=True)
class SceneObject:
    """Position and radius are shares of the picture's side."""

    color: str
    shape: str
    x: float
    y: float
    radius: float


Scene = tuple[SceneObject, ...]


def sample_scene(rng: Random) -> Scene:
    """Objects that differ in both colour and shape, so that either one identifies an object."""
    colors, shapes = rng.sample(list(COLORS), OBJECTS_PER_SCENE), rng.sample(SHAPES, OBJECTS_PER_SCENE)
    places = rng.sample(_QUADRANTS, OBJECTS_PER_SCENE)
    return tuple(
        SceneObject(color, shape, x + rng.uniform(-0.05, 0.05), y + rng.uniform(-0.05, 0.05), rng.uniform(0.14, 0.19))
        for color, shape, (x, y) in zip(colors, shapes, places, strict=True)
    )


def render(scene: Scene) -> Image.Image:
    side = 2 * SIZE  # drawn large and reduced, for smooth edges
    picture = Image.new("RGB", (side, side), "white")
    draw = ImageDraw.Draw(picture)
    for item in scene:
        x, y, radius, fill = item.x * side, item.y * side, item.radius * side, COLORS[item.color]
        if item.shape == "circle":
            draw.circle((x, y), 0.9 * radius, fill=fill)
        elif item.shape == "star":
            corners = [(radius * (0.42 if i % 2 else 1), i * math.pi / 5) for i in range(10)]
            draw.polygon([(x + r * math.sin(angle), y - r * math.cos(angle)) for r, angle in corners], fill=fill)
        else:
            draw.regular_polygon((x, y, radius), 3 if item.shape == "triangle" else 4, fill=fill)
    return picture.reduce(2)
