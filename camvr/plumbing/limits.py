"""Where camvr stops reading. Each is far above real use, and keeps a wrong file from taking minutes or gigabytes."""

MAX_PIXELS = 80_000_000
MAX_JPEG_PIXELS = 256_000_000
MAX_DECODED_JPEG_PIXELS = 25_000_000  # a larger one is decoded at a reduced size
MAX_RECORD_CHARACTERS = 64_000_000  # a line, an item of a JSON array, or a table's cell; it may embed pictures
MAX_NESTING = 100
MAX_TURNS = 10_000
MAX_DOWNLOAD_BYTES = 200_000_000
MAX_QUERY_CHARACTERS = 20_000  # of one round of a search
