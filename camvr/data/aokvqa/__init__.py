"""A-OKVQA (Schwenk et al., 2022), as dialogues or as single turns."""

from camvr.data.aokvqa.build import build_aokvqa

__all__ = ["build_aokvqa"]
