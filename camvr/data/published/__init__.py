"""What the builders of published data sets share: reading annotation files, and finding pictures for the result."""

from camvr.data.published.output import BuildReport, Picture, find_pictures, write_counted
from camvr.data.published.values import BLANK, read_records, whole_number

__all__ = [
    "BLANK",
    "BuildReport",
    "Picture",
    "find_pictures",
    "read_records",
    "whole_number",
    "write_counted",
]
