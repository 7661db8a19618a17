"""`Schema`: what the cells of a table meant. It is learnt once, and every reader of new rows applies it.

Applying it has two steps. `read` gives the cells the types and spellings of the first table, and `encode` turns
those into a model's columns. schema.json is this class, field by field.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from cbsel.core.dtypes import Array
from cbsel.core.errors import InputError
from cbsel.datasets.files.reading import RawTable
from cbsel.datasets.missing_codes import by_column, codes_in
from cbsel.datasets.options import DatasetOptions
from cbsel.datasets.parsed import Parsed
from cbsel.datasets.schema.events import Events
from cbsel.datasets.schema.levels import Levels
from cbsel.datasets.schema.quantities import Dates, Numbers
from cbsel.datasets.schema.reader import CellReader, OnFault, stop
from cbsel.datasets.schema.sources import Calendar, FreeText, Source, values_of_date
from cbsel.datasets.schema.target import TargetRule
from cbsel.stats.text import Weights, Words
from cbsel.table.feature_map import TEXT, FeatureMap, Part
from cbsel.table.table import Column, Table

Rule = Numbers | Levels | Dates


def learn_column(name: str, parsed: Parsed, options: DatasetOptions | None = None) -> tuple[Rule, Column]:
    if parsed.kind == "categorical":
        return Levels.learn(parsed.values)
    if parsed.kind == "date":
        return Dates.learn(name, parsed, options or DatasetOptions())
    return Numbers.learn(parsed, words_are_missing=options is not None and name in options.numeric)


@dataclass(frozen=True)
class Schema:
    """How a file is encoded and separated is no part of it: that belongs to each file."""

    features: Mapping[str, Rule]
    target: TargetRule | None = None
    # By a column's name or a pattern.
    na_values: Mapping[str, list[str]] = field(default_factory=dict)
    decimal: str | None = None
    # How the dates in `dataset.time` were written.
    time_format: str | None = None
    # The columns in roles that enter the scores, such as the weight.
    amounts: Mapping[str, Numbers] = field(default_factory=dict)
    # The words in any rows of units or questions under the header.
    subheadings: tuple[str, ...] = ()
    events: Events | None = None
    # Those of `features` that every model gets, and that no selector judges.
    covariates: tuple[str, ...] = ()
    # The dates and texts, the features that are derived from them, and the weights of those that score a text.
    sources: Mapping[str, Source] = field(default_factory=dict)
    parts: Mapping[str, Part] = field(default_factory=dict)
    weights: Mapping[str, Weights] = field(default_factory=dict)
    # An outline knows the kinds of the features, but not their levels and units.
    is_outline: bool = False

    @property
    def columns(self) -> list[str]:
        """The user's columns that a model of these features reads."""
        return list({**self.features, **self.sources})

    def read(
        self,
        raw: RawTable,
        names: Iterable[str],
        options: DatasetOptions | None = None,
        on_fault: OnFault = stop,
    ) -> dict[str, Parsed]:
        """`options` are those of this file. The kind of a column that the schema lacks is detected."""
        options = options or DatasetOptions()
        names = list(names)
        rules = {name: rule for name in names if (rule := self.rule(name))}
        numbers = {name: rule for name, rule in rules.items() if isinstance(rule, Numbers)}
        options = replace(
            options,
            na_values=by_column(self.na_values, options.na_values),
            numeric=[*options.numeric, *(name for name, rule in numbers.items() if rule.words_are_missing)],
        )
        parsed = CellReader(raw, options, self.decimal).read(
            [name for name in names if name in numbers or name not in rules],
            as_numbers={name: rule.unit for name, rule in numbers.items()},
            on_fault=on_fault,
        )
        for name, rule in rules.items():
            try:
                if isinstance(rule, Levels):
                    parsed[name] = rule.read(name, raw.frame[name], codes_in(name, options.na_values))
                elif not isinstance(rule, Numbers):
                    parsed[name] = rule.read(name, raw.frame[name], options)
            except InputError as fault:
                on_fault(name, fault)
        return parsed

    def encode(self, parsed: Mapping[str, Parsed], rows: Table, on_fault: OnFault = stop) -> Table:
        """`rows`, with the features among `parsed` and their parts, in the first table's order and with its codes."""
        columns = {}
        for name in filter(parsed.__contains__, self.features):
            try:
                columns[name] = self.features[name].encode(name, parsed[name])
            except InputError as fault:
                on_fault(name, fault)
        words = {name: Words.of(parsed[name].values) for name in self.texts if name in parsed}
        for name, part in self.parts.items():
            try:
                if set(part.sources) <= parsed.keys():
                    columns[name] = Column(self._values_of_part(name, parsed, words), categorical=False)
            except InputError as fault:
                on_fault(part.sources[0], fault)
        return replace(
            rows,
            columns=columns,
            features=tuple(sorted(columns.keys() - {*self.covariates, *self.feature_map.withheld()})),
            covariates=self.covariates,
            feature_map=replace(self.feature_map, texts={} if self.weights else words),
        )

    def _values_of_part(self, name: str, parsed: Mapping[str, Parsed], words: Mapping[str, Words]) -> Array:
        part = self.parts[name]
        if part.kind != TEXT:
            return values_of_date(part, self.sources, parsed)
        if name in self.weights:
            return words[part.sources[0]].scores(self.weights[name])
        # Until its score is learnt, it tells which rows have the same text.
        return pd.factorize(parsed[part.sources[0]].values)[0]

    def seen_in(self, table: Table) -> "Schema":
        """With what only the rows that a model trains on can say: their ranges, and the weights of their words."""
        words: Any = table.feature_map.texts
        return replace(
            self,
            features={name: rule.seen_in(table.values(name)) for name, rule in self.features.items()},
            weights={
                name: words[part.sources[0]].weights_from(table, part.output)
                for name, part in self.parts.items()
                if part.kind == TEXT
            },
        )

    def with_events_read(self, parsed: Mapping[str, Parsed]) -> dict[str, Parsed]:
        """If the table has both the target and the column that qualifies it."""
        if self.events and self.target and {self.events.name, self.target.name} <= parsed.keys():
            return self.events.read(parsed, self.target.name)
        return dict(parsed)

    @property
    def feature_map(self) -> FeatureMap:
        return FeatureMap(self.parts, covariates=self.covariates)

    @property
    def outcomes(self) -> list[str]:
        """The columns that together say what became of a row."""
        return [rule.name for rule in (self.target, self.events) if rule]

    @property
    def dates(self) -> list[str]:
        return [name for name, rule in self.sources.items() if isinstance(rule, Calendar)]

    @property
    def texts(self) -> list[str]:
        return [name for name, rule in self.sources.items() if isinstance(rule, FreeText)]

    def rule(self, name: str) -> Rule | Source | None:
        if self.target and name == self.target.name:
            return self.target.column
        return self.sources.get(name) or self.features.get(name) or self.amounts.get(name)

    def levels(self, feature: str) -> tuple[str, ...]:
        """The name of each of its codes."""
        rule = self.features.get(feature)
        return rule.levels if isinstance(rule, Levels) else ()

    def of_kind(self, kind: str) -> list[str]:
        return [name for name, rule in self.features.items() if rule.kind == kind]

    def withholding(self, names: Collection[str]) -> "Schema":
        withheld = {name: replace(self.parts[name], withheld=True) for name in names}
        return replace(self, parts={**self.parts, **withheld})

    def only(self, features: Iterable[str]) -> "Schema":
        wanted = {*features, *self.covariates}
        parts = {name: replace(part, withheld=False) for name, part in self.parts.items() if name in wanted}
        read = {source for part in parts.values() for source in part.sources}
        return replace(
            self,
            features={name: rule for name, rule in self.features.items() if name in wanted},
            sources={name: rule for name, rule in self.sources.items() if name in read},
            parts=parts,
            weights={name: weights for name, weights in self.weights.items() if name in wanted},
        )
