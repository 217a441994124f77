"""The training pass, and the losses of the answer, the read and the focus."""
