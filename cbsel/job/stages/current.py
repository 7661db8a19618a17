"""The stages around a list that is in use: the rows that chose it, and what became of it."""

from dataclasses import replace

import msgspec
import numpy as np
import pandas as pd

from cbsel.core.errors import InputError
from cbsel.core.findings import warn
from cbsel.core.wording import counted, listing
from cbsel.datasets.dataset import Dataset
from cbsel.datasets.screening.overlap import shared_rows
from cbsel.job.stages.assessment import Assessment
from cbsel.job.stages.inputs import Inputs
from cbsel.judging.comparison import FEWEST_ROWS
from cbsel.records.evaluation import Evaluation
from cbsel.records.reference import read_reference
from cbsel.selectors.contract import Method
from cbsel.selectors.smallest.current import Current
from cbsel.selectors.smallest.selector import SmallestMethod
from cbsel.table.selection import SelectionResult


def current_of(selector: Method) -> Current | None:
    given = [
        part.current
        for part in selector.walk()
        if isinstance(part, SmallestMethod) and part.current is not None
    ]
    return Current.of(given[-1]) if given else None


def with_rows_seen_before(inputs: Inputs, current: Current | None) -> Inputs:
    """Those that chose the current list would flatter it, so they train but do not test."""
    dataset, table = inputs.dataset, inputs.dataset.table
    if current is None:
        return inputs
    if current.columns and dataset.kinds.keys().isdisjoint(current.columns):
        raise InputError(
            f"The table has none of the columns of selector.current, such as {listing(current.columns, 3)}."
        )
    if current.run is None:
        return inputs
    if (reference := read_reference(current.run)) is None:
        evidence = (
            "The current run saved no digests of its rows, so any that this table holds too flatter its list."
        )
        warn("shared_rows", evidence, "Replay that run and name the replay, or give only new rows.")
        return inputs
    was_seen = shared_rows(reference.rows, table, dataset.schema)
    if not was_seen.any():
        return inputs
    if len(table) - was_seen.sum() < FEWEST_ROWS:
        return replace(inputs, has_no_new_rows=True)
    warn(
        "shared_rows",
        f"The current run saw {counted(int(was_seen.sum()), 'row')} of this table, so only the others test.",
    )
    by_file_row = np.isin(np.arange(table.rows.max() + 1), table.rows[was_seen])
    return replace(inputs, dataset=replace(dataset, table=replace(table, was_seen=by_file_row)))


def without_new_rows(assessment: Assessment, evaluation: Evaluation) -> Evaluation:
    """Such rows can still show that a change is needed, or that the list is worse."""
    verdict = evaluation.verdict
    if verdict.outcome not in ("as_good", "better") or assessment.rows.second:
        return evaluation
    text = "No verdict: these are the rows that chose the current list, so they flatter it."
    verdict = msgspec.structs.replace(verdict, outcome="unclear", text=text, cause="no_new_rows")
    return msgspec.structs.replace(evaluation, verdict=verdict)


def changes_table(current: Current, selection: SelectionResult, dataset: Dataset) -> pd.DataFrame:
    """A row for each of the user's columns that joined or left."""
    table = dataset.table
    kept = table.feature_map.sources_of(selection.selected_features)
    metrics = selection.metrics.reindex(columns=["feature", "reason", "gain"]).sort_values(
        "gain", kind="stable"
    )
    by_column = metrics.assign(feature=[table.feature_map.sources_of([name]) for name in metrics["feature"]])
    said = by_column.explode("feature").drop_duplicates("feature").set_index("feature")
    changes = [(name, "added") for name in kept if name not in current.columns]
    changes += [(name, "removed") for name in current.columns if name not in kept]
    frame = pd.DataFrame(changes, columns=["feature", "change"], dtype=object).join(said, on="feature")
    lost = {name: f"It is excluded. {reason}" for name, reason in dataset.excluded.items()}
    lost |= dict.fromkeys(table.covariates, "It is now a covariate.")
    reasons = [
        why if isinstance(why, str) else lost.get(name, "It is not among this table's features.")
        for name, why in zip(frame["feature"], frame["reason"], strict=True)
    ]
    return frame.assign(reason=reasons)[["feature", "change", "gain", "reason"]]
