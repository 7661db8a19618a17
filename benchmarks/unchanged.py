"""Whether a change to the code has changed any result: the selectors, under each role and kind of target.

python benchmarks/unchanged.py before.json     records the results, if the file does not exist
python benchmarks/unchanged.py before.json     afterwards, lists what differs
"""

import argparse
import json
import re
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import cbsel

ROWS = 1500
MOST_SHOWN = 8
# Only these columns are features, unless a case gives the others a part.
EXTRAS = (
    "y",
    "claims",
    "amount",
    "months",
    "left",
    "shop",
    "day",
    "w",
    "cases",
    "opened",
    "closed",
    "note",
    "fee",
)
ROLES: dict[str, dict[str, Any]] = {
    "plain": {},
    "grouped": {"group": "shop"},
    "timed": {"time": "day"},
    "weighted": {"weight": "w"},
}
# These are met by fewer selectors.
TARGETS: dict[str, dict[str, Any]] = {
    "exposure": {"target": "claims", "objective": "poisson", "exposure": "w"},
    "amounts": {"target": "amount", "objective": "gamma", "group": "shop"},
    "median": {"target": "amount", "objective": "mae", "time": "day"},
    "classes": {"target": "home"},
    "survival": {"target": "months", "event": "left"},
    "covariates": {"covariates": ["age", "home"]},
    "counted": {"count": "cases"},
    "dates and text": {"text": ["note"], "trusted": ["opened", "closed"]},
}
SELECTORS: dict[str, dict[str, Any]] = {
    "boruta": {},
    "smallest": {},
    "relevance": {},
    "null_importance": {"n_permutations": 30, "n_actual": 4},
    "vif": {"cv_folds": 2},
    "boruta_vif": {"vif": {"model": "linear"}},
    "rfe": {"step": 3},
    "permutation": {"cv_folds": 4, "n_repeats": 1},
    "stability": {"base": "relevance", "n_subsamples": 3},
    "drift": {},
    "fixed": {"features": ["age", "home"]},
}
FOR_EVERY_TARGET = ("boruta", "smallest", "relevance", "null_importance")


def table() -> pd.DataFrame:
    X, y = cbsel.demo_data(rows=ROWS)
    rng = np.random.default_rng(0)
    risk = np.exp(2 * X["debt_to_income"])
    opened = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 1200, ROWS), "D")
    is_bad = (y == y.max()).to_numpy()
    words = np.where(is_bad, rng.choice(["late", "fine"], ROWS, p=[0.6, 0.4]), "fine")
    amount = rng.gamma(2, risk)
    return X.assign(
        y=y,
        claims=rng.poisson(risk),
        amount=amount,
        fee=amount * rng.uniform(0.9, 1.1, ROWS),
        months=rng.exponential(20 / risk).round(1),
        left=rng.random(ROWS) < 0.7,
        shop=rng.integers(0, 150, ROWS),
        day=np.arange(ROWS) // 25,
        w=rng.uniform(0.5, 2, ROWS),
        cases=rng.integers(1, 3, ROWS),
        opened=opened,
        closed=opened + pd.to_timedelta(rng.integers(0, 90, ROWS) + 15 * is_bad, "D"),
        note=[f"{word} payment {rng.choice(['today', 'again', 'by card'])}" for word in words],
    )


def dataset(**keys: Any) -> dict[str, Any]:
    keys = {"target": "y", **keys}
    named = {name for value in keys.values() for name in ([value] if isinstance(value, str) else value)}
    return {"drop": [name for name in EXTRAS if name not in named], **keys}


def cases() -> Iterator[tuple[str, dict[str, Any]]]:
    for rows, keys in (ROLES | TARGETS).items():
        for name in SELECTORS if rows in ROLES else FOR_EVERY_TARGET:
            if name != "drift" or rows == "timed":
                selector = {"name": name, **SELECTORS[name]}
                keywords = {"selector": selector, "dataset": dataset(**keys), "evaluation": "holdout"}
                yield f"{name}, {rows}", keywords
    for rows, keys in TARGETS.items():
        later = dataset(**{**keys, "time": "day", "test_from": "45"})
        yield f"second table, {rows}", {"selector": "relevance", "dataset": later}
    others: dict[str, dict[str, Any]] = {
        "every row": {"selector": "boruta"},
        "analyses": {"analysis": ["worth", "interactions", "calibration"]},
        "nested": {"evaluation": "nested", "analysis": "oof"},
        "tuned": {"tune": {"name": "tpe", "n_trials": 4}},
        "protected": {"dataset": dataset(protected=["age"])},
        "suspects": {"dataset": {"target": "amount", "drop": ["note", "y"]}},
        "linear": {"scorer": "linear", "dataset": dataset(**TARGETS["survival"])},
        "lightgbm": {"scorer": "lightgbm", "dataset": dataset(**TARGETS["exposure"])},
    }
    for name, keywords in others.items():
        yield name, {"selector": "relevance", "dataset": dataset(), **keywords}


def outcome(frame: pd.DataFrame, keywords: dict[str, Any]) -> dict[str, Any]:
    """The result, the tables, the predictions and the lines of the report, all without the provenance."""
    try:
        run = cbsel.run(frame, verbose=False, **keywords)
    except cbsel.InputError as refusal:
        return {"refusal": str(refusal)}
    tables = {"features": run.features, **run.tables, "predictions": run.predict(frame.head(50))}
    page = re.sub(r"<h2>Provenance.*?</section>", "", run._repr_html_(), flags=re.DOTALL)
    return {
        **run.result,
        **{
            f"{name}.csv": json.loads(table.reset_index(drop=True).to_json())
            for name, table in tables.items()
        },
        "provenance": None,
        "page": dict.fromkeys(page.splitlines(), True),
    }


def differences(before: Any, now: Any, place: str) -> Iterator[str]:
    if isinstance(before, dict) and isinstance(now, dict):
        for key in before | now:
            yield from differences(before.get(key), now.get(key), f"{place} / {key}")
    elif before != now:
        yield f"{place:.400}: {before!r:.200} is now {now!r:.200}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("record", type=Path)
    parser.add_argument("--only", default="", help="a part of the names of the cases to run")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", cbsel.CbselWarning)
    frame = table()
    chosen = {name: keywords for name, keywords in cases() if arguments.only in name}
    if not arguments.record.exists():
        now = {name: outcome(frame, keywords) for name, keywords in chosen.items()}
        arguments.record.write_text(json.dumps(now), encoding="utf-8")
        print(f"Recorded {len(now)} runs.")
        return
    before, changed = json.loads(arguments.record.read_bytes()), 0
    for name, keywords in chosen.items():
        found = list(differences(before[name], outcome(frame, keywords), name))
        changed += bool(found)
        for line in found[:MOST_SHOWN]:
            print(line, flush=True)
    print(f"{changed} of {len(chosen)} runs have changed.")
    sys.exit(bool(changed))


if __name__ == "__main__":
    main()
