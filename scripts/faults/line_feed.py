"""The same untidy input with a record for each line, as plain JSON or as Debezium's change events."""

import msgspec

from scripts.faults.feed import POISON, Feed

MOST_LINES = 8


class LineFeed(Feed):
    """Some lines are amended at once, and in change events some are deleted."""

    def send(self, records, producer=None):
        super().send([line for record in records for line in self._lines(*record)], producer)

    def _lines(self, place, key, value):
        if value is None or value in POISON:
            yield place, key, value
            return
        sale = msgspec.msgpack.decode(value)
        # A line stays on one partition, for Kafka does not order its changes across two.
        order, items = str(sale.pop("id", f"{place}@{sale['time']}")), sale.pop("items")
        for number, item in enumerate(items[:MOST_LINES]):
            row = {"order_id": order, "line": f"{order}/{number}", **sale, **item}
            for event in self._events(row):
                yield place, msgspec.json.encode({"order_id": order}), msgspec.json.encode(event)

    def _events(self, row):
        chance, amended = self._random.random(), row | {"item": "substitute"}
        if self._job.input.records == "lines":
            return [row, amended] if chance < 0.1 else [row]
        events = [{"op": "c", "before": None, "after": row}]
        if chance < 0.1:
            events.append({"op": "u", "before": row, "after": amended})
        elif chance < 0.2:
            events.append({"op": "d", "before": row, "after": None})
        return events
