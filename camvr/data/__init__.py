"""The dialogue record, the files that hold it, images, and data set builders."""

from camvr.data.aokvqa import build_aokvqa
from camvr.data.check import CheckResult, check_dialogues, load_dialogues
from camvr.data.convert import Conversion, convert_dialogues
from camvr.data.dialogue_file import write_dialogues
from camvr.data.images import ImageSource, load_image
from camvr.data.mtif import MtifSettings, build_mtif
from camvr.data.predictions import Prediction, read_predictions, write_predictions
from camvr.data.published import BuildReport
from camvr.data.readers import read_dialogues
from camvr.data.records import Dialogue, Turn
from camvr.data.show import show_dialogues
from camvr.data.visdial import build_visdial

__all__ = [
    "BuildReport",
    "CheckResult",
    "Conversion",
    "Dialogue",
    "ImageSource",
    "MtifSettings",
    "Prediction",
    "Turn",
    "build_aokvqa",
    "build_mtif",
    "build_visdial",
    "check_dialogues",
    "convert_dialogues",
    "load_dialogues",
    "load_image",
    "read_dialogues",
    "read_predictions",
    "show_dialogues",
    "write_dialogues",
    "write_predictions",
]
