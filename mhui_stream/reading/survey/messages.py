"""Proposes the settings for messages of an unknown shape."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from mhui_stream.errors import InputError
from mhui_stream.job import Job
from mhui_stream.reading import filters, paths
from mhui_stream.reading.choices import Choice
from mhui_stream.reading.rules import Fault
from mhui_stream.reading.survey import shapes
from mhui_stream.reading.survey.events import propose_filters
from mhui_stream.reading.survey.money import propose_currency, propose_money
from mhui_stream.reading.survey.proposal import Proposal
from mhui_stream.reading.survey.shapes import PathValues
from mhui_stream.reading.times import TimeReader


def propose_for_messages(sample: Sequence[Any], proposal: Proposal) -> None:
    """`sample` has the messages as Python objects."""
    messages = [message for message in sample if isinstance(message, dict)]
    if rows := [row for message in messages if (row := _changed_row(message))]:
        proposal.set("input.records", "debezium", "change events, each for one line of an order")
        messages = rows if proposal.job().input.records == "debezium" else messages
    job = proposal.job()
    at = None if job.input.records != "orders" else job.input.fields.items or shapes.lines_path(messages)
    if at and not job.input.fields.items:
        _refuse_several_orders(messages, at)
    everything = PathValues(messages)
    holders = shapes.holders_of(at, everything)
    if at:
        with_lines = [message for message in messages if paths.value_at(message, at)]
        proposal.set("input.fields.items", at)
    else:
        item = job.input.fields.item or everything.best("item", holders[:1], at_least=0)
        with_lines = [message for message in messages if item and paths.value_at(message, item)]
    if not with_lines:
        raise InputError(
            f"none of the {len(sample):,} records sampled has a list of lines, or is one. Say where they are "
            f"with --set input.fields.items=PATH. The paths are {paths.listed(paths.paths_of(messages))}"
        )
    if not at and job.input.records == "orders":
        proposal.set("input.records", "lines", "each record is one line of an order")
    propose_filters(everything, PathValues(with_lines), holders, proposal)
    kept = _kept(with_lines, proposal.job()) or with_lines
    orders = PathValues(kept)
    lines = PathValues([line for order in kept for line in paths.value_at(order, at)]) if at else orders
    _propose_order(orders, holders, at is None, proposal)
    prefix = "" if at else holders[0]
    _propose_line(lines, prefix, proposal)
    currencies = Counter[str]()
    if path := orders.best("currency", holders):
        currencies = propose_currency(path, orders.plain_values(path), proposal)
    elif path := lines.best("currency", ["", "gross_sales_money."]):
        currencies = propose_currency(f"{at}.0.{path}" if at else path, lines.plain_values(path), proposal)
    if not at:
        _forget_order_totals(lines, kept, prefix, proposal)
    propose_money(lines, prefix, currencies, proposal)
    if at:
        _propose_repeats(kept, proposal)


def _refuse_several_orders(messages: list[Any], at: str) -> None:
    """A path that enters a list by its first entry would lose the others."""
    outer, enters, inner = at.partition(".0.")
    for entries in (paths.value_at(message, outer) for message in messages if enters):
        if isinstance(entries, list) and any(paths.value_at(entry, inner) for entry in entries[1:]):
            raise InputError(
                f"some records hold several orders, in {outer}; a job reads one from each record"
            )


def _changed_row(message: dict[str, Any]) -> Any:
    """The row of one of Debezium's events, with or without its envelope."""
    event = message.get("payload") if "payload" in message else message
    return (
        event.get("after") if isinstance(event, dict) and {"op", "before", "after"} <= event.keys() else None
    )


def _kept(messages: list[Any], job: Job) -> list[Any]:
    def values_at(_: str, path: str) -> tuple[list[Any], Any]:
        return [paths.value_at(message, path) for message in messages], np.arange(len(messages))

    unwanted = filters.judge(job.input, len(messages), values_at).unwanted
    return [message for message, is_unwanted in zip(messages, unwanted, strict=True) if not is_unwanted]


def _propose_order(orders: PathValues, holders: list[str], is_by_line: bool, proposal: Proposal) -> None:
    ids = [path for path in orders.find("id", holders) if not orders.holds_kinds(path)]
    own = [path for path in ids if path.rpartition(".")[2].lower() == "id"]
    if is_by_line and 0 < len(own) < len(ids):  # where a bare `id` is the line's own
        ids = [path for path in ids if path not in own]
        if proposal.job().input.records == "lines":
            proposal.offer("input.fields.line", own[0], "if a later record with this id replaces the line")
    proposal.set_field("id", next(iter(ids), None))
    proposal.set_field("customer", orders.best("customer", holders, at_least=0), "kept only as a digest")
    if (store := orders.best("key", holders)) and store.lower() != "key":
        proposal.set_field("key", store, "the store")
        if (stores := len(set(orders.plain_values(store)))) > 1:
            proposal.offer("window.scope", "key", f"an answer for each store; the sample has {stores:,}")
    if not proposal.is_stated("input.fields.time"):
        for path in orders.times(holders):
            if spellings := _time_spellings(orders.plain_values(path), proposal):
                proposal.set_field("time", path)
                proposal.choose(spellings)
                break


def _time_spellings(values: list[Any], proposal: Proposal) -> list[Choice]:
    """The settings under which all the values are times."""
    job = proposal.job()
    fault = job.input.records != "debezium" and _first_fault(values, job)  # whose schema has their units
    if not fault or proposal.is_stated("input.time_unit", "input.time_format"):
        return [Choice({})]

    def reads_all(choice: Choice) -> bool:
        settings = (f"{key}={value}" for key, value in choice.settings.items())
        return not _first_fault(values, proposal.job(*settings))

    offered = fault.choices or [Choice({"input.time_unit": unit}) for unit in ("us", "ns")]
    return list(filter(reads_all, offered))


def _first_fault(values: list[Any], job: Job) -> Fault | None:
    reader = TimeReader(job, "the time")
    try:
        times = list(map(reader.read, values))
    except Fault as fault:
        return fault
    return Fault("BadTime", "the time is before 1980") if times and max(times) < 315_532_800_000 else None


def _propose_line(lines: PathValues, prefix: str, proposal: Proposal) -> None:
    settings = proposal.job().input
    order = None if settings.records == "orders" else settings.fields.id
    # Stripe has the product inside its price, and a description beside it.
    products = [path for path in lines.values if path.endswith(".product") and lines.plain_values(path)]
    item = next((path for path in products + lines.find("item", [prefix]) if path != order), None)
    label = next((path for path in lines.find("label", [prefix]) if path != item), None)
    proposal.set_field("item", item)
    proposal.set_field("label", label, "its name, which also stands in for a blank item")
    proposal.set_field("quantity", lines.best("quantity", [prefix], at_least=0))


def _forget_order_totals(lines: PathValues, records: list[Any], prefix: str, proposal: Proposal) -> None:
    """A total that is the same on all of an order's lines is no line's money."""
    order = proposal.job().input.fields.id or ""
    ids = [str(paths.value_at(record, order)) for record in records]
    if len(set(ids)) == len(ids):
        return
    for path in lines.find("total", [prefix]):
        totals = (str(paths.value_at(record, path)) for record in records)
        if len(set(zip(ids, totals, strict=True))) == len(set(ids)) and "line" not in path.lower():
            del lines.values[path]
            proposal.offer("input.fields.utility", path, "if this is a line's total, and not its order's")


def _propose_repeats(orders: list[Any], proposal: Proposal) -> None:
    """An order that comes again, changed or cancelled, must take the place of the first."""
    job, firsts = proposal.job(), dict[str, Any]()
    if not job.input.fields.id:
        return
    for order in orders:
        whose = (paths.value_at(order, path) for path in (job.input.fields.id, job.input.fields.key) if path)
        has_id = paths.value_at(order, job.input.fields.id) is not None
        if has_id and firsts.setdefault(str(list(whose)), order) != order:
            proposal.set("input.same_id", "replace", "orders come again when they change; the last counts")
            proposal.offer("input.same_id", "distinct", "if different orders may have the same id")
            return
    if job.input.unless:
        proposal.set("input.same_id", "replace", "so that a cancellation withdraws its order")
