"""Selectors and their verdicts on real tables, with rows held in reserve as the truth.

    python benchmarks/league.py LEAGUE_FOLDER [--methods ...] [--cuts N] [--rows N] [--decoys] [--unseen]

A method is a selector, a peer, or a selector with another scorer, as in smallest+linear, which gets no verdict.
Only tables that leave 1,000 rows in reserve take part. A third are left out unless --unseen is given.
Choose no default with those in view.
Results and fits gather in benchmarks/results, so a stopped run continues. Delete league.jsonl after a change.
"""

import argparse
import json
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
import peers
import skill
from accuracy import print_markdown
from catboost import CatBoostClassifier, CatBoostRegressor
from league_tables import LEAST_RESERVE, WORKING_ROWS, Cut, Entry, entries

import cbsel
from cbsel.engine import Engine
from cbsel.engine.cache import Cache
from cbsel.engine.learners.built_in import LEARNERS
from cbsel.engine.workers import LocalWorkers
from cbsel.judging.comparison import Predicted, compare
from cbsel.judging.options import EvaluationOptions
from cbsel.judging.scorer import Scorer
from cbsel.metrics.metric import metric_for
from cbsel.table.splits import Fold
from cbsel.table.table import Table

RESULTS = Path(__file__).parent / "results"
RECORD, CACHE = RESULTS / "league.jsonl", RESULTS / "cache"
CASE = ["method", "table", "cut", "rows", "decoys"]
DECOY = "decoy "
BAR = 1 - EvaluationOptions().tolerance


def ours(method: str, cut: Cut, working: pd.DataFrame, seed: int, evaluation: str) -> cbsel.Run:
    keywords: dict[str, Any] = {"compute": {"n_jobs": 1, "cache_dir": CACHE}, "seed": seed, "verbose": False}
    selector, _, scorer = method.partition("+")
    if scorer:
        keywords["scorer"], evaluation = scorer, "none"
    dataset = {"task": cut.entry.task}
    return cbsel.run(
        working, cut.entry.target, selector=selector, dataset=dataset, evaluation=evaluation, **keywords
    )


def by_ranking(rank: Callable[..., list[str]]) -> Callable[..., list[str]]:
    """A ranking chooses no size, so it gets the one that `smallest` chose."""

    def select(cut: Cut, working: pd.DataFrame, seed: int) -> list[str]:
        size = len(ours("smallest", cut, working, seed, "auto").selected_features)
        table, fold = cut.whole_table()
        return rank(table.take(fold.train), seed, size)[:size]

    return select


def by_test(test: Callable[..., set[str]]) -> Callable[..., list[str]]:
    def select(cut: Cut, working: pd.DataFrame, seed: int) -> list[str]:
        X, y = working.drop(columns=cut.entry.target), working[cut.entry.target]
        return sorted(test(X, y, cut.entry.task, cores=1))

    return select


PEERS = {
    "select_features": by_ranking(skill.elimination_order),
    "forest": by_ranking(lambda table, seed, size: skill.forest_order(table, seed)),
    "BorutaPy": by_test(peers.boruta_py),
    "LightGBM": by_test(peers.lightgbm_recipe),
}


def with_decoys(cut: Cut, seed: int) -> pd.DataFrame:
    """A shuffled copy of every second column."""
    rng, working = np.random.default_rng(seed), cut.working
    sources = working.columns.drop(cut.entry.target)[seed % 2 :: 2]
    return working.assign(**{DECOY + name: rng.permutation(working[name].to_numpy()) for name in sources})


def truth(cut: Cut, selected: list[str], scorer_name: str, with_plain: bool) -> dict[str, float]:
    """What the list keeps of the skill on the reserve, with both models trained on all the working rows."""
    table, fold = cut.whole_table()
    # No run has this seed, so the truth shares no luck with a verdict.
    learner = LEARNERS[scorer_name]
    engine = Engine(LocalWorkers(1), Cache(CACHE), {}, root_seed=10**6, learner=learner).configured(
        learner.defaults
    )
    scorer = Scorer(engine, metric_for(table, None, "metric"), folds=3).suited_to(table.take(fold.train))
    sets = [[name for name in table.features if name in selected], table.features]
    trees = [score.trees for score in scorer.cross_validate(table.take(fold.train), sets)]
    predictions = scorer.predict([(table.with_features(names), fold) for names in sets], trees)
    share = compare(table, [Predicted(fold, predictions)], scorer).skill_kept(0, of=1)
    if share is None:
        return {}
    found = {"truth": share.value, "truth_margin": (share.high - share.low) / 2}
    if with_plain:
        plain = [plain_predictions(table.with_features(names), fold) for names in sets]
        kept, every, own, _ = compare(table, [Predicted(fold, [*plain, predictions[1]])], scorer).saved.sum(
            axis=0
        )
        found |= {"plain_truth": kept / every, "scorer_to_plain": own / every}
    return found


@joblib.Memory(CACHE / "plain", verbose=0).cache
def _plain(
    X: pd.DataFrame, y: np.ndarray, fold_train: np.ndarray, levels: list[str], classes: int
) -> np.ndarray:
    model = (CatBoostClassifier if classes else CatBoostRegressor)(
        early_stopping_rounds=30,
        thread_count=1,
        verbose=False,
        allow_writing_files=False,
        cat_features=levels,
    )
    # The stopping rows only choose the tree count.
    training, stopping = np.split(fold_train, [round(0.8 * len(fold_train))])
    stopping = stopping[np.isin(y[stopping], y[training])] if classes else stopping
    model.fit(X.iloc[training], y[training], eval_set=(X.iloc[stopping], y[stopping]))
    fixed = {"iterations": model.tree_count_, "learning_rate": model.learning_rate_}
    model = type(model)(**model.get_params() | fixed).fit(X.iloc[fold_train], y[fold_train])
    if not classes:
        return model.predict(X)
    probabilities = np.zeros((len(X), classes))
    probabilities[:, model.classes_] = model.predict_proba(X)
    return probabilities


def plain_predictions(table: Table, fold: Fold) -> np.ndarray:
    """CatBoost with its own defaults, and as many trees as a fifth of the training rows asks for."""
    if not table.features:
        return table.y.take(fold.train).constant_for(table.y.take(fold.test))
    X = pd.DataFrame({name: table.values(name) for name in table.features})
    levels = [name for name in table.features if table.is_categorical(name)]
    return _plain(X, table.y.values, fold.train, levels, len(table.y.classes))[fold.test]


def measure(method: str, entry: Entry, number: int, rows: int, decoys: bool, plain: bool) -> dict[str, Any]:
    warnings.simplefilter("ignore")
    cut = entry.cut(number, rows)
    working = with_decoys(cut, number) if decoys else cut.working
    found: dict[str, Any] = dict(zip(CASE, (method, entry.name, number, rows, decoys), strict=True))
    started = time.process_time()
    if method in PEERS:
        selected = PEERS[method](cut, working, number)
    else:
        run = ours(method, cut, working, number, "none" if decoys else "auto")
        selected = run.selected_features
        if evaluation := run.result["evaluation"]:
            low, high = evaluation["test"]["skill_interval"] or (None, None)
            found |= {"outcome": run.verdict.outcome, "tested_on": evaluation["method"]}
            found |= {"estimate": evaluation["test"]["skill_kept"], "low": low, "high": high}
    found |= {"seconds": time.process_time() - started, "unseen": entry.is_unseen}
    found |= {"kept": len(selected), "columns": working.shape[1] - 1}
    if decoys:
        return found | {"false": sum(name.startswith(DECOY) for name in selected)}
    return found | truth(cut, selected, method.partition("+")[2] or "catboost", plain)


def lists(runs: pd.DataFrame) -> dict[str, str]:
    return {
        "Skill kept": f"{runs['truth'].mean():.1%}",
        "Under plain CatBoost": f"{runs['plain_truth'].mean():.1%}",
        "Scorer to plain": f"{runs['scorer_to_plain'].mean():.1%}",
        "Under 95%": f"{(runs['truth'] < 0.95).sum()}",
        "Median columns": f"{(runs['kept'] / runs['columns']).median():.0%}",
    }


def verdicts(runs: pd.DataFrame) -> dict[str, str]:
    """Of the runs that drop something. The reserve's own margin is added to the interval's, in quadrature."""
    total = len(runs)
    runs = runs[runs["outcome"].notna() & (runs["outcome"] != "all_kept")]
    if runs.empty:
        return {}
    shares = runs.dropna(subset=["estimate", "truth"])
    end = shares["high"].where(shares["truth"] > shares["estimate"], shares["low"])
    holds = (shares["truth"] - shares["estimate"]).abs() <= np.hypot(
        end - shares["estimate"], shares["truth_margin"]
    )
    says_good = runs["outcome"].isin(["as_good", "better"])
    return {
        "Good and shorter": f"{says_good.sum()} of {total}",
        "Decides": f"{(runs['outcome'] != 'unclear').sum()} of {len(runs)}",
        "By the holdout": f"{(runs['tested_on'] == 'holdout').sum()}",
        "Holds the truth": f"{holds.sum()} of {len(shares)}",
        "Wrongly as good": f"{(says_good & (runs['truth'] < BAR)).sum()}",
        "Median margin": f"{50 * (shares['high'] - shares['low']).median():.1f}",
    }


def decoys_kept(runs: pd.DataFrame) -> dict[str, str]:
    offered = runs["columns"] // 3
    return {
        "False share": f"{(runs['false'] / runs['kept'].clip(lower=1)).mean():.1%}",
        "Decoys kept": f"{runs['false'].sum():.0f} of about {offered.sum()}",
        "Real columns kept": f"{((runs['kept'] - runs['false']) / (runs['columns'] - offered)).mean():.0%}",
    }


def report(results: pd.DataFrame) -> None:
    results = results.reindex(
        columns=list(dict.fromkeys([*results, "outcome", "plain_truth", "scorer_to_plain"]))
    )
    for (rows, decoys), part in results.groupby(["rows", "decoys"]):
        print(f"{rows:,} rows{', with decoys' if decoys else ''}\n")
        table = []
        for (method, unseen), runs in part.groupby(["method", "unseen"]):
            figures = decoys_kept(runs) if decoys else lists(runs) | verdicts(runs)
            table.append(
                {"Method": method, "Tables": "unseen" if unseen else "seen", "Runs": len(runs), **figures}
            )
        print_markdown(pd.DataFrame(table))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "--methods", nargs="*", default=["boruta", "smallest"], help=f"selectors, or {list(PEERS)}"
    )
    parser.add_argument("--tables", nargs="+")
    parser.add_argument("--cuts", type=int, default=2)
    parser.add_argument("--first-cut", type=int, default=0)
    parser.add_argument("--plain", action="store_true", help="also take the truth under plain CatBoost")
    parser.add_argument("--rows", type=int, default=WORKING_ROWS)
    parser.add_argument(
        "--decoys", action="store_true", help="add shuffled columns, and count those that get in"
    )
    parser.add_argument("--unseen", action="store_true")
    parser.add_argument("--cores", type=int, default=-1)
    options = parser.parse_args()
    RESULTS.mkdir(exist_ok=True)
    RECORD.touch()
    done = {tuple(json.loads(line)[key] for key in CASE) for line in RECORD.read_text("utf-8").splitlines()}
    cases = [
        (method, entry, number, options.rows, options.decoys, options.plain)
        for number in range(options.first_cut, options.first_cut + options.cuts)
        for entry in entries(options.folder)
        if (options.unseen or not entry.is_unseen) and entry.name in (options.tables or [entry.name])
        if entry.rows >= options.rows + LEAST_RESERVE
        for method in options.methods
        if (method, entry.name, number, options.rows, options.decoys) not in done
    ]
    parallel = joblib.Parallel(options.cores, return_as="generator_unordered", batch_size=1)
    for row in parallel(joblib.delayed(measure)(*case) for case in cases):
        with RECORD.open("a", encoding="utf-8") as file:
            print(json.dumps(row), file=file)
    report(pd.read_json(RECORD, lines=True))


if __name__ == "__main__":
    main()
