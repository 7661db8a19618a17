"""How often a date or a text that says nothing about the target is kept.

python benchmarks/unrelated.py SELECTOR [TABLES]
"""

import sys
import warnings

import joblib
import numpy as np
import pandas as pd

import cbsel

ROWS, FIRST_SEED = 1000, 1000
QUIET = {"evaluation": {"method": "none", "folds": 2}, "compute": {"n_jobs": 1, "cache_dir": None}}


def kept(seed: int, selector: str) -> dict[str, bool]:
    warnings.simplefilter("ignore")
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(ROWS, 8))).add_prefix("x")
    frame["y"] = frame["x0"] + frame["x1"] + frame["x2"] + 1.5 * rng.normal(size=ROWS)
    hours = pd.to_timedelta(rng.integers(3 * 365 * 24, size=ROWS), "h")
    frame["date"] = pd.Timestamp("2020-01-01") + hours
    words = rng.zipf(1.2, (ROWS, 20)) % 2000
    frame["text"] = [" ".join(f"w{word}" for word in row) for row in words]
    # In a single year each month is seen once, so a trend would pass for a season.
    days = np.sort(rng.integers(365, size=ROWS))
    trending = frame.drop(columns="text").assign(
        date=pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D"), y=frame["y"] + days / 100
    )
    plain, timed = (
        cbsel.run(table, "y", selector=selector, dataset=keys, verbose=False, **QUIET).selected_features
        for table, keys in ((frame, {"text": "text"}), (trending, {"time": "date"}))
    )
    return {"date": "date" in plain, "text": "text" in plain, "date under a trend": "date" in timed}


if __name__ == "__main__":
    count = int(sys.argv[2]) if sys.argv[2:] else 100
    tables = (joblib.delayed(kept)(FIRST_SEED + k, sys.argv[1]) for k in range(count))
    print(sys.argv[1], pd.DataFrame(joblib.Parallel(-1)(tables)).sum().to_dict(), "of", count)
