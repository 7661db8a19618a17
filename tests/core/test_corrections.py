import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats.multitest import multipletests

from cbsel.stats.corrections import adjust, max_t, pooled_p_values, standardise

P_VALUES = st.lists(st.floats(0, 1), min_size=1, max_size=30)


def test_bh_matches_a_worked_example():
    adjusted = adjust([0.003, 0.011, 0.019, 0.041, 0.20], "bh")
    assert adjusted == pytest.approx([0.015, 0.0275, 0.031667, 0.05125, 0.20], abs=1e-6)


@pytest.mark.parametrize(
    ("ours", "theirs"), [("bonferroni", "bonferroni"), ("holm", "holm"), ("bh", "fdr_bh"), ("by", "fdr_by")]
)
def test_corrections_match_statsmodels(ours, theirs):
    p = np.random.default_rng(0).beta(0.3, 2, 25).round(3)
    assert adjust(p, ours) == pytest.approx(multipletests(p, method=theirs)[1])


def test_storey_scales_bh_by_the_share_of_true_nulls():
    p = [0.001, 0.002, 0.003, 0.004, 0.005, 0.006, 0.007, 0.9]
    # One p-value is above a half, so the share is (1 + 1) / (8 × 0.5).
    assert adjust(p, "storey") == pytest.approx([0.004] * 7 + [0.45])


@given(P_VALUES, st.sampled_from(["bonferroni", "holm", "bh", "by", "storey", "none"]))
def test_adjusting_keeps_order_and_range(p, method):
    adjusted = adjust(p, method)
    assert ((adjusted >= 0) & (adjusted <= 1)).all()
    assert (np.diff(adjusted[np.argsort(p)]) >= -1e-12).all()


def test_pooled_p_values_count_ties_against_the_feature():
    null = np.array([[0.0, 1.0], [2.0, 3.0]])
    assert pooled_p_values(np.array([2.0, 9.0]), null) == pytest.approx([3 / 5, 1 / 5])


def test_max_t_steps_down():
    null = np.array([[3.0, 0.0], [3.0, 0.0], [0.0, 2.5], [4.0, 0.0]])
    # 5 meets the row maxima (3, 3, 2.5, 4), and 2 only its own column: a single step would give it 5 / 5.
    assert max_t(np.array([5.0, 2.0]), null) == pytest.approx([1 / 5, 2 / 5])
    # A weaker feature never gets a smaller p-value than a stronger one.
    assert max_t(np.array([2.8, 2.6]), null) == pytest.approx([4 / 5, 4 / 5])


@pytest.mark.parametrize("method", ["bh", "max_t"])
def test_sparse_exchangeable_importances_give_few_false_alarms(method):
    rng, alarms = np.random.default_rng(0), 0
    for _ in range(400):
        values = rng.gamma(0.3, rng.lognormal(size=30), (41, 30)) * (rng.random((41, 30)) < 0.3)
        scores = standardise(values[0], values[1:])
        adjusted = max_t(*scores) if method == "max_t" else adjust(pooled_p_values(*scores), "bh")
        alarms += (adjusted < 0.05).any()
    assert 5 <= alarms <= 32
