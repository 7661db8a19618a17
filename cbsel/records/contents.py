"""All that a run holds, in memory or in its folder."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from cbsel.core.saved_model import SavedModel
from cbsel.datasets.schema.schema import Schema
from cbsel.records.folder import SavedRun
from cbsel.records.model import read_model
from cbsel.records.reference import Reference, read_reference
from cbsel.records.result import Result


@dataclass(frozen=True, eq=False)
class Contents:
    result: Result
    # With every default spelt out.
    config: dict[str, Any]
    schema: Schema
    features: pd.DataFrame
    tables: dict[str, pd.DataFrame]
    model: SavedModel | None
    reference: Reference | None

    @classmethod
    def of(cls, saved: SavedRun) -> "Contents":
        # A run that failed says so here, before its missing files pass for damage.
        result = saved.result
        parts = saved.schema(), saved.features(), saved.tables(), read_model(saved), read_reference(saved)
        return cls(result, saved.config, *parts)


class HeldRun(SavedRun):
    """A run in memory, for whatever reads saved ones. Its name stands where a folder's would."""

    def __init__(self, name: str, contents: Contents) -> None:
        super().__init__(Path(name), contents.result)
        self._contents = contents

    @property
    def config(self) -> dict[str, Any]:
        return self._contents.config

    def features(self) -> pd.DataFrame:
        return self._contents.features

    def tables(self) -> dict[str, pd.DataFrame]:
        return self._contents.tables

    def table(self, name: str) -> pd.DataFrame | None:
        return self._contents.tables.get(name)
