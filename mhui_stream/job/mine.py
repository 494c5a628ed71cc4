"""`[mine]`: which itemsets are reported."""

from typing import Annotated, Literal

from msgspec import Meta, structs

from mhui_stream.job.values import Positive, Section

Amount = Annotated[float, Meta(ge=0, le=1e18)]
Share = Annotated[float, Meta(ge=0, le=1)]
Algorithm = Literal["auto", "mhui-tid", "mhui-bit", "thui", "two-phase", "wsfi"]


class Mining(Section, frozen=True):
    """Which itemsets are reported. Conditions combine with "and"."""

    min_utility: Amount | None = None
    min_share: Share | None = None
    min_per_transaction: Amount | None = None
    top_k: Positive | None = None
    min_length: Positive | None = None
    max_length: Positive | None = None
    min_support: Positive | None = None
    min_bond: Share | None = None
    closed: bool = False
    include: tuple[str | int, ...] = ()
    exclude: tuple[str | int, ...] = ()
    measure: Literal["utility", "average_utility", "weighted_support"] = "utility"
    algorithm: Algorithm = "auto"
    max_itemsets: Positive = 100_000
    max_work: Positive | None = None

    def __post_init__(self) -> None:
        if self.min_length and self.max_length and self.min_length > self.max_length:
            raise ValueError("mine.min_length is larger than mine.max_length")
        if self.include and set(map(str, self.include)) <= set(map(str, self.exclude)):
            raise ValueError("mine.exclude removes every item of mine.include, so nothing can be found")

    @property
    def has_threshold(self) -> bool:
        return (self.min_utility, self.min_share, self.min_per_transaction) != (None, None, None)

    def with_defaults(self) -> "Mining":
        """Give a job that sets no bar the conditions that find bundles in real baskets.

        Without them the top 20 is one giant order and 19 of its subsets.
        """
        if self.has_threshold or self.top_k:
            return self
        longest = self.max_length or (4 if (self.min_length or 1) <= 4 else None)
        return structs.replace(
            self,
            top_k=20,
            min_length=self.min_length or min(2, longest or 2),
            max_length=longest,
            min_support=self.min_support or 10,
            min_bond=0.2 if self.min_bond is None else self.min_bond,
        )
