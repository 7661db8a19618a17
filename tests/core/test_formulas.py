"""The small shared formulas, against SciPy."""

import numpy as np
import pytest
from scipy import special, stats
from scipy.optimize import isotonic_regression
from scipy.spatial import distance

from cbsel.core.formulas import effective_count, f_ratio, f_test, falling_fit, jaccard_index
from cbsel.core.ranks import rank_polynomials


def test_the_effective_count_falls_with_the_weights_variation():
    weight = np.random.default_rng(0).lognormal(size=50)
    assert effective_count(weight) == pytest.approx(50 / (1 + stats.variation(weight) ** 2))
    assert effective_count(np.full(50, 7.0)) == pytest.approx(50)


@pytest.mark.parametrize(
    ("first", "second"), [("abc", "bcde"), ("ab", "ab"), ("a", "b"), ("", "a"), ("", "")]
)
def test_the_jaccard_index_is_one_less_the_jaccard_distance(first, second):
    members = [[letter in own for letter in "abcde"] for own in (first, second)]
    assert jaccard_index(set(first), set(second)) == pytest.approx(1 - distance.jaccard(*members))


@pytest.mark.parametrize("effect", [0, 0.5, 5])
def test_the_f_test_is_a_one_way_analysis_of_variance(effect):
    samples = np.random.default_rng(0).normal(size=(4, 12)) + effect * np.arange(4)[:, None]
    left = samples.var(axis=1).sum() * 12
    sums = samples.var() * 48 - left, 3, left, 44
    # Without an absolute tolerance, so that a tiny p-value must be right too.
    assert (f_ratio(*sums), f_test(*sums)) == pytest.approx(tuple(stats.f_oneway(*samples)), abs=0, rel=1e-9)


def test_a_perfect_fit_is_sure_unless_a_side_has_no_degree_of_freedom():
    assert f_test(5.0, 2, 0.0, 10) == pytest.approx(0)
    assert f_test(5.0, 2, 0.0, 0) == f_test(5.0, 0, 1.0, 10) == 1


def test_rank_polynomials_are_legendres_of_the_mid_ranks_with_missing_values_central():
    values = np.random.default_rng(0).poisson(5, 80).astype(float)
    values[::8] = np.nan
    rank = np.nan_to_num((2 * stats.rankdata(values, nan_policy="omit") - 1) / 70 - 1)
    expected = np.column_stack([special.eval_legendre(order, rank) for order in (1, 2, 3, 4)])
    assert rank_polynomials(values, 4) == pytest.approx(expected)


@pytest.mark.parametrize("length", [1, 2, 7, 25])
def test_the_falling_fit_is_scipys(length):
    values = np.random.default_rng(length).normal(size=length)
    assert falling_fit(values) == pytest.approx(isotonic_regression(values, increasing=False).x)
