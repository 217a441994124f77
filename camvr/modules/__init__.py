"""Plain torch blocks with explicit arguments.

Shape legend:
    b: batch    t: text tokens    v: image tokens    n: memory slots    h: heads
    d: memory width    e: encoder width    D: the backbone's text width
    s: spans    l: tokens in a span's slot    u: distinct tokens    S: the side of the focus grid
    H, W, G: the patch grid's height, width and channels

Masks are True on real tokens, and padding is on the right.
"""

from camvr.modules.addressed_slots import AddressedSlots
from camvr.modules.attention import Attention, AttentionPool, CrossAttention
from camvr.modules.avfg import AVFG
from camvr.modules.gated_slots import AttentionRead, GatedWrite
from camvr.modules.pointer import POINTER_WIDTH, Pointer
from camvr.modules.recall import earliest_most, least_similar
from camvr.modules.span_memory import SpanVCMU
from camvr.modules.span_read import READ_WIDTH, Read
from camvr.modules.span_slots import NO_TOKEN, Slots, survivors
from camvr.modules.turn_encoder import TurnEncoder, TurnTokens, masked_mean
from camvr.modules.vcmu import VCMU, AddressedVCMU, PooledVCMU
from camvr.modules.word_space import WordSpace

__all__ = [
    "AVFG",
    "NO_TOKEN",
    "POINTER_WIDTH",
    "READ_WIDTH",
    "VCMU",
    "AddressedSlots",
    "AddressedVCMU",
    "Attention",
    "AttentionPool",
    "AttentionRead",
    "CrossAttention",
    "GatedWrite",
    "Pointer",
    "PooledVCMU",
    "Read",
    "Slots",
    "SpanVCMU",
    "TurnEncoder",
    "TurnTokens",
    "WordSpace",
    "earliest_most",
    "least_similar",
    "masked_mean",
    "survivors",
]
