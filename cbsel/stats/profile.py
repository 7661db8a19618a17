"""Each column on its own: how full it is, and how the target moves with it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from cbsel.core.dtypes import Array
from cbsel.response.classes import Classes, commonest
from cbsel.stats.bins import FIRST, MISSING, Ranges, bins_of, in_drawing_order, totals
from cbsel.stats.explained import Explained
from cbsel.stats.information_value import InformationValueOf
from cbsel.stats.samples import PRIOR_ROWS, Sample
from cbsel.table.table import Table

# In standard errors: a sure trend, and a sure step between any two of up to 45 pairs of bins.
TREND_Z, STEP_Z = 2.5, 3.3
MOST_DRAWN_CLASSES = 6


def profile(table: Table) -> pd.DataFrame:
    """A row for each feature. It has `iv` for a binary target, and `explained` for any other."""
    sample, rows = Sample.of(table), []
    task = table.target and table.target.task
    information_value = InformationValueOf(sample) if task == "binary" else None
    explained = Explained(table) if task and task != "binary" else None
    for name in table.in_file_order(table.features):
        values = sample.table.values(name)
        binning = bins_of(values, table.is_categorical(name), sample.table.weight)
        bins = binning(values)
        missing = bins == MISSING
        row = {
            "feature": name,
            "missing": sample.weight @ missing / len(bins),
            "levels": len(pd.unique(values[~missing])),
        }
        if information_value:
            row |= asdict(information_value(bins, binning.size))
        if explained:
            row["explained"] = max(0.0, explained.by(name))
        row["direction"] = None
        if task not in (None, "multiclass") and isinstance(binning, Ranges):
            row["direction"] = _direction(sample, bins, binning)
        rows.append(row)
    found = pd.DataFrame(rows)
    if "iv" not in found:
        found.insert(3, "iv", np.nan)
    return found


def target_by_bin(table: Table, features: Sequence[str], levels: Mapping[str, Sequence[str]]) -> pd.DataFrame:
    """Each bin's share of the rows, and the constant that suits its target: a rate, a mean or a quantile."""
    table = table.as_learnt()
    rows = [row for name in features for row in _bin_rows(table, name, levels.get(name, ()))]
    return pd.DataFrame(rows, columns=["feature", "bin", "share", "class", "target", "low", "high"])


def _bin_rows(table: Table, feature: str, names: Sequence[str]) -> Iterator[tuple[Any, ...]]:
    values, target = table.values(feature), table.y
    binning = bins_of(values, table.is_categorical(feature), table.weight)
    bins = binning(values)
    weights = totals(bins, binning.size, table.weight)
    rows_by_bin = pd.Series(bins).groupby(bins).indices
    drawn: Any = [1]
    if isinstance(target, Classes) and target.task == "multiclass":
        drawn = np.sort(commonest(target.strata, MOST_DRAWN_CLASSES))
    for place in in_drawing_order(np.flatnonzero(weights)):
        rate = target.take(rows_by_bin[place]).constant
        has_ends = isinstance(binning, Ranges) and place >= FIRST
        ends = (
            (values[rows_by_bin[place]].min(), values[rows_by_bin[place]].max())
            if has_ends
            else (np.nan, np.nan)
        )
        for name, value in (
            [(target.classes[k], rate[k]) for k in drawn] if target.is_classes else [(None, rate)]
        ):
            yield feature, binning.label(place, names), weights[place] / weights.sum(), name, value, *ends


def _direction(sample: Sample, bins: Array, binning: Ranges) -> str:
    """`up` or `down` if the target surely moves one way, and nowhere surely the other. Codes do not count."""
    weight, residual = sample.weight, sample.residual[0]
    size = totals(bins, binning.size, weight)
    held = np.setdiff1d(FIRST + np.flatnonzero(size[FIRST:]), binning.codes)
    mean = totals(bins, binning.size, weight * residual) / np.maximum(size, 1e-300)
    departure = weight * (residual - mean[bins])
    squares = totals(bins, binning.size, departure**2)
    squares = (squares + PRIOR_ROWS * squares.sum() / len(bins)) * size / (size + PRIOR_ROWS)
    if "group" in sample.clusters:
        squares = np.maximum(
            squares, (totals(bins, binning.size, departure, sample.clusters["group"]) ** 2).sum(axis=0)
        )
    mean, size, variance = mean[held], size[held], squares[held] / size[held] ** 2 + 1e-300
    if len(held) < 2:
        return "mixed"
    lever = size * (size.cumsum() - (size + size.sum()) / 2)
    trend = lever @ mean / np.sqrt(lever**2 @ variance)
    steps = np.triu((mean - mean[:, None]) / np.sqrt(variance + variance[:, None]))
    rises = trend > TREND_Z or steps.max() > STEP_Z
    falls = trend < -TREND_Z or steps.min() < -STEP_Z
    return "mixed" if rises == falls else "up" if rises else "down"
