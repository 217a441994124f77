"""Draws a turn's time against its number, as SVG."""

import math
import re
from collections.abc import Sequence
from statistics import median

from eval.benchmarks.speed.timing import Figure
from eval.benchmarks.speed.turns import CAREFUL, PLOTTED_TURNS, USUAL

_LEFT, _RIGHT, _TOP, _BOTTOM = 60, 450, 30, 270
_COLOURS = {USUAL: "#b3261e", CAREFUL: "#8a6100", "camvr": "#0b57d0"}


def cost_by_turn(figures: Sequence[Figure]) -> str:
    """The time axis is logarithmic."""
    lines: dict[str, dict[int, float]] = {name: {} for name in _COLOURS}
    for figure in figures:
        if figure.peer in lines and (turn := re.fullmatch(r"Turn (\d+)", figure.work)):
            lines[figure.peer][int(turn[1])], lines["camvr"][int(turn[1])] = median(figure.theirs), median(figure.ours)
    times = [time for line in lines.values() for time in line.values()]
    marks = [step * 10.0**power for power in range(-4, 4) for step in (1, 2, 5)]
    low, high = max(mark for mark in marks if mark < min(times)), min(mark for mark in marks if mark > max(times))

    def x(turn: int) -> int:
        return round(_LEFT + (_RIGHT - _LEFT) * turn / max(PLOTTED_TURNS))

    def y(time: float) -> int:
        return round(_BOTTOM - (_BOTTOM - _TOP) * math.log(time / low) / math.log(high / low))

    parts = ['<rect width="640" height="320" fill="white"/>', '<text x="10" y="16">Seconds for a turn</text>']
    for mark in (mark for mark in marks if low <= mark <= high):
        parts.append(f'<path d="M{_LEFT} {y(mark)}H{_RIGHT}" stroke="#ddd"/>')
        parts.append(f'<text x="{_LEFT - 8}" y="{y(mark) + 4}" text-anchor="end">{mark:g}</text>')
    parts += [f'<text x="{x(turn)}" y="{_BOTTOM + 18}" text-anchor="middle">{turn}</text>' for turn in PLOTTED_TURNS]
    parts.append(f'<text x="{(_LEFT + _RIGHT) // 2}" y="{_BOTTOM + 38}" text-anchor="middle">Turn</text>')
    for name, line in lines.items():
        points, colour = [(x(turn), y(time)) for turn, time in line.items()], _COLOURS[name]
        path = " ".join(f"{across},{down}" for across, down in points)
        parts.append(f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="2"/>')
        parts += [f'<circle cx="{across}" cy="{down}" r="3" fill="{colour}"/>' for across, down in points]
        parts.append(f'<text x="{points[-1][0] + 10}" y="{points[-1][1] + 4}" fill="{colour}">{name}</text>')
    opening = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 640 320" font-family="sans-serif" font-size="13">'
    return "\n".join([opening, *parts, "</svg>\n"])
