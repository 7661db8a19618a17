"""Direct tests of many columns against one signal, without a model.

A number is cut into bins of equal size and tested with polynomials of its rank (Neyman's smooth test).
A category is tested with its shrunken level means.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from numpy.polynomial import legendre
from scipy import sparse, special

from cbsel.core.table import Array

CELLS_PER_BLOCK, COLUMNS_PER_BLOCK = 2_000_000, 1000
BINS = 40
ORDERS = 6
# Each row is a test: its polynomial orders, then the missing indicator. Simple shapes get most of the level.
NESTED_TESTS = np.array(
    [[1] * top + [0] * (ORDERS + 1 - top) for top in (1, 2, 4, ORDERS)] + [[0] * ORDERS + [1]]
)
TEST_SHARES = np.array([0.4, 0.35, 0.2, 0.05, 0.3])
# A level with this many rows counts half.
HALF_WEIGHT_ROWS = 5
# Polynomials of this many codes already span every difference between the levels.
MOST_LEVELS_AS_NUMBERS = 3


@dataclass
class Evidence:
    log_p: Array
    # A row per column: the z score of each polynomial, then of being missing. Zeros for a category.
    shape: Array


def bin_codes(values: Array) -> Array:
    """The bin of each cell, by its middle rank; `BINS` where it is missing."""
    values = values if values.dtype.kind == "f" else values.astype(float)
    ordered = np.sort(values)
    missing = ordered.dtype.type("nan")
    ordered = ordered[: np.searchsorted(ordered, missing)]
    if not len(ordered):
        return np.full(len(values), BINS)
    cuts = np.concatenate([[0], np.flatnonzero(ordered[1:] != ordered[:-1]) + 1, [len(ordered)]])
    bins = ((cuts[:-1] + cuts[1:]) * (BINS / 2 / len(ordered))).astype(np.int32)
    firsts = np.flatnonzero(bins[1:] != bins[:-1]) + 1
    # A missing value sorts after every edge, the last of which is its own.
    edges = np.append(ordered[cuts[firsts]], missing)
    return np.concatenate([bins[:1], bins[firsts], [BINS]])[np.searchsorted(edges, values, "right")]


def _level_codes(values: Array) -> Array:
    """The levels that occur, numbered from 0 in their order."""
    levels = (values - values.min()).astype(np.intp)
    return (np.cumsum(np.bincount(levels) > 0) - 1)[levels]


class ColumnTests:
    """Columns of any kind, ready to be tested against any signal on their rows."""

    def __init__(self, columns: Iterable[tuple[Array, bool]], rows: int) -> None:
        """`columns` yields each one's values and whether it is categorical."""
        self._blocks: list[tuple[Array, _Block]] = []
        self._width = 0
        columns = iter(columns)
        while part := list(islice(columns, max(1, min(COLUMNS_PER_BLOCK, CELLS_PER_BLOCK // rows)))):
            by_level = np.array(
                [flag and _level_codes(v).max() >= MOST_LEVELS_AS_NUMBERS for v, flag in part]
            )
            for kind in np.unique(by_level):
                places = np.flatnonzero(by_level == kind)
                values = [part[place][0] for place in places]
                self._blocks.append((self._width + places, _Block(values, bool(kind))))
            self._width += len(part)

    @property
    def has_categories(self) -> bool:
        return any(block.categorical for _, block in self._blocks)

    def test(
        self, signals: Iterable[Array], dependent: bool = False, spread: Array | None = None
    ) -> Evidence:
        """Each signal is one uncorrelated output: a column of the real values, then one per shuffle.

        Among independent rows the numbers need no shuffles. `spread` is each row's variance where that
        is known to differ, so that a column gains nothing by marking the noisy rows.
        """
        found = Evidence(np.zeros(self._width), np.zeros((self._width, ORDERS + 1)))
        totals: list[Any] = [0.0] * len(self._blocks)
        outputs = 0
        for signal in signals:
            outputs += 1
            signal = signal - signal.mean(axis=0)
            signal = (signal / (signal[:, 0].std() or 1)).astype(np.float32, copy=False)
            for number, (places, block) in enumerate(self._blocks):
                statistic, shape = block.statistics(signal, dependent, spread)
                totals[number] += statistic
                found.shape[places] = np.where(
                    abs(shape) > abs(found.shape[places]), shape, found.shape[places]
                )
        for (places, block), total in zip(self._blocks, totals, strict=True):
            found.log_p[places] = block.log_p(total, outputs)
        return found


class _Block:
    """Some columns, all numbers or all categories, as sparse sums over their bins or levels."""

    def __init__(self, columns: list[Array], categorical: bool) -> None:
        self.categorical, self.width, rows = categorical, len(columns), len(columns[0])
        codes = np.array(list(map(_level_codes if categorical else bin_codes, columns)), dtype=np.int32)
        sizes = codes.max(axis=1) + 1 if categorical else np.full(self.width, BINS + 1)
        codes += (np.cumsum(sizes) - sizes).astype(np.int32)[:, None]
        cells, counts = codes.T.ravel(), np.bincount(codes.ravel(), minlength=sizes.sum())
        starts = np.arange(0, len(cells) + 1, self.width, dtype=np.int32)
        self._members = sparse.csc_array(
            (np.ones(len(cells), np.float32), cells, starts), (len(counts), rows)
        )
        if categorical:
            self._contrasts = sparse.diags_array(counts**-0.5, format="csr")
            owner = np.repeat(np.arange(self.width), sizes)
            self._tests = sparse.csr_array(
                (counts / (counts + HALF_WEIGHT_ROWS), (owner, np.arange(len(counts))))
            )
            self._shares = np.ones((self.width, 1))
        else:
            self._prepare_polynomials(counts.reshape(self.width, -1))
        self._third, self._fourth = (self._contrasts.power(k) @ counts for k in (3, 4))

    def _prepare_polynomials(self, counts: Array) -> None:
        basis = _orthonormal_polynomials(counts)
        levels = np.arange(counts.size).reshape(self.width, 1, -1) + np.zeros_like(basis, dtype=int)
        starts = np.arange(0, basis.size + 1, BINS + 1)
        self._contrasts = sparse.csr_array((basis.ravel(), levels.ravel(), starts))
        # A column with few values has fewer polynomials, and no test that adds none.
        exists = basis.any(axis=2)
        degrees = exists @ NESTED_TESTS.T
        distinct = (
            np.column_stack([np.diff(degrees[:, :-1], prepend=0) > 0, degrees[:, -1] > 0]) * TEST_SHARES
        )
        self._shares = distinct / np.maximum(distinct.sum(axis=1, keepdims=True), 1e-9)
        nested = sparse.kron(sparse.eye_array(self.width), NESTED_TESTS, format="csr")
        self._tests = sparse.csr_array(nested.multiply(exists.ravel()))

    def statistics(self, signal: Array, dependent: bool, spread: Array | None) -> tuple[Array, Array]:
        """Each test's statistic in each draw, and the real z scores."""
        z, skew = self._scores(signal if dependent or self.categorical else signal[:, :1], dependent)
        if spread is not None:
            z[:, 0] /= np.sqrt(
                np.maximum(1, self._contrasts.power(2) @ (self._members @ spread) / spread.mean())
            )
        shape = np.zeros((self.width, ORDERS + 1)) if self.categorical else z[:, 0].reshape(self.width, -1)
        return self._tests @ _tamed_squares(z, skew), shape

    def log_p(self, statistic: Array, outputs: int) -> Array:
        log_p = self._tail(statistic, outputs * self._tests.sum(axis=1)).reshape(self._shares.shape)
        with np.errstate(divide="ignore"):
            return np.minimum(0, (log_p - np.log(self._shares)).min(axis=1))

    def _scores(self, signal: Array, dependent: bool) -> tuple[Array, Array]:
        """A z score per contrast and draw, and how skewed its null is on that side."""
        real, rows = signal[:, 0].astype(float), len(signal)
        z = self._contrasts @ (self._members @ signal)
        skew = self._third * np.mean(real**3)
        kurtosis = (self._fourth - 3 / rows) * (np.mean(real**4) - 3) - 6 / rows
        scale = np.ones((len(z), 1))
        if dependent:
            scale = np.sqrt(np.mean(z**2, axis=1, keepdims=True)) + 1e-4
        lean = np.maximum(np.sign(z) * skew[:, None], np.sqrt(np.maximum(kurtosis, 0))[:, None])
        # Rows that move together are fewer rows, so their sums are further from normal.
        return z / scale, lean * np.maximum(scale, 1)

    def _tail(self, statistic: Array, degrees: Array) -> Array:
        """The log p-value under a chi-square, scaled to the shuffles' mean and variance if there are any."""
        real, null = statistic[:, 0], statistic[:, 1:]
        mean, variance = degrees, 2 * degrees
        if null.size and self.categorical:
            mean, variance = null.mean(axis=1), null.var(axis=1) * (1 + 3 / np.sqrt(null.shape[1]))
        elif null.size:
            variance = np.maximum(variance, null.var(axis=1))
        usable = (mean > 0) & (variance > 1e-9)
        scale = np.where(usable, variance, 1) / np.where(usable, mean, 1)
        shape, reach = np.where(usable, mean / scale, 1), np.where(usable, real / scale, 0)
        p = special.gammaincc(shape, reach)
        far = special.xlogy(shape - 1, np.maximum(reach, 1)) - reach - special.gammaln(shape)
        return np.where(p > 0, np.log(np.maximum(p, 1e-320)), far)


def _orthonormal_polynomials(counts: Array) -> Array:
    """For each column, each contrast's value in each bin: unit length over the rows, or zero."""
    present = counts[:, :BINS]
    rank = (2 * np.cumsum(present, axis=1) - present) / np.maximum(present.sum(axis=1, keepdims=True), 1) - 1
    raw = np.zeros((ORDERS + 2, *counts.shape))
    raw[0], raw[1, :, BINS] = 1, 1
    raw[2:, :, :BINS] = np.moveaxis(legendre.legvander(rank, ORDERS)[..., 1:], -1, 0)
    for k, contrast in enumerate(raw):
        before = np.sqrt(np.einsum("cb,cb,cb->c", contrast, contrast, counts))
        for earlier in raw[:k]:
            contrast -= earlier * np.einsum("cb,cb,cb->c", contrast, earlier, counts)[:, None]
        length = np.sqrt(np.einsum("cb,cb,cb->c", contrast, contrast, counts))
        contrast *= np.where(length > 1e-6 * before, 1 / np.maximum(length, 1e-300), 0)[:, None]
    return np.moveaxis(raw[[*range(2, ORDERS + 2), 1]], 0, 1) * (counts > 0)[:, None]


def _tamed_squares(z: Array, skew: Array) -> Array:
    """z², lowered to the deviance of a Poisson count that is as skewed.

    Two events in a rarely set flag give a huge z, and happen by chance all the time.
    """
    excess = np.maximum(np.abs(z) * skew, 1e-4)
    return z**2 * 2 * ((1 + excess) * np.log1p(excess) - excess) / excess**2
