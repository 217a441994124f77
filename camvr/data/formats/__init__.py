"""The records that camvr reads and writes, and their files."""
