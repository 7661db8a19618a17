"""One `dataset` config to one table, and to the schema that reads later rows as this table was read."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from cbsel.core.copies import with_repeated_rows
from cbsel.core.digests import digest
from cbsel.core.encoding import with_objective
from cbsel.core.errors import InputError
from cbsel.core.memory import refusing_when_memory_ends
from cbsel.core.roles import ROLES, TIME, Role
from cbsel.core.table import Column, ObjectiveChoice, Table
from cbsel.core.wording import counted
from cbsel.datasets import demo
from cbsel.datasets.blocks import with_blocks
from cbsel.datasets.dates import Timeline, parse_later_dates, times_in_order
from cbsel.datasets.files import layout
from cbsel.datasets.files.reading import RawTable, read_file, read_frame
from cbsel.datasets.names import with_checked_roles
from cbsel.datasets.options import DatasetOptions
from cbsel.datasets.rows import FEWEST_ROWS, require_enough, require_splittable, table_of_rows, usable_rows
from cbsel.datasets.schema.cells import Parsed
from cbsel.datasets.schema.levels import Levels
from cbsel.datasets.schema.quantities import Numbers
from cbsel.datasets.schema.reader import CellReader
from cbsel.datasets.schema.schema import Rule, Schema, learn_column
from cbsel.datasets.schema.target import TargetRule, learn_target
from cbsel.datasets.screening.exclusions import reason_to_exclude
from cbsel.datasets.screening.totals import without_totals
from cbsel.metrics.objectives import check_target, objective_of


@dataclass
class Dataset:
    table: Table
    schema: Schema
    options: DatasetOptions
    # Every column that has no role, in file order.
    kinds: dict[str, str]
    excluded: dict[str, str]
    file_rows: int
    # The names of the groups. They identify people, so they stay out of the schema, which is saved.
    labels: dict[Role, Levels]
    timeline: Timeline | None
    protected: dict[str, Column]

    def summary(self) -> dict[str, Any]:
        table = self.table
        features = table.in_file_order(table.features)
        categorical = [name for name in features if table.is_categorical(name)]
        return {
            "name": Path(self.options.path).name if self.options.path else self.options.name,
            "rows": len(table),
            "target": self.options.target,
            "task": table.target and table.target.task,
            "objective": self.options.objective,
            "classes": list(table.target.classes) if table.target else [],
            "categorical": categorical,
            "numeric": [name for name in features if not table.is_categorical(name)],
            **{role.name: getattr(self.options, role.name) for role in ROLES},
            "digest": digest(table.digest, table.features),
            # The digest cannot show that levels changed their names.
            "level_digests": {
                name: digest([level.casefold() for level in self.schema.levels(name)])[:8]
                for name in categorical
            },
        }


@refusing_when_memory_ends()
def load_dataset(
    options: DatasetOptions,
    *,
    frame: pd.DataFrame | RawTable | None = None,
    needs_target: bool = True,
    earlier: Schema | None = None,
) -> Dataset:
    """A `frame` takes the place of a file, and is never changed.

    The features of an `earlier` schema are read by it, so they keep their kinds. Their levels are learnt afresh.
    """
    raw, options = _open(options, frame)
    options = with_checked_roles(options, raw.frame, needs_target)
    if len(raw.frame) < FEWEST_ROWS:
        state = (
            f"has only {counted(len(raw.frame), 'row')}" if len(raw.frame) else "is empty below its header"
        )
        raise InputError(f"The table {state}. It needs at least {FEWEST_ROWS} rows.")
    in_roles = {options.target, *options.role_columns().values()}
    candidates = [name for name in raw.frame if name not in in_roles or name in options.keep]
    earlier = earlier or Schema({})
    parsed, decimal = _parse(raw, options, earlier)
    del raw
    parsed = without_totals(parsed)

    table, timeline = _rows_and_roles(parsed, options, earlier)
    features, excluded = _features(candidates, parsed, table, options)
    columns = {name: column for name, (_, column) in features.items()}
    table = replace(table, columns=columns, features=tuple(sorted(columns)), keep=frozenset(options.keep))
    table = with_blocks(table, options, candidates)

    rules = {name: rule for name, (rule, _) in features.items()}
    kinds = {name: parsed[name].kind if name in parsed else "unread" for name in candidates}
    return Dataset(
        table=with_repeated_rows(table, options.repeated_rows),
        schema=_schema(rules, parsed, table, timeline, decimal, options),
        options=options,
        kinds=kinds | {name: column.kind for name, column in columns.items()},
        excluded=excluded,
        file_rows=row_count(parsed),
        labels={
            role: Levels.learn(parsed[name].values.iloc[table.rows])[0]
            for role, name in options.role_columns().items()
            if role.kind == "label"
        },
        timeline=timeline,
        protected={
            name: learn_column(name, parsed[name], options)[1]
            for name in options.protected
            if parsed[name].kind != "unsupported"
        },
    )


def _schema(
    features: Mapping[str, Rule],
    parsed: Mapping[str, Parsed],
    table: Table,
    timeline: Timeline | None,
    decimal: str | None,
    options: DatasetOptions,
) -> Schema:
    target = None
    if options.target:
        target = TargetRule.of(options.target, table.y, parsed[options.target].unit)
    amounts = {
        name: Numbers(unit=parsed[name].unit, words_are_missing=name in options.numeric)
        for role, name in options.role_columns().items()
        if role.kind == "amount"
    }
    time_format = timeline.date_format if timeline else None
    return Schema(features, target, tuple(options.na_values), decimal, time_format, amounts)


def row_count(parsed: Mapping[str, Parsed]) -> int:
    return next((len(column.values) for column in parsed.values()), 0)


def _open(options: DatasetOptions, frame: pd.DataFrame | RawTable | None) -> tuple[RawTable, DatasetOptions]:
    expected = [layout.clean_name(options.target)] if options.target else []
    if isinstance(frame, RawTable):
        return frame, options
    if frame is not None:
        if options.path is not None or options.name != "file":
            raise InputError("Both a frame and a dataset.path or built-in dataset are given. Remove one.")
        return read_frame(frame, options, expected), options
    if options.name == "file":
        if options.path is None:
            raise InputError(
                "No table is given. Set dataset.path=FILE and dataset.target=COLUMN, or dataset=demo."
            )
        return read_file(Path(options.path).expanduser(), options, expected), options
    if options.path is not None:
        raise InputError(
            f"dataset={options.name} is built in and takes no dataset.path. Remove one of the two."
        )
    if options.name == "demo":
        features, target = demo.demo_data()
        features.insert(0, "application_id", [f"A{number:05}" for number in range(len(features))])
    else:
        from sklearn import datasets

        features, target = getattr(datasets, f"load_{options.name}")(return_X_y=True, as_frame=True)
    whole = features.join(target)
    raw = RawTable(layout.with_names(whole, list(whole)))
    return raw, replace(options, target=options.target or target.name)


def _parse(raw: RawTable, options: DatasetOptions, earlier: Schema) -> tuple[dict[str, Parsed], str | None]:
    """The columns that are needed, and the table's decimal mark."""
    roles = options.role_columns()
    in_roles = {options.target, *roles.values()}
    unread = set(options.drop) - in_roles - set(options.protected)
    wanted = [name for name in raw.frame if name not in unread]
    known = {name: None for name in wanted if name in earlier.features and name not in in_roles}
    as_levels = [*options.categorical, *(name for role, name in roles.items() if role.kind == "label")]
    reader = CellReader(raw, options, earlier.decimal)
    parsed = reader.read([name for name in wanted if name not in known], as_levels)
    parsed |= earlier.read(raw, known, options)
    if options.time and options.time_format:
        # Dates such as 01.2015 look like numbers.
        parsed[options.time] = Parsed(raw.frame[options.time], "date")
    return parsed, reader.marks.of_table


def _rows_and_roles(
    parsed: Mapping[str, Parsed], options: DatasetOptions, earlier: Schema
) -> tuple[Table, Timeline | None]:
    """A table with no features yet."""
    cells = {role: parsed[name].values.rename(name) for role, name in options.role_columns().items()}
    labels = parsed[options.target] if options.target else None
    rows = usable_rows(row_count(parsed), labels and labels.values, cells)
    target = learn_target(labels.take(rows), options) if labels else None
    require_enough(rows)

    used = {role: column.iloc[rows] for role, column in cells.items()}
    timeline = None
    if options.time:
        is_numeric = parsed[options.time].kind == "numeric"
        if earlier.time_format and not is_numeric:
            times, date_format = parse_later_dates(used[TIME], options.time, options, earlier.time_format)
        else:
            times, date_format = times_in_order(used[TIME], is_numeric, options.time, options.time_format)
        timeline = Timeline.of(used[TIME], times, date_format)
        used[TIME] = times.rename(options.time)
    table = table_of_rows(rows, target, used)
    require_splittable(used)
    table = with_objective(table, ObjectiveChoice(options.objective, options.quantile, options.tweedie_power))
    if target:
        check_target(table, objective_of(table.y), f"dataset.objective={options.objective}")
    return table, timeline


def _features(
    candidates: list[str], parsed: Mapping[str, Parsed], table: Table, options: DatasetOptions
) -> tuple[dict[str, tuple[Rule, Column]], dict[str, str]]:
    """Each feature's rule and values, and why each of the other candidates is excluded."""
    features: dict[str, tuple[Rule, Column]] = {}
    excluded: dict[str, str] = {}
    for name in candidates:
        reason = _reason_not_to_encode(name, parsed.get(name), options)
        if reason is None:
            rule, column = learn_column(name, parsed[name], options)
            reason = None if name in options.keep else reason_to_exclude(name, column, table)
        if reason is None:
            features[name] = rule, column
        else:
            excluded[name] = reason
    if not features:
        why = "; ".join(f"{name!r}: {reason}" for name, reason in list(excluded.items())[:3])
        raise InputError(
            f"No feature is left to select from. {why} Check dataset.separator, or use dataset.keep."
        )
    return features, excluded


def _reason_not_to_encode(name: str, parsed: Parsed | None, options: DatasetOptions) -> str | None:
    if parsed is None:
        return "Listed in dataset.drop."
    if name in options.protected:
        return "Listed in dataset.protected."
    if parsed.kind == "unsupported":
        if name in options.keep:
            raise InputError(
                f"dataset.keep names {name!r}, whose type ({parsed.values.dtype}) no model can use. Remove it."
            )
        return f"Its type, {parsed.values.dtype}, is not numbers or levels."
    if parsed.kind == "date" and name not in options.keep:
        return "Date or time: derive features from it, or give it as dataset.time."
    return None
