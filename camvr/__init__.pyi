from .dialogue.config import CamvrConfig as CamvrConfig
from .dialogue.model import CamvrModel as CamvrModel
from .dialogue.model import Reply as Reply
from .dialogue.state import DialogueState as DialogueState
from .plumbing.errors import InputError as InputError
from .retrieval.composed import composed_search as composed_search
from .retrieval.index import ImageIndex as ImageIndex
from .retrieval.index import build_index as build_index
from .retrieval.maqiu import MaqiuConfig as MaqiuConfig
from .retrieval.maqiu import MaqiuModel as MaqiuModel
from .retrieval.maqiu import SearchState as SearchState
from .retrieval.reasoning import open_reasoner as open_reasoner

__version__: str
