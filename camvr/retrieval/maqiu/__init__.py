"""Search by conversation: Memory-Augmented Query Intent Understanding. Equation numbers are its paper's.

Shape legend:
    b: batch    t: text tokens    l: memory tokens    r: rounds    k: pictures in the visual history
    c: a round's clauses    w: the text tower's width    m: memory width    d: the width of image embeddings
"""

from camvr.retrieval.maqiu.config import MaqiuConfig
from camvr.retrieval.maqiu.model import MaqiuModel, SearchResult
from camvr.retrieval.maqiu.state import SearchState

__all__ = ["MaqiuConfig", "MaqiuModel", "SearchResult", "SearchState"]
