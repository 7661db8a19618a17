"""The `dataset` settings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from cbsel.core.addresses import title_of
from cbsel.core.errors import InputError
from cbsel.core.roles import COUNT, EVENT, EXPOSURE, FOLD, GROUP, ROLE_KEYS, ROLES, TIME, WEIGHT, Role
from cbsel.core.settings import check_keys, setting
from cbsel.core.wording import listing
from cbsel.response.choice import ObjectiveName
from cbsel.table.copies import RepeatedRows

COLUMN_LIST_KEYS = ("categorical", "numeric", "drop", "keep", "protected", "trusted", "covariates", "text")
TEXT_KEYS = (
    "path",
    "query",
    "test_path",
    "test_from",
    *ROLE_KEYS,
    "time_format",
    "separator",
    "escape",
    "decimal",
    "sheet",
)
# One label, or a list of them.
LABEL_KEYS = ("positive", "negative")
# These say how one table was saved, or which of its rows to read, so a table of new rows may have its own.
FILE_KEYS = (
    "query",
    "rows",
    "encoding",
    "separator",
    "escape",
    "short_rows",
    "decimal",
    "sheet",
    "header_row",
    "transpose",
    "na_values",
    "time_format",
)

FEWEST_SAMPLED = 100
BUILT_IN_TABLES = ("demo", "breast_cancer", "diabetes")
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|", "space": " "}


@dataclass
class DatasetOptions:
    name: str = setting("file", "A built-in table, or what to call your own in reports.")
    path: str | None = setting(
        None,
        "A file, a folder of Parquet files, a Delta table, a pattern with a star, or the URL of a store or a database.",
    )
    query: str | None = setting(None, "For a database: SQL, or the path of a .sql file.")
    max_rows: int | Literal["auto"] | None = setting(
        "auto",
        "The most rows to hold; more are sampled while reading. Null is all, and auto follows the width.",
    )
    test_path: str | None = setting(None, "A second table, which gives the verdict and the drift.")
    test_from: str | None = setting(
        None, "A date or number in dataset.time. The rows from there on are the second table."
    )
    test: Mapping[str, Any] | None = setting(
        None, f"Keys that hold for the second table alone: {', '.join(FILE_KEYS)}."
    )
    rows: Mapping[str, Any] | None = setting(
        None,
        "Use only the rows with these values or in these ranges, as in {grade:[A,B],year:{from:2023,to:2025}}.",
    )
    target: str | None = setting(None, "The column to predict.")
    task: Literal["auto", "binary", "multiclass", "regression", "survival"] = setting(
        "auto", "The kind of target."
    )
    objective: ObjectiveName = setting("auto", "A regression's loss, for the selectors and the scorer alike.")
    quantile: float = setting(0.5, "For objective=quantile and the metric pinball.", above=0, below=1)
    tweedie_power: float = setting(1.5, "For objective=tweedie and its deviance.", above=1, below=2)
    exposure: str | None = setting(None, EXPOSURE.help)
    event: str | None = setting(None, EVENT.help)
    positive: str | Sequence[str] | None = setting(
        None,
        "The positive class; null is the last in order. A list joins its labels into one class. With "
        "dataset.event, the value that means an event; null is 1 or true.",
    )
    negative: str | Sequence[str] | None = setting(
        None, "The labels of the negative class. Rows with any other label then count as unlabelled."
    )
    categorical: Sequence[str] = setting((), "Columns to read as categories.")
    numeric: Sequence[str] = setting((), "Columns to read as numbers; their words become missing.")
    text: Sequence[str] = setting((), "Columns to read as free text. Each is kept or dropped whole.")
    dates: Literal["parts", "exclude"] = setting(
        "parts", "Whether dates offer their calendar parts and their gaps to other dates."
    )
    drop: Sequence[str] = setting((), "Columns to leave out.")
    keep: Sequence[str] = setting((), "Columns that are always selected.")
    covariates: Sequence[str] = setting(
        (), "Columns that are in every model and never judged. Features are judged by what they add."
    )
    protected: Sequence[str] = setting(
        (), "Never features; the report says which kept ones stand in for them."
    )
    trusted: Sequence[str] = setting(
        (), "Columns that are no leaks. For the target: its odd values are real."
    )
    suspects: Literal["report", "drop"] = setting("report", "What to do with columns that look like leaks.")
    blocks: Mapping[str, Any] | None = setting(
        None, "Columns that stay or go together, as in {bureau:[score_*,n_loans]}."
    )
    costs: Mapping[str, Any] | None = setting(
        None, "The price of a block or a column, as in {bureau:2.5}; 0 if not given."
    )
    weight: str | None = setting(None, WEIGHT.help)
    count: str | None = setting(None, COUNT.help)
    group: str | None = setting(None, GROUP.help)
    time: str | None = setting(None, TIME.help)
    fold: str | None = setting(None, FOLD.help)
    repeated_rows: RepeatedRows = setting(
        "auto",
        "Whether identical rows count as one in splits and shuffles; auto if they are copies.",
    )
    time_format: str | Mapping[str, Any] | None = setting(
        None,
        "How dates are written, such as %d/%m/%Y, or by column, as in {issued:excel}, which also makes it a date. "
        "For numbers: unix, unix_ms, excel or sas. Null detects it.",
    )
    encoding: str = setting("utf-8-sig", "The text encoding. The default is UTF-8, with or without a mark.")
    separator: str | None = setting(None, "One character, tab or whitespace; null detects it.")
    escape: str | None = setting(None, "The character before a quote inside quotes, if it is not doubled.")
    short_rows: bool = setting(False, "Whether a line may leave out its last cells, which are then missing.")
    decimal: Literal[".", ","] | None = setting(None, "The decimal mark; null detects it.")
    na_values: Sequence[str] | Mapping[str, Any] = setting(
        (), "Values that mean missing: a list for every column, or by column, as in {age:[-7,-8]}."
    )
    header_row: int | None = setting(
        None, "The line with the names, from 1, or 0 for none; null detects it.", at_least=0
    )
    sheet: str | None = setting(None, "The Excel sheet, by name or by number from 1.")
    transpose: bool = setting(False, "Whether each row is a feature, with its name in the first cell.")

    def __post_init__(self) -> None:
        for key in TEXT_KEYS:
            value = getattr(self, key)
            if key == "time_format" and isinstance(value, Mapping):
                self.time_format = {_text(name, key): _text(own, key) for name, own in value.items()}
            elif value is not None:
                setattr(self, key, _text(value, key))
        for key in COLUMN_LIST_KEYS:
            setattr(self, key, [_text(item, key) for item in _items(getattr(self, key))])
        for key in LABEL_KEYS:
            if isinstance(labels := getattr(self, key), list | tuple):
                setattr(self, key, _cells(labels, key))
            elif labels is not None:
                setattr(self, key, _cells(labels, key)[0])
        if isinstance(self.rows, Mapping):
            self.rows = {
                _text(name, "rows"): _condition(own, f"rows.{name}") for name, own in self.rows.items()
            }
        if isinstance(self.max_rows, int) and self.max_rows < FEWEST_SAMPLED:
            raise InputError(
                f"dataset.max_rows must be at least {FEWEST_SAMPLED}, auto or null; got {self.max_rows}."
            )
        if isinstance(self.na_values, Mapping):
            self.na_values = _cells_by_column(self.na_values, "na_values")
        else:
            self.na_values = [_text(item, "na_values") for item in _items(self.na_values)]
        if self.escape is not None and len(self.escape.encode()) != 1:
            raise InputError(f"dataset.escape must be one ASCII character; got {self.escape!r}.")
        if self.test is not None:
            check_keys(self.test, FILE_KEYS, "dataset.test.")
        if self.separator is not None:
            self.separator = _SEPARATOR_NAMES.get(self.separator, self.separator)
            if len(self.separator.encode()) != 1 and self.separator != "whitespace":
                raise InputError(
                    f"dataset.separator must be one ASCII character, tab or whitespace; got {self.separator!r}."
                )

    @property
    def title(self) -> str:
        return title_of(self.path) if self.path and self.name == "file" else self.name

    @property
    def key_of_objective(self) -> str:
        return "dataset.event" if self.event else f"dataset.objective={self.objective}"

    @property
    def always_read(self) -> set[str]:
        """The columns that reach a model whatever they look like."""
        return {*self.keep, *self.covariates}

    def role_columns(self) -> dict[Role, str]:
        return {role: name for role in ROLES if (name := getattr(self, role.name))}


def _items(value: object) -> list[object]:
    if isinstance(value, list | tuple):
        return list(value)
    return [] if value is None else [value]


def _cells(values: object, key: str) -> list[str]:
    """Values to look for in a column, which may hold true and false."""
    if not _items(values):
        raise InputError(f"dataset.{key} lists no value. Give it some, or remove it.")
    return [str(item) if isinstance(item, bool) else _text(item, key) for item in _items(values)]


def _condition(given: object, key: str) -> list[str] | dict[str, str]:
    if not isinstance(given, Mapping):
        return _cells(given, key)
    check_keys(given, ["from", "to"], f"dataset.{key}.")
    if not (ends := {side: _text(end, key) for side, end in given.items() if end is not None}):
        raise InputError(f"dataset.{key} is a range without ends. Give it from, to or both.")
    return ends


def condition_text(name: str, wanted: Sequence[str] | Mapping[str, str]) -> str:
    """Of one column in `dataset.rows`."""
    if not isinstance(wanted, Mapping):
        return f"{name!r} is one of {listing(wanted, 20)}"
    words = {"from": "at least", "to": "at most"}
    return f"{name!r} is " + " and ".join(f"{words[side]} {end}" for side, end in wanted.items())


def _cells_by_column(given: Mapping[str, Any], key: str) -> dict[str, list[str]]:
    return {_text(name, key): _cells(values, f"{key}.{name}") for name, values in given.items()}


def _text(value: object, key: str) -> str:
    """YAML reads 2020 as a number, which is harmless, and `no` as false, which loses the spelling."""
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise InputError(f"dataset.{key} needs text; got {value!r}. In YAML, put the name in quotes.")
    return str(value)


def literal_hint(text: str) -> str:
    """For a path or a name that was not found, if it looks like an interpolation."""
    if "${" not in text:
        return ""
    return "Paths and names are read as typed: ${...} is filled in only in an experiment file, so set the key there."
