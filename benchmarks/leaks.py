"""The leak audit on tables with and without leaks, and `check --strict` on random halves.

    python benchmarks/leaks.py DATA_FOLDER audit
    python benchmarks/leaks.py DATA_FOLDER gate [--splits N]

The tables with leaks are listed in DATA_FOLDER/league/leaks/index.csv, with their `leak columns`.
"""

import argparse
import time
import warnings
from pathlib import Path
from typing import Any
from unittest import mock

import joblib
import pandas as pd
from league_tables import Entry, entries

import cbsel
from cbsel.job.stages import auditing

QUIET: dict[str, Any] = {"compute": {"n_jobs": 1}, "verbose": False}
HALF_ROWS = 1000


def audited(path: Path, target: str, **dataset: Any) -> tuple[list[str], float]:
    """What the audit names, and its CPU seconds."""
    spent = []

    def timed(work: Any) -> Any:
        def call(*arguments: Any) -> Any:
            started = time.process_time()
            found = work(*arguments)
            spent.append(time.process_time() - started)
            return found

        return call

    steps = {name: timed(getattr(auditing, name)) for name in ("audit", "repeated_entities")}
    with mock.patch.multiple(auditing, **steps):
        run = cbsel.run(
            path,
            target,
            selector={"name": "fixed", "features": "*"},
            dataset=dataset,
            evaluation="none",
            **QUIET,
        )
    alarms = [found for found in run.result["findings"] if found["kind"] in ("giveaway", "repeated_entities")]
    return [*run.result["suspects"], *(name for found in alarms for name in found["features"])], sum(spent)


def audit(folder: Path) -> None:
    for row in pd.read_csv(folder / "leaks" / "index.csv").fillna("").to_dict("records"):
        dropped = list(filter(None, row["not features"].split(";")))
        named, seconds = audited(
            folder / "leaks" / row["file"], row["target"], task=row["task"], drop=dropped
        )
        leaks = set(row["leak columns"].split(";"))
        others = sorted(set(named) - leaks)
        print(
            f"{row['name']}: {len(leaks & set(named))} of {len(leaks)} leaks, others {others}, {seconds:.1f} s"
        )
    for entry in entries(folder):
        named, seconds = audited(entry.path, entry.target, task=entry.task)
        print(f"clean {entry.name}: {named}, {seconds:.2f} s", flush=True)


def gate_on_halves(entry: Entry, split: int) -> list[str]:
    warnings.simplefilter("ignore")
    frame = entry.cut(split).frame
    rows = min(HALF_ROWS, len(frame) // 2)
    first, later = frame[:rows], frame[rows : 2 * rows]
    later = later[later[entry.target].isin(first[entry.target])] if entry.task != "regression" else later
    run = cbsel.run(
        first, entry.target, selector="relevance", dataset={"task": entry.task}, evaluation="none", **QUIET
    )
    failures = run.check(later, verbose=False).result["check"]["failures"]
    print(entry.name, split, failures, flush=True)
    return failures


def gate(folder: Path, splits: int) -> None:
    cases = [
        joblib.delayed(gate_on_halves)(entry, split) for split in range(splits) for entry in entries(folder)
    ]
    failures = joblib.Parallel(-1, batch_size=1)(cases)
    print(f"Passed {sum(not found for found in failures)} of {len(failures)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("part", choices=["audit", "gate"])
    parser.add_argument("--splits", type=int, default=2)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    if options.part == "audit":
        audit(options.folder / "league")
    else:
        gate(options.folder / "league", options.splits)
