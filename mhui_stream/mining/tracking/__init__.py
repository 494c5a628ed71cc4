"""Follows small slides without searching each window. docs/miner.md explains the method."""

from mhui_stream.mining.tracking.tracker import Allowance, Tracker

__all__ = ["Allowance", "Tracker"]
