"""Parts of one column in which the target is all one class: its missing values, a level or a tail."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import bdtrc

from cbsel.core.dtypes import Array
from cbsel.core.wording import listing, number
from cbsel.table.table import MISSING_LEVEL, Table

PURITY = 0.99
PURITY_P = 0.01
# Any strong column has a tail that turns pure by degrees. A leak's ends in a step: however many rows next to
# it are counted, they have no more of its class than chance gives those beyond.
NEIGHBOURS, FEWEST_BEYOND = (10, 40, 160), 80
# The end of a scale of this many steps is no state of its own.
FEWEST_STEPS = 3
# A column with more levels than this to each class names things, and is no recoding of the target.
MOST_LEVELS_PER_CLASS = 10


@dataclass(frozen=True)
class Region:
    # Such as "above 0".
    where: str
    label: int
    rows: int
    # Those of them that have the label.
    hits: int
    # Whether it is a level or a state, such as any amount above 0, and not the far end of a scale.
    is_distinct: bool = True


def pure_regions(table: Table, feature: str, level_names: Sequence[str]) -> Iterator[Region]:
    """For a target of classes. Of the tails at each end, only the longest comes."""
    values, labels = table.values(feature), table.y.values
    if table.is_categorical(feature):
        yield from _pure_levels(_by_level(table, feature), level_names)
        return
    is_missing = np.isnan(values)
    if is_missing.any():
        for where, rows in (("missing", is_missing), ("filled in", ~is_missing)):
            if (counts := np.bincount(labels[rows], minlength=1)).max() >= PURITY * counts.sum() > 0:
                yield _region(where, counts)
    order = np.argsort(values, kind="stable")[: np.count_nonzero(~is_missing)]
    for side, from_end in (("below", order), ("above", order[::-1])):
        yield from _tail(side, values[from_end], labels[from_end])


def fixes_the_class(table: Table, feature: str) -> bool:
    """Whether a few levels or ranges of the column give every row's class, but for a slip or two."""
    classes = np.bincount(table.y.values)
    if table.is_categorical(feature):
        counts = _by_level(table, feature)
    else:
        counts = _by_range(table.values(feature), table.y.values)
    if np.count_nonzero(counts.sum(axis=1)) > MOST_LEVELS_PER_CLASS * len(classes):
        return False
    slips = counts.sum() - counts.max(axis=1).sum()
    return bool(slips <= (1 - PURITY) * (classes.sum() - classes.max()))


def _by_level(table: Table, feature: str) -> Array:
    """(levels, classes), with the missing level first."""
    return _crossed(table.values(feature).astype(np.int64) - MISSING_LEVEL, table.y.values)


def _by_range(values: Array, labels: Array) -> Array:
    """(ranges, classes). A few values are each a range. Many are cut where the classes, in their order, would meet."""
    distinct, place = np.unique(values, return_inverse=True)
    if len(distinct) <= MOST_LEVELS_PER_CLASS:
        return _crossed(place, labels)
    is_filled = ~np.isnan(values)
    filled, own = values[is_filled], labels[is_filled]
    in_order = sorted(np.unique(own), key=lambda label: np.median(filled[own == label]))
    ends = np.cumsum(np.bincount(own)[in_order])[:-1]
    edges = np.sort(filled)[ends - 1]
    return _crossed(np.where(is_filled, np.searchsorted(edges, values), len(edges) + 1), labels)


def _crossed(cells: Array, labels: Array) -> Array:
    width = int(labels.max()) + 1
    return np.bincount(cells * width + labels, minlength=(int(cells.max()) + 1) * width).reshape(-1, width)


def _pure_levels(counts: Array, names: Sequence[str]) -> Iterator[Region]:
    """For each class, all its pure levels together. A level of a few rows may be pure by chance."""
    rows, label = counts.sum(axis=1), counts.argmax(axis=1)
    usual = counts.sum(axis=0) / rows.sum()
    is_pure = (counts.max(axis=1) >= PURITY * rows) & (
        np.count_nonzero(rows) * usual[label] ** rows < PURITY_P
    )
    for each in np.unique(label[is_pure]):
        places = np.flatnonzero(is_pure & (label == each)).tolist()
        shown = [
            names[place - 1] if 0 < place <= len(names) else f"level {place}" for place in places if place
        ]
        where = " or ".join(filter(None, [listing(shown, 3), "missing" if places[0] == 0 else ""]))
        yield _region(where, counts[places].sum(axis=0))


def _tail(side: str, values: Array, labels: Array) -> Iterator[Region]:
    """`values` run from the end inwards."""
    if not len(values):
        return
    # The very first row may be the one slip.
    label = np.bincount(labels[:5]).argmax()
    hits = np.cumsum(labels == label)[:-1]
    can_end = (
        (values[1:] != values[:-1]) & (hits >= PURITY * np.arange(1, len(values))) & (labels[:-1] == label)
    )
    if not can_end.any():
        return
    rows = int(np.flatnonzero(can_end)[-1]) + 1
    is_one_of_few = np.count_nonzero(values[1:] != values[:-1]) < FEWEST_STEPS
    is_distinct = bool(
        (values[0] == values[rows - 1] and is_one_of_few) or np.mean(values[rows:] == values[rows]) > 0.5
    )
    if is_distinct or _ends_in_a_step(labels[rows:] == label):
        yield Region(
            f"{side} {number(float(values[rows]))}", int(label), rows, int(hits[rows - 1]), is_distinct
        )


def _ends_in_a_step(is_own_class: Array) -> bool:
    """For the rows outside a tail, the nearest first."""
    sizes = [size for size in NEIGHBOURS if len(is_own_class) >= size + FEWEST_BEYOND]
    if len(sizes) < 2:
        return False
    beyond = is_own_class[sizes[-1] :]
    usual = (beyond.sum() + 0.5) / len(beyond)
    return all(bdtrc(is_own_class[:size].sum() - 1, size, min(usual, 1)) > PURITY_P for size in sizes)


def _region(where: str, counts: Array) -> Region:
    return Region(where, int(counts.argmax()), int(counts.sum()), int(counts.max()))
