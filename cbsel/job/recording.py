"""A job that holds its folder from the start, so that whatever stops it is recorded there."""

import contextlib
from pathlib import Path

import msgspec

from cbsel.core.errors import InputError
from cbsel.core.findings import collecting
from cbsel.engine.engine import FitCounts
from cbsel.job.config.parsing import RunConfig
from cbsel.job.context import Context
from cbsel.job.job import Job
from cbsel.job.observers import Reporter
from cbsel.job.run import Run, perform, write_run
from cbsel.records.claim import claim
from cbsel.records.data import DatasetSummary
from cbsel.records.folder import CONFIG, RESULT, STUDY, config_text, result_text
from cbsel.records.project import paths_in
from cbsel.records.result import Attempt


def perform_into(folder: Path, job: Job, reporter: Reporter) -> Run:
    """An error is recorded in result.json and then raised, but a refusal displaces no finished run."""
    unfinished = Attempt(status="failed", provenance=job.provenance())

    def begin(config: RunConfig, dataset: DatasetSummary, counts: FitCounts) -> None:
        nonlocal unfinished
        claimed.write(CONFIG, config_text(config.values))
        unfinished = msgspec.structs.replace(unfinished, dataset=dataset, fits=counts.fits)

    with (
        claim(folder, paths_in(job.values), reporter.note) as claimed,
        collecting(reporter.finding) as findings,
    ):
        try:
            run = perform(job, Context(reporter, folder / STUDY, begin))
            # A run that stops while saving lists its tables, so that those written are known as cbsel's.
            unfinished = run._result
            write_run(run, claimed)
        except (Exception, KeyboardInterrupt) as error:
            if not (isinstance(error, InputError) and claimed.found_finished_run):
                # The first error is the one to raise, as on a full disk.
                with contextlib.suppress(OSError, InputError):
                    claimed.write(RESULT, result_text(unfinished.with_findings(findings).stopped_by(error)))
            raise
    return run
