"""`cbsel predict` beside pandas and CatBoost called by hand, each as a process of its own.

python benchmarks/predict.py [ROWS...]
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from catboost import CatBoostClassifier

import cbsel

TRAINING_ROWS, REPEATS = 5000, 3
BY_HAND = """
import pandas as pd
from catboost import CatBoostClassifier
model = CatBoostClassifier().load_model("by_hand.cbm")
new = pd.read_csv("new.csv")
X = new[model.feature_names_]
X = X.fillna({X.columns[place]: "" for place in model.get_cat_feature_indices()})
pd.DataFrame({"id": new["id"], "prediction": model.predict_proba(X)[:, 1]}).to_csv("by_hand.csv", index=False)
"""
# A process inherits its parent's peak, so a small one stands between.
MEASURED = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
COMMANDS = {
    "cbsel": ["-m", "cbsel", "predict", "run", "new.csv", "-o", "scores.csv", "--id", "id", "--quiet"],
    "by hand": ["-c", BY_HAND],
}


def train_both(folder: Path) -> None:
    """The same columns and as many trees."""
    X, y = cbsel.demo_data(rows=TRAINING_ROWS)
    run = cbsel.run(X.join(y), str(y.name), selector="relevance", evaluation="holdout", verbose=False)
    run.save(folder / "run")
    levels = [name for name in run.selected_features if name in run.result["dataset"]["categorical"]]
    kept = X[run.selected_features].astype(dict.fromkeys(levels, object)).fillna(dict.fromkeys(levels, ""))
    model = CatBoostClassifier(run.result["model"]["trees"], verbose=0, allow_writing_files=False)
    model.fit(kept, y, cat_features=levels).save_model(str(folder / "by_hand.cbm"))


def cost(arguments: list[str], folder: Path) -> tuple[float, float]:
    """Seconds, and peak memory in GB."""
    started = time.perf_counter()
    command = [sys.executable, "-c", MEASURED, sys.executable, *arguments]
    kilobytes = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout
    return time.perf_counter() - started, int(kilobytes) / 1e6


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        train_both(folder)
        for rows in map(int, sys.argv[1:] or (100_000, 1_000_000)):
            cbsel.demo_data(rows=rows, seed=1)[0].rename_axis("id").to_csv(folder / "new.csv")
            rounds = [{way: cost(words, folder) for way, words in COMMANDS.items()} for _ in range(REPEATS)]
            for way in COMMANDS:
                seconds, memory = map(statistics.median, zip(*(each[way] for each in rounds), strict=True))
                print(f"{rows:,} rows, {way}: {seconds:.1f} s, {memory:.2f} GB", flush=True)
