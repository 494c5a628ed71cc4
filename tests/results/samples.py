"""Results and input files for the tests of output."""

import json
import time

from mhui_stream.model import Itemset, Result, Source, Window, source_id

DAY = 86_400_000
MONDAY = 1_704_067_200_000  # 2024-01-01
MARKUP = "</script><img src=x onerror=\"document.title='run'\"><b>[red]tea[/red]</b>"


def itemset(*items, utility=10.5, previous_rank=None):
    return Itemset(items, utility, 3, 0.5, 0.25, previous_rank)


def result(day=1, *, key=None, job="shop", run=1, final=True, itemsets=None, left=(), gross=100.0, **rest):
    end = MONDAY + day * DAY
    return Result(
        f"{source_id(job, 'sales/0', key)}/{end}",
        job,
        run,
        Source("sales", 0, key),
        Window("time", end - 7 * DAY, end, True, 12, 90.0, gross, 0),
        final,
        "advice" not in rest,
        [itemset("jam", "tea")] if itemsets is None else itemsets,
        list(left),
        **rest,
    )


def sale(day, items, **fields):
    """A transaction at noon of a day, counted from MONDAY as 0. `items` maps each item to its utility."""
    lines = [{"item": item, "utility": utility} for item, utility in items.items()]
    return {"time": MONDAY + day * DAY + DAY // 2, "items": lines, **fields}


def write_sales(path, sales):
    path.write_text("".join(json.dumps(each) + "\n" for each in sales))
    return path


def eventually(check, seconds=10):
    deadline = time.monotonic() + seconds
    while not check():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def settings(*pairs):
    return [word for pair in pairs for word in ("--set", pair)]
