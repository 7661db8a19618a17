"""The files of a run folder: their names and text, and opening them again."""

import copy
import json
import re
import secrets
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import pandas as pd
import yaml

from cbsel.core.errors import InputError
from cbsel.core.findings import Finding
from cbsel.core.plain import plain
from cbsel.datasets.schema.schema import Schema
from cbsel.records.migrations import FORMAT_VERSION, Stored, as_it_was_read, migrated_run, migrated_schema
from cbsel.records.project import with_found_paths, with_relative_paths
from cbsel.records.result import Attempt, Result

RESULT = "result.json"
CONFIG = "config.yaml"
SCHEMA = "schema.json"
REFERENCE = "reference.json"
FEATURES = "features.csv"
REPORT = "report.html"
STUDY = "study.log"
MODEL_RECIPE = "model/recipe.json"
MODEL_FILES = {
    "catboost": "model/learner.cbm",
    "lightgbm": "model/learner.txt",
    "linear": "model/learner.json",
}
TABLES, EARLIER = "tables", "earlier-runs"
SWEEP_RESULT = "sweep.json"
METHODS_CSV = "methods.csv"
LEADERBOARD_CSV, LEADERBOARD_PAGE = "leaderboard.csv", "leaderboard.html"

# Ten times as quick, where PyYAML has it.
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_FORMULA_START = ("=", "+", "-", "@", "\t", "\r")
# CSV keeps no types, so the columns that hold names or labels are known by their own names.
_NAME_COLUMNS = re.compile(r"(\w+_)?feature(_\d)?|block|stand_in|column|unit|bin|class|since")


@dataclass
class SavedRun:
    """Whichever release wrote it, it has today's shape."""

    folder: Path
    attempt: Attempt
    # Only for a run in an older format.
    _migrated: Stored | None = None

    @property
    def has_selection(self) -> bool:
        return isinstance(self.attempt, Result)

    @property
    def result(self) -> Result:
        """Raises `InputError` for a run that came to no selection."""
        if not isinstance(self.attempt, Result):
            status, cause = self.attempt.status, self.attempt.error or None
            raise InputError(f"The run in {self.folder} is {status} ({cause}). Run it again first.")
        return self.attempt

    @property
    def config(self) -> dict[str, Any]:
        config = copy.deepcopy(self._migrated.config) if self._migrated else _read_config(self.folder)
        if config is None:
            raise damaged(self.folder / CONFIG)
        return with_found_paths(as_it_was_read(config), self.folder, self.attempt.provenance.directory)

    @property
    def migration_notes(self) -> list[Finding]:
        """What someone who runs its config again should know."""
        return self._migrated.notes if self._migrated else []

    def schema(self) -> Schema:
        path = self.folder / SCHEMA
        try:
            stored = self._migrated.schema if self._migrated else json.loads(path.read_bytes())
            return migrated_schema(stored, self.config, self.result.dataset.digest)
        except (OSError, ValueError, KeyError, TypeError):
            raise damaged(self.folder / CONFIG if self._migrated else path) from None

    def features(self) -> pd.DataFrame:
        return _read_csv(self.folder / FEATURES)

    def tables(self) -> dict[str, pd.DataFrame]:
        return {name: _read_csv(self.folder / table_name(name)) for name in self.attempt.tables}

    def table(self, name: str) -> pd.DataFrame | None:
        """None if the run has no such table, or has lost it."""
        path = self.folder / table_name(name)
        return pd.read_csv(path) if name in self.attempt.tables and path.is_file() else None

    def study(self) -> str:
        path = self.folder / STUDY
        return path.read_text("utf-8") if self.attempt.tuning and path.is_file() else ""

    @property
    def sweep(self) -> str | None:
        """The name of the sweep that this run was a job of."""
        return self.attempt.provenance.sweep


def new_run_name() -> str:
    """The random end keeps apart runs that start in the same second."""
    return f"{time.strftime('%Y-%m-%d-%H%M%S')}-{secrets.token_hex(3)}"


def open_run(folder: Path) -> SavedRun:
    folder = folder.parent if folder.name == RESULT else folder
    if not (folder / RESULT).is_file():
        jobs = sorted(folder.glob(f"*/{RESULT}"))
        remedy = f"Name one of its runs, such as {jobs[0].parent}" if jobs else "Name a finished run's folder"
        raise InputError(f"{folder} has no {RESULT}. {remedy}.")
    try:
        result = json.loads((folder / RESULT).read_bytes())
        newer = result["format_version"] > FORMAT_VERSION
        ours = newer or ("status" in result and "cbsel" in result["provenance"]["versions"])
    except (ValueError, KeyError, TypeError):
        ours = False
    strange = f"{folder / RESULT} is damaged or is not cbsel's"
    if not ours:
        raise InputError(f"{strange}. Restore it, or name another run.")
    if newer:
        raise InputError(
            f"{folder} has format {result['format_version']}, from a newer cbsel; this one reads up to "
            f"{FORMAT_VERSION}. Upgrade cbsel to open it."
        )
    is_older = result["format_version"] < FORMAT_VERSION
    migrated = migrated_run(folder, result, _read_config(folder)) if is_older else None
    kind = Result if result["status"] in ("complete", "partial") else Attempt
    try:
        return SavedRun(folder, msgspec.convert(result, kind), migrated)
    except msgspec.ValidationError as error:
        raise InputError(f"{strange} ({error}). Restore it, or name another run.") from None


def find_runs(folder: Path) -> list[SavedRun]:
    """The run in a folder, or all those below it."""
    found = [] if (folder / RESULT).is_file() else run_folders(folder)
    return [open_run(path) for path in found or [folder]]


def run_folders(folder: Path) -> list[Path]:
    """Those below `folder`, in the order of their numbers, without the runs that were moved aside."""
    found = [path.parent for path in folder.rglob(RESULT) if EARLIER not in path.relative_to(folder).parts]
    return sorted(found, key=lambda path: (len(str(path)), path))


def table_name(name: str) -> str:
    stem = re.sub(r"[^\w-]", "_", name)
    return f"{TABLES}/{stem}.csv"


def config_text(config: Mapping[str, Any]) -> str:
    return yaml.safe_dump(with_relative_paths(config), sort_keys=False, allow_unicode=True)


def result_text(result: Attempt | Mapping[str, Any]) -> str:
    return json.dumps(plain(result), indent=2, allow_nan=False) + "\n"


def schema_text(schema: Schema) -> str:
    return json.dumps(msgspec.to_builtins(schema, enc_hook=plain), indent=1) + "\n"


def study_text(records: Sequence[Mapping[str, Any]]) -> str:
    """As Optuna writes a journal."""
    return "".join(json.dumps(record, separators=(",", ":")) + "\n" for record in records)


def csv_text(frame: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    safe = frame.rename(columns=_as_text)
    for name in [name for name, dtype in safe.dtypes.items() if not pd.api.types.is_numeric_dtype(dtype)]:
        safe[name] = safe[name].map(_as_text)
    return safe.to_csv(index=False)


def damaged(path: Path) -> InputError:
    return InputError(f"{path} is missing or damaged. Restore it, or run again.")


def _read_config(folder: Path) -> dict[str, Any] | None:
    try:
        return dict(yaml.load((folder / CONFIG).read_bytes(), _LOADER))
    except (OSError, yaml.YAMLError, TypeError, ValueError):
        return None


def _read_csv(path: Path) -> pd.DataFrame:
    """The reverse of `csv_text`. A name such as NA or 007 stays text."""
    try:
        header = pd.read_csv(path, nrows=0).columns
        names = {name: object for name in header if _NAME_COLUMNS.fullmatch(name)}
        frame = pd.read_csv(path, dtype=names, keep_default_na=False, na_values=[""])
    except pd.errors.EmptyDataError:
        return pd.DataFrame()
    except (OSError, ValueError):
        raise damaged(path) from None
    for name in frame.columns.difference(frame.select_dtypes(["number", "bool"]).columns):
        frame[name] = frame[name].map(_as_written)
    return frame.rename(columns=_as_written)


def _as_written(cell: Any) -> Any:
    return cell[1:] if isinstance(cell, str) and _as_text(cell[1:]) == cell else cell


def _as_text(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_START) else cell
