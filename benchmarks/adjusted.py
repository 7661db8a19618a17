"""Covariates and survival, beside the tests that a statistician would run.

python benchmarks/adjusted.py batch [--seeds N] [--selectors ...]
python benchmarks/adjusted.py censoring [--seeds N] [--selectors ...]
python benchmarks/adjusted.py crossing [--seeds N] [--selectors ...]
python benchmarks/adjusted.py spellings [--seeds N] [--selectors ...]
python benchmarks/adjusted.py ratios [--seeds N]
python benchmarks/adjusted.py real DATA_FOLDER
"""

import argparse
import warnings
from itertools import product
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
from scipy import stats

import cbsel

QUIET: dict[str, Any] = {"compute": {"n_jobs": 1}, "verbose": False}
FIRST_SEED, TRUE = 1000, 10
# Each table's time, its event, and what is no feature or is known only later.
REAL = {
    "whas500": ("lenfol", "fstat", ["los"]),
    "gse7390": ("t.tdm", "e.tdm", []),
    "actg175": ("days", "cens", ["pidnum", "offtrt", "cd420", "cd820", "cd496", "r"]),
}


def selected(frame: pd.DataFrame, selector: str, **dataset: Any) -> set[str]:
    warnings.simplefilter("ignore")
    return set(
        cbsel.run(
            frame, "y", selector=selector, dataset=dataset, evaluation="none", **QUIET
        ).selected_features
    )


def passing(p: np.ndarray, names: pd.Index) -> set[str]:
    return set(names[stats.false_discovery_control(p) < 0.05])


def with_a_batch(seed: int, selector: str) -> dict[str, float]:
    """300 rows of 300 genes and 10 categories, of which a batch or the age moves half. Odd seeds give two classes."""
    rng, rows = np.random.default_rng(seed), 300
    batch, age = rng.integers(4, size=rows), rng.normal(size=rows)
    own = rng.normal(size=(rows, 300))
    moved = (rng.normal(size=(4, 300))[batch] + 0.5 * np.outer(age, rng.normal(size=300))) * (
        np.arange(300) % 2
    )
    genes = pd.DataFrame(own + moved).add_prefix("x")
    y = own[:, :TRUE].sum(axis=1) + np.array([-3, -1, 1, 3])[batch] + 1.5 * age + rng.normal(size=rows)
    y = (y > 0).astype(int) if seed % 2 else y
    labs = {
        f"lab{k}": np.where(rng.random(rows) < 0.6, batch, rng.integers(4, size=rows)).astype(str)
        for k in range(10)
    }
    frame = genes.assign(**labs, batch=batch.astype(str), age=age, y=y)
    terms = np.column_stack([np.eye(4)[batch], age])
    left = np.column_stack([y, genes])
    left = left - terms @ np.linalg.lstsq(terms, left, rcond=None)[0]
    r, free = np.corrcoef(left.T)[0, 1:], rows - terms.shape[1] - 1
    linear = passing(2 * stats.t.sf(np.abs(r) * np.sqrt(free / (1 - r**2)), free), genes.columns)
    ours = selected(frame, selector, covariates=["batch", "age"], categorical=["batch", *labs])
    true = set(genes.columns[:TRUE])
    return {
        "peer": len(linear & true),
        "found": len(ours & true),
        "false share": len(ours - true) / max(1, len(ours)),
    }


def with_censoring(seed: int, selector: str) -> dict[str, float]:
    """600 rows of 100 columns: ten with straight effects, one U-shaped, and one that moves only the censoring."""
    rng, rows = np.random.default_rng(seed), 600
    X = (
        pd.DataFrame(rng.normal(size=(rows, 100)))
        .add_prefix("x")
        .rename(columns={"x10": "u", "x11": "censors"})
    )
    log_risk = X.iloc[:, :TRUE] @ np.linspace(0.2, 0.5, TRUE) + 0.35 * X["u"] ** 2
    until_event = rng.weibull(1.5, rows) * np.exp(-log_risk / 1.5)
    until_lost = rng.exponential(1.5, rows) * np.exp(X["censors"])
    time, event = np.minimum(until_event, until_lost), until_event <= until_lost
    cox = passing(cox_score_p_values(X.to_numpy(), time.to_numpy(), event.to_numpy()), X.columns)
    ours = selected(X.assign(y=time, event=event), selector, event="event")
    true = set(X.columns[:TRUE])
    return {
        "peer": len(cox & true),
        "found": len(ours & true),
        "false share": len(ours - true - {"u"}) / max(1, len(ours)),
        "U, peer": "u" in cox,
        "U": "u" in ours,
        "censoring column": "censors" in ours,
    }


def with_crossing_curves(seed: int, selector: str) -> dict[str, float]:
    """800 rows of 20 columns. A surgery raises the early risk and lowers the later one."""
    rng, rows = np.random.default_rng(seed), 800
    X = pd.DataFrame(rng.normal(size=(rows, 19))).add_prefix("x").assign(surgery=rng.integers(2, size=rows))
    shape = np.where(X["surgery"], 0.7, 1.3)
    until_event = (rng.exponential(size=rows) * np.exp(-0.5 * X["x0"])) ** (1 / shape)
    until_lost = rng.exponential(4, rows) * np.exp(X["x1"] / 2)
    time, event = np.minimum(until_event, until_lost), until_event <= until_lost
    cox = passing(cox_score_p_values(X.to_numpy(), time.to_numpy(), event.to_numpy()), X.columns)
    ours = selected(X.assign(y=time, event=event), selector, event="event")
    return {
        "peer": "surgery" in cox,
        "found": "surgery" in ours,
        "false share": len(ours - {"surgery", "x0"}) / max(1, len(ours)),
    }


def with_three_spellings(seed: int, selector: str) -> dict[str, float]:
    """600 rows in 30 batches, which ten numbers and two categories only echo. Odd seeds give two classes."""
    rng, rows, batches = np.random.default_rng(seed), 600, 30
    batch, effect = rng.integers(batches, size=rows), rng.normal(size=batches)
    by_batch = 0.7 * effect[:, None] + 0.7 * rng.normal(size=(batches, 10))
    frame = pd.DataFrame(by_batch[batch] + rng.normal(size=(rows, 10))).add_prefix("echo")
    frame[["echo_lab", "echo_day"]] = np.column_stack([batch % 5, batch // 5]).astype(str)
    frame["real"] = rng.normal(size=rows)
    y = 0.7 * frame["real"] + effect[batch] + rng.normal(size=rows)
    frame["y"] = (y > 0).astype(int) if seed % 2 else y
    spellings = [
        [f"b{code}" for code in batch],
        batch,
        pd.Timestamp("2022-01-03") + pd.to_timedelta(batch, "W"),
    ]
    lists = [selected(frame.assign(batch=own), selector, covariates="batch") for own in spellings]
    return {
        "the same list": lists[0] == lists[1] == lists[2],
        "found": np.mean(["real" in own for own in lists]),
        "keeps an echo": np.mean([bool(own - {"real"}) for own in lists]),
    }


def ratios(seeds: range) -> None:
    """The default command's hazard ratio on 2,000 rows, over that of statsmodels' Cox model."""
    cases = product(("linear", "default", "lightgbm"), (1.5, 3, 10), (False, True), seeds)
    found = pd.DataFrame(joblib.Parallel(-1)(joblib.delayed(ratio_to_cox)(*case) for case in cases))
    print(found.groupby(["scorer", "hazard ratio"])["to Cox"].agg(["min", "median", "max"]).round(3))


def ratio_to_cox(scorer: str, ratio: float, is_censored: bool, seed: int) -> dict[str, Any]:
    from statsmodels.duration.hazard_regression import PHReg

    warnings.simplefilter("ignore")
    rng, rows = np.random.default_rng([seed, round(10 * ratio), is_censored]), 2000
    X = pd.DataFrame(rng.normal(size=(rows, 3))).add_prefix("x").assign(exposed=rng.integers(2, size=rows))
    until_event = rng.weibull(1.5, rows) * (ratio ** X["exposed"] * np.exp(0.5 * X["x0"])) ** (-1 / 1.5)
    until_lost = rng.exponential(1, rows) if is_censored else np.inf
    time, event = np.minimum(until_event, until_lost), until_event <= until_lost
    run = cbsel.run(X.assign(y=time, event=event), "y", dataset={"event": "event"}, scorer=scorer, **QUIET)
    without, exposed = (np.log(run.predict(X.assign(exposed=flag))["prediction"]).mean() for flag in (0, 1))
    cox = PHReg(time, X, status=event).fit().params[-1]
    return {"scorer": scorer, "hazard ratio": ratio, "to Cox": np.exp(exposed - without - cox)}


def cox_score_p_values(X: np.ndarray, time: np.ndarray, event: np.ndarray) -> np.ndarray:
    order = np.argsort(-time)
    X, event, at_risk = X[order], event[order], np.arange(1, len(time) + 1)[:, None]
    mean = np.cumsum(X, axis=0) / at_risk
    variance = np.cumsum(X**2, axis=0) / at_risk - mean**2
    return stats.chi2.sf((X - mean)[event].sum(axis=0) ** 2 / variance[event].sum(axis=0), 1)


def real(folder: Path) -> None:
    """On the same five folds."""
    from lifelines import CoxPHFitter

    for name, (time, event, later) in REAL.items():
        frame = (
            pd.read_csv(folder / "raw" / f"{name}.csv.gz").drop(columns=later).filter(regex="^(?!Unnamed)")
        )
        frame = frame.loc[:, frame.nunique() > 1]
        fold = np.random.default_rng(0).permutation(len(frame)) % 5
        numbers = pd.get_dummies(frame, drop_first=True, dtype=float)
        cox = [
            CoxPHFitter(penalizer=0.1)
            .fit(numbers[fold != k], time, event)
            .score(numbers[fold == k], "concordance_index")
            for k in range(5)
        ]
        print(f"{name}: Cox {np.mean(cox):.3f}")
        for scorer in ("default", "linear", "lightgbm"):
            keys = {"dataset": {"event": event, "fold": "fold"}, "evaluation": "nested", "scorer": scorer}
            run = cbsel.run(frame.assign(fold=fold), time, selector="relevance", **keys, **QUIET)
            test = run.result["evaluation"]["test"]
            print(
                f"  {scorer}: all {test['all']:.3f}, {len(run.selected_features)} kept {test['selected']:.3f}"
            )


if __name__ == "__main__":
    tables = {
        "batch": with_a_batch,
        "censoring": with_censoring,
        "crossing": with_crossing_curves,
        "spellings": with_three_spellings,
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=[*tables, "ratios", "real"])
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--seeds", type=int, default=40)
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    parser.add_argument("--selectors", nargs="+", default=["relevance", "boruta", "null_importance"])
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    if options.part == "real":
        real(options.folder)
    if options.part == "ratios":
        ratios(seeds)
    for selector in options.selectors if options.part in tables else ():
        one = joblib.delayed(tables[options.part])
        found = pd.DataFrame(joblib.Parallel(-1)(one(seed, selector) for seed in seeds))
        print(selector, found.mean().round(3).to_dict(), flush=True)
