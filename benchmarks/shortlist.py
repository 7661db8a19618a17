"""The scorer's skill on very wide tables, with its shortlist and with every column searched.

python benchmarks/shortlist.py DATA_FOLDER
"""

import sys
import time
from collections.abc import Iterator
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from public_tables import SOURCES

from cbsel.datasets.arguments import table_from_frame
from cbsel.engine import Engine
from cbsel.engine.learners.catboost.params import SCORER_PARAMS
from cbsel.engine.workers import LocalWorkers
from cbsel.judging.comparison import Predicted, compare
from cbsel.judging.scorer import Scorer
from cbsel.metrics.metric import metric_for
from cbsel.table.splits import Fold, make_folds
from cbsel.table.table import Table

ROWS, NEW_ROWS, COLUMNS, SEEDS = 200, 2000, 2000, 8
# From the columns, and a factor that the first 600 of them share, to the log odds.
LOGITS = {
    "four effects": lambda X, factor: X[:, -4:] @ [2, 1.5, 1, 1],
    "a partner that acts only in a product": lambda X, factor: X[:, -1] * (2.5 + 4 * X[:, -2]),
    "600 weak echoes of one factor": lambda X, factor: 3 * factor,
}


def cases(folder: Path) -> Iterator[tuple[str, Table, Fold]]:
    for name in ("colon", "arcene"):
        frame = pd.read_csv(folder / SOURCES[name].file)
        table = table_from_frame(frame.drop(columns="target"), frame["target"])
        yield from ((name, table, fold) for fold in make_folds(table, 5, seed=0))
    for name, logit in LOGITS.items():
        for seed in range(SEEDS):
            rng, rows = np.random.default_rng(seed), ROWS + NEW_ROWS
            X, factor = rng.normal(size=(rows, COLUMNS)), rng.normal(size=rows)
            X[:, :600] += 0.25 * factor[:, None]
            y = logit(X, factor) + rng.logistic(size=rows) > 0
            table = table_from_frame(pd.DataFrame(X).add_prefix("x"), y)
            yield name, table, Fold(np.arange(ROWS), np.arange(ROWS, rows))


def measure(name: str, table: Table, fold: Fold) -> dict:
    row: dict = {"table": name}
    for way, params in (("shortlist", {}), ("all", {"rsm": 1})):
        engine = Engine(LocalWorkers(1), params=SCORER_PARAMS | params)
        scorer, started = Scorer(engine, metric_for(table, None, "metric"), folds=3), time.process_time()
        predicted = Predicted(fold, scorer.predict([(table, fold)]))
        row[f"{way}, seconds"] = time.process_time() - started
        found = compare(table, [predicted], scorer)
        row[f"{way}, skill"] = found.saved[:, 0].sum() / found.constant_loss.sum()
    return row


if __name__ == "__main__":
    rows = joblib.Parallel(-1)(joblib.delayed(measure)(*case) for case in cases(Path(sys.argv[1])))
    frame = pd.DataFrame(rows).set_index("table")
    gain = (frame["shortlist, skill"] - frame["all, skill"]).groupby("table", sort=False)
    print(frame.groupby("table", sort=False).mean().assign(error=gain.sem()).round(3).to_string())
