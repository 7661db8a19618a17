"""A run's account of drift: in the features, in the target and in the model's scores."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from cbsel.core.table import Table
from cbsel.datasets.dataset import Dataset
from cbsel.datasets.second_table import SecondTable
from cbsel.stats.drift import Pair, drift_between, drift_over_time, shares_by_bin
from cbsel.stats.outcome_drift import target_shift

MOST_PLOTTED = 24
# With a time alone, the target of this last share of the rows is set beside that of the others.
LATEST_SHARE = 0.2


def drift_of(
    dataset: Dataset, second: SecondTable | None, kept: Sequence[str], score_psi: float | None
) -> tuple[dict[str, Any] | None, dict[str, pd.DataFrame]]:
    """The `drift` object of result.json, and the tables."""
    # The model needs its covariates as it needs the kept features.
    table = dataset.table.with_features([*dataset.table.features, *dataset.table.covariates])
    kept, tables = [*kept, *table.covariates], {}
    if second:
        tables["drift"] = drift_between(table, second.table)
    if table.has_dates and dataset.timeline:
        tables["drift_over_time" if second else "drift"] = drift_over_time(table)
    if not tables:
        return None, {}
    drifted = {name: frame.loc[frame["drifted"], "feature"].tolist() for name, frame in tables.items()}
    summary = {
        "features": table.sources_of(drifted["drift"]),
        "kept": table.sources_of(name for name in drifted["drift"] if name in kept),
        "kept_over_time": table.sources_of(
            name for name in drifted.get("drift_over_time", ()) if name in kept
        ),
        **_of_target(table, second),
        "score_psi": score_psi,
    }
    if drifted["drift"]:
        tables["drift_by_bin"] = _by_bin(dataset, second, tables["drift"], kept)
    for frame in tables.values():
        if "since" in frame and dataset.timeline:
            frame["since"] = [dataset.timeline.text(rank) for rank in frame["since"]]
    return summary, tables


def _of_target(table: Table, second: SecondTable | None) -> dict[str, Any]:
    if table.target is None or (second and second.table.target is None):
        return {"target": False, "target_shift": None}
    pair = Pair.of(table, second.table) if second else _parted_at(table, _time_after(table, 1 - LATEST_SHARE))
    shift = asdict(target_shift(pair))
    return {"target": shift.pop("drifted"), "target_shift": shift}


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
