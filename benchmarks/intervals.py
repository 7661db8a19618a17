"""How often the verdict's 95% interval holds the share of the skill that the final list really keeps.

    python benchmarks/intervals.py [--tables N] [--first-seed N] [--selectors ...]

The truth sets the run's saved model beside that of all features, on 20,000 new rows. The models are small, for speed.
It uses only the public API, so PYTHONPATH can point it at another release.
"""

import argparse
import warnings
from itertools import product
from typing import Any

import joblib
import numpy as np
import pandas as pd
from scipy.signal import lfilter
from sklearn.metrics import log_loss, mean_squared_error

import cbsel

SIZES, NEW_ROWS, GROUP_SIZE = (300, 2000), 20_000, 10
# Some are so weak that a list may lose about as much as the tolerance allows.
EFFECTS = [1, 0.7, 0.35, 0.2, 0.1, 0, 0, 0]
ROLES = {"plain": {}, "grouped": {"group": "role"}, "timed": {"time": "role"}}
SMALL_MODELS = {
    "catboost": {"iterations": 20},
    "scorer": {"iterations": 60, "learning_rate": 0.2, "border_count": 32},
    "compute": {"n_jobs": 1},
}


def generate(kind: str, size: int, seed: int) -> pd.DataFrame:
    """Odd seeds give two classes. Groups share half of each column's variance; series persist at 0.8."""
    rng, rows = np.random.default_rng([seed, *kind.encode()]), np.arange(size + NEW_ROWS)
    values, role = rng.normal(size=(len(rows), len(EFFECTS) + 1)), {}
    if kind == "grouped":
        role["role"] = rows // GROUP_SIZE
        values = (values + rng.normal(size=values.shape)[role["role"]]) / np.sqrt(2)
    if kind == "timed":
        values, role["role"] = lfilter([0.6], [1, -0.8], values, axis=0), rows
    y = values @ [*EFFECTS, 1]
    return (
        pd.DataFrame(values[:, :-1]).add_prefix("x").assign(**role, y=(y > 0).astype(int) if seed % 2 else y)
    )


def measure(kind: str, size: int, seed: int, selectors: list[str]) -> list[dict[str, Any]]:
    warnings.simplefilter("ignore")
    everything = generate(kind, size, seed)
    table, new = everything[:size], everything[size:]
    loss = log_loss if seed % 2 else mean_squared_error
    constant = loss(new["y"], np.full(len(new), table["y"].mean()))

    def run(selector: Any, evaluation: str) -> cbsel.Run:
        keywords = SMALL_MODELS | {"dataset": ROLES[kind], "seed": seed, "verbose": False}
        return cbsel.run(table, "y", selector=selector, evaluation=evaluation, **keywords)

    def skill(found: cbsel.Run) -> float:
        return float(constant - loss(new["y"], found.predict(new)["prediction"]))

    of_all, rows = skill(run({"name": "fixed", "features": ["x*"]}, "cv")), []
    for selector in selectors:
        found = run(selector, "auto")
        row = {"selector": selector, "kind": kind, "size": size, "outcome": found.verdict.outcome}
        if found.verdict.outcome != "all_kept" and (
            ends := found.result["evaluation"]["test"]["skill_interval"]
        ):
            truth = skill(found) / of_all
            row |= {
                "holds": float(ends[0] <= truth <= ends[1]),
                "above": float(truth > ends[1]),
                "truth": truth,
            }
        rows.append(row)
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--tables", type=int, default=50, help="of each kind and size")
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--selectors", nargs="+", default=["smallest", "boruta", "relevance"])
    parser.add_argument("--cores", type=int, default=-1)
    options = parser.parse_args()
    cases = product(ROLES, SIZES, range(options.first_seed, options.first_seed + options.tables))
    found = joblib.Parallel(options.cores)(
        joblib.delayed(measure)(*case, options.selectors) for case in cases
    )
    runs = pd.DataFrame([row for rows in found for row in rows])
    runs["decides"] = runs["outcome"].isin(["as_good", "better", "worse"])
    figures = runs.groupby(["selector", "kind"]).agg(
        runs=("outcome", "size"),
        with_a_share=("holds", "count"),
        holds=("holds", "mean"),
        truth_is_above=("above", "mean"),
        decides=("decides", "mean"),
        skill_kept=("truth", "mean"),
    )
    print(figures.round(3).to_string())


if __name__ == "__main__":
    main()
