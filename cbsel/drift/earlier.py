"""The earlier rows as tests of drift need them: bins and their counts, and no row."""

from dataclasses import dataclass

import numpy as np

from cbsel.core.dtypes import Array
from cbsel.drift.effects import LearntEffect, Scale
from cbsel.drift.shifts import Counts, with_lone_levels_unseen
from cbsel.stats.bins import FIRST, Binning, LevelBins, Ranges, totals
from cbsel.stats.samples import Sample
from cbsel.table.feature_map import TEXT
from cbsel.table.table import Table

# In standard deviations from the mean: the ranges in which a text's score is cut into three bins.
COARSE_CUTS = ((-1.1, -0.4), (0.4, 1.1))


@dataclass(frozen=True)
class EarlierColumn:
    # One of the two.
    ranges: Ranges | None
    levels: LevelBins | None
    shares: Array
    # As other rows of the same kind would fill the bins.
    expected: Counts
    target_means: Array | None
    effect: LearntEffect | None

    @classmethod
    def of(cls, sample: Sample, feature: str, target: Array | None) -> "EarlierColumn":
        """`target` is on its `Scale`."""
        table, values = sample.table, sample.table.values(feature)
        binning = _binning(table, feature)
        bins, size = binning(values), binning.size
        is_scale = isinstance(binning, Ranges)
        expected = bins if is_scale else with_lone_levels_unseen(sample, bins, values.astype(np.int64))
        return cls(
            ranges=binning if isinstance(binning, Ranges) else None,
            levels=binning if isinstance(binning, LevelBins) else None,
            shares=totals(bins, size, sample.weight) / len(bins),
            expected=Counts.of(sample, expected, size, is_scale),
            target_means=target_means(table, bins, size),
            effect=None if target is None else LearntEffect.of(sample, bins, size, target),
        )

    @property
    def binning(self) -> Binning:
        binning = self.ranges or self.levels
        assert binning is not None
        return binning


@dataclass(frozen=True)
class Earlier:
    columns: dict[str, EarlierColumn]
    # None without a target.
    scale: Scale | None

    @classmethod
    def of(cls, table: Table) -> "Earlier":
        sample = Sample.of(table)
        scale = Scale.of(sample) if table.target else None
        target = scale.applied_to(sample) if scale else None
        return cls(
            {name: EarlierColumn.of(sample, name, target) for name in table.in_file_order(table.features)},
            scale,
        )


def target_means(table: Table, bins: Array, size: int) -> Array | None:
    """By bin, for a target of one number."""
    if table.target is None or table.y.task == "multiclass":
        return None
    target = table.y.as_learnt()
    # The mean of a single row would be that row's target.
    sizes = np.where(totals(bins, size) > 1, totals(bins, size, target.mass), np.nan)
    return totals(bins, size, target.mass * target.rates) / sizes


def _binning(table: Table, feature: str) -> Binning:
    values = table.values(feature)
    if table.is_categorical(feature):
        return LevelBins.of(values, for_other_rows=True)
    filled = values[table.present(feature)]
    if feature not in table.feature_map.of_kind(TEXT) or not len(filled):
        return Ranges.of(values, table.weight).rounded()
    # These scores are from the folds' models, which differ a little from that of later rows.
    ranges = filled.mean() + (filled.std() or 1) * np.array(COARSE_CUTS)
    edges = np.array([_emptiest_place(filled, *ends) for ends in ranges])
    return Ranges(
        np.empty(0),
        edges,
        FIRST + np.arange(3),
        np.append(-np.inf, edges),
        np.append(edges, np.inf),
        np.empty(0, int),
    )


def _emptiest_place(values: Array, low: float, high: float) -> float:
    """Stock phrases score in clusters, which a cut must not part."""
    marks = np.unique([low, high, *values[(low < values) & (values < high)]])
    widest = np.argmax(np.diff(marks))
    return float(marks[widest : widest + 2].mean())
