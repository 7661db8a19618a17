"""A run's selection, applied to another table. `cbsel apply`, `Run.transform` and `predict` share it."""

import os
import stat
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from cbsel.core.addresses import absolute, fits_pattern, local_paths
from cbsel.core.errors import InputError
from cbsel.core.files import refuse_inputs
from cbsel.core.findings import unheard, warn
from cbsel.core.passwords import withhold
from cbsel.core.wording import listing, suggestion
from cbsel.datasets import export
from cbsel.datasets.files.notes import without_notes
from cbsel.datasets.files.reading import RawTable, with_usual_types
from cbsel.datasets.files.writing import format_to_write, write_batches
from cbsel.datasets.frames import as_pandas, labels_of, names_as_read, take_columns, with_columns
from cbsel.datasets.new_rows import IN_PYTHON, NewRows
from cbsel.datasets.options import DatasetOptions
from cbsel.datasets.schema.schema import Schema
from cbsel.datasets.stores.batches import Batches, joined
from cbsel.prediction.batch_findings import BatchFindings
from cbsel.records.result import Result
from cbsel.table.table import Table

T = TypeVar("T")


@dataclass(frozen=True)
class Reduction:
    """The cells go out untouched, but only once the schema has read them: what stops a model stops this too."""

    # The user's own columns.
    features: Sequence[str]
    # Of those features and their kept parts alone.
    schema: Schema
    # How the run's own table was read.
    first: DatasetOptions
    ids: Sequence[str]
    # All the features that the run judged.
    judged: Sequence[str]
    # Other columns that the table must have.
    needed: Sequence[str] = ()
    # Whether to add the kept parts of dates.
    derived: bool = False

    @classmethod
    def of_run(
        cls,
        result: Result,
        config: Mapping[str, Any],
        schema: Schema,
        ids: Sequence[str],
        tentative: bool,
        derived: bool = False,
    ) -> "Reduction":
        result.require_complete()
        features = [*result.selected_features, *(result.tentative_features if tentative else ())]
        first = DatasetOptions(**config["dataset"] | {"target": result.dataset.target})
        schema = schema.only(result.inputs(tentative))
        needed = [name for name in schema.columns if name not in features]
        return cls(features, schema, first, ids, result.judged, needed, derived)

    def write(self, rows: NewRows, output: Path) -> tuple[int, list[str]]:
        """Returns the count of the rows that were written, and the columns."""
        self.refuse_to_overwrite(output, rows, writes=[*self.features, *self.ids])

        def cells(raw: RawTable, options: DatasetOptions) -> tuple[pd.DataFrame, str | None]:
            parts = self._parts(raw, options)
            if not raw.frame.shape[1]:
                raise InputError(
                    "The run selected no feature, so there is nothing to write. Name a column with --id."
                )
            return export.cells_for(output, raw, self.schema, options).join(parts), raw.separator

        batches = self.by_batch(rows, cells)
        first, separator = next(batches)
        frames = chain([first], (frame for frame, _ in batches))
        return write_batches(frames, output, separator=";" if separator == ";" else ",")

    def of(self, data: Any, keys: Mapping[str, Any]) -> Any:
        """A path gives what `write` would give a typed format, and a frame gives a frame of its own kind."""
        rows = new_rows(data, keys)

        def typed(raw: RawTable, options: DatasetOptions) -> pd.DataFrame:
            return (
                export.typed(raw, self.schema, options)
                .reindex(raw.frame.index)
                .join(self._parts(raw, options))
            )

        if isinstance(rows.source, str):
            return joined(list(self.by_batch(rows, typed))).reset_index(drop=True)
        reduced, raw, options = self.taken_from(data, rows)
        with rows.named_in_messages():
            return with_columns(reduced, self._parts(raw, options))

    def by_batch(
        self, rows: NewRows, work: Callable[[RawTable, DatasetOptions], T], stops_at: str | None = None
    ) -> Iterator[T]:
        """`work` gets the wanted columns of each batch, with every row that may be a case. Findings come in the end."""
        findings = BatchFindings()
        with rows.named_in_messages():
            options = rows.options(self.first)
            remedy = "Add them, or check dataset.header_row, dataset.separator and dataset.transpose."
            batches = rows.batches(options, wanted=[*self.features, *self.needed, *self._carried])
        while True:
            with rows.named_in_messages():
                with findings.of_a_batch() as note_rows:
                    if (raw := next(batches, None)) is not None:
                        note_rows(raw.frame.index)
                        raw, _ = without_notes(raw, options.na_values, self.schema.subheadings)
                        done = work(
                            replace(raw, frame=raw.frame.iloc[:, self._places(list(raw.frame), remedy)]),
                            options,
                        )
                if raw is None:
                    return findings.report(stops_at)
            yield done

    def taken_from(self, data: Any, rows: NewRows) -> tuple[Any, RawTable, DatasetOptions]:
        """The wanted columns of a frame: as a frame of its own kind, and for the schema to read."""
        with rows.named_in_messages():
            options = rows.options(self.first)
            if options.transpose:
                data = (
                    replace(rows, source=as_pandas(data)).open(options, self._carried).frame.infer_objects()
                )
            names = names_as_read(labels_of(data))
            places = self._places(names, remedy="Add them.")
        reduced = take_columns(data, places)
        cells = with_usual_types(as_pandas(reduced)).set_axis([names[place] for place in places], axis=1)
        if not places:
            # Polars forgets the rows of a frame without columns.
            cells = as_pandas(data).iloc[:, :0]
        return reduced, RawTable(cells.set_axis(pd.RangeIndex(1, len(cells) + 1)), from_python=True), options

    def refuse_to_overwrite(self, output: Path, rows: NewRows, writes: Sequence[str]) -> None:
        assert isinstance(rows.source, str)
        refuse_inputs([output], local_paths(rows.source), "Give -o another name.")
        for source in filter(None, (rows.source, self.first.path, self.first.test_path)):
            if "*" in source and fits_pattern(
                output.absolute().as_posix(), Path(absolute(source)).as_posix()
            ):
                raise InputError(f"{output} would become a part of {source}. Give -o another name.")
        format_to_write(output)
        if output.exists() and not output.stat().st_mode & stat.S_IWUSR:
            raise InputError(f"{output} is read-only. Give -o another name.")
        if output.exists() and self._may_be_a_full_table(output, writes):
            raise InputError(
                f"{output} has every feature that the run judged, so it may be one of the run's tables, and those "
                "are never overwritten. Give -o another name, or delete the file."
            )

    @property
    def _carried(self) -> list[str]:
        """The columns that come along if the table has them."""
        return [*self.ids, *self.schema.outcomes]

    def _may_be_a_full_table(self, file: Path, writes: Sequence[str]) -> bool:
        """Tables move, and are renamed and copied, so the saved paths do not find them all."""
        writes_all = set(self.judged) <= set(writes)
        names = {Path(path).name for path in (self.first.path, self.first.test_path) if path}
        if writes_all and file.name not in names:
            # An earlier output has the same columns, so only the name tells the two apart.
            return False
        options = replace(self.first, query=None, rows=None)
        try:
            with unheard():
                return set(self.judged) <= set(next(iter(Batches(str(file), options, self.judged))).frame)
        except InputError:
            return False

    def _places(self, names: list[str], remedy: str) -> list[int]:
        present = set(names)
        if missing := [name for name in self.features if name not in present]:
            hint = suggestion(missing[0], sorted(present.difference(self.features)), remedy)
            raise InputError(f"The table lacks selected columns: {listing(missing, most=20)}. {hint}")
        if missing := [name for name in self.needed if name not in present]:
            raise InputError(f"The table lacks {listing(missing)}. {suggestion(missing[0], names, remedy)}")
        if absent := [name for name in self.ids if name not in present]:
            warn(
                "absent_columns",
                f"The table has no column {listing(absent)} to carry along.",
                features=absent,
            )
        wanted = {*self.features, *self.needed, *self._carried}
        return [place for place, name in enumerate(names) if name in wanted]

    def _parts(self, raw: RawTable, options: DatasetOptions) -> pd.DataFrame:
        """Those that were asked for. The score of a text is none of them: on the run's own rows it would leak."""
        wanted = self.schema.feature_map.of_dates() if self.derived else []
        if not len(raw.frame):
            return pd.DataFrame(columns=wanted, dtype=float)
        parsed = self.schema.read(raw, self.schema.columns, options)
        table = self.schema.encode(parsed, Table({}, (), np.arange(len(raw.frame))))
        return pd.DataFrame({name: table.values(name) for name in wanted}, index=raw.frame.index)


def new_rows(data: Any, keys: Mapping[str, Any]) -> NewRows:
    """For a path or a frame from Python. A frame stays with its caller, who takes only some of its columns."""
    source = withhold(os.fspath(data)) if isinstance(data, str | os.PathLike) else pd.DataFrame()
    return NewRows(source, keys, IN_PYTHON)
