"""The stage that gathers what the others found into all that a `Run` holds."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import pandas as pd

from cbsel.analyses.base import AnalysisResult
from cbsel.core.blocks import cost_of
from cbsel.core.result import EXCLUDED, SELECTED, STATUSES, TENTATIVE
from cbsel.core.saved_model import SavedModel
from cbsel.core.table import Table
from cbsel.datasets.dataset import Dataset
from cbsel.job.assessment import Assessment
from cbsel.job.check import failures_of
from cbsel.job.config.parsing import RunConfig
from cbsel.job.describing import column_tables, row_counts, splits
from cbsel.job.drifting import drift_of
from cbsel.job.folding import by_source, derived_table
from cbsel.job.inputs import Inputs
from cbsel.job.job import Job
from cbsel.records.result import Result
from cbsel.selectors.parameters import SHARED_PARAMETERS
from cbsel.selectors.stand_ins import with_stand_ins


@dataclass
class Analysed:
    results: dict[str, AnalysisResult] = field(default_factory=dict)
    protected: dict[str, pd.DataFrame] = field(default_factory=dict)
    model: SavedModel | None = None
    score_psi: float | None = None
    # Whether time ran out, here or earlier.
    partial: bool = False


@dataclass(frozen=True)
class Contents:
    result: Result
    features: pd.DataFrame
    tables: dict[str, pd.DataFrame]
    model: SavedModel | None


def gather(
    job: Job, config: RunConfig, inputs: Inputs, assessment: Assessment, analysed: Analysed
) -> Contents:
    dataset, selection, rows = inputs.dataset, assessment.selection, assessment.rows
    metrics = with_stand_ins(selection, dataset.table)
    features = _features(dataset, by_source(metrics, dataset.table))
    tables = column_tables(dataset, rows.seen, selection.selected_features)
    drift, drift_tables = drift_of(dataset, inputs.second, selection.selected_features, analysed.score_psi)
    tables |= drift_tables
    model_inputs = None
    if dataset.table.parts:
        tables["derived"] = derived_table(metrics, dataset.table)
        model_inputs = {SELECTED: selection.selected_features, TENTATIVE: selection.tentative_features}
    if inputs.signs:
        tables["leaks"] = pd.DataFrame(map(asdict, inputs.signs)).rename(columns={"kind": "sign"})
    tables |= selection.tables | assessment.tables | analysed.protected
    plots = list(selection.plots)
    for found in analysed.results.values():
        tables |= found.tables
        plots += found.plots
    settings = {
        key: value for key, value in selection.config.items() if key not in (*SHARED_PARAMETERS, "tuning")
    }
    check = job.check and drift and replace(job.check, failures=failures_of(assessment.summary, drift))
    result = Result(
        status="partial" if analysed.partial else "complete",
        **_lists(features),
        model_inputs=model_inputs,
        dataset=inputs.summary | _cost(dataset.table, selection.selected_features),
        selector={"name": config.values["selector"]["name"], **settings},
        method=selection.description,
        evaluation=assessment.summary,
        splits=splits(dataset, inputs.second, None if rows.second else rows.holdout),
        row_counts=row_counts(inputs.summary["name"], dataset, inputs.second),
        model=_model(analysed.model, assessment, dataset.table) if analysed.model else None,
        suspects=[sign.feature for sign in inputs.signs if sign.kind != "giveaway"],
        drift=drift,
        check=asdict(check) if check else None,
        tuning=selection.config.get("tuning"),
        analyses={name: {"text": found.text, **found.summary} for name, found in analysed.results.items()},
        tables=list(tables),
        plots=plots,
        provenance=job.provenance(),
    )
    return Contents(result, features, tables, analysed.model)


def _features(dataset: Dataset, metrics: pd.DataFrame) -> pd.DataFrame:
    names = pd.Index(list(dataset.kinds), name="feature", dtype=object)
    # Nullable types keep counts whole beside the excluded features' blanks.
    counts = dict.fromkeys(metrics.select_dtypes("integer"), "Int64")
    frame = metrics.astype(counts).set_index("feature").reindex(names)
    frame.loc[list(dataset.excluded), "status"] = EXCLUDED
    frame.loc[list(dataset.excluded), "reason"] = list(dataset.excluded.values())
    is_left_bare = frame["status"].isna()
    frame.loc[is_left_bare, ["status", "reason"]] = (
        EXCLUDED,
        "It offered only a gap to another date, which cannot be used.",
    )
    frame.insert(2, "kind", list(dataset.kinds.values()))
    return frame.reset_index()


def _model(model: SavedModel, assessment: Assessment, table: Table) -> dict[str, Any]:
    return {"learner": model.recipe["learner"], "trees": assessment.trees[0], "rows": len(table)}


def _cost(table: Table, selected: Sequence[str]) -> dict[str, Any]:
    costs = {"selected": cost_of(table, selected), "all": cost_of(table, table.features)}
    return {"cost": costs} if table.costs else {}


def _lists(features: pd.DataFrame) -> dict[str, Any]:
    return {f"{s}_features": features.loc[features["status"] == s, "feature"].tolist() for s in STATUSES}
