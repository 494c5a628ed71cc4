"""Some of a ledger's rows as the job mines them: by item, or by category."""

from mhui_stream.arrays import Ints
from mhui_stream.job import Job
from mhui_stream.mining.categories import by_category
from mhui_stream.mining.interface import Contents
from mhui_stream.windows.ledger import Ledger


def contents_of(job: Job, ledger: Ledger, rows: Ints) -> Contents:
    contents, vocabulary = ledger.contents(rows), ledger.vocabulary
    if job.mine.level == "item":
        return contents
    contents = by_category(contents, vocabulary.excluded)
    if job.mine.measure == "weighted_support":  # a category has one weight, however many items it sold
        contents.baskets.utilities[:] = vocabulary.weights[contents.baskets.items]
    return contents
