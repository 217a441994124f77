"""VisDial v1.0 (Das et al., 2017)."""

from camvr.data.visdial.build import build_visdial

__all__ = ["build_visdial"]
