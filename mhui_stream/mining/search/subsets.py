"""Reports a node's itemsets: its own, with each subset of its free items that is worth enough.

Free items are in all of the node's rows, so they leave its support alone and their utilities just add up.
No row is read, and the time goes by the number of itemsets reported, not by the number of subsets.
"""

import numpy as np

from mhui_stream.arrays import Codes, Ints
from mhui_stream.compiled import inline, lean_kernel
from mhui_stream.mining.bits import signed
from mhui_stream.mining.search.shortlist import STEPS_PER_ITEM_KEPT, accept, may_go_on, needed, stage
from mhui_stream.mining.search.workspace import (
    MOST_LISTED_AT_ONCE,
    NEW,
    OUT_OF_ROOM,
    Path,
    Query,
    Scratch,
    Shortlist,
)
from mhui_stream.mining.sorting import find_places, sort_pairs
from mhui_stream.mining.structured import Element


@inline
def may_report(path: Path, node: Element, utility: int, query: Query, progress: Element) -> bool:
    for index in range(node.free):
        utility += max(path.free_utility[index], 0)
    shortest = max(node.length, query.criteria.min_length)
    return bool(node.length + node.free >= shortest and utility >= needed(query, progress, shortest))


@lean_kernel
def report(
    path: Path,
    length: int,
    free: int,
    utility: int,
    support: int,
    codes: Codes,
    rank: Codes,
    shortlist: Shortlist,
    scratch: Scratch,
    query: Query,
    progress: Element,
    meter: Ints,
) -> None:
    """Call this if `may_report`. It tries valuable items and large subsets first, to prune sooner."""
    criteria, chosen, picks, running = query.criteria, shortlist.chosen, shortlist.picks, shortlist.running
    members, losses, places = length + free, shortlist.losses, scratch.values
    _line_up(path, length, free, codes, rank, shortlist, scratch.keys, places)
    progress.steps += 8 * members
    is_plain = (
        criteria.min_length <= length and members <= min(criteria.max_length, 62) and not criteria.average
    )
    if is_plain and free <= MOST_LISTED_AT_ONCE and progress.listed + (1 << free) < criteria.keep:
        _list_all(
            path.free_utility,
            places,
            members,
            free,
            utility,
            support,
            query.threshold.whole,
            shortlist,
            progress,
        )
        return
    gainful = _rank_free(path.free_utility, free, losses, places, running)
    size = pick = signed(0)
    while may_go_on(query, progress, meter):
        progress.steps += 4
        more = _best_extension(query, running, free, gainful, pick, length + size, utility)
        best = utility + running[pick + more] - running[pick]
        is_promising = more > 0 and best >= needed(query, progress, length + size + more)
        progress.steps += more if criteria.average else 0
        if is_promising and _ties_the_worst(query, progress, best, length + size + more):
            # Names decide, and no other extension from here on has earlier ones.
            for index in range(pick, pick + more):
                chosen[places[index]] = 1
            is_promising = stage(shortlist, members, best, rank, query, progress)
            for index in range(pick, pick + more):
                chosen[places[index]] = 0
        if is_promising:
            picks[size], chosen[places[pick]] = pick, 1
            utility, size, pick = utility - losses[pick], size + 1, pick + 1
            continue
        is_enough = length + size >= criteria.min_length and utility >= needed(query, progress, length + size)
        if is_enough and stage(shortlist, members, utility, rank, query, progress):
            accept(shortlist, support, rank, query, progress)
        if size == 0:
            return
        size -= 1
        chosen[places[picks[size]]] = 0
        utility, pick = utility + losses[picks[size]], picks[size] + 1


@inline
def _line_up(
    path: Path,
    length: int,
    free: int,
    codes: Codes,
    rank: Codes,
    shortlist: Shortlist,
    keys: Ints,
    places: Ints,
) -> None:
    """List all members in name order, with the node's own chosen. `places` says where the free ones are."""
    for index in range(length + free):
        code = codes[path.free[index] if index < free else path.items[index - free]]
        keys[index], shortlist.codes[index] = rank[np.uint32(code)], code
    find_places(keys, length + free, places)
    for index in range(length + free):
        shortlist.members[np.uint64(places[index])] = shortlist.codes[index]
        shortlist.chosen[np.uint64(places[index])] = index >= free


@inline
def _list_all(
    free_utility: Ints,
    places: Ints,
    members: int,
    free: int,
    utility: int,
    support: int,
    least_utility: int,
    shortlist: Shortlist,
    progress: Element,
) -> None:
    """Where none can be ousted: start from the best subset, and try each item the other way in all so far."""
    found, first = shortlist.found, progress.stored
    end = found.starts[first]
    if first + (1 << free) >= len(found.utility) or end + (members << free) >= len(found.items):
        progress.status = OUT_OF_ROOM
        return
    utilities, masks, count = found.utility[first:], shortlist.subsets, 1
    utilities[0], masks[0] = utility, (1 << members) - 1
    for item in range(free):
        utilities[0] += max(free_utility[item], 0)
        masks[0] ^= int(free_utility[item] < 0) << places[item]
    for item in range(free):
        loss, bit = abs(free_utility[item]), 1 << places[item]
        for row in range(count if utilities[0] - loss >= least_utility else 0):
            masks[np.uint64(count)] = masks[row] ^ bit
            utilities[np.uint64(count)] = left = utilities[row] - loss
            count += int(left >= least_utility)
    for row in range(count):
        mask, place = masks[row], np.uint64(first + row)
        found.support[place], shortlist.standing[place] = support, NEW
        for member in range(members):
            found.items[np.uint64(end)] = shortlist.members[member]
            end += mask & 1
            mask >>= 1
        found.starts[np.uint64(first + row + 1)] = end
    progress.steps += count * members + STEPS_PER_ITEM_KEPT * (end - found.starts[first])
    progress.stored = progress.listed = first + count


@inline
def _rank_free(free_utility: Ints, free: int, losses: Ints, places: Ints, running: Ints) -> int:
    """Order `places` by utility, negated in `losses` and summed in `running`. Returns how many gain."""
    for index in range(free):
        losses[index] = -free_utility[index]
    sort_pairs(losses, places, free)
    running[0] = gainful = 0
    for index in range(free):
        running[index + 1] = running[index] - losses[index]
        gainful += int(losses[index] < 0)
    return gainful


@inline
def _best_extension(
    query: Query, running: Ints, free: int, gainful: int, pick: int, length: int, utility: int
) -> int:
    """How many free items, taken in order from `pick`, extend an itemset best; 0 if it cannot be extended."""
    criteria = query.criteria
    more, most = max(1, criteria.min_length - length), min(free - pick, criteria.max_length - length)
    if more > most:
        return 0
    if not criteria.average:
        return min(max(more, gainful - pick), most)
    while more < most:
        average = (utility + running[pick + more] - running[pick]) // (length + more)
        if running[pick + more + 1] - running[pick + more] <= average:
            break
        more += 1
    return more


@inline
def _ties_the_worst(query: Query, progress: Element, utility: int, length: int) -> bool:
    return bool(
        progress.listed == query.criteria.keep
        and length == progress.worst_length
        and utility == progress.worst_utility
    )
