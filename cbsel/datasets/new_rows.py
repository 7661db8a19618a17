"""A table of new rows, which may be saved otherwise than the run's own, and has its own keys to say how."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from cbsel.core.addresses import title_of
from cbsel.core.errors import InputError
from cbsel.core.findings import Finding, current_listener, listening, warn
from cbsel.core.settings import check_keys, from_mapping
from cbsel.datasets.files.reading import RawTable, read_frame
from cbsel.datasets.filters import no_row_left, passing, require_columns
from cbsel.datasets.missing_codes import by_column
from cbsel.datasets.options import FILE_KEYS, DatasetOptions
from cbsel.datasets.stores.batches import Batches
from cbsel.datasets.stores.holding import dropped_by, held

# What comes before one of `FILE_KEYS` where the user gives it: in a config, to a method of a `Run`, or to a verb.
IN_CONFIG, IN_PYTHON, AS_FLAG = "dataset.test.", "dataset.", "--"

_CARRIED = ("target", "encoding", "escape", "short_rows", "transpose")
_FILE_KEY = re.compile(rf"dataset\.({'|'.join(FILE_KEYS)})\b")


@dataclass(frozen=True)
class NewRows:
    # A text is an address, as in `dataset.path`. A `RawTable` is a part of the first table's own file.
    source: str | pd.DataFrame | RawTable
    # Those of `FILE_KEYS` that the user gave for this table.
    keys: Mapping[str, Any]
    key_prefix: str = IN_CONFIG
    # What to call a source that is no file.
    title: str = "the new frame"
    # A file is read once, though its cells may be read again by another schema.
    _opened: list[RawTable] = field(default_factory=list, init=False, repr=False)

    @property
    def name(self) -> str:
        return title_of(self.source) if isinstance(self.source, str) else self.title

    def options(self, first: DatasetOptions) -> DatasetOptions:
        """What can be detected is detected afresh, and the rest carries over from the first table."""
        check_keys(self.keys, FILE_KEYS, self.key_prefix)
        carried = DatasetOptions(**{key: getattr(first, key) for key in _CARRIED}, max_rows=None)
        if first.separator == "whitespace" or self._is_the_file_of(first):
            carried.separator = first.separator
        if first.header_row == 0 or self._is_the_file_of(first):
            carried.header_row = first.header_row
        if self._is_the_file_of(first):
            carried.sheet, carried.decimal = first.sheet, first.decimal
        options = from_mapping(DatasetOptions, asdict(carried) | dict(self.keys), "dataset.")
        return replace(options, na_values=by_column(first.na_values, options.na_values))

    def options_for_cases(self, first: DatasetOptions) -> DatasetOptions:
        """For rows to test on, which are chosen and sampled as the first table's were. But they are of a later time."""
        options = self.options(first)
        shared = {
            name: own
            for name, own in (first.rows or {}).items()
            if not (name == first.time and isinstance(own, Mapping))
        }
        roles: dict[str, Any] = {role.name: name for role, name in first.role_columns().items()}
        rows = {**shared, **(options.rows or {})} or None
        if any(isinstance(own, Mapping) for own in shared.values()):
            options.time_format = options.time_format or first.time_format
        return replace(options, rows=rows, max_rows=first.max_rows, drop=first.drop, **roles)

    def open(self, options: DatasetOptions, expected: Collection[str]) -> RawTable:
        if not self._opened:
            self._opened.append(self._read(options, expected))
        return self._opened[0]

    def _read(self, options: DatasetOptions, expected: Collection[str]) -> RawTable:
        if isinstance(self.source, RawTable):
            return self.source
        if isinstance(self.source, pd.DataFrame):
            return held([read_frame(self.source, options, expected)], options, spares_rare_classes=False)
        batches = Batches(self.source, options, list(expected), dropped_by(options))
        return self._with_its_encoding_named(held(batches, options, spares_rare_classes=False), options)

    def batches(self, options: DatasetOptions, wanted: Collection[str]) -> Iterator[RawTable]:
        """Every row that this table's own `rows` leaves, in its order."""
        assert isinstance(self.source, str)
        rows, is_empty = options.rows or {}, True
        for raw in Batches(self.source, options, list(wanted), lambda name: name not in {*wanted, *rows}):
            require_columns(raw.frame, rows)
            if rows:
                raw = replace(raw, frame=raw.frame[passing(raw.frame, rows, options)])
            if len(raw.frame) or not rows:
                is_empty = False
                yield self._with_its_encoding_named(raw, options)
        if is_empty:
            raise no_row_left(rows)

    def _with_its_encoding_named(self, raw: RawTable, options: DatasetOptions) -> RawTable:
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
        if first.path is None or not isinstance(self.source, str):
            return isinstance(self.source, RawTable)
        return Path(first.path).resolve() == Path(self.source).expanduser().resolve()


def flag_for(key: str) -> str:
    return AS_FLAG + key.replace("_", "-")
