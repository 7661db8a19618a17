"""A sweep's tables for programs: a row for each job, and one for each method on each table."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from cbsel.core.formulas import jaccard_index
from cbsel.report.sweeps.estimates import Figure
from cbsel.report.sweeps.jobs import SweepJob, differing
from cbsel.report.sweeps.standings import OnTable

ALL_FEATURES = "all features"
POOLED_COLUMNS = [
    *("group", "rank", "overrides", "seeds", "n_features", "n_features_std", "agreement", "metric"),
    *("higher_is_better", "search_score", "search_score_std", "test_score", "test_score_std"),
    *("difference", "low", "high", "jobs", "table", "splits"),
]


def jobs_frame(jobs: Sequence[SweepJob], tables: Sequence[OnTable]) -> pd.DataFrame:
    """By table and then by the rank of the job's method there. The index is the job's place in `jobs`."""
    places = {
        (table.name, row.method): (number, row.rank)
        for number, table in enumerate(tables, start=1)
        for row in table.standings.methods.itertuples()
    }
    frame = pd.DataFrame([_job_row(job, places) for job in jobs]).astype(
        dict.fromkeys(["group", "rank", "n_features"], "Int64")
    )
    typed = pd.DataFrame([job.typed for job in jobs], index=frame.index)
    # Runs from Python have no command, and an experiment file may hide what differs.
    is_one_sweep = len({job.run.sweep for job in jobs}) == 1 and jobs[0].run.sweep
    keys = [] if is_one_sweep else differing([job.settings for job in jobs])
    swept = typed.assign(**{key: [job.settings.get(key) for job in jobs] for key in keys})
    swept = swept.drop(columns=frame.columns, errors="ignore")
    numbers = {key: pd.to_numeric(values, errors="coerce") for key, values in swept.items()}
    swept = swept.assign(**{key: own for key, own in numbers.items() if own.count() == swept[key].count()})
    return frame.join(swept).sort_values(["group", "rank"], kind="stable")


def pooled_frame(tables: Sequence[OnTable]) -> pd.DataFrame:
    rows = [
        row | {"group": number, "table": table.name}
        for number, table in enumerate(tables, start=1)
        for row in _pooled_rows(table)
    ]
    return pd.DataFrame(rows, columns=POOLED_COLUMNS).astype({"rank": "Int64"})


def _job_row(job: SweepJob, places: dict[tuple[str, str], tuple[int, Any]]) -> dict[str, Any]:
    result = job.result
    is_ranked = result.status == "complete" and job.cv_score is not None
    group, rank = places[job.table, job.method] if is_ranked else (None, None)
    return {
        "group": group,
        "rank": rank,
        "job": job.name,
        "overrides": job.overrides,
        "status": result.status,
        "n_features": job.kept if job.run.has_selection else None,
        "metric": job.metric,
        "search_score": job.cv_score,
        "test_score": job.unseen_score("selected"),
        "test_score_all": job.unseen_score("all"),
        "verdict": job.evaluation and job.evaluation.verdict.outcome,
        "note": result.error or " ".join(result.config_warnings),
        "table": job.table or None,
        "method": job.method or None,
        "skill_kept": job.test and job.test.skill_kept,
        "seconds": job.seconds,
    }


def _pooled_rows(table: OnTable) -> Iterator[dict[str, Any]]:
    ranks = table.standings.methods.dropna(subset="rank").set_index("method")["rank"]
    if ranks.empty:
        return
    first = table.ranked[ranks.index[0]]
    for name, rank in ranks.items():
        jobs = table.ranked[name]
        lists = [set(job.result.selected_features) for job in jobs]
        shares = [jaccard_index(*pair) for pair in combinations(lists, 2)]
        figures = [(job.kept, job.cv_score, job.unseen_score("selected")) for job in jobs]
        yield {
            "rank": rank,
            "overrides": name if "=" in name.split()[0] else f"selector={name}",
            "agreement": np.mean(shares) if shares else np.nan,
            "jobs": " ".join(job.name for job in jobs),
            **_over_seeds(jobs, figures),
            **({} if jobs is first else _difference(jobs, "selected", first)),
        }
    if first[0].evaluation:
        figures = [(job.offered, job.cv_score_of("all"), job.unseen_score("all")) for job in first]
        yield {
            "overrides": ALL_FEATURES,
            "jobs": "",
            **_over_seeds(first, figures),
            **_difference(first, "all", first),
        }


def _over_seeds(jobs: Sequence[SweepJob], figures: Sequence[tuple[Any, ...]]) -> dict[str, Any]:
    values = np.array(figures, dtype=float)
    spread = values.std(axis=0, ddof=1) if len(jobs) > 1 else np.full(3, np.nan)
    names = ("n_features", "search_score", "test_score")
    return {
        **dict(zip(names, values.mean(axis=0), strict=True)),
        **{f"{name}_std": own for name, own in zip(names, spread, strict=True)},
        "metric": jobs[0].metric,
        "higher_is_better": jobs[0].higher_is_better,
        "seeds": len(jobs),
        "splits": len({job.split for job in jobs}),
    }


def _difference(jobs: Sequence[SweepJob], model: str, first: Sequence[SweepJob]) -> dict[str, float]:
    """In the metric, from the first method. Without paired losses it has no interval."""
    if jobs[0].metric != first[0].metric:
        return {}
    if all(job.shards is not None for job in (*jobs, *first)):
        gap = Figure.mean([job.score(model) for job in jobs]) - Figure.mean(
            [job.score("selected") for job in first]
        )
        return {"difference": gap.value, "low": gap.value - gap.margin(), "high": gap.value + gap.margin()}

    def mean(own: Sequence[SweepJob], side: str) -> float:
        in_cv = [job.cv_score_of(side) for job in own]
        return float(
            np.array([job.unseen_score(side) for job in own] if first[0].test else in_cv, dtype=float).mean()
        )

    return {"difference": mean(jobs, model) - mean(first, "selected")}
