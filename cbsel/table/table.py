"""The table that selectors see: encoded columns, a target, and the roles that govern splits."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import astuple, dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from cbsel.core.digests import digest
from cbsel.core.dtypes import Array
from cbsel.core.errors import InputError
from cbsel.core.roles import Role, RoleValues
from cbsel.response.base import Response
from cbsel.response.objectives import Objective
from cbsel.table.feature_map import FeatureMap

Split = Literal["both", "time", "group"]

MISSING_LEVEL = -1


@dataclass(frozen=True, eq=False)
class Column:
    """Floats with NaN for missing, or integer level codes with `MISSING_LEVEL`."""

    values: Array
    categorical: bool
    # What to subtract so that CatBoost's float32 can tell apart values such as epoch seconds.
    origin: float = 0.0

    @property
    def kind(self) -> str:
        return "categorical" if self.categorical else "numeric"


@dataclass(frozen=True, eq=False)
class Table(RoleValues):
    """What a selector's `select` is given: a view of some rows and features, with their target and roles.

    cbsel builds it, and a selector only reads it. `len(table)` counts its rows. `take` and `with_features` give other
    views. Views share their columns, so they cost little.

    Attributes
    ----------
    features : tuple of str
        The names to judge. They are sorted, so that no result depends on the order of the columns in a file.
    y : Response
        The target, with its `values` and its `task`.
    weight, group, time : ndarray or None
        Each row's weight, the code of its group, and the rank of its time.
    event : ndarray or None
        For survival, whether each follow-up ended in an event.
    keep : frozenset of str
        The features that must end up selected. cbsel sees to that itself.
    covariates : tuple of str
        The columns that every model gets, and that no selector judges.
    columns : mapping
        All the encoded columns, in the file's order. Read them through `values`.
    copies : ndarray or None
        A label that rows share if they are copies of one another.
    split : {"both", "time", "group"}
        The role that a split follows when there is both a group and a time.

    Examples
    --------
    >>> from cbsel import SelectionResult, Selector, demo_data
    >>> class Numbers(Selector):
    ...     def select(self, table, engine):
    ...         print(len(table), table.features, table.y.task)
    ...         status = ["rejected" if table.is_categorical(name) else "selected" for name in table.features]
    ...         return SelectionResult.from_columns(table, {"status": status, "reason": "Only numbers stay."})
    >>> X, y = demo_data(rows=300)
    >>> Numbers().fit(X[["home", "debt_to_income"]], y).get_feature_names_out()
    300 ('debt_to_income', 'home') binary
    ['debt_to_income']
    """

    columns: Mapping[str, Column] = field(repr=False)
    features: tuple[str, ...]
    rows: Array = field(repr=False)
    target: Response | None = field(default=None, repr=False)
    keep: frozenset[str] = frozenset()
    feature_map: FeatureMap = field(default_factory=FeatureMap, repr=False)
    # Columns that every model gets, and that no selector judges.
    covariates: tuple[str, ...] = ()
    # Whether these rows are one of many random draws, whose selections a caller will pool.
    resampled: bool = field(default=False, repr=False)
    copies: Array | None = field(default=None, repr=False)
    split: Split = "both"
    # Under a gap, for each time and lastly for a second table: how many of the first times may train for it.
    settled: Array | None = field(default=None, repr=False)
    # For each row of the file, whether it helped to choose a list that is in use.
    was_seen: Array | None = field(default=None, repr=False)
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

    def __post_init__(self) -> None:
        if self.target and self.target.weight is not self.weight:
            object.__setattr__(self, "target", replace(self.target, weight=self.weight))

    def __getstate__(self) -> dict[str, Any]:
        """What no fit reads does not travel to workers."""
        return self.__dict__ | {"second": None, "every_row": None, "file_rows": None, "was_seen": None}

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def y(self) -> Response:
        """The target, for code that cannot work without one. It raises `ValueError` if there is none.

        `y.values` has each row's number, or the code of its class from 0 up. `y.task` is "binary", "multiclass",
        "regression" or "survival".
        """
        if self.target is None:
            raise ValueError("This table has no target.")
        return self.target

    @property
    def event(self) -> Array | None:
        """For survival, 1 where a follow-up ended in an event and 0 where it was censored. Otherwise None."""
        return getattr(self.target, "event", None)

    @property
    def inputs(self) -> tuple[str, ...]:
        """All the columns that a model gets."""
        return *self.features, *self.covariates

    @property
    def row_numbers(self) -> Array:
        """Each row's number among the file's data rows, from 1, as messages count them."""
        return self.rows + 1 if self.file_rows is None else self.file_rows[self.rows]

    @property
    def has_dates(self) -> bool:
        """Whether the rows have more than one time. Rows of one date have no order to respect."""
        return self.time is not None and bool((self.time != self.time[:1]).any())

    @property
    def is_dependent(self) -> bool:
        """Whether the rows have groups, or more than one time."""
        return self.group is not None or self.has_dates

    def values(self, feature: str) -> Array:
        """Get one column's values in the rows of this view.

        Parameters
        ----------
        feature : str
            The column's name.

        Returns
        -------
        ndarray of shape (len(table),)
            Numbers are floats, with NaN for missing. Levels are whole-number codes, with −1 for missing. With
            covariates, the numbers that `select` sees are cleared of them.
        """
        return self.columns[feature].values[self.rows]

    def is_categorical(self, feature: str) -> bool:
        """Say whether a column holds levels, and not numbers.

        Parameters
        ----------
        feature : str
            The column's name.

        Returns
        -------
        bool
            If true, `values` gives codes.
        """
        return self.columns[feature].categorical

    def present(self, feature: str) -> Array:
        """Which rows hold a level or a finite number."""
        values = self.values(feature)
        return values != MISSING_LEVEL if self.is_categorical(feature) else np.isfinite(values)

    def take(self, positions: Array) -> "Table":
        """Get a view of some of the rows, with their target and roles.

        Parameters
        ----------
        positions : ndarray of int
            The rows' places in this view, from 0.

        Returns
        -------
        Table
            Those rows in that order, with the same features.
        """
        roles: dict[str, Any] = {role.name: values[positions] for role, values in self.role_values().items()}
        return replace(
            self,
            rows=self.rows[positions],
            target=self.target and self.target.take(positions),
            copies=None if self.copies is None else self.copies[positions],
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
            feature_map=second.feature_map,
            file_rows=second.file_rows,
            rows=np.append(self.rows, second.rows),
            target=self.y.followed_by(second.y),
            copies=copies,
            was_seen=None,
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
        """Get a view of the same rows with other features, such as the columns for one fit.

        Parameters
        ----------
        features : iterable of str
            Names of the table's columns, in any order.

        Returns
        -------
        Table
            Its `features` are those names, sorted.
        """
        return replace(self, features=tuple(sorted(features)))

    def with_target(self, target: Response | None) -> "Table":
        """The same view with another target, or with none."""
        return replace(self, target=target)

    def predicting(self, other: Response | None) -> "Table":
        """With something else than the user's target to predict, and so without its covariates."""
        return replace(self, target=other, covariates=())

    def as_learnt(self, risks: Array | None = None) -> "Table":
        """With its target in the form that a model is fitted to. Some model's `risks` settle a baseline hazard."""
        return self.with_target(self.y.as_learnt(risks))

    def check_target(self, asked_by: str, objective: Objective | None = None) -> None:
        """Raise `InputError` with the first row that this objective, or else the target's own, cannot take."""
        objective = objective or self.y.objective
        misfits = objective.misfits(self.y.values)
        if misfits.any():
            row, value = self.row_numbers[misfits.argmax()], self.y.values[misfits.argmax()]
            raise InputError(
                f"{asked_by} needs a target of {objective.needs}, but data row {row:,} holds {value:g}. "
                f"{objective.remedy}"
            )

    def in_file_order(self, features: Iterable[str]) -> list[str]:
        """These features, in the order of the file's columns."""
        wanted = set(features)
        return [name for name in self.columns if name in wanted]

    def with_values(self, values: Mapping[str, Array]) -> "Table":
        """With these numbers, one for each row of the file, in place of some features' own."""
        changed = {name: Column(own, categorical=False) for name, own in values.items()}
        return replace(self, columns={**self.columns, **changed}, _column_digests={})

    def learnt_on(self, train: Array | None = None) -> "Table":
        """With whatever features are learnt from the target learnt from these of its rows, or else from them all."""
        if not self.feature_map.texts or self.target is None or self.target.derived:
            return self
        training = self if train is None else self.take(train)
        return self.with_values(self.feature_map.text_scores(self.features, training))

    def column_count(self, features: Iterable[str] | None = None) -> int:
        """How many of the user's columns these features, or else all, come from. It is the count that people read."""
        return len(self.feature_map.sources_of(self.features if features is None else features))

    def without_columns(self, names: Collection[str]) -> "Table":
        """Without these of the user's columns, and whatever is derived from them."""
        gone = set(names)
        return self.without_features(
            [name for name in self.features if not gone.isdisjoint(self.feature_map.sources_of([name]))]
        )

    def without_features(self, names: Collection[str]) -> "Table":
        """They leave their blocks too."""
        left = set(self.features).difference(names)
        blocks = {block: tuple(filter(left.__contains__, members)) for block, members in self.blocks.items()}
        return replace(self.with_features(left), blocks={block: own for block, own in blocks.items() if own})

    def as_given(self) -> "Table":
        """With only the features that are the user's columns as they stand."""
        return self.with_features(name for name in self.features if name not in self.feature_map.parts)

    def column_digest(self, feature: str) -> str:
        """A hash of one column's values in the rows of this view."""
        if feature not in self._column_digests:
            self._column_digests[feature] = digest(self.values(feature), self.columns[feature].origin)
        return self._column_digests[feature]

    @cached_property
    def digest(self) -> str:
        """A hash of the values and the roles of this view, and of nothing outside it."""
        target = self.target
        columns = [self.column_digest(name) for name in self.features]
        common = digest(columns, target and target.digest, self.weight, self.group, self.time)
        # Runs store this digest, so what most tables lack enters it only where a table has it.
        rarer: list[Any] = target.role_values if target else []
        if self.fold is not None:
            rarer.append(self.fold)
        if self.covariates:
            rarer += [[self.column_digest(name) for name in self.covariates], target and target.baseline]
        if not rarer and (target is None or target.choice.name == "auto"):
            return common
        return digest(common, *(rarer or [None]), target and astuple(target.choice))


def _joined(role: Role, first: Array, second: Table) -> Array:
    later = getattr(second, role.name)
    if role.kind == "order":
        return _numbered_on(first, np.zeros(len(second), dtype=np.int64) if later is None else later)
    if later is None and role.kind == "amount":
        return np.append(first, np.ones(len(second)))
    if later is None:
        return _numbered_on(first, second._originals())
    return np.append(first, later)


def _numbered_on(first: Array, later: Array) -> Array:
    """Both, with the later labels above all the first."""
    return np.append(first, later + first.max() + 1)
