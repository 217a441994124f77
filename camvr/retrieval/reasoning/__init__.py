"""OSrCIR's reasoning: from a picture and a change to a description of the picture that is wanted (Eq. 1)."""

from camvr.retrieval.reasoning.reasoner import Reasoner, open_reasoner
from camvr.retrieval.reasoning.records import SWITCHES, Change, Reasoning, ReasoningSettings

__all__ = ["SWITCHES", "Change", "Reasoner", "Reasoning", "ReasoningSettings", "open_reasoner"]
