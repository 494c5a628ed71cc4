"""Which settings each experiment tries. Points run from the easiest to the hardest."""

from dataclasses import replace
from typing import Any, NamedTuple

from scripts.experiments.runs import Setting

Variants = dict[str, dict[str, Any]]
"""By its label, what a point or a series changes in the experiment's setting."""


class Experiment(NamedTuple):
    name: str
    title: str
    setting: Setting
    axis: str
    points: Variants
    series: Variants
    escalates: bool = True
    """Whether a series that is cut off at one point would be at every later one."""

    def at(self, point: str, series: str) -> Setting:
        return replace(self.setting, **self.points[point], **self.series[series])


def _percents(*values: str) -> Variants:
    return {value: {"percent": value} for value in values}


def _sizes(key: str, *values: int) -> Variants:
    return {f"{value // 1000}K" if value >= 1000 else str(value): {key: value} for value in values}


def _methods(*names: str) -> Variants:
    return {name: {"method": name} for name in names}


_SHARE, _SUPPORT = "minimum utility, % of the window's", "minimum support, %"
_THESIS = _methods("auto", "mhui-tid", "mhui-bit", "thui", "two-phase")
_WSFI = _methods("auto", "wsfi", "thui", "dsm-fi")
_STABILITY = {
    f"{method}, {data}": {"method": method, "data": f"{data}D100K"}
    for method in ("auto", "mhui-tid")
    for data in ("T10I6", "T15I10", "T20I15")
}
_WEIGHTED = Setting(data="T10I4D100K", window=10_000, slide=5000, weighted=True)

EXPERIMENTS = [
    Experiment(
        "thesis-4.1",
        "TransSW: T5I4D100K, window 5,000, slide 1",
        Setting(data="T5I4D100K", window=5000, slide=1),
        _SHARE,
        _percents("6", "5", "4", "3", "2", "1", "0.9"),
        _THESIS,
    ),
    Experiment(
        "thesis-4.2.1",
        "TimeSW: T10I6D100K, window 30,000, slide 10,000",
        Setting(),
        _SHARE,
        _percents("1", "0.8", "0.6", "0.5", "0.3"),
        _THESIS,
    ),
    Experiment(
        "thesis-4.2.2",
        "Partition size: T10I6D100K, window 30,000, 0.5%",
        Setting(),
        "partition size",
        _sizes("slide", 15_000, 10_000, 5000, 1000, 100, 1),
        _THESIS,
    ),
    Experiment(
        "thesis-4.3",
        "Longer baskets: window 30,000, slide 10,000, 1%",
        Setting(percent="1"),
        "data",
        {name: {"data": f"{name}D100K"} for name in ("T10I6", "T15I10", "T20I15", "T30I20")},
        _THESIS,
    ),
    Experiment(
        "thesis-4.4-threshold",
        "Stability: window 30,000, slide 10,000",
        Setting(),
        _SHARE,
        _percents("1", "0.8", "0.6", "0.5"),
        _STABILITY,
    ),
    Experiment(
        "thesis-4.4-partition",
        "Stability: window 30,000, 0.5%",
        Setting(),
        "partition size",
        _sizes("slide", 15_000, 10_000, 1000, 100),
        _STABILITY,
    ),
    Experiment(
        "thesis-4.4-window",
        "Stability: slide 10,000, 1%",
        Setting(percent="1"),
        "window size",
        _sizes("window", 20_000, 30_000, 40_000, 60_000),
        _STABILITY,
        escalates=False,
    ),
    Experiment(
        "wsfi-4.1",
        "Weighted support: T10I4D100K, window 10,000, slide 5,000",
        _WEIGHTED,
        _SUPPORT,
        _percents("2", "1", "0.8", "0.6", "0.4", "0.2"),
        _WSFI,
    ),
    Experiment(
        "wsfi-4.2",
        "Scalability: T10I4, window 10,000, slide 5,000",
        replace(_WEIGHTED, whole=True),
        "transactions",
        {size: {"data": f"T10I4D{size}"} for size in ("100K", "200K", "500K", "1000K")},
        {
            f"{method}, {percent}%": {"method": method, "percent": percent}
            for method, percent in [
                ("auto", "0.2"),
                ("wsfi", "0.2"),
                ("wsfi", "2"),
                ("thui", "0.2"),
                ("thui", "2"),
            ]
        },
    ),
]


def mushroom(path: str) -> Experiment:
    """The paper's thresholds come last: they admit tens of millions of itemsets."""
    setting = Setting(data=path, window=10_000, weighted=True, whole=True)
    points = _percents("40", "20", "10", "1", "0.2")
    return Experiment("wsfi-4.1-mushroom", "Mushroom, as one window", setting, _SUPPORT, points, _WSFI)
