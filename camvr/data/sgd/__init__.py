"""Schema-Guided Dialogue (Rastogi et al., 2020), joined into long dialogues with questions about what the user said.

Crowd workers wrote its utterances.
"""

from camvr.data.sgd.build import build_sgd

__all__ = ["build_sgd"]
