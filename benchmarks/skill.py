"""How much of a model's skill a selected set keeps on unseen rows. docs/benchmarks.md has the method.

    python benchmarks/skill.py DATA_FOLDER RESULTS_FOLDER [--tables ...] [--methods ...] [--splits N]

Each finished selection and fit is stored in the results folder, so a second call continues the first.
"""

import argparse
import json
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier, CatBoostRegressor
from public_tables import SOURCES, Source
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.feature_selection import RFECV

import cbsel
from cbsel.engine import Engine
from cbsel.engine.cache import Cache
from cbsel.engine.learners.catboost.params import SCORER_PARAMS
from cbsel.engine.workers import LocalWorkers
from cbsel.judging.scorer import Scorer
from cbsel.metrics.metric import loss_for
from cbsel.table.splits import make_folds, make_holdout
from cbsel.table.table import Table

SIZES = (5, 10, 20, 40)
UNSEEN_SHARE = 0.3
# On wider tables it takes many minutes.
MOST_FOR_SELECT_FEATURES = 500
TABLES = [name for name in SOURCES if name not in ("adult", "bank-full")]

# A method's sets by the size that was asked for, or under "own" where it chose the size itself.
Sets = dict[str, list[str]]


def smallest(table: Table, seed: int) -> Sets:
    """These caps ask for the same fits as no cap, so each would take about this long on its own."""
    engine, caps = (
        Engine(LocalWorkers(1), root_seed=seed),
        {"own": None} | {str(size): size for size in SIZES},
    )
    return {size: cbsel.SmallestSet(cap).run(table, engine).selected_features for size, cap in caps.items()}


def boruta(table: Table, seed: int) -> Sets:
    return {
        "own": cbsel.BorutaCatBoost().run(table, Engine(LocalWorkers(1), root_seed=seed)).selected_features
    }


def as_numbers(table: Table) -> pd.DataFrame:
    X = pd.DataFrame({name: table.values(name) for name in table.features})
    return X.fillna(X.median()).fillna(0)


def first_of(ranking: list[str]) -> Sets:
    return {str(size): ranking[:size] for size in SIZES}


def select_features(table: Table, seed: int) -> Sets:
    """One elimination in 8 steps down to 5 columns. Its order gives the larger sets."""
    if len(table.features) > MOST_FOR_SELECT_FEATURES:
        return {}
    return first_of(elimination_order(table, seed, SIZES[0]))


def elimination_order(table: Table, seed: int, fewest: int) -> list[str]:
    X = pd.DataFrame({name: table.values(name) for name in table.features})
    with tempfile.TemporaryDirectory() as scratch:
        model = (CatBoostClassifier if table.y.is_classes else CatBoostRegressor)(
            **{"iterations": 200, "learning_rate": 0.1, "border_count": 32, "max_ctr_complexity": 1},
            **{"thread_count": 1, "random_seed": seed, "train_dir": scratch, "logging_level": "Silent"},
            cat_features=[name for name in table.features if table.is_categorical(name)],
        )
        found = model.select_features(
            X,
            table.y.values,
            features_for_select=list(range(X.shape[1])),
            num_features_to_select=fewest,
            steps=8,
            train_final_model=False,
        )
    return [*found["selected_features_names"], *found["eliminated_features_names"][::-1]]


def forest(table: Table, seed: int, trees: int) -> Any:
    kind = RandomForestClassifier if table.y.is_classes else RandomForestRegressor
    return kind(trees, max_features="sqrt", min_samples_leaf=3, random_state=seed)


def forest_importance(table: Table, seed: int) -> Sets:
    return first_of(forest_order(table, seed))


def forest_order(table: Table, seed: int) -> list[str]:
    importance = forest(table, seed, 100).fit(as_numbers(table), table.y.values).feature_importances_
    return [table.features[place] for place in np.argsort(-importance)]


def rfecv(table: Table, seed: int) -> Sets:
    folds = [(fold.train, fold.test) for fold in make_folds(table, 3, seed)]
    scoring = "neg_brier_score" if table.y.is_classes else "neg_mean_squared_error"
    search = RFECV(forest(table, seed, 25), step=0.15, cv=folds, scoring=scoring, min_features_to_select=5)
    return {"own": list(search.fit(as_numbers(table), table.y.values).get_feature_names_out())}


METHODS: dict[str, Callable[[Table, int], Sets]] = {
    "smallest": smallest,
    "boruta": boruta,
    "select_features": select_features,
    "forest": forest_importance,
    "rfecv": rfecv,
}


class Judge:
    """Trains the scorer on one split's seen rows, and measures skill on the others."""

    def __init__(self, table: Table, split: int, results: Path) -> None:
        self.table, self.holdout = table, make_holdout(table, UNSEEN_SHARE, split)
        self.seen, self.unseen = table.take(self.holdout.train), table.take(self.holdout.test)
        engine = Engine(LocalWorkers(1), Cache(results / "fits"), SCORER_PARAMS, split)
        self.scorer = Scorer(engine, loss_for(table.y), 5)

    def skill(self, features: list[str]) -> float:
        """A constant's loss less the model's."""
        (predicted,) = self.scorer.predict([(self.table.with_features(features), self.holdout)])
        row_loss, values = self.table.y.objective.row_loss, self.unseen.y.values
        constant = self.seen.y.constant_for(self.unseen.y)
        return float(np.mean(row_loss(values, constant) - row_loss(values, predicted)))


def measure(name: str, method: str, split: int, judge: Judge) -> list[dict[str, Any]]:
    started = time.process_time()
    sets = METHODS[method](judge.seen, split)
    seconds, features = time.process_time() - started, list(judge.table.features)
    case = {"table": name, "method": method, "split": split, "seconds": seconds}
    return [
        case
        | {"size": size, "columns": len(kept), "share": len(kept) / len(features)}
        | {"skill": judge.skill(kept), "skill_of_all": judge.skill(features)}
        for size, kept in sets.items()
    ]


def summarise(rows: pd.DataFrame) -> None:
    """A table's skill kept is a ratio of means over its splits, so that a weak split cannot blow it up."""
    figures = ["skill", "skill_of_all", "columns", "share", "seconds"]
    tables = rows.groupby(["size", "method", "table"])[figures].mean()
    # Where all features lose to a constant, there is no skill to keep.
    tables["kept"] = 100 * tables["skill"] / tables["skill_of_all"].where(tables["skill_of_all"] > 0)
    own = tables.query("size == 'own'").droplevel("size")[["kept", "columns", "seconds"]]
    print(own.unstack("method").round(1).to_string(), end="\n\n")
    print(tables.query("size != 'own'")["kept"].unstack(["size", "method"]).round(1).to_string(), end="\n\n")
    summary = tables.groupby(["size", "method"]).agg(
        tables=("kept", "count"),
        mean_kept=("kept", "mean"),
        least_kept=("kept", "min"),
        median_share=("share", "median"),
        seconds=("seconds", "sum"),
    )
    print(summary.round(2).to_string())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument(
        "--tables", nargs="+", default=TABLES, help="any other NAME is NAME.csv, with the target y"
    )
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--stored", action="store_true", help="run nothing, and print what is stored")
    options = parser.parse_args()
    warnings.simplefilter("ignore", cbsel.CbselWarning)
    options.results.mkdir(parents=True, exist_ok=True)
    for name in () if options.stored else options.tables:
        table = SOURCES.get(name, Source(f"{name}.csv", "y")).table(options.data)
        for split in range(options.splits):
            judge = Judge(table, split, options.results)
            for method in options.methods:
                if not (path := options.results / f"{name}-{method}-{split}.json").exists():
                    path.write_text(json.dumps(measure(name, method, split, judge)), encoding="utf-8")
    stored = pd.DataFrame(
        row for path in options.results.glob("*.json") for row in json.loads(path.read_bytes())
    )
    asked = stored["table"].isin(options.tables) & stored["method"].isin(options.methods)
    summarise(stored[asked & (stored["split"] < options.splits)])


if __name__ == "__main__":
    main()
