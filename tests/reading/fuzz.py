"""Fuzzes the message decoder: NUMBA_BOUNDSCHECK=1 python -m tests.reading.fuzz [SEED] [MESSAGES]"""

import json
import random
import sys
from collections import Counter

import msgpack

from tests.reading import reference
from tests.reading.support import NOW, decode, job_with, transactions

ODD = [
    None,
    True,
    "",
    "é\n",
    "7",
    " 1e2",
    -1,
    2**63,
    0.00005,
    1e308,
    -0.0,
    [],
    {},
    [[1]],
    {"item": "a"},
    "x" * 40,
]
MEANINGFUL = (
    b'{}[]",:\\u-.0e \x00\x7f\x80\x91\xa1\xc0\xc1\xc4\xc7\xca\xcb\xcf\xd3\xd6\xd9\xdb\xdc\xdd\xdf\xff'
)


def message(rng):
    def fields(**usual):
        pairs = [(name, rng.choice(ODD) if rng.random() < 0.03 else value) for name, value in usual.items()]
        return dict(pair for pair in rng.sample(pairs, len(pairs)) if rng.random() < 0.97)

    lines = [
        fields(
            item=rng.choice(
                [
                    "tea",
                    "thé",
                    '茶\t"/\\',
                    "🍵",
                    7,
                    70_000,
                    "a name of more than eight bytes",
                    f"n{rng.random()}",
                ]
            ),
            quantity=rng.choice([1, 3, -200, 0.455, 40_000]),
            **{rng.choice(["price", "utility"]): rng.choice([2.55, "19.99", 4, rng.random(), -0.5])},
        )
        for _ in range(rng.randrange(4))
    ]
    time = rng.choice([NOW - 5, "2024-07-01T12:00:00Z", None])
    return fields(id=rng.choice(["t1", 12, 2**40]), time=time, items=lines, more=rng.choice(ODD))


def mutated(rng, value):
    value = bytearray(value)
    for _ in range(rng.choice([0, 1, 1, 1, 2, 5])):
        at, other = rng.randrange(len(value) + 1), rng.randrange(len(value) + 1)
        new = rng.choice([b"", rng.randbytes(1), bytes([rng.choice(MEANINGFUL)]), value[other : other + 12]])
        value[at : at + rng.choice([0, 1, 1, 1, 1, 3, 999])] = new
    return bytes(value)


def outcomes(values, job):
    decoded = decode(values, job)
    found = dict(zip(decoded.rows.tolist(), transactions(decoded.batch), strict=True))
    found |= {reject.row: f"{reject.cause}: {reject.message}" for reject in decoded.rejects}
    assert len(decoded.rows) + len(decoded.rejects) == len(values)
    return [found[row] for row in range(len(values))]


def check(rng, format, count, tally):
    def dump(value):
        spacing = rng.choice([{}, {"indent": 1}, {"separators": (",", ":")}])
        return json.dumps(value, ensure_ascii=rng.random() < 0.2, **spacing).encode()

    pack, job = msgpack.packb if format == "msgpack" else dump, job_with(format=format)
    values = [mutated(rng, pack(message(rng))) for _ in range(count)]
    together = outcomes(values, job)
    start = rng.randrange(count)
    for size in (1, 1, 2, 7, 50):
        apart = outcomes(values[start : start + size], job)
        assert apart == together[start : start + size], (values[start : start + size], apart)
        start += size
    for value, outcome in zip(values, together, strict=True):
        try:
            assert outcome == reference.read(value, format, NOW), (value, outcome)
            tally["accepted"] += 1
        except reference.Refused:
            assert isinstance(outcome, str), (value, outcome)
            tally["rejected"] += 1
        except reference.Unsure:
            tally["not compared"] += 1


def main(seed=1, messages=20_000):
    rng, tally = random.Random(seed), Counter()
    for batch in range(messages // 1000):
        check(rng, "json" if batch % 2 else "msgpack", 1000, tally)
    print(json.dumps(tally))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
