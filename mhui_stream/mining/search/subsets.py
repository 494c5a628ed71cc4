"""Reports a node's itemsets: its own, with each subset of its free items that is worth enough.

Free items are in all of the node's rows, so they leave its support alone and their utilities just add up.
No row is read, and the time goes by the number of itemsets reported, not by the number of subsets.
"""

from mhui_stream.arrays import Codes, Ints
from mhui_stream.compiled import inline, lean_kernel
from mhui_stream.mining.bits import signed
from mhui_stream.mining.ordering import next_gap
from mhui_stream.mining.records import Record
from mhui_stream.mining.search.leaders import accept, may_go_on, needed, stage
from mhui_stream.mining.search.tables import Leaders, Path, Query


@lean_kernel
def sort_pairs(keys: Ints, values: Ints, count: int) -> None:
    """Sort the first `count` pairs by key, and then by value."""
    gap = next_gap(count)
    while gap:
        for end in range(gap, count):
            key, value, place = keys[end], values[end], end
            while place >= gap and (
                keys[place - gap] > key or (keys[place - gap] == key and values[place - gap] > value)
            ):
                keys[place], values[place] = keys[place - gap], values[place - gap]
                place -= gap
            keys[place], values[place] = key, value
        gap = next_gap(gap)


@inline
def may_report(path: Path, node: Record, utility: int, query: Query, progress: Record) -> bool:
    for index in range(node.free):
        utility += max(path.free_utility[index], 0)
    shortest = max(node.length, query.rules.min_length)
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
    leaders: Leaders,
    losses: Ints,
    places: Ints,
    query: Query,
    progress: Record,
    meter: Ints,
) -> None:
    """Go through the subsets with the most valuable items first, and the largest subsets first."""
    rules, chosen, picks, running = query.rules, leaders.chosen, leaders.picks, leaders.running
    members = length + free
    gainful = _line_up(path, length, free, codes, rank, leaders, losses, places)
    progress.steps += 8 * members
    size = pick = signed(0)
    while may_go_on(query, progress, meter):
        progress.steps += 4
        more = _best_extension(query, running, free, gainful, pick, length + size, utility)
        best = utility + running[pick + more] - running[pick]
        is_promising = more > 0 and best >= needed(query, progress, length + size + more)
        progress.steps += more if rules.average else 0
        if is_promising and _ties_the_floor(query, progress, best, length + size + more):
            # Names decide, and no other extension from here on has earlier ones.
            for index in range(pick, pick + more):
                chosen[places[index]] = 1
            is_promising = stage(leaders, members, best, rank, query, progress)
            for index in range(pick, pick + more):
                chosen[places[index]] = 0
        if is_promising:
            picks[size], chosen[places[pick]] = pick, 1
            utility, size, pick = utility - losses[pick], size + 1, pick + 1
            continue
        is_enough = length + size >= rules.min_length and utility >= needed(query, progress, length + size)
        if is_enough and stage(leaders, members, utility, rank, query, progress):
            accept(leaders, support, rank, query, progress)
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
    leaders: Leaders,
    losses: Ints,
    places: Ints,
) -> int:
    """List all members in name order, and the free ones' `places` there by utility, negated in `losses`.

    Returns how many free items have a positive utility.
    """
    for index in range(length + free):
        code = codes[path.items[index] if index < length else path.free[index - length]]
        losses[index], places[index] = rank[code], index
    sort_pairs(losses, places, length + free)
    count = gainful = 0
    for member in range(length + free):
        index = places[member]
        leaders.members[member] = codes[path.items[index] if index < length else path.free[index - length]]
        leaders.chosen[member] = index < length
        if index >= length:
            losses[count], places[count] = -path.free_utility[index - length], member
            count += 1
    sort_pairs(losses, places, free)
    leaders.running[0] = 0
    for index in range(free):
        leaders.running[index + 1] = leaders.running[index] - losses[index]
        gainful += int(losses[index] < 0)
    return gainful


@inline
def _best_extension(
    query: Query, running: Ints, free: int, gainful: int, pick: int, length: int, utility: int
) -> int:
    """How many free items, taken in order from `pick`, extend an itemset best; 0 if it cannot be extended."""
    rules = query.rules
    more, most = max(1, rules.min_length - length), min(free - pick, rules.max_length - length)
    if more > most:
        return 0
    if not rules.average:
        return min(max(more, gainful - pick), most)
    while more < most:
        average = (utility + running[pick + more] - running[pick]) // (length + more)
        if running[pick + more + 1] - running[pick + more] <= average:
            break
        more += 1
    return more


@inline
def _ties_the_floor(query: Query, progress: Record, utility: int, length: int) -> bool:
    return bool(
        progress.leaders == query.rules.keep
        and length == progress.floor_length
        and utility == progress.floor_utility
    )
