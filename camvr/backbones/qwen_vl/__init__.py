"""The original Qwen-VL and Qwen-VL-Chat, read from their published files with none of their remote code."""

from camvr.backbones.qwen_vl.backbone import QwenVL

__all__ = ["QwenVL"]
