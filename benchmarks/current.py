"""`selector.current` on two disjoint draws from each long table of the league.

python benchmarks/current.py DATA_FOLDER [--cut N] [--tables NAME ...]
"""

import argparse
import tempfile
import warnings
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
from league_tables import LEAST_RESERVE, WORKING_ROWS, Entry, entries
from sklearn.metrics import log_loss

import cbsel


def skill(run: cbsel.Run, training: pd.DataFrame, reserve: pd.DataFrame, entry: Entry) -> float:
    """Of its saved model, on the rows in reserve."""
    reserve = reserve[reserve[entry.target].isin(training[entry.target]) | (entry.task == "regression")]
    y, predicted = reserve[entry.target], run.predict(reserve)
    if entry.task == "regression":
        return 1 - np.mean((y - predicted["prediction"]) ** 2) / np.mean(
            (y - training[entry.target].mean()) ** 2
        )
    classes = run.result["dataset"]["classes"]
    codes, labels = y.astype(str).map(classes.index), range(len(classes))
    shares = training[entry.target].astype(str).value_counts(normalize=True)[classes].to_numpy()
    chances = predicted.filter(like="probability_") if len(classes) > 2 else predicted["prediction"]
    return 1 - log_loss(codes, chances, labels=labels) / log_loss(
        codes, np.tile(shares, (len(y), 1)), labels=labels
    )


def on_two_draws(entry: Entry, cut: int) -> dict[str, Any]:
    warnings.simplefilter("ignore")
    frame = entry.cut(cut).frame
    first, second, reserve = (
        frame[:WORKING_ROWS],
        frame[WORKING_ROWS : 2 * WORKING_ROWS],
        frame[2 * WORKING_ROWS :],
    )
    both, y = frame[: 2 * WORKING_ROWS], frame[entry.target]
    noise, is_commonest = np.random.default_rng(cut).normal(size=len(y)), y == y.mode()[0]
    if entry.task == "regression":
        # A number that is nearly explained leaves nothing to a new column, so there it moves the target too.
        planted = {"planted": pd.Series(noise), entry.target: y + 0.5 * y.std() * noise}
    elif entry.task == "multiclass":
        # So do classes that are told apart already.
        planted = {"planted": pd.Series(noise), entry.target: y.where(noise < 1, y.mode()[0])}
    else:
        planted = {"planted": is_commonest / is_commonest.std() + 1.5 * noise}
    with tempfile.TemporaryDirectory() as folder:

        def run(table: pd.DataFrame, **selector: Any) -> cbsel.Run:
            keys = {"dataset": {"task": entry.task}, "compute": {"n_jobs": 1, "cache_dir": f"{folder}/fits"}}
            return cbsel.run(table, entry.target, selector=selector, verbose=False, **keys)

        old = run(first)
        saved, (best, *others) = old.save(f"{folder}/old"), old.top(len(old.selected_features))
        fresh, kept = run(second), run(second, current=saved)
        lacking = run(first, name="fixed", features=others)
        found = {
            "table": entry.name,
            "same without": fresh.selected_features == old.selected_features,
            "same": kept.selected_features == old.selected_features,
            "skill beside fresh": skill(kept, second, reserve, entry) / skill(fresh, second, reserve, entry),
            "loss without best": 1
            - skill(lacking, first, reserve, entry) / skill(old, first, reserve, entry),
        }
        without_best = lacking.save(f"{folder}/lacking")
        for name, table in (("", second), (", both draws", both)):
            changes = run(table.assign(**planted), current=saved).result["changes"]
            found[f"planted{name}"] = (
                "planted" in changes["added"] and len(changes["added"] + changes["removed"]) <= 2
            )
            found[f"back{name}"] = run(table, current=without_best).result["changes"]["added"]
    print(best, found, flush=True)
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cut", type=int, default=0)
    parser.add_argument("--tables", nargs="+")
    options = parser.parse_args()
    long = [
        entry
        for entry in entries(options.folder / "league")
        if entry.rows >= 2 * WORKING_ROWS + LEAST_RESERVE
    ]
    cases = [
        joblib.delayed(on_two_draws)(entry, options.cut)
        for entry in long
        if entry.name in (options.tables or [entry.name])
    ]
    table = pd.DataFrame(joblib.Parallel(-1, batch_size=1)(cases)).set_index("table")
    print(f"Of {len(table)} tables:", table.filter(regex="same|planted").sum(), sep="\n")
    print(f"Mean skill beside a fresh list's: {table['skill beside fresh'].mean():.1%}")
    harmed = table[table["loss without best"] > 0.05]
    print(
        f"Of {len(harmed)} that lose over 5%, a column is added in:",
        harmed.filter(like="back").map(bool).sum(),
        sep="\n",
    )
