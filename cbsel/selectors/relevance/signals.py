"""The signals that the relevance test sets the columns against: the target, its residuals, and its sizes."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from numpy.polynomial import legendre
from scipy.special import ndtri

from cbsel.core.dependence import rank_scores, within
from cbsel.core.dtypes import Array
from cbsel.core.shuffles import shuffle_for
from cbsel.core.table import Table
from cbsel.metrics.objectives import Objective, Poisson, Quantile
from cbsel.metrics.residuals import residuals
from cbsel.metrics.survival import expected_events
from cbsel.stats.covariates import covariate_basis
from cbsel.stats.direct import ColumnTests, Evidence

SHUFFLES = 200
EXPOSURE_ORDERS = 4
# Of the differences between many classes, the largest few are tested.
MOST_OUTPUTS = 12
# A target has sizes of its own if this share of it is zero, and the rest takes this many values.
ZERO_SHARE, FEWEST_SIZES = 1 / 3, 20


class Signal:
    """A target or its residuals as uncorrelated, weighted outputs, with the shuffles that give their null."""

    def __init__(
        self,
        table: Table,
        tests: ColumnTests,
        values: Array,
        given: Array | None,
        seed: int,
        variance: Array | None = None,
    ) -> None:
        """`given` holds row scores whose part in the signal is taken out. `variance` is each row's, if known."""
        self.table, self._tests = table, tests
        self._variance = np.ones(len(table)) if variance is None else variance
        self.outputs = _outputs(table, values.reshape(len(table), -1), given, self._variance)
        rng, shuffle = np.random.default_rng(seed), shuffle_for(table, self.outputs[:, -1])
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
        if partner is not None and table.exposure is not None:
            # What a model leaves of a partner's effect grows with the exposure, so the product follows it.
            cleared.append(_exposure_trend(table.exposure))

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

        exposure_rank = None if table.exposure is None else rank_scores(table.exposure)
        found = self._tests.test(draws(), table.is_dependent, spread, exposure_rank)
        if not table.is_dependent:
            return found
        # What varies within groups and periods is far easier to see once their means are off.
        inside = self._tests.test((within(table, draw) for draw in draws()), True, spread, exposure_rank)
        return _better_of(found, inside)


def tests_of(table: Table) -> ColumnTests:
    columns = ((table.values(name), table.is_categorical(name)) for name in table.features)
    return ColumnTests(columns, len(table))


def residual_signal(
    table: Table, tests: ColumnTests, objective: Objective, predicted: Array, given: Array | None, seed: int
) -> Signal:
    """What `predicted` leaves of the target."""
    if table.y.is_survival:
        expected = expected_events(table, predicted)
        return Signal(table, tests, table.event - expected, given, seed, variance=expected)
    if isinstance(objective, Poisson) and ends_at_events(table):
        # The martingale residual, whose variance is the expected count. Such an exposure is an outcome, so
        # neither its trend nor shuffles within its bands nor a scale that follows it may enter.
        martingale = objective.residual(table.y.values, predicted)
        return Signal(replace(table, exposure=None), tests, martingale, given, seed, variance=predicted)
    left = residuals(table, objective, predicted)
    if table.y.is_classes:
        # Rows in which a rare class is likely are the noisy ones.
        return Signal(table, tests, left, given, seed, variance=(predicted * (1 - predicted)).sum(axis=1))
    # The ranks of counts would follow their exposure.
    return Signal(table, tests, _normal_scores(left) if table.exposure is None else left, given, seed)


def size_signal(nonzero: Table, tests: ColumnTests, given: Array | None, seed: int) -> Signal:
    """The second part of a two-part model (Duan et al. 1983): how large the target is, where it is not zero."""
    return Signal(nonzero, tests, _normal_scores(nonzero.y.values), given, seed)


def rows_with_sizes(table: Table, objective: Objective) -> Table | None:
    """The other rows of an amount that is often zero. Its ranks say whether there was a claim, and hide how large."""
    if table.y.task != "regression" or isinstance(objective, Quantile):
        return None
    nonzero = np.flatnonzero(table.y.values)
    is_often_zero = len(nonzero) <= (1 - ZERO_SHARE) * len(table)
    has_sizes = len(np.unique(table.y.values[nonzero])) >= FEWEST_SIZES
    return table.take(nonzero) if is_often_zero and has_sizes else None


def ends_at_events(table: Table) -> bool:
    """Whether the exposure is a follow-up that an event ends: no row has two, and those with one are not longer."""
    events, exposure = table.y.values, table.exposure
    if exposure is None or not np.isin(events, (0, 1)).all() or not events.any():
        return False
    # Exposures that were fixed beforehand would draw events in proportion to their length.
    if_fixed = np.average(exposure, weights=exposure)
    halfway = (exposure.mean() + if_fixed) / 2
    return bool(exposure[events == 1].mean() < halfway)


def _normal_scores(values: Array) -> Array:
    """So that no outlier decides a test."""
    return ndtri(rank_scores(values))


def _better_of(first: Evidence, second: Evidence) -> Evidence:
    def with_two_chances(one: Array, other: Array) -> Array:
        return np.minimum(0, np.minimum(one, other) + np.log(2))

    return Evidence(
        log_p=with_two_chances(first.log_p, second.log_p),
        shape=np.where((second.log_p < first.log_p)[:, None], second.shape, first.shape),
        plain_log_p=with_two_chances(first.plain_log_p, second.plain_log_p),
        strength=np.maximum(first.strength, second.strength),
    )


def _exposure_trend(exposure: Array) -> Array:
    return legendre.legvander(2 * rank_scores(exposure) - 1, EXPOSURE_ORDERS)[:, 1:]


def _outputs(table: Table, values: Array, given: Array | None, variance: Array) -> Array:
    """(rows, outputs), from `values` of shape (rows, any)."""
    cleared = [] if given is None else [given]
    if table.covariates:
        cleared.append(covariate_basis(table) * np.sqrt(len(table)))
    if table.exposure is not None:
        # Whatever follows the exposure is no news, even if the target is not quite proportional to it.
        cleared.append(_exposure_trend(table.exposure))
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
