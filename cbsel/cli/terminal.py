"""What a finished command prints. Names go through `printable`, so they are never markup."""

import math
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from datetime import timedelta
from pathlib import Path
from typing import Any

import pandas as pd
from rich.console import Console
from rich.table import Table

from cbsel.core.findings import Finding, listening
from cbsel.core.progress import printable
from cbsel.core.wording import counted, number
from cbsel.job.dry_run import Forecast
from cbsel.job.run import Run
from cbsel.records.folder import FEATURES, REPORT, RESULT, table_name
from cbsel.records.result import Result
from cbsel.report import column_sections, summary
from cbsel.report.kept import KeptColumn, kept_columns
from cbsel.report.names import FIGURE_NAMES
from cbsel.report.reasons import shared_reasons
from cbsel.report.sweeps.sweep import Sweep, overall_view
from cbsel.table.selection import STATUSES

# To fit a screen: the most names, and the most reasons, of each status.
MOST_NAMES = {"selected": 60, "tentative": 20, "rejected": 30, "excluded": 12}
MOST_REASONS = {"selected": 8, "tentative": 3, "rejected": 4, "excluded": 4}
MOST_DRIFTED, MOST_STAND_INS = 10, 4
MOST_JOBS = 20
TITLES = {
    "selected": "Kept",
    "tentative": "Undecided, so not kept",
    "rejected": "Dropped",
    "excluded": "Excluded",
}
COLOURS = {"selected": "green", "tentative": "yellow", "rejected": "red", "excluded": "dim"}
# Output to a file or a pipe should not wrap.
UNWRAPPED = 400


def say(text: str = "", style: str = "") -> None:
    Console().print(printable(text, style), soft_wrap=True)


def note(text: str) -> None:
    Console(stderr=True).print(printable(text), soft_wrap=True)


def show_findings(findings: Iterable[Finding]) -> None:
    for finding in findings:
        note(f"Warning: {finding.text}")


def showing_findings() -> AbstractContextManager[None]:
    return listening(lambda finding: show_findings([finding]))


def show_table(rows: Iterable[Sequence[object]], header: Sequence[str] = ()) -> None:
    cells = [[printable(cell) for cell in row] for row in rows]
    table = Table(box=None, show_header=bool(header), padding=(0, 0, 0, 2))
    for name in header or [""] * len(cells[0]):
        table.add_column(printable(name), overflow="fold")
    for row in cells:
        table.add_row(*row)
    console = Console(width=None if sys.stdout.isatty() else UNWRAPPED)
    with console.capture() as captured:
        console.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


def show_first(rows: Sequence[Sequence[object]], most: int, where: str, header: Sequence[str] = ()) -> None:
    """Two columns, cut to `most` rows. `where` says where the rest are."""
    if len(rows) > most:
        rows = [*rows[:most], (f"{len(rows) - most:,} more", where)]
    show_table(rows, header)


def show_run(run: Run, folder: Path) -> None:
    """The answer, the list, and then the figures."""
    result = run._result
    features = summary.in_reading_order(run.features, summary.strength_column(run.features, result.plots))
    say(summary.headline(result) if result.check else "", "bold")
    say(summary.verdict_text(result), "bold")
    if leaks := column_sections.leak_rows(result, run.tables):
        show_table(leaks)
    say(f"Next: {run.verdict.next_step}")
    say()
    if not result.check:
        say(summary.headline(result))
        for status in STATUSES:
            _show_reasons(features, status)
        _show_stand_ins(kept_columns(result, run.features, run.tables))
        say()
    for sentence in summary.row_accounts(result):
        say(sentence)
    if result.changes:
        say(summary.changes_text(result.changes), "bold")
    if changes := column_sections.change_rows(result, run.tables):
        show_table(changes)
    if cost := summary.cost_text(result):
        say(cost)
    if result.tuning:
        say(summary.describe_tuning(result.tuning))
    if result.evaluation:
        header, *scores = summary.score_table(result.evaluation, result.dataset)
        show_table(scores, header)
    for section in column_sections.drift_sections(result, features, run.tables):
        say(section["text"], "bold" if section["alarm"] else "")
        if kept := section["rows"].query("status == 'selected'")[["feature", "finding"]].to_numpy().tolist():
            show_first(kept, MOST_DRIFTED, f"See {table_name(section['name'])}.")
    if text := summary.outcome_drift_text(result):
        say(text, "bold" if result.drift and result.drift.target else "")
    for row in column_sections.protected_rows(run.tables):
        explained = f"the kept features explain {row['explained']}"
        say(f"Protected {row['name']!r}: {explained}. Stand-ins: {row['by'] or 'none'}.")
    for name, analysis in result.analyses.items():
        say(f"{name}: {analysis['text']}")
    fitted, cached = (sum(count[source] for count in result.fits.values()) for source in ("run", "cached"))
    say()
    seconds = result.provenance.timings["total"]
    say(f"{counted(fitted, 'fit')} run and {cached:,} from the cache, in {seconds:.1f} s.")
    say(f"Files: {_short(folder)}{os.sep} ({REPORT}, {FEATURES}, {RESULT})")


def _show_reasons(features: pd.DataFrame, status: str) -> None:
    rows = features[features["status"] == status]
    if not len(rows):
        return
    say(f"{TITLES[status]} ({len(rows):,})", f"bold {COLOURS[status]}")
    shared = shared_reasons(zip(rows["feature"], rows["reason"], strict=True), features["feature"].tolist())
    most = MOST_REASONS[status]
    if len(shared) > most + 1:
        rest = [name for names, _ in shared[most:] for name in names]
        shared = [*shared[:most], (rest, f"Their reasons are in {FEATURES}.")]
    for names, reason in shared:
        room = max(3, math.ceil(MOST_NAMES[status] * len(names) / len(rows)))
        line = printable(f"  {_some(names, room)}") + printable(f": {reason}", "dim")
        Console().print(line, soft_wrap=True)


def _show_stand_ins(kept: Sequence[KeptColumn]) -> None:
    if pairs := [f"{column.name} for {_some(list(column.covers), 3)}" for column in kept if column.covers]:
        rest = f"; and {len(pairs) - MOST_STAND_INS:,} more" if len(pairs) > MOST_STAND_INS else ""
        say(f"Stand-ins: {'; '.join(pairs[:MOST_STAND_INS])}{rest}.")


def _some(names: Sequence[str], most: int) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most + 1 else ""
    return ", ".join(names[:most] if rest else names) + rest


def one_line(result: Result) -> str:
    return f"{summary.headline(result)} {summary.verdict_text(result)}"


def show_sweep(sweep: Sweep, folder: Path | None = None) -> None:
    jobs, overall = sweep.jobs, overall_view(sweep)
    say()
    if len(jobs) <= MOST_JOBS:
        shown = jobs.sort_index()[
            ["job", "overrides", "status", "n_features", "metric", "test_score", "verdict"]
        ].rename(columns=FIGURE_NAMES)
        show_table(([number(cell) for cell in row.values()] for row in shown.to_dict("records")), list(shown))
    for note, names in jobs[jobs["note"] != ""].groupby("note", sort=False)["job"]:
        say(f"Job {', '.join(names[:MOST_JOBS])}: {note}")
    say()
    if overall["rows"]:
        show_table((row["cells"] for row in overall["rows"]), overall["header"])
    say(overall["answer"], "bold")
    if overall["notes"]:
        say(" ".join(overall["notes"]))
    if folder:
        say(f"Files: {_short(folder)}{os.sep} (leaderboard.html, methods.csv, leaderboard.csv, sweep.json)")


def show_total(estimates: Sequence[Mapping[str, Any]]) -> None:
    duration = timedelta(seconds=max(1, round(sum(each["seconds"] for each in estimates))))
    fits = sum((each["selector_fits"] or 0) + each["scorer_fits"] for each in estimates)
    say(
        f"Dry run of {counted(len(estimates), 'job')}: expect about {fits:,} fits. Estimated time: roughly "
        f"{duration}, one job after another, and less where they share fits.",
        "bold",
    )


def show_estimate(estimate: Forecast) -> None:
    known = estimate.selector_fits is not None
    fits = f"about {estimate.selector_fits:,}" if known else "an unknown number of"
    duration = timedelta(seconds=max(1, round(estimate.seconds)))
    say(
        f"Dry run: expect {fits} selector fits and {estimate.scorer_fits:,} scorer "
        f"fits. Estimated time: {'roughly' if known else 'over'} {duration} on {counted(estimate.cores, 'core')}, "
        "with an empty cache."
    )
    if estimate.may_grow:
        say("If the holdout cannot decide, testing on every row takes about four times that.")


def _short(folder: Path) -> Path:
    return folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder
