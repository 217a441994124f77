"""OSrCIR's reasoning: from a picture and a change to a description of the picture that is wanted (Eq. 1)."""

from camvr.retrieval.reasoning.opening import open_reasoner
from camvr.retrieval.reasoning.reasoner import Reasoner
from camvr.retrieval.reasoning.records import Change, Reasoning
from camvr.retrieval.reasoning.settings import SWITCHES, ReasoningSettings

__all__ = ["SWITCHES", "Change", "Reasoner", "Reasoning", "ReasoningSettings", "open_reasoner"]
