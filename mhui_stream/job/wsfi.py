"""`[wsfi]`: WSFI-Mine's own settings, and what each classic method can honour."""

from mhui_stream.job.mine import Amount, Mining, Share
from mhui_stream.job.values import Section


class Wsfi(Section, frozen=True):
    """WSFI-Mine's own settings. Its threshold φ is `[mine]`'s, or equation 2's, or the higher of the two."""

    equations: bool = False
    """Take φ and ε from the paper's equations 2 and 3, afresh in each window."""
    weight_range: tuple[Amount, Amount] | None = None
    """The least and greatest weight in those equations; by default, those of the window's items."""
    epsilon: Amount | None = None
    """ε: an itemset from here up to φ is latent."""
    epsilon_ratio: Share | None = None
    """ε as a fraction of φ, for a φ that moves."""
    latent: bool = False
    """Publish the latent itemsets too."""
    maximal: bool = False
    """Report only the frequent itemsets that are in no larger one."""

    def __post_init__(self) -> None:
        if self.weight_range and self.weight_range[0] > self.weight_range[1]:
            raise ValueError("wsfi.weight_range must give the smaller weight first, such as [0.2, 0.8]")
        if self.weight_range and not self.equations:
            raise ValueError("wsfi.weight_range is used by equations 2 and 3 only; set wsfi.equations = true")
        if self.epsilon is not None and self.epsilon_ratio is not None:
            raise ValueError("give wsfi.epsilon or wsfi.epsilon_ratio, not both")
        if self.latent and not self.has_epsilon:
            raise ValueError(
                "wsfi.latent needs a lower threshold: set wsfi.epsilon, wsfi.epsilon_ratio or wsfi.equations"
            )

    @property
    def has_epsilon(self) -> bool:
        return self.equations or self.epsilon is not None or self.epsilon_ratio is not None


def check_method(mine: Mining, wsfi: Wsfi) -> None:
    """Raise ValueError for a combination that `mine.algorithm` cannot honour."""
    if mine.algorithm != "wsfi":
        if wsfi != Wsfi():
            raise ValueError('the [wsfi] section needs mine.algorithm = "wsfi"; set that, or remove it')
        return
    if mine.measure != "weighted_support":
        raise ValueError(
            f'mine.algorithm = "wsfi" counts transactions, so it cannot rank by {mine.measure}; '
            'set mine.measure = "weighted_support", or choose another algorithm'
        )
    if (wsfi.has_epsilon or wsfi.maximal) and not (mine.has_threshold or wsfi.equations):
        key = "maximal" if wsfi.maximal else "epsilon" if wsfi.epsilon_ratio is None else "epsilon_ratio"
        raise ValueError(
            f"wsfi.{key} needs to know what is frequent: "
            "set mine.min_utility, mine.min_share, mine.min_per_transaction or wsfi.equations"
        )
    fixed = mine.min_share is None and mine.min_per_transaction is None and not wsfi.equations
    if fixed and (wsfi.epsilon or 0) > (mine.min_utility or 0):
        raise ValueError("wsfi.epsilon is larger than mine.min_utility, so nothing could be latent; lower it")
