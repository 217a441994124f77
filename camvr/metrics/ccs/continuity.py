"""Whether an answer takes up the turn that it follows."""

from camvr.metrics.ccs.turns import Turn
from camvr.metrics.ccs.words import topic

_RECITAL_WORDS = 2  # "yes" and "it is white" may well answer two questions


def takes_up(turn: Turn) -> bool:
    """False for silence, a refusal, an echo, a stock phrase, and an answer of the wrong form."""
    if not turn.request.question:
        return bool(turn.reading.claims)
    if not (direct := turn.reading.direct) or not direct.fits:
        return False
    if not direct.frame or direct.sort in ("color", "count"):
        return True
    said = topic(direct.value)
    if turn.recited and len(said) >= _RECITAL_WORDS:
        return False
    offers_choice = " or " in turn.request.question
    return bool(said - turn.request.topic) or (offers_choice and bool(said) and " or " not in direct.value)
