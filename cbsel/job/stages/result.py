"""The stage that gathers what the others found into all that a `Run` holds."""

from collections.abc import Sequence
from dataclasses import asdict

import msgspec
import pandas as pd

from cbsel.datasets.dataset import Dataset
from cbsel.engine.engine import FitCounts
from cbsel.job.config.parsing import RunConfig
from cbsel.job.job import Job
from cbsel.job.stages.analysis import Analysed
from cbsel.job.stages.assessment import Assessment
from cbsel.job.stages.current import changes_table, current_of
from cbsel.job.stages.drift import drift_of
from cbsel.job.stages.inputs import Inputs
from cbsel.job.stages.profile import column_tables, row_counts, splits
from cbsel.job.stages.reference import reference_of
from cbsel.job.stages.saved_model import model_of
from cbsel.job.stages.source_columns import by_source, derived_table, model_inputs, with_withheld
from cbsel.leaks.facet import has_rows_to_audit
from cbsel.records.contents import Contents
from cbsel.records.data import Costs
from cbsel.records.result import Changes, Result
from cbsel.selectors.parameters import SHARED_PARAMETERS
from cbsel.selectors.stand_ins import with_stand_ins
from cbsel.table.blocks import cost_of
from cbsel.table.selection import EXCLUDED, REJECTED, SELECTED, STATUSES, TENTATIVE, Description
from cbsel.table.table import Table


def gather(
    job: Job, config: RunConfig, inputs: Inputs, assessment: Assessment, analysed: Analysed, counts: FitCounts
) -> Contents:
    dataset, selection, rows = inputs.dataset, assessment.selection, assessment.rows
    metrics = with_withheld(with_stand_ins(selection, dataset.table), inputs, assessment.open_dates)
    features = _features(dataset, by_source(metrics, dataset.table, assessment.open_dates))
    tables = column_tables(dataset, rows.seen, selection.selected_features)
    kept = selection.selected_features
    model = model_of(analysed.model, dataset, kept, config) if analysed.model else None
    reference = reference_of(dataset, kept, model, assessment.unseen_skill)
    drifted = drift_of(dataset, inputs.second, kept, reference, model)
    tables |= drifted.tables if drifted else {}
    if for_model := model_inputs(selection, metrics, dataset.table):
        tables["derived"] = derived_table(metrics, dataset.table)
    if (current := current_of(config.selector)) and not analysed.partial:
        tables["changes"] = changes_table(current, selection, dataset)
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
    having = {status: features.loc[features["status"] == status, "feature"].tolist() for status in STATUSES}
    result = Result(
        status="partial" if analysed.partial else "complete",
        selected_features=having[SELECTED],
        tentative_features=having[TENTATIVE],
        rejected_features=having[REJECTED],
        excluded_features=having[EXCLUDED],
        model_inputs=for_model,
        dataset=msgspec.structs.replace(
            inputs.summary, cost=_cost(dataset.table, selection.selected_features)
        ),
        selector={"name": config.values["selector"]["name"], **settings},
        method=selection.description or Description(),
        evaluation=assessment.evaluation,
        splits=splits(dataset, inputs.second, rows),
        row_counts=row_counts(inputs.summary.name, dataset, inputs.second),
        working_rows=inputs.working_rows,
        model=analysed.summary,
        audited_rows=len(inputs.rows.seen) if has_rows_to_audit(inputs.rows.seen) else None,
        suspects=[sign.feature for sign in inputs.signs if sign.kind != "giveaway"],
        open_dates=list(assessment.open_dates),
        drift=drifted.summary if drifted else None,
        changes=_changes(tables["changes"]) if current and not analysed.partial else None,
        tuning=selection.config.get("tuning"),
        analyses={name: {"text": found.text, **found.summary} for name, found in analysed.results.items()},
        tables=list(tables),
        plots=plots,
        fits=counts.fits,
        provenance=job.provenance(),
    )
    return Contents(result, config.values, dataset.schema, features, tables, analysed.model, reference)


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


def _changes(frame: pd.DataFrame) -> Changes:
    return Changes(
        *(frame.loc[frame["change"] == change, "feature"].tolist() for change in ("added", "removed"))
    )


def _cost(table: Table, selected: Sequence[str]) -> Costs | None:
    return Costs(cost_of(table, selected), cost_of(table, table.features)) if table.costs else None
