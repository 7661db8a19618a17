"""`check --strict` on halves of the league's tables: unchanged, and with each of four faults. The run's table is gone.

python benchmarks/gate.py DATA_FOLDER [--splits N]
"""

import argparse
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from league_tables import Entry, entries

import cbsel

HALF_ROWS = 1000
# In standard deviations. It gives each column a PSI of about 0.06, which is no drift by itself.
SMALL_SHIFT = 0.25


def changed(later: pd.DataFrame, run: cbsel.Run) -> Iterator[tuple[str, pd.DataFrame]]:
    yield "unchanged", later
    kept = run.top(len(run.selected_features))
    yield "emptied", later.assign(**{kept[0]: None})
    if not (
        numbers := [name for name in kept if later[name].dtype.kind in "if" and later[name].nunique() > 10]
    ):
        return
    best = later[numbers[0]]
    yield "unit", later.assign(**{numbers[0]: 100 * best})
    if numbers[0] == kept[0]:
        # The values swap ends, which leaves their distribution as it was.
        swapped = best.dropna().sort_values()
        yield "reversed", later.assign(**{numbers[0]: pd.Series(swapped.to_numpy()[::-1], swapped.index)})
    if len(numbers) >= 6 and run.result["dataset"]["task"] != "multiclass":
        score = run.predict(later)["prediction"]
        steps = {name: SMALL_SHIFT * later[name].std() * np.sign(later[name].corr(score)) for name in numbers}
        yield "small shifts", later.assign(**{name: later[name] + step for name, step in steps.items()})


def on_halves(entry: Entry, split: int) -> dict[str, bool]:
    warnings.simplefilter("ignore")
    frame = entry.cut(split).frame
    rows = min(HALF_ROWS, len(frame) // 2)
    first, later = frame[:rows], frame[rows : 2 * rows]
    later = later[later[entry.target].isin(first[entry.target])] if entry.task != "regression" else later
    run = cbsel.run(first, entry.target, dataset={"task": entry.task}, compute={"n_jobs": 1}, verbose=False)
    with tempfile.TemporaryDirectory() as folder:
        run = cbsel.load_run(run.save(folder))
    checks = {name: run.check(table, verbose=False).result for name, table in changed(later, run)}
    for name, result in checks.items():
        if bool(result["check"]["failures"]) == (name == "unchanged"):
            print(
                entry.name,
                split,
                name,
                result["check"]["failures"],
                f"PSI {result['drift']['score_psi']:.2f}",
                flush=True,
            )
    return {name: bool(result["check"]["failures"]) for name, result in checks.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--splits", type=int, default=1)
    options = parser.parse_args()
    cases = [
        (entry, split) for split in range(options.splits) for entry in entries(options.folder / "league")
    ]
    failed = pd.DataFrame(
        joblib.Parallel(-1, batch_size=1)(joblib.delayed(on_halves)(*case) for case in cases)
    )
    print(pd.DataFrame({"checks": failed.count(), "failed": failed.sum()}))
