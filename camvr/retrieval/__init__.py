"""Image search: an index of embeddings, search by conversation (MAQIU), and composed search (OSrCIR)."""
