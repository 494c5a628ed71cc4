"""Transactions from files, data frames and Python objects."""

from mhui_stream.reading.files.account import COUNTED, InputTally
from mhui_stream.reading.files.sales import Sales, read_files

__all__ = ["COUNTED", "InputTally", "Sales", "read_files"]
