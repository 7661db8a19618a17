"""A table of new rows, which may be saved otherwise than the run's own, and has its own keys to say how."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from cbsel.core.errors import InputError
from cbsel.core.findings import Finding, current_listener, listening, warn
from cbsel.core.memory import refusing_when_memory_ends
from cbsel.core.settings import check_keys, from_mapping
from cbsel.datasets.files.reading import RawTable, read_file, read_frame
from cbsel.datasets.missing_codes import by_column
from cbsel.datasets.options import FILE_KEYS, DatasetOptions

# What comes before one of `FILE_KEYS` where the user gives it: in a config, to a method of a `Run`, or to a verb.
IN_CONFIG, IN_PYTHON, AS_FLAG = "dataset.test.", "dataset.", "--"

_CARRIED = ("target", "encoding", "escape", "short_rows", "transpose")
_FILE_KEY = re.compile(rf"dataset\.({'|'.join(FILE_KEYS)})\b")


@dataclass(frozen=True)
class NewRows:
    # A `RawTable` is a part of the first table's own file.
    source: Path | pd.DataFrame | RawTable
    # Those of `FILE_KEYS` that the user gave for this table.
    keys: Mapping[str, Any]
    key_prefix: str = IN_CONFIG
    # What to call a source that is no file.
    title: str = "the new frame"
    # A file is read once, though its cells may be read again by another schema.
    _opened: list[RawTable] = field(default_factory=list, init=False, repr=False)

    @property
    def name(self) -> str:
        return self.source.name if isinstance(self.source, Path) else self.title

    def options(self, first: DatasetOptions) -> DatasetOptions:
        """What can be detected is detected afresh, and the rest carries over from the first table."""
        check_keys(self.keys, FILE_KEYS, self.key_prefix)
        carried = DatasetOptions(**{key: getattr(first, key) for key in _CARRIED})
        if first.separator == "whitespace" or self._is_the_file_of(first):
            carried.separator = first.separator
        if first.header_row == 0 or self._is_the_file_of(first):
            carried.header_row = first.header_row
        if self._is_the_file_of(first):
            carried.sheet, carried.decimal = first.sheet, first.decimal
        options = from_mapping(DatasetOptions, asdict(carried) | dict(self.keys), "dataset.")
        return replace(options, na_values=by_column(first.na_values, options.na_values))

    def open(self, options: DatasetOptions, expected: Collection[str]) -> RawTable:
        if not self._opened:
            self._opened.append(self._read(options, expected))
        return self._opened[0]

    @refusing_when_memory_ends()
    def _read(self, options: DatasetOptions, expected: Collection[str]) -> RawTable:
        if isinstance(self.source, RawTable):
            return self.source
        if isinstance(self.source, pd.DataFrame):
            return read_frame(self.source, options, expected)
        raw = read_file(self.source, options, expected)
        is_carried = "encoding" not in self.keys and not options.encoding.lower().startswith(
            ("utf-8", "utf8")
        )
        if is_carried and raw.separator is not None:
            # UTF-8 text decodes under most legacy encodings, into other letters and without an error.
            warn(
                "encoding",
                f"The text is read as {options.encoding}, as the first table's was.",
                "If it is in another encoding, name that, as in dataset.encoding=utf-8.",
            )
        return raw

    @contextmanager
    def named_in_messages(self) -> Iterator[None]:
        """The block's findings and stops name this table, and the keys that hold for it alone."""
        pass_on = current_listener()

        def about_this_table(finding: Finding) -> None:
            evidence = f"In {self.name}: {self._with_own_keys(finding.evidence)}"
            pass_on(replace(finding, evidence=evidence, action=self._with_own_keys(finding.action)))

        try:
            with listening(about_this_table):
                yield
        except InputError as error:
            raise InputError(f"In {self.name}: {self._with_own_keys(str(error))}") from None

    def _with_own_keys(self, text: str) -> str:
        if self.key_prefix != AS_FLAG:
            return _FILE_KEY.sub(lambda key: self.key_prefix + key[1], text)
        text = re.sub(r"(dataset\.(?:transpose|short_rows))=true", r"\1", text)
        return _FILE_KEY.sub(lambda key: flag_for(key[1]), text)

    def _is_the_file_of(self, first: DatasetOptions) -> bool:
        if first.path is None or not isinstance(self.source, Path):
            return isinstance(self.source, RawTable)
        return Path(first.path).resolve() == self.source.resolve()


def flag_for(key: str) -> str:
    return AS_FLAG + key.replace("_", "-")
