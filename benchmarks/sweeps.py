"""How often a sweep calls one of two methods surely better, where they differ only by luck.

python benchmarks/sweeps.py [TABLES]

The target depends alike on six columns, and each method keeps three: a fixed half, or those that RFE happens to pick.
"""

import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import cbsel

ROWS, DRAWS = 400, 200
SMALL = {
    "catboost": {"iterations": 15, "depth": 3},
    "scorer": {"iterations": 40, "depth": 3, "learning_rate": 0.25, "border_count": 32},
    "compute": {"n_jobs": 1, "cache_dir": None},
    "verbose": False,
}
HALVES = [{"name": "fixed", "features": half} for half in (["x0", "x1", "x2"], ["x3", "x4", "x5"])]
# The methods, and the settings of each repeat.
KINDS = {
    "two lists": (HALVES, [{}]),
    "two selectors": ([cbsel.CatBoostRFE(3, step=step) for step in (2, 3)], [{}]),
    "two lists, three holdouts": (HALVES, [{"seed": seed} for seed in range(3)]),
}


def generate(seed: int) -> pd.DataFrame:
    """Odd seeds give two classes."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(ROWS, 6))).add_prefix("x")
    y = frame.sum(axis=1) + 1.5 * rng.normal(size=ROWS)
    return frame.assign(y=y > 0 if seed % 2 else y)


def sweep(kind: str, seed: int, folder: Path) -> Path:
    selectors, repeats = KINDS[kind]
    evaluation = {"method": "auto" if len(repeats) == 1 else "holdout", "every_row": True, "folds": 2}
    for method, selector in enumerate(selectors):
        for repeat, keys in enumerate(repeats):
            named = {"dataset": {"name": f"table {seed}"}, "evaluation": evaluation}
            run = cbsel.run(generate(seed), "y", selector=selector, **SMALL, **named, **keys)
            run.save(folder / str(method * len(repeats) + repeat))
    return folder


def names_a_winner(*folders: Path) -> bool:
    return bool(cbsel.load_sweep(*folders).methods["surely_worse"].any())


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    count, rng = int(sys.argv[1]) if sys.argv[1:] else 100, np.random.default_rng(0)
    for kind in KINDS:
        with tempfile.TemporaryDirectory() as root:
            folders = [sweep(kind, seed, Path(root, str(seed))) for seed in range(count)]
            print(f"{kind}, 1 table: {sum(map(names_a_winner, folders))} of {count}", flush=True)
            for tables in (3, 8):
                found = sum(names_a_winner(*rng.choice(folders, tables, replace=False)) for _ in range(DRAWS))
                print(f"{kind}, {tables} tables: {found} of {DRAWS}", flush=True)
