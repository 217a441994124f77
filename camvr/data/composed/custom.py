"""Users' own queries."""

FORMAT_VERSION = 1
