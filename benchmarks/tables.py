"""Generated tables with known truth.

A feature is relevant if it is associated with the target, so a correlated stand-in counts.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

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
    # Faint stand-ins, which count as neither found nor false.
    neither: set[str] = field(default_factory=set)
    # The `dataset` keys of an objective, and its exposure.
    dataset: dict[str, object] = field(default_factory=dict)
    exposure: np.ndarray | None = None

    def as_job(self) -> tuple[pd.DataFrame, dict[str, object]]:
        """One frame with the target and the roles, and the `dataset` keys that name them."""
        roles = {"group": self.roles.get("groups"), "time": self.roles.get("time"), "exposure": self.exposure}
        roles = {name: values for name, values in roles.items() if values is not None}
        task = "regression" if self.task == "regression" else "auto"
        return self.X.assign(y=self.y, **roles), {
            "task": task,
            **self.dataset,
            **{name: name for name in roles},
        }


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


def _with_noise(rng: Rng, signal: pd.Series, ratio: float) -> pd.Series:
    return signal + rng.normal(size=len(signal)) * signal.std() / np.sqrt(ratio)


def _neighbours(rng: Rng) -> tuple[pd.DataFrame, pd.Series, set[str], set[str]]:
    """IPSS's design: neighbours correlate 0.5, and ten columns each add exp(-x²)."""
    X = _numbers(lfilter([np.sqrt(0.75)], [1, -0.5], rng.normal(size=(500, 520)), axis=1)[:, 20:])
    places = rng.choice(500, 10, replace=False)
    signal = np.exp(-(X.iloc[:, places] ** 2)).sum(axis=1)
    relevant = {f"x{place}" for place in places}
    near = {f"x{place + step}" for place in places for step in range(-2, 3)} & set(X)
    return X, signal - signal.mean(), relevant, near - relevant


def wide_logistic(rng: Rng) -> Problem:
    X = _numbers(rng.normal(size=(300, 2000)))
    return Problem(X, _labels(rng, X.iloc[:, :5] @ np.linspace(1.5, 0.8, 5)), _first(5))


def wide_bumps(rng: Rng) -> Problem:
    X, signal, relevant, near = _neighbours(rng)
    return Problem(X, _with_noise(rng, signal, 1.25), relevant, "regression", neither=near)


def wide_bumps_binary(rng: Rng) -> Problem:
    X, signal, relevant, near = _neighbours(rng)
    return Problem(X, _labels(rng, 2 * signal), relevant, neither=near)


def wide_shapes(rng: Rng) -> Problem:
    """Skewed columns, with two each of a step, a wave, a V and a hinge, all equally strong."""
    z = rng.normal(size=(400, 1000))
    shapes = [lambda v: v > 0.3, lambda v: np.sin(2 * v), np.abs, lambda v: np.maximum(v, 0)] * 2
    effects = [shape(z[:, k]) for k, shape in enumerate(shapes)]
    signal = pd.Series(sum(effect / effect.std() for effect in effects))
    return Problem(_numbers(np.exp(z)), _with_noise(rng, signal, 1.3), _first(8), "regression")


def wide_partners(rng: Rng) -> Problem:
    """Three effects, each with a partner that acts only in a product."""
    X = _numbers(rng.normal(size=(600, 500)))
    signal = X.x0 * (1 + 0.8 * X.x3) + X.x1 * (1 + 0.8 * X.x4) + X.x2 * (1 + 0.8 * X.x5)
    return Problem(X, _with_noise(rng, signal, 1.5), _first(6), "regression")


def panel(rng: Rng, unbalanced: bool = False) -> Problem:
    """80 customers over 30 months. The target has customer effects and monthly shocks, which 12 columns mimic."""
    group, month = np.divmod(np.arange(80 * 30), 30)
    if unbalanced:
        start = rng.integers(-10, 25, size=80)[group]
        alive = (month >= start) & (month < start + rng.integers(12, 30, size=80)[group])
        group, month = group[alive], month[alive]
    monthly = lfilter([1], [1, -0.8 * unbalanced], rng.normal(size=(60, 9)), axis=0)[30:][month]
    traits = rng.normal(size=(80, 5))[group]
    X = _numbers(np.column_stack([rng.normal(size=(len(group), 4)), monthly[:, 1:], traits[:, 1:]]))
    y = 0.6 * X.x0 + 0.3 * X.x1 + monthly[:, 0] + 0.7 * traits[:, 0] + rng.normal(size=len(group))
    if unbalanced:
        return Problem(X, _labels(rng, 1.5 * y), _first(2), roles={"groups": group, "time": month})
    return Problem(X, y, _first(2), "regression", {"groups": group, "time": month})


def panel_unbalanced(rng: Rng) -> Problem:
    """Customers come and go, the monthly series persist, and the target is a class."""
    return panel(rng, unbalanced=True)


def walks(rng: Rng) -> Problem:
    """The target is a random walk plus a plain column and another walk, among ten unrelated walks."""
    steps = rng.normal(size=(300, 12))
    X = _numbers(np.column_stack([rng.normal(size=300), steps[:, 1:].cumsum(axis=0)]))
    return Problem(X, X.x0 + X.x1 + steps[:, 0].cumsum(), _first(2), "regression", {"time": np.arange(300)})


def copied_rows(rng: Rng) -> Problem:
    """The rare class is copied up to the size of the other."""
    X = _numbers(rng.normal(size=(600, 20)))
    y = _labels(rng, 1.2 * X.x0 + 0.8 * X.x1 - 2.5)
    rows = np.repeat(np.arange(600), 1 + 6 * y)
    return Problem(X.iloc[rows].reset_index(drop=True), y.iloc[rows].reset_index(drop=True), _first(2))


def rare_flags(rng: Rng) -> Problem:
    """A rare class, a flag on 1% of the rows that nearly decides it, and 40 useless flags."""
    flags = rng.random((2500, 41)) < [0.01, *np.geomspace(0.001, 0.03, 40)]
    X = _numbers(np.column_stack([rng.normal(size=2500), flags, rng.normal(size=(2500, 4))]))
    return Problem(X, _labels(rng, X.x0 + 5 * X.x1 - 3.5), _first(2))


def _flagged(rng: Rng, others: np.ndarray) -> Problem:
    """A flag in 3% of the rows lifts the rate from 2% to about 45%, beside one plain number."""
    X = _numbers(np.column_stack([rng.normal(size=len(others)), rng.random(len(others)) < 0.03, others]))
    return Problem(X, _labels(rng, 0.7 * X.x0 + 3.9 * X.x1 - 4.1), _first(2))


def strong_flag_timed(rng: Rng) -> Problem:
    return replace(_flagged(rng, rng.random((3000, 20))), roles={"time": rng.integers(24, size=3000)})


def strong_flag_grouped(rng: Rng) -> Problem:
    return replace(_flagged(rng, rng.random((3000, 20))), roles={"groups": rng.integers(1000, size=3000)})


def strong_flag_levels(rng: Rng) -> Problem:
    problem = _flagged(rng, np.empty((3000, 0)))
    for i in range(20):
        _add_category(rng, problem.X, f"c{i}", 6)
    return problem


def flag_echoes(rng: Rng) -> Problem:
    """Twelve columns are a strong rare flag plus noise. They are related to the target, and add nothing."""
    problem = _flagged(rng, rng.normal(size=(3000, 20)))
    echoes = [f"x{i}" for i in range(2, 14)]
    problem.X[echoes] += np.outer(problem.X.x1, np.linspace(1.5, 4, 12))
    return replace(problem, neither=set(echoes))


def seldom_set(rng: Rng) -> Problem:
    """A rare class, two numbers, and 45 useless flags that are each set in 3 to 50 rows."""
    flags = [rng.permutation(2500) < count for count in np.geomspace(3, 50, 45).round()]
    X = _numbers(np.column_stack([rng.normal(size=(2500, 2)), *flags]))
    return Problem(X, _labels(rng, 1.2 * X.x0 + 0.5 * X.x1 - 3.3), _first(2))


def ten_against_ten(rng: Rng) -> Problem:
    """Five of 2,000 columns part two classes of ten rows, nearly always wholly."""
    y = rng.permutation(20) % 2
    values = rng.normal(size=(20, 2000))
    values[:, :5] += 6 * y[:, None]
    return Problem(_numbers(values), pd.Series(y), _first(5))


def poisson_exposure(rng: Rng, rate: float = 0.3) -> Problem:
    """Overdispersed claims over unequal years. Three useless columns track the years."""
    years = rng.lognormal(0, 0.8, 3000)
    X = _numbers(rng.normal(size=(3000, 20)))
    X.iloc[:, -3:] = np.log(years)[:, None] + X.iloc[:, -3:] * [0.05, 0.3, 1.0]
    mean = rate * years * np.exp(X.iloc[:, :4] @ [0.5, 0.4, 0.3, 0.2]) * rng.gamma(4, 0.25, 3000)
    return Problem(
        X,
        pd.Series(rng.poisson(mean)),
        _first(4),
        "regression",
        dataset={"objective": "poisson"},
        exposure=years,
    )


def poisson_large(rng: Rng) -> Problem:
    return poisson_exposure(rng, rate=1e5)


def tweedie(rng: Rng) -> Problem:
    """Two columns move how often there is a cost, and one how large it is."""
    X = _numbers(rng.normal(size=(3000, 20)))
    claims = rng.poisson(0.3 * np.exp(0.5 * X.x0 + 0.3 * X.x1))
    cost = pd.Series(rng.gamma(2.0 * claims, 500 * np.exp(0.5 * X.x2)))
    return Problem(X, cost, _first(3), "regression", dataset={"objective": "tweedie"})


def severity_by_level(rng: Rng) -> Problem:
    """Seven costs in ten are zero. A number moves how often there is one, and a category only how large it is."""
    X = _numbers(rng.normal(size=(1000, 10)))
    make = rng.integers(12, size=1000)
    X["c0"] = [f"level {code}" for code in make]
    _add_category(rng, X, "c1", 12)
    claims = rng.poisson(0.33 * np.exp(0.4 * X.x0))
    cost = pd.Series(rng.gamma(2.0 * claims, 500 * 3.0 ** (make % 2)))
    return Problem(X, cost, {"x0", "c0"}, "regression", dataset={"objective": "tweedie"})


def follow_up(rng: Rng) -> Problem:
    """An event ends the exposure. A number and a category shorten the follow-up, and leave the hazard alone."""
    X = _numbers(rng.normal(size=(500, 20)))
    until_event = rng.exponential(4 * np.exp(-X.iloc[:, :3] @ [0.6, 0.45, 0.4]))
    until_end = 3 * np.exp(0.7 * X.x3 + 0.5 * _add_category(rng, X, "c0", 6))
    return Problem(
        X,
        pd.Series((until_event < until_end).astype(int)),
        _first(3),
        "regression",
        dataset={"objective": "poisson"},
        exposure=np.minimum(until_event, until_end.to_numpy()),
    )


def rate_against_exposure(rng: Rng) -> Problem:
    """Half the regions have twice the rate on half the exposure, so their counts look alike."""
    X = _numbers(rng.normal(size=(3000, 10)))
    region = rng.integers(12, size=3000)
    X["c0"] = [f"level {code}" for code in region]
    _add_category(rng, X, "c1", 12)
    factor = 2.0 ** (region % 2)
    years = rng.beta(2, 1, 3000) / factor
    claims = pd.Series(rng.poisson(0.45 * factor * years * np.exp(0.3 * X.x0)))
    return Problem(X, claims, {"x0", "c0"}, "regression", dataset={"objective": "poisson"}, exposure=years)


def quantile_spread(rng: Rng) -> Problem:
    """The third column moves only the spread."""
    X = _numbers(rng.normal(size=(2000, 20)))
    y = X.x0 + 0.5 * X.x1 + np.exp(0.5 * X.x2) * rng.normal(size=2000)
    return Problem(X, y, _first(3), "regression", dataset={"objective": "quantile", "quantile": 0.9})


def _skewed(objective: str) -> Callable[[Rng], Problem]:
    def make(rng: Rng) -> Problem:
        X = _numbers(rng.normal(size=(1000, 20)))
        y = 1e4 * np.exp(X.iloc[:, :4] @ [0.8, 0.6, 0.4, 0.3]) * rng.gamma(2, 0.5, 1000)
        return Problem(X, y, _first(4), "regression", dataset={"objective": objective})

    return make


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
WIDE: dict[str, Callable[[Rng], Problem]] = {
    make.__name__: make for make in (wide_logistic, wide_bumps, wide_bumps_binary, wide_shapes, wide_partners)
}
TRAPS: dict[str, Callable[[Rng], Problem]] = {
    make.__name__: make
    for make in (
        *(panel, panel_unbalanced, walks, copied_rows, rare_flags),
        *(
            strong_flag_timed,
            strong_flag_grouped,
            strong_flag_levels,
            flag_echoes,
            seldom_set,
            ten_against_ten,
        ),
    )
}
OBJECTIVES: dict[str, Callable[[Rng], Problem]] = {
    **{make.__name__: make for make in (poisson_exposure, poisson_large, tweedie, quantile_spread)},
    **{make.__name__: make for make in (severity_by_level, follow_up, rate_against_exposure)},
    **{name: _skewed(name) for name in ("gamma", "log_rmse", "mae")},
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
    problem = (PLANTED | WIDE | TRAPS | OBJECTIVES | NOISE)[name](rng)
    names = dict(zip(problem.X, (f"f{i:03}" for i in rng.permutation(problem.X.shape[1])), strict=True))
    problem.X = problem.X.rename(columns=names).sort_index(axis=1)
    problem.relevant = {names[name] for name in problem.relevant}
    problem.neither = {names[name] for name in problem.neither}
    return problem
