"""A run's account of drift: in the features, in the target and in the model's scores."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from cbsel.core.dtypes import Array
from cbsel.datasets.dataset import Dataset
from cbsel.datasets.second_table import SecondTable
from cbsel.drift.features import Pair, drift_between, drift_over_time, shares_by_bin
from cbsel.drift.outcomes import TargetShift, score_psi, target_shift
from cbsel.engine.design import design_of
from cbsel.engine.saving import restored
from cbsel.job.stages.assessment import Assessment
from cbsel.job.stages.inputs import Inputs
from cbsel.judging.scorer import Scorer
from cbsel.records.data import Drift, TargetChange
from cbsel.table.table import Table

MOST_PLOTTED = 24
# With a time alone, the target of this last share of the rows is set beside that of the others.
LATEST_SHARE = 0.2


def drift_of(
    dataset: Dataset, second: SecondTable | None, kept: Sequence[str], score_psi: float | None
) -> tuple[Drift | None, dict[str, pd.DataFrame]]:
    """Whatever the model gets counts as kept."""
    table = dataset.table.with_features(dataset.table.inputs)
    kept, tables = dataset.table.with_features(kept).inputs, {}
    if second:
        tables["drift"] = drift_between(table, second.table)
    if table.has_dates and dataset.timeline:
        tables["drift_over_time" if second else "drift"] = drift_over_time(table)
    if not tables:
        return None, {}
    drifted = {name: frame.loc[frame["drifted"], "feature"].tolist() for name, frame in tables.items()}
    columns_of, shift = table.feature_map.sources_of, _of_target(table, second)
    summary = Drift(
        features=columns_of(drifted["drift"]),
        kept=columns_of(name for name in drifted["drift"] if name in kept),
        kept_over_time=columns_of(name for name in drifted.get("drift_over_time", ()) if name in kept),
        target=bool(shift and shift.drifted),
        target_shift=TargetChange(shift.label, shift.before, shift.after) if shift else None,
        score_psi=score_psi,
        may_be_unfinished=bool(shift and shift.has_fewer_events and not _fell_from_the_start(table, second)),
    )
    if drifted["drift"]:
        tables["drift_by_bin"] = _by_bin(dataset, second, tables["drift"], kept)
    for frame in tables.values():
        if "since" in frame and dataset.timeline:
            frame["since"] = [dataset.timeline.text(rank) for rank in frame["since"]]
    return summary, tables


def _of_target(table: Table, second: SecondTable | None) -> TargetShift | None:
    if table.target is None or (second and second.table.target is None):
        return None
    pair = Pair.of(table, second.table) if second else _parted_at(table, _time_after(table, 1 - LATEST_SHARE))
    return target_shift(pair)


def _fell_from_the_start(table: Table, second: SecondTable | None) -> bool:
    if table.time is None or not table.has_dates:
        return False
    early = (
        table if second else table.take(np.flatnonzero(table.time < _time_after(table, 1 - 2 * LATEST_SHARE)))
    )
    return early.has_dates and target_shift(_parted_at(early, _time_after(early, 0.5))).has_fewer_events


def _by_bin(
    dataset: Dataset, second: SecondTable | None, drift: pd.DataFrame, kept: Sequence[str]
) -> pd.DataFrame:
    """The kept columns first, and then the most shifted."""
    drifted = drift[drift["drifted"]].assign(kept=lambda rows: rows["feature"].isin(kept))
    parts = []
    for row in drifted.sort_values(["kept", "psi"], ascending=False).head(MOST_PLOTTED).itertuples():
        if second is None:
            pair = _parted_at(dataset.table, row.since if row.shifted else _time_after(dataset.table, 0.5))
        else:
            later = second.table.every_row if row.shifted else None
            pair = Pair.of(dataset.table, later or second.table)
        parts.append(shares_by_bin(pair, row.feature, dataset.schema.levels(row.feature)))
    return pd.concat(parts, ignore_index=True)


def _time_after(table: Table, share: float) -> float:
    """The time after this share of the rows. At least one date lies on each side."""
    assert table.time is not None
    return float(max(np.quantile(table.time, share), table.time.min() + 1))


def _parted_at(table: Table, time: float) -> Pair:
    assert table.time is not None
    return Pair.of(*(table.take(np.flatnonzero(side)) for side in (table.time < time, table.time >= time)))


def drift_of_scores(
    assessment: Assessment, inputs: Inputs, scorer: Scorer, trees: int | None
) -> float | None:
    """The PSI of one model's scores, from rows of the first table that it never saw to all those of the second."""
    if inputs.second is None:
        return None
    first = inputs.dataset.table.with_features(assessment.selection.selected_features)
    fold = scorer.folds_of(first)[-1]
    trees = assessment.trees[0] if assessment.trees else trees or scorer.tree_counts([first])[0]
    saved = scorer.model(first.take(fold.train), trees, "Scoring both tables")
    model = restored(saved, first.y, len(first.features), threads=1, learner=scorer.engine.learner)
    before, after = first.take(fold.test), inputs.second.table.every_row or inputs.second.table

    def scores(rows: Table) -> Array:
        return model.predict(design_of(rows.with_features(first.features)))

    return score_psi(scores(before), scores(after), before.weight, after.weight)
