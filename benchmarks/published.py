"""Agreement with published answers, and RFE against CatBoost's own.

python benchmarks/published.py DATA_FOLDER [madelon ozone colon rfe]
"""

import contextlib
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
from catboost import CatBoostClassifier
from public_tables import load
from sklearn.metrics import roc_auc_score

from cbsel import BorutaCatBoost, CatBoostRFE, NullImportance, RelevanceTest

SEEDS = range(1000, 1005)


def madelon(folder: Path) -> None:
    problem = load("madelon", folder)
    for kind, seeds in ((RelevanceTest, SEEDS), (BorutaCatBoost, SEEDS), (NullImportance, range(1000, 1010))):
        sets = [
            set(kind(random_state=seed).fit(problem.X, problem.y).get_feature_names_out()) for seed in seeds
        ]
        counts = [(len(found & problem.relevant), len(found - problem.relevant)) for found in sets]
        print(f"Madelon, {kind.name}: (found of 20, false) by seed: {counts}")


def ozone(folder: Path) -> None:
    problem = load("ozone", folder)
    fitted = [
        BorutaCatBoost(task_type="regression", random_state=seed).fit(problem.X, problem.y) for seed in SEEDS
    ]
    print(
        "Ozone, boruta: disagrees on",
        [sorted(set(b.get_feature_names_out()) ^ problem.relevant) for b in fitted],
    )


def colon(folder: Path) -> None:
    problem = load("colon", folder)
    for kind in (RelevanceTest, BorutaCatBoost, NullImportance):
        shuffled = (np.random.default_rng(seed).permutation(problem.y) for seed in SEEDS[:3])
        counts = [int(kind().fit(problem.X, y).support_.sum()) for y in shuffled]
        print(f"Colon with shuffled labels, {kind.name}: features selected by seed: {counts}")


def rfe(folder: Path, count: int = 20, steps: int = 30) -> None:
    train, valid = load("madelon", folder), load("madelon_valid", folder)
    ours = CatBoostRFE(count, step=0.1).fit(train.X, train.y).get_feature_names_out()
    # select_features writes a folder whatever it is told.
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        theirs = CatBoostClassifier(iterations=200, logging_level="Silent").select_features(
            train.X, train.y, features_for_select=list(train.X), num_features_to_select=count, steps=steps
        )["selected_features_names"]
    for name, features in (("rfe", ours), ("select_features", theirs)):
        models = (
            CatBoostClassifier(random_seed=seed, verbose=0, allow_writing_files=False) for seed in SEEDS[:3]
        )
        guesses = (
            m.fit(train.X[sorted(features)], train.y).predict_proba(valid.X[sorted(features)]) for m in models
        )
        auc = np.mean([roc_auc_score(valid.y, guess[:, 1]) for guess in guesses])
        print(
            f"Madelon, {name} at {count}: {len(set(features) & train.relevant)} relevant, validation AUC {auc:.4f}"
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    checks = {check.__name__: check for check in (madelon, ozone, colon, rfe)}
    for name in sys.argv[2:] or checks:
        checks[name](Path(sys.argv[1]).absolute())
