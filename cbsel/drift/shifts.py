"""Whether two samples fill a column's bins in different shares, beyond what their luck explains."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from cbsel.core.dtypes import Array
from cbsel.core.formulas import effective_count
from cbsel.core.ranks import dense
from cbsel.stats.bins import ABOVE, BELOW, FIRST, MISSING, UNSEEN, divergence, totals
from cbsel.stats.samples import Sample, is_beyond_chance

# With fewer degrees of freedom between groups or dates, their spread cannot be measured.
FEWEST_DEGREES = 3
# Of both samples together, so that a short one's stretches are no shorter than the other's.
STRETCHES = 16
# Groups are pooled into this many shards, which are as independent as they are.
SHARDS = 50
# Above this p-value nothing is named, so the slower test for dependent rows is not needed.
WORTH_A_SECOND_LOOK = 0.2


@dataclass(frozen=True)
class Counts:
    """How a sample fills some bins. It holds no row."""

    shares: Array
    rows: int
    # As many equal, independent rows as its weights are worth.
    size: float
    # Whether the bins are those of numbers, whose order opens more tests.
    is_scale: bool
    # For "group" and "time", where the rows have those roles: (clusters, bins).
    by_role: dict[str, Array]

    @classmethod
    def of(cls, sample: Sample, bins: Array, size: int, is_scale: bool = False) -> "Counts":
        clusters = {
            role: labels % SHARDS if role == "group" else sample.in_stretches(STRETCHES)
            for role, labels in sample.clusters.items()
        }
        by_role = {role: totals(bins, size, sample.weight, labels) for role, labels in clusters.items()}
        return cls(
            totals(bins, size, sample.weight) / len(bins), len(bins), float(sample.size), is_scale, by_role
        )

    def psi(self, later: "Counts") -> float:
        return divergence(self.shares, later.shares, (self.rows, later.rows))


def shift_p_value(pair: Sequence[Counts]) -> float:
    """The largest of the p-values that take rows, groups and stretches of time for the independent units."""
    p = _of_rows(np.array([side.shares for side in pair]), np.array([side.size for side in pair]))
    for role in pair[0].by_role:
        if p < WORTH_A_SECOND_LOOK and role in pair[1].by_role:
            p = max(p, _of_clusters(pair, role))
    return p


def with_lone_levels_unseen(sample: Sample, bins: Array, codes: Array) -> Array:
    """Other rows bring new levels about as often as these hold a level that no other row or group has."""
    shifted = codes + 1
    unit = sample.clusters.get("group")
    holders = shifted if unit is None else np.unique(shifted * len(codes) + unit) // len(codes)
    return np.where((np.bincount(holders)[shifted] == 1) & (bins != MISSING), UNSEEN, bins)


def _of_rows(shares: Array, sizes: Array) -> float:
    counts = shares * sizes[:, None]
    held = counts.sum(axis=0) > 0
    # A count of lone levels varies up to twice as much as a count of rows does.
    is_lone = (np.arange(len(held)) == UNSEEN) & (counts[0] > 0) & (len(held) >= FIRST)
    trust = np.where(is_lone, 0.5, 1)[held]
    counts = counts[:, held]
    expected = sizes[:, None] * counts.sum(axis=0) / sizes.sum()
    pearson = ((counts - expected) ** 2 / expected).sum(axis=0) @ trust
    ratio = 2 * special.kl_div(counts, expected).sum(axis=0) @ trust
    # Thin bins inflate Pearson's statistic in unequal samples, and the likelihood ratio in equal ones.
    return float(special.chdtrc(len(trust) - 1, min(pearson, ratio))) if len(trust) > 1 else 1.0


def _of_clusters(pair: Sequence[Counts], role: str) -> float:
    """The best t test among some sets of bins, with Bonferroni's correction. 0 if the clusters add no doubt."""
    sets, clusters = _sets_of_bins(pair), _clusters(pair, role)
    share, spread, count = map(np.array, zip(*(_spread(own, sets) for own in clusters), strict=True))
    sizes, degrees = np.array([side.size for side in pair]), count.sum() - 2
    between = (count - 1) @ spread
    by_chance = (count * (count - 1) / sizes) @ (share * (1 - share)) + 1e-300
    inflation = between.sum() / by_chance.sum()
    if degrees < FEWEST_DEGREES or not is_beyond_chance(inflation, degrees):
        return 0.0
    # On this scale a share's variance does not depend on the share, which a few clusters would misjudge.
    angle = 2 * np.arcsin(np.sqrt(np.clip(share, 0, 1)))
    variance = np.maximum(between / by_chance, inflation) * (1 / sizes).sum()
    largest = np.max(np.abs(angle[0] - angle[1]) / np.sqrt(variance))
    p = float(2 * sets.shape[1] * special.stdtr(degrees, -largest))
    return min(1.0, 2 * min(p, _of_trend(np.vstack(clusters))) if role == "time" and pair[0].is_scale else p)


def _rising(size: int) -> list[int]:
    return [BELOW, *range(FIRST, size), ABOVE]


def _sets_of_bins(pair: Sequence[Counts]) -> Array:
    """A column for each bin and, for numbers, for all the bins up to each edge."""
    held = pair[0].shares + pair[1].shares > 0
    each = np.eye(len(held))
    if not pair[0].is_scale:
        return each[:, held]
    rising = [place for place in _rising(len(held)) if held[place]]
    return np.hstack([each[:, held], each[:, rising].cumsum(axis=1)[:, 1:-1]])


def _clusters(pair: Sequence[Counts], role: str) -> list[Array]:
    if role != "time":
        return [side.by_role[role] for side in pair]
    rows = sum(side.rows for side in pair)
    return [_merged(side.by_role[role], round(STRETCHES * side.rows / rows)) for side in pair]


def _merged(by_stretch: Array, count: int) -> Array:
    """Into about `count` stretches of like size."""
    sizes = by_stretch.sum(axis=1)
    longer = dense(((sizes.cumsum() - sizes / 2) / sizes.sum() * count).astype(int))
    return np.eye(longer.max() + 1)[longer].T @ by_stretch


def _of_trend(by_stretch: Array) -> float:
    """A steady rise or fall spreads a sample's own stretches, and so hides from a comparison of two samples."""
    in_order = by_stretch[:, [*_rising(by_stretch.shape[1]), MISSING]]
    total = in_order.sum(axis=0)
    mean_ranks = in_order @ (total.cumsum() - total / 2) / by_stretch.sum(axis=1) / by_stretch.sum()
    if np.ptp(mean_ranks) < 1e-12:
        return 1.0
    fit, degrees = np.corrcoef(mean_ranks, np.arange(len(mean_ranks)))[0, 1], len(mean_ranks) - 2
    return float(2 * special.stdtr(degrees, -abs(fit) * np.sqrt(degrees / max(1 - fit**2, 1e-12))))


def _spread(by_cluster: Array, sets: Array) -> tuple[Array, Array, float]:
    """Each set of bins' share, its variance from cluster to cluster, and how many clusters there are in effect."""
    size, inside = by_cluster.sum(axis=1), by_cluster @ sets
    share, count = inside.sum(axis=0) / size.sum(), effective_count(size)
    departures = (inside - np.outer(size, share)) / size.sum()
    return share, (departures**2).sum(axis=0) * count**2 / max(count - 1, 1e-9), count
