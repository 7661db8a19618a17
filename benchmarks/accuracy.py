"""Power and false selections on generated tables with known truth.

    python benchmarks/accuracy.py                    # run what is missing, then print the tables
    python benchmarks/accuracy.py --report           # print only

Results gather in benchmarks/results/accuracy.jsonl, so a stopped run continues. Delete that file
after changing a default.
"""

import argparse
import json
import warnings
from collections.abc import Callable
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import peers
from scipy import stats
from tables import NOISE, PLANTED, Problem, generate

import cbsel

RESULTS = Path(__file__).parent / "results" / "accuracy.jsonl"
# The defaults were chosen on seeds below 100.
FIRST_SEED = 1000

Method = Callable[[Problem], set[str]]


def ours(make: Callable[[Problem], cbsel.Selector]) -> Method:
    def select(problem: Problem) -> set[str]:
        selector = make(problem).set_params(task_type=problem.task, n_jobs=1)
        return set(selector.fit(problem.X, problem.y, **problem.roles).get_feature_names_out())

    return select


def theirs(select: Callable[..., set[str]]) -> Method:
    return lambda problem: select(problem.X, problem.y, problem.task, cores=1)


# Each method, with how many seeds of each planted and of each noise table its speed allows.
METHODS: dict[str, tuple[Method, int, int]] = {
    "boruta": (ours(lambda problem: cbsel.BorutaCatBoost()), 5, 20),
    "null_importance": (ours(lambda problem: cbsel.NullImportance()), 2, 20),
    "boruta, a fifth of the rows": (
        ours(lambda problem: cbsel.BorutaCatBoost(max_rows=len(problem.X) // 5)),
        2,
        0,
    ),
    "permutation": (ours(lambda problem: cbsel.PermutationImportance()), 3, 4),
    "rfe, told the count": (ours(lambda problem: cbsel.CatBoostRFE(len(problem.relevant), step=0.1)), 3, 0),
    "stability": (ours(lambda problem: cbsel.StabilitySelection()), 1, 1),
    "catboost-utility": (theirs(peers.catboost_utility), 1, 1),
    "BorutaPy": (theirs(peers.boruta_py), 1, 1),
    "LightGBM recipe": (theirs(peers.lightgbm_recipe), 1, 1),
}


def measure(method: str, table: str, seed: int) -> dict[str, object]:
    warnings.simplefilter("ignore")
    problem = generate(table, seed)
    selected = METHODS[method][0](problem)
    counts = {"found": len(selected & problem.relevant), "false": len(selected - problem.relevant)}
    return {"method": method, "table": table, "seed": seed, "relevant": len(problem.relevant), **counts}


def run(methods: list[str], times: int) -> None:
    RESULTS.parent.mkdir(exist_ok=True)
    RESULTS.touch()
    done = {tuple(json.loads(line).values())[:3] for line in RESULTS.read_text("utf-8").splitlines()}
    jobs = [
        (method, table, FIRST_SEED + k)
        for method in methods
        for tables, seeds in zip((PLANTED, NOISE), METHODS[method][1:], strict=True)
        for table in tables
        for k in range(seeds * times)
    ]
    missing = sorted((job for job in jobs if job not in done), key=lambda job: job[2])
    parallel = joblib.Parallel(-1, return_as="generator_unordered", batch_size=1)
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


def report() -> None:
    results = pd.read_json(RESULTS, lines=True)
    results["power"] = results["found"] / results["relevant"]
    results["fdp"] = results["false"] / (results["found"] + results["false"]).clip(lower=1)
    planted, noise = results[results["relevant"] > 0], results[results["relevant"] == 0]
    methods = [method for method in METHODS if method in set(planted["method"])]
    seeds_of_all = set.intersection(*(set(planted.loc[planted["method"] == m, "seed"]) for m in methods))
    overall = []
    for method in methods:
        own = planted[planted["method"] == method]
        # Peers take no groups or times, so like for like leaves those tables out.
        common = own[own["seed"].isin(seeds_of_all) & ~own["table"].isin(["grouped", "autocorrelated"])]
        overall.append(
            {
                "Method": method,
                "Tables": len(own),
                "Power": mean_with_interval(own["power"]),
                "False share": mean_with_interval(own["fdp"]),
                "Like for like": f"{common['power'].mean():.1%}, {common['fdp'].mean():.1%}",
                "Noise tables with a selection": share_with_interval(
                    noise.loc[noise["method"] == method, "false"] > 0
                ),
            }
        )
    print_markdown(pd.DataFrame(overall))
    means = results.groupby(["table", "method"])[["power", "false"]].mean()
    cells = [(f"{power:.0%}, " if power >= 0 else "") + f"{false:.1f}" for power, false in means.to_numpy()]
    by_table = pd.Series(cells, means.index).unstack().reindex(index=[*PLANTED, *NOISE], columns=methods)
    print_markdown(by_table.rename_axis("Table").reset_index())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--times", type=int, default=1, help="multiply the number of seeds")
    parser.add_argument("--report", action="store_true")
    options = parser.parse_args()
    if not options.report:
        run(options.methods, options.times)
    report()
