"""An input partition with windows of its own."""

import logging

from mhui_stream.kafka.worker.checkpoint import Checkpoint
from mhui_stream.kafka.worker.decoding import DecodedFetch
from mhui_stream.kafka.worker.fetch import Fetch
from mhui_stream.kafka.worker.stages.base import Stage
from mhui_stream.model import Source
from mhui_stream.windows import Engine

log = logging.getLogger(__name__)


class MiningStage(Stage[DecodedFetch]):
    engine: Engine
    _has_warned = False

    def prepare(self, fetch: Fetch) -> DecodedFetch:
        return self._context.decoder.decode(fetch)

    def consume(self, prepared: DecodedFetch, checkpoint: Checkpoint) -> None:
        self._account(prepared, self.engine.feed(prepared.decoded.batch, prepared.offsets), checkpoint)
        if not self._has_warned and (warning := self.engine.key_warning):
            self._has_warned = True
            log.warning("%s: %s", self._place, warning)

    def _new_engine(self) -> Engine:
        partitions = self._context.partition_counts[self._place.topic]
        return Engine(self._job, Source(*self._place), partitions=partitions, **self._engine_options())
