"""Folds, holdouts and subsamples that never part a group and never train on the future."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cbsel.core.digests import digest
from cbsel.core.errors import InputError
from cbsel.core.table import Array, Table

# A subsample of a time series is drawn from this many stretches.
SAMPLE_STRETCHES = 30
# Of the groups that live on both sides of a cut in time, this share is tested and the rest trained on.
STRADDLERS_TESTED = 0.3


@dataclass(frozen=True, eq=False)
class Fold:
    """Positions of the rows to train on and of the rows to test on."""

    train: Array
    test: Array

    @cached_property
    def digest(self) -> str:
        return digest(self.train, self.test)


def make_folds(table: Table, count: int, seed: int, *, stratify: bool = True) -> list[Fold]:
    """Shuffled folds, stratified by class; with time, forward folds. Fewer if the rows do not suffice."""
    rng = np.random.default_rng(seed)
    if table.time is not None:
        stretch = _stretches(table.time, count + 1)
        return [_forward(table, stretch < k, stretch == k, rng) for k in range(1, stretch.max() + 1)]
    place = _dealing_order(table, rng, stratify)
    count = min(count, place.max() + 1)
    return [_checked(place % count != k, place % count == k) for k in range(count)]


def make_holdout(table: Table, fraction: float, seed: int, *, stratify: bool = True) -> Fold:
    """One split that tests on `fraction` of the rows: with groups, of the groups; with time, the last."""
    rng = np.random.default_rng(seed)
    if table.time is not None:
        times = np.sort(table.time)
        cut = times[min(int(len(times) * (1 - fraction)), len(times) - 1)]
        late = table.time >= cut if cut > times[0] else table.time > cut
        return _forward(table, ~late, late, rng)
    tested = _spread_over(_dealing_order(table, rng, stratify), fraction)
    if stratify and table.group is None and table.target and table.target.is_classes:
        # A class with one row can be learnt or tested, not both.
        shared = np.bincount(table.target.values)[table.target.values] > 1
        tested = tested & shared if (tested & shared).any() else tested
    return _checked(~tested, tested)


def subsample(table: Table, fraction: float, rng: np.random.Generator) -> Array:
    """Positions of about `fraction` of the rows, drawn as whole groups or stretches of time."""
    if fraction >= 1:
        return np.arange(len(table))
    if table.time is not None and table.group is None:
        stretch = _stretches(table.time, SAMPLE_STRETCHES)
        place = rng.permutation(stretch.max() + 1)[stretch]
    else:
        place = _dealing_order(table, rng, stratify=True)
    return np.flatnonzero(_spread_over(place, fraction))


def independent_parts(table: Table, count: int, seed: int) -> Array:
    """Label each row with one of at most `count` parts that share no group or stretch of time."""
    if table.time is not None and table.group is None:
        return _stretches(table.time, count)
    return _dealing_order(table, np.random.default_rng(seed), stratify=False) % count


def _dealing_order(table: Table, rng: np.random.Generator, stratify: bool) -> Array:
    """Each row's place in a shuffled line of units (rows or groups), with like classes side by side."""
    unit = np.arange(len(table)) if table.group is None else np.unique(table.group, return_inverse=True)[1]
    line = rng.permutation(unit.max() + 1)
    if stratify and table.target and table.target.is_classes:
        mean_class = np.bincount(unit, table.target.values) / np.bincount(unit)
        line = line[np.argsort(mean_class[line].round(1), kind="stable")]
    place = np.empty_like(line)
    place[line] = np.arange(len(line))
    return place[unit]


def _spread_over(place: Array, fraction: float) -> Array:
    """Mark evenly spaced places: at least one, and never all of several."""
    units = int(place.max()) + 1
    wanted = max(1, min(round(units * fraction), units - 1))
    marked = np.zeros(units, dtype=bool)
    marked[((np.arange(wanted) + 0.5) * units / wanted).astype(int)] = True
    return marked[place]


def _stretches(time: Array, count: int) -> Array:
    """Number consecutive stretches of about equal size. Equal times stay together."""
    earlier = np.searchsorted(np.sort(time), time, side="left")
    stretch = np.unique(earlier * count // len(time), return_inverse=True)[1]
    return stretch if stretch.any() else (time > time.min()).astype(np.int64)


def _forward(table: Table, past: Array, future: Array, rng: np.random.Generator) -> Fold:
    if table.group is not None:
        straddlers = rng.permutation(np.intersect1d(table.group[past], table.group[future]))
        tested = np.isin(table.group, straddlers[: int(np.ceil(len(straddlers) * STRADDLERS_TESTED))])
        past, future = past & ~tested, future & (tested | ~np.isin(table.group, straddlers))
    return _checked(past, future)


def _checked(train: Array, test: Array) -> Fold:
    if not train.any() or not test.any():
        raise InputError(
            "There are too few rows, groups or distinct times to split the table. "
            "Add rows, or check the group and time columns and any holdout or sample fraction."
        )
    return Fold(np.flatnonzero(train), np.flatnonzero(test))
