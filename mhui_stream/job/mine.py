"""`[mine]`: which itemsets are reported."""

from typing import Annotated, Literal

from msgspec import Meta, structs

from mhui_stream.job.values import Positive, Section

Amount = Annotated[float, Meta(ge=0, le=1e18)]
Share = Annotated[float, Meta(ge=0, le=1)]
Algorithm = Literal["auto", "mhui-tid", "mhui-bit", "thui", "two-phase", "wsfi"]

DEFAULT_COUNT = 20
MOST_BUNDLES = 10_000
LONGEST_BUNDLE = 4


class Mining(Section, frozen=True):
    """Which itemsets are reported. Conditions combine with "and"."""

    bundles: Annotated[int, Meta(ge=1, le=MOST_BUNDLES)] | None = None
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
    level: Literal["item", "category"] = "item"
    across: bool = False
    recent: Positive | str | None = None
    measure: Literal["utility", "average_utility", "weighted_support"] = "utility"
    algorithm: Algorithm = "auto"
    max_itemsets: Positive = 100_000
    max_work: Positive | None = None

    def __post_init__(self) -> None:
        if self.min_length and self.max_length and self.min_length > self.max_length:
            raise ValueError("mine.min_length is larger than mine.max_length")
        if self.include and set(map(str, self.include)) <= set(map(str, self.exclude)):
            raise ValueError("mine.exclude removes every item of mine.include, so nothing can be found")
        if self.bundles and (obstacle := self._against_bundles()):
            raise ValueError(f"mine.bundles cannot go with {obstacle}; remove one of them")

    @property
    def has_threshold(self) -> bool:
        return (self.min_utility, self.min_share, self.min_per_transaction) != (None, None, None)

    def _against_bundles(self) -> str | None:
        """A setting that asks for something else than bundles, if there is one."""
        obstacles = {
            "mine.top_k, which asks for plain high-utility itemsets": self.top_k,
            "a threshold, which asks for plain high-utility itemsets": self.has_threshold,
            "mine.closed": self.closed,
            f'mine.algorithm = "{self.algorithm}"': self.algorithm != "auto",
            f"a length that is not from 2 to {LONGEST_BUNDLE}": self.max_length == 1
            or max(self.min_length or 0, self.max_length or 0) > LONGEST_BUNDLE,
        }
        return next((name for name, applies in obstacles.items() if applies), None)

    def with_defaults(self) -> "Mining":
        """A job that asks no question gets bundles, or a plain top 20 if its settings rule them out."""
        if self.has_threshold or self.top_k:
            return self
        if not self._against_bundles():
            longest = self.max_length or max(self.min_length or 2, 2)
            return structs.replace(self, bundles=self.bundles or DEFAULT_COUNT, max_length=longest)
        return structs.replace(self, top_k=DEFAULT_COUNT)
