"""Clean tables under every objective, and the leaks that are planted in them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from league_tables import Entry
from scipy.signal import lfilter

from cbsel.core.ranks import normal_scores

Rng = np.random.Generator
OBJECTIVES = ("rmse", "log_rmse", "mae", "quantile", "gamma", "poisson", "tweedie", "survival")


@dataclass(frozen=True)
class Case:
    name: str
    # The target is `y`.
    frame: pd.DataFrame
    dataset: dict[str, Any]
    leaks: tuple[str, ...] = ()

    @property
    def is_classes(self) -> bool:
        return self.dataset["task"] in ("binary", "multiclass")

    def with_leaks(self, **columns: Any) -> "Case":
        return replace(self, frame=self.frame.assign(**columns), leaks=tuple(columns))

    def with_keys(self, **keys: Any) -> "Case":
        return replace(self, dataset=self.dataset | keys)


def league_cases(entry: Entry, rows: int, cut: int, rng: Rng) -> Iterator[Case]:
    """A regression's own target drives one for each objective."""
    frame = entry.cut(cut, rows).working.rename(columns={entry.target: "y"})
    if entry.task != "regression":
        yield Case(f"{entry.name} {rows} {entry.task}", frame, {"task": entry.task})
        return
    mean = np.exp(0.8 * normal_scores(frame["y"].to_numpy()))
    exposure, leaving = rng.lognormal(0, 0.7, len(mean)), rng.exponential(3, len(mean))
    lasts = rng.exponential(mean)
    columns = {
        "log_rmse": {"y": mean},
        "gamma": {"y": mean * rng.gamma(8, size=len(mean))},
        "poisson": {"y": rng.poisson(2 * mean * exposure), "exposure": exposure},
        "tweedie": {"y": rng.gamma(2 * rng.poisson(0.5 * mean))},
        "survival": {"y": np.minimum(lasts, leaving), "event": (lasts < leaving).astype(int)},
    }
    for objective in OBJECTIVES:
        own = columns.get(objective, {})
        keys = {"task": "regression"} | {role: role for role in own if role != "y"}
        keys |= {"survival": {"task": "auto"}, "quantile": {"objective": objective, "quantile": 0.7}}.get(
            objective, {"objective": objective}
        )
        yield Case(f"{entry.name} {rows} {objective}", frame.assign(**own), keys)


def generated_cases(rows: int, rng: Rng) -> Iterator[Case]:
    """Honest columns that explain nearly all of the target, or seem to."""
    day = pd.date_range("2019-01-01", periods=rows + 14)
    noise = pd.DataFrame(rng.normal(size=(rows + 14, 3))).add_prefix("n")

    def with_lags(name: str, y: np.ndarray, time: Any, lags: tuple[int, ...], **others: Any) -> Case:
        series = pd.Series(y)
        past = {f"lag{lag}": series.shift(lag) for lag in lags} | {"mean7": series.shift(1).rolling(7).mean()}
        frame = noise.assign(day=time, y=y, **past, **others)[14:]
        return Case(f"{name} {rows}", frame, {"task": "regression", "time": "day"})

    luck = rng.normal(size=rows + 14)
    week, year = 8 * rng.normal(size=7)[day.day_of_week], np.sin(day.day_of_year / 58.1).to_numpy()
    yield with_lags("weekly season", 100 + week + luck, day, (7, 14))
    yield with_lags("yearly season", 100 + 20 * year + luck, day, (1, 7), temperature=10 * year + noise["n0"])
    yield with_lags(
        "season of 12 steps", 8 * rng.normal(size=12)[noise.index % 12] + luck, noise.index, (1, 12)
    )
    yield with_lags("autocorrelation 0.99", lfilter([1], [1, -0.99], luck), day, (1, 2))
    yield with_lags("growth", np.cumsum(1 + luck**2), day, (1, 7))
    walks = (
        pd.DataFrame(100 + rng.normal(size=(rows, 13)).cumsum(axis=0)).add_prefix("w").assign(day=day[:rows])
    )
    yield Case(f"walks {rows}", walks.rename(columns={"w0": "y"}), {"task": "regression", "time": "day"})
    yield Case(
        f"walks, as classes {rows}",
        walks.assign(y=walks["w0"] > walks["w0"].median()).drop(columns="w0"),
        {"task": "binary", "time": "day"},
    )
    shops = noise[:rows].assign(shop=[f"s{row % 10}" for row in range(rows)], day=day[np.arange(rows) // 10])
    shops["y"] = np.tile(rng.lognormal(4, 1, 10), rows // 10) + 5 * luck[:rows]
    yield Case(
        f"ten shops {rows}", shops.assign(lag=shops["y"].shift(10)), {"task": "regression", "time": "day"}
    )
    for spread in (0.5, 2):
        size = np.ceil(rng.lognormal(8, spread, rows))
        towns = noise[:rows].assign(exposure=size, households=0.4 * size * rng.lognormal(0, 0.03, rows))
        towns["y"] = rng.poisson(0.01 * size * np.exp(0.2 * towns["n0"]))
        keys = {"task": "regression", "objective": "poisson", "exposure": "exposure"}
        yield Case(f"exposure of spread {spread} {rows}", towns, keys)


def _marked(case: Case) -> np.ndarray:
    """The rows that something follows: a rarer class, an event, any amount at all, or a high one."""
    y = case.frame["y"]
    if case.is_classes:
        shares = y.value_counts(normalize=True)
        return (y == (shares.index[-1] if len(shares) == 2 else shares.index[1])).to_numpy()
    if "event" in case.frame:
        return case.frame["event"].to_numpy() == 1
    return (y > (0 if (y == 0).mean() >= 0.1 else y.median())).to_numpy()


def _outcome(case: Case) -> np.ndarray:
    """As a number with a spread of 1."""
    y = pd.factorize(case.frame["y"])[0] if case.is_classes else case.frame["y"].to_numpy(float)
    return y / y.std()


def _has_a_state(case: Case) -> bool:
    return case.is_classes or "event" in case.frame or (case.frame["y"] == 0).mean() >= 0.1


def another_form(case: Case, rng: Rng) -> Case:
    y = _outcome(case)
    return case.with_leaks(leak=[f"code {value:.2f}" for value in y] if case.is_classes else np.cbrt(y))


def noisy_copy(case: Case, rng: Rng) -> Case:
    y = _outcome(case)
    step = np.diff(np.unique(y)).min() if case.is_classes else 1
    return case.with_leaks(leak=y + 0.25 * step * rng.normal(size=len(y)))


def flag(case: Case, rng: Rng) -> Case:
    return case.with_leaks(leak=_marked(case).astype(int))


def amount_for_some(case: Case, rng: Rng) -> Case | None:
    """As recoveries follow some defaults."""
    has_one = _marked(case) & (rng.random(len(case.frame)) < 0.6)
    return case.with_leaks(leak=has_one * rng.gamma(2, 500, len(has_one))) if _has_a_state(case) else None


def level_for_some(case: Case, rng: Rng) -> Case | None:
    has_it = _marked(case) & (rng.random(len(case.frame)) < 0.6)
    levels = np.where(has_it, "closed", rng.choice(["open", "new", "idle"], len(has_it)))
    return case.with_leaks(leak=levels) if _has_a_state(case) else None


def later_date(case: Case, rng: Rng) -> Case:
    """It is blank unless something happened, and stands beside an honest date."""
    opened = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 1000, len(case.frame)), "D")
    ended = (opened + pd.to_timedelta(rng.integers(1, 90, len(opened)), "D")).where(_marked(case))
    due = opened + pd.to_timedelta(rng.integers(90, 200, len(opened)), "D")
    return replace(case, frame=case.frame.assign(due=due)).with_leaks(leak=ended)


def word(case: Case, rng: Rng) -> Case | None:
    others = rng.choice([f"word{number}" for number in range(60)], (len(case.frame), 6))
    texts = [" ".join(own) + " refunded" * int(has) for own, has in zip(others, _marked(case), strict=True)]
    return case.with_leaks(leak=texts).with_keys(text=["leak"]) if _has_a_state(case) else None


def covariate(case: Case, rng: Rng) -> Case:
    return noisy_copy(case, rng).with_keys(covariates=["leak"])


def formula(case: Case, rng: Rng) -> Case | None:
    y, share = case.frame["y"], rng.uniform(0.1, 0.9, len(case.frame))
    if case.is_classes:
        return None
    if (y > 0).all() and rng.random() < 0.5:
        size = rng.lognormal(0, 2 * np.log(y).std(), len(y))
        return case.with_leaks(leak=y * size, leak2=size)
    return case.with_leaks(leak=share * y, leak2=(1 - share) * y)


def several(case: Case, rng: Rng) -> Case:
    """None is strong enough alone: each explains about 70%."""
    y = _outcome(case)
    if case.dataset["task"] == "multiclass":
        y = np.sqrt(12) * (pd.factorize(case.frame["y"])[0] / case.frame["y"].nunique())
    return case.with_leaks(**{f"leak{number}": y + 0.65 * rng.normal(size=len(y)) for number in range(4)})


def several_behind_a_copy(case: Case, rng: Rng) -> Case:
    weaker = several(case, rng)
    return replace(noisy_copy(weaker, rng), leaks=("leak", *weaker.leaks))


# Each gives None where the target cannot have such a leak.
KINDS: tuple[Callable[[Case, Rng], Case | None], ...] = (
    another_form, noisy_copy, flag, amount_for_some, level_for_some, later_date, word, covariate, formula, several,
    several_behind_a_copy,
)  # fmt: skip
