"""The HTML report on one run or several. It needs no model library."""

from camvr.reports.page import write_page

__all__ = ["write_page"]
