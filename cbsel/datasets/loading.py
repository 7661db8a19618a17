"""One `dataset` config to one table, and to the schema that reads later rows as this table was read."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from cbsel.core.copies import with_repeated_rows
from cbsel.core.encoding import with_objective
from cbsel.core.errors import InputError
from cbsel.core.memory import refusing_when_memory_ends
from cbsel.core.roles import TIME
from cbsel.core.table import TEXT, ObjectiveChoice, Table
from cbsel.core.wording import counted
from cbsel.datasets import demo
from cbsel.datasets.blocks import with_blocks
from cbsel.datasets.dataset import Dataset
from cbsel.datasets.dates import Timeline, parse_later_dates, times_in_order
from cbsel.datasets.features import learn_features, sources_among
from cbsel.datasets.files import layout
from cbsel.datasets.files.reading import RawTable, read_file, read_frame
from cbsel.datasets.filters import filtered, from_the_cut_on, require_known_values
from cbsel.datasets.missing_codes import by_column
from cbsel.datasets.names import with_checked_roles
from cbsel.datasets.options import BUILT_IN_TABLES, DatasetOptions
from cbsel.datasets.parts import derive
from cbsel.datasets.rows import (
    FEWEST_ROWS,
    MISSING_TARGET,
    RowCounts,
    require_enough,
    require_splittable,
    require_whole_groups,
    table_of_rows,
    usable_rows,
)
from cbsel.datasets.schema.cells import Parsed
from cbsel.datasets.schema.events import Events
from cbsel.datasets.schema.grouping import Grouping, joins_labels, require_known_labels
from cbsel.datasets.schema.levels import Levels
from cbsel.datasets.schema.quantities import Numbers
from cbsel.datasets.schema.reader import CellReader
from cbsel.datasets.schema.schema import Schema, learn_column
from cbsel.datasets.schema.target import TargetRule, learn_target
from cbsel.datasets.screening.notes import without_empty_rows, without_notes
from cbsel.datasets.screening.totals import without_totals
from cbsel.metrics.objectives import check_target, objective_of
from cbsel.stats.text import with_texts_learnt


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
    file_rows = len(raw.frame)
    subheadings: tuple[str, ...] = ()
    if not isinstance(frame, RawTable):
        raw, subheadings = without_notes(without_empty_rows(raw), options.na_values)
    options = _checked(options, raw, needs_target, is_new=earlier is None)
    earlier = earlier or Schema({})
    in_roles = {options.target, *options.role_columns().values()}
    in_file = list(raw.frame)
    raw, filtered_out = filtered(raw, options.rows)
    parsed, decimal = _parse(raw, options, earlier)
    parsed = without_totals(parsed)
    grouping = _grouping(parsed, options, earlier)
    events = _events(parsed, options, earlier)
    parsed, later = _cut_in_two(parsed, raw, options)
    del raw

    if events:
        events.read_into(parsed, str(options.target))
    labels = parsed[options.target] if options.target else None
    if labels and grouping:
        labels = grouping.joined(labels)
    table, timeline = _rows_and_roles(parsed, labels, grouping, options, earlier)
    derived = derive(sources_among(parsed, in_roles, options, earlier), parsed, table, options, earlier)
    # A column in a role is a feature too if the user asks for that, and the time is one for its parts.
    no_features = in_roles - {*options.keep, *options.covariates, *derived.rules}
    candidates = [name for name in in_file if name not in no_features]
    features, excluded = learn_features(candidates, parsed, table, options, earlier, derived)
    covariates = tuple(sorted(options.covariates))
    candidates = [name for name in candidates if name not in covariates]
    schema = Schema(
        features={},
        target=TargetRule.of(str(options.target), table.y, labels.unit, grouping) if labels else None,
        na_values=by_column(options.na_values),
        decimal=decimal,
        time_format=timeline.date_format if timeline else None,
        amounts=_amounts(parsed, options),
        subheadings=subheadings,
        events=events,
        covariates=covariates,
        sources=derived.rules,
        parts=derived.parts,
    )
    columns = {name: column for name, (_, column) in features.items()} | derived.columns
    keep = {name for name in options.keep if name in columns}
    keep |= {
        name for name, part in derived.parts.items() if part.kind == TEXT and part.sources[0] in options.keep
    }
    table = schema.table_of(columns, replace(table, keep=frozenset(keep)))
    table = with_repeated_rows(with_blocks(table, options, candidates), options.repeated_rows)
    table = with_texts_learnt(table)
    schema = replace(
        schema,
        features={name: rule.seen_in(table.values(name)) for name, (rule, _) in features.items()},
        weights={
            name: column.words.learnt_on(table, derived.parts[name].output)[1]
            for name, column in derived.columns.items()
            if column.words
        },
    )
    kinds = {name: parsed[name].kind if name in parsed else "unread" for name in candidates}
    kinds |= {name: columns[name].kind for name in kinds.keys() & features.keys()}
    kinds |= {name: rule.kind for name, rule in derived.rules.items()}
    own_rows = file_rows - (len(later.frame) if later else 0)
    return Dataset(
        table=table,
        schema=schema,
        options=options,
        kinds=kinds,
        excluded=excluded,
        row_counts=RowCounts.of(table, own_rows, filtered_out, labels and labels.values),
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
        later=later,
    )


def row_numbers(parsed: Mapping[str, Parsed]) -> pd.Index:
    return next((column.values.index for column in parsed.values()), pd.RangeIndex(0))


def _checked(options: DatasetOptions, raw: RawTable, needs_target: bool, is_new: bool) -> DatasetOptions:
    """`is_new` is false for keys that a run has already used, whose rarer values another table may lack."""
    options = with_checked_roles(options, raw.frame, needs_target)
    rows = len(raw.frame)
    if rows < (1 if options.count else FEWEST_ROWS):
        state = f"has only {counted(rows, 'row')}" if rows else "is empty below its header"
        raise InputError(f"The table {state}. It needs at least {FEWEST_ROWS} rows.")
    if is_new:
        require_known_values(raw.frame, options.rows or {})
    if is_new and options.target and joins_labels(options):
        require_known_labels(raw.frame[options.target], options)
    return options


def _grouping(parsed: Mapping[str, Parsed], options: DatasetOptions, earlier: Schema) -> Grouping | None:
    if not options.target or not joins_labels(options):
        return None
    if earlier.target and earlier.target.grouping:
        return earlier.target.grouping
    return Grouping.learn(parsed[options.target].values, options)


def _events(parsed: Mapping[str, Parsed], options: DatasetOptions, earlier: Schema) -> Events | None:
    if not options.event:
        return None
    return earlier.events or Events.learn(options.event, parsed[options.event].values, options)


def _cut_in_two(
    parsed: dict[str, Parsed], raw: RawTable, options: DatasetOptions
) -> tuple[dict[str, Parsed], RawTable | None]:
    """The rows before `dataset.test_from`, and the others as they were stored, for the schema to read."""
    if options.test_from is None:
        return parsed, None
    is_later = from_the_cut_on(parsed[options.time] if options.time else None, options)
    later = replace(raw, frame=raw.frame.loc[row_numbers(parsed)[is_later]])
    earlier_rows = np.flatnonzero(~is_later)
    return {name: column.take(earlier_rows) for name, column in parsed.items()}, later


def _amounts(parsed: Mapping[str, Parsed], options: DatasetOptions) -> dict[str, Numbers]:
    return {
        name: Numbers(unit=parsed[name].unit, words_are_missing=name in options.numeric)
        for role, name in options.role_columns().items()
        if role.kind == "amount"
    }


def _open(options: DatasetOptions, frame: pd.DataFrame | RawTable | None) -> tuple[RawTable, DatasetOptions]:
    expected = [layout.clean_name(options.target)] if options.target else []
    if isinstance(frame, RawTable):
        return frame, options
    if frame is not None:
        if options.path is not None or options.name in BUILT_IN_TABLES:
            raise InputError("Both a frame and a dataset.path or built-in dataset are given. Remove one.")
        return read_frame(frame, options, expected), options
    if options.name not in BUILT_IN_TABLES:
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
    # These are read as they were stored, since a few rows may not show what they are.
    stored = {
        name: Parsed(raw.frame[name], rule.kind) for name, rule in earlier.sources.items() if name in wanted
    }
    known = {name: None for name in known if name not in stored}
    as_levels = [
        *options.categorical,
        *options.text,
        *(name for role, name in roles.items() if role.kind == "label"),
    ]
    if earlier.is_outline:
        # It has no levels or units to read by, but it knows which columns were categories.
        known, as_levels = {}, [*as_levels, *earlier.of_kind("categorical")]
    reader = CellReader(raw, options, earlier.decimal)
    parsed = reader.read([name for name in wanted if name not in known and name not in stored], as_levels)
    parsed |= earlier.read(raw, known, options) | stored
    if options.time and options.time_format:
        # Dates such as 01.2015 look like numbers.
        parsed[options.time] = Parsed(raw.frame[options.time], "date")
    return parsed, reader.marks.of_table


def _rows_and_roles(
    parsed: Mapping[str, Parsed],
    labels: Parsed | None,
    grouping: Grouping | None,
    options: DatasetOptions,
    earlier: Schema,
) -> tuple[Table, Timeline | None]:
    """A table with no features yet."""
    cells = {role: parsed[name].values.rename(name) for role, name in options.role_columns().items()}
    numbers = row_numbers(parsed)
    unlabelled = grouping.why_unlabelled(parsed[str(options.target)].values) if grouping else MISSING_TARGET
    rows = usable_rows(len(numbers), labels and labels.values, cells, unlabelled)
    target = learn_target(labels.take(rows), options, grouping) if labels else None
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
    table = replace(table_of_rows(rows, target, used), file_rows=numbers.to_numpy())
    require_splittable(used)
    require_whole_groups(table, options)
    table = with_objective(table, ObjectiveChoice(options.objective, options.quantile, options.tweedie_power))
    if target:
        check_target(table, objective_of(table.y), options.key_of_objective)
    return table, timeline
