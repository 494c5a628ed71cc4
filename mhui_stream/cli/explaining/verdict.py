"""Why an itemset is, or is not, on a window's list."""

from collections.abc import Iterator, Mapping

from mhui_stream.job import Job
from mhui_stream.mining.bundles import Assessment
from mhui_stream.model import Itemset, Result
from mhui_stream.results.text import bundle_name, counted


def verdict(
    job: Job,
    items: tuple[str, ...],
    result: Result,
    found: Assessment | None,
    labels: Mapping[str, str],
    categories: Mapping[str, str],
) -> str:
    ranks = [rank for rank, row in enumerate(result.itemsets, 1) if row.items == items]
    if ranks:
        why = _against_chance(found) if found and job.conditions.bundles else "it meets the conditions"
        return f"Listed, at number {ranks[0]}: {why}."
    if excluded := [item for item in items if item in map(str, job.conditions.exclude)]:
        return f"Not listed: mine.exclude removes {bundle_name(excluded, labels)}."
    if found is None or not found.itemset.support:
        return "Not listed: these were not bought together in this window."
    if unmet := list(_unmet(job, found.itemset, categories)):
        return f"Not listed: it does not meet {' or '.join(unmet)}."
    why = _as_bundle(found, result, labels) if job.conditions.bundles else _as_plain(job, result)
    return f"Not listed: {why}." + ("" if result.complete else f" The list is incomplete: {result.advice}")


def _unmet(job: Job, itemset: Itemset, categories: Mapping[str, str]) -> Iterator[str]:
    wanted, items = job.conditions, itemset.items
    kinds = [categories[item] for item in items if item in categories]
    fails = {
        "min_length": len(items) < (wanted.min_length or 0),
        "max_length": len(items) > (wanted.max_length or len(items)),
        "min_support": itemset.support < (wanted.min_support or 0),
        "min_bond": itemset.bond < (wanted.min_bond or 0),
        "include": bool(wanted.include) and set(items).isdisjoint(map(str, wanted.include)),
        "across": wanted.across and len(set(kinds)) < len(kinds),
    }
    return (stated for stated in wanted.stated() if fails.get(stated.partition(" ")[0]))


def _against_chance(found: Assessment) -> str:
    return (
        f"it was bought together {counted(found.itemset.support, 'time')} where chance would give "
        f"{found.expected:,.1f}, which is evidence of {max(found.evidence, 0):,.1f} "
        f"where {found.needed:,.1f} is needed"
    )


def _as_bundle(found: Assessment, result: Result, labels: Mapping[str, str]) -> str:
    itemset = found.itemset
    if found.reason == "few_customers" and (buyers := len(found.baskets_by_customer)) < 3:
        return f"only {counted(buyers, 'customer')} bought it, and a bundle needs three"
    if found.unlinked:
        pairs = "; ".join(bundle_name(pair, labels) for pair in found.unlinked)
        return f"each pair in a bundle must sell together more often than chance, and these do not: {pairs}"
    if not found.is_linked:
        return f"it may be chance, as {_against_chance(found)}"
    if (excess := itemset.excess or 0) <= 0:
        return "it sells together more often than chance, but without its best basket it earns nothing"
    lead = f"it sells together more often than chance, and earns {excess:,.2f} by that"
    overlapping = [row.items for row in result.itemsets if not set(row.items).isdisjoint(itemset.items)]
    if overlapping:
        names = "; ".join(bundle_name(items, labels) for items in overlapping[:3])
        return f"{lead}, but others add more once the sales that it shares with these are counted: {names}"
    return f"{lead}, but those that are listed add more; a larger mine.bundles may list it"


def _as_plain(job: Job, result: Result) -> str:
    if not result.itemsets:
        return f"nothing in this window meets {job.describe_conditions()}"
    measure, least = job.mine.measure.replace("_", " "), result.itemsets[-1].utility
    closed = ", or a longer itemset has the same support" * job.conditions.closed
    return f"its {measure}, after returns, does not reach the list, whose last has {least:,.2f}{closed}"
