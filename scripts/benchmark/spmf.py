"""Times SPMF's miners, and reads the output format that they and we write."""

import re
import subprocess
from pathlib import Path

from scripts.benchmark.bench import Bench, Peer

THRESHOLD_MINERS = ("d2HUP", "EFIM", "FHM", "HMiner", "ULB-Miner")

Itemsets = dict[frozenset[str], float]

_REPEAT_SECONDS = 6
_START_SECONDS = 3
"""Allowed on top of the cut-off, for the JVM to start and compile the stopwatch."""


def time_spmf(
    bench: Bench, miner: str, file: Path, *numbers: int, seconds: float = _REPEAT_SECONDS
) -> Peer | None:
    """The best time of runs repeated for `seconds` in one JVM; None without a jar."""
    if not bench.options.jar:
        return None
    output = bench.folder / f"{miner}.txt"
    output.unlink(missing_ok=True)
    command = [
        "java",
        "-Xmx6g",
        # FHMDS has a comparator that the usual sort rejects; it would stop in mid-stream and report success.
        *(["-Djava.util.Arrays.useLegacyMergeSort=true"] if miner == "FHMDS" else []),
        *("-cp", bench.options.jar, Path(__file__).with_name("Stopwatch.java")),
        *(miner, seconds, file, output, *numbers),
    ]
    limit = bench.options.cut_off + _START_SECONDS + seconds
    try:
        printed = subprocess.run(
            list(map(str, command)), capture_output=True, timeout=limit, check=True
        ).stdout
        is_whole = True
    except subprocess.TimeoutExpired as timeout:
        printed, is_whole = timeout.stdout or b"", False
    except subprocess.CalledProcessError as failure:
        raise SystemExit(f"{miner} failed:\n{failure.stderr.decode()}") from None
    times = [int(nanoseconds) / 1e9 for nanoseconds in re.findall(rb"^took (\d+)", printed, re.MULTILINE)]
    return Peer(miner, min(times, default=bench.options.cut_off), output if is_whole else None, not times)


def read_windows(path: Path) -> list[tuple[str, Itemsets]]:
    """Each window's heading and itemsets. We start a window with `# ID`, FHMDS with `@NEXT_BATCH`."""
    windows: list[tuple[str, Itemsets]] = []
    for line in path.read_text().splitlines():
        if line.startswith(("#", "@")) or not windows:
            windows.append((line, {}))
        items, tag, utility = line.partition("#UTIL:")
        if tag:
            windows[-1][1][frozenset(items.split())] = float(utility)
    return windows


def read_itemsets(path: Path) -> Itemsets:
    return {items: utility for _, window in read_windows(path) for items, utility in window.items()}


def same_top(ours: Itemsets, theirs: Itemsets) -> bool:
    """Whether two top-k lists agree, but for the choice among those that tie for the last place."""
    last = min(ours.values(), default=0)
    above = [{items: utility for items, utility in side.items() if utility > last} for side in (ours, theirs)]
    return above[0] == above[1] and sorted(ours.values()) == sorted(theirs.values())[-len(ours) :]
