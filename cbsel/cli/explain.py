"""The verb `explain`."""

import argparse
from collections.abc import Sequence

from cbsel.cli import terminal
from cbsel.cli.output import Ending
from cbsel.core.wording import counted
from cbsel.records.folder import SavedRun, find_runs
from cbsel.report.story import fate, opening, over_seeds, require_column, story
from cbsel.report.sweeps.jobs import as_jobs


def explain(options: argparse.Namespace) -> Ending:
    """Tell what became of one column in a run or a sweep, and why."""
    runs, feature = find_runs(options.run), options.feature
    finished = [run for run in runs if run.has_selection]
    # Where no run finished, asking the first for its result says why.
    require_column(finished or runs, feature)
    if len(runs) == 1:
        _tell(runs[0], feature, "")
    else:
        _tell_sweep(runs, feature)
    stories = [
        {"run": run.folder, "fate": fate(run, feature), "story": dict(story(run, feature))}
        for run in finished
    ]
    return Ending({"feature": feature, "runs": stories})


def _tell_sweep(runs: Sequence[SavedRun], feature: str) -> None:
    jobs = as_jobs(runs)
    having = [job for job in jobs if job.run.has_selection and fate(job.run, feature)]
    kept = sum(feature in job.result.selected_features for job in having)
    lacking = sum(job.run.has_selection for job in jobs) - len(having)
    others = f" The tables of {lacking:,} more lack it." if lacking else ""
    terminal.say(f"{feature} was kept by {kept} of {counted(len(having), 'finished job')}.{others}", "bold")
    terminal.show_table(over_seeds(having, feature))
    for job in jobs:
        if job in having or not job.run.has_selection:
            terminal.say()
            _tell(
                job.run,
                feature,
                f"Job {job.name} ({job.overrides}): " if job.overrides else f"Job {job.name}: ",
            )


def _tell(run: SavedRun, feature: str, job: str) -> None:
    if not run.has_selection:
        terminal.say(f"{job}{run.attempt.status}, so it judged no column.", "bold")
        return
    terminal.say(f"{job}{opening(run, feature)}", "bold")
    if lines := story(run, feature):
        terminal.show_table(lines)
