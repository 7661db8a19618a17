"""One `dataset` config to one table: read, give columns their roles, screen."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cbsel.core import encoding
from cbsel.core.copies import with_repeated_rows
from cbsel.core.digests import digest
from cbsel.core.errors import InputError, warn
from cbsel.core.memory import refusing_when_memory_ends
from cbsel.core.table import Column, ObjectiveChoice, Table, Target
from cbsel.core.wording import counted, listing, suggestion
from cbsel.datasets import demo
from cbsel.datasets.blocks import with_units
from cbsel.datasets.dates import parse_dates, times_in_order
from cbsel.datasets.files import layout
from cbsel.datasets.files.reading import RawTable, read_file, read_frame
from cbsel.datasets.names import ROLES, with_checked_roles
from cbsel.datasets.numbers import MISSING_WORDS
from cbsel.datasets.options import DatasetOptions
from cbsel.datasets.schema.detection import CellReader, Parsed
from cbsel.datasets.screening.hazards import reason_to_exclude, totals_row, warn_of_hazards
from cbsel.metrics.objectives import check_target, objective_of

FEWEST_ROWS = 6


@dataclass
class Dataset:
    table: Table
    options: DatasetOptions
    # Every column but the target, weight, group and time, in file order.
    kinds: dict[str, str]
    excluded: dict[str, str]
    file_rows: int
    # The table holds only codes and ranks. These are their cells: levels or dates by feature, groups and times.
    distinct: dict[str, Parsed]
    groups: Collection[Any]
    dates: pd.Series | None
    protected: dict[str, Column]

    def summary(self) -> dict[str, Any]:
        table, target = self.table, self.table.target
        features = table.in_file_order(table.features)
        return {
            "name": Path(self.options.path).name if self.options.path else self.options.name,
            "rows": len(table),
            "target": self.options.target,
            "task": target and target.task,
            "objective": self.options.objective,
            "classes": list(target.classes) if target else [],
            "categorical": [name for name in features if table.is_categorical(name)],
            "numeric": [name for name in features if not table.is_categorical(name)],
            **{role: getattr(self.options, role) for role in ROLES[1:]},
            "digest": digest(table.digest, table.features),
            # The digest cannot show that levels changed their names.
            "level_digests": {
                name: _level_digest(self.distinct[name].values)
                for name in features
                if table.is_categorical(name)
            },
        }


@refusing_when_memory_ends()
def load_dataset(
    options: DatasetOptions, *, frame: pd.DataFrame | None = None, needs_target: bool = True, folds: int = 5
) -> Dataset:
    """A `frame` takes the place of a file, and is never changed."""
    raw, options = _open(options, frame)
    options = with_checked_roles(options, raw.frame, needs_target)
    if len(raw.frame) < FEWEST_ROWS:
        state = (
            f"has only {counted(len(raw.frame), 'row')}" if len(raw.frame) else "is empty below its header"
        )
        raise InputError(f"The table {state}. It needs at least {FEWEST_ROWS} rows.")
    roles = [name for role in ROLES if (name := getattr(options, role))]
    names = list(raw.frame.columns)
    as_levels = [*options.categorical, *filter(None, [options.group])]
    wanted = [name for name in names if name in (*roles, *options.protected) or name not in options.drop]
    parsed = CellReader(raw, options).read(wanted, as_levels)
    if options.time and options.time_format:
        # Dates such as 01.2015 look like numbers.
        parsed[options.time] = Parsed(raw.frame[options.time], "date")
    del raw
    parsed = without_totals(parsed)
    table, dates = _rows_and_roles(parsed, options)

    columns: dict[str, Column] = {}
    kinds, excluded = {}, {}
    for name in (name for name in names if name not in roles or name in options.keep):
        kinds[name] = parsed[name].kind if name in parsed else "unread"
        column, reason = _feature(name, parsed.get(name), table, options)
        if column is None:
            excluded[name] = reason
        else:
            columns[name], kinds[name] = column, column.kind
    if not columns:
        why = "; ".join(f"{name!r}: {reason}" for name, reason in list(excluded.items())[:3])
        raise InputError(
            f"No feature is left to select from. {why} Check dataset.separator, or use dataset.keep."
        )
    table = replace(table, columns=columns, features=tuple(sorted(columns)), keep=frozenset(options.keep))
    table = with_units(replace(table, lean_encoding=options.lean_encoding), options, list(kinds))
    table = with_repeated_rows(table, options.repeated_rows)
    warn_of_hazards(table, folds)
    distinct = {
        name: Parsed(parsed[name].values.dropna().drop_duplicates(), parsed[name].kind)
        for name in columns
        if parsed[name].kind != "numeric"
    }
    groups = parsed[options.group].values.iloc[table.rows].unique() if options.group else ()
    protected = {
        n: _encoded(n, parsed[n], options) for n in options.protected if parsed[n].kind != "unsupported"
    }
    rows = len(next(iter(columns.values())).values)
    return Dataset(table, options, kinds, excluded, rows, distinct, groups, dates, protected)


def _level_digest(values: pd.Series) -> str:
    return digest([encoding.label_text(level).casefold() for level in values])[:8]


def without_totals(parsed: dict[str, Parsed]) -> dict[str, Parsed]:
    numeric = [name for name, column in parsed.items() if column.kind == "numeric"]
    row = totals_row({name: column.values for name, column in parsed.items()}, numeric)
    if row is None:
        return parsed
    warn(f"Skipped data row {row + 1:,}, which holds the totals of the others.")
    others = slice(row) if row else slice(1, None)
    return {name: Parsed(column.values.iloc[others], column.kind) for name, column in parsed.items()}


def _open(options: DatasetOptions, frame: pd.DataFrame | None) -> tuple[RawTable, DatasetOptions]:
    expected = [layout.clean_name(options.target)] if options.target else []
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
    frame = features.join(target)
    return RawTable(layout.with_names(frame, list(frame))), replace(
        options, target=options.target or target.name
    )


def _rows_and_roles(parsed: dict[str, Parsed], options: DatasetOptions) -> tuple[Table, pd.Series | None]:
    """A table with no features yet, and the cell of each rank of its time."""
    count = len(next(iter(parsed.values())).values) if parsed else 0
    labels = parsed[options.target].values if options.target else None
    labelled = encoding.usable_rows(labels, None, count)
    weight = None
    if options.weight:
        weight = np.ones(count)
        weight[labelled] = encoding.encode_weight(
            parsed[options.weight].values.iloc[labelled], options.weight
        )
    rows = np.intersect1d(labelled, encoding.usable_rows(None, weight, count), assume_unique=True)
    target = _target(parsed[options.target], rows, options) if options.target else None
    if len(rows) < FEWEST_ROWS:
        raise InputError(
            f"Only {counted(len(rows), 'row')} can be used. The table needs at least {FEWEST_ROWS}."
        )
    group = time = dates = None
    if options.group:
        group = encoding.encode_group(parsed[options.group].values.iloc[rows], options.group)
    if options.time:
        time, dates = encoded_times(parsed[options.time], rows, options)
    table = Table({}, (), rows, target, None if weight is None else weight[rows], group, time)
    choice = ObjectiveChoice(options.objective, options.quantile, options.tweedie_power)
    exposure = parsed[options.exposure].values.rename(options.exposure) if options.exposure else None
    table = encoding.with_objective(table, choice, exposure)
    if target is not None:
        check_target(table, objective_of(table.y), f"dataset.objective={options.objective}")
    return table, dates


def encoded_times(
    times: Parsed, rows: np.ndarray, options: DatasetOptions, fewest: int = 2
) -> tuple[np.ndarray, pd.Series]:
    name, cells = str(options.time), times.values.iloc[rows]
    ordered = times_in_order(cells, times.kind == "numeric", name, options.time_format)
    time = encoding.encode_time(ordered, name, fewest)
    return time, cells.iloc[np.unique(time, return_index=True)[1]]


def _target(parsed: Parsed, rows: np.ndarray, options: DatasetOptions) -> Target:
    name, values = str(options.target), parsed.values.iloc[rows]
    if parsed.kind == "date":
        raise InputError(f"The target {name!r} holds dates. Choose a column of numbers or class labels.")
    if parsed.kind == "categorical":
        values = values.astype(object).map(encoding.label_text)
    task = "auto" if options.task == "binary" else options.task
    if options.objective != "auto" or options.exposure:
        if parsed.kind != "numeric" or options.task not in ("auto", "regression"):
            raise InputError(
                f"dataset.objective and dataset.exposure are for a regression, but the target {name!r} is read as "
                "classes. Remove them, or check dataset.target and dataset.task."
            )
        task = "regression"
    target = encoding.encode_target(values, task, name, "dataset.task")
    doubtful = [
        label for label in target.classes if label.lower() in set(MISSING_WORDS) - {"none", "nil", "-"}
    ]
    if doubtful and options.task != "multiclass" and (options.task, target.task) != ("binary", "binary"):
        raise InputError(
            f"The target {name!r} holds {listing(doubtful)}, which could be a class or mean missing. Set "
            f"dataset.na_values=[{doubtful[0]}] to drop those rows, or dataset.task={target.task} to keep the class."
        )
    if options.task == "binary":
        target = encoding.encode_target(values, "binary", name, "dataset.task")
    if options.positive is None:
        return target
    if target.task != "binary" or options.positive not in target.classes:
        hint = suggestion(options.positive, target.classes) if target.task == "binary" else "Remove it."
        raise InputError(f"dataset.positive={options.positive} is not a class of a binary target. {hint}")
    if options.positive == target.classes[1]:
        return target
    return replace(target, values=1 - target.values, classes=target.classes[::-1], reversed=True)


def _feature(
    name: str, parsed: Parsed | None, table: Table, options: DatasetOptions
) -> tuple[Column | None, str]:
    """The encoded column, or the reason why there is none."""
    if parsed is None:
        return None, "Listed in dataset.drop."
    if name in options.protected:
        return None, "Listed in dataset.protected."
    kept, values = name in options.keep, parsed.values
    if parsed.kind == "unsupported":
        if kept:
            raise InputError(
                f"dataset.keep names {name!r}, whose type ({values.dtype}) no model can use. Remove it."
            )
        return None, f"Its type, {values.dtype}, is not numbers or levels."
    if parsed.kind == "date" and not kept:
        return None, "Date or time: derive features from it, or give it as dataset.time."
    column = _encoded(name, parsed, options)
    reason = None if kept else reason_to_exclude(name, column, table)
    return (None, reason) if reason else (column, "")


def _encoded(name: str, parsed: Parsed, options: DatasetOptions) -> Column:
    values = parsed.values
    if parsed.kind == "date":
        values = pd.Series(moments_of(values, name, options).rank(method="dense"), dtype=float)
    return encoding.encode_column(values, parsed.kind == "categorical")


def moments_of(cells: pd.Series, name: str, options: DatasetOptions) -> pd.Series:
    return cells if cells.dtype.kind == "m" else parse_dates(cells, name, options.time_format)
