"""Direct tests of many columns against one signal, without a model.

Each column is reduced to cells: bins of equal size for a number, and levels for a category. A contrast gives each
cell a value, and its z score is the sum over the rows of that value times the standardised signal.

- A number's contrasts are orthonormal polynomials of its rank, and one for being missing. The sum of the first
  k squared z scores is Neyman's (1937) smooth test of order k. Several orders are tried, each with a share of the
  level, as in a weighted Bonferroni correction.
- A category has a contrast for each level. Its test sums their squared z scores, with less weight on rare levels.

A column's plain test is its first: the trend of a number, and the only test of a category.

A draw is the real signal (draw 0) or one shuffle of it.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from scipy import special

from cbsel.core.dtypes import Array
from cbsel.stats.contrasts import ORDERS, Contrasts, contrasts_of_levels, contrasts_of_numbers, level_codes

CELLS_PER_BLOCK = 2_000_000
COLUMNS_PER_BLOCK = 1000
# Polynomials of this many codes already span every difference between the levels.
MOST_LEVELS_AS_NUMBERS = 3
# The variance of a few shuffles is itself uncertain, so it is raised by about two of its standard errors.
VARIANCE_MARGIN = 3
# Past this R² with a cleared score, what is left of a category is mostly the error of the clearing.
MOST_OVERLAP = 0.75
# With heavy ties a null moves in coarse steps, which no beta curve follows. A value may fill one row in this many.
FEWEST_VALUES_FOR_BETA = 4


@dataclass
class Evidence:
    # (columns,)
    log_p: Array
    # (columns, ORDERS + 1): the z score of each polynomial, then of being missing. Zeros for a category.
    shape: Array
    # (columns,): of the plain test by itself, with the whole level.
    plain_log_p: Array
    # (columns,): by how much the squared z scores exceed their null mean. It follows the variance explained.
    strength: Array


class ColumnTests:
    """Columns of any kind, ready to be tested against any signal on their rows."""

    def __init__(self, columns: Iterable[tuple[Array, bool]], rows: int) -> None:
        """`columns` yields each one's values and whether it is categorical."""
        # Each block holds columns of one kind, with their places among all the columns.
        self._blocks: list[tuple[Array, Contrasts]] = []
        self._width = 0
        columns = iter(columns)
        block_width = max(1, min(COLUMNS_PER_BLOCK, CELLS_PER_BLOCK // rows))
        while batch := list(islice(columns, block_width)):
            by_level = np.array([_is_tested_by_level(*column) for column in batch])
            for wanted, contrasts_of in ((~by_level, contrasts_of_numbers), (by_level, contrasts_of_levels)):
                if len(places := np.flatnonzero(wanted)):
                    block = contrasts_of([batch[place][0] for place in places])
                    self._blocks.append((self._width + places, block))
            self._width += len(batch)

    @property
    def has_categories(self) -> bool:
        return any(block.are_levels for _, block in self._blocks)

    def test(
        self,
        signals: Iterable[Array],
        dependent: bool = False,
        spread: Array | None = None,
        cleared: Array | None = None,
    ) -> Evidence:
        """Each signal is one uncorrelated output, of shape (rows, draws). Their statistics add up.

        Among independent rows the numbers need no shuffles. `spread` is each row's variance where that
        is known to differ, so that a column gains nothing by marking the noisy rows. `cleared` is a row
        score that the signals and their shuffles have been cleared of.
        """
        shape = np.zeros((self._width, ORDERS + 1))
        # For each block: (tests, draws)
        statistics: list[Any] = [0.0] * len(self._blocks)
        # For each block: (tests,)
        excesses: list[Any] = [0.0] * len(self._blocks)
        # Of each output's real draw.
        kurtoses = []
        for signal in map(_standardised, signals):
            kurtoses.append(np.mean(signal[:, 0].astype(float) ** 4))
            for number, (places, block) in enumerate(self._blocks):
                draws = signal if dependent or block.are_levels else signal[:, :1]
                z, skew = _z_scores(block, draws, dependent, spread, cleared)
                statistics[number] += block.tests @ _tamed_squares(z, skew)
                excesses[number] += block.tests @ (z[:, 0] ** 2 - 1)
                if not block.are_levels:
                    real = z[:, 0].reshape(len(places), -1)
                    shape[places] = np.where(abs(real) > abs(shape[places]), real, shape[places])
        log_p, plain_log_p, strength = np.zeros((3, self._width))
        for (places, block), statistic, excess in zip(self._blocks, statistics, excesses, strict=True):
            of_each_test = _log_p_of_tests(block, statistic, outputs=len(kurtoses))
            log_p[places] = _log_p_of_best_test(block, of_each_test)
            plain_log_p[places] = of_each_test[:, 0]
            strength[places] = excess.reshape(block.shares.shape).max(axis=1)
            if len(kurtoses) == 1 and not dependent and not block.are_levels:
                plain_log_p[places] = _log_p_of_trend(block, statistic, kurtoses[0], of_each_test[:, 0])
        return Evidence(log_p, shape, plain_log_p, strength)


def _is_tested_by_level(values: Array, categorical: bool) -> bool:
    return bool(categorical and level_codes(values).max() >= MOST_LEVELS_AS_NUMBERS)


def _standardised(signal: Array) -> Array:
    """Each draw by its own spread: residuals times a strong flag are far wider than their shuffles times it."""
    centred = signal - signal.mean(axis=0)
    spread = np.sqrt(np.einsum("rd,rd->d", centred, centred) / len(centred))
    return (centred / np.where(spread > 0, spread, 1)).astype(np.float32, copy=False)


def _z_scores(
    block: Contrasts, signal: Array, dependent: bool, spread: Array | None, cleared: Array | None
) -> tuple[Array, Array]:
    """Both (contrasts, draws): each z score, and how skewed its null distribution is on that side."""
    z = block.weights @ (block.cells @ signal)
    if cleared is not None and block.are_levels:
        z = _partial(block, z, cleared)
    skew = _null_skew(block, signal[:, 0].astype(float), side=np.sign(z))
    if dependent:
        # The shuffles keep what rows share, so their spread is the standard error.
        inflation = np.sqrt(np.mean(z**2, axis=1, keepdims=True)) + 1e-4
        z = z / inflation
        # Rows that move together are fewer rows, so their sums are further from normal.
        skew = skew * np.maximum(inflation, 1)
    z = z.astype(float)
    if spread is not None:
        variance = block.weights.power(2) @ (block.cells @ spread) / spread.mean()
        z[:, 0] /= np.sqrt(np.maximum(1, variance))
    return z, skew


def _partial(block: Contrasts, z: Array, cleared: Array) -> Array:
    """The z scores of a partial test, by the Frisch–Waugh theorem. Both are (levels, draws).

    The one difference between a category's levels that follows the cleared score has lost variance with it, and
    would drown among the others.
    """
    centred = cleared - cleared.mean()
    # (levels,)
    overlap = block.weights @ (block.cells @ centred) / (np.linalg.norm(centred) or 1)
    # (columns, levels)
    membership = block.tests.sign()
    # Both (columns,)
    r_squared = np.maximum(membership @ overlap**2, 1e-12)
    stretch = 1 / np.sqrt(1 - np.minimum(r_squared, MOST_OVERLAP))
    # (columns, draws)
    along = membership @ (overlap[:, None] * z) / r_squared[:, None]
    return z + overlap[:, None] * (membership.T @ (along * (stretch - 1)[:, None]))


def _null_skew(block: Contrasts, signal: Array, side: Array) -> Array:
    """From the leading terms of the permutation cumulants of a linear statistic (Pitman 1937).

    A Poisson count's excess kurtosis is its squared skew, so heavy tails count as skew on both sides.
    """
    rows = len(signal)
    skew = block.third_moments * np.mean(signal**3)
    excess_kurtosis = (block.fourth_moments - 3 / rows) * (np.mean(signal**4) - 3) - 6 / rows
    return np.maximum(side * skew[:, None], np.sqrt(np.maximum(excess_kurtosis, 0))[:, None])


def _tamed_squares(z: Array, skew: Array) -> Array:
    """z², lowered to the deviance of a Poisson count that is as skewed. This is Bennett's (1962) function.

    Two events in a rarely set flag give a huge z, and happen by chance all the time.
    """
    # Such a count has the mean 1 / skew², and lies this share of its mean above it.
    excess = np.maximum(np.abs(z) * skew, 1e-4)
    return z**2 * 2 * ((1 + excess) * np.log1p(excess) - excess) / excess**2


def _log_p_of_tests(block: Contrasts, statistic: Array, outputs: int) -> Array:
    """(columns, tests of each)"""
    real, shuffled = statistic[:, 0], statistic[:, 1:]
    # Those of a chi-square, unless the shuffles say otherwise.
    mean = outputs * block.tests.sum(axis=1)
    variance = 2 * mean
    if shuffled.size and block.are_levels:
        mean = shuffled.mean(axis=1)
        variance = shuffled.var(axis=1) * (1 + VARIANCE_MARGIN / np.sqrt(shuffled.shape[1]))
    elif shuffled.size:
        variance = np.maximum(variance, shuffled.var(axis=1))
    return _log_gamma_tail(real, mean, variance).reshape(block.shares.shape)


def _log_p_of_best_test(block: Contrasts, log_p: Array) -> Array:
    """For each column, the least of its tests' p-values, each divided by its share of the level."""
    with np.errstate(divide="ignore"):
        return np.minimum(0, (log_p - np.log(block.shares)).min(axis=1))


def _log_p_of_trend(block: Contrasts, statistic: Array, signal_kurtosis: float, normal_log_p: Array) -> Array:
    """Each number's log p-value under a symmetric beta curve with the kurtosis of the permutation null.

    On few rows that null has far lighter tails than the normal curve: ten against ten, wholly parted, have
    p = 1e-5 and not 1e-4. Where it has not, `normal_log_p` stands.
    """
    rows, width = block.cells.shape[1], len(normal_log_p)
    if rows < FEWEST_VALUES_FOR_BETA:
        return normal_log_p
    # All (columns,)
    correlation = np.sqrt(statistic[:, 0].reshape(width, -1)[:, 0] / rows)
    # The continuity correction: half of the step by which a rank sum moves between two equal classes.
    correlation = np.maximum(0, correlation - np.sqrt(12) / rows**2)
    fourth_moment = block.fourth_moments.reshape(width, -1)[:, 0]
    kurtosis = _permutation_kurtosis(fourth_moment, signal_kurtosis / rows, rows)
    cell_counts = block.counts.reshape(width, -1)
    is_smooth = cell_counts.max(axis=1) <= rows / FEWEST_VALUES_FOR_BETA
    is_light = is_smooth & (kurtosis < 3 - 1e-6)
    # Beta(a, a) on [-1, 1] has the kurtosis 3 - 6 / (2a + 3), and the variance 1 / (2a + 1).
    a = 3 / np.where(is_light, 3 - kurtosis, 1) - 1.5
    squared_position = np.minimum(1, correlation**2 * (rows - 1) / (2 * a + 1))
    p = special.betaincc(0.5, a, squared_position)
    return np.log(p, out=normal_log_p.copy(), where=is_light & (p > 0))


def _permutation_kurtosis(first: Array, second: float, rows: int) -> Array:
    """Of the correlation of two centred columns of length 1, from the sums of their fourth powers (Pitman 1937)."""
    # The ways to pick one, two, three and four different rows.
    one, two, three, four = np.cumprod(rows - np.arange(4.0))
    both, mixed = first * second, (1 - 2 * first) * (1 - 2 * second)
    pairs = 4 * both + 3 * (1 - first) * (1 - second)
    fourth_moment = both / one + pairs / two + 6 * mixed / three + 9 * mixed / four
    variance = 1 / (rows - 1)
    return fourth_moment / variance**2


def _log_gamma_tail(statistic: Array, mean: Array, variance: Array) -> Array:
    """The log p-value under a chi-square that is scaled to this mean and variance (Satterthwaite 1946)."""
    varies = (mean > 0) & (variance > 1e-9)
    scale = np.where(varies, variance, 1) / np.where(varies, mean, 1)
    shape = np.where(varies, mean / scale, 1)
    x = np.where(varies, statistic / scale, 0)
    p = special.gammaincc(shape, x)
    # Where p underflows, the first term of the tail's asymptotic series still ranks the columns.
    far_tail = special.xlogy(shape - 1, np.maximum(x, 1)) - x - special.gammaln(shape)
    return np.where(p > 0, np.log(np.maximum(p, 1e-320)), far_tail)
