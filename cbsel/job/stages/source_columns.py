"""From the parts that the selectors judged back to the user's own dates and texts."""

from collections.abc import Sequence

import pandas as pd

from cbsel.job.stages.inputs import Inputs
from cbsel.records.result import ModelInputs, OpenDate
from cbsel.report.summary import RANK, STRENGTHS
from cbsel.table.selection import REJECTED, SELECTED, STATUSES, TENTATIVE, SelectionResult
from cbsel.table.table import Table


def with_withheld(metrics: pd.DataFrame, inputs: Inputs, open_dates: Sequence[OpenDate]) -> pd.DataFrame:
    """With a row for each part that no selector was offered, but that was set beside the target all the same."""
    dataset, feature_map = inputs.dataset, inputs.dataset.table.feature_map
    if dataset.table.target is None:
        return metrics
    undecided = {name for date in open_dates for name in inputs.trends[date.feature]}
    rows = [
        (name, TENTATIVE, "It predicts the target, but perhaps only as the rows' own clock.")
        if name in undecided
        else (name, REJECTED, "It adds nothing clear.")
        for name in feature_map.withheld()
        if dataset.excluded.keys().isdisjoint(feature_map.sources_of([name]))
    ]
    counts = dict.fromkeys(metrics.select_dtypes("integer"), "Int64")
    added = pd.DataFrame(rows, columns=["feature", "status", "reason"])
    return pd.concat([metrics.astype(counts), added], ignore_index=True) if rows else metrics


def model_inputs(selection: SelectionResult, metrics: pd.DataFrame, table: Table) -> ModelInputs | None:
    """None where they are the user's own columns."""
    if not table.feature_map.parts:
        return None
    return ModelInputs(
        selection.selected_features, metrics.loc[metrics["status"] == TENTATIVE, "feature"].tolist()
    )


def derived_table(metrics: pd.DataFrame, table: Table) -> pd.DataFrame:
    """A row for each part of each source, so two for a gap. `column` is the part's name in the other tables."""
    rows = [
        (source, table.feature_map.described(row.feature, source), row.status, row.feature, row.reason)
        for row in metrics[metrics["feature"].isin(list(table.feature_map.parts))].itertuples()
        for source in table.feature_map.sources_of([row.feature])
    ]
    return pd.DataFrame(rows, columns=["feature", "part", "status", "column", "reason"])


def by_source(metrics: pd.DataFrame, table: Table, open_dates: Sequence[OpenDate] = ()) -> pd.DataFrame:
    """One row for each of the user's columns. A date has the status and the figures of its best part."""
    if not table.feature_map.parts:
        return metrics
    strength = [name for name in STRENGTHS if name in metrics]
    ranked = metrics.sort_values(strength, ascending=False, kind="stable") if strength else metrics
    ranked = ranked.sort_values(RANK, kind="stable") if RANK in ranked else ranked
    ranked = ranked.sort_values("status", key=lambda status: status.map(STATUSES.index), kind="stable")
    ranked = ranked.assign(
        column=ranked["feature"], feature=[table.feature_map.sources_of([name]) for name in ranked["feature"]]
    )
    ranked = ranked.explode("feature", ignore_index=True)
    best = ranked.drop_duplicates("feature").set_index("feature")
    for source, own in ranked[ranked["column"] != ranked["feature"]].groupby("feature"):
        if best.at[source, "column"] != source:
            alike = own.loc[own["status"] == best.at[source, "status"], "column"]
            parts = [table.feature_map.described(name, str(source)) for name in alike]
            best.at[source, "reason"] = _reason(best.at[source, "status"], list(dict.fromkeys(parts)))
    for date in open_dates:
        best.at[date.feature, "reason"] += f" The target moves with it. {date.question}"
    best["stand_in"] = best["stand_in"].map(table.feature_map.owner_of, na_action="ignore")
    best.loc[best["stand_in"] == best.index, ["stand_in", "stand_in_similarity"]] = None
    return best.drop(columns="column").reset_index()


def _reason(status: str, parts: Sequence[str]) -> str:
    last = "or" if status == REJECTED else "and"
    named = f" {last} ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
    if status == SELECTED:
        return f"Kept for its {named}."
    return f"Not needed for its {named}." if status == REJECTED else f"Undecided on its {named}."
