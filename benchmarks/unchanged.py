"""Whether a change to the code has changed any result: every selector, on plain, grouped, timed and weighted rows.

python benchmarks/unchanged.py before.json     records the results, if the file does not exist
python benchmarks/unchanged.py before.json     afterwards, lists those that differ
"""

import argparse
import json
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import cbsel

ROWS = 3000
ROLES = {"plain": {}, "grouped": {"group": "shop"}, "timed": {"time": "day"}, "weighted": {"weight": "w"}}
SELECTORS: dict[str, dict[str, Any]] = {
    "boruta": {},
    "smallest": {},
    "relevance": {},
    "null_importance": {"n_permutations": 30, "n_actual": 4},
    "vif": {"cv_folds": 2},
    "boruta_vif": {"vif": {"model": "linear"}},
    "rfe": {"step": 3},
    "permutation": {"cv_folds": 4, "n_repeats": 1},
    "stability": {"base": "relevance", "n_subsamples": 3},
    "drift": {},
    "fixed": {"features": ["age", "home"]},
}


def table() -> pd.DataFrame:
    X, y = cbsel.demo_data(rows=ROWS)
    rng = np.random.default_rng(0)
    return X.assign(
        y=y,
        claims=rng.poisson(np.exp(2 * X["debt_to_income"])),
        shop=rng.integers(0, 300, ROWS),
        day=np.arange(ROWS) // 25,
        w=rng.uniform(0.5, 2, ROWS),
    )


def cases() -> Iterator[tuple[str, dict[str, Any]]]:
    for rows, role in ROLES.items():
        dataset = {"drop": [name for name in ("shop", "day", "w") if name not in role.values()], **role}
        for name, settings in SELECTORS.items():
            if name != "drift" or rows == "timed":
                yield f"{name}, {rows}", {"selector": {"name": name, **settings}, "dataset": dataset}
    counts = {"target": "claims", "objective": "poisson", "exposure": "w"}
    yield "counts", {"selector": "relevance", "dataset": counts, "analysis": ["worth", "interactions"]}
    yield "classes", {"selector": "smallest", "dataset": {"target": "home"}, "analysis": "calibration"}
    yield "nested", {"selector": "relevance", "dataset": {}, "evaluation": "nested", "analysis": "oof"}
    yield "tuned", {"selector": "relevance", "dataset": {}, "tune": {"name": "tpe", "n_trials": 4}}


def outcome(frame: pd.DataFrame, keywords: dict[str, Any]) -> dict[str, Any]:
    run = cbsel.run(frame, keywords["dataset"].get("target", "y"), verbose=False, **keywords)
    evaluation = run.result["evaluation"]
    return {
        "digest": run.result["dataset"]["digest"],
        "features": run.features.to_json(double_precision=12),
        "scores": {part: evaluation[part] for part in ("cv", "test", "verdict")},
        "analyses": run.result["analyses"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("record", type=Path)
    record = parser.parse_args().record
    warnings.simplefilter("ignore", cbsel.CbselWarning)
    frame = table()
    now = {name: outcome(frame, keywords) for name, keywords in cases()}
    if not record.exists():
        record.write_text(json.dumps(now), encoding="utf-8")
        print(f"Recorded {len(now)} runs.")
        return
    before = json.loads(record.read_bytes())
    changed = [
        f"{name}: {part}" for name in now for part in now[name] if now[name][part] != before[name][part]
    ]
    print("\n".join(changed) or f"All {len(now)} runs are unchanged.")
    sys.exit(bool(changed))


if __name__ == "__main__":
    main()
