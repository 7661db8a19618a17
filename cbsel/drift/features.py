"""The drift table: which columns have shifted or lost their effect, in a second table or over time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from cbsel.core.ranks import stretches
from cbsel.drift.effects import Effect, EffectTest
from cbsel.drift.shifts import Binned, shift_p_value, with_lone_levels_unseen
from cbsel.stats.bins import (
    ABOVE,
    BELOW,
    MISSING,
    UNSEEN,
    Binning,
    bins_of,
    divergence,
    in_drawing_order,
    totals,
)
from cbsel.stats.corrections import adjust
from cbsel.stats.samples import Sample
from cbsel.table.feature_map import CYCLES, TEXT
from cbsel.table.table import Column, Table

ALPHA, LARGE_PSI = 0.05, 0.1
# An effect has changed if surely some of it is lost, and under this share seems to be left.
LEAST_EFFECT_LEFT = 0.5
PERIODS = 12
# In standard deviations from the mean: the ranges in which a text's score is cut into three bins.
COARSE_CUTS = ((-1.1, -0.4), (0.4, 1.1))
# Within one table, effects are compared before and after about these shares of the rows.
EFFECT_CUTS = (0.25, 0.5, 0.75)


@dataclass(frozen=True, eq=False)
class Pair:
    earlier: Sample
    later: Sample

    @classmethod
    def of(cls, earlier: Table, later: Table) -> "Pair":
        return cls(Sample.of(earlier), Sample.of(later))

    def binning(self, feature: str) -> Binning:
        first, second = self.earlier.table, self.later.table
        return bins_of(
            first.values(feature), first.is_categorical(feature), first.weight, second.values(feature)
        )

    def binned(self, feature: str, binning: Binning | None = None) -> tuple[Binned, Binned]:
        binning = binning or self.binning(feature)

        def of(sample: Sample) -> Binned:
            values = sample.table.values(feature)
            numbers = None if sample.table.is_categorical(feature) else values
            return Binned(sample, binning(values), binning.size, numbers)

        return of(self.earlier), of(self.later)

    def shift(self, feature: str, binned: tuple[Binned, Binned]) -> dict[str, float]:
        (first, second), table = binned, self.earlier.table
        before, after = first.shares, second.shares
        if table.is_categorical(feature):
            first = with_lone_levels_unseen(first, table.values(feature).astype(np.int64))
        return {
            "psi": divergence(first.shares, after, (len(first.bins), len(second.bins))),
            "p": shift_p_value((first, second)),
            "missing_change": after[MISSING] - before[MISSING],
            "unseen": after[[UNSEEN, BELOW, ABOVE]].sum(),
        }

    def effect(self, binned: tuple[Binned, Binned]) -> Effect:
        return self._effect_test(*binned) if self._effect_test else Effect()

    @cached_property
    def _effect_test(self) -> EffectTest | None:
        labelled = self.earlier.table.target and self.later.table.target
        return EffectTest(self.earlier, self.later) if labelled else None


def drift_between(
    first: Table, second: Table, alpha: float = ALPHA, large_psi: float = LARGE_PSI
) -> pd.DataFrame:
    """A row for each feature of `first`. The tables' level codes must agree. A shift counts unlabelled rows too."""
    first, second = _with_coarse_texts(first, second)
    labelled = Pair.of(first, second)
    whole = labelled if second.every_row is None else Pair(labelled.earlier, Sample.of(second.every_row))
    rows = []
    for name in first.in_file_order(first.features):
        binning = whole.binning(name)
        binned = whole.binned(name, binning)
        effect = labelled.effect(binned if whole is labelled else labelled.binned(name, binning))
        rows.append({"feature": name, **whole.shift(name, binned), **_weakest([effect])})
    return _judged(pd.DataFrame(rows), first, alpha, large_psi)


def drift_over_time(table: Table, alpha: float = ALPHA, large_psi: float = LARGE_PSI) -> pd.DataFrame:
    """Each column is compared before and after the time that parts it best. `since` is that time's rank."""
    whole = Sample.of(table)
    time = whole.table.time
    assert time is not None
    period = stretches(time, PERIODS)
    cuts = [period < start for start in range(1, period.max() + 1)]
    pairs = [Pair(*(Sample(whole.table.take(np.flatnonzero(side))) for side in (cut, ~cut))) for cut in cuts]
    shares = np.array([cut.mean() for cut in cuts])
    for_effects = [pairs[place] for place in sorted({np.abs(shares - s).argmin() for s in EFFECT_CUTS})]
    rows = []
    for name in table.in_file_order(table.features):
        place = _sharpest_cut(whole, name, period)
        shift = pairs[place].shift(name, pairs[place].binned(name))
        shift["p"] = min(1.0, shift["p"] * len(cuts))
        effect = _weakest([pair.effect(pair.binned(name)) for pair in for_effects])
        rows.append({"feature": name, **shift, **effect, "since": time[~cuts[place]].min()})
    return _judged(pd.DataFrame(rows), table, alpha, large_psi)


def shares_by_bin(pair: Pair, feature: str, level_names: Sequence[str]) -> pd.DataFrame:
    """Before and after: each bin's share of the rows and, where both sides have a target of one number, its mean."""
    binning = pair.binning(feature)
    columns = {}
    for when, side in zip(("before", "after"), pair.binned(feature, binning), strict=True):
        columns[f"share_{when}"] = side.shares
        table = side.sample.table
        if table.target and table.y.task != "multiclass":
            target = table.y.as_learnt()
            sums = totals(side.bins, side.size, target.mass * target.rates)
            sizes = totals(side.bins, side.size, target.mass)
            columns[f"target_{when}"] = sums / np.where(sizes > 0, sizes, np.nan)
    places = in_drawing_order(np.flatnonzero(columns["share_before"] + columns["share_after"]))
    labels = [binning.label(place, level_names) for place in places]
    return pd.DataFrame(
        {"feature": feature, "bin": labels} | {name: values[places] for name, values in columns.items()}
    )


def findings(row: Any) -> str:
    """What a row of the drift table says, in words."""
    found = []
    if row.shifted:
        causes = [f"PSI {row.psi:.2f}"]
        if abs(row.missing_change) >= 0.01:
            causes.append(f"missing values {100 * row.missing_change:+.0f} points")
        if row.unseen >= 0.01:
            causes.append(f"{row.unseen:.0%} of rows in unseen levels or ranges")
        found.append(f"Its values have shifted: {', '.join(causes)}.")
    if row.effect_changed:
        change = "has reversed" if row.effect_left <= -0.25 else f"is down to {max(0, row.effect_left):.0%}"
        found.append(f"Its effect {change}.")
    return " ".join(found)


def _with_coarse_texts(first: Table, second: Table) -> tuple[Table, Table]:
    """The first table's scores are from the folds' models, which differ a little from that of later rows."""
    texts = [name for name in first.features if name in first.feature_map.of_kind(TEXT)]
    if not texts:
        return first, second
    columns = dict(second.columns)
    for name in texts:
        own = first.values(name)[first.present(name)]
        steps = (columns[name].values - own.mean()) / (own.std() or 1)
        cuts = [_emptiest_place(steps, *ends) for ends in COARSE_CUTS]
        columns[name] = Column(np.where(np.isnan(steps), np.nan, np.digitize(steps, cuts) - 1.0), False)

    def coarse(table: Table) -> Table:
        every_row = table.every_row and coarse(table.every_row)
        return replace(table, columns=columns, every_row=every_row, _column_digests={})

    return coarse(first), coarse(second)


def _emptiest_place(values: np.ndarray, low: float, high: float) -> float:
    """Stock phrases score in clusters, which a cut must not part."""
    marks = np.unique([low, high, *values[(low < values) & (values < high)]])
    widest = np.argmax(np.diff(marks))
    return float(marks[widest : widest + 2].mean())


def _sharpest_cut(whole: Sample, feature: str, period: np.ndarray) -> int:
    """By Pearson's statistic between the periods up to each cut and those after it."""
    if period.max() == 1:
        return 0
    values = whole.table.values(feature)
    binning = bins_of(values, whole.table.is_categorical(feature), whole.table.weight)
    counts = totals(binning(values), binning.size, whole.weight, period)
    running = counts[:, counts.any(axis=0)].cumsum(axis=0)
    share = running[:-1].sum(axis=1) / running[-1].sum()
    excess = running[:-1] - np.outer(share, running[-1])
    return int(np.argmax((excess**2 / running[-1]).sum(axis=1) / (share * (1 - share))))


def _weakest(effects: Sequence[Effect]) -> dict[str, float]:
    surest = min(effects, key=lambda effect: effect.p_value)
    return {"effect_left": surest.left, "effect_p": min(1.0, surest.p_value * len(effects))}


def _judged(found: pd.DataFrame, table: Table, alpha: float, large_psi: float) -> pd.DataFrame:
    """Shifts and effects each get half of `alpha`, which Holm's method spends over all the columns."""
    # A later month has other days and another season, and that is no drift.
    cycles = table.feature_map.of_kind(*CYCLES)
    found.loc[found["feature"].isin(cycles), ["p", "effect_p"]] = 1.0
    p, effect_p = (np.minimum(1, 2 * adjust(found.pop(name), "holm")) for name in ("p", "effect_p"))
    shifted = (p < alpha) & (found["psi"] >= large_psi)
    changed = (effect_p < alpha) & (found["effect_left"] < LEAST_EFFECT_LEFT)
    found.insert(2, "adjusted_p", p)
    found.insert(5, "effect_changed", changed)
    found.insert(6, "drifted", shifted | changed)
    found.insert(7, "shifted", shifted)
    found.insert(9, "effect_adjusted_p", effect_p)
    return found
