"""How often the drift table names a column where nothing has changed, and whether it finds planted changes.

python benchmarks/drift.py DATA_FOLDER [--runs 100] [--only halves dependent steady planted iv]
"""

import argparse
import warnings
from collections.abc import Callable
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from cbsel import CbselWarning
from cbsel.datasets.arguments import table_from_frame
from cbsel.datasets.loading import load_dataset
from cbsel.datasets.options import DatasetOptions
from cbsel.drift.features import drift_between, drift_over_time
from cbsel.stats.profile import profile
from cbsel.table.splits import make_holdout
from cbsel.table.table import Table

Rng = np.random.Generator
# By file: the target, and any group.
TABLES = {
    "adult.csv.gz": ("income", None),
    "ames_kaggle.csv": ("SalePrice", None),
    "bank.csv": ("y", None),
    "bank-full.csv.gz": ("y", None),
    "bike_hour.csv.gz": ("cnt", None),
    "colon_alon.csv": ("target", None),
    "madelon_train.csv.gz": ("target", None),
    "ozone.csv": ("V4", None),
    "parkinsons_updrs.csv": ("total_UPDRS", "subject#"),
    "penguins_raw.csv": ("Body Mass (g)", None),
    "student_dropout.csv": ("Target", None),
    "arcene.csv.gz": ("target", None),
    "coil2000_caravan.csv.gz": ("CARAVAN", None),
    "communities_crime.csv.gz": ("ViolentCrimesPerPop", None),
    "dna_splice.csv.gz": ("class", None),
    "grants.csv.gz": ("class", None),
    "musk2.csv.gz": ("class", "molecule_name"),
    "polish_bankruptcy_5year.csv.gz": ("class", None),
}
# A wide table gets fewer runs: about this many columns in all, for each of the runs asked for.
COLUMNS_PER_RUN = 60


def load(folder: Path, file: str) -> Table:
    target, group = TABLES[file]
    return load_dataset(DatasetOptions(path=str(next(folder.rglob(file))), target=target, group=group)).table


def halves(table: Table, seed: int) -> tuple[Table, Table]:
    fold = make_holdout(table, 0.5, seed, stratify=False)
    return table.take(fold.train), table.take(fold.test)


def alarms(runs: int, find: Callable[[int], pd.DataFrame]) -> int:
    return sum(bool(find(seed)["drifted"].any()) for seed in range(runs))


def on_halves(folder: Path, most_runs: int) -> None:
    print(
        "| Table | Runs | Halves | 200 rows a side | 200 rows in random order of time |\n|---|---|---|---|---|"
    )
    sums = np.zeros(4, dtype=int)
    for file in TABLES:
        table = load(folder, file)
        runs = int(np.clip(most_runs * COLUMNS_PER_RUN // len(table.features), 2, most_runs))

        def few(part: Table, seed: int) -> Table:
            return part.take(np.random.default_rng(seed).permutation(len(part))[:200])

        def in_time(seed: int, table: Table = table) -> pd.DataFrame:
            part = few(table, seed)
            return drift_over_time(replace(part, time=np.arange(len(part))))

        counts = [
            runs,
            alarms(runs, lambda seed, table=table: drift_between(*halves(table, seed))),
            alarms(
                runs, lambda seed, table=table: drift_between(*(few(h, seed) for h in halves(table, seed)))
            ),
            alarms(runs, in_time),
        ]
        sums += counts
        print(f"| {file} | {' | '.join(map(str, counts))} |", flush=True)
    print(f"| All | {' | '.join(map(str, sums))} |")


def dependent(kind: str, rng: Rng, rows: int = 2000, width: int = 10) -> tuple[Table, dict[str, None]]:
    """A table in which nothing drifts, and the change to it that hides the role."""
    values, time = rng.normal(size=(rows, width + 1)), np.arange(rows)
    if kind == "40 groups":
        roles, hidden = {"groups": time // 50}, {"group": None}
        values = 0.5 * values + rng.normal(size=(40, width + 1))[time // 50]
    elif kind == "24 dates with shocks":
        roles, hidden = {"time": time * 24 // rows}, {"time": None}
        values += rng.normal(size=(24, width + 1))[roles["time"]]
    elif kind == "autocorrelation 0.95":
        roles, hidden = {"time": time}, {"time": None}
        values = lfilter([1], [1, -0.95], rng.normal(size=(rows + 200, width + 1)), axis=0)[200:]
    else:
        roles, hidden = {"sample_weight": rng.lognormal(0, 1.5, rows)}, {"weight": None}
    target = values[:, :3].sum(axis=1) + 2 * values[:, -1]
    return table_from_frame(pd.DataFrame(values[:, :-1]).add_prefix("x"), target, **roles), hidden


def on_dependent_rows(folder: Path, runs: int) -> None:
    print("| Rows | Runs | Two tables | Over time | Two tables, role not given |\n|---|---|---|---|---|")
    for kind in ("40 groups", "24 dates with shocks", "autocorrelation 0.95", "uneven weights"):
        counts = np.zeros(3, dtype=int)
        for seed in range(runs):
            table, hidden = dependent(kind, np.random.default_rng(seed))
            pair = [table.take(rows) for rows in np.split(np.arange(len(table)), [len(table) * 3 // 4])]
            timed = table if table.has_dates else replace(table, time=np.arange(len(table)))
            found = (
                drift_between(*pair),
                drift_over_time(timed),
                drift_between(*(replace(t, **hidden) for t in pair)),
            )
            counts += [frame["drifted"].any() for frame in found]
        print(f"| {kind} | {runs} | {' | '.join(map(str, counts))} |", flush=True)


def series(kind: str, rng: Rng, rows: int, slope_at_the_end: float) -> Table:
    """`x` moves as `kind` says, and its slope is 1 until two thirds of the time have passed."""
    time = np.arange(rows) // 2
    along, noise = time / time.max(), rng.normal(size=(3, rows))
    course = {
        "trend": 8 * along,
        "one season": 4 * np.sin(2 * np.pi * (along + rng.random())),
        "three seasons": 4 * np.sin(2 * np.pi * (3 * along + rng.random())),
        "walk": 6 * rng.normal(size=rows).cumsum() / np.sqrt(rows),
    }[kind]
    x = course + rng.choice([0.1, 1]) * noise[0]
    # In half of the series the target also has a trend of its own.
    y = (
        np.where(along > 2 / 3, slope_at_the_end, 1) * x
        + noise[1]
        + rng.choice([0, 10]) * along
        + 0.5 * noise[2]
    )
    return table_from_frame(pd.DataFrame({"x": x, "other": noise[1]}), y, time=time)


def on_steady_effects(folder: Path, runs: int) -> None:
    print(
        "| Column | Runs | Steady: over time | Two tables | Reversed: over time | Two tables |",
        "|---" * 6 + "|",
        sep="\n",
    )
    for kind in ("trend", "one season", "three seasons", "walk"):
        counts = np.zeros((2, 2), dtype=int)
        for seed, (place, slope) in product(range(runs), enumerate([1, -1])):
            table = series(kind, np.random.default_rng(seed), (400, 2000)[seed % 2], slope)
            pair = [table.take(rows) for rows in np.split(np.arange(len(table)), [len(table) * 2 // 3])]
            counts[place] += [
                found["effect_changed"].any() for found in (drift_over_time(table), drift_between(*pair))
            ]
        print(f"| {kind} | {runs} | {' | '.join(map(str, counts.ravel()))} |", flush=True)


def planted(later: pd.DataFrame, rng: Rng) -> pd.DataFrame:
    """The durations swap ends, which reverses their effect and leaves their distribution as it was."""
    order = np.argsort(later["duration"].to_numpy())
    return later.assign(
        age=later["age"] * 1.25,
        balance=later["balance"].mask(rng.random(len(later)) < 0.15),
        job=later["job"].replace("technician", "engineer"),
        duration=later["duration"].to_numpy()[order][::-1][np.argsort(order)],
    )


def on_planted_changes(folder: Path, runs: int) -> None:
    bank, exact = pd.read_csv(next(folder.rglob("bank.csv")), sep=";"), np.zeros(2, dtype=int)
    for seed in range(runs := min(runs, 20)):
        rng = np.random.default_rng(seed)
        rows, cut = bank.sample(frac=1, random_state=seed), int(len(bank) * rng.uniform(0.4, 0.8))
        both = pd.concat([rows[:cut], planted(rows[cut:], rng)]).assign(order=np.arange(len(bank)))
        table = table_from_frame(both.drop(columns=["y", "order"]), both["y"], time=both["order"])
        sides = [replace(table, time=None).take(part) for part in np.split(np.arange(len(table)), [cut])]
        for place, found in enumerate([drift_between(*sides), drift_over_time(table)]):
            exact[place] += set(found["feature"][found["drifted"]]) == {"age", "balance", "job", "duration"}
    print(
        f"Exactly the four planted columns, of {runs} runs: {exact[0]} in two tables, {exact[1]} over time."
    )


def on_shuffled_targets(folder: Path, runs: int) -> None:
    table = replace(load(folder, "polish_bankruptcy_5year.csv.gz"), copies=None)
    shuffles = (np.random.default_rng(seed).permutation(table.y.values) for seed in range(runs))
    found = pd.concat(profile(table.with_target(replace(table.y, values=values))) for values in shuffles)
    over = (found[["iv", "iv_in_sample"]] >= 0.02).sum()
    print(
        f"Of {len(found):,} columns, with {table.y.values.sum()} events, IV reaches 0.02 in: {over.to_dict()}"
    )


def main() -> None:
    parts = {"halves": on_halves, "dependent": on_dependent_rows, "steady": on_steady_effects}
    parts |= {"planted": on_planted_changes, "iv": on_shuffled_targets}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds the public tables, at any depth")
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--only", nargs="+", choices=list(parts), default=list(parts))
    options = parser.parse_args()
    warnings.simplefilter("ignore", CbselWarning)
    for name in options.only:
        parts[name](options.folder, options.runs)


if __name__ == "__main__":
    main()
