"""Plain torch blocks with explicit arguments.

Shape legend:
    b: batch    q: questions    t: a question's tokens    h: heads
    n: slots that hold spans    s: new spans    r: all slots, with those that have no source    k: links of a span
    p: pictures    d: memory width    e: the sentence encoder's width    D: the backbone's text width
    H, W, G: the patch grid's height, width and channels

Masks are True on real tokens, and padding is on the right.
"""

from camvr.modules.avfg import AVFG
from camvr.modules.gated_slots import AttentionRead, GatedWrite
from camvr.modules.vcmu import VCMU

__all__ = ["AVFG", "VCMU", "AttentionRead", "GatedWrite"]
