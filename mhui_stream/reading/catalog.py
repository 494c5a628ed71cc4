"""The catalog: each item's price, cost, weight, label and category."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property

from mhui_stream.job import Job
from mhui_stream.reading.amounts import float_for


@dataclass(frozen=True)
class Catalog:
    """What is known of the items apart from their sales."""

    prices: Mapping[str, Decimal] | None = None
    """As written: a line is rounded only after its price is multiplied by its quantity."""
    weights: Mapping[str, int] | None = None
    """In units of 10^-`input.decimals`."""
    labels: Mapping[str, str] = field(default_factory=dict)
    categories: Mapping[str, str] = field(default_factory=dict)
    """An item that is not here has no category."""
    costs: Mapping[str, Decimal] | None = None
    """For one unit, as written. They are read only for a job that wants margins."""

    @cached_property
    def float_prices(self) -> dict[str, float]:
        return {item: float_for(price) for item, price in (self.prices or {}).items()}


def load_catalog(job: Job) -> Catalog:
    """Read `input.catalog`; the catalog is empty if the job has none."""
    if job.input.catalog is None:
        return Catalog()
    from mhui_stream.reading.files.products import read_products  # imports Polars, which takes a while

    return read_products(job.input.catalog, job)
