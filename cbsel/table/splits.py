"""Folds, holdouts and subsamples that never part a group and never train on the future."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cbsel.core.digests import digest
from cbsel.core.dtypes import Array
from cbsel.core.errors import InputError
from cbsel.core.ranks import dense, stretches
from cbsel.table.table import Table

# A subsample of a time series is drawn from this many stretches, if it can take enough of them.
SAMPLE_STRETCHES = 30
FEWEST_SAMPLED_STRETCHES = 12
# A class is rare if it has under this share of the rows that equal classes would have: 5% of two, 1% of ten.
RARE_SHARE = 0.1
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
    """Shuffled folds, stratified by class; with time, forward folds. Fewer if the rows do not suffice.

    A table that has folds of its own gives those, however many they are.
    """
    if (own := own_folds(table)) is not None:
        return [_checked(own != k, own == k) for k in range(own.max() + 1)]
    rng = np.random.default_rng(seed)
    if (time := time_to_follow(table)) is not None:
        stretch = stretches(time, count + 1)
        return [_forward(table, stretch < k, stretch == k, rng) for k in range(1, stretch.max() + 1)]
    place = _dealing_order(table, rng, stratify)
    count = min(count, place.max() + 1)
    return [_checked(place % count != k, place % count == k) for k in range(count)]


def make_holdout(table: Table, fraction: float, seed: int, *, stratify: bool = True) -> Fold:
    """One split that tests on `fraction` of the rows: with groups, of the groups; with time, the last."""
    if (own := own_folds(table)) is not None:
        is_last = own > own.max() - np.clip(round(fraction * (own.max() + 1)), 1, own.max())
        return _checked(~is_last, is_last)
    rng = np.random.default_rng(seed)
    if (time := time_to_follow(table)) is not None:
        times = np.sort(time)
        cut = times[min(int(len(times) * (1 - fraction)), len(times) - 1)]
        late = time >= cut if cut > times[0] else time > cut
        return _forward(table, ~late, late, rng)
    tested = _spread_over(_dealing_order(table, rng, stratify), fraction)
    if stratify and table.group is None and table.target and table.target.is_classes:
        # A class with one row can be learnt or tested, not both.
        shared = np.bincount(table.target.values)[table.target.values] > 1
        tested = tested & shared if (tested & shared).any() else tested
    return _checked(~tested, tested)


def fair_folds(table: Table, folds: Iterable[Fold]) -> list[Fold]:
    """No row within the table's gap trains, and none that was seen before tests. A fold with too few others goes."""
    fair = []
    for fold in folds:
        train, test = fold.train, fold.test
        if table.was_seen is not None:
            test = test[~table.was_seen[table.rows[test]]]
        if table.settled is not None and table.time is not None and len(test):
            settled = table.settled[min(table.time[test].min(), len(table.settled) - 1)]
            train = train[table.time[train] < settled]
        if len(test) and 2 * len(train) >= min(len(fold.train), len(test)):
            fair.append(Fold(train, test))
    return fair


def folds_to_score(table: Table, count: int, seed: int) -> list[Fold]:
    """They are fair, unless these rows are too few for that, as those of an early fold may be."""
    folds = make_folds(table, count, seed)
    return fair_folds(table, folds) or folds


def subsample(table: Table, fraction: float, rng: np.random.Generator) -> Array:
    """Positions of about `fraction` of the rows: whole groups or stretches of time, or else rows of each."""
    if fraction >= 1:
        return np.arange(len(table))
    if table.time is not None and table.group is None:
        unit = stretches(table.time, SAMPLE_STRETCHES)
        if (unit.max() + 1) * fraction >= FEWEST_SAMPLED_STRETCHES:
            drawn_first = np.argsort(rng.permutation(unit.max() + 1)[unit], kind="stable")
            return np.sort(drawn_first[: round(len(table) * fraction)])
    else:
        unit = _dealing_order(table, rng, stratify=True)
        if table.group is None or (unit.max() + 1) * fraction >= 1.5:
            return np.flatnonzero(_spread_over(unit, fraction))
    return np.flatnonzero(_spread_over(dense(unit + rng.random(len(table))), fraction))


def subsample_for_rare_classes(classes: Array, most: int, rng: np.random.Generator) -> Array | None:
    """Positions of `most` rows, in which only the common classes are thinned. None if no class is rare.

    Whether a row is drawn depends on its class alone, so odds ratios stay as they are (Prentice and Pyke 1979).
    """
    counts = np.bincount(classes)
    present = np.count_nonzero(counts)
    is_rare = (counts > 0) & (counts < RARE_SHARE * len(classes) / present)
    # However large the rare classes are, they leave at least half of the rows to the others.
    room_for_each = most // (2 * present)
    if len(classes) <= most or not is_rare.any() or not room_for_each:
        return None
    rare = [
        rng.permutation(np.flatnonzero(classes == code))[:room_for_each] for code in np.flatnonzero(is_rare)
    ]
    common = rng.permutation(np.flatnonzero(~is_rare[classes]))
    # With like classes side by side, evenly spaced rows keep their shares.
    common = common[np.argsort(classes[common], kind="stable")]
    wanted = min(len(common), most - sum(map(len, rare)))
    return np.sort(np.concatenate([*rare, common[np.arange(wanted) * len(common) // wanted]]))


def shards_of(table: Table, count: int, seed: int) -> Array:
    """Label each row with one of at most `count` shards that share no group and no copied row."""
    return _dealing_order(table, np.random.default_rng(seed), stratify=False) % count


def own_folds(table: Table) -> Array | None:
    """Each row's fold, from 0, if these rows hold several. A copy or a repeated entity goes where it was first seen."""
    if table.fold is None:
        return None
    fold, together = table.fold, table.copies if table.group is None else table.group
    if together is not None:
        _, first, unit = np.unique(together, return_index=True, return_inverse=True)
        fold = fold[first][unit]
    return dense(fold) if np.ptp(fold) else None


def time_to_follow(table: Table) -> Array | None:
    return table.time if table.has_dates and (table.group is None or table.split != "group") else None


def _dealing_order(table: Table, rng: np.random.Generator, stratify: bool) -> Array:
    """Each row's place in a shuffled line of units (groups, copies or rows), with like classes side by side."""
    together = table.copies if table.group is None else table.group
    unit = np.arange(len(table)) if together is None else dense(together)
    line = rng.permutation(unit.max() + 1)
    if stratify and table.target and (strata := table.target.strata) is not None:
        rarest, size_band = _rarest_class(unit, strata)
        line = line[np.lexsort((size_band[line], rarest[line]))]
    place = np.empty_like(line)
    place[line] = np.arange(len(line))
    return place[unit]


def _rarest_class(unit: Array, classes: Array) -> tuple[Array, Array]:
    """For each unit: the rarest class that it holds, and its rows of that class in bands of a factor of √2."""
    by_rarity = np.argsort(np.bincount(classes), kind="stable")
    rarity_rank = np.argsort(by_rarity)[classes]
    best_rank = np.full(unit.max() + 1, len(by_rarity))
    np.minimum.at(best_rank, unit, rarity_rank)
    rows = np.bincount(unit, rarity_rank == best_rank[unit])
    return by_rarity[best_rank], np.round(2 * np.log2(rows))


def _spread_over(place: Array, fraction: float) -> Array:
    """Mark evenly spaced places: at least one, and never all of several."""
    units = int(place.max()) + 1
    wanted = max(1, min(round(units * fraction), units - 1))
    marked = np.zeros(units, dtype=bool)
    marked[((np.arange(wanted) + 0.5) * units / wanted).astype(int)] = True
    return marked[place]


def _forward(table: Table, past: Array, future: Array, rng: np.random.Generator) -> Fold:
    if table.group is not None and table.split == "both":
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
