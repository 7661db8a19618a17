"""The signals that the relevance test sets the columns against: what the target or its amounts leave."""

from collections.abc import Callable, Iterator

import numpy as np

from cbsel.core.dtypes import Array
from cbsel.response.base import Residuals
from cbsel.stats.covariates import covariate_basis
from cbsel.stats.direct import ColumnTests, Evidence
from cbsel.table.dependence import within
from cbsel.table.shuffles import shuffle_for
from cbsel.table.table import Table

SHUFFLES = 200
# Of the differences between many classes, the largest few are tested.
MOST_OUTPUTS = 12


class Signal:
    """A target or its residuals as uncorrelated, weighted outputs, with the shuffles that give their null."""

    def __init__(
        self, table: Table, tests: ColumnTests, left: Residuals, given: Array | None, seed: int
    ) -> None:
        """`given` holds row scores whose part in the signal is taken out."""
        self.table, self._tests = table.with_target(left), tests
        self._variance = np.ones(len(table)) if left.variance is None else left.variance
        self._trends = left.trends
        self.outputs = _outputs(self.table, given, self._variance)
        rng, shuffle = np.random.default_rng(seed), shuffle_for(self.table, self.outputs[:, -1])
        count = SHUFFLES if table.is_dependent or tests.has_categories else 0
        self._sources = np.empty((len(table), 1 + count), dtype=np.int32)
        for draw in range(1 + count):
            self._sources[:, draw] = shuffle(rng) if draw else np.arange(len(table))

    def test(self, partner: Array | None, given: Array | None, check_time: Callable[[], None]) -> Evidence:
        """Test every column against the signal, or against its product with a partner, less the part of `given`."""
        table = self.table
        times = np.ones(len(table), dtype=np.float32) if partner is None else partner
        spread = self._variance * (times if table.weight is None else times * table.weight) ** 2
        cleared = [] if given is None else [given]
        if partner is not None and self._trends is not None:
            # What a model leaves of a partner's effect grows with a row's size, so the product follows that.
            cleared.append(self._trends)

        def product_of(output: Array) -> Array:
            check_time()
            return output[self._sources] * times[:, None]

        def draws() -> Iterator[Array]:
            products = map(product_of, self.outputs.T)
            if not cleared:
                return products
            basis = np.column_stack([np.ones(len(table)), *cleared]).astype(np.float32)
            inverse = np.linalg.pinv(basis, rcond=1e-5)
            return (product - basis @ (inverse @ product) for product in products)

        trend = None if self._trends is None else self._trends[:, 0]
        found = self._tests.test(draws(), table.is_dependent, spread, trend)
        if not table.is_dependent:
            return found
        # What varies within groups and periods is far easier to see once their means are off.
        inside = self._tests.test((within(table, draw) for draw in draws()), True, spread, trend)
        return _better_of(found, inside)


def tests_of(table: Table) -> ColumnTests:
    columns = ((table.values(name), table.is_categorical(name)) for name in table.features)
    return ColumnTests(columns, len(table))


def _better_of(first: Evidence, second: Evidence) -> Evidence:
    def with_two_chances(one: Array, other: Array) -> Array:
        return np.minimum(0, np.minimum(one, other) + np.log(2))

    return Evidence(
        log_p=with_two_chances(first.log_p, second.log_p),
        shape=np.where((second.log_p < first.log_p)[:, None], second.shape, first.shape),
        plain_log_p=with_two_chances(first.plain_log_p, second.plain_log_p),
        strength=np.maximum(first.strength, second.strength),
    )


def _outputs(table: Table, given: Array | None, variance: Array) -> Array:
    """(rows, outputs)"""
    values = table.y.values.reshape(len(table), -1)
    cleared = [] if given is None else [given]
    if table.covariates:
        cleared.append(covariate_basis(table) * np.sqrt(len(table)))
    if (trends := table.y.trends) is not None:
        cleared.append(trends)
    weight = np.ones(len(table)) if table.weight is None else table.weight / table.weight.mean()
    root = np.sqrt(weight)[:, None]
    basis = root * np.column_stack([np.ones(len(table)), *cleared])
    values = root * values
    # One Newton step of a GLM: what a model misses on its link's scale moves each mean by the row's variance.
    slopes = basis * variance[:, None]
    left = values - slopes @ np.linalg.lstsq(basis.T @ slopes, basis.T @ values, rcond=1e-9)[0]
    variances, directions = np.linalg.eigh(left.T @ left)
    # Class indicators sum to one, so one direction is empty.
    used = directions[:, variances >= 1e-6 * variances[-1]][:, -MOST_OUTPUTS:]
    outputs = root * left @ used
    return (outputs / np.maximum(outputs.std(axis=0), 1e-30)).astype(np.float32)
