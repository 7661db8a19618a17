import numpy as np
import pandas as pd
import pytest
from scipy import stats

from cbsel import RelevanceTest


def columns(rows=600, count=30, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(rng.normal(size=(rows, count))).add_prefix("x"), rng


def reasons(X, y, fit=None, **settings):
    selector = RelevanceTest(alpha=0.01, n_jobs=1, catboost_params={"iterations": 40}, **settings)
    found = selector.fit(X, y, **fit or {}).result_.by_feature()
    return found.loc[found["status"] == "selected", "reason"].to_dict()


def test_a_reason_says_what_was_seen():
    X, rng = columns(1000)
    X["kind"] = rng.choice(list("abcdefgh"), 1000)
    X["x4"] = X.x4.mask(rng.random(1000) < 0.2)
    y = X.x0 * (1 + X.x3) - X.x1 + X.x2**2 + 2 * X.x4.isna() + 2 * (X.kind == "c") + rng.normal(size=1000)
    found = reasons(X, y)
    expected = {
        "x0": "Rises",
        "x1": "Falls",
        "x2": "U-shaped",
        "x3": "together with x0",
        "x4": "missing",
        "kind": "levels",
    }
    assert found.keys() == expected.keys()
    assert all(words in found[name] for name, words in expected.items()), found


@pytest.mark.parametrize("classes", [None, 2, 4])
def test_a_pure_interaction_is_found_in_every_task(classes):
    X, rng = columns(count=100)
    y = np.sign(X.x7) * np.sign(X.x8) + rng.normal(size=600)
    assert set(reasons(X, pd.qcut(y, classes, labels=False) if classes else y)) == {"x7", "x8"}


def test_conditional_keeps_only_what_adds():
    X, rng = columns()
    X["echo"] = X.x0 + 0.5 * rng.normal(size=600)
    y = 2 * X.x0 + X.x1 + rng.normal(size=600)
    assert set(reasons(X, y)) == {"x0", "x1", "echo"}
    assert set(reasons(X, y, conditional=True)) == {"x0", "x1"}
    X["twin"] = X.x1 + 0.01 * rng.normal(size=600)
    assert set(reasons(X, y, conditional=True, keep=["twin"])) == {"x0", "twin"}


def test_weights_decide_which_rows_speak():
    X, rng = columns()
    heavy = np.arange(600) < 300
    y = np.where(heavy, X.x0, X.x1) + 0.5 * rng.normal(size=600)
    assert {"x0", "x1"} <= set(reasons(X, y))
    assert {"x0", "x1"} & set(reasons(X, y, {"sample_weight": np.where(heavy, 1000, 1)})) == {"x0"}


def test_false_discoveries_stay_under_alpha_over_all_rounds():
    shares, plain_shares = [], []
    for seed in range(16):
        X, rng = columns(300, 100, seed)
        y = X.iloc[:, :4].sum(axis=1) + rng.normal(size=300)
        found = RelevanceTest(alpha=0.2, n_jobs=1, catboost_params={"iterations": 10}).fit(X, y).support_
        plain = stats.false_discovery_control([stats.spearmanr(X[name], y).pvalue for name in X]) < 0.2
        assert found[:4].all()
        shares.append(found[4:].sum() / found.sum())
        plain_shares.append(plain[4:].sum() / plain.sum())
    # One round of SciPy's tests spends nearly all of alpha, and shares these tables' luck.
    assert 0 < np.mean(shares) <= np.mean(plain_shares)
    assert np.mean(shares) < 0.2 + stats.sem(shares)
