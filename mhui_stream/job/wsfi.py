"""`[wsfi]`: WSFI-Mine's own settings, and what each classic method can honour."""

from mhui_stream.job.mine import Mining
from mhui_stream.job.values import Section
from mhui_stream.job.window import Windowing


class Wsfi(Section, frozen=True):
    """WSFI-Mine's own settings."""

    @property
    def sets_threshold(self) -> bool:
        """Whether these settings give the bar, so that `[mine]` needs none."""
        return False


def check_method(mine: Mining, wsfi: Wsfi, window: Windowing) -> None:
    """Raise ValueError for a combination that `mine.algorithm` cannot honour."""
