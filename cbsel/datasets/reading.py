"""`read_rows`: from a table's cells to the rows that models see, by a schema. Every table that trains or tests is."""

from dataclasses import dataclass, replace

import pandas as pd

from cbsel.core.dtypes import Array
from cbsel.core.roles import TIME, WEIGHT
from cbsel.datasets.dates.parsing import Hints, read_dates
from cbsel.datasets.dates.timeline import Timeline, times_in_order
from cbsel.datasets.parsed import Parsed
from cbsel.datasets.rows import MISSING_TARGET, require_enough, role_values, table_of_rows, usable_rows
from cbsel.datasets.schema.grouping import Grouping
from cbsel.datasets.schema.reader import OnFault, stop
from cbsel.datasets.schema.schema import Schema
from cbsel.datasets.sheet import Sheet
from cbsel.table.table import Table


@dataclass(frozen=True)
class Rows:
    table: Table
    timeline: Timeline | None
    # For every row of the sheet, usable or not.
    labels: pd.Series | None


def read_rows(sheet: Sheet, schema: Schema, asked_by: str, on_fault: OnFault = stop) -> Rows:
    """It learns nothing. `asked_by` is the key that chose the objective, which the target has to suit."""
    rows = read_cases(sheet, schema)
    if rows.table.target:
        rows.table.check_target(asked_by)
    return replace(rows, table=schema.encode({**sheet.parsed, **sheet.read}, rows.table, on_fault))


def read_cases(sheet: Sheet, schema: Schema) -> Rows:
    """The usable rows with their target and their roles, and no features yet."""
    sheet = replace(sheet, parsed=schema.with_events_read(sheet.parsed))
    rule = schema.target
    labels, rows = labelled_rows(sheet, rule.name, rule.grouping) if rule else labelled_rows(sheet)
    require_enough(rows)
    cells = {role: column.iloc[rows] for role, column in sheet.in_roles().items()}
    timeline = None
    if TIME in cells:
        cells[TIME], timeline = _times(sheet, rows, schema.time_format)
    roles = role_values({role: own for role, own in cells.items() if rule or not role.needs_target})
    if sheet.raw.weights is not None:
        roles[WEIGHT] = roles.get(WEIGHT, 1) * sheet.raw.weights.loc[sheet.row_numbers[rows]].to_numpy()
    target = rule.response(rule.encode(labels.take(rows)), roles) if rule and labels else None
    table = replace(table_of_rows(rows, target, roles), file_rows=sheet.row_numbers.to_numpy())
    return Rows(table, timeline, labels and labels.values)


def labelled_rows(
    sheet: Sheet, target: str | None = None, grouping: Grouping | None = None
) -> tuple[Parsed | None, Array]:
    """Each row's label, and the positions of the usable rows."""
    labels = sheet.parsed[target] if target else None
    unlabelled = MISSING_TARGET
    if labels and grouping:
        labels, unlabelled = grouping.joined(labels), grouping.why_unlabelled(labels.values)
    return labels, usable_rows(len(sheet.row_numbers), labels and labels.values, sheet.in_roles(), unlabelled)


def _times(sheet: Sheet, rows: Array, learnt_format: str | None) -> tuple[pd.Series, Timeline]:
    name = sheet.roles[TIME]
    if learnt_format:
        cells = sheet.stored(name).iloc[rows]
        dates = read_dates(cells, name, sheet.options, Hints(learnt_format))
        times, date_format = dates.values, dates.date_format
    else:
        cells, is_numeric = sheet.parsed[name].values.iloc[rows], sheet.parsed[name].kind == "numeric"
        times, date_format = times_in_order(cells, is_numeric, name, sheet.options)
    return times.rename(name), Timeline.of(cells, times, date_format)
