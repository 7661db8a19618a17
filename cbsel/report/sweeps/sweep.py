"""Saved runs side by side: a sweep, or any folders that are compared."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from cbsel.core.files import write_atomically
from cbsel.core.plain import plain
from cbsel.records.folder import (
    LEADERBOARD_CSV,
    LEADERBOARD_PAGE,
    METHODS_CSV,
    SWEEP_RESULT,
    SavedRun,
    csv_text,
    result_text,
)
from cbsel.records.migrations import FORMAT_VERSION
from cbsel.records.ownership import POOLED_CSV, looks_ours, refuse_strangers
from cbsel.records.result import Changes
from cbsel.report.rendering import render
from cbsel.report.summary import changes_text
from cbsel.report.sweeps import page
from cbsel.report.sweeps.answer import answer, lead_for, notes
from cbsel.report.sweeps.frames import jobs_frame, pooled_frame
from cbsel.report.sweeps.jobs import as_jobs, grouped
from cbsel.report.sweeps.standings import COLUMNS, OnTable, Standings, over_tables

_WORST_LAST = ["complete", "partial", "interrupted", "failed"]
_SHOWN_OF_JOBS = [
    "job",
    "overrides",
    "status",
    "n_features",
    "skill_kept",
    "test_score",
    "verdict",
    "seconds",
    "note",
]


class Sweep:
    """Runs side by side, with the method to adopt. A notebook shows its page.

    Get one from `cbsel.compare`, and do not build it yourself. A method is a combination of the settings that
    differ, apart from the table and the seeds. Methods are ranked by the skill that they keep on unseen rows. Where
    two cannot be told apart, the shorter list comes first, or in a tie the much cheaper method.

    Attributes
    ----------
    answer : str
        Which method to adopt, and why.
    methods : DataFrame
        A row for each method, with the one to adopt first.
    jobs : DataFrame
        A row for each run.

    Examples
    --------
    >>> import tempfile
    >>> import cbsel
    >>> X, y = cbsel.demo_data(rows=300)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     for cap in (2, 4):
    ...         selector = {"name": "iv", "max_features": cap}
    ...         run = cbsel.run(X.join(y), "default", selector=selector, evaluation="none", verbose=False)
    ...         _ = run.save(f"{folder}/{cap}")
    ...     sorted(cbsel.load_sweep(folder).jobs["n_features"].tolist())
    [2, 4]
    """

    def __init__(self, runs: Sequence[SavedRun]) -> None:
        self._jobs = as_jobs(runs)
        complete = [job for job in self._jobs if job.result.status == "complete"]
        self._tables = [OnTable(name, own) for name, own in grouped(complete, lambda job: job.table).items()]

    @cached_property
    def jobs(self) -> pd.DataFrame:
        """What leaderboard.csv holds: a frame with a row for each run, by table and then by rank.

        Its columns include `job`, `status`, `method`, `n_features`, `skill_kept`, `verdict` and each swept key.
        `search_score` is the optimistic CV score, and `test_score` the score on unseen rows.
        """
        return jobs_frame(self._jobs, self._tables)

    @property
    def methods(self) -> pd.DataFrame:
        """What methods.csv holds: a frame with a row for each method, and the one to adopt first.

        `skill_kept` is its share of the skill of all features, with a 95% interval from `low` to `high`.
        `columns_kept` is its mean share of the columns. `on_front` says that no other method keeps more skill with
        fewer columns. The other columns are `method`, `tables`, `mean_rank`, `seconds`, `rank` and `surely_worse`.
        """
        return self._standings.methods.copy()

    @property
    def answer(self) -> str:
        """Which method to adopt and why, in a few sentences."""
        return answer(self._standings, len(self._tables), lead_for(self._tables))

    @cached_property
    def _changes(self) -> Changes | None:
        """From the first to the second, if there are just two runs and they have one target."""
        results = [job.result for job in self._jobs]
        if len(results) != 2 or len({result.dataset and result.dataset.target for result in results}) > 1:
            return None
        if any(result.status != "complete" for result in results):
            return None
        first, second = (result.selected_features for result in results)
        return Changes(
            [name for name in second if name not in first], [name for name in first if name not in second]
        )

    def __repr__(self) -> str:
        return f"<Sweep: {self.answer} {changes_between(self)}".strip() + ">"

    def _repr_html_(self) -> str:
        return _page(self, "notebook.html", links={})

    @cached_property
    def _standings(self) -> Standings:
        if not self._tables:
            return Standings(
                pd.DataFrame(columns=[*COLUMNS, "rank", "on_front", "surely_worse"]), "nothing", ""
            )
        return over_tables(self._tables)


def overall_view(sweep: Sweep) -> dict[str, Any]:
    view = page.standings_view(
        sweep._standings, len(sweep._tables), page.colours_of(sweep._standings), lead_for(sweep._tables)
    )
    return view | {"notes": notes(sweep._standings, sweep._tables)}


def changes_between(sweep: Sweep) -> str:
    if sweep._changes is None:
        return ""
    first, second = (f"job {job.name}" if job.name.isdigit() else job.name for job in sweep._jobs)
    return changes_text(sweep._changes, of=f"From {first} to {second}, the list")


def sweep_result(sweep: Sweep) -> dict[str, Any]:
    """What sweep.json holds. Its status is that of the job that fared worst."""
    jobs = [
        {
            "job": job.name,
            "overrides": job.overrides,
            "table": job.table or None,
            "method": job.method or None,
            "status": job.result.status,
            "error": job.result.error or None,
            "selected_features": job.result.selected_features,
            "verdict": job.evaluation and job.evaluation.verdict,
        }
        for job in sweep._jobs
    ]
    methods = sweep.methods.astype(object).where(sweep.methods.notna(), None).to_dict("records")
    worst = max((job.result.status for job in sweep._jobs), key=_WORST_LAST.index)
    return plain(
        {
            "format_version": FORMAT_VERSION,
            "status": worst,
            "jobs": jobs,
            "methods": methods,
            "answer": sweep.answer,
            "changes": sweep._changes,
        }
    )


def write_sweep(sweep: Sweep, folder: Path) -> None:
    texts = {
        LEADERBOARD_CSV: csv_text(sweep.jobs),
        POOLED_CSV: csv_text(pooled_frame(sweep._tables)),
        METHODS_CSV: csv_text(sweep.methods),
        SWEEP_RESULT: result_text(sweep_result(sweep)),
        LEADERBOARD_PAGE: _page(sweep, "base.html", page.report_links(sweep._jobs, folder)),
    }
    names = [folder / name for name in texts]
    refuse_strangers(names, ours=filter(looks_ours, names))
    for name, text in texts.items():
        write_atomically(folder / name, text)


def _page(sweep: Sweep, frame: str, links: dict[str, str]) -> str:
    colours, jobs = page.colours_of(sweep._standings), sweep.jobs
    return render(
        "leaderboard.html",
        frame=frame,
        overall=overall_view(sweep),
        changes=changes_between(sweep),
        tables=[page.table_view(table, colours) for table in sweep._tables[: page.MOST_TABLES]],
        table_count=len(sweep._tables),
        jobs=jobs[_SHOWN_OF_JOBS].sort_index(),
        unfinished=jobs.loc[jobs["status"] != "complete", ["job", "overrides", "status", "note"]],
        links=links,
    )
