"""The stage of a check that reads the run's own table again, if that is at hand and unchanged."""

from dataclasses import replace

import numpy as np

from cbsel.core.errors import InputError
from cbsel.core.findings import unheard, warn
from cbsel.datasets.dataset import Dataset
from cbsel.datasets.loading import dataset_like
from cbsel.datasets.rows import RowCounts
from cbsel.datasets.schema.levels import Levels
from cbsel.job.config.parsing import RunConfig
from cbsel.job.job import CheckJob
from cbsel.job.stages.inputs import first_table
from cbsel.leaks.entities import key_of, labels_by
from cbsel.records.contents import Contents
from cbsel.table.selection import EXCLUDED
from cbsel.table.table import Column, Table


def own_table(job: CheckJob, config: RunConfig) -> Dataset:
    """Without it, a dataset of no rows, which still says how to read others."""
    run = job.run
    lacks = (
        "summary of its rows"
        if run.reference is None
        else "model"
        if run.result.dataset.target and not run.model
        else ""
    )
    needed = f"The run saved no {lacks}, so a check needs its own table, unchanged."
    try:
        with unheard():
            found = dataset_like(run.schema, first_table(job, config))
    except (InputError, OSError) as error:
        if lacks:
            raise InputError(f"{needed} Name it with --data FILE or, in Python, data=. {error}") from None
        return _without_rows(run, config)
    if _is_unchanged(found, run):
        table = with_its_entities(found.table, run).without_columns(_excluded(run))
        schema = run.schema if run.model else found.schema
        return replace(
            found, table=replace(table, split=config.evaluation.split), schema=schema, excluded=_excluded(run)
        )
    if lacks:
        raise InputError(
            f"{needed} That table has changed. Select again, or name a copy of it as it was with --data FILE or, in "
            "Python, data=."
        )
    warn(
        "changed_table",
        "The run's own table has changed, so the saved model is not compared with all features.",
    )
    return _without_rows(run, config)


def _is_unchanged(found: Dataset, run: Contents) -> bool:
    if found.digest == run.result.frozen_list().digest:
        return True
    if run.reference or not run.schema.texts or not run.model:
        return False
    # The digest holds a text's scores, which an earlier release learnt otherwise. All else must agree.
    has_its_target = np.allclose(found.table.y.predicted_rate, run.model.recipe["constant"], rtol=1e-9)
    return has_its_target and (len(found.table), found.schema.features) == (
        run.result.dataset.rows,
        run.schema.features,
    )


def with_its_entities(table: Table, run: Contents) -> Table:
    """As groups, if the run found some, and the table has their columns."""
    columns = next((found.features for found in run.result.findings if found.kind == "repeated_entities"), ())
    key = key_of(table, columns)
    return replace(table, group=labels_by(table, key)) if key else table


def _excluded(run: Contents) -> dict[str, str]:
    rows = run.features[run.features["status"] == EXCLUDED]
    return dict(zip(rows["feature"], rows["reason"], strict=True))


def _without_rows(run: Contents, config: RunConfig) -> Dataset:
    schema, options, none = run.schema, config.dataset, np.empty(0, dtype=np.int32)
    columns = {name: Column(none, categorical=False) for name in (*schema.features, *schema.parts)}
    table = Table(columns, (), none, file_rows=none)
    labels = {role: Levels() for role in options.role_columns() if role.kind == "label"}
    return Dataset(table, schema, options, {}, _excluded(run), RowCounts(0, 0, 0, 0), labels, None, {}, None)
