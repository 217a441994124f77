"""Reads dialogues from the files that users have: a container gives records, and each record's shape is detected."""

from typing import TYPE_CHECKING

from camvr.exports import on_first_use

if TYPE_CHECKING:
    from camvr.data.readers.scan import Entry, read_dialogues, scan_dialogues

__all__ = ["Entry", "read_dialogues", "scan_dialogues"]

# Imported on first use, so that reading predictions does not wait for Pillow.
__getattr__ = on_first_use(__name__, {"scan": __all__})
