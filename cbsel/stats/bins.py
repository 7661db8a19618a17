"""A column's bins, fixed on one sample and applied to any other."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cbsel.core.dtypes import Array
from cbsel.core.table import MISSING_LEVEL
from cbsel.core.wording import number

QUANTILES = 10
MOST_LEVELS = 20
# The bins of values or levels are numbered from 0, and these three follow.
RARE, UNSEEN, MISSING = range(MOST_LEVELS, MOST_LEVELS + 3)
BINS = MISSING + 1


@dataclass(frozen=True)
class Ranges:
    """Deciles, or a bin for each of a few values. A bin includes its upper edge."""

    edges: Array
    # Every value, if each has its own bin.
    values: Array | None = None

    @classmethod
    def of(cls, values: Array) -> "Ranges":
        ordered = np.sort(values[~np.isnan(values)])
        ends = np.flatnonzero(ordered[1:] != ordered[:-1])
        if len(ends) < QUANTILES:
            return cls(ordered[ends], np.append(ordered[ends], ordered[-1:]))
        cuts = ordered[(np.arange(1, QUANTILES) * len(ordered) - 1) // QUANTILES]
        # A value that fills a whole decile gets a bin to itself.
        starts = np.searchsorted(ordered, cuts[1:][cuts[1:] == cuts[:-1]])
        edges = np.unique(np.append(cuts, ordered[starts[starts > 0] - 1]))
        return cls(edges[edges < ordered[-1]])

    def __call__(self, values: Array) -> Array:
        return np.where(np.isnan(values), MISSING, np.searchsorted(self.edges, values))

    def label(self, place: int, names: Sequence[str]) -> str:
        if self.values is not None:
            return number(float(self.values[place]), 3)
        sign = "≤" if place < len(self.edges) else ">"
        return f"{sign} {number(float(self.edges[min(place, len(self.edges) - 1)]), 3)}"


@dataclass(frozen=True)
class Levels:
    """A bin for each of the commonest levels, one for the rest, and one for those that the sample lacks."""

    common: Array
    # By code, and then for any higher code.
    bin_of: Array

    @classmethod
    def of(cls, codes: Array, others: Array | None = None) -> "Levels":
        """`others` help to say which levels are common, as the luckiest of one sample are rarer in any other."""
        counts = np.bincount(codes[codes != MISSING_LEVEL])
        seen = np.flatnonzero(counts)
        if others is not None:
            counts = (
                counts + np.bincount(others[others != MISSING_LEVEL], minlength=len(counts))[: len(counts)]
            )
        common = seen[np.argsort(-counts[seen], kind="stable")[:MOST_LEVELS]]
        bin_of = np.full(len(counts) + 1, UNSEEN)
        bin_of[seen] = RARE
        bin_of[common] = np.arange(len(common))
        return cls(common, bin_of)

    def __call__(self, codes: Array) -> Array:
        return np.where(codes == MISSING_LEVEL, MISSING, self.bin_of[np.minimum(codes, len(self.bin_of) - 1)])

    def label(self, place: int, names: Sequence[str]) -> str:
        return "(other)" if place == RARE else names[self.common[place]]


def bins_of(values: Array, categorical: bool, others: Array | None = None) -> Ranges | Levels:
    return Levels.of(values, others) if categorical else Ranges.of(values)


def totals(bins: Array, weight: Array | None = None, part: Array | None = None) -> Array:
    """The weight in each bin; with `part`, a row of them for each part."""
    if part is None:
        return np.bincount(bins, weight, BINS).astype(float)
    return np.bincount(part * BINS + bins, weight, (part.max() + 1) * BINS).reshape(-1, BINS).astype(float)


def divergence(first: Array, second: Array, rows: tuple[float, float]) -> float:
    """PSI, or IV if the samples are the goods and the bads. An empty bin counts as half of one of its `rows`."""
    first, second = first / first.sum(), second / second.sum()
    held = (first > 0) | (second > 0)
    first, second = first[held], second[held]
    first, second = (
        np.where(first > 0, first, np.minimum(0.5 / rows[0], second)),
        np.where(second > 0, second, np.minimum(0.5 / rows[1], first)),
    )
    return float((first - second) @ np.log(first / second))
