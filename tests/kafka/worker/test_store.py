import random
import shutil
from types import SimpleNamespace

import pytest

from mhui_stream.errors import DamagedStateError
from mhui_stream.kafka.worker.directory import DataDirectory
from mhui_stream.kafka.worker.fetch import Place
from mhui_stream.kafka.worker.group.store import Store

PLACE = Place("changelog", 0)
VALUE = random.Random(0).randbytes(50_000)


def open_store(folder):
    return Store(SimpleNamespace(app=None, name="table"), folder, lambda _, error: pytest.fail(str(error)))


@pytest.fixture
def folder(tmp_path):
    store = open_store(tmp_path)
    store.apply(0, [(b"a", VALUE), (b"b", b"gone"), (b"c", VALUE)], 2)
    store.apply(0, [(b"b", None)], 4)
    store.close()
    return tmp_path


def test_records_and_their_offset_outlive_a_restart(folder):
    store = open_store(folder)
    assert (store.persisted_offset(PLACE), store.entries(0)) == (4, {b"a": VALUE, b"c": VALUE})


@pytest.mark.parametrize("pattern", ["CURRENT", "MANIFEST-*", "*.sst"])
def test_a_database_that_does_not_open_starts_empty(folder, pattern):
    for file in folder.rglob(pattern):
        file.write_bytes(b"rubbish\n" * 10)
    store = open_store(folder)
    assert (store.persisted_offset(PLACE), store.entries(0)) == (-1, {})


@pytest.mark.timeout(60, method="thread")
def test_a_record_of_any_kind_in_the_manifest_cannot_hang_the_start(folder, tmp_path_factory):
    for kind in [0, *range(5, 16), 130, 131, 255]:
        copy = shutil.copytree(folder, tmp_path_factory.mktemp("copy") / "store")
        [file] = copy.rglob("MANIFEST-*")
        file.write_bytes(file.read_bytes() + b"crc!\x04\x00" + bytes([kind]) + b"rubbish!")
        assert open_store(copy).persisted_offset(PLACE) == -1


def test_a_damaged_block_is_not_taken_for_the_end(folder):
    [file] = folder.rglob("*.sst")
    file.write_bytes(file.read_bytes().replace(VALUE[:8], bytes(8)))
    with pytest.raises(DamagedStateError):
        open_store(folder).entries(0)


def test_what_an_earlier_topic_of_the_same_name_left_is_deleted(tmp_path):
    with DataDirectory(tmp_path) as directory:
        old, other = directory.table("changelog", "1"), directory.table("other", "1")
        old.mkdir(parents=True)
        other.mkdir(parents=True)
        directory.table("changelog", "2")
    assert (old.exists(), other.exists()) == (False, True)
