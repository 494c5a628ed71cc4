import msgpack
import numpy as np
import pytest

from mhui_stream.digests import digests_of
from mhui_stream.job import Job
from mhui_stream.texts import TextIndex, Texts
from mhui_stream.windows.vocabulary import Vocabulary


@pytest.mark.parametrize("count", [0, 3, 40, 70_000])
def test_texts_of_any_length_and_number_survive_packing(count):
    names = [f"{number}" for number in range(count)] + ["é" * size for size in (0, 15, 16, 128, 40_000)]
    texts = Texts.unpack(msgpack.packb([*names, None]))
    assert list(texts) == msgpack.unpackb(texts.pack()) == [*names, ""]
    assert (texts.digests == digests_of([*names, None])).all()
    assert list(texts.take(np.array([count + 1, -1, count + 1]))) == ["é" * 15, "", "é" * 15]


def test_an_index_keeps_its_numbers_as_it_grows():
    index, known = TextIndex(), {}
    for size in (1, 5, 300, 20, 5000):
        names = [str(number) for number in np.random.default_rng(size).integers(2 * size, size=size)]
        unknown = [name for name in dict.fromkeys(names) if name not in known]
        numbers, new = index.numbers(Texts.of(names))
        assert numbers.tolist() == [known.setdefault(name, len(known)) for name in names]
        assert [names[row] for row in new] == unknown


def test_an_item_keeps_its_latest_label():
    vocabulary = Vocabulary(Job(), None)
    vocabulary.codes(["bun"])
    for label, kept in (("Tea", "Tea"), ("", "Tea"), ("Assam", "Assam"), ("Tea", "Tea")):
        vocabulary.codes(["tea"], [label])
        assert vocabulary.label(1) == kept
    vocabulary.codes(["jam"])
    smaller, _ = vocabulary.keeping(np.array([False, True, True]))
    assert (smaller.names, smaller.labels) == (["tea", "jam"], ["Tea", ""])
