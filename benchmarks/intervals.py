"""How often the verdict's 95% interval holds the share of the skill that the final list really keeps.

python benchmarks/intervals.py [TABLES]

The truth is measured on 20,000 new rows, with both models trained on the rows that the list was selected on.
"""

import sys
import warnings
from dataclasses import replace
from itertools import product

import numpy as np
from scipy.signal import lfilter

from cbsel import CatBoostRFE, Engine, Table
from cbsel.datasets.arguments import table_from_frame
from cbsel.engine.learners.catboost.params import SCORER_PARAMS
from cbsel.engine.workers import LocalWorkers
from cbsel.job.stages.assessment import assess
from cbsel.judging.comparison import Predicted, compare
from cbsel.judging.options import EvaluationOptions
from cbsel.judging.partition import partition_rows
from cbsel.judging.scorer import Scorer
from cbsel.metrics.metric import metric_for
from cbsel.table.splits import Fold

SIZES, NEW_ROWS, GROUP_SIZE = (300, 2000), 20_000, 10
# It drops a weak feature, so that some skill is lost, and about as much as the tolerance allows.
SELECTOR = CatBoostRFE(2, step=4, catboost_params={"iterations": 15, "depth": 3})
SMALL_SCORER = SCORER_PARAMS | {"iterations": 40, "depth": 3, "learning_rate": 0.25, "border_count": 32}


def generate(kind: str, size: int, seed: int) -> Table:
    """Odd seeds give two classes. Groups share half of each column's variance; series persist at 0.8."""
    rng, rows = np.random.default_rng([seed, *kind.encode()]), np.arange(size + NEW_ROWS)
    values, roles = rng.normal(size=(len(rows), 7)), {}
    if kind == "grouped":
        roles["groups"] = rows // GROUP_SIZE
        values = (values + rng.normal(size=values.shape)[roles["groups"]]) / np.sqrt(2)
    if kind == "timed":
        values, roles["time"] = lfilter([0.6], [1, -0.8], values, axis=0), rows
    y = values @ [1, 0.7, 0.35, 0, 0, 0, 1]
    return table_from_frame(values[:, :-1], y > 0 if seed % 2 else y, **roles)


def measure(kind: str, size: int, seed: int) -> tuple[float, float, float]:
    """The interval's ends and the truth. The ends are NaN where the verdict gives no share."""
    everything = generate(kind, size, seed)
    table, engine = everything.take(np.arange(size)), Engine(LocalWorkers(1), root_seed=seed)
    scorer = Scorer(replace(engine, params=SMALL_SCORER, role="scorer"), metric_for(table, None, "metric"), 3)
    options = EvaluationOptions()
    found = assess(SELECTOR, partition_rows(table, scorer.engine.root_seed, options), engine, scorer, options)
    low, high = found.evaluation.test.skill_interval or (np.nan, np.nan)

    training = np.arange(size) if found.rows.holdout is None else found.rows.holdout.train
    sets = [found.selection.selected_features, table.features]
    trees = [score.trees for score in scorer.cross_validate(table.take(training), sets)]
    new = Fold(training, np.arange(size, len(everything)))
    predictions = scorer.predict([(everything.with_features(names), new) for names in sets], trees)
    kept, every, _ = compare(everything, [Predicted(new, predictions)], scorer).saved.sum(axis=0)
    return low, high, kept / every


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    count = int(sys.argv[1]) if sys.argv[1:] else 100
    for size, kind in product(SIZES, ("plain", "grouped", "timed")):
        runs = np.array([measure(kind, size, 1000 + seed) for seed in range(count)])
        low, high, truth = runs[np.isfinite(runs[:, 0])].T
        holds = np.mean((low <= truth) & (truth <= high))
        print(f"{size} rows, {kind}: {holds:.0%} of the {len(truth)} with a share", flush=True)
