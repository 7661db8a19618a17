"""The looks that the relevance test takes at the columns: one signal each, and a p-value per column."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.polynomial import legendre
from scipy.special import ndtri

from cbsel.core.dependence import rank_scores, within
from cbsel.core.dtypes import Array
from cbsel.core.shuffles import shuffle_for
from cbsel.core.table import Table
from cbsel.stats.direct import ColumnTests, Evidence

SHUFFLES = 200
EXPOSURE_ORDERS = 4
# Of the differences between many classes, the largest few are tested.
MOST_OUTPUTS = 12
# The search for pairs multiplies rows × columns × columns numbers, at most this many.
PAIR_BUDGET = 5e9


class Signal:
    """A target or its residuals as uncorrelated, weighted outputs, with the shuffles that give their null."""

    def __init__(
        self, table: Table, tests: ColumnTests, values: Array, given: Array | None, seed: int
    ) -> None:
        """`given` holds row scores whose part in the signal is taken out."""
        self._table, self._tests = table, tests
        self.outputs = _outputs(table, values.reshape(len(table), -1), given)
        rng, shuffle = np.random.default_rng(seed), shuffle_for(table, self.outputs[:, -1])
        count = SHUFFLES if table.is_dependent or tests.has_categories else 0
        self._sources = np.empty((len(table), 1 + count), dtype=np.int32)
        for draw in range(1 + count):
            self._sources[:, draw] = shuffle(rng) if draw else np.arange(len(table))

    def test(self, partner: Array | None = None) -> Evidence:
        """Test every column against the signal, or against its product with a partner."""
        table = self._table
        times = np.ones(len(table), dtype=np.float32) if partner is None else partner
        spread = (times if table.weight is None else times * table.weight) ** 2

        def draws() -> Iterator[Array]:
            products = (output[self._sources] * times[:, None] for output in self.outputs.T)
            if partner is None or table.exposure is None:
                return products
            # What a model leaves of a partner's effect grows with the exposure, so the product follows it.
            trend = _exposure_trend(table.exposure)
            trend = np.column_stack([np.ones(len(table)), trend]).astype(np.float32)
            inverse = np.linalg.pinv(trend, rcond=1e-5)
            return (product - trend @ (inverse @ product) for product in products)

        found = self._tests.test(draws(), table.is_dependent, spread)
        if not table.is_dependent:
            return found
        # What varies within groups and periods is far easier to see once their means are off.
        inside = self._tests.test((within(table, draw) for draw in draws()), True, spread)
        log_p = np.minimum(0, np.minimum(found.log_p, inside.log_p) + np.log(2))
        return Evidence(log_p, np.where((inside.log_p < found.log_p)[:, None], inside.shape, found.shape))


def _exposure_trend(exposure: Array) -> Array:
    return legendre.legvander(2 * rank_scores(exposure) - 1, EXPOSURE_ORDERS)[:, 1:]


def _outputs(table: Table, values: Array, given: Array | None) -> Array:
    if table.exposure is not None:
        # Whatever follows the exposure is no news, even if the target is not quite proportional to it.
        trend = _exposure_trend(table.exposure)
        given = trend if given is None else np.column_stack([trend, given])
    elif not table.y.is_classes:
        # Normal scores, so that no outlier decides a test. The ranks of counts would follow their exposure.
        values = ndtri(rank_scores(values[:, 0]))[:, None]
    root = np.sqrt(np.ones(len(table)) if table.weight is None else table.weight / table.weight.mean())[
        :, None
    ]
    basis = root if given is None else root * np.column_stack([np.ones(len(table)), given])
    values = root * values
    left = values - basis @ np.linalg.lstsq(basis.T @ basis, basis.T @ values, rcond=1e-9)[0]
    variances, directions = np.linalg.eigh(left.T @ left)
    # Class indicators sum to one, so one direction is empty.
    used = directions[:, variances >= 1e-6 * variances[-1]][:, -MOST_OUTPUTS:]
    outputs = root * left @ used
    return (outputs / np.maximum(outputs.std(axis=0), 1e-30)).astype(np.float32)


def row_scores(table: Table, names: Sequence[str], orders: int = 1) -> tuple[Array, Array]:
    """Standardised columns that stand for these features, and the place in `names` of each one's feature.

    A number gives polynomials of its rank, and a category the indicators of its commonest levels.
    """
    scores = [(place, score) for place, name in enumerate(names) for score in _scores(table, name, orders)]
    varied = [(place, (score - score.mean()) / score.std()) for place, score in scores if np.ptp(score)]
    matrix = np.array([score for _, score in varied], dtype=np.float32).reshape(len(varied), len(table))
    return matrix.T, np.array([place for place, _ in varied], dtype=int)


def _scores(table: Table, name: str, orders: int) -> Iterator[Array]:
    values = table.values(name)
    if table.is_categorical(name):
        levels, counts = np.unique(values, return_counts=True)
        for level in levels[np.argsort(-counts, kind="stable")][: min(len(levels) - 1, 3 * orders)]:
            yield (values == level).astype(float)
        return
    missing = np.isnan(values)
    rank = np.zeros(len(values))
    rank[~missing] = 2 * rank_scores(values[~missing]) - 1
    yield from (
        [rank] if orders == 1 else legendre.legvander(rank, min(orders, len(np.unique(rank)) - 1)).T[1:]
    )
    if orders > 1 or not rank.any():
        yield missing.astype(float)


def strongest_pairs(
    table: Table, names: Sequence[str], signal: Signal, count: int
) -> list[tuple[str, Array]]:
    """Both members of the pairs whose products follow the signal most closely, each with its row score.

    This only nominates partners, so their test has to allow for every column that could have been one.
    Where there are too many columns, the first of `names` are searched.
    """
    names = names[: int(np.sqrt(PAIR_BUDGET / signal.outputs.size))]
    scores, owner = row_scores(table, names)
    outputs = (within(table, signal.outputs) if table.is_dependent else signal.outputs).T[:, :, None]
    strength = sum((scores.T @ (scores * output)) ** 2 for output in outputs)
    # Scaled by the products' own size, or two rare flags that share a row would always win.
    strength /= (scores**2).T @ (scores**2 * np.mean(outputs**2, axis=0)) + 1e-9
    strength[owner[:, None] >= owner] = 0
    best = np.argsort(-strength.max(axis=1, initial=0), kind="stable")[:count]
    members = dict.fromkeys(member for first in best for member in (first, strength[first].argmax()))
    return [(names[owner[member]], scores[:, member]) for member in members]
