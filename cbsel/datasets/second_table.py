"""A second table, read through the first one's schema so that one model can span both."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from cbsel.core.digests import digest
from cbsel.core.errors import InputError
from cbsel.core.findings import Finding, collecting, unheard, warn
from cbsel.core.roles import TABLE_ROLES, TIME, Role
from cbsel.core.wording import counted, listing
from cbsel.datasets.dataset import Dataset
from cbsel.datasets.dates.parsing import named_format
from cbsel.datasets.dates.timeline import Timeline
from cbsel.datasets.files.notes import without_empty_rows, without_notes
from cbsel.datasets.files.reading import RawTable
from cbsel.datasets.files.totals import without_totals
from cbsel.datasets.filters import filtered
from cbsel.datasets.missing_codes import codes_in
from cbsel.datasets.new_rows import NewRows
from cbsel.datasets.options import DatasetOptions
from cbsel.datasets.parsed import Parsed
from cbsel.datasets.reading import read_cases, read_rows
from cbsel.datasets.rows import (
    FEWEST_ROWS,
    MISSING_TARGET,
    RowCounts,
    is_missing,
)
from cbsel.datasets.schema.levels import Levels
from cbsel.datasets.screening.overlap import RowDigests, row_digests, shared_groups, shared_rows
from cbsel.datasets.screening.sentinels import refuse_sentinel_in_target
from cbsel.datasets.sheet import Sheet
from cbsel.table.copies import with_repeated_rows
from cbsel.table.table import Table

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

    @property
    def feature_digest(self) -> str:
        """The same rows are known by this once their targets have come in."""
        return digest([self.table.column_digest(name) for name in self.table.features])


def read_second_table(
    first: Dataset,
    rows: NewRows,
    needed: Collection[str] | None = None,
    known: Sequence[RowDigests] | None = None,
) -> SecondTable:
    """A feature that it lacks, or that cannot be read, is left out unless it is `needed`. None needs them all.

    `known` stands for the first table's rows, which need not be at hand.
    """
    known = known or row_digests(first.table, first.schema, needed or ())
    with collecting() as findings, rows.named_in_messages():
        options = rows.options_for_cases(first.options)
        raw = rows.open(options, expected=[*filter(None, [options.target]), *first.schema.columns])
        shares_file = raw is first.later
        file_rows = len(raw.frame)
        if not shares_file:
            raw, _ = without_notes(without_empty_rows(raw), options.na_values)
        faults = _Faults(first, needed)
        sheet = _sheet(filtered(raw, options), first, options, faults)
        schema = first.schema if _is_labelled(sheet, first) else replace(first.schema, target=None)
        sheet = replace(sheet, roles=_roles_at_hand(first.options, raw, is_labelled=bool(schema.target)))
        read = read_rows(sheet, schema, first.options.key_of_objective, faults.leave_out)
        faults.report(read.table)

        rows_above = 0 if shares_file else first.file_rows
        table = _below_first(read.table, sheet, first, rows_above)
        refuse_sentinel_in_target(table, first.options)
        _warn_of_revived_columns(sheet.raw, first)
        table, shared = _without_shared_rows(
            with_repeated_rows(table, first.options.repeated_rows), first, known
        )
        if read.labels is not None and is_missing(read.labels).any():
            with unheard():
                every_row = _below_first(_every_row(read.table, sheet, first), sheet, first, rows_above)
                every_row = with_repeated_rows(every_row, first.options.repeated_rows)
                table = replace(table, every_row=_without_shared_rows(every_row, first, known)[0])
    return SecondTable(
        name=rows.name,
        table=table,
        row_counts=RowCounts.of(table, file_rows, len(raw.frame) - len(sheet.raw.frame), read.labels, raw),
        shares_file=shares_file,
        timeline=read.timeline,
        lacking=[name for name in schema.columns if name not in table.feature_map.sources_of(table.columns)],
        shared_rows=shared,
        shared_groups=shared_groups(first.table, table, rows.name),
        is_earlier=_is_earlier(read.timeline, first.timeline, rows.name),
        findings=findings,
    )


class _Faults:
    """The columns that are absent or cannot be read. Only those that nothing needs may be."""

    def __init__(self, first: Dataset, needed: Collection[str] | None) -> None:
        self._can_drop = needed is None
        self._spare: set[str] = set()
        self._found: dict[str, str] = {}
        if needed is not None:
            in_roles = [first.options.target, *first.options.role_columns().values()]
            self._spare = set(first.schema.columns) - {*first.schema.only(needed).columns, *in_roles}

    def note_absent(self, names: Sequence[str]) -> None:
        if absent := [name for name in names if name not in self._spare]:
            subject = (
                f"The column {absent[0]!r} is" if len(absent) == 1 else f"{listing(absent, MOST_NAMED)} are"
            )
            remedy = (
                "Mend that, or list such columns in dataset.drop"
                if self._can_drop
                else "The list needs it: mend that"
            )
            raise InputError(f"{subject} not there. {remedy}.")
        self._found |= {name: f"{name!r} is not there." for name in names}

    def leave_out(self, name: str, fault: InputError) -> None:
        if name not in self._spare:
            raise fault
        self._found[name] = str(fault)

    def report(self, table: Table) -> None:
        if not table.columns:
            raise InputError("None of the first table's features is there. Check the file and its header.")
        if self._found:
            left_out = listing(self._found, MOST_NAMED)
            evidence = f"Left out of the drift table and of the model with all features: {left_out}."
            warn("absent_columns", evidence, next(iter(self._found.values())), features=self._found)


def _sheet(raw: RawTable, first: Dataset, options: DatasetOptions, faults: _Faults) -> Sheet:
    """The cells of the features, the target and the roles. Which roles count depends on the target."""
    if len(raw.frame) < (1 if first.options.count else FEWEST_ROWS):
        raise InputError(f"The table has {counted(len(raw.frame), 'row')}. It needs at least {FEWEST_ROWS}.")
    schema, roles = first.schema, first.options.role_columns()
    faults.note_absent([name for name in schema.columns if name not in raw.frame])
    labels = {roles[role]: levels for role, levels in first.labels.items() if roles[role] in raw.frame}
    wanted = {*schema.columns, *({first.options.target, *roles.values()} - labels.keys())}
    parsed = schema.read(raw, [name for name in raw.frame if name in wanted], options, faults.leave_out)
    if not parsed:
        raise InputError("None of the first table's features is there. Check the file and its header.")
    # Labels are matched as they were stored, since a number would lose the digits of a long one.
    for name, levels in labels.items():
        parsed.setdefault(name, levels.read(name, raw.frame[name], codes_in(name, options.na_values)))
    time = roles.get(TIME, "")
    if time in parsed.keys() - set(schema.columns) and named_format(time, replace(options, time=time)):
        parsed[time] = Parsed(raw.frame[time], "date")
    return Sheet(raw, without_totals(parsed), options, roles={})


def _is_labelled(sheet: Sheet, first: Dataset) -> bool:
    """Whether enough rows are. The outcomes of young rows come in slowly, and all rows show drift."""
    rule = first.schema.target
    if rule is None or rule.name not in sheet.parsed:
        return False
    target = first.schema.with_events_read(sheet.parsed)[rule.name]
    labelled = int(rule.labels(target).values.notna().sum())
    if rule.grouping:
        rule.grouping.require_its_spelling(target.values)
    if labelled >= (1 if first.options.count else FEWEST_ROWS):
        return True
    if not is_missing(target.values).all():
        others = rule.grouping.why_unlabelled(target.values) if rule.grouping else MISSING_TARGET
        warn(
            "no_target",
            f"With {counted(labelled, 'labelled row')}, it can give no verdict. The rest have {others}.",
        )
    return False


def _every_row(labelled: Table, sheet: Sheet, first: Dataset) -> Table:
    """The unlabelled rows too, but for any that lack a role's value, as they may until their outcome is in."""
    sheet = replace(sheet, roles=_roles_at_hand(first.options, sheet.raw, is_labelled=False))
    lacks_a_value = np.zeros(len(sheet.row_numbers), dtype=bool)
    for cells in sheet.in_roles().values():
        lacks_a_value |= is_missing(cells)
    whole = np.flatnonzero(~lacks_a_value)
    cases = read_cases(sheet.take(whole), replace(first.schema, target=None)).table
    roles: dict[str, Any] = {role.name: getattr(cases, role.name) for role in TABLE_ROLES}
    return replace(labelled, rows=whole[cases.rows], target=None, _column_digests={}, **roles)


def _below_first(table: Table, sheet: Sheet, first: Dataset, rows_above: int) -> Table:
    """Its columns hold the first table's cells and then its own. `rows_above` is added to the numbers of its rows."""
    assert first.table.file_rows is not None and table.file_rows is not None
    stacked = {
        name: replace(column, values=np.append(first.table.columns[name].values, column.values))
        for name, column in table.columns.items()
    }
    # A group that both tables hold has one code.
    shared_codes: dict[str, Any] = {
        role.name: levels.codes(_as_labels(sheet, role, levels).iloc[table.rows])
        for role, levels in first.labels.items()
        if role in sheet.roles
    }
    return replace(
        table,
        columns=stacked,
        rows=table.rows + len(first.table.file_rows),
        file_rows=np.append(first.table.file_rows, table.file_rows + rows_above),
        split=first.table.split,
        _column_digests={},
        **shared_codes,
    )


def _as_labels(sheet: Sheet, role: Role, levels: Levels) -> pd.Series:
    """Its column may be a feature too, which has a rule of its own."""
    name = sheet.roles[role]
    return levels.read(name, sheet.stored(name), codes_in(name, sheet.options.na_values)).values


def _without_shared_rows(table: Table, first: Dataset, known: Sequence[RowDigests]) -> tuple[Table, int]:
    """And their count. If nothing else is left, they stay for the drift, but lose their target."""
    is_shared = shared_rows(known, table, first.schema)
    count = int(is_shared.sum())
    if len(table) - count < FEWEST_ROWS:
        warn(
            "shared_rows",
            f"The first table holds {count:,} of its {len(table):,} rows, so it can give no verdict.",
        )
        return table.with_target(None), count
    if count:
        warn("shared_rows", f"Left out {counted(count, 'row')} that the first table holds too.")
    return table.take(np.flatnonzero(~is_shared)), count


def _warn_of_revived_columns(raw: RawTable, first: Dataset) -> None:
    values_then = {
        name: int(why.startswith("Constant"))
        for name, why in first.excluded.items()
        if why.startswith(("Constant", "Empty"))
    }
    revived = [
        name for name, count in values_then.items() if name in raw.frame and raw.frame[name].nunique() > count
    ]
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
