"""`check --strict` on random halves of the league's tables.

python benchmarks/gate.py DATA_FOLDER [--splits N]
"""

import argparse
import warnings
from pathlib import Path
from typing import Any

import joblib
from league_tables import Entry, entries

import cbsel

QUIET: dict[str, Any] = {"compute": {"n_jobs": 1}, "verbose": False}
HALF_ROWS = 1000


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
    parser.add_argument("--splits", type=int, default=2)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    gate(options.folder / "league", options.splits)
