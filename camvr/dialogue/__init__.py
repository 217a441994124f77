"""The model, its configuration, a dialogue's state, and the checkpoint."""
