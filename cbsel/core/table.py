"""The table that selectors see: encoded columns, a target, and the roles that govern splits."""

from collections.abc import Iterable, Mapping
from dataclasses import astuple, dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from cbsel.core.digests import digest
from cbsel.core.dtypes import Array
from cbsel.core.roles import GROUP, TIME, WEIGHT, Role, RoleValues

Task = Literal["binary", "multiclass", "regression", "survival"]
ObjectiveName = Literal["auto", "rmse", "log_rmse", "mae", "quantile", "poisson", "gamma", "tweedie"]
Split = Literal["both", "time", "group"]

MISSING_LEVEL = -1


CYCLES = ("hour", "weekday", "day of the month", "month")
GAP, LENGTH, TEXT = "gap", "length", "text"


@dataclass(frozen=True)
class Part:
    """A feature that is derived from the user's columns. A gap has two of those, the later date first."""

    sources: tuple[str, ...]
    # One of the `CYCLES`, a `GAP` or a `LENGTH` in days, or the score of a `TEXT`.
    kind: str
    # For a text: the class that it scores, by its code. Any other target has one output.
    output: int = 0


@dataclass(frozen=True, eq=False)
class Column:
    """Floats with NaN for missing, or integer level codes with `MISSING_LEVEL`."""

    values: Array
    categorical: bool
    # What to subtract so that CatBoost's float32 can tell apart values such as epoch seconds.
    origin: float = 0.0
    # For the score of a text: the words from which `stats.text` can learn it again on other rows.
    words: Any = field(default=None, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        """No fit reads the words."""
        return self.__dict__ | {"words": None}

    @property
    def kind(self) -> str:
        return "categorical" if self.categorical else "numeric"


@dataclass(frozen=True)
class ObjectiveChoice:
    """What a regression is fitted and scored for. `cbsel.metrics.objectives` gives it its behaviour."""

    name: str = "auto"
    quantile: float = 0.5
    tweedie_power: float = 1.5
    # Added before a logarithm is taken: above 0 if the target has zeros.
    log_shift: float = 0.0


@dataclass(frozen=True, eq=False)
class Target:
    """Class codes that index `classes`, or numbers. A matrix is a regression with several outputs.

    For survival they are follow-up times, and the table's `event` says which of them ended in one.
    """

    values: Array
    task: Task
    classes: tuple[str, ...] = ()
    # A residual or a feature, to which the user's loss function and class weights do not apply.
    derived: bool = False
    objective: ObjectiveChoice = ObjectiveChoice()
    # Whether the positive class is the first label in order, not the last.
    reversed: bool = False

    @property
    def is_classes(self) -> bool:
        return self.task in ("binary", "multiclass")

    @property
    def is_survival(self) -> bool:
        return self.task == "survival"


@dataclass(frozen=True, eq=False)
class Table(RoleValues):
    """A view of some rows and features. Views share their columns, so they cost little.

    `features` is sorted by name, so that no result depends on the order of the columns in a file.
    `columns` keeps the file's order. `keep` holds the features that must end up selected.
    `copies` labels the rows alike that are copies of one another, and `split` says which role a split
    follows when there is both a group and a time.
    """

    columns: Mapping[str, Column] = field(repr=False)
    features: tuple[str, ...]
    rows: Array = field(repr=False)
    target: Target | None = field(default=None, repr=False)
    keep: frozenset[str] = frozenset()
    parts: Mapping[str, Part] = field(default_factory=dict, repr=False)
    # Columns that every model gets, and that no selector judges.
    covariates: tuple[str, ...] = ()
    # What the covariates predict for each row, once a selector has asked. Shuffles swap rows that are alike in it.
    baseline: Array | None = field(default=None, repr=False)
    # Whether these rows are one of many random draws, whose selections a caller will pool.
    resampled: bool = field(default=False, repr=False)
    copies: Array | None = field(default=None, repr=False)
    split: Split = "both"
    # Features that stay or go together, by the block's name; and the price of a block or of a feature in none.
    blocks: Mapping[str, tuple[str, ...]] = field(default_factory=dict, repr=False)
    costs: Mapping[str, float] = field(default_factory=dict, repr=False)
    # The rows of a second table, given only where a selector is meant to look at them.
    second: "Table | None" = field(default=None, repr=False)
    # In a second table that has unlabelled rows: all its rows, without a target.
    every_row: "Table | None" = field(default=None, repr=False)
    # For each value of a column, the number of its row in the file. None if they count up from 1.
    file_rows: Array | None = field(default=None, repr=False)
    _column_digests: dict[str, str] = field(default_factory=dict, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        """What no fit reads does not travel to workers."""
        return self.__dict__ | {"second": None, "every_row": None, "file_rows": None}

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def y(self) -> Target:
        """The target, for code that cannot work without one."""
        if self.target is None:
            raise ValueError("This table has no target.")
        return self.target

    @property
    def row_numbers(self) -> Array:
        """As messages count a file's data rows."""
        return self.rows + 1 if self.file_rows is None else self.file_rows[self.rows]

    @property
    def has_dates(self) -> bool:
        """Rows of one date have no order to respect."""
        return self.time is not None and bool((self.time != self.time[:1]).any())

    @property
    def is_dependent(self) -> bool:
        return self.group is not None or self.has_dates

    @property
    def strata(self) -> Array | None:
        """What splits should spread evenly: the classes, or the events."""
        if self.target and self.target.is_survival and self.event is not None:
            return self.event.astype(int)
        return self.y.values if self.target and self.target.is_classes else None

    def values(self, feature: str) -> Array:
        return self.columns[feature].values[self.rows]

    def is_categorical(self, feature: str) -> bool:
        return self.columns[feature].categorical

    def present(self, feature: str) -> Array:
        """Which rows hold a level or a finite number."""
        values = self.values(feature)
        return values != MISSING_LEVEL if self.is_categorical(feature) else np.isfinite(values)

    def take(self, positions: Array) -> "Table":
        roles: dict[str, Any] = {role.name: values[positions] for role, values in self.role_values().items()}
        return replace(
            self,
            rows=self.rows[positions],
            target=self.target and replace(self.target, values=self.target.values[positions]),
            copies=None if self.copies is None else self.copies[positions],
            baseline=None if self.baseline is None else self.baseline[positions],
            _column_digests={},
            **roles,
        )

    def followed_by(self, second: "Table") -> "Table":
        """These rows and then those of a second table, whose columns hold both."""
        roles: dict[str, Any] = {
            role.name: _joined(role, values, second) for role, values in self.role_values().items()
        }
        copies = None
        if self.copies is not None or second.copies is not None:
            copies = _numbered_on(self._originals(), second._originals())
        return replace(
            self,
            columns=second.columns,
            file_rows=second.file_rows,
            rows=np.append(self.rows, second.rows),
            target=replace(self.y, values=np.append(self.y.values, second.y.values)),
            copies=copies,
            second=None,
            _column_digests={},
            **roles,
        )

    def _originals(self) -> Array:
        """A label that each row shares with its copies alone."""
        return np.arange(len(self)) if self.copies is None else self.copies

    def without_copies(self) -> "Table":
        """One row for each set of copies, with the weight of them all."""
        if self.copies is None:
            return self
        _, first, label = np.unique(self.copies, return_index=True, return_inverse=True)
        weight = np.bincount(label, self.weight).astype(float)[np.argsort(first)]
        equal = (weight == weight[0]).all()
        return replace(self.take(np.sort(first)), weight=None if equal else weight, copies=None)

    def with_features(self, features: Iterable[str]) -> "Table":
        return replace(self, features=tuple(sorted(features)))

    def with_target(self, target: Target | None) -> "Table":
        return replace(self, target=target)

    def in_file_order(self, features: Iterable[str]) -> list[str]:
        wanted = set(features)
        return [name for name in self.columns if name in wanted]

    def sources_of(self, features: Iterable[str]) -> list[str]:
        """The user's own columns behind these features."""
        behind = (self.parts[name].sources if name in self.parts else [name] for name in features)
        return list(dict.fromkeys(source for sources in behind for source in sources))

    def without_parts(self) -> "Table":
        return self.with_features(name for name in self.features if name not in self.parts)

    def column_digest(self, feature: str) -> str:
        if feature not in self._column_digests:
            self._column_digests[feature] = digest(self.values(feature), self.columns[feature].origin)
        return self._column_digests[feature]

    @cached_property
    def digest(self) -> str:
        """Covers the values and the roles of this view, and nothing outside it."""
        target = self.target and digest(
            self.target.values, self.target.task, len(self.target.classes), self.target.derived
        )
        columns = [self.column_digest(name) for name in self.features]
        common = digest(columns, target, self.weight, self.group, self.time)
        # Runs store this digest, so what most tables lack enters it only where a table has it.
        rarer: list[Any] = [
            values for role, values in self.role_values().items() if role not in (WEIGHT, GROUP, TIME)
        ]
        if self.covariates:
            rarer += [[self.column_digest(name) for name in self.covariates], self.baseline]
        if not rarer and (self.target is None or self.target.objective.name == "auto"):
            return common
        return digest(common, *(rarer or [None]), self.target and astuple(self.target.objective))


def _joined(role: Role, first: Array, second: Table) -> Array:
    later = getattr(second, role.name)
    if role.kind == "order":
        return _numbered_on(first, np.zeros(len(second), dtype=np.int64) if later is None else later)
    if later is None:
        return _numbered_on(first, second._originals())
    return np.append(first, later)


def _numbered_on(first: Array, later: Array) -> Array:
    """Both, with the later labels above all the first."""
    return np.append(first, later + first.max() + 1)
