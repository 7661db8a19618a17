"""The leak audit: on leaks planted in the league's tables, on clean tables, and on tables with real leaks.

    python benchmarks/leaks.py DATA_FOLDER [--only planted clean real] [--kinds N] [--cut N]

The tables with real leaks are listed in DATA_FOLDER/league/leaks/index.csv, with their `leak columns`.
"""

import argparse
import time
import warnings
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from league_tables import entries
from planted_leaks import KINDS, Case, generated_cases, league_cases

from cbsel.datasets.loading import load_dataset
from cbsel.datasets.options import DatasetOptions
from cbsel.engine import Engine
from cbsel.engine.workers import LocalWorkers
from cbsel.leaks.audit import audit

SIZES = (300, 2000)


def audited(case: Case, kind: str = "") -> dict[str, object]:
    warnings.simplefilter("ignore")
    options = DatasetOptions(**{"target": "y"} | case.dataset)
    dataset = load_dataset(options, frame=case.frame)
    started = time.process_time()
    signs = audit(dataset.table, (), dataset.schema.levels, Engine(LocalWorkers(1)), options.time)
    named = {sign.feature: sign.kind for sign in signs}
    return {
        "case": case.name,
        "kind": kind,
        "found": len(named.keys() & set(case.leaks)) / max(1, len(case.leaks)),
        "others": {name: sign for name, sign in named.items() if name not in case.leaks},
        "seconds": round(time.process_time() - started, 2),
    }


def audited_all(cases: list[tuple[Case, str]]) -> pd.DataFrame:
    return pd.DataFrame(joblib.Parallel(-1)(joblib.delayed(audited)(*case) for case in cases))


def league(options: argparse.Namespace) -> list[Case]:
    rng = np.random.default_rng(options.cut)
    tables = entries(options.folder / "league")
    return [
        case for entry in tables for rows in SIZES for case in league_cases(entry, rows, options.cut, rng)
    ]


def planted(options: argparse.Namespace) -> None:
    rng, cases = np.random.default_rng([options.cut, 1]), []
    for case in league(options):
        possible = [(own, kind.__name__) for kind in KINDS if (own := kind(case, rng))]
        cases += [possible[place] for place in rng.permutation(len(possible))[: options.kinds]]
    found = audited_all(cases)
    found["all found"], found["blames others"] = found["found"] == 1, found["others"].map(bool)
    for row in found[~found["all found"] | found["blames others"]].itertuples():
        print(f"{row.case}, {row.kind}: found {row.found:.0%}", row.others or "")
    words = found["case"].str.split(expand=True)
    for by in (found["kind"], words[1].rename("rows"), words[2].rename("objective")):
        print(found.assign(cases=1).groupby(by)[["cases", "all found", "blames others"]].sum())
    print(
        f"Found {found['all found'].sum()} of {len(found)}; {found['blames others'].sum()} blame other columns too"
    )


def clean(options: argparse.Namespace) -> None:
    rng = np.random.default_rng([options.cut, 2])
    generated = [case for _ in range(3) for rows in SIZES for case in generated_cases(rows, rng)]
    for title, cases in (("League", league(options)), ("Generated", generated)):
        found = audited_all([(case, "") for case in cases])
        suspected = found[found["others"].map(bool)]
        print(
            f"{title}: {len(suspected)} of {len(found)} have a suspect",
            *suspected[["case", "others"]].values,
            sep="\n",
        )
        print(
            f"CPU seconds: median {found['seconds'].median()}, most",
            found.nlargest(3, "seconds")[["case", "seconds"]].values,
        )


def real(options: argparse.Namespace) -> None:
    folder, cases = options.folder / "league" / "leaks", []
    for row in pd.read_csv(folder / "index.csv").fillna("").to_dict("records"):
        keys = {"path": str(folder / row["file"]), "target": row["target"], "task": row["task"]}
        keys["drop"] = list(filter(None, row["not features"].split(";")))
        cases.append((Case(row["name"], None, keys, tuple(row["leak columns"].split(";"))), row["kind"]))
    print(audited_all(cases).to_string())


if __name__ == "__main__":
    parts = {"planted": planted, "clean": clean, "real": real}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=list(parts), default=list(parts))
    parser.add_argument("--kinds", type=int, default=len(KINDS), help="how many are drawn for each table")
    parser.add_argument("--cut", type=int, default=0, help="which shuffle of the tables")
    chosen = parser.parse_args()
    for name in chosen.only:
        parts[name](chosen)
