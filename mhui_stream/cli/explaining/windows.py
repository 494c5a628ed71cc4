"""A job's windows over files or its input topics, each with a way to question it."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from mhui_stream.batch import Batch
from mhui_stream.errors import InputError
from mhui_stream.job import Job
from mhui_stream.mining.interface import Contents
from mhui_stream.model import Result
from mhui_stream.reading.catalog import Catalog
from mhui_stream.windows import Engine

Windows = Iterator[tuple[Result, Callable[[Result], Contents]]]
"""Each result, with a function that gives its window's contents until the next result is drawn."""


class SalesWindows(NamedTuple):
    files: Sequence[str]
    """With none, the job's input topics are read."""
    catalog: Catalog

    @property
    def is_read_once(self) -> bool:
        return any(name == "-" or Path(name).is_fifo() for name in self.files)

    def read(
        self, job: Job, observe: Callable[[Batch], None], since: int | None, until: int | None
    ) -> Windows:
        """`since` and `until` are inclusive bounds on the ends of time windows."""
        read = self._from_files if self.files else self._from_topics
        return read(job, observe, since, until)

    def _from_files(
        self, job: Job, observe: Callable[[Batch], None], since: int | None, until: int | None
    ) -> Windows:
        from mhui_stream.reading.files import Sales

        sales = Sales(job, self.catalog, may_count=True)
        batches = sales.from_files(self.files)
        first = list(islice(batches, 1))  # with no money in it, `sales.job` counts items
        engine = Engine(sales.job, facts=self.catalog, since=since)

        def results() -> Iterator[Result]:
            for batch in chain(first, batches):
                observe(batch)
                for reject in engine.feed(batch).rejects:
                    raise InputError(reject.message)
                yield from engine.results()
            yield from engine.finish()

        for result in results():
            if until is not None and result.window.end > until:
                return
            yield result, engine.contents

    def _from_topics(
        self, job: Job, observe: Callable[[Batch], None], since: int | None, until: int | None
    ) -> Windows:
        from mhui_stream.kafka.replay import Period, Replay

        bounds = {name: time for name, time in (("since", since), ("until", until)) if time is not None}
        replay = Replay([job], self.catalog, Period(**bounds))
        for index, result in replay.results(lambda batch, _: observe(batch)):
            yield result, partial(replay.contents, index)
