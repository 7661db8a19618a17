"""Runs side by side, ranked by CV score among those that were scored in the same way."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd

from cbsel.core.files import write_atomically
from cbsel.records.differences import membership
from cbsel.records.folder import (
    LEADERBOARD_CSV,
    LEADERBOARD_PAGE,
    REPORT,
    SWEEP_RESULT,
    SavedRun,
    csv_text,
    result_text,
)
from cbsel.records.migrations import FORMAT_VERSION
from cbsel.records.ownership import POOLED_CSV, looks_ours, refuse_strangers
from cbsel.report.pooling import POOLING_NOTE, findings, pooled
from cbsel.report.rendering import render

MOST_FEATURE_ROWS = 300
RANKING_NOTE = (
    "Runs are ranked by their CV score, on the rows that selection saw, so the unseen score "
    "never picks the winner. Only runs of one group met the same data, splits, metric and scorer."
)
GROUPS_NOTE = "If only the seed parts the groups, set evaluation.seed to rank them together."


def leaderboard(runs: Sequence[SavedRun]) -> pd.DataFrame:
    """A row per run, best first in each group. The index is the run's place in `runs`."""
    base = Path(os.path.commonpath([run.folder.absolute().parent for run in runs]))
    commands = [run.result["provenance"]["command"] for run in runs]
    shared = set.intersection(*map(set, commands)) if len(runs) > 1 else set()
    frame = pd.DataFrame([_row(run, base, shared) for run in runs])
    frame["group"] = pd.Series(pd.factorize(frame.pop("fingerprint"))[0] + 1, dtype="Int64").mask(
        frame["metric"].isna()
    )
    frame["merit"] = frame["search_score"].astype(float) * frame.pop("sign")
    frame = frame.sort_values(["group", "merit", "n_features"], ascending=[True, False, True], kind="stable")
    # Runs with the same score and size share a rank.
    places = frame.groupby("group").cumcount() + 1
    rank = places.groupby([frame["group"], frame.pop("merit"), frame["n_features"]]).transform("min")
    frame.insert(0, "rank", rank.astype("Int64"))
    frame.insert(0, "group", frame.pop("group"))
    return frame.astype({"n_features": "Int64"})


def notes(board: pd.DataFrame) -> str:
    return f"{RANKING_NOTE} {GROUPS_NOTE}" if board["group"].nunique() > 1 else RANKING_NOTE


def feature_sets(board: pd.DataFrame, runs: Sequence[SavedRun]) -> pd.DataFrame:
    done = board[board["n_features"].notna()]
    return membership(list(done["job"]), [runs[place].result["selected_features"] for place in done.index])


def sweep_result(board: pd.DataFrame, runs: Sequence[SavedRun]) -> dict[str, Any]:
    """What sweep.json holds. Its status is that of the job that fared worst."""
    jobs = [
        {
            **{key: board.loc[place, key] for key in ("job", "overrides", "status")},
            "error": run.result.get("error"),
            "selected_features": run.result["selected_features"],
            "verdict": (run.result["evaluation"] or {}).get("verdict"),
        }
        for place, run in enumerate(runs)
    ]
    worst = max((job["status"] for job in jobs), key=["complete", "partial", "interrupted", "failed"].index)
    return {"format_version": FORMAT_VERSION, "status": worst, "jobs": jobs}


def write_leaderboard(folder: Path, board: pd.DataFrame, runs: Sequence[SavedRun]) -> None:
    names = [folder / LEADERBOARD_CSV, folder / POOLED_CSV, folder / LEADERBOARD_PAGE, folder / SWEEP_RESULT]
    refuse_strangers(names, ours=filter(looks_ours, names))
    write_atomically(folder / LEADERBOARD_CSV, csv_text(board))
    write_atomically(folder / SWEEP_RESULT, result_text(sweep_result(board, runs)))
    pools = pooled(board, runs)
    write_atomically(folder / POOLED_CSV, csv_text(pools))
    reports = {board.loc[place, "job"]: run.folder / REPORT for place, run in enumerate(runs)}
    links = {
        job: quote(Path(os.path.relpath(path, folder)).as_posix())
        for job, path in reports.items()
        if path.exists()
    }
    sets = feature_sets(board, runs)
    table = sets.head(MOST_FEATURE_ROWS).map({True: "●", False: ""}.get).rename_axis("feature").reset_index()
    page = render(
        "leaderboard.html",
        board=board,
        links=links,
        notes=notes(board),
        sets=table,
        set_count=len(sets),
        pools=pools,
        findings=findings(pools),
        pooling_note=POOLING_NOTE,
    )
    write_atomically(folder / LEADERBOARD_PAGE, page)


def _row(run: SavedRun, base: Path, shared: set[str]) -> dict[str, Any]:
    result = run.result
    # A run may fail after scoring, as when the disk fills. Its scores must not take a rank.
    evaluation = (run.has_selection and result["evaluation"]) or {}
    scored = evaluation or (run.has_selection and result["tuning"]) or {}
    test = evaluation.get("test") or {}
    return {
        "job": run.folder.absolute().relative_to(base).as_posix(),
        "overrides": " ".join(word for word in result["provenance"]["command"] if word not in shared),
        "status": result["status"],
        "n_features": len(result["selected_features"]) if run.has_selection else None,
        "metric": scored.get("metric"),
        "search_score": evaluation["cv"]["selected"] if evaluation else scored.get("best_score"),
        "test_score": test.get("selected"),
        "test_score_all": test.get("all"),
        "verdict": evaluation.get("verdict", {}).get("outcome"),
        "note": result.get("error") or " ".join(result["config_warnings"]),
        "fingerprint": scored.get("yardstick"),
        "sign": 1 if scored.get("higher_is_better") else -1,
    }
