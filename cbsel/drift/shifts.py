"""Whether two samples fill a column's bins in different shares, beyond what their luck explains."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from cbsel.core.dtypes import Array
from cbsel.core.formulas import effective_count
from cbsel.core.ranks import means_by, rank_scores
from cbsel.stats.bins import ABOVE, BELOW, FIRST, MISSING, UNSEEN, totals
from cbsel.stats.samples import Sample, is_beyond_chance

# With fewer degrees of freedom between groups or dates, their spread cannot be measured.
FEWEST_DEGREES = 3
# Of both samples together, so that a short one's stretches are no shorter than the other's.
STRETCHES = 16
# Above this p-value nothing is named, so the slower test for dependent rows is not needed.
WORTH_A_SECOND_LOOK = 0.2


@dataclass(frozen=True)
class Binned:
    sample: Sample
    bins: Array
    # How many bins there are.
    size: int
    # Given for a column of numbers, whose order opens more tests.
    numbers: Array | None = None

    @cached_property
    def shares(self) -> Array:
        return totals(self.bins, self.size, self.sample.weight) / len(self.bins)


def shift_p_value(pair: Sequence[Binned], roles: Collection[str] = ("group", "time")) -> float:
    """The largest of the p-values that take rows, groups and stretches of time for the independent units."""
    shares = np.array([side.shares for side in pair])
    p = _of_rows(shares, np.array([side.sample.size for side in pair]))
    for role in roles:
        if p < WORTH_A_SECOND_LOOK and all(role in side.sample.clusters for side in pair):
            p = max(p, _of_clusters(pair, role))
    return p


def with_lone_levels_unseen(first: Binned, codes: Array) -> Binned:
    """Other rows bring new levels about as often as these hold a level that no other row or group has."""
    shifted = codes + 1
    unit = first.sample.clusters.get("group")
    holders = shifted if unit is None else np.unique(shifted * len(codes) + unit) // len(codes)
    lone = (np.bincount(holders)[shifted] == 1) & (first.bins != MISSING)
    return Binned(first.sample, np.where(lone, UNSEEN, first.bins), first.size)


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


def _of_clusters(pair: Sequence[Binned], role: str) -> float:
    """The best t test among some sets of bins, with Bonferroni's correction. 0 if the clusters add no doubt."""
    sets, clusters = _sets_of_bins(pair), _clusters(pair, role)
    share, spread, count = map(np.array, zip(*map(_spread, pair, clusters, [sets, sets]), strict=True))
    sizes, degrees = np.array([side.sample.size for side in pair]), count.sum() - 2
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
    numbers = [side.numbers for side in pair if side.numbers is not None]
    return min(1.0, 2 * min(p, _of_trend(numbers, clusters)) if role == "time" and numbers else p)


def _sets_of_bins(pair: Sequence[Binned]) -> Array:
    """A column for each bin and, for numbers, for all the bins up to each edge."""
    held = pair[0].shares + pair[1].shares > 0
    each = np.eye(len(held))
    if pair[0].numbers is None:
        return each[:, held]
    rising = [place for place in (BELOW, *range(FIRST, len(held)), ABOVE) if held[place]]
    return np.hstack([each[:, held], each[:, rising].cumsum(axis=1)[:, 1:-1]])


def _clusters(pair: Sequence[Binned], role: str) -> list[Array]:
    if role != "time":
        return [side.sample.clusters[role] for side in pair]
    rows = sum(len(side.bins) for side in pair)
    return [side.sample.in_stretches(round(STRETCHES * len(side.bins) / rows)) for side in pair]


def _of_trend(numbers: Sequence[Array], clusters: Sequence[Array]) -> float:
    """A steady rise or fall spreads a sample's own stretches, and so hides from a comparison of two samples."""
    means = means_by(
        np.append(clusters[0], clusters[1] + clusters[0].max() + 1), rank_scores(np.concatenate(numbers))
    )
    if np.ptp(means) < 1e-12:
        return 1.0
    fit, degrees = np.corrcoef(means, np.arange(len(means)))[0, 1], len(means) - 2
    return float(2 * special.stdtr(degrees, -abs(fit) * np.sqrt(degrees / max(1 - fit**2, 1e-12))))


def _spread(side: Binned, cluster: Array, sets: Array) -> tuple[Array, Array, float]:
    """Each set of bins' share, its variance from cluster to cluster, and how many clusters there are in effect."""
    by_cluster = totals(side.bins, side.size, side.sample.weight, cluster)
    size, inside = by_cluster.sum(axis=1), by_cluster @ sets
    share, count = inside.sum(axis=0) / size.sum(), effective_count(size)
    departures = (inside - np.outer(size, share)) / size.sum()
    return share, (departures**2).sum(axis=0) * count**2 / max(count - 1, 1e-9), count
