"""Bundles: itemsets that sell together more often than chance. docs/bundles.md has the definition."""

from mhui_stream.mining.bundles.assessing import Assessment, Assessor, Hindsight
from mhui_stream.mining.bundles.miner import mine_bundles

__all__ = ["Assessment", "Assessor", "Hindsight", "mine_bundles"]
