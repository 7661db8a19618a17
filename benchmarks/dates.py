"""Whether the default command finds an age, a tenure or a duration, and keeps the rows' own clock out.

    python benchmarks/dates.py [lengths clocks] [--seed N]

`lengths` sets each run beside one that also has the length as a number. `clocks` lets the target drift with the date.
"""

import argparse
import warnings
from itertools import product
from typing import Any

import joblib
import numpy as np
import pandas as pd
from accuracy import print_markdown
from sklearn.metrics import log_loss, roc_auc_score

import cbsel

ROWS, NEW_ROWS = 2000, 20_000
START, YEAR = pd.Timestamp("2001-01-01"), 365
# The days over which a table's rows were gathered.
SPANS = (30, 2 * YEAR, 10 * YEAR)
# The shortest and the longest, in days.
LENGTHS = {
    "age": (18 * YEAR, 80 * YEAR),
    "a pupil's age": (6 * YEAR, 16 * YEAR),
    "tenure": (0, 5 * YEAR),
    "duration": (0, 60),
}
# Which dates the table has, beside the one that the length starts at.
ENDS = ("own date", "dataset.time", "extract date", "none")
CLOCKS = ("alone", "sorted", "extract date", "due date", "birth date", "day number")


def run(frame: pd.DataFrame, seed: int, **dataset: Any) -> cbsel.Run:
    warnings.simplefilter("ignore")
    return cbsel.run(frame, "y", dataset=dataset, seed=seed, compute={"n_jobs": 1}, verbose=False)


def on(days: Any) -> Any:
    return START + pd.to_timedelta(days, "D")


def with_target(rng: np.random.Generator, effect: np.ndarray, **dates: Any) -> pd.DataFrame:
    frame = pd.DataFrame(rng.normal(size=(len(effect), 4))).add_prefix("x")
    logit = effect + 0.8 * frame["x0"] + 0.4 * frame["x1"]
    return frame.assign(**dates, y=(logit + rng.logistic(size=len(effect)) > 0).astype(int))


def length_case(kind: str, span: int, end: str, seed: int) -> dict[str, Any]:
    rng = np.random.default_rng([seed, span, *f"{kind}{end}".encode()])
    length = rng.integers(*LENGTHS[kind], ROWS + NEW_ROWS)
    has_own_date = end in ("own date", "dataset.time")
    day = rng.integers(span, size=len(length)) if has_own_date else np.full(len(length), span)
    dates = {"since": on(day - length)} | ({} if end == "none" else {"day": on(day)})
    frame = with_target(rng, 1.2 * (length - length.mean()) / length.std(), **dates)
    keys = {"time": "day"} if end == "dataset.time" else {}

    def skill(table: pd.DataFrame) -> tuple[float, cbsel.Run]:
        found, new = run(table[:ROWS], seed, **keys), table[ROWS:]
        constant = log_loss(new["y"], np.full(NEW_ROWS, table["y"][:ROWS].mean()))
        return constant - log_loss(new["y"], found.predict(new)["prediction"]), found

    (own, found), (by_hand, _) = skill(frame), skill(frame.assign(length=length))
    is_open = "dataset.keep=[since]" in found.verdict.next_step
    return {"Length": kind, "Other date": end, "Span": span, "share": own / by_hand, "open": is_open}


def clock_case(kind: str, span: int, seed: int) -> dict[str, Any]:
    rng = np.random.default_rng([seed, span, *kind.encode()])
    day = np.r_[rng.integers(span, size=ROWS), span + rng.integers(span // 4, size=NEW_ROWS)]
    day = np.sort(day) if kind == "sorted" else day
    others = {
        "extract date": on(np.full(len(day), 2 * span)),
        "due date": on(day + rng.integers(60, size=len(day))),
        "birth date": on(day - rng.integers(*LENGTHS["age"], len(day))),
    }
    dates = {"date": day + 36_892 if kind == "day number" else on(day)}
    frame = with_target(
        rng, 4 * (day / span - 0.5), **dates, **{"other": others[kind]} if kind in others else {}
    )
    found = run(frame[:ROWS], seed, **{"time_format": {"date": "excel"}} if kind == "day number" else {})
    later = roc_auc_score(frame["y"][ROWS:], found.predict(frame[ROWS:])["prediction"])
    return {
        "Beside": kind,
        "Span": span,
        "Verdict's AUC": round(found.result["evaluation"]["test"]["selected"], 3),
        "On later rows": round(later, 3),
        "Says that it may not hold": "may not hold" in found.verdict.text,
    }


def lengths(seed: int) -> None:
    cases = [
        (kind, span, end, seed)
        for kind, span, end in product(LENGTHS, SPANS, ENDS)
        if end in ENDS[:2] or span == SPANS[0]
    ]
    runs = pd.DataFrame(joblib.Parallel(-1)(joblib.delayed(length_case)(*case) for case in cases))
    print_markdown(runs.round(3))
    decided = runs[~runs["open"]]
    print(
        f"Of {len(runs)} runs, {runs['open'].sum()} name the key. Of the others, {(decided['share'] >= 0.98).sum()} "
        f"are within 2%, and the mean share is {decided['share'].mean():.1%}."
    )


def clocks(seed: int) -> None:
    cases = product(CLOCKS, (YEAR, 2 * YEAR, 5 * YEAR, 25 * YEAR))
    runs = joblib.Parallel(-1)(joblib.delayed(clock_case)(*case, seed) for case in cases)
    print_markdown(pd.DataFrame(runs))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (lengths, clocks)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--seed", type=int, default=1000)
    options = parser.parse_args()
    for name in options.parts:
        parts[name](options.seed)
