"""Shuffles that cut a column's tie to the others and keep its group and time structure."""

from collections.abc import Callable

import numpy as np

from cbsel.core.table import Array, Table

# Draws, for each row, the position of the row whose value it takes.
Shuffle = Callable[[np.random.Generator], Array]

# Groups swap with groups of about their own size: this is the spread allowed in log size.
SIZE_JITTER = 0.7


def shuffle_for(table: Table) -> Shuffle:
    if table.group is not None:
        return _by_group(table.group, table.time)
    if table.time is not None:
        return _by_block(table.time)
    return lambda rng: rng.permutation(len(table))


def _by_group(group: Array, time: Array | None) -> Shuffle:
    """Each group takes the values of another, in a new order (with time, rotated).

    What is constant in a group moves whole. What varies is shuffled within the group as well, and
    still moves, because a copy left in its own group would keep the group's mean and its signal.
    """
    member = np.unique(group, return_inverse=True)[1]
    sizes = np.bincount(member)
    starts = np.cumsum(sizes) - sizes
    lined_up = np.argsort(member, kind="stable") if time is None else np.lexsort((time, member))
    place = np.empty(len(group), dtype=np.int64)
    place[lined_up] = np.arange(len(group)) - starts[member[lined_up]]

    def draw(rng: np.random.Generator) -> Array:
        takers, givers = np.argsort(np.log(sizes) + rng.normal(0, SIZE_JITTER, (2, len(sizes))))
        giver_of = np.empty_like(takers)
        giver_of[takers] = givers
        giver = giver_of[member]
        source = lined_up if time is not None else np.argsort(member + rng.random(len(group)))
        return source[starts[giver] + (place + rng.integers(sizes)[giver]) % sizes[giver]]

    return draw


def _by_block(time: Array) -> Shuffle:
    """Rotate the series, cut it at random points and reorder the blocks.

    A rotation alone would leave a seasonal column as informative as it was.
    """
    in_time = np.argsort(time, kind="stable")
    cuts = min(len(time) - 1, max(2, round(len(time) ** (1 / 3))))

    def draw(rng: np.random.Generator) -> Array:
        rotated = np.roll(in_time, rng.integers(len(time)))
        blocks = np.split(rotated, np.sort(rng.choice(len(time), cuts, replace=False)))
        source = np.empty_like(in_time)
        source[in_time] = np.concatenate([blocks[k] for k in rng.permutation(len(blocks))])
        return source

    return draw
