"""`Schema`: what the cells of a table meant. It is learnt once, and every reader of new rows applies it.

Applying it has two steps. `read` gives the cells the types and spellings of the first table, and `encode` turns
those into a model's columns. Whoever trains on the new rows learns a schema afresh from what `read` gave.
"""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any

from cbsel.core.errors import InputError
from cbsel.core.table import TEXT, Column, ObjectiveChoice, Part, Table
from cbsel.datasets.files.reading import RawTable
from cbsel.datasets.missing_codes import by_column, codes_in
from cbsel.datasets.options import DatasetOptions
from cbsel.datasets.schema.cells import Parsed
from cbsel.datasets.schema.events import Events
from cbsel.datasets.schema.grouping import Grouping
from cbsel.datasets.schema.levels import Levels
from cbsel.datasets.schema.quantities import Dates, Numbers
from cbsel.datasets.schema.reader import CellReader, OnFault, stop
from cbsel.datasets.schema.sources import Calendar, FreeText, Source, values_of_date
from cbsel.datasets.schema.target import TargetRule
from cbsel.stats.text import Weights, Words

Rule = Numbers | Levels | Dates


def learn_column(name: str, parsed: Parsed, options: DatasetOptions | None = None) -> tuple[Rule, Column]:
    if parsed.kind == "categorical":
        return Levels.learn(parsed.values)
    if parsed.kind == "date":
        return Dates.learn(name, parsed, options.time_format if options else None)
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

    @property
    def has_columns(self) -> bool:
        return bool(self.features or self.sources)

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

    def encode(self, parsed: Mapping[str, Parsed], on_fault: OnFault = stop) -> dict[str, Column]:
        """The features among `parsed` and their parts, in the first table's order and with its codes."""
        columns = {}
        for name in filter(parsed.__contains__, self.features):
            try:
                columns[name] = self.features[name].encode(name, parsed[name])
            except InputError as fault:
                on_fault(name, fault)
        words = {name: Words.of(parsed[name].values) for name in self.texts if name in parsed}
        for name, part in self.parts.items():
            try:
                if part.kind == TEXT and part.sources[0] in words:
                    columns[name] = Column(words[part.sources[0]].scores(self.weights[name]), False)
                elif set(part.sources) <= parsed.keys():
                    columns[name] = Column(values_of_date(part, self.sources, parsed), False)
            except InputError as fault:
                on_fault(part.sources[0], fault)
        return columns

    @property
    def texts(self) -> list[str]:
        return [name for name, rule in self.sources.items() if isinstance(rule, FreeText)]

    def table_of(self, columns: Mapping[str, Column], table: Table) -> Table:
        """`table`, with these columns as its features and its covariates."""
        features = tuple(sorted(columns.keys() - set(self.covariates)))
        return replace(
            table, columns=columns, features=features, covariates=self.covariates, parts=self.parts
        )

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

    def only(self, features: Iterable[str]) -> "Schema":
        wanted = {*features, *self.covariates}
        parts = {name: part for name, part in self.parts.items() if name in wanted}
        read = {source for part in parts.values() for source in part.sources}
        return replace(
            self,
            features={name: rule for name, rule in self.features.items() if name in wanted},
            sources={name: rule for name, rule in self.sources.items() if name in read},
            parts=parts,
            weights={name: weights for name, weights in self.weights.items() if name in wanted},
        )

    def as_json(self) -> dict[str, Any]:
        features = {name: {"kind": rule.kind, **_fields(rule)} for name, rule in self.features.items()}
        amounts = {name: asdict(rule) for name, rule in self.amounts.items()}
        return _fields(self) | {
            "features": features,
            "amounts": amounts,
            "sources": {name: {"kind": rule.kind, **asdict(rule)} for name, rule in self.sources.items()},
            "parts": {name: asdict(part) for name, part in self.parts.items()},
            "weights": {name: _fields(weights) for name, weights in self.weights.items()},
            "target": self.target and asdict(self.target),
            "events": self.events and asdict(self.events),
        }

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "Schema":
        values = _with_tuples(saved)
        values["features"] = _rules_from(saved["features"], Numbers, Levels, Dates)
        values["sources"] = _rules_from(saved.get("sources", {}), Calendar, FreeText)
        values["parts"] = {name: Part(**_with_tuples(part)) for name, part in saved.get("parts", {}).items()}
        values["weights"] = {
            name: Weights(**_with_tuples(own)) for name, own in saved.get("weights", {}).items()
        }
        values["amounts"] = {name: Numbers(**_with_tuples(rule)) for name, rule in saved["amounts"].items()}
        values["events"] = saved.get("events") and Events(**_with_tuples(saved["events"]))
        if saved["target"]:
            target = _with_tuples(saved["target"])
            target["objective"] = ObjectiveChoice(**target["objective"])
            target["grouping"] = target.get("grouping") and Grouping(**_with_tuples(target["grouping"]))
            values["target"] = TargetRule(**target)
        return cls(**values)


def _rules_from(saved: Mapping[str, Any], *kinds: Any) -> dict[str, Any]:
    by_kind, rules = {rule.kind: rule for rule in kinds}, {}
    for name, rule in saved.items():
        values = _with_tuples(rule)
        rules[name] = by_kind[values.pop("kind")](**values)
    return rules


def _fields(instance: Any) -> dict[str, Any]:
    """`asdict` would copy every level."""
    return {each.name: getattr(instance, each.name) for each in fields(instance)}


def _with_tuples(saved: Mapping[str, Any]) -> dict[str, Any]:
    return {key: tuple(value) if isinstance(value, list) else value for key, value in saved.items()}
