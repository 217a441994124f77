"""Two-tower models that put texts and pictures in one space: BLIP, CLIP and SigLIP."""

from camvr.retrieval.encoders.base import EncodedText, Encoder, EncoderIdentity
from camvr.retrieval.encoders.loading import DEFAULT_ENCODER, load_encoder

__all__ = ["DEFAULT_ENCODER", "EncodedText", "Encoder", "EncoderIdentity", "load_encoder"]
