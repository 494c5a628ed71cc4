"""An experiment's outcomes as a table and as a plot."""

from collections.abc import Callable
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter
from PIL import Image

from scripts.experiments.plan import Experiment
from scripts.experiments.runs import Outcome

Outcomes = dict[str, list[Outcome | None]]
"""For each series, its outcome at each point; None where it was cut off."""

_COLOURS = {
    "auto": "#222222",
    "mhui-tid": "#0072b2",
    "mhui-bit": "#56b4e9",
    "thui": "#d55e00",
    "two-phase": "#e69f00",
    "wsfi": "#009e73",
    "dsm-fi": "#cc79a7",
}
_MARKERS = dict(zip(_COLOURS, "osD^vP*", strict=True))
_DASHES = ["-", "--", ":"]


def table(experiment: Experiment, outcomes: Outcomes) -> str:
    heading = (
        f"{'':18}{'point':>8}{'CPU ms':>12}{'slowest/median':>16}{'MB':>9}{'candidates':>12}{'itemsets':>10}"
    )
    lines = [f"{experiment.name}  {experiment.title}; points: {experiment.axis}", heading]
    for series, row in outcomes.items():
        for point, outcome in zip(experiment.points, row, strict=True):
            figures = f"{'cut off':>12}"
            if outcome:
                seconds, unevenness, megabytes, (candidates, itemsets, _) = outcome
                counted = "" if candidates is None else f"{candidates:,}"
                figures = (
                    f"{seconds * 1000:12,.3f}{unevenness:16.1f}{megabytes:9.1f}{counted:>12}{itemsets:10,}"
                )
            lines.append(f"{series:18}{point:>8}{figures}")
    return "\n".join(lines)


def plot(experiment: Experiment, outcomes: Outcomes, path: Path) -> None:
    span = "in all" if experiment.setting.whole else "per slide"
    panels: dict[str, Callable[[Outcome], float | None]] = {
        f"CPU ms {span}": lambda outcome: outcome.seconds * 1000,
        "peak MB": lambda outcome: outcome.megabytes,
        "candidates of two or more items": lambda outcome: outcome.window.candidates,
    }
    figure = Figure(figsize=(10.5, 3.7), layout="constrained")
    figure.suptitle(experiment.title, fontweight="bold", fontsize=11)
    for axes, (title, value) in zip(figure.subplots(1, 3), panels.items(), strict=True):
        methods = []
        for number, (series, row) in enumerate(outcomes.items()):
            method = series.partition(",")[0]
            colour, dashes = _COLOURS[method], _DASHES[methods.count(method)]
            methods.append(method)
            values = [value(outcome) if outcome else None for outcome in row]
            axes.plot(values, label=series, color=colour, ls=dashes, marker=_MARKERS[method], ms=4, lw=1.3)
            cuts = [place + (number - len(outcomes) / 2) * 0.1 for place, done in enumerate(row) if not done]
            axes.plot(
                cuts, [0.96] * len(cuts), "x", color=colour, mew=2, transform=axes.get_xaxis_transform()
            )
        _scale(axes, title)
        axes.set_xticks(range(len(experiment.points)), list(experiment.points))
        axes.set(xlabel=experiment.axis, xlim=(-0.4, len(experiment.points) - 0.6))
        axes.set_title(title, fontsize=10)
        axes.grid(color="#e4e4e4")
    labels = [series if all(row) else f"{series} (× cut off)" for series, row in outcomes.items()]
    handles = axes.get_legend_handles_labels()[0]
    figure.legend(handles, labels, loc="outside lower center", ncols=len(labels), frameon=False, fontsize=8)
    figure.savefig(path, dpi=100)
    Image.open(path).convert("RGB").quantize(96).save(path, optimize=True)


def _scale(axes: Axes, title: str) -> None:
    """Leave room at the top for the marks of what was cut off."""
    low, high = axes.dataLim.intervaly
    if title.startswith("candidates"):  # which may be 0
        axes.set_yscale("symlog", linthresh=1, linscale=0.5)
        axes.set_ylim(max(low / 10, 0), high * 8 + 1)
        axes.yaxis.set_major_formatter(EngFormatter(sep=""))
    elif title.endswith("MB") and high < 30 * low:
        axes.set_ylim(0, high * 1.15)
    else:
        axes.set_yscale("log")
        axes.set_ylim(top=high * (high / low) ** 0.18)
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 200 * low else (1,)))
        axes.yaxis.set_major_formatter("{x:,g}")
        axes.yaxis.set_minor_formatter(NullFormatter())
