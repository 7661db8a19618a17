"""Tells the files that cbsel wrote in a folder from a stranger's files of the same names.

They are known by their content, so a run that was copied, killed or made by an older release needs no mark.
"""

import contextlib
import os
import re
from collections.abc import Iterable
from pathlib import Path

from cbsel.core.errors import InputError
from cbsel.core.wording import listing
from cbsel.records.folder import (
    CONFIG,
    FEATURES,
    LEADERBOARD_CSV,
    LEADERBOARD_PAGE,
    METHODS_CSV,
    MODEL_FILES,
    MODEL_RECIPE,
    REFERENCE,
    REPORT,
    RESULT,
    SCHEMA,
    STUDY,
    SWEEP_RESULT,
    TABLES,
    SavedRun,
    open_run,
    table_name,
)

# Hydra writes this while a sweep runs.
SWEEP_CONFIG = "multirun.yaml"
STUDY_LOCK = f"{STUDY}.lock"
POOLED_CSV = "leaderboard_pooled.csv"
SWEEP_NAMES = (LEADERBOARD_CSV, POOLED_CSV, METHODS_CSV, LEADERBOARD_PAGE, SWEEP_RESULT, SWEEP_CONFIG)

OPENING_BYTES = 1_000_000
_PAGE = rb"<!doctype html>.{0,500}<title>cbsel"
_OPENINGS = {
    CONFIG: rb"dataset:\s+name: .*\nscorer:.*\ncompute:",
    SCHEMA: rb'\{\s+"features": \{.*"(?:kind|na_values)": ',
    REFERENCE: rb'\{"skill":.{0,100},"scores":',
    FEATURES: rb"feature,status,reason,kind",
    REPORT: _PAGE,
    STUDY: rb'\{"op_code"|\Z',
    MODEL_RECIPE: rb'\{\s+"sha256": "\w+",\s+"learner": ',
    SWEEP_RESULT: rb'\{\s+"format_version": \d+,\s+"status": "\w+",\s+"jobs": ',
    STUDY_LOCK: rb"\Z",
    LEADERBOARD_CSV: rb"group,rank,job,overrides,",
    METHODS_CSV: rb"method,tables,skill_kept,",
    POOLED_CSV: rb"group,rank,overrides,seeds,",
    LEADERBOARD_PAGE: _PAGE,
    SWEEP_CONFIG: rb"hydra:.*cbsel\.cli\.sweep",
}


def looks_ours(path: Path, name: str | None = None) -> bool:
    """`name` is the one that cbsel would have given it, if the file may have been renamed."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return bool(re.match(_OPENINGS[name or path.name], file.read(OPENING_BYTES), re.DOTALL))


def saved_run(folder: Path) -> SavedRun | None:
    with contextlib.suppress(InputError, OSError):
        if (folder / RESULT).is_file():
            return open_run(folder)
    return None


def run_files(folder: Path) -> list[Path]:
    """What a run left here, last written first, so that the rest is still known if moving them is cut short."""
    saved = saved_run(folder)
    if saved is None and not looks_ours(folder / CONFIG):
        return []
    files = [folder / name for name in (REPORT, FEATURES, REFERENCE, SCHEMA, STUDY_LOCK, STUDY, CONFIG)]
    files = [path for path in files if looks_ours(path)]
    if looks_ours(folder / MODEL_RECIPE, MODEL_RECIPE):
        files = [
            *filter(Path.is_file, (folder / name for name in MODEL_FILES.values())),
            folder / MODEL_RECIPE,
            *files,
        ]
    if saved:
        tables = [folder / table_name(name) for name in saved.attempt.tables]
        return [folder / RESULT, *filter(Path.is_file, tables), *files]
    # Killed while saving. The tables come after features.csv, and no stranger's were here then.
    return [*folder.glob(f"{TABLES}/*.csv"), *files] if folder / FEATURES in files else files


def run_names(folder: Path) -> list[Path]:
    """Where a run may write. Plugins name their own tables, so any CSV file among those counts."""
    tables = folder / TABLES
    names = [
        folder / name for name in (RESULT, CONFIG, SCHEMA, REFERENCE, FEATURES, REPORT, STUDY, STUDY_LOCK)
    ]
    model = (folder / MODEL_RECIPE).parent
    names += [model] if model.is_file() else [folder / name for name in (MODEL_RECIPE, *MODEL_FILES.values())]
    return [*names, *(sorted(tables.glob("*.csv")) if tables.is_dir() else [tables])]


def job_folders(folder: Path) -> list[Path]:
    """The folders in which a sweep into `folder` keeps its jobs."""

    def is_job(child: Path) -> bool:
        saved = saved_run(child)
        # A killed job has no result.
        return bool(saved.sweep) if saved else child.name.isdecimal()

    return [child for child in sorted(folder.glob("*/")) if child.is_dir() and is_job(child)]


def refuse_strangers(names: Iterable[Path], ours: Iterable[Path]) -> None:
    known = set(ours)
    if strangers := [path for path in names if os.path.lexists(path) and path not in known]:
        raise InputError(
            f"cbsel did not write {listing(strangers)}, and needs the name for a file of its own. "
            "Choose another folder, or rename what is there."
        )
