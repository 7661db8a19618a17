"""A job that holds its folder from the start, so that whatever stops it is recorded there."""

import contextlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from cbsel.core.errors import InputError, failure
from cbsel.core.findings import Finding, collecting
from cbsel.job.config.parsing import RunConfig, input_paths
from cbsel.job.inputs import Inputs
from cbsel.job.job import Job
from cbsel.job.observers import Reporter
from cbsel.job.reuse import RememberedJob
from cbsel.job.run import Run, perform, write_run
from cbsel.job.tools import Tools
from cbsel.records.claim import Claim, claim
from cbsel.records.folder import CONFIG, RESULT, STUDY, config_text, result_text
from cbsel.records.result import Result


def perform_or_restore(folder: Path, job: Job, reporter: Reporter) -> dict[str, Any]:
    """For a sweep's job. It gives the result."""
    remembered = RememberedJob(job)
    if remembered.is_known:
        with claim(folder, input_paths(job.values), reporter.note) as claimed:
            result = remembered.restore(claimed)
        for finding in result["findings"]:
            reporter.finding(Finding(**finding))
        return result
    return perform_into(folder, job, reporter, remembered.remember).result


def perform_into(
    folder: Path, job: Job, reporter: Reporter, then: Callable[[Claim, Run], None] | None = None
) -> Run:
    """An error is recorded in result.json and then raised, but a refusal displaces no finished run."""
    unfinished = Result(status="failed", provenance=job.provenance())

    run: Run | None = None

    def begin(config: RunConfig, inputs: Inputs, tools: Tools) -> None:
        nonlocal unfinished
        claimed.write(CONFIG, config_text(config.values))
        unfinished = replace(unfinished, dataset=inputs.summary, fits=tools.engine.counts.fits)

    with (
        claim(folder, input_paths(job.values), reporter.note) as claimed,
        collecting(reporter.finding) as findings,
    ):
        try:
            run = perform(job, reporter, folder / STUDY, begin)
            write_run(run, claimed)
        except (Exception, KeyboardInterrupt) as error:
            if not (isinstance(error, InputError) and claimed.found_finished_run):
                # A run that stops while saving lists its tables, so that those written are known as cbsel's.
                result = run.result if run else replace(unfinished, findings=findings).as_json()
                # The first error is the one to raise, as on a full disk.
                with contextlib.suppress(OSError, InputError):
                    claimed.write(RESULT, result_text(result | failure(error)))
            raise
        if then:
            then(claimed, run)
    return run
