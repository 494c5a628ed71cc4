"""Which fields a job reads. One that it does not need is not read, and so cannot be at fault."""

from mhui_stream.job import Job
from mhui_stream.job.input import DISCOUNTS
from mhui_stream.reading.drafts import MONEY


def needed_fields(job: Job) -> set[str]:
    """With those that are only compared: `total`, `rebate` and `currency`."""
    settings = job.input
    fields, stated = settings.fields, settings.fields.given
    needed = {"id", "time", "key", "items", "item", "label", "quantity", "price", "utility", *stated}
    if job.conditions.bundles:
        needed.add("customer")
    if not fields.price and fields.utility is None:
        needed.add("total")
    if not fields.utility and not stated.keys() & set(DISCOUNTS):
        needed.add("rebate")
    if not any("currency" in path.lower() for path in (*settings.where, *settings.unless)):
        needed.add("currency")
    if job.mine.measure == "weighted_support":
        needed -= {*MONEY, *DISCOUNTS, "cost", "rebate", "currency"}
    return {field for field in needed if stated.get(field) != ""}
