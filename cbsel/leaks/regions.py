"""Parts of one column in which the target is all one class: its blanks, a level or a tail.

Such a leak, as an amount recovered after a default, may cover too little of its class to explain most of the target.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from cbsel.core.dtypes import Array
from cbsel.core.wording import number
from cbsel.table.feature_map import TEXT
from cbsel.table.table import MISSING_LEVEL, Table

# A region may hold this share of the other classes' rows that were to be expected in it.
MOST_SLIPS = 0.02
# How often some region of a table may be pure by luck, if in truth it lies only halfway to pure.
BY_LUCK = 0.01
# Any strong column has a tail that turns pure by degrees, but a leak's ends in a step. So the rows next to it, as
# many as should hold `NEIGHBOURS` of other classes, must hold at least this share of those.
NEIGHBOURS, STEP = 20, 0.8
# Among many classes, a smaller one often has an honest mark.
SMALL_CLASS = 0.1


@dataclass(frozen=True)
class Region:
    # The share that it explains of whether a row has its class.
    explains: float
    is_of_the_rarer_class: bool
    reason: str


def pure_regions(
    table: Table, feature: str, level_names: Sequence[str], is_behind_a_leak: bool
) -> Iterator[Region]:
    """For a target of classes. Behind a known leak more are likely, so it is enough to rule out plain luck."""
    values, labels = table.values(feature), table.y.values
    shares = np.bincount(labels) / len(labels)
    if table.is_categorical(feature):
        states = _levels(values, labels, level_names)
    else:
        # One class of many may well lie apart on a scale, as may most of the commoner of two.
        may_step = (len(shares) == 2) & (shares <= 0.5) | (feature in table.feature_map.of_kind(TEXT))
        states = _ends(values, labels, may_step)
    for where, counts in states:
        label, rows, hits = counts.argmax(), counts.sum(), counts.max()
        usual, size = shares[label], rows / len(labels)
        honest_share = usual if is_behind_a_leak else (1 + usual) / 2
        is_luck = len(table.features) * honest_share**hits > BY_LUCK
        if is_luck or (len(shares) > 2 and usual < SMALL_CLASS) or not _is_pure(hits, rows, usual):
            continue
        only, covered = "only" if hits == rows else "almost only", hits / (usual * len(labels))
        name = table.y.classes[label]
        reason = (
            f"It is {where} {only} where the target is {name!r}, which covers {covered:.0%} of that class."
        )
        # The square of the correlation between being in the region and having the class.
        explains = (hits / rows - usual) ** 2 * size / ((1 - size) * usual * (1 - usual))
        yield Region(explains, len(shares) == 2 and usual <= 0.5, reason)


def crossed(cells: Array, labels: Array) -> Array:
    """(cells, labels): the count of rows."""
    width = int(labels.max()) + 1
    return np.bincount(cells * width + labels, minlength=(int(cells.max()) + 1) * width).reshape(-1, width)


def _is_pure(hits: Array, rows: Array, usual: float) -> Array:
    """Where events are rare, any rows are 99% pure."""
    return rows - hits <= MOST_SLIPS * rows * (1 - usual)


def _levels(codes: Array, labels: Array, names: Sequence[str]) -> Iterator[tuple[str, Array]]:
    """Each level's count of each class, and that of all but the commonest level."""
    counts = crossed(codes.astype(np.int64) - MISSING_LEVEL, labels)
    titles = [
        "missing",
        *(map(repr, names) if names else (f"level {code}" for code in range(1, len(counts)))),
    ]
    commonest = counts.sum(axis=1).argmax()
    yield f"other than {titles[commonest]}", counts.sum(axis=0) - counts[commonest]
    yield from zip(titles, counts, strict=False)


def _ends(values: Array, labels: Array, may_step: Array) -> Iterator[tuple[str, Array]]:
    is_missing = np.isnan(values)
    yield "missing", np.bincount(labels[is_missing], minlength=1)
    yield "filled in", np.bincount(labels[~is_missing], minlength=1)
    order = np.argsort(values, kind="stable")[: np.count_nonzero(~is_missing)]
    for side, inwards in (("below", order), ("above", order[::-1])):
        if len(order) and (rows := _pure_tail(values[inwards], labels[inwards], may_step)):
            yield f"{side} {number(float(values[inwards[rows]]))}", np.bincount(labels[inwards[:rows]])


def _pure_tail(values: Array, labels: Array, may_step: Array) -> int:
    """The length of the longest, if it ends at a usual value such as 0, or in a step for a class that `may_step`.

    `values` run from the end inwards.
    """
    # The very first row may be the one slip.
    label = np.bincount(labels[:5]).argmax()
    is_own = labels == label
    cuts = np.append(np.flatnonzero(values[1:] != values[:-1]) + 1, len(values))
    inner = cuts[:-1]
    pure = inner[_is_pure(np.cumsum(is_own)[inner - 1], inner, is_own.mean()) & is_own[inner - 1]]
    if not len(pure) or is_own[pure[-1] :].all():
        return 0
    length = int(pure[-1])
    if np.mean(values[length:] == values[length]) > 0.5:
        return length
    is_other = ~is_own[length:]
    wanted = min(length + NEIGHBOURS / is_other.mean(), len(values))
    nearest = is_other[: cuts[np.searchsorted(cuts, wanted)] - length]
    return length if may_step[label] and nearest.mean() >= STEP * is_other.mean() else 0
