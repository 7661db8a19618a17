"""A table's cells with their types: detected in a first table, or as a schema has them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import pandas as pd

from cbsel.core.dtypes import Array
from cbsel.core.roles import Role
from cbsel.datasets.dates.numeric import COUNTS, likely_kind
from cbsel.datasets.dates.parsing import named_format
from cbsel.datasets.files.reading import RawTable
from cbsel.datasets.files.totals import without_totals
from cbsel.datasets.options import DatasetOptions
from cbsel.datasets.parsed import Parsed
from cbsel.datasets.rows import RoleCells
from cbsel.datasets.schema.reader import CellReader
from cbsel.datasets.schema.schema import Schema


@dataclass(frozen=True)
class Sheet:
    # The rows that `dataset.rows` leaves, as they were stored.
    raw: RawTable
    # The columns that are needed, without any rows of totals.
    parsed: Mapping[str, Parsed]
    # Those of this file.
    options: DatasetOptions
    # The column in each role that the table has.
    roles: Mapping[Role, str]
    decimal: str | None = None
    # Where `parsed` has dates and texts as they were written: the same, as their rules read them.
    read: Mapping[str, Parsed] = field(default_factory=dict)

    @property
    def row_numbers(self) -> pd.Index:
        return next((column.values.index for column in self.parsed.values()), pd.RangeIndex(0))

    def take(self, positions: Array) -> "Sheet":
        parsed, read = ({name: own[name].take(positions) for name in own} for own in (self.parsed, self.read))
        return replace(self, parsed=parsed, read=read)

    def stored(self, name: str) -> pd.Series:
        return self.raw.frame.loc[self.row_numbers, name]

    def in_roles(self) -> RoleCells:
        return {role: self.parsed[name].values.rename(name) for role, name in self.roles.items()}


def detected(raw: RawTable, options: DatasetOptions) -> Sheet:
    """What a column holds follows from its cells."""
    return _completed(raw, options, {}, decimal=None)


def typed_by(schema: Schema, raw: RawTable, options: DatasetOptions) -> Sheet:
    """The features keep the kinds and the units that they have in `schema`. Other columns are detected."""
    wanted = _wanted(raw, options)
    in_roles = {options.target, *options.role_columns().values()}
    features = [name for name in wanted if name in schema.features.keys() - in_roles - schema.sources.keys()]
    # These stay as they were stored, since a few rows may not show what they are.
    sources = {
        name: Parsed(raw.frame[name], rule.kind) for name, rule in schema.sources.items() if name in wanted
    }
    return _completed(raw, options, schema.read(raw, features, options) | sources, schema.decimal)


def _wanted(raw: RawTable, options: DatasetOptions) -> list[str]:
    unread = set(options.drop) - {options.target, *options.role_columns().values(), *options.protected}
    return [name for name in raw.frame if name not in unread]


def _completed(
    raw: RawTable, options: DatasetOptions, known: Mapping[str, Parsed], decimal: str | None
) -> Sheet:
    roles = options.role_columns()
    labels = [name for role, name in roles.items() if role.kind == "label"]
    reader = CellReader(raw, options, decimal)
    unknown = [name for name in _wanted(raw, options) if name not in known]
    # Dates such as 01.2015 look like numbers.
    dates = {name: Parsed(raw.frame[name], "date") for name in unknown if named_format(name, options)}
    as_levels = [*options.categorical, *options.text, *labels]
    found = reader.read([name for name in unknown if name not in dates], as_levels) | dates
    found |= {
        name: Parsed(raw.frame[name], "date") for name in found if _counts_as_told(name, found[name], options)
    }
    parsed = {**{name: found[name] for name in unknown}, **known}
    return Sheet(raw, without_totals(parsed), options, roles, reader.marks.of_table)


def _counts_as_told(name: str, column: Parsed, options: DatasetOptions) -> bool:
    """Whether these numbers look like dates in the one format that is given for the whole table."""
    given = options.time_format
    is_spoken_for = name in (options.target, *options.role_columns().values(), *options.numeric)
    if not isinstance(given, str) or column.kind != "numeric" or is_spoken_for:
        return False
    kind = likely_kind(name, column.values.to_numpy())
    return kind is not None and COUNTS.get(kind, kind) == COUNTS.get(given, given)
