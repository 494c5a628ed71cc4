"""Transactions from files, data frames and Python objects."""

from mhui_stream.reading.files.objects import batch_from_objects
from mhui_stream.reading.files.reading import batches_from_frame, read_files, read_records

__all__ = ["batch_from_objects", "batches_from_frame", "read_files", "read_records"]
