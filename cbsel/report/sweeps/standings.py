"""The methods in order, on one table and over all of them, and which differences are sure."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import comb

import numpy as np
import pandas as pd
import scipy

from cbsel.metrics.intervals import CONFIDENCE, standard_error, t_quantile, widest_ratio_interval
from cbsel.report.sweeps.estimates import Figure
from cbsel.report.sweeps.jobs import SweepJob, differing, grouped

# From this many tables on they are a sample of tables, and the signed-rank test can reach 5%.
ENOUGH_TABLES = 6
# A shorter list is preferred only if it seems to keep at most this much less of the skill.
TOLERANCE = 0.05
# Lists within this factor of one another are as short, and then a method wins that is this many times as quick.
SAME_SIZE, CHEAPER = 1.05, 2
# Beyond this place, methods simply follow their skill.
MOST_PLACES_WEIGHED = 12
COLUMNS = ["method", "tables", "skill_kept", "low", "high", "columns_kept", "mean_rank", "seconds"]

# Whether the first method is surely worse than the second.
IsWorse = Callable[[str, str], bool]


@dataclass(frozen=True)
class Standings:
    # A row for each method, in `COLUMNS` and then `rank`, `on_front` and `surely_worse`. The one to adopt is first.
    methods: pd.DataFrame
    # What the order rests on: unseen_rows, or where no run stored their losses, cv_score or nothing.
    basis: str
    # The method that keeps the most skill.
    leader: str
    # With enough tables, Friedman's p-value for the mean ranks.
    ranks_p: float | None = None


@dataclass(eq=False)
class OnTable:
    """The jobs of one table."""

    name: str
    jobs: Sequence[SweepJob]
    pools: dict[str, list[SweepJob]] = field(init=False)

    def __post_init__(self) -> None:
        complete = [job for job in self.jobs if job.result.status == "complete"]
        by_method = grouped(complete, lambda job: job.method)
        # A replay is no second opinion.
        self.pools = {name: list({job.seed: job for job in own}.values()) for name, own in by_method.items()}
        for same_rows in grouped([job for job in complete if job.shards is not None], _tested_rows).values():
            _share_the_best_yardstick(same_rows)

    @cached_property
    def basis(self) -> str:
        if any(job.shards is not None for own in self.pools.values() for job in own):
            return "unseen_rows"
        return "cv_score" if any(job.cv_score is not None for job in self.jobs) else "nothing"

    @cached_property
    def ranked(self) -> dict[str, list[SweepJob]]:
        """Each method's jobs that have the figure of the basis."""

        def has_it(job: SweepJob) -> bool:
            return (job.shards if self.basis == "unseen_rows" else job.cv_score) is not None

        found = {name: list(filter(has_it, own)) for name, own in self.pools.items()}
        return {name: own for name, own in found.items() if own}

    @cached_property
    def leads(self) -> dict[str, Figure]:
        """The skill over that of all features, as a share of the constant's loss. It exists even where that is nil."""
        if self.basis != "unseen_rows":
            return {}
        return self._pooled(
            lambda job: job.ratio(
                lambda shards: shards["saved_selected"] - shards["saved_all"], "constant_loss"
            )
        )

    @cached_property
    def intervals(self) -> dict[str, tuple[float, float]]:
        """Fieller's, of the skill kept. Empty unless all features surely have skill."""
        found = {name: _skill_interval(own) for name, own in self.ranked.items()} if self.leads else {}
        return {name: ends for name, ends in found.items() if ends} if all(found.values()) else {}

    @cached_property
    def shares(self) -> dict[str, Figure]:
        """The skill kept, of all seeds' rows together."""
        if not self.intervals:
            return {}
        skills = self._pooled(lambda job: job.ratio(lambda shards: shards["saved_all"], "constant_loss"))
        return {name: _skill_kept(self.leads[name], skills[name]) for name in self.ranked}

    @cached_property
    def merits(self) -> pd.Series:
        """Higher is better."""
        if self.leads:
            return pd.Series({name: figure.value for name, figure in (self.shares or self.leads).items()})

        def merit(job: SweepJob) -> float:
            assert job.cv_score is not None
            return job.cv_score if job.higher_is_better else -job.cv_score

        return pd.Series(
            {name: np.mean(list(map(merit, own))) for name, own in self.ranked.items()}, dtype=float
        )

    @cached_property
    def standings(self) -> Standings:
        rows = [
            {
                "method": name,
                "tables": 1,
                "skill_kept": self.shares[name].value if name in self.shares else np.nan,
                **dict(zip(("low", "high"), self.intervals.get(name, (np.nan, np.nan)), strict=True)),
                "columns_kept": np.mean([job.kept / max(1, job.offered) for job in own]),
                "seconds": pd.Series([job.seconds for job in own], dtype=float).mean(),
            }
            for name, own in self.pools.items()
        ]
        frame = pd.DataFrame(rows, columns=COLUMNS).set_index("method")
        frame["mean_rank"] = self.merits.round(12).rank(ascending=False)
        confidence = _confidence(len(self.leads))

        def is_worse(method: str, other: str) -> bool:
            gap = self.leads[other] - self.leads[method]
            return bool(gap.value > gap.margin(confidence))

        return _ordered(frame, self.merits, is_worse if self.leads else None, self.basis)

    def _pooled(self, figure_of: Callable[[SweepJob], Figure]) -> dict[str, Figure]:
        return {name: Figure.mean(list(map(figure_of, own))) for name, own in self.ranked.items()}


def _tested_rows(job: SweepJob) -> tuple[str, bytes]:
    """And the model that their skill is counted from."""
    assert job.shards is not None
    return repr(job.run.result.dataset.covariates), job.shards["constant_loss"].round(6).to_numpy().tobytes()


def _share_the_best_yardstick(jobs: Sequence[SweepJob]) -> None:
    """Against its own model of all features, the scorer that noise hurts most would seem the best."""
    if not any(key.startswith("scorer") for key in differing([job.settings for job in jobs])):
        return
    best = max((job.shards["saved_all"] for job in jobs if job.shards is not None), key=sum)
    for job in jobs:
        assert job.shards is not None
        job.shards = job.shards.assign(saved_all=best)


def over_tables(tables: Sequence[OnTable]) -> Standings:
    """Methods are compared on the tables that they all ran on, or else a hard table would count against some."""
    if len(tables) == 1:
        return tables[0].standings
    tables = comparable(tables)
    by_table = pd.concat({table.name: table.standings.methods for table in tables}, names=["table", None])
    means = by_table.groupby("method", sort=False)[
        ["skill_kept", "columns_kept", "mean_rank", "seconds"]
    ].mean()
    frame = means.assign(tables=by_table["method"].value_counts()).reindex(columns=COLUMNS[1:])
    skills = (
        by_table.reset_index().pivot(index="table", columns="method", values="skill_kept").dropna(how="all")
    )
    with_skill = [table for table in tables if table.shares]
    for name in skills.dropna(axis=1, how="all"):
        margin = _margin_of_mean([table.shares[name] for table in with_skill if name in table.shares])
        frame.loc[name, ["low", "high"]] = frame.at[name, "skill_kept"] + np.array([-margin, margin])
    confidence = _confidence(len(frame))

    def is_worse(method: str, other: str) -> bool:
        gaps = [
            table.shares[other] - table.shares[method]
            for table in with_skill
            if {method, other} <= table.shares.keys()
        ]
        values = np.round([gap.value for gap in gaps], 12)
        if not gaps or values.mean() <= 0:
            return False
        if len(gaps) >= ENOUGH_TABLES:
            return bool(scipy.stats.wilcoxon(values, alternative="greater").pvalue < 1 - confidence)
        return bool(values.mean() > _margin_on_these_tables(gaps, confidence))

    ranks = by_table.reset_index().pivot(index="table", columns="method", values="mean_rank").dropna()
    basis = min((table.basis for table in tables), key=["nothing", "cv_score", "unseen_rows"].index)
    if len(frame) > 1 and all(len(table.pools) == 1 for table in tables):
        found = _ordered(frame, frame["skill_kept"].iloc[:0], None, "no_shared_table")
    elif with_skill:
        found = _ordered(frame, frame["skill_kept"].dropna(), is_worse, "unseen_rows")
    else:
        found = _ordered(frame, -frame["mean_rank"].dropna(), None, basis)
    return Standings(found.methods, found.basis, found.leader, _friedman(ranks))


def comparable(tables: Sequence[OnTable]) -> list[OnTable]:
    """Those on which every method finished, or all of them if there is none."""
    methods = {name for table in tables for name in table.pools}
    return [table for table in tables if table.pools.keys() == methods] or list(tables)


def _skill_interval(jobs: Sequence[SweepJob]) -> tuple[float, float] | None:
    """Of all seeds' rows together. For one job, it is that of its own verdict."""
    shards = pd.concat([job.shards for job in jobs]).query("partition != 'folds'")
    summed = shards.groupby(["partition", "part"])[["saved_selected", "saved_all"]].sum()
    sums = {name: tuple(own.to_numpy().T) for name, own in summed.groupby("partition")}
    widest = widest_ratio_interval(sums, widening=max(job.widening for job in jobs))
    return widest[1] if widest else None


def _skill_kept(lead: Figure, of_all: Figure) -> Figure:
    """1 + lead / of_all, by the delta method."""
    ratio, scale = lead.value / of_all.value, of_all.value
    influence = {name: (own - ratio * of_all.influence[name]) / scale for name, own in lead.influence.items()}
    return Figure(1 + ratio, influence, {key: 1 + own / scale for key, own in lead.repeats.items()})


def _confidence(methods: int) -> float:
    """Any pair could have been the one to stand out, so all share the level.

    That is half of the 5%, since the rows do not show the luck of the training: benchmarks/sweeps.py measures it.
    """
    return 1 - (1 - CONFIDENCE) / 2 / max(1, comb(methods, 2))


def _margin_on_these_tables(figures: Sequence[Figure], confidence: float = CONFIDENCE) -> float:
    return float(np.linalg.norm([figure.margin(confidence) for figure in figures]) / len(figures))


def _margin_of_mean(figures: Sequence[Figure]) -> float:
    """With enough tables it speaks for other such tables too."""
    margin = _margin_on_these_tables(figures)
    if len(figures) < ENOUGH_TABLES:
        return margin
    return max(
        margin, t_quantile(len(figures)) * standard_error(np.array([figure.value for figure in figures]))
    )


def _friedman(ranks: pd.DataFrame) -> float | None:
    if len(ranks) < ENOUGH_TABLES or ranks.shape[1] < 3 or not np.ptp(ranks.to_numpy(), axis=1).any():
        return None
    return float(scipy.stats.friedmanchisquare(*ranks.to_numpy().T).pvalue)


def _ordered(frame: pd.DataFrame, merit: pd.Series, is_worse: IsWorse | None, basis: str) -> Standings:
    """Each place goes to the shortest list that cannot be told from the best one left, or in a tie to the cheaper."""
    size, skill, seconds = frame["columns_kept"], frame["skill_kept"], frame["seconds"]

    def is_a_contender(name: str, best: str) -> bool:
        return not skill[best] - skill[name] > TOLERANCE

    left = sorted(merit.index, key=lambda name: (-round(merit[name], 12), size[name]))
    leader = left[0] if left else ""
    order: list[str] = []
    while is_worse and left and len(order) < MOST_PLACES_WEIGHED:
        best = left[0]
        shorter = [name for name in left if size[name] < size[best] and is_a_contender(name, best)]
        shortest = next((name for name in sorted(shorter, key=size.get) if not is_worse(name, best)), best)
        tied = [
            name for name in left if is_a_contender(name, best) and size[name] <= SAME_SIZE * size[shortest]
        ]
        cheaper = [
            name for name in tied if CHEAPER * seconds[name] <= seconds[shortest] and not is_worse(name, best)
        ]
        order.append(min(cheaper, key=seconds.get, default=shortest))
        left.remove(order[-1])
    order += left
    frame = frame.loc[[*order, *size.index.difference(order, sort=False)]]
    # Methods with the same figures share a rank.
    figures = [(round(merit[name], 12), size[name]) for name in order]
    rank = pd.Series([1 + figures.index(own) for own in figures], order, dtype="Int64")
    at_least_as_good = (size.to_numpy()[:, None] >= size.to_numpy()) & (
        skill.to_numpy()[:, None] <= skill.to_numpy()
    )
    is_beaten = pd.Series((at_least_as_good & ~at_least_as_good.T).any(axis=1), size.index)
    surely_worse = [
        bool(is_worse and name in merit and name != leader and is_worse(name, leader)) for name in frame.index
    ]
    frame = frame.assign(rank=rank, on_front=~is_beaten & skill.notna(), surely_worse=surely_worse)
    return Standings(frame.rename_axis("method").reset_index(), basis, leader)
