"""Plain torch blocks with explicit arguments.

Shape legend:
    b: batch    t: text tokens    v: image tokens    n: memory slots    h: heads
    d: memory width    e: encoder width    D: the backbone's text width
    H, W, G: the patch grid's height, width and channels

Masks are True on real tokens, and padding is on the right.
"""

from camvr.modules.addressed_slots import AddressedSlots
from camvr.modules.attention import Attention, AttentionPool, CrossAttention
from camvr.modules.avfg import AVFG
from camvr.modules.gated_slots import AttentionRead, GatedWrite
from camvr.modules.recall import earliest_most, least_similar
from camvr.modules.turn_encoder import TurnEncoder, TurnTokens, masked_mean
from camvr.modules.vcmu import VCMU, AddressedVCMU, PooledVCMU
from camvr.modules.word_space import WordSpace

__all__ = [
    "AVFG",
    "VCMU",
    "AddressedSlots",
    "AddressedVCMU",
    "Attention",
    "AttentionPool",
    "AttentionRead",
    "CrossAttention",
    "GatedWrite",
    "PooledVCMU",
    "TurnEncoder",
    "TurnTokens",
    "WordSpace",
    "earliest_most",
    "least_similar",
    "masked_mean",
]
