"""MTIF: generated multi-turn instruction following on rendered scenes."""

from camvr.data.mtif.build import MtifSettings, build_mtif

__all__ = ["MtifSettings", "build_mtif"]
