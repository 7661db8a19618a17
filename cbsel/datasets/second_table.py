"""A second table, read through the first one's schema so that one model can span both."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cbsel.core.copies import with_repeated_rows
from cbsel.core.digests import digest
from cbsel.core.errors import InputError
from cbsel.core.findings import Finding, collecting, unheard, warn
from cbsel.core.roles import TIME, Role
from cbsel.core.table import Column, Table
from cbsel.core.wording import counted, listing
from cbsel.datasets.dataset import Dataset
from cbsel.datasets.dates import Timeline, parse_later_dates, times_in_order
from cbsel.datasets.files.reading import RawTable
from cbsel.datasets.filters import filtered
from cbsel.datasets.loading import row_numbers
from cbsel.datasets.missing_codes import codes_in
from cbsel.datasets.new_rows import NewRows
from cbsel.datasets.options import DatasetOptions
from cbsel.datasets.rows import (
    FEWEST_ROWS,
    MISSING_TARGET,
    RowCounts,
    is_missing,
    require_enough,
    table_of_rows,
    usable_rows,
)
from cbsel.datasets.schema.cells import Parsed
from cbsel.datasets.screening.exclusions import CONSTANT, EMPTY
from cbsel.datasets.screening.notes import without_empty_rows, without_notes
from cbsel.datasets.screening.overlap import shared_groups, shared_rows
from cbsel.datasets.screening.sentinels import refuse_sentinel_in_target
from cbsel.datasets.screening.totals import without_totals
from cbsel.metrics.objectives import check_target, objective_of

MOST_NAMED = 20


@dataclass(frozen=True)
class SecondTable:
    name: str
    # Each column holds the first table's cells and then this table's. `table.rows` points at the latter.
    table: Table
    row_counts: RowCounts
    # Whether `dataset.test_from` cut it from the first table's file.
    shares_file: bool
    timeline: Timeline | None
    # The first table's features that this one does not have in a usable form.
    lacking: list[str]
    shared_rows: int
    shared_groups: int
    # Whether it ends before the first table begins.
    is_earlier: bool
    findings: list[Finding]

    def summary(self) -> dict[str, Any]:
        table = self.table
        return {
            "name": self.name,
            "rows": len(table),
            "shared_rows": self.shared_rows,
            "shared_groups": self.shared_groups,
            "digest": digest(table.digest, table.features),
            # The same rows are known by this once their targets have come in.
            "feature_digest": digest([table.column_digest(name) for name in table.features]),
        }


def read_second_table(first: Dataset, rows: NewRows, needed: Collection[str] | None = None) -> SecondTable:
    """A feature that it lacks, or that cannot be read, is left out unless it is `needed`. None needs them all."""
    with collecting() as findings, rows.named_in_messages():
        options = rows.options(first.options)
        raw = rows.open(options, expected=[*filter(None, [options.target]), *first.schema.columns])
        shares_file = raw is first.later
        file_rows = len(raw.frame)
        if not shares_file:
            raw, _ = without_notes(without_empty_rows(raw), options.na_values)
        raw, filtered_out = filtered(raw, first.options.rows)
        parsed, columns = _read_columns(raw, first, options, needed)
        labels = _labels(parsed, first)
        table, timeline = _rows_and_roles(raw, parsed, labels, first, options)
        rows_above = 0 if shares_file else first.file_rows
        table = _below_first(table, columns, first, rows_above)
        refuse_sentinel_in_target(table, first.options)
        _warn_of_revived_columns(raw, first)
        table, shared = _without_shared_rows(with_repeated_rows(table, first.options.repeated_rows), first)
        if labels and is_missing(labels.values).any():
            with unheard():
                every_row = _below_first(_every_row(raw, parsed, first, options), columns, first, rows_above)
                every_row, _ = _without_shared_rows(
                    with_repeated_rows(every_row, first.options.repeated_rows), first
                )
            table = replace(table, every_row=every_row)
    return SecondTable(
        name=rows.name,
        table=table,
        row_counts=RowCounts.of(table, file_rows, filtered_out, labels and labels.values),
        shares_file=shares_file,
        timeline=timeline,
        lacking=[name for name in first.schema.columns if name not in table.sources_of(columns)],
        shared_rows=shared,
        shared_groups=shared_groups(first.table, table, rows.name),
        is_earlier=_is_earlier(timeline, first.timeline, rows.name),
        findings=findings,
    )


def _read_columns(
    raw: RawTable, first: Dataset, options: DatasetOptions, needed: Collection[str] | None
) -> tuple[dict[str, Parsed], dict[str, Column]]:
    """The cells of the features, the target and the roles; and the features in the first table's codes."""
    if len(raw.frame) < (1 if first.options.count else FEWEST_ROWS):
        raise InputError(f"The table has {counted(len(raw.frame), 'row')}. It needs at least {FEWEST_ROWS}.")
    schema = first.schema
    in_roles = [first.options.target, *first.options.role_columns().values()]
    spare = set()
    if needed is not None:
        spare = set(schema.columns) - {*first.table.sources_of(needed), *in_roles, *schema.covariates}
    faults = {name: f"{name!r} is not there." for name in schema.columns if name not in raw.frame}
    _require_present([name for name in faults if name not in spare], can_drop=needed is None)

    def leave_out(name: str, fault: InputError) -> None:
        if name not in spare:
            raise fault
        faults[name] = str(fault)

    # Labels are matched as they were stored, since a number would lose the digits of a long one.
    labels = {name for role, name in first.options.role_columns().items() if role.kind == "label"}
    wanted = {*schema.columns, *(set(in_roles) - labels)}
    names = [name for name in raw.frame if name in wanted]
    parsed = without_totals(schema.read(raw, names, options, leave_out))
    if schema.events and {schema.events.name, first.options.target} <= parsed.keys():
        schema.events.read_into(parsed, str(first.options.target))
    columns = schema.encode(parsed, leave_out)
    if not columns:
        raise InputError("None of the first table's features is there. Check the file and its header.")
    if faults:
        left_out = listing(faults, MOST_NAMED)
        evidence = f"Left out of the drift table and of the model with all features: {left_out}."
        warn("absent_columns", evidence, next(iter(faults.values())), features=faults)
    return parsed, columns


def _require_present(absent: list[str], can_drop: bool) -> None:
    if absent:
        subject = f"The column {absent[0]!r} is" if len(absent) == 1 else f"{listing(absent, MOST_NAMED)} are"
        remedy = (
            "Mend that, or list such columns in dataset.drop" if can_drop else "The list needs it: mend that"
        )
        raise InputError(f"{subject} not there. {remedy}.")


def _labels(parsed: Mapping[str, Parsed], first: Dataset) -> Parsed | None:
    """None unless enough rows have one. The outcomes of young rows come in slowly, and all rows show drift."""
    rule = first.schema.target
    if rule is None or rule.name not in parsed:
        return None
    labels = rule.labels(parsed[rule.name])
    cells, labelled = parsed[rule.name].values, int(labels.values.notna().sum())
    if rule.grouping:
        rule.grouping.require_its_spelling(cells)
    if labelled >= (1 if first.options.count else FEWEST_ROWS):
        return labels
    if not is_missing(cells).all():
        others = rule.grouping.why_unlabelled(cells) if rule.grouping else MISSING_TARGET
        warn(
            "no_target",
            f"With {counted(labelled, 'labelled row')}, it can give no verdict. The rest have {others}.",
        )
    return None


def _rows_and_roles(
    raw: RawTable,
    parsed: Mapping[str, Parsed],
    labels: Parsed | None,
    first: Dataset,
    options: DatasetOptions,
) -> tuple[Table, Timeline | None]:
    """A table with no features yet."""
    rule, data_rows = first.schema.target, row_numbers(parsed)
    cells = {}
    for role, name in _roles_at_hand(first.options, raw, is_labelled=labels is not None).items():
        if role.kind == "label":
            stored = raw.frame.loc[data_rows, name]
            cells[role] = (
                first.labels[role].read(name, stored, codes_in(name, options.na_values)).values.rename(name)
            )
        else:
            cells[role] = parsed[name].values.rename(name)
    unlabelled = MISSING_TARGET
    if rule and rule.grouping and labels:
        unlabelled = rule.grouping.why_unlabelled(parsed[rule.name].values)
    rows = usable_rows(len(data_rows), labels and labels.values, cells, unlabelled)
    require_enough(rows)

    used = {role: column.iloc[rows] for role, column in cells.items()}
    timeline = None
    if TIME in used:
        name = used[TIME].name
        stored = raw.frame.loc[data_rows[rows], name]
        if options.time_format or first.schema.time_format:
            times, date_format = parse_later_dates(stored, name, options, first.schema.time_format)
        else:
            times, date_format = times_in_order(used[TIME], parsed[name].kind == "numeric", name, None)
        timeline = Timeline.of(stored, times, date_format)
        used[TIME] = times.rename(name)
    target = rule.encode(labels.take(rows)) if rule and labels else None
    # A group that both tables hold has one code.
    shared_codes: dict[str, Any] = {
        role.name: levels.codes(used[role]) for role, levels in first.labels.items() if role in used
    }
    table = replace(table_of_rows(rows, target, used), file_rows=data_rows.to_numpy(), **shared_codes)
    if target:
        check_target(table, objective_of(target), first.options.key_of_objective)
    return table, timeline


def _every_row(raw: RawTable, parsed: Mapping[str, Parsed], first: Dataset, options: DatasetOptions) -> Table:
    """The unlabelled rows too, but for any that lack a role's value, as they may until their outcome is in."""
    lacks_a_value = np.zeros(len(row_numbers(parsed)), dtype=bool)
    for name in _roles_at_hand(first.options, raw, is_labelled=False).values():
        cells = parsed[name].values if name in parsed else raw.frame.loc[row_numbers(parsed), name]
        lacks_a_value |= is_missing(cells)
    whole = np.flatnonzero(~lacks_a_value)
    table, _ = _rows_and_roles(
        raw, {name: column.take(whole) for name, column in parsed.items()}, None, first, options
    )
    return replace(table, rows=whole[table.rows], file_rows=row_numbers(parsed).to_numpy())


def _without_shared_rows(table: Table, first: Dataset) -> tuple[Table, int]:
    """And their count. If nothing else is left, they stay for the drift, but lose their target."""
    is_shared = shared_rows(first.table, table)
    count = int(is_shared.sum())
    if len(table) - count < FEWEST_ROWS:
        warn(
            "shared_rows",
            f"The first table holds {count:,} of its {len(table):,} rows, so it can give no verdict.",
        )
        return replace(table, target=None, exposure=None, event=None), count
    if count:
        warn("shared_rows", f"Left out {counted(count, 'row')} that the first table holds too.")
    return table.take(np.flatnonzero(~is_shared)), count


def _warn_of_revived_columns(raw: RawTable, first: Dataset) -> None:
    constant = [
        name for name, why in first.excluded.items() if why in (CONSTANT, EMPTY) and name in raw.frame
    ]
    revived = [name for name in constant if raw.frame[name].nunique() > (first.excluded[name] == CONSTANT)]
    if revived:
        evidence = f"Constant or empty in the first table, but not here: {listing(revived, MOST_NAMED)}."
        warn(
            "revived_columns", evidence, "No model uses them until you select on such rows.", features=revived
        )


def _roles_at_hand(first: DatasetOptions, raw: RawTable, is_labelled: bool) -> dict[Role, str]:
    at_hand = {}
    for role, name in first.role_columns().items():
        if role.kind == "plan" or (role.kind == "outcome" and not is_labelled):
            continue
        if name in raw.frame:
            at_hand[role] = name
        elif is_labelled and role.kind in ("amount", "outcome"):
            raise InputError(f"The {role.name} {name!r} is not a column, and the scores need it. Add it.")
        elif not role.needs_target:
            evidence = f"The {role.name} {name!r} is not a column, so no test allows for it"
            warn("absent_columns", f"{evidence} and drift may be overstated.")
    return at_hand


def _below_first(table: Table, columns: Mapping[str, Column], first: Dataset, rows_above: int) -> Table:
    """`rows_above` is added to the numbers of its rows."""
    assert first.table.file_rows is not None and table.file_rows is not None
    stacked = {
        name: replace(column, values=np.append(first.table.columns[name].values, column.values))
        for name, column in columns.items()
    }
    return replace(
        first.schema.table_of(stacked, table),
        rows=table.rows + len(first.table.file_rows),
        file_rows=np.append(first.table.file_rows, table.file_rows + rows_above),
        split=first.table.split,
    )


def _is_earlier(second: Timeline | None, first: Timeline | None, name: str) -> bool:
    if not (first and second and second.ends_before(first)):
        return False
    warn(
        "earlier_rows",
        f"{name} ends on {second.text(-1)}, before the first table begins on {first.text(0)}, so the models learn "
        "from the future and are tested on the past.",
        "Swap the two tables.",
    )
    return True
