"""Drift in the target, and in a model's scores."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from cbsel.core.dtypes import Array
from cbsel.drift.shifts import Counts, shift_p_value
from cbsel.stats.bins import Ranges
from cbsel.stats.samples import Sample

# Stricter than the features' level, since a gate has several chances to fail by luck.
ALPHA = 0.01
# Of a rate, or of a standard deviation.
LARGE_CHANGE = 0.2
# A hazard is taken to be constant within each of these parts of the follow-up, which hold equal shares of the events.
INTERVALS = 20


@dataclass(frozen=True)
class TargetShift:
    # The class whose share changed most surely. None for a regression, whose figures are means, and for
    # survival, whose figures are hazards relative to the earlier one.
    label: str | None
    before: float
    after: float
    drifted: bool
    # Whether there are now surely fewer events, of a kind that takes time to come in.
    has_fewer_events: bool = False


@dataclass(frozen=True)
class Distribution:
    """Of a number, such as a model's score."""

    ranges: Ranges
    counts: Counts

    @classmethod
    def of(cls, sample: Sample, values: Array) -> "Distribution":
        ranges = Ranges.of(values, sample.table.weight).rounded()
        return cls(ranges, Counts.of(sample, ranges(values), ranges.size, is_scale=True))

    def shift_to(self, later: Sample, values: Array) -> tuple[float, float]:
        """The PSI and its p-value."""
        counts = Counts.of(later, self.ranges(values), self.ranges.size, is_scale=True)
        return self.counts.psi(counts), shift_p_value([self.counts, counts])


@dataclass(frozen=True)
class ClassShares:
    labels: list[int]
    # For each label: of the other rows, and of its own.
    counts: list[Counts]

    def shift_to(self, later: Sample) -> TargetShift:
        shifts = {}
        for label, earlier in zip(self.labels, self.counts, strict=True):
            pair = earlier, _of_class(later, label)
            before, after = (float(side.shares[1]) for side in pair)
            p = shift_p_value(pair) * len(self.labels)
            # From 98% to 94% the rarer outcome has trebled.
            drifted = abs(after - before) >= LARGE_CHANGE * min(before, 1 - before) and p < ALPHA
            has_fewer_events = drifted and (after < before if before <= 0.5 else after > before)
            shifts[TargetShift(later.table.y.classes[label], before, after, drifted, has_fewer_events)] = p
        return min(shifts, key=lambda shift: (not shift.drifted, shifts[shift]))


@dataclass(frozen=True)
class Mean:
    mean: float
    spread: float
    distribution: Distribution

    def shift_to(self, later: Sample) -> TargetShift:
        y, before = later.table.y, self.mean
        is_large = abs(y.mean - before) >= LARGE_CHANGE * (before if y.is_a_rate else self.spread)
        drifted = bool(is_large and self.distribution.shift_to(later, y.rates)[1] < ALPHA)
        return TargetShift(None, before, y.mean, drifted, drifted and y.is_a_rate and y.mean < before)


@dataclass(frozen=True)
class LifeTable:
    ends: Array
    # (2, intervals): the events in each, and the time at risk.
    totals: Array

    def shift_to(self, later: Sample) -> TargetShift:
        """By Mantel and Haenszel's test over the intervals, so that a shorter follow-up is no drift."""
        # Both (sides, intervals)
        events, at_risk = np.stack([self.totals, _life_totals(later, self.ends)], axis=1)
        observed = events.sum(axis=1)
        expected = at_risk @ (events.sum(axis=0) / np.maximum(at_risk.sum(axis=0), 1e-300))
        if not (observed[0] and expected.all()):
            return TargetShift(None, 1.0, np.nan, False)
        before, after = observed / expected
        p = special.chdtrc(1, np.sum((observed - expected) ** 2 / expected))
        ratio = float(after / before)
        return TargetShift(None, 1.0, ratio, bool(abs(ratio - 1) >= LARGE_CHANGE and p < ALPHA))


@dataclass(frozen=True)
class EarlierTarget:
    # One of the three.
    classes: ClassShares | None = None
    mean: Mean | None = None
    hazard: LifeTable | None = None

    @classmethod
    def of(cls, sample: Sample) -> "EarlierTarget":
        y, event = sample.table.y, sample.table.event
        if event is not None:
            times = np.unique(
                np.quantile(
                    y.values[event > 0] if event.any() else y.values, np.linspace(0, 1, INTERVALS + 1)[1:]
                )
            )
            return cls(hazard=LifeTable(times, _life_totals(sample, times)))
        if y.is_classes:
            labels = [1] if y.task == "binary" else sample.commonest_outputs().tolist()
            return cls(classes=ClassShares(labels, [_of_class(sample, label) for label in labels]))
        spread = float(np.sqrt(np.average((y.rates - y.mean) ** 2, weights=y.mass)))
        return cls(mean=Mean(y.mean, spread, Distribution.of(sample, y.rates)))

    def shift_to(self, later: Sample) -> TargetShift:
        summary = self.classes or self.mean or self.hazard
        assert summary is not None
        return summary.shift_to(later)


def _of_class(sample: Sample, label: int) -> Counts:
    return Counts.of(sample, (sample.table.y.values == label).astype(int), 2)


def _life_totals(sample: Sample, ends: Array) -> Array:
    """What follows the last end is left out, as the earlier rows have no hazard there."""
    times, starts = sample.table.y.values, np.append(0, ends[:-1])
    events = np.bincount(np.searchsorted(ends, times), sample.weight * sample.table.event, len(ends) + 1)[:-1]
    at_risk = [
        sample.weight @ (times.clip(start, end) - start) for start, end in zip(starts, ends, strict=True)
    ]
    return np.array([events, at_risk])


@dataclass(frozen=True)
class ScoreShift:
    psi: float
    is_sure: bool


def score_distributions(sample: Sample, scores: Array) -> list[Distribution]:
    return [Distribution.of(sample, own) for own in _by_output(scores)]


def score_shift(earlier: Sequence[Distribution], later: Sample, scores: Array) -> ScoreShift:
    """Among many classes, it is the largest of any class's."""
    psi, p = max(own.shift_to(later, values) for own, values in zip(earlier, _by_output(scores), strict=True))
    return ScoreShift(psi, p * len(earlier) < ALPHA)


def _by_output(scores: Array) -> Array:
    """(outputs, rows). Two classes have one."""
    outputs = scores.reshape(len(scores), -1).T
    return outputs[1:] if len(outputs) == 2 else outputs
