"""The drift table: which columns have shifted or lost their effect, in a second table or over time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cbsel.core.dtypes import Array
from cbsel.core.ranks import stretches
from cbsel.drift.earlier import Earlier, EarlierColumn, target_means
from cbsel.drift.effects import Effect, Scale
from cbsel.drift.shifts import Counts, shift_p_value
from cbsel.stats.bins import ABOVE, BELOW, MISSING, UNSEEN, bins_of, in_drawing_order, totals
from cbsel.stats.corrections import adjust
from cbsel.stats.samples import Sample
from cbsel.table.feature_map import CYCLES
from cbsel.table.table import Table

ALPHA, LARGE_PSI = 0.05, 0.1
# An effect has changed if surely some of it is lost, and under this share seems to be left.
LEAST_EFFECT_LEFT = 0.5
PERIODS = 12
# Within one table, effects are compared before and after about these shares of the rows.
EFFECT_CUTS = (0.25, 0.5, 0.75)


@dataclass(frozen=True, eq=False)
class _Later:
    sample: Sample
    # On the earlier rows' scale, if both have one.
    target: Array | None

    @classmethod
    def of(cls, table: Table, scale: Scale | None) -> "_Later":
        sample = Sample.of(table)
        return cls(sample, scale.applied_to(sample) if scale and table.target else None)

    def shift(self, feature: str, earlier: EarlierColumn) -> dict[str, float]:
        bins = earlier.binning(self.sample.table.values(feature))
        counts = Counts.of(self.sample, bins, earlier.binning.size, earlier.expected.is_scale)
        return {
            "psi": earlier.expected.psi(counts),
            "p": shift_p_value([earlier.expected, counts]),
            "missing_change": counts.shares[MISSING] - earlier.shares[MISSING],
            "unseen": counts.shares[[UNSEEN, BELOW, ABOVE]].sum(),
        }

    def effect(self, feature: str, earlier: EarlierColumn) -> Effect:
        if earlier.effect is None or self.target is None:
            return Effect()
        bins = earlier.binning(self.sample.table.values(feature))
        return earlier.effect.left_in(self.sample, bins, self.target, is_shared=earlier.shares[bins] > 0)


def drift_between(
    first: Table, second: Table, alpha: float = ALPHA, large_psi: float = LARGE_PSI
) -> pd.DataFrame:
    """The tables' level codes must agree."""
    return drift_from(Earlier.of(first), second, alpha, large_psi)


def drift_from(
    earlier: Earlier, second: Table, alpha: float = ALPHA, large_psi: float = LARGE_PSI
) -> pd.DataFrame:
    """A row for each earlier feature that the second table has. A shift counts unlabelled rows too."""
    labelled = _Later.of(second, earlier.scale)
    whole = labelled if second.every_row is None else _Later.of(second.every_row, None)
    rows = [
        {"feature": name, **whole.shift(name, column), **_weakest([labelled.effect(name, column)])}
        for name, column in earlier.columns.items()
        if name in second.columns
    ]
    return _judged(pd.DataFrame(rows), second, alpha, large_psi)


def drift_over_time(table: Table, alpha: float = ALPHA, large_psi: float = LARGE_PSI) -> pd.DataFrame:
    """Each column is compared before and after the time that parts it best. `since` is that time's rank."""
    whole = Sample.of(table)
    time = whole.table.time
    assert time is not None
    period = stretches(time, PERIODS)
    cuts = [period < start for start in range(1, period.max() + 1)]
    shares = np.array([cut.mean() for cut in cuts])
    for_effects = {np.abs(shares - share).argmin() for share in EFFECT_CUTS}
    sharpest = {name: _sharpest_cut(whole, name, period) for name in table.in_file_order(table.features)}
    shifts, effects = {}, {name: list[Effect]() for name in sharpest}
    for place, cut in enumerate(cuts):
        names = [name for name in sharpest if place in for_effects or sharpest[name] == place]
        earlier = Earlier.of(whole.table.take(np.flatnonzero(cut)).with_features(names))
        later = _Later.of(whole.table.take(np.flatnonzero(~cut)), earlier.scale)
        for name, column in earlier.columns.items():
            if place in for_effects:
                effects[name].append(later.effect(name, column))
            if place == sharpest[name]:
                shifts[name] = later.shift(name, column)
    found = pd.DataFrame(
        {"feature": name, **shifts[name], **_weakest(effects[name]), "since": time[~cuts[place]].min()}
        for name, place in sharpest.items()
    )
    return _judged(found.assign(p=np.minimum(1, found["p"] * len(cuts))), table, alpha, large_psi)


def shares_by_bin(earlier: Earlier, later: Table, feature: str, level_names: Sequence[str]) -> pd.DataFrame:
    """Before and after: each bin's share of the rows and, where a side has a target of one number, its mean."""
    column, sample = earlier.columns[feature], Sample.of(later)
    bins, size = column.binning(sample.table.values(feature)), column.binning.size
    after = totals(bins, size, sample.weight) / len(bins)
    figures = {
        "share_before": column.shares,
        "target_before": column.target_means,
        "share_after": after,
        "target_after": target_means(sample.table, bins, size),
    }
    places = in_drawing_order(np.flatnonzero(column.shares + after))
    labels = [column.binning.label(place, level_names) for place in places]
    by_bin = {name: values[places] for name, values in figures.items() if values is not None}
    return pd.DataFrame({"feature": feature, "bin": labels} | by_bin)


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
