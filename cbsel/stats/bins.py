"""A column's bins, fixed on one sample and applied to any other. IV, PSI, direction and the plots share them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cbsel.core.dtypes import Array
from cbsel.core.wording import number
from cbsel.stats.sentinels import sentinels
from cbsel.table.table import MISSING_LEVEL

# Every binning has these, and its own bins follow. Only other rows than its own fall in the middle three.
MISSING, UNSEEN, BELOW, ABOVE, RARE, FIRST = range(6)
_NAMES = {
    MISSING: "(missing)",
    UNSEEN: "(unseen)",
    BELOW: "(below all)",
    ABOVE: "(above all)",
    RARE: "(other)",
}

QUANTILES = 10
# However few rows the heavy values leave, those get this many bins, if each then has so many rows.
FEWEST_QUANTILES, FEWEST_ROWS = 4, 20
# A value is heavy from this share of the rows, if it is also this many times as common as those around it.
HEAVY_SHARE, STANDS_OUT = 0.02, 2
# In standard errors of the difference between two counts.
SPIKE_Z = 2.5
ALWAYS_HEAVY_SHARE = 0.1
# The commonest levels always have their own bins, and so do up to this many that have `FEWEST_ROWS`.
COMMONEST_LEVELS, MOST_LEVELS = 20, 500
# Single precision changes a value by under this share of itself.
ROUNDING = 2e-7


@dataclass(frozen=True)
class Ranges:
    """A bin for each heavy value and each special code, and weighted quantiles of the rest, in rising order."""

    # Those with a bin of their own, rising.
    values: Array
    # Between the quantiles. They lie midway between two values, so that no rounding moves a row.
    edges: Array
    # For each quantile and then each of `values`: its bin.
    bin_of: Array
    # By bin, less `FIRST`: the least and the greatest value that it holds.
    low: Array
    high: Array
    # The bins of codes such as -9, which have no place on the scale.
    codes: Array

    @classmethod
    def of(cls, column: Array, weight: Array | None = None) -> "Ranges":
        is_filled = ~np.isnan(column)
        distinct, rows = np.unique(column[is_filled], return_counts=True)
        mass = rows
        if weight is not None:
            mass = np.bincount(np.searchsorted(distinct, column[is_filled]), weight[is_filled], len(distinct))
        is_code = _are_codes(distinct, rows)
        is_own = is_code | _are_heavy(rows, mass)
        # A few values are each a quantile, so that a later value between two belongs with the nearer.
        is_own = is_code if is_own.all() or len(distinct) <= QUANTILES else is_own
        rest = distinct[~is_own]
        last = np.arange(len(rest))
        if len(rest) > QUANTILES or (is_own & ~is_code).any():
            last = _last_of_each_quantile(rows[~is_own], mass[~is_own], mass.sum())
        first = np.append(0, last[:-1] + 1)[: len(last)]
        low, high = (np.append(rest[ends], distinct[is_own]) for ends in (first, last))
        order = np.argsort(low / 2 + high / 2, kind="stable")
        bin_of = FIRST + np.argsort(order)
        with np.errstate(invalid="ignore"):
            edges = np.nan_to_num(rest[last[:-1]] / 2 + rest[first[1:]] / 2)
        codes = bin_of[len(last) :][is_code[is_own]]
        return cls(distinct[is_own], edges, bin_of, low[order], high[order], codes)

    def rounded(self) -> "Ranges":
        """To be saved: the ends of a bin of several values are no longer those of any row."""
        is_wide = (self.low < self.high) & np.isfinite(self.high - self.low)
        step = 10 ** np.floor(np.log10(np.where(is_wide, self.high - self.low, 1)) - 1)
        low, high = np.floor(self.low / step) * step, np.ceil(self.high / step) * step
        return replace(self, low=np.where(is_wide, low, self.low), high=np.where(is_wide, high, self.high))

    @property
    def size(self) -> int:
        return FIRST + len(self.low)

    def __call__(self, column: Array) -> Array:
        if not len(self.low):
            return np.where(np.isnan(column), MISSING, UNSEEN)
        bins = self.bin_of[np.searchsorted(self.edges, column)]
        # A code far out does not widen the range.
        on_scale = np.ones(len(self.low), dtype=bool)
        on_scale[self.codes - FIRST] = False
        least, greatest = self.low[on_scale].min(), self.high[on_scale].max()
        bins[(column < least) & ~_is_near(column, least)] = BELOW
        bins[(column > greatest) & ~_is_near(column, greatest)] = ABOVE
        for value, own in zip(self.values, self.bin_of[len(self.edges) + 1 :], strict=True):
            bins[_is_near(column, value)] = own
        bins[np.isnan(column)] = MISSING
        return bins

    def label(self, place: int, names: Sequence[str]) -> str:
        if place < FIRST:
            return _NAMES[place]
        low, high = (number(float(ends[place - FIRST]), 3) for ends in (self.low, self.high))
        inside = self.values[
            (self.low[place - FIRST] < self.values) & (self.values < self.high[place - FIRST])
        ]
        if low == high or not len(inside):
            return low if low == high else f"{low} to {high}"
        # Those have bins of their own.
        return (
            f"{low} to {high}, not {number(float(inside[0]), 3)}"
            if len(inside) == 1
            else f"others, {low} to {high}"
        )


@dataclass(frozen=True)
class LevelBins:
    """A bin for each level that has enough rows, one for the rest, and one for those that the sample lacks."""

    # The commonest first.
    common: Array
    # By code, and then for any higher code.
    bin_of: Array

    @classmethod
    def of(cls, codes: Array, for_other_rows: bool = False) -> "LevelBins":
        """The luckiest of many thin levels are rarer in other rows, which must not pass for a shift."""
        counts = np.bincount(codes[codes != MISSING_LEVEL])
        seen = np.flatnonzero(counts)
        ranked = seen[np.argsort(-counts[seen], kind="stable")]
        fewest = 0 if for_other_rows and len(seen) > COMMONEST_LEVELS else COMMONEST_LEVELS
        common = ranked[: np.clip(np.count_nonzero(counts >= FEWEST_ROWS), fewest, MOST_LEVELS)]
        bin_of = np.full(len(counts) + 1, UNSEEN)
        bin_of[seen] = RARE
        bin_of[common] = FIRST + np.arange(len(common))
        return cls(common, bin_of)

    @property
    def size(self) -> int:
        return FIRST + len(self.common)

    def __call__(self, codes: Array) -> Array:
        return np.where(codes == MISSING_LEVEL, MISSING, self.bin_of[np.minimum(codes, len(self.bin_of) - 1)])

    def label(self, place: int, names: Sequence[str]) -> str:
        return _NAMES[place] if place < FIRST else names[self.common[place - FIRST]]


Binning = Ranges | LevelBins


def bins_of(values: Array, categorical: bool, weight: Array | None = None) -> Binning:
    return LevelBins.of(values) if categorical else Ranges.of(values, weight)


def in_drawing_order(places: Array) -> list[int]:
    last = [ABOVE, RARE, UNSEEN, MISSING]
    return sorted(places.tolist(), key=lambda place: (last.index(place) if place in last else -1, place))


def totals(bins: Array, size: int, weight: Array | None = None, cluster: Array | None = None) -> Array:
    """The weight in each of `size` bins; with `cluster`, a row of them for each cluster."""
    if cluster is None:
        return np.bincount(bins, weight, size).astype(float)
    return (
        np.bincount(cluster * size + bins, weight, (cluster.max() + 1) * size).reshape(-1, size).astype(float)
    )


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


def _are_codes(distinct: Array, rows: Array) -> Array:
    """Sentinels, and a few negative whole numbers beside a scale that starts at zero, as credit bureaus use them."""
    is_negative = distinct < 0
    negatives = distinct[is_negative]
    if 0 < len(negatives) <= FEWEST_QUANTILES and len(distinct) > 2 * QUANTILES:
        # A scale that merely dips below zero thins out there.
        stand_apart = negatives.max() < -1 or rows[is_negative].min() > np.median(rows)
        if stand_apart and np.isfinite(negatives).all() and not (negatives % 1).any():
            return is_negative | np.isin(distinct, sentinels(distinct, rows))
    codes = sentinels(distinct, rows)
    return np.isin(distinct, codes) if codes else np.zeros(len(distinct), dtype=bool)


def _are_heavy(rows: Array, mass: Array) -> Array:
    if not len(rows):
        return np.zeros(0, dtype=bool)
    share = mass / mass.sum()
    stands_out = share >= HEAVY_SHARE
    own = rows[stands_out]
    neighbours = np.delete(sliding_window_view(np.pad(rows, 3), 7)[stands_out], 3, axis=1)
    # The second commonest of six, as one neighbour may be a spike too. A taste for even numbers makes none.
    usual = np.maximum(np.sort(neighbours)[:, -2], np.median(rows))
    stands_out[stands_out] = (own >= STANDS_OUT * usual) & (own - usual > SPIKE_Z * np.sqrt(own + usual))
    return (stands_out | (share >= ALWAYS_HEAVY_SHARE)) & (rows >= FEWEST_ROWS / 2)


def _last_of_each_quantile(rows: Array, mass: Array, whole: float) -> Array:
    """Places among the distinct values that are left, which hold a part of the `whole` mass."""
    share = mass.sum() / whole
    count = max(round(QUANTILES * share), min(FEWEST_QUANTILES, rows.sum() // FEWEST_ROWS), 1)
    reached = np.cumsum(mass) / mass.sum()
    inner = np.searchsorted(reached, np.arange(1, count) / count - 1e-9)
    return np.unique(np.append(inner, len(rows) - 1))


def _is_near(column: Array, value: float) -> Array:
    """A whole number is stored exactly, or else far too coarsely for this to help."""
    if not np.isfinite(value) or value % 1 == 0:
        return column == value
    return np.abs(column - value) <= ROUNDING * abs(value)
