"""The warm-up, then fine-tuning on transformers' Trainer."""
