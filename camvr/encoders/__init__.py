"""The pretrained encoders of the memory and of search: one for sentences, and two-tower ones for pictures and texts."""

DEFAULT_ENCODER = "google/siglip-base-patch16-224"
DEFAULT_SENTENCE_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
