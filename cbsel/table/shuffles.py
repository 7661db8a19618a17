"""Shuffles that cut a column's tie to the others and keep its tie to the roles."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from cbsel.core.dtypes import Array
from cbsel.core.ranks import dense, means_by, rank_scores
from cbsel.table.dependence import differs_by, independent_values, periods
from cbsel.table.table import Table

# Draws, for each row, the position of the row whose value it takes.
Shuffle = Callable[[np.random.Generator], Array]

# Groups swap with groups of about their own size: this is the spread allowed in log size.
SIZE_JITTER = 0.7
FEWEST_BLOCKS = 24
MOST_BANDS, ROWS_PER_BAND = 50, 20
# In a panel, a period needs about this many rows to tell high groups from low ones.
PANEL_PERIOD_ROWS = 20
# Rotating many independent rows that are in a random order is as good as shuffling them, and costs nothing.
FEWEST_ROWS_TO_ROTATE = 1000


def shuffle_for(table: Table, values: Array, categorical: bool = False) -> Shuffle:
    """A shuffle of `values` whose results could be another column of the same kind."""
    values = values.reshape(len(table), -1)[:, 0]
    band = bands_of(table)
    if band is None:
        return _by_roles(table, values, categorical)
    if not table.is_dependent:
        return _within_bands(band)
    scores = rank_scores(values)
    return (
        _kept_in_bands(table, band, scores)
        if differs_by(band, scores)
        else _by_roles(table, values, categorical)
    )


def bands_of(table: Table) -> Array | None:
    """Labels the rows of which about the same is known before any feature is."""
    keys = table.target.conditions if table.target else []
    if not keys:
        return None
    band = np.zeros(len(table), dtype=int)
    for key in keys:
        count = np.clip(independent_values(table, key) // ROWS_PER_BAND, 1, MOST_BANDS)
        count = int(count ** (1 / len(keys)))
        band = band * count + (rank_scores(key) * count).astype(int)
    return dense(band)


def shadow_sources(table: Table, names: Sequence[str], rng: np.random.Generator) -> Iterator[Array]:
    """A draw of a shuffle for each of these columns, of a table whose rows are in a random order."""
    rows = len(table)
    if rows >= FEWEST_ROWS_TO_ROTATE and not table.y.conditions and not table.is_dependent:
        twice = np.tile(np.arange(rows), 2)
        return (twice[start : start + rows] for start in rng.integers(1, rows, len(names)))
    shuffles = {
        name: shuffle_for(table, table.values(name), table.is_categorical(name)) for name in set(names)
    }
    return (shuffles[name](rng) for name in names)


def _by_roles(table: Table, values: Array, categorical: bool) -> Shuffle:
    group = None if table.group is None else dense(table.group)
    if table.time is None or not table.has_dates:
        return (lambda rng: rng.permutation(len(table))) if group is None else _by_group(group, None)
    scores = rank_scores(values)
    if group is None:
        return _by_time(table.time, scores)
    if categorical and np.allclose(means_by(group, scores)[group], scores):
        return _by_group(group, table.time)
    period = periods(table.time, min(PANEL_PERIOD_ROWS, (group.max() + 2) // 2))
    departures = scores - means_by(period, scores)[period]
    if not differs_by(group, departures.round(9)):
        return _by_time(table.time, scores)
    # The group's mean settles ties, which are most of the rows of a flag.
    standing = departures + 1e-3 * means_by(group, departures)[group]
    by_group = _by_group(group, table.time)
    return _by_period(period, scores, lambda rng: standing[by_group(rng)])


def _within_bands(band: Array) -> Shuffle:
    """A column that follows the bands still does after such a shuffle."""
    lined_up = np.argsort(band, kind="stable")

    def draw(rng: np.random.Generator) -> Array:
        source = np.empty_like(lined_up)
        source[lined_up] = np.argsort(band + rng.random(len(band)))
        return source

    return draw


def _kept_in_bands(table: Table, band: Array, scores: Array) -> Shuffle:
    """Each band keeps its own values, and a shuffle by group and time decides which of its rows get the high ones."""
    departures, rising = scores - means_by(band, scores)[band], np.lexsort((scores, band))
    shuffle = _by_roles(table, departures, categorical=False)

    def draw(rng: np.random.Generator) -> Array:
        source = np.empty_like(rising)
        source[np.lexsort((rng.random(len(band)), departures[shuffle(rng)], band))] = rising
        return source

    return draw


def _by_group(member: Array, time: Array | None) -> Shuffle:
    """Each group takes the values of another: in a new order or, with time, forwards or backwards.

    What is constant in a group moves whole. What varies is shuffled within the group as well, and
    still moves, because a copy left in its own group would keep the group's mean and its signal.
    """
    sizes = np.bincount(member)
    starts = np.cumsum(sizes) - sizes
    lined_up = np.argsort(member, kind="stable") if time is None else np.lexsort((time, member))
    place = _places(lined_up, member, starts)

    def draw(rng: np.random.Generator) -> Array:
        takers, givers = np.argsort(np.log(sizes) + rng.normal(0, SIZE_JITTER, (2, len(sizes))))
        giver_of = np.empty_like(takers)
        giver_of[takers] = givers
        giver = giver_of[member]
        if time is None:
            mixed = np.argsort(member + rng.random(len(member)))
            return mixed[starts[giver] + (place + rng.integers(sizes)[giver]) % sizes[giver]]
        along = (place + 0.5) / sizes[member]
        along = np.where(rng.random(len(sizes))[member] < 0.5, along, 1 - along)
        return lined_up[starts[giver] + (along * sizes[giver]).astype(int)]

    return draw


def _by_time(time: Array, scores: Array) -> Shuffle:
    date = dense(time)
    if len(time) >= 2 * (date.max() + 1):
        return _by_period(date, scores, lambda rng: rng.random(len(time)))
    in_time = np.argsort(time, kind="stable")

    def draw(rng: np.random.Generator) -> Array:
        source = np.empty_like(in_time)
        source[in_time] = in_time[_new_order(scores[in_time], rng)]
        return source

    return draw


def _by_period(period: Array, scores: Array, standing: Callable[[np.random.Generator], Array]) -> Shuffle:
    """Each period takes the values of another, and hands the highest to the rows that stand highest."""
    sizes, means = np.bincount(period), means_by(period, scores)
    starts = np.cumsum(sizes) - sizes
    rising = np.lexsort((scores, period))

    def draw(rng: np.random.Generator) -> Array:
        giver = _new_order(means, rng)[period]
        place = _places(np.lexsort((standing(rng), period)), period, starts)
        along = (place + rng.random(len(sizes))[period]) / sizes[period]
        return rising[starts[giver] + (along * sizes[giver]).astype(int)]

    return draw


def _new_order(series: Array, rng: np.random.Generator) -> Array:
    """Cut a series into blocks, and lay them out to rise and fall like another series of its kind.

    In a random order the blocks of a random walk would be a rougher series, and too easy to beat. A
    rotation would leave a seasonal column as informative as it was.
    """
    count = min(len(series), max(FEWEST_BLOCKS, round(2 * len(series) ** (1 / 3))))
    cuts = ((np.arange(1, count) + rng.uniform(-0.4, 0.4, count - 1)) * len(series) / count).round()
    block = np.searchsorted(np.unique(cuts), np.arange(len(series)), side="right")
    means = means_by(block, series)
    place = np.empty(len(means), dtype=int)
    place[np.lexsort((rng.random(len(means)), means))] = np.argsort(_lookalike(means, rng))
    return np.argsort(place[block], kind="stable")


def _lookalike(series: Array, rng: np.random.Generator) -> Array:
    """A random series with this one's trend, up or down, and at least its persistence around it."""
    count = len(series)
    line = np.linspace(-1, 1, count)
    line /= np.linalg.norm(line)

    def around_trend(values: Array) -> Array:
        return values - values.mean() - line * (line @ values)

    rest = around_trend(series)
    lag_one = rest[1:] @ rest[:-1] / (rest @ rest or 1)
    # The estimate runs low on a short series, and too low a value lets unrelated columns through.
    persistence = np.clip(lag_one + (2 + 4 * lag_one) / count + 0.5 / np.sqrt(count), 0, 0.99)
    path = rng.normal(size=count)
    path[0] /= np.sqrt(1 - persistence**2)
    for step in range(1, count):
        path[step] += persistence * path[step - 1]
    path = around_trend(path)
    trend = rng.choice([-1, 1]) * (line @ series) * line
    return trend + path * (np.linalg.norm(rest) + 1e-12) / (np.linalg.norm(path) or 1)


def _places(lined_up: Array, member: Array, starts: Array) -> Array:
    """Each row's place among the rows of its own label, when all are lined up label by label."""
    place = np.empty(len(member), dtype=np.int64)
    place[lined_up] = np.arange(len(member)) - starts[member[lined_up]]
    return place
