"""A Faust table's RocksDB store, with a database for each partition. Used on the event loop only.

The changelog is the truth and this is its cache: it may lag, and what cannot be read is thrown away.
"""

import contextlib
import logging
import shutil
import struct
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import faust.stores.base
from crc32c import crc32c
from rocksdict import BlockBasedOptions, DBCompressionType, Options, Rdict, WriteBatch, WriteOptions

from mhui_stream.errors import DamagedStateError, StateError
from mhui_stream.kafka.worker.checkpoint import Recovered
from mhui_stream.kafka.worker.fetch import Interrupted, Place

WRITE_BUFFER = 8 << 20
_OFFSET = b"offset"
_LOG_BLOCK, _CRC_MASK = 32_768, 0xA282EAD8
_LOG_HEADER = struct.Struct("<IHB")  # masked CRC-32C of the kind and the body, length, kind

log = logging.getLogger(__name__)


class Store(faust.stores.base.Store):  # type: ignore[misc]
    """Holds the records of one changelog topic in `folder`. `fail` is told of a partition's failed write."""

    logger = logging.getLogger("faust.stores")

    def __init__(self, table: Any, folder: Path, fail: Callable[[int, Exception], None]) -> None:
        super().__init__("rocksdb://", table.app, table)
        self._folder = folder
        self._fail = fail
        self._databases: dict[int, Rdict] = {}
        self._recoveries: dict[int, Recovered] = {}

    def persisted_offset(self, tp: Any) -> int:
        """The offset of the last changelog record that was applied; -1 if none was."""
        try:
            return int(self._database(tp.partition).get(_OFFSET) or -1)
        except Exception as error:  # rocksdict raises no narrower kind
            log.warning("The local state of %s/%s is damaged, and will be rebuilt: %s", *tp, error)
        self.discard(tp.partition)
        return -1

    def begin_recovery(self, changelog: Place) -> Recovered:
        """The object in which the recovery of a partition will show how far it has come."""
        recovered = self._recoveries[changelog.partition] = Recovered(self.persisted_offset(changelog))
        return recovered

    def apply_changelog_batch(self, batch: Iterable[Any], **_: Any) -> None:
        """Faust calls this while it recovers."""
        for fetch in (event.value for event in batch):
            partition = fetch.place.partition
            try:
                if recovered := self._recoveries.get(partition):
                    self.apply(partition, recovered.note(fetch).items(), recovered.settled_to)
            except Interrupted as error:  # Faust would log it, and wait for ever
                del self._recoveries[partition]
                self._fail(partition, DamagedStateError(str(error)))

    def apply(self, partition: int, changes: Iterable[tuple[bytes, bytes | None]], offset: int) -> None:
        """Write changelog records, the last of which was at `offset`, all or nothing."""
        batch = WriteBatch(raw_mode=True)
        for key, value in changes:
            if value is None:
                batch.delete(key)
            else:
                batch.put(key, value)
        batch.put(_OFFSET, b"%d" % offset)
        # What a crash takes from memory is read from the changelog again, so a second log would be waste.
        unlogged = WriteOptions()
        unlogged.disable_wal = True  # type: ignore[method-assign,assignment]
        try:
            self._database(partition).write(batch, unlogged)
        except Exception as error:
            unwritable = StateError(f"cannot write to {self._folder}: {error}. Free or mend that disk.")
            self._fail(partition, DamagedStateError(str(error)) if "Corruption" in str(error) else unwritable)

    def entries(self, partition: int) -> dict[bytes, bytes]:
        try:
            return {key: value for key, value in self._scan(partition) if key != _OFFSET}
        except Exception as error:
            raise DamagedStateError(str(error)) from None

    def discard(self, partition: int) -> None:
        self._close(partition)
        shutil.rmtree(self._folder / str(partition), ignore_errors=True)

    async def on_rebalance(self, assigned: set[Any], revoked: set[Any], *_: Any) -> None:
        for topic, partition in revoked:
            if topic == self.table.changelog_topic_name:
                self._close(partition)

    def close(self) -> None:
        for partition in list(self._databases):
            self._close(partition)

    def _scan(self, partition: int) -> Iterator[tuple[bytes, bytes]]:
        cursor = self._database(partition).iter()
        cursor.seek_to_first()
        while cursor.valid():
            yield cursor.key(), cursor.value()
            cursor.next()
        cursor.status()  # a damaged block ends the scan early, and shows only here

    def _database(self, partition: int) -> Rdict:
        if partition not in self._databases:
            path = self._folder / str(partition)
            path.mkdir(parents=True, exist_ok=True)
            for file in (*path.glob("MANIFEST-*"), *path.glob("*.log")):
                if not _is_intact(file.read_bytes()):
                    raise DamagedStateError(f"{file.name} does not match its checksums")
            self._databases[partition] = Rdict(str(path), _options())
        return self._databases[partition]

    def _close(self, partition: int) -> None:
        if (database := self._databases.pop(partition, None)) is not None:
            with contextlib.suppress(Exception):  # what is not flushed is recovered
                database.close()

    def _unused(self, *_: Any) -> Any:
        raise NotImplementedError("state is read whole, and written through checkpoints")

    __getitem__ = __setitem__ = __delitem__ = __iter__ = __len__ = reset_state = _unused
    backup_partition = restore_backup = _unused


def _is_intact(journal: bytes) -> bool:
    """Check a file in RocksDB's log format, since its own reader can loop for ever on a damaged one."""
    for start in range(0, len(journal), _LOG_BLOCK):
        block, at = journal[start : start + _LOG_BLOCK], 0
        while at + _LOG_HEADER.size <= len(block):
            stored, length, _ = _LOG_HEADER.unpack_from(block, at)
            end = at + _LOG_HEADER.size + length
            crc = crc32c(block[at + _LOG_HEADER.size - 1 : end])
            if stored != ((crc >> 15 | crc << 17) + _CRC_MASK) % 2**32:
                return False
            at = end
    return True


def _options() -> Options:
    """For large values that are read once a start and soon deleted: no cache, and small, prompt files."""
    options = Options(raw_mode=True)
    options.create_if_missing(True)
    options.set_write_buffer_size(WRITE_BUFFER)
    options.set_target_file_size_base(2 * WRITE_BUFFER)
    options.set_max_bytes_for_level_base(4 * WRITE_BUFFER)
    options.set_compression_type(DBCompressionType.none())
    options.set_max_open_files(64)
    options.set_max_file_opening_threads(1)
    options.set_keep_log_file_num(2)
    options.set_max_log_file_size(1 << 20)
    options.set_max_manifest_file_size(1 << 20)
    options.set_stats_dump_period_sec(0)
    blocks = BlockBasedOptions()
    blocks.disable_cache()
    options.set_block_based_table_factory(blocks)
    return options
