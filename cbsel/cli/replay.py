"""The verb `replay`."""

import argparse
from pathlib import Path
from typing import Any

from cbsel.cli import terminal
from cbsel.cli.output import Ending
from cbsel.cli.vocabulary import DONE, FAILED
from cbsel.core.addresses import is_gone
from cbsel.core.errors import InputError
from cbsel.core.plain import plain
from cbsel.core.progress import Progress
from cbsel.core.wording import counted, listing
from cbsel.job.job import CheckJob, Job
from cbsel.job.observers import Reporter
from cbsel.job.recording import perform_into
from cbsel.records.contents import Contents
from cbsel.records.differences import changed_data, changed_results, changed_versions
from cbsel.records.folder import SavedRun, find_runs, new_run_name, open_run
from cbsel.records.settings import config_to_repeat
from cbsel.report.sweeps.sweep import Sweep, sweep_result, write_sweep


def replay(options: argparse.Namespace) -> Ending:
    """Run again from a saved config, or from each of a sweep's, into a new folder, and report any difference."""
    runs, folder = find_runs(options.run), Path("runs", new_run_name())
    if runs[0].folder in (options.run, options.run.parent):
        differs = _replay(runs[0], _job(runs[0], options, None), folder)
        document = plain(open_run(folder).attempt)
    else:
        differs, document = _replay_sweep(runs, options, folder)
    return Ending(document, FAILED if differs and options.strict else DONE)


def _replay_sweep(
    runs: list[SavedRun], options: argparse.Namespace, folder: Path
) -> tuple[bool, dict[str, Any]]:
    finished = [saved for saved in runs if saved.has_selection] or runs
    tables = {saved.result.dataset.name for saved in finished if saved.has_selection}
    if options.data and len(tables) > 1:
        raise InputError(
            f"--data names one table, and the sweep has {len(tables)}: {listing(sorted(tables))}. Put each where it "
            "was in the project, or replay one job at a time."
        )
    jobs = [_job(saved, options, folder.name) for saved in finished]
    places, differing = [saved.folder.relative_to(options.run) for saved in finished], []
    for saved, job, place in zip(finished, jobs, places, strict=True):
        terminal.say(f"Job {place}", "bold")
        if _replay(saved, job, folder / place):
            differing.append(f"{place} on {saved.result.dataset.name}" if len(tables) > 1 else str(place))
    sweep = Sweep([open_run(folder / place) for place in places])
    write_sweep(sweep, folder)
    terminal.show_sweep(sweep, folder)
    if unfinished := [saved.folder.name for saved in runs if not saved.has_selection]:
        terminal.say(f"Not replayed, as they had failed: {listing(unfinished, 20)}.")
    ending = f"These differ: {listing(differing, 20)}." if differing else "Each is identical."
    terminal.say(f"Replayed {counted(len(jobs), 'job')}. {ending}", "bold")
    return bool(differing), sweep_result(sweep)


def _job(saved: SavedRun, options: argparse.Namespace, sweep: str | None) -> Job:
    check = saved.result.check
    config = config_to_repeat(saved.config, options.data, needs_table=not check)
    terminal.show_findings(saved.migration_notes)
    config["compute"] = {"cache_dir": None if options.no_cache else config["compute"]["cache_dir"]}
    second = options.test_data or config["dataset"]["test_path"]
    is_cut_from_first = config["dataset"].get("test_from") is not None and not check
    second = second or ((config["dataset"]["test"] or {}).get("query") and config["dataset"]["path"])
    if saved.result.dataset.second and not is_cut_from_first:
        if not second or is_gone(second):
            state = f", {second}, does not exist" if second else " was a frame"
            raise InputError(f"The run's second table{state}. Name its file with --test-data FILE.")
        config["dataset"]["test_path"] = str(second)
    elif options.test_data:
        raise InputError("The run has no second file. Remove --test-data, or use `cbsel check`.")
    # A sweep's leaderboard tells its jobs apart by their commands.
    command = ["replay", str(options.run), *(saved.result.provenance.command if sweep else ())]
    if check:
        return CheckJob(config, command=command, sweep=sweep, run=Contents.of(saved), check=check)
    return Job(config, command=command, sweep=sweep)


def _replay(saved: SavedRun, job: Job, folder: Path) -> bool:
    """Whether the data or the result differs."""
    with Progress() as show:
        run = perform_into(folder, job, Reporter(show))
    if job.sweep is None:
        terminal.show_run(run, folder)
        terminal.say()
    data, results = changed_data(saved.result, run._result), changed_results(saved.result, run._result)
    if saved.result.status == "partial":
        terminal.say("The saved run was partial, and this one ran to the end.")
    inputs = [*data, *changed_versions(saved.result, run._result)]
    for line in inputs or ["The data and the library versions are the same."]:
        terminal.say(line)
    terminal.say(
        "The result differs:" if results else "The result is identical: same features, same scores.", "bold"
    )
    for line in results:
        terminal.say(f"  {line}")
    return bool(data or results)
