"""Coloured shapes, and their pictures."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from PIL import Image, ImageDraw

COLORS = {
    "red": (220, 30, 30),
    "green": (30, 160, 50),
    "blue": (30, 80, 220),
    "yellow": (250, 220, 20),
    "purple": (135, 40, 180),
    "orange": (255, 135, 0),
}
# How far each shape reaches from its centre, in radii: sideways, up and down.
REACH = {
    "circle": (0.9, 0.9, 0.9),
    "square": (0.707, 0.707, 0.707),
    "triangle": (0.866, 1.0, 0.5),
    "star": (0.951, 1.0, 0.809),
    "cross": (0.9, 0.9, 0.9),
    "diamond": (0.6, 1.0, 1.0),
}
SIZE = 512

Box = tuple[float, float, float, float]


@dataclass(frozen=True)
class Figure:
    """Position and radius are shares of the picture's side."""

    color: str
    shape: str
    x: float
    y: float
    radius: float

    def box(self) -> Box:
        side, up, down = (self.radius * reach for reach in REACH[self.shape])
        return round(self.x - side, 4), round(self.y - up, 4), round(self.x + side, 4), round(self.y + down, 4)


def render(figures: Iterable[Figure], background: str = "white") -> Image.Image:
    side = 2 * SIZE  # drawn large and reduced, for smooth edges
    picture = Image.new("RGB", (side, side), background)
    draw = ImageDraw.Draw(picture)
    for item in figures:
        x, y, radius, fill = item.x * side, item.y * side, item.radius * side, COLORS[item.color]
        half_width = REACH[item.shape][0] * radius
        if item.shape == "circle":
            draw.circle((x, y), half_width, fill=fill)
        elif item.shape == "star":
            corners = [(radius * (0.42 if i % 2 else 1), i * math.pi / 5) for i in range(10)]
            draw.polygon([(x + r * math.sin(angle), y - r * math.cos(angle)) for r, angle in corners], fill=fill)
        elif item.shape == "cross":
            for across, along in ((half_width, half_width / 3), (half_width / 3, half_width)):
                draw.rectangle((x - across, y - along, x + across, y + along), fill=fill)
        elif item.shape == "diamond":
            draw.polygon([(x, y - radius), (x + half_width, y), (x, y + radius), (x - half_width, y)], fill=fill)
        else:
            draw.regular_polygon((x, y, radius), 3 if item.shape == "triangle" else 4, fill=fill)
    return picture.reduce(2)
