"""Generated tables with known truth.

A feature is relevant if it is associated with the target, so a correlated stand-in counts.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.signal import lfilter

Rng = np.random.Generator


@dataclass
class Problem:
    X: pd.DataFrame
    y: pd.Series
    relevant: set[str]
    task: str = "classification"
    # Groups or times, for the methods that take them.
    roles: dict[str, np.ndarray] = field(default_factory=dict)


def _numbers(values: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(values).add_prefix("x")


def _labels(rng: Rng, logit: np.ndarray) -> pd.Series:
    return pd.Series((np.asarray(logit) + rng.logistic(size=len(logit)) > 0).astype(int))


def _first(count: int) -> set[str]:
    return {f"x{i}" for i in range(count)}


def _add_category(rng: Rng, X: pd.DataFrame, name: str, levels: int) -> np.ndarray:
    """Add a categorical column, and return a standardised effect of its levels."""
    codes = rng.integers(levels, size=len(X))
    X[name] = [f"level {code}" for code in codes]
    effect = rng.normal(size=levels)[codes]
    return (effect - effect.mean()) / effect.std()


def planted(rng: Rng, rows: int = 5000) -> Problem:
    """12 relevant of 44, 11 of them categorical, with an interacting pair."""
    X = _numbers(rng.normal(size=(rows, 33)))
    effects = [
        _add_category(rng, X, f"c{i}", n) for i, n in enumerate([3, 8, 30, 2, 3, 5, 8, 12, 30, 80, 300])
    ]
    logit = X.iloc[:, :5] @ [1.0, 0.7, 0.5, 0.35, 0.25] + 0.4 * X.x5**2 + 0.7 * np.sin(2 * X.x6) + X.x7 * X.x8
    logit += 0.6 * effects[0] + 0.5 * effects[1] + 0.5 * effects[2]
    return Problem(X, _labels(rng, logit), _first(9) | {"c0", "c1", "c2"})


def linear(rng: Rng) -> Problem:
    X = _numbers(rng.normal(size=(1000, 30)))
    return Problem(X, _labels(rng, X.iloc[:, :8] @ np.linspace(1, 0.3, 8)), _first(8))


def interacting(rng: Rng) -> Problem:
    X = _numbers(rng.normal(size=(1500, 25)))
    logit = 1.5 * X.x0 * X.x1 + 1.2 * np.sign(X.x2) * np.sign(X.x3) + X.x4 * (1 + 0.7 * X.x5)
    return Problem(X, _labels(rng, logit), _first(6))


def weak_beside_strong(rng: Rng) -> Problem:
    X = _numbers(rng.normal(size=(1000, 20)))
    return Problem(X, 5 * X.x0 + X.x1 + 0.3 * X.x2 + rng.normal(size=1000), _first(3), "regression")


def correlated(rng: Rng) -> Problem:
    sources = rng.normal(size=(1000, 10))
    X = _numbers(np.repeat(sources, 3, axis=1) + 0.5 * rng.normal(size=(1000, 30)))
    return Problem(X, _labels(rng, sources[:, :3] @ [1.2, 0.9, 0.6]), _first(9))


def many_levels(rng: Rng) -> Problem:
    X = _numbers(rng.normal(size=(2000, 8)))
    effects = [
        _add_category(rng, X, f"c{i}", n) for i, n in enumerate([2, 40, 120, 2, 10, 40, 120, 400, 1000])
    ]
    logit = 0.6 * X.x0 + 0.4 * effects[0] + 0.6 * effects[1] + 0.8 * effects[2]
    return Problem(X, _labels(rng, logit), {"x0", "c0", "c1", "c2"})


def mostly_relevant(rng: Rng) -> Problem:
    X = _numbers(rng.normal(size=(1500, 20)))
    return Problem(X, _labels(rng, X.iloc[:, :16] @ np.linspace(0.9, 0.3, 16)), _first(16))


def imbalanced(rng: Rng) -> Problem:
    X = _numbers(rng.normal(size=(3000, 25)))
    return Problem(X, _labels(rng, X.iloc[:, :6] @ np.linspace(1, 0.4, 6) - 4.5), _first(6))


def multiclass(rng: Rng) -> Problem:
    X = _numbers(rng.normal(size=(1200, 25)))
    logits = np.column_stack([X.x0 + 0.5 * X.x3, X.x1 + 0.5 * X.x4, X.x2 + 0.5 * X.x5, np.zeros(1200)])
    return Problem(X, pd.Series((logits + rng.gumbel(size=logits.shape)).argmax(axis=1)), _first(6))


def regression(rng: Rng) -> Problem:
    """Friedman's first function."""
    X = _numbers(rng.random((600, 30)))
    y = (
        10 * np.sin(np.pi * X.x0 * X.x1)
        + 20 * (X.x2 - 0.5) ** 2
        + 10 * X.x3
        + 5 * X.x4
        + rng.normal(size=600)
    )
    return Problem(X, y, _first(5), "regression")


def wide(rng: Rng) -> Problem:
    X = _numbers(rng.normal(size=(200, 300)))
    return Problem(
        X, X.iloc[:, :6] @ np.linspace(1.2, 0.6, 6) + rng.normal(size=200), _first(6), "regression"
    )


def grouped(rng: Rng, signal: float = 1.0) -> Problem:
    """80 entities of unequal size. A third of the columns are constant in an entity and a third nearly so."""
    group = np.repeat(np.arange(80), rng.integers(5, 16, size=80))
    within = np.tile([0.0, 0.3, 3.0], 6)
    values = rng.normal(size=(80, 18))[group] + within * rng.normal(size=(len(group), 18))
    X = _numbers(values / np.sqrt(1 + within**2))
    y = signal * X.iloc[:, :3].sum(axis=1) + rng.normal(size=80)[group] + 0.5 * rng.normal(size=len(group))
    return Problem(X, y, _first(3) if signal else set(), "regression", {"groups": group})


def autocorrelated(rng: Rng, signal: float = 1.0) -> Problem:
    """Every column, and the noise, is AR(1) with coefficient 0.95."""
    series = lfilter([np.sqrt(1 - 0.95**2)], [1, -0.95], rng.normal(size=(1700, 19)), axis=0)[200:]
    X = _numbers(series[:, :18])
    y = signal * (X.iloc[:, :3] @ [1.0, 0.8, 0.6]) + series[:, 18]
    return Problem(X, y, _first(3) if signal else set(), "regression", {"time": np.arange(1500)})


def _noise_mixed(rng: Rng) -> Problem:
    X = _numbers(rng.normal(size=(600, 15)))
    for i, levels in enumerate([2, 4, 10, 30, 100]):
        _add_category(rng, X, f"c{i}", levels)
    return Problem(X, _labels(rng, np.zeros(600)), set())


def _noise_regression(rng: Rng) -> Problem:
    return Problem(
        _numbers(rng.normal(size=(400, 30))), pd.Series(rng.lognormal(size=400)), set(), "regression"
    )


def _noise_wide(rng: Rng) -> Problem:
    return Problem(_numbers(rng.normal(size=(100, 300))), _labels(rng, np.zeros(100)), set())


PLANTED: dict[str, Callable[[Rng], Problem]] = {
    make.__name__: make
    for make in (
        *(planted, linear, interacting, weak_beside_strong, correlated, many_levels, mostly_relevant),
        *(imbalanced, multiclass, regression, wide, grouped, autocorrelated),
    )
}
NOISE: dict[str, Callable[[Rng], Problem]] = {
    "noise_mixed": _noise_mixed,
    "noise_regression": _noise_regression,
    "noise_wide": _noise_wide,
    "noise_grouped": lambda rng: grouped(rng, signal=0),
    "noise_autocorrelated": lambda rng: autocorrelated(rng, signal=0),
}


def generate(name: str, seed: int) -> Problem:
    """The columns get random names and places, so that no method can gain from their order."""
    rng = np.random.default_rng([seed, *name.encode()])
    problem = (PLANTED | NOISE)[name](rng)
    names = dict(zip(problem.X, (f"f{i:03}" for i in rng.permutation(problem.X.shape[1])), strict=True))
    problem.X = problem.X.rename(columns=names).sort_index(axis=1)
    problem.relevant = {names[name] for name in problem.relevant}
    return problem
