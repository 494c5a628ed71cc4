"""A fresh, exact search of one window. docs/miner.md explains the method.

A *node* is an itemset, whose *rows* are the baskets that hold it; a *branch* adds one later item. A *free*
item is a later one in every row, and a *witness* a skipped one in every row. A *turn* is one branch of the
root, and a *lane* a list of turns that one thread takes.
"""

from mhui_stream.mining.search.root import Census
from mhui_stream.mining.search.strategy import Search

__all__ = ["Census", "Search"]
