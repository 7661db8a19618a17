"""Jobs that differ only by seed, taken together, to show whether a winner is more than luck."""

import json
import re
from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from cbsel.core.errors import InputError
from cbsel.metrics.intervals import t_quantile
from cbsel.records.folder import SavedRun

ALL_FEATURES = "all features"
COLUMNS = [
    *("group", "rank", "overrides", "seeds", "n_features", "n_features_std", "agreement", "metric"),
    *("higher_is_better", "search_score", "search_score_std", "test_score", "test_score_std"),
    *("difference", "low", "high", "jobs"),
]
POOLING_NOTE = (
    "Each row is the mean over seeds. Difference is the row's unseen score less that of the first row, "
    "seed by seed (the CV score, if no row was unseen), with a 95% interval from low to high. All seeds "
    "reuse one table, so the interval covers the luck of the seeds, and not that of the table."
)
_SEED_OVERRIDE = re.compile(r"(?:^| )\+*(?:evaluation\.)?seed=\S*")


def pooled(board: pd.DataFrame, runs: Sequence[SavedRun]) -> pd.DataFrame:
    """A row for each setting and one for all features, best first in each group. `board` is the leaderboard."""
    pools: dict[str, dict[str, Any]] = {}
    for place, job in board[board["search_score"].notna()].sort_index().iterrows():
        setting, seed = setting_and_seed(runs[place])
        # A replay is no second opinion.
        pools.setdefault(setting, {}).setdefault(seed, _job(job, runs[place].result, seed))
    groups = _comparable([pd.DataFrame(jobs.values()).set_index("seed") for jobs in pools.values()])
    rows = [row | {"group": number} for number, group in enumerate(groups, start=1) for row in _ranked(group)]
    return pd.DataFrame(rows, columns=COLUMNS).astype({"rank": "Int64"})


def findings(pools: pd.DataFrame) -> list[str]:
    """For each group with something to compare, whether its winner's lead is more than the seeds' luck."""
    found = []
    for _, group in pools.groupby("group"):
        winner, others = group.iloc[0], group.iloc[1:]
        if winner["seeds"] < 2:
            found.append("One seed cannot tell a winner from luck. Sweep several, as in seed=1,2,3.")
        elif len(others):
            sure = (others["low"] > 0) | (others["high"] < 0)
            ahead = (others["difference"] > 0) == winner["higher_is_better"]
            kinds = {
                "Worse, beyond the luck of the seeds": sure & ~ahead,
                "Within luck of it": ~sure,
                "Better on these unseen rows, beyond the luck of the seeds": sure & ahead,
            }
            lists = [
                f"{k}: {'; '.join(others.loc[has, 'overrides'])}." for k, has in kinds.items() if has.any()
            ]
            found.append(" ".join([f"The best CV score is that of {winner['overrides']}.", *lists]))
    return list(dict.fromkeys(found))


def setting_and_seed(run: SavedRun) -> tuple[str, str]:
    """The first is equal for runs that differ only by seed. A run that has lost its config stands alone."""
    try:
        config = run.config
    except InputError:
        return str(run.folder), ""
    seeds = [config.pop("seed", None), config.get("evaluation", {}).pop("seed", None)]
    config.pop("compute", None)
    config.get("dataset", {}).pop("path", None)
    config.get("tune", {}).pop("study_name", None)
    return json.dumps([config, run.result["dataset"]["digest"]], default=str), str(seeds)


def without_seed(overrides: str, result: dict[str, Any]) -> str:
    return _SEED_OVERRIDE.sub("", overrides).strip() or f"selector={result['selector']['name']}"


def _job(row: pd.Series, result: dict[str, Any], seed: str) -> dict[str, Any]:
    evaluation = result["evaluation"] or {}
    return {
        **row[["job", "group", "metric", "n_features", "search_score", "test_score", "test_score_all"]],
        "seed": seed,
        "overrides": without_seed(row["overrides"], result),
        "higher_is_better": (evaluation or result["tuning"])["higher_is_better"],
        "features": set(result["selected_features"]),
        "n_features_all": len(result["dataset"]["numeric"]) + len(result["dataset"]["categorical"]),
        "search_score_all": evaluation.get("cv", {}).get("all"),
    }


def _comparable(pools: list[pd.DataFrame]) -> list[list[pd.DataFrame]]:
    """Pools belong together if any of their jobs were ranked together."""
    groups: list[list[pd.DataFrame]] = []
    for pool in pools:
        home = next((group for group in groups if pool["group"].isin(pd.concat(group)["group"]).any()), None)
        if home is None:
            groups.append([pool])
        else:
            home.append(pool)
    return groups


def _ranked(pools: list[pd.DataFrame]) -> list[dict[str, Any]]:
    sign = 1 if pools[0]["higher_is_better"].iloc[0] else -1
    merits = [(-sign * pool["search_score"].mean(), pool["n_features"].mean()) for pool in pools]
    order = sorted(range(len(pools)), key=merits.__getitem__)
    winner = pools[order[0]]
    rows = [_row(pools[k], winner) | {"rank": 1 + sorted(merits).index(merits[k])} for k in order]
    jobs = pd.concat(pools).dropna(subset="search_score_all").sort_values("test_score_all")
    if len(jobs := jobs[~jobs.index.duplicated()]):
        everything = {name: jobs[f"{name}_all"] for name in ("n_features", "search_score", "test_score")}
        baseline = jobs.assign(**everything, overrides=ALL_FEATURES, job="")
        rows.append(_row(baseline, winner) | {"agreement": np.nan, "jobs": ""})
    return rows


def _row(pool: pd.DataFrame, winner: pd.DataFrame) -> dict[str, Any]:
    figures = pool[["n_features", "search_score", "test_score"]].astype(float)
    shares = [len(a & b) / len(a | b) if a | b else 1.0 for a, b in combinations(pool["features"], 2)]
    tested = figures["test_score"].notna().any() and winner["test_score"].notna().any()
    score = "test_score" if tested else "search_score"
    return {
        **pool[["overrides", "metric", "higher_is_better"]].iloc[0],
        **figures.mean(),
        **figures.std().add_suffix("_std"),
        **({} if pool is winner else _interval((figures[score] - winner[score].astype(float)).dropna())),
        "seeds": len(pool),
        "agreement": np.mean(shares) if shares else np.nan,
        "jobs": " ".join(pool["job"]),
    }


def _interval(differences: pd.Series) -> dict[str, float]:
    mean = differences.mean()
    margin = t_quantile(len(differences)) * differences.sem() if len(differences) > 1 else np.nan
    return {"difference": mean, "low": mean - margin, "high": mean + margin}
