"""The scorer's skill with all features, as a share of that of CatBoost with its own defaults.

    python benchmarks/scorer.py DATA_FOLDER [TABLE...]

Each league table trains on its working rows and tests on its reserve. The two others test on 30% of their rows.
"""

import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier, CatBoostRegressor, Pool
from league_tables import entries

from cbsel.core.dtypes import Array
from cbsel.datasets.loading import load_dataset
from cbsel.datasets.options import DatasetOptions
from cbsel.engine import Engine
from cbsel.engine.learners.catboost.params import SCORER_PARAMS
from cbsel.engine.workers import LocalWorkers
from cbsel.judging.comparison import Predicted, compare
from cbsel.judging.scorer import Scorer
from cbsel.metrics.metric import metric_for
from cbsel.response.rates import Rates
from cbsel.table.splits import Fold, make_holdout
from cbsel.table.table import Table

OF_CATEGORIES = {
    "amazon_access": {"target": "ACTION", "categorical": ["*"]},
    "swedish_motor": {
        "target": "Claims",
        "objective": "poisson",
        "exposure": "Insured",
        "drop": ["Payment"],
        "categorical": ["Zone", "Make"],
    },
}


def cases(folder: Path, names: list[str]) -> Iterator[tuple[str, Table, Fold]]:
    for entry in entries(folder / "league"):
        if entry.name in (names or [entry.name]):
            yield entry.name, *entry.cut(0).whole_table()
    for name, keys in OF_CATEGORIES.items():
        if name in (names or [name]):
            table = load_dataset(DatasetOptions(path=str(folder / "raw" / f"{name}.csv.gz"), **keys)).table
            yield name, table, make_holdout(table, 0.3, seed=0)


def plain_catboost(table: Table, fold: Fold) -> Array:
    X = pd.DataFrame({name: table.values(name) for name in table.features})
    levels = list(filter(table.is_categorical, table.features))
    quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    train = Pool(X.iloc[fold.train], table.y.values[fold.train], cat_features=levels)
    if table.y.is_classes:
        return CatBoostClassifier(**quiet).fit(train).predict_proba(X.iloc[fold.test])
    if not isinstance(table.y, Rates):
        return CatBoostRegressor(**quiet).fit(train).predict(X.iloc[fold.test])
    # As an actuary would: the expected count at the overall rate is the offset.
    offset = np.log(table.y.take(fold.train).constant_for(table.y))
    train.set_baseline(offset[fold.train])
    model = CatBoostRegressor(loss_function="Poisson", **quiet).fit(train)
    return np.exp(model.predict(X.iloc[fold.test], "RawFormulaVal") + offset[fold.test])


if __name__ == "__main__":
    shares = {}
    for name, table, fold in cases(Path(sys.argv[1]), sys.argv[2:]):
        scorer = Scorer(
            Engine(LocalWorkers(1), params=SCORER_PARAMS), metric_for(table, None, "metric"), folds=3
        )
        started = time.process_time()
        (score,) = scorer.cross_validate(table.take(fold.train), [table.features])
        predictions = [*scorer.predict([(table, fold)], [score.trees])]
        ours = time.process_time()
        predictions.append(plain_catboost(table, fold))
        saved = compare(table, [Predicted(fold, predictions)], scorer).saved.sum(axis=0)
        shares[name] = saved[0] / saved[1]
        seconds = f"{ours - started:.1f} s against {time.process_time() - ours:.1f} s"
        print(f"{name}: {shares[name]:.1%}, in {seconds}", flush=True)
    if league := [share for name, share in shares.items() if name not in OF_CATEGORIES]:
        print(f"Mean over {len(league)} league tables: {np.mean(league):.1%}")
