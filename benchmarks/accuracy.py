"""Power and false selections on generated tables with known truth.

    python benchmarks/accuracy.py                    # run what is missing, then print the tables
    python benchmarks/accuracy.py --report           # print only

Results gather in benchmarks/results/accuracy.jsonl, so a stopped run continues. Delete that file
after changing a default.
"""

import argparse
import json
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import peers
from scipy import stats
from tables import NOISE, OBJECTIVES, PLANTED, TRAPS, WIDE, Problem, generate

import cbsel

RESULTS = Path(__file__).parent / "results" / "accuracy.jsonl"
# The defaults were chosen on seeds below 100.
FIRST_SEED = 1000

Method = Callable[[Problem], set[str]]


SUITES = {"planted": PLANTED, "wide": WIDE, "traps": TRAPS, "objectives": OBJECTIVES, "noise": NOISE}


def ours(make: Callable[[Problem], cbsel.Selector]) -> Method:
    def select(problem: Problem) -> set[str]:
        frame, dataset = problem.as_job()
        options = {"dataset": dataset, "evaluation": "none", "compute": {"n_jobs": 1}, "verbose": False}
        return set(cbsel.run(frame, "y", selector=make(problem), **options).selected_features)

    return select


def theirs(select: Callable[..., set[str]]) -> Method:
    return lambda problem: select(problem.X, problem.y, problem.task, cores=1)


# Each method, with how many seeds of each suite's tables its speed allows.
METHODS: dict[str, tuple[Method, tuple[int, ...]]] = {
    "relevance": (ours(lambda problem: cbsel.RelevanceTest()), (10, 10, 10, 10, 20)),
    "boruta": (ours(lambda problem: cbsel.BorutaCatBoost()), (10, 10, 10, 10, 8)),
    "null_importance": (ours(lambda problem: cbsel.NullImportance()), (10, 2, 10, 10, 4)),
    "stability": (ours(lambda problem: cbsel.StabilitySelection()), (1, 0, 0, 0, 0)),
    "permutation": (ours(lambda problem: cbsel.PermutationImportance()), (1, 0, 0, 0, 4)),
    "rfe, told the count": (ours(lambda p: cbsel.CatBoostRFE(len(p.relevant), step=0.1)), (1, 0, 0, 0, 0)),
    "IPSS": (theirs(peers.ipss), (0, 1, 0, 0, 0)),
    "BorutaPy": (theirs(peers.boruta_py), (1, 1, 0, 0, 1)),
    "catboost-utility": (theirs(peers.catboost_utility), (1, 0, 0, 0, 1)),
    "LightGBM recipe": (theirs(peers.lightgbm_recipe), (1, 0, 0, 0, 1)),
}


def measure(method: str, table: str, seed: int) -> dict[str, object]:
    warnings.simplefilter("ignore")
    problem, started = generate(table, seed), time.process_time()
    selected = METHODS[method][0](problem) - problem.neither
    counts = {"found": len(selected & problem.relevant), "false": len(selected - problem.relevant)}
    sizes = {"relevant": len(problem.relevant), "columns": problem.X.shape[1]}
    return {
        "method": method,
        "table": table,
        "seed": seed,
        **sizes,
        **counts,
        "seconds": time.process_time() - started,
    }


def run(methods: list[str], suites: list[str], times: int, cores: int) -> None:
    RESULTS.parent.mkdir(exist_ok=True)
    RESULTS.touch()
    done = {tuple(json.loads(line).values())[:3] for line in RESULTS.read_text("utf-8").splitlines()}
    jobs = [
        (method, table, FIRST_SEED + k)
        for method in methods
        for suite, seeds in zip(SUITES, METHODS[method][1], strict=True)
        for table in (SUITES[suite] if suite in suites else ())
        for k in range(seeds * times)
    ]
    missing = sorted((job for job in jobs if job not in done), key=lambda job: job[2])
    parallel = joblib.Parallel(cores, return_as="generator_unordered", batch_size=1)
    for row in parallel(joblib.delayed(measure)(*job) for job in missing):
        with RESULTS.open("a", encoding="utf-8") as file:
            print(json.dumps(row), file=file)


def mean_with_interval(values: pd.Series) -> str:
    resampled = np.random.default_rng(0).choice(values, (2000, len(values))).mean(axis=1)
    low, high = 100 * np.quantile(resampled, [0.025, 0.975])
    return f"{100 * values.mean():.1f}% ({low:.0f}–{high:.0f})"


def share_with_interval(flags: pd.Series) -> str:
    if flags.empty:
        return ""
    low, high = stats.binomtest(int(flags.sum()), len(flags)).proportion_ci()
    return f"{flags.sum()} of {len(flags)} ({100 * low:.0f}–{100 * high:.0f}%)"


def print_markdown(frame: pd.DataFrame) -> None:
    rows = [list(frame.columns), ["---"] * frame.shape[1], *frame.fillna("").to_numpy()]
    print("\n".join(f"| {' | '.join(map(str, row))} |" for row in rows), end="\n\n")


def summary(suite: str, own: pd.DataFrame) -> dict[str, object]:
    row: dict[str, object] = {"Method": own["method"].iloc[0], "Tables": len(own)}
    if suite == "noise":
        return row | {"With a selection": share_with_interval(own["false"] > 0)}
    row |= {"Power": mean_with_interval(own["power"]), "False share": mean_with_interval(own["fdp"])}
    if suite == "planted":
        # Peers take no groups or times, so like for like leaves those tables out.
        common = own[~own["table"].isin(["grouped", "autocorrelated"])]
        row["Like for like"] = f"{common['power'].mean():.1%}, {common['fdp'].mean():.1%}"
    return row | {"CPU seconds": f"{own['seconds'].mean():.1f}"}


def report() -> None:
    results = pd.read_json(RESULTS, lines=True)
    results["power"] = results["found"] / results["relevant"]
    results["fdp"] = results["false"] / (results["found"] + results["false"]).clip(lower=1)
    for suite, tables in SUITES.items():
        rows = results[results["table"].isin(list(tables))]
        methods = [method for method in METHODS if method in set(rows["method"])]
        print(f"{suite}\n")
        print_markdown(pd.DataFrame([summary(suite, rows[rows["method"] == method]) for method in methods]))
        means = rows.groupby(["table", "method"])[["power", "false"]].mean()
        cells = [
            (f"{power:.0%}, " if power >= 0 else "") + f"{false:.1f}" for power, false in means.to_numpy()
        ]
        by_table = pd.Series(cells, means.index).unstack().reindex(index=list(tables), columns=methods)
        print_markdown(by_table.rename_axis("Table").reset_index())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--suites", nargs="+", choices=SUITES, default=list(SUITES))
    parser.add_argument("--times", type=int, default=1, help="multiply the number of seeds")
    parser.add_argument("--cores", type=int, default=-1)
    parser.add_argument("--report", action="store_true")
    options = parser.parse_args()
    if not options.report:
        run(options.methods, options.suites, options.times, options.cores)
    report()
