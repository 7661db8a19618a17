"""A second table, read by the first one's rules and given the first one's codes."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cbsel.core import encoding
from cbsel.core.copies import with_repeated_rows
from cbsel.core.digests import digest
from cbsel.core.errors import InputError, warn
from cbsel.core.table import MISSING_LEVEL, Array, Table, Target
from cbsel.core.wording import counted, listing
from cbsel.datasets.files.reading import RawTable, read_file, read_frame
from cbsel.datasets.loading import FEWEST_ROWS, Dataset, encoded_times, moments_of, without_totals
from cbsel.datasets.options import DatasetOptions
from cbsel.datasets.schema.detection import CellReader, Parsed
from cbsel.job.apply import for_another_table
from cbsel.job.observers import collected_warnings
from cbsel.metrics.objectives import check_target, objective_of

_WHOLE_NUMBER = re.compile(r"^(-?[0-9]+)[.,](?:00?|0000+)$")


@dataclass(frozen=True)
class SecondTable:
    """Its columns hold the first table's rows and then its own, so that one model can span both."""

    name: str
    table: Table
    file_rows: int
    # The cell of each rank of time.
    dates: pd.Series | None
    lacking: list[str]
    shared_rows: int
    shared_groups: int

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


def read_second_table(
    first: Dataset, source: Path | pd.DataFrame, layout: Mapping[str, Any], needed: Collection[str] | None
) -> SecondTable:
    """Features that it lacks, or holds as another kind, are left out unless they are `needed`; None needs all."""
    name = source.name if isinstance(source, Path) else "the later frame"
    options = for_another_table(first.options, source if isinstance(source, Path) else None, layout)
    with _speaking_of(name):
        expected = [*filter(None, [options.target]), *first.table.features]
        raw = read_file(source, options, expected) if isinstance(source, Path) else None
        parsed = _parsed(raw or read_frame(source, options, expected), first, options, needed)
        table, dates = _rows_and_roles(parsed, first)
        columns = {
            feature: replace(
                column, values=np.append(column.values, _values(feature, parsed[feature], first))
            )
            for feature, column in first.table.columns.items()
            if feature in parsed
        }
        table = replace(
            table, columns=columns, features=tuple(sorted(columns)), rows=table.rows + first.file_rows
        )
        table = with_repeated_rows(table, options.repeated_rows)
    rows = len(next(iter(parsed.values())).values)
    lacking = [feature for feature in first.table.columns if feature not in columns]
    return SecondTable(name, table, rows, dates, lacking, *_overlap(first.table, table, name))


@contextmanager
def _speaking_of(name: str) -> Iterator[None]:
    try:
        with collected_warnings(lambda text: None) as found:
            yield
    except InputError as error:
        raise InputError(f"In {name}: {error}") from None
    for text in found:
        warn(f"In {name}: {text}")


def _parsed(
    raw: RawTable, first: Dataset, options: DatasetOptions, needed: Collection[str] | None
) -> dict[str, Parsed]:
    table = first.table
    features = table.in_file_order(table.features)
    if len(raw.frame) < FEWEST_ROWS:
        raise InputError(f"The table has {counted(len(raw.frame), 'row')}. It needs at least {FEWEST_ROWS}.")
    roles = [options.target, options.weight, options.group, options.time, options.exposure]
    names = [name for name in dict.fromkeys([*features, *roles]) if name and name in raw.frame]
    spare = [] if needed is None else [name for name in features if name not in {*needed, *roles}]
    # An empty column holds no number, which dataset.numeric would refuse.
    numeric = [name for name in options.numeric if name in names and raw.frame[name].notna().any()]
    as_levels = [*filter(table.is_categorical, features), *filter(None, [options.group])]
    parsed, faults = _cells(CellReader(raw, replace(options, numeric=numeric)), names, as_levels, spare)
    if options.time in parsed and options.time_format:
        parsed[str(options.time)] = Parsed(raw.frame[options.time], "date")
    faults |= {name: "is not there" for name in features if name not in raw.frame}
    for name in (name for name in features if name in parsed and not table.is_categorical(name)):
        kind, cells = first.distinct[name].kind if name in first.distinct else "numeric", parsed[name].values
        if parsed[name].kind != kind and cells.notna().any():
            odd = cells.dropna().astype(str).drop_duplicates()
            odd = odd.sort_values(
                key=lambda text: pd.to_numeric(text, errors="coerce").notna(), kind="stable"
            )
            faults[name] = f"holds {listing(odd.head(1))} where the first table has {kind} values"
    _refuse_or_warn(faults, spare, needed is None)
    if faults.keys() >= set(features):
        raise InputError("None of the first table's features is there. Check the file and its header.")
    return without_totals({name: column for name, column in parsed.items() if name not in faults})


def _cells(
    reader: CellReader, names: list[str], as_levels: list[str], spare: list[str]
) -> tuple[dict[str, Parsed], dict[str, str]]:
    """The columns, and the faults of any spare ones that cannot be read."""
    try:
        return reader.read(names, as_levels), {}
    except InputError:
        parsed, faults = reader.read([name for name in names if name not in spare], as_levels), {}
    for name in (name for name in spare if name in names):
        try:
            parsed |= reader.read([name], as_levels)
        except InputError:
            faults[name] = "cannot be read as numbers"
    return parsed, faults


def _refuse_or_warn(faults: Mapping[str, str], spare: Collection[str], can_drop: bool) -> None:
    def told(names: list[str]) -> str:
        rest = f"; and {len(names) - 20:,} more" if len(names) > 20 else ""
        return "; ".join(f"{name!r} {faults[name]}" for name in names[:20]) + rest

    if fatal := [name for name in faults if name not in spare]:
        remedy = (
            "Mend that, or list such columns in dataset.drop" if can_drop else "The list needs it: mend that"
        )
        raise InputError(f"The column {told(fatal)}. {remedy}.")
    if faults:
        warn(f"Left out of the drift table and of the model with all features: {told(list(faults))}.")


def _values(name: str, parsed: Parsed, first: Dataset) -> Array:
    if first.table.is_categorical(name):
        known = first.distinct[name].values
        codes = _codes(parsed.values, known)
        if codes.max() >= len(known) and not ((codes >= 0) & (codes < len(known))).any():
            warn(f"{name!r} has none of the first table's levels, such as {listing(known.head(3))}.")
        return codes
    if parsed.values.isna().all():
        return np.full(len(parsed.values), np.nan)
    if parsed.kind == "numeric":
        return encoding.as_floats(parsed.values)
    # The first table's dates are ranks, so each of these takes the rank of the last one before it.
    known = moments_of(first.distinct[name].values, name, first.options).drop_duplicates().sort_values()
    moments = moments_of(parsed.values, name, first.options)
    return np.where(moments.isna(), np.nan, known.searchsorted(moments.fillna(known.iloc[0]), side="right"))


def _codes(cells: pd.Series, known: Collection[Any]) -> Array:
    """Each cell's place among the `known` levels, however its file stores it. New levels follow those."""

    def spelt(level: Any) -> str:
        text = _WHOLE_NUMBER.sub(r"\1", encoding.label_text(level))
        return text.lower() if text.lower() in ("true", "false") else text

    exact = {encoding.label_text(level): place for place, level in enumerate(known)}
    alike = {spelt(level): place for place, level in enumerate(known)}
    codes, distinct = pd.factorize(cells)
    places = [
        exact.get(encoding.label_text(level), alike.get(spelt(level), len(known) + place))
        for place, level in enumerate(distinct)
    ]
    return np.array([*places, MISSING_LEVEL], dtype=np.int32)[codes]


def _rows_and_roles(parsed: Mapping[str, Parsed], first: Dataset) -> tuple[Table, pd.Series | None]:
    options, count = first.options, len(next(iter(parsed.values())).values)
    cells = {name: column.values.rename(name) for name, column in parsed.items()}
    labels = cells.get(options.target or "")
    labels = labels if labels is not None and labels.notna().any() else None
    for role in ("weight", "group", "time", "exposure"):
        if (name := getattr(options, role)) and name not in cells:
            if labels is not None and role in ("weight", "exposure"):
                raise InputError(f"The {role} {name!r} is not a column, and the scores need it. Add it.")
            if role != "exposure":
                warn(
                    f"The {role} {name!r} is not a column, so no test allows for it and drift may be overstated."
                )
    rows, weight = encoding.usable_rows(labels, None, count), None
    if options.weight and options.weight in cells:
        weight = encoding.encode_weight(cells[options.weight].iloc[rows], options.weight)
        used = encoding.usable_rows(None, weight, len(rows))
        rows, weight = rows[used], weight[used]
    if len(rows) < FEWEST_ROWS:
        raise InputError(f"Only {counted(len(rows), 'row')} can be used. It needs at least {FEWEST_ROWS}.")
    table, dates = Table({}, (), rows, weight=weight, split=first.table.split), None
    if options.group and options.group in cells:
        encoding.require_complete(cells[options.group].iloc[rows], f"The group {options.group!r}")
        table = replace(table, group=_codes(cells[options.group].iloc[rows], first.groups))
    if options.time and options.time in cells:
        time, dates = encoded_times(parsed[options.time], rows, options, fewest=1)
        table = replace(table, time=time)
    if labels is not None:
        exposure = encoding.encode_exposure(cells[options.exposure].iloc[rows]) if options.exposure else None
        table = replace(table, target=_target(labels.iloc[rows], first.table.y), exposure=exposure)
        check_target(table, objective_of(table.y), f"dataset.objective={options.objective}")
    return table, dates


def _target(labels: pd.Series, like: Target) -> Target:
    if like.is_classes:
        values = _codes(labels, like.classes)
        bad, wanted = values >= len(like.classes), f"the classes {listing(like.classes)}"
    else:
        numeric = encoding.kind_of(labels) == "numeric"
        values = encoding.as_floats(labels if numeric else pd.to_numeric(labels.astype(str), errors="coerce"))
        bad, wanted = ~np.isfinite(values), "finite numbers"
    if bad.any():
        raise InputError(
            f"The target {labels.name!r} holds {listing(labels[bad].unique())}, but the first table's holds "
            f"{wanted}. Mend or remove those rows."
        )
    return replace(like, values=values)


def _overlap(first: Table, second: Table, name: str) -> tuple[int, int]:
    """How many rows and groups both tables hold. Rows count only beyond what coarse columns repeat by chance."""
    distinct = first.without_copies()
    marks = [np.zeros(len(table), dtype=np.uint64) for table in (distinct, second)]
    for feature in second.features:
        for place, table in enumerate((distinct, second)):
            # In single precision, as a file may store fewer digits. Adding 0 makes -0.0 the same as 0.0.
            values = (
                np.clip(table.values(feature) - table.columns[feature].origin, -1e38, 1e38).astype("f4") + 0
            )
            bits = np.nan_to_num(values, nan=np.inf).view(np.uint32)
            marks[place] = pd.util.hash_array(marks[place] + bits)
    rows = int(np.isin(marks[1], marks[0]).sum())
    by_chance = pd.Series(marks[0]).duplicated(keep=False).mean()
    spread = np.sqrt(by_chance * (1 - by_chance) * (1 / len(second) + 2 / len(distinct)))
    rows = rows if rows / len(second) > by_chance + 4 * spread else 0
    if rows:
        warn(
            f"{name} shares {counted(rows, 'row')} with the first table, which flatters the scores. Remove them."
        )
    groups = (
        0 if first.group is None or second.group is None else len(np.intersect1d(first.group, second.group))
    )
    if groups:
        warn(
            f"{name} shares {counted(groups, 'group')} with the first table, so the scores are too good for new "
            "groups. Remove their rows, unless the model is meant for known ones."
        )
    return rows, groups
