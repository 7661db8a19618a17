"""The `dataset` settings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from cbsel.core.copies import RepeatedRows
from cbsel.core.errors import InputError
from cbsel.core.roles import EXPOSURE, GROUP, ROLE_KEYS, ROLES, TIME, WEIGHT, Role
from cbsel.core.settings import check_keys, setting
from cbsel.core.table import ObjectiveName

LIST_KEYS = ("categorical", "numeric", "drop", "keep", "protected", "na_values")
TEXT_KEYS = (
    "path",
    "test_path",
    *ROLE_KEYS,
    "time_format",
    "positive",
    "separator",
    "decimal",
    "sheet",
)
# These say how one file was saved, so a table of new rows may have its own.
FILE_KEYS = (
    "encoding",
    "separator",
    "decimal",
    "sheet",
    "header_row",
    "transpose",
    "na_values",
    "time_format",
)

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|", "space": " "}


@dataclass
class DatasetOptions:
    name: Literal["file", "demo", "breast_cancer", "diabetes"] = "file"
    path: str | None = setting(None, "A CSV, TSV, Parquet, Excel, Feather, Stata or JSON Lines file.")
    test_path: str | None = setting(None, "A second table, which gives the verdict and the drift.")
    test: Mapping[str, Any] | None = setting(
        None, f"Keys that hold for the second table alone: {', '.join(FILE_KEYS)}."
    )
    target: str | None = setting(None, "The column to predict.")
    task: Literal["auto", "binary", "multiclass", "regression"] = setting("auto", "The kind of target.")
    objective: ObjectiveName = setting("auto", "A regression's loss, for the selectors and the scorer alike.")
    quantile: float = setting(0.5, "For objective=quantile and the metric pinball.", above=0, below=1)
    tweedie_power: float = setting(1.5, "For objective=tweedie and its deviance.", above=1, below=2)
    exposure: str | None = setting(None, EXPOSURE.help)
    positive: str | None = setting(None, "The positive class of a binary target; null is the last in order.")
    categorical: Sequence[str] = setting((), "Columns to read as categories.")
    numeric: Sequence[str] = setting((), "Columns to read as numbers; their words become missing.")
    drop: Sequence[str] = setting((), "Columns to leave out.")
    keep: Sequence[str] = setting((), "Columns that are always selected.")
    protected: Sequence[str] = setting(
        (), "Never features; the report says which kept ones stand in for them."
    )
    blocks: Mapping[str, Any] | None = setting(
        None, "Columns that stay or go together, as in {bureau:[score_*,n_loans]}."
    )
    costs: Mapping[str, Any] | None = setting(
        None, "The price of a block or a column, as in {bureau:2.5}; 0 if not given."
    )
    weight: str | None = setting(None, WEIGHT.help)
    group: str | None = setting(None, GROUP.help)
    time: str | None = setting(None, TIME.help)
    repeated_rows: RepeatedRows = setting(
        "auto",
        "Whether identical rows count as one in splits and shuffles; auto if they are copies.",
    )
    time_format: str | None = setting(None, "How dates are written, such as %d/%m/%Y; null detects it.")
    encoding: str = setting("utf-8-sig", "The text encoding. The default is UTF-8, with or without a mark.")
    separator: str | None = setting(None, "One character, tab or whitespace; null detects it.")
    decimal: Literal[".", ","] | None = setting(None, "The decimal mark; null detects it.")
    na_values: Sequence[str] = setting((), "Cell values that mean missing, in every column.")
    header_row: int | None = setting(
        None, "The line with the names, from 1, or 0 for none; null detects it.", at_least=0
    )
    sheet: str | None = setting(None, "The Excel sheet, by name or by number from 1.")
    transpose: bool = setting(False, "Whether each row is a feature, with its name in the first cell.")

    def __post_init__(self) -> None:
        for key in TEXT_KEYS:
            if (value := getattr(self, key)) is not None:
                setattr(self, key, _text(value, key))
        for key in LIST_KEYS:
            value = getattr(self, key)
            items = value if isinstance(value, list | tuple) else [] if value is None else [value]
            setattr(self, key, [_text(item, key) for item in items])
        if self.test is not None:
            check_keys(self.test, FILE_KEYS, "dataset.test.")
        if self.separator is not None:
            self.separator = _SEPARATOR_NAMES.get(self.separator, self.separator)
            if len(self.separator.encode()) != 1 and self.separator != "whitespace":
                raise InputError(
                    f"dataset.separator must be one ASCII character, tab or whitespace; got {self.separator!r}."
                )

    def role_columns(self) -> dict[Role, str]:
        return {role: name for role in ROLES if (name := getattr(self, role.name))}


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
