import numpy as np
import pytest
from scipy import stats

from cbsel.stats.contrasts import BINS, bin_codes
from cbsel.stats.direct import ColumnTests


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
