"""The dialogue record, its file, images, and data set builders."""

from camvr.data.check import CheckResult, check_dialogues, load_dialogues
from camvr.data.dialogue_file import read_dialogues, write_dialogues
from camvr.data.images import ImageSource, load_image
from camvr.data.mtif import MtifSettings, build_mtif
from camvr.data.predictions import Prediction, read_predictions, write_predictions
from camvr.data.records import Dialogue, Turn

__all__ = [
    "CheckResult",
    "Dialogue",
    "ImageSource",
    "MtifSettings",
    "Prediction",
    "Turn",
    "build_mtif",
    "check_dialogues",
    "load_dialogues",
    "load_image",
    "read_dialogues",
    "read_predictions",
    "write_dialogues",
    "write_predictions",
]
