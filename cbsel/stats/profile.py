"""Each column on its own: how full it is, and how the target moves with it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from cbsel.core.dtypes import Array
from cbsel.core.table import Table
from cbsel.metrics.objectives import constant_rate, objective_of
from cbsel.stats.bins import MISSING, RARE, bins_of, divergence, totals
from cbsel.stats.samples import PRIOR_ROWS, Sample
from cbsel.stats.shifts import Binned, shift_p_value

# Even out of fold, one useless column in twenty passes an IV of 0.02 on 400 events. So IV must be this sure.
SURE_IV = 0.001
# In standard errors: a sure trend, and a sure step between any two of up to 45 pairs of bins.
SURE_TREND, SURE_STEP = 2.5, 3.3
MOST_DRAWN_CLASSES, MOST_DRAWN_LEVELS = 6, 12


def profile(table: Table) -> pd.DataFrame:
    """A row for each feature. It has `iv` for a binary target, and `explained` for any other."""
    sample, rows = Sample.of(table), []
    task = table.target and table.target.task
    strength = _InformationValue(sample) if task == "binary" else task and _Explained(sample)
    for name in table.in_file_order(table.features):
        values, categorical = sample.table.values(name), table.is_categorical(name)
        bins = bins_of(values, categorical)(values)
        missing = bins == MISSING
        directed = task in ("binary", "regression") and not categorical
        rows.append(
            {
                "feature": name,
                "missing": sample.weight @ missing / len(bins),
                "levels": len(pd.unique(values[~missing])),
                **(strength(bins) if strength else {}),
                "direction": _direction(sample, bins) if directed else None,
            }
        )
    found = pd.DataFrame(rows)
    if "iv" not in found:
        found.insert(3, "iv", np.nan)
    return found


def target_by_bin(table: Table, features: Sequence[str], levels: Mapping[str, Sequence[str]]) -> pd.DataFrame:
    """Each bin's share of the rows, and the constant that suits its target: a rate, a mean or a quantile."""
    rows = [row for name in features for row in _bin_rows(table, name, levels.get(name, ()))]
    return pd.DataFrame(rows, columns=["feature", "bin", "share", "class", "target"])


def _bin_rows(table: Table, feature: str, names: Sequence[str]) -> Iterator[tuple[Any, ...]]:
    values, target = table.values(feature), table.y
    binning = bins_of(values, table.is_categorical(feature))
    bins = binning(values)
    if table.is_categorical(feature):
        bins[(bins >= MOST_DRAWN_LEVELS) & (bins != MISSING)] = RARE
    weights = totals(bins, table.weight)
    drawn: Any = [1]
    if target.task == "multiclass":
        drawn = np.sort(np.argsort(-np.bincount(target.values), kind="stable")[:MOST_DRAWN_CLASSES])
    for place in np.flatnonzero(weights).tolist():
        label = "(missing)" if place == MISSING else binning.label(place, names)
        rate = constant_rate(table.take(np.flatnonzero(bins == place)), objective_of(target))
        for name, value in (
            [(target.classes[k], rate[k]) for k in drawn] if target.is_classes else [(None, rate)]
        ):
            yield feature, label, weights[place] / weights.sum(), name, value


class _InformationValue:
    def __init__(self, sample: Sample) -> None:
        self._rows = [np.flatnonzero(sample.table.y.values == label) for label in (0, 1)]
        self._classes = [Sample(sample.table.take(rows)) for rows in self._rows]
        self._folds = [sample.fold[rows] for rows in self._rows]
        self._count = sample.fold.max() + 1

    def __call__(self, bins: Array) -> dict[str, float]:
        pair = [Binned(side, bins[rows]) for side, rows in zip(self._classes, self._rows, strict=True)]
        plain = divergence(pair[0].shares, pair[1].shares, (len(pair[0].bins), len(pair[1].bins)))
        sure = shift_p_value(pair, roles=["group"]) < SURE_IV
        return {"iv": self._out_of_fold(pair) if sure else 0.0, "iv_in_sample": plain}

    def _out_of_fold(self, pair: Sequence[Binned]) -> float:
        """Each fold's goods and bads, scored with the other folds' weights of evidence."""
        counts = np.zeros((2, self._count, MISSING + 1))
        for label, (side, fold) in enumerate(zip(pair, self._folds, strict=True)):
            counts[label, : fold.max() + 1] = totals(side.bins, side.sample.weight, fold)
        counts = counts[:, :, counts.any(axis=(0, 1))]
        others = counts.sum(axis=1, keepdims=True) - counts
        # One more row of the rarer class in each bin, and its match in the other, keeps a thin bin's odds even.
        sizes = np.maximum(others.sum(axis=2, keepdims=True), 1e-9)
        shares = others / sizes + 0.5 / sizes.min(axis=0)
        tested = counts / counts.sum(axis=(1, 2), keepdims=True)
        evidence = np.log(shares[0] / shares[1])
        return max(0.0, float(np.sum((tested[0] - tested[1]) * evidence)))


class _Explained:
    """The share of the residuals' variance that the other folds' bin means remove."""

    def __init__(self, sample: Sample) -> None:
        self._sample, self._residual = sample, sample.residual[sample.commonest_outputs()]
        self._variance = max(np.sum(self._residual**2 @ sample.weight), 1e-300)

    def __call__(self, bins: Array) -> dict[str, float]:
        left = self._residual - self._sample.bin_effects(bins, self._residual)[1]
        removed = self._variance - np.sum(left**2 @ self._sample.weight)
        return {"explained": max(0.0, float(removed / self._variance)) if self._residual.any() else 0.0}


def _direction(sample: Sample, bins: Array) -> str:
    """`up` or `down` if the target surely moves one way, and nowhere surely the other."""
    weight, residual = sample.weight, sample.residual[0]
    size = totals(bins, weight)
    held = np.flatnonzero(size[:RARE])
    mean = totals(bins, weight * residual) / np.maximum(size, 1e-300)
    departure = weight * (residual - mean[bins])
    squares = totals(bins, departure**2)
    squares = (squares + PRIOR_ROWS * squares.sum() / len(bins)) * size / (size + PRIOR_ROWS)
    if "group" in sample.parts:
        squares = np.maximum(squares, (totals(bins, departure, sample.parts["group"]) ** 2).sum(axis=0))
    mean, size, variance = mean[held], size[held], squares[held] / size[held] ** 2 + 1e-300
    if len(held) < 2:
        return "mixed"
    lever = size * (size.cumsum() - (size + size.sum()) / 2)
    trend = lever @ mean / np.sqrt(lever**2 @ variance)
    steps = np.triu((mean - mean[:, None]) / np.sqrt(variance + variance[:, None]))
    rises = trend > SURE_TREND or steps.max() > SURE_STEP
    falls = trend < -SURE_TREND or steps.min() < -SURE_STEP
    return "mixed" if rises == falls else "up" if rises else "down"
