"""Transactions from files, data frames and Python objects."""

from mhui_stream.reading.files.account import COUNTED, Tally
from mhui_stream.reading.files.sales import Sales, read_files

__all__ = ["COUNTED", "Sales", "Tally", "read_files"]
