"""A fresh, exact search of one window. docs/miner.md explains the method."""

from mhui_stream.mining.search.root import Census
from mhui_stream.mining.search.strategy import Search

__all__ = ["Census", "Search"]
