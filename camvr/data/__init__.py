"""The dialogue record, the files that hold it, images, and data set builders."""

from typing import TYPE_CHECKING

from camvr.exports import on_first_use

if TYPE_CHECKING:
    from camvr.data.aokvqa import build_aokvqa
    from camvr.data.check import CheckResult, check_dialogues, load_dialogues
    from camvr.data.convert import Conversion, convert_dialogues
    from camvr.data.dialogue_file import write_dialogues
    from camvr.data.facts import build_facts
    from camvr.data.images import ImageSource, load_image
    from camvr.data.locomo import build_locomo
    from camvr.data.mtif import MtifSettings, build_mtif
    from camvr.data.objects import build_objects
    from camvr.data.persona import build_persona
    from camvr.data.predictions import Prediction, read_predictions, write_predictions
    from camvr.data.published import BuildReport
    from camvr.data.readers import read_dialogues
    from camvr.data.records import Dialogue, Turn
    from camvr.data.sgd import build_sgd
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
    "build_facts",
    "build_locomo",
    "build_mtif",
    "build_objects",
    "build_persona",
    "build_sgd",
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

# Imported on first use, so that scoring a file does not wait for the builders.
_HOMES = {
    "aokvqa": ("build_aokvqa",),
    "check": ("CheckResult", "check_dialogues", "load_dialogues"),
    "convert": ("Conversion", "convert_dialogues"),
    "dialogue_file": ("write_dialogues",),
    "facts": ("build_facts",),
    "images": ("ImageSource", "load_image"),
    "locomo": ("build_locomo",),
    "mtif": ("MtifSettings", "build_mtif"),
    "objects": ("build_objects",),
    "persona": ("build_persona",),
    "predictions": ("Prediction", "read_predictions", "write_predictions"),
    "published": ("BuildReport",),
    "readers": ("read_dialogues",),
    "records": ("Dialogue", "Turn"),
    "sgd": ("build_sgd",),
    "show": ("show_dialogues",),
    "visdial": ("build_visdial",),
}
__getattr__ = on_first_use(__name__, _HOMES)
