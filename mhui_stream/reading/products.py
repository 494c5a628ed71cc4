"""What is known of the items apart from their sales."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property

from mhui_stream.reading.numbers import float_for


@dataclass(frozen=True)
class Catalog:
    """Each item's price, weight, label, category and cost."""

    prices: Mapping[str, Decimal] | None = None
    """As written: a line is rounded only after its price is multiplied by its quantity."""
    weights: Mapping[str, int] | None = None
    """In units of 10^-`input.decimals`."""
    labels: Mapping[str, str] = field(default_factory=dict)
    categories: Mapping[str, str] = field(default_factory=dict)
    """An item that is not here has no category."""
    costs: Mapping[str, Decimal] | None = None
    """For one unit, as written. They are read only for a job that wants margins."""
    maybe_prices: Sequence[str] = field(default=(), compare=False)
    """If no column was known to hold the prices: those that may."""

    @cached_property
    def float_prices(self) -> dict[str, float]:
        return {item: float_for(price) for item, price in (self.prices or {}).items()}

    @cached_property
    def float_costs(self) -> dict[str, float]:
        return {item: float_for(cost) for item, cost in (self.costs or {}).items()}
