"""MTIF: generated multi-turn instruction following, on drawn scenes or annotated photos."""

from camvr.data.mtif.build import build_mtif
from camvr.data.mtif.settings import MtifSettings

__all__ = ["MtifSettings", "build_mtif"]
