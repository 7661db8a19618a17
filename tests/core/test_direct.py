from itertools import permutations

import numpy as np
import pytest
from scipy import linalg, stats

from cbsel.stats.contrasts import BINS, bin_codes
from cbsel.stats.direct import ColumnTests, _permutation_kurtosis


def evidence(values, signal, categorical=False, shuffles=0, **options):
    rng = np.random.default_rng(1)
    draws = np.column_stack([signal, *(rng.permutation(signal) for _ in range(shuffles))]).astype(float)
    return ColumnTests(((column, categorical) for column in values.T), len(signal)).test([draws], **options)


def test_bins_follow_middle_ranks_and_keep_missing_apart():
    values = np.random.default_rng(0).integers(9, size=(200, 3)).astype(float)
    values[:20, 0] = np.nan
    expected = (stats.rankdata(values, axis=0, nan_policy="omit") - 0.5) / [180, 200, 200] * BINS
    np.testing.assert_array_equal(
        np.apply_along_axis(bin_codes, 0, values), np.nan_to_num(expected + 1e-9, nan=BINS).astype(int)
    )


def test_a_flag_gets_the_p_value_of_pearsons_test():
    rng = np.random.default_rng(0)
    flag = np.arange(1000) % 2
    y = rng.random(1000) < 0.45 + 0.1 * flag
    expected = stats.chi2_contingency(stats.contingency.crosstab(flag, y).count, correction=False).pvalue
    assert np.exp(evidence(flag[:, None], y).log_p[0]) == pytest.approx(expected, rel=0.02)


def test_the_first_polynomial_is_spearmans_correlation():
    x, noise = np.random.default_rng(0).normal(size=(2, 800))
    z = evidence(x[:, None], stats.rankdata(noise - 0.3 * x)).shape[0, 0]
    assert z / np.sqrt(800) == pytest.approx(stats.spearmanr(x, noise - 0.3 * x).statistic, abs=0.005)


@pytest.mark.parametrize("positives", [0.5, 0.02])
@pytest.mark.parametrize("kind", ["number", "rare flag", "levels"])
def test_p_values_of_unrelated_columns_are_not_too_small(kind, positives):
    rng = np.random.default_rng(0)
    values = rng.random((1000, 500 if kind == "levels" else 2000))
    values = {"number": values, "rare flag": values < 0.005, "levels": (values**3 * 100).astype(int)}[kind]
    p = np.exp(evidence(values, rng.random(1000) < positives, kind == "levels", shuffles=200).log_p)
    assert np.mean(p < 0.05) < 0.065 and np.mean(p < 0.002) <= 0.006
    assert kind == "rare flag" or np.mean(p < 0.05) > 0.015


def test_a_column_gains_nothing_by_marking_the_noisy_rows():
    rng = np.random.default_rng(0)
    noisy, p = np.arange(1000) < 50, []
    for _ in range(100):
        signal = rng.normal(size=1000) * (1 + 9 * noisy)
        p.append(evidence(noisy[:, None], signal, spread=(1.0 + 9 * noisy) ** 2).log_p[0])
    assert np.mean(np.exp(p) < 0.05) < 0.1


@pytest.mark.parametrize(("first", "second"), [(5, 5), (10, 10), (22, 40)])
def test_a_trend_on_few_rows_has_the_tail_of_the_exact_rank_test(first, second):
    y = np.arange(first + second) < first
    values = np.random.default_rng(0).normal(size=(len(y), 60)) + np.outer(y, np.linspace(0, 5, 60))
    exact = stats.mannwhitneyu(values[y], values[~y], method="exact").pvalue
    ratio = (np.exp(evidence(values, y).plain_log_p) / exact)[exact > 1e-6]
    assert ratio.min() > 0.7 and ratio.max() < 2.5


def test_the_permutation_kurtosis_is_that_of_all_permutations():
    first, second = stats.zscore(np.random.default_rng(0).lognormal(size=(2, 6)), axis=1) / np.sqrt(6)
    expected = stats.kurtosis(np.array(list(permutations(first))) @ second, fisher=False)
    assert _permutation_kurtosis(np.sum(first**4), np.sum(second**4), 6) == pytest.approx(expected)


def test_draws_of_another_spread_are_as_good_a_null():
    rng = np.random.default_rng(0)
    tests = ColumnTests(((levels, True) for levels in rng.integers(6, size=(200, 500))), 500)
    draws = rng.normal(size=(500, 201))
    draws[:, 0] *= 3
    assert np.mean(np.exp(tests.test([draws]).log_p) < 0.05) < 0.08


def test_levels_that_follow_a_cleared_score_get_the_partial_test():
    rng = np.random.default_rng(0)
    level = rng.integers(6, size=3000)
    score = level % 2 + 0.5 * rng.normal(size=3000)
    y = 0.4 * (level % 2) + rng.normal(size=3000)
    without_levels = np.column_stack([np.ones(3000), score])
    left = y - without_levels @ np.linalg.lstsq(without_levels, y)[0]
    with_levels = np.column_stack([np.eye(6)[level], score])
    chi_square = 3000 * (1 - linalg.lstsq(with_levels, left)[1] / np.sum(left**2))
    found = evidence(level[:, None], left, categorical=True, cleared=score)
    assert found.strength[0] == pytest.approx(chi_square - 6, rel=0.03)
