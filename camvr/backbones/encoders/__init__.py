"""Two-tower models that put texts and pictures in one space: BLIP, CLIP and SigLIP."""

from camvr.backbones.encoders.base import EncodedText, Encoder, EncoderIdentity
from camvr.backbones.encoders.loading import DEFAULT_ENCODER, encoder_width, load_encoder

__all__ = ["DEFAULT_ENCODER", "EncodedText", "Encoder", "EncoderIdentity", "encoder_width", "load_encoder"]
