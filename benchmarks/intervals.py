"""How often the verdict's 95% interval holds the true difference.

python benchmarks/intervals.py [TABLES]

On a holdout the truth is the difference between the same two models on 20,000 new rows. Under nested
evaluation it is the procedure's mean difference, taken over all the tables of that kind.
"""

import sys
import warnings
from dataclasses import replace

import numpy as np
from scipy.signal import lfilter

from cbsel import CatBoostRFE, Engine, Table
from cbsel.core.splits import Fold
from cbsel.datasets.arguments import table_from_frame
from cbsel.engine.learners.catboost.params import SCORER_PARAMS
from cbsel.engine.workers import LocalWorkers
from cbsel.job.assessment import assess
from cbsel.judging.options import EvaluationOptions
from cbsel.judging.partition import partition_rows
from cbsel.judging.scorer import Scorer
from cbsel.metrics.metric import metric_for

ROWS, NEW_ROWS, GROUP_SIZE = 800, 20_000, 8
# It drops a weak feature, so that the true difference is not zero.
SELECTOR = CatBoostRFE(2, step=4, catboost_params={"iterations": 15, "depth": 3})
SMALL_SCORER = SCORER_PARAMS | {"iterations": 40, "depth": 3, "learning_rate": 0.25, "border_count": 32}


def generate(kind: str, seed: int) -> Table:
    """Odd seeds give two classes. Groups share half of each column's variance; series persist at 0.8."""
    rng, rows = np.random.default_rng([seed, *kind.encode()]), np.arange(ROWS + NEW_ROWS)
    values, roles = rng.normal(size=(len(rows), 7)), {}
    if kind == "grouped":
        roles["groups"] = rows // GROUP_SIZE
        values = (values + rng.normal(size=values.shape)[roles["groups"]]) / np.sqrt(2)
    if kind == "timed":
        values, roles["time"] = lfilter([0.6], [1, -0.8], values, axis=0), rows
    y = values @ [1, 0.7, 0.4, 0, 0, 0, 1]
    return table_from_frame(values[:, :-1], y > 0 if seed % 2 else y, **roles)


def measure(kind: str, method: str, seed: int) -> tuple[float, float, float]:
    """The interval's ends, and the truth on a holdout or else the estimate."""
    everything = generate(kind, seed)
    table, engine = everything.take(np.arange(ROWS)), Engine(LocalWorkers(1), root_seed=seed)
    scorer = Scorer(replace(engine, params=SMALL_SCORER, role="scorer"), metric_for(table, None, "metric"), 5)
    options = EvaluationOptions(method)
    found = assess(SELECTOR, partition_rows(table, scorer, options), engine, scorer, options)
    test = found.summary["test"]
    if found.holdout is None:
        return *test["interval"], test["difference"]
    sets = [found.selection.selected_features, table.features]
    trees = [score.trees for score in scorer.cross_validate(table.take(found.holdout.train), sets)]
    new = Fold(found.holdout.train, np.arange(ROWS, len(everything)))
    predictions = scorer.predict([(everything.with_features(names), new) for names in sets], trees)
    few, every = (scorer.metric(everything.take(new.test), predicted) for predicted in predictions)
    return *test["interval"], few - every


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    count = int(sys.argv[1]) if sys.argv[1:] else 200
    for method in ("holdout", "nested"):
        for kind in ("plain", "grouped", "timed"):
            low, high, truth = np.array([measure(kind, method, 1000 + seed) for seed in range(count)]).T
            for task in (0, 1) if method == "nested" else ():
                truth[task::2] = truth[task::2].mean()
            print(f"{method}, {kind}: {np.mean((low <= truth) & (truth <= high)):.1%} of {count}", flush=True)
