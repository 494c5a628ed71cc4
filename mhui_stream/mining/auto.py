"""The default miner."""

from mhui_stream.mining.base import Findings, WindowMiner
from mhui_stream.mining.interface import Answer, Items
from mhui_stream.mining.rules import Bar
from mhui_stream.mining.search import Search


class AutoMiner(WindowMiner):
    _floor = 0

    def search(self, bar: Bar, items: Items) -> Findings:
        search = Search(
            self.window.baskets, items, self.rules, bar, self.max_work, bool(self.conditions.top_k)
        )
        found, exact_to_length = search.best(self._floor)
        self.steps = search.steps
        return Findings(found, True, exact_to_length)

    def answer(self, slide: int, items: Items) -> Answer:
        answer = super().answer(slide, items)
        values = answer.ranking.value
        self._floor = int(values[-1]) if len(values) == self.rules.keep else 0
        return answer
