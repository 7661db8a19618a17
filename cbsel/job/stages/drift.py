"""A run's account of drift: in the features, in the target and in the model's scores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import msgspec
import numpy as np
import pandas as pd

from cbsel.datasets.dataset import Dataset
from cbsel.datasets.schema.schema import Schema
from cbsel.datasets.second_table import SecondTable
from cbsel.drift.earlier import Earlier
from cbsel.drift.features import drift_from, drift_over_time, shares_by_bin
from cbsel.drift.outcomes import EarlierTarget, ScoreShift, TargetShift, score_shift
from cbsel.engine.training import Model
from cbsel.job.stages.reference import MOST_ROWS, scored
from cbsel.records.data import Drift, TargetChange
from cbsel.records.reference import Reference
from cbsel.stats.association import thinned
from cbsel.stats.samples import Sample
from cbsel.table.table import Table

MOST_PLOTTED = 24
# With a time alone, the target of this last share of the rows is set beside that of the others.
LATEST_SHARE = 0.2


@dataclass(frozen=True)
class Drifted:
    summary: Drift
    tables: dict[str, pd.DataFrame]


def drift_of(
    dataset: Dataset,
    second: SecondTable | None,
    kept: Sequence[str],
    reference: Reference,
    model: Model | None,
) -> Drifted | None:
    over_time = _over_time(dataset, kept) if dataset.table.has_dates and dataset.timeline else None
    if second is None:
        return over_time
    later = second.table.with_features(dataset.table.features)
    found = drift_in(later, kept, reference, model, dataset.schema)
    return found if over_time is None else beside(found, over_time.summary.kept, over_time.tables["drift"])


def drift_in(
    later: Table, kept: Sequence[str], reference: Reference, model: Model | None, schema: Schema
) -> Drifted:
    """Of a second table, from the first."""
    frame = drift_from(reference.features, later)
    target = reference.target.shift_to(Sample.of(later)) if reference.target and later.target else None
    scores = None
    if model and reference.scores:
        sample, predicted = scored((later.every_row or later).with_features(kept), model)
        shifts = [score_shift(earlier, sample, predicted) for earlier in reference.scores]
        scores = min(shifts, key=lambda shift: shift.psi)
    bins = [
        shares_by_bin(
            reference.features,
            (row.shifted and later.every_row) or later,
            row.feature,
            schema.levels(row.feature),
        )
        for row in _to_plot(frame, later, kept).itertuples()
    ]
    return _drifted(frame, bins, later, kept, target, scores)


def beside(found: Drifted, kept_over_time: list[str], over_time: pd.DataFrame) -> Drifted:
    """With the drift within the first table too."""
    summary = msgspec.structs.replace(found.summary, kept_over_time=kept_over_time)
    return Drifted(summary, found.tables | {"drift_over_time": over_time})


def _over_time(dataset: Dataset, kept: Sequence[str]) -> Drifted:
    table, timeline = dataset.table, dataset.timeline
    assert timeline is not None
    frame, bins = drift_over_time(thinned(table.with_features(table.inputs), MOST_ROWS)), []
    for row in _to_plot(frame, table, kept).itertuples():
        before, after = _parted_at(table, row.since if row.shifted else _time_after(table, 0.5))
        earlier = Earlier.of(before.with_features([row.feature]))
        bins.append(shares_by_bin(earlier, after, row.feature, dataset.schema.levels(row.feature)))
    frame["since"] = list(map(timeline.text, frame["since"]))
    target = _target_after(table, 1 - LATEST_SHARE) if table.target else None
    if target and target.has_fewer_events:
        early, _ = _parted_at(table, _time_after(table, 1 - 2 * LATEST_SHARE))
        fell_from_the_start = early.has_dates and _target_after(early, 0.5).has_fewer_events
        target = replace(target, has_fewer_events=not fell_from_the_start)
    return _drifted(frame, bins, table, kept, target)


def _drifted(
    frame: pd.DataFrame,
    bins: Sequence[pd.DataFrame],
    table: Table,
    kept: Sequence[str],
    target: TargetShift | None,
    scores: ScoreShift | None = None,
) -> Drifted:
    """Whatever the model gets counts as kept."""
    drifted, columns_of = frame.loc[frame["drifted"], "feature"].tolist(), table.feature_map.sources_of
    summary = Drift(
        features=columns_of(drifted),
        kept=columns_of(name for name in drifted if name in table.with_features(kept).inputs),
        kept_over_time=[],
        target=bool(target and target.drifted),
        target_shift=TargetChange(target.label, target.before, target.after) if target else None,
        score_psi=scores.psi if scores else None,
        scores_shifted=bool(scores and scores.is_sure),
        may_be_unfinished=bool(target and target.has_fewer_events),
    )
    return Drifted(
        summary, {"drift": frame} | ({"drift_by_bin": pd.concat(bins, ignore_index=True)} if bins else {})
    )


def _to_plot(drift: pd.DataFrame, table: Table, kept: Sequence[str]) -> pd.DataFrame:
    """The kept columns first, and then the most shifted."""
    drifted = drift[drift["drifted"]].assign(
        kept=lambda rows: rows["feature"].isin(table.with_features(kept).inputs)
    )
    return drifted.sort_values(["kept", "psi"], ascending=False).head(MOST_PLOTTED)


def _target_after(table: Table, share: float) -> TargetShift:
    before, after = map(Sample.of, _parted_at(table, _time_after(table, share)))
    return EarlierTarget.of(before).shift_to(after)


def _time_after(table: Table, share: float) -> float:
    """The time after this share of the rows. At least one date lies on each side."""
    assert table.time is not None
    return float(max(np.quantile(table.time, share), table.time.min() + 1))


def _parted_at(table: Table, time: float) -> list[Table]:
    assert table.time is not None
    return [table.take(np.flatnonzero(side)) for side in (table.time < time, table.time >= time)]
