"""A run's selection, applied to another table. `cbsel apply` and `Run.transform` share it."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from cbsel.core.errors import warn
from cbsel.core.settings import from_mapping
from cbsel.core.wording import listing
from cbsel.datasets import export
from cbsel.datasets.files.reading import read_frame
from cbsel.datasets.options import DatasetOptions
from cbsel.job.frames import as_pandas, labels_of, names_as_read, take_columns


@dataclass(frozen=True)
class Reduction:
    result: Mapping[str, Any]
    config: Mapping[str, Any]
    ids: Sequence[str] = ()
    tentative: bool = False

    @property
    def features(self) -> list[str]:
        undecided = self.result["tentative_features"] if self.tentative else []
        return [*self.result["selected_features"], *undecided]

    @property
    def extras(self) -> list[str]:
        """The columns that come along if the table has them."""
        return [*self.ids, *filter(None, [self.result["dataset"]["target"]])]

    def write(self, source: Path, output: Path, layout: Mapping[str, Any]) -> pd.DataFrame:
        """`layout` holds any `dataset` keys that are given for this table."""
        frame = export.reduce_file(source, output, self._reading(source, layout), self.features, self.extras)
        self._warn_of_absent_ids(source.name, frame.columns)
        return frame

    def of(self, data: Any, layout: Mapping[str, Any]) -> Any:
        if isinstance(data, str | os.PathLike):
            path = Path(data).expanduser()
            frame = export.read_reduced(path, self._reading(path, layout), self.features, self.extras)
            self._warn_of_absent_ids(path.name, frame.columns)
            return frame
        if (options := self._reading(None, layout)).transpose:
            data = read_frame(as_pandas(data), options, self.extras).frame.infer_objects()
        names = names_as_read(labels_of(data))
        places = export.chosen_places(names, self.features, self.extras, "The frame", "Add them.")
        self._warn_of_absent_ids("The frame", names)
        return take_columns(data, places)

    def _reading(self, file: Path | None, layout: Mapping[str, Any]) -> DatasetOptions:
        then = DatasetOptions(**self.config["dataset"])
        options = replace(then, numeric=(), categorical=self.result["dataset"]["categorical"])
        return for_another_table(options, file, layout)

    def _warn_of_absent_ids(self, table: str, names: Collection[str]) -> None:
        if absent := [name for name in self.ids if name not in names]:
            warn(f"{table} has no column {listing(absent)} to carry along.")


def for_another_table(
    options: DatasetOptions, file: Path | None, layout: Mapping[str, Any]
) -> DatasetOptions:
    """It may be saved differently, so all that can be detected is detected afresh. `layout` has the last word."""
    if not (options.path and file and Path(options.path).resolve() == file.resolve()):
        options = replace(
            options,
            separator="whitespace" if options.separator == "whitespace" else None,
            header_row=0 if options.header_row == 0 else None,
            sheet=None,
        )
    return from_mapping(DatasetOptions, asdict(options) | dict(layout), "dataset.")
