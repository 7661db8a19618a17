"""Drops what would be a leak unasked: a sweep's other targets, and what the run in use left out."""

from collections.abc import Iterable
from dataclasses import replace

from cbsel.core.addresses import is_database
from cbsel.core.findings import warn
from cbsel.core.wording import listing
from cbsel.datasets.names import as_list, columns_like
from cbsel.datasets.opening import Opened, open_table
from cbsel.job.config.parsing import RunConfig
from cbsel.job.job import Job
from cbsel.job.stages.current import current_of
from cbsel.records.folder import SavedRun


def without_those_ruled_out(opened: Opened, job: Job, config: RunConfig) -> Opened:
    options, columns, current = opened.options, list(opened.raw.frame), current_of(config.selector)
    spoken_for = {options.target, *options.role_columns().values(), *options.always_read}
    spoken_for |= {*options.drop, *options.trusted, *options.protected}
    causes: dict[str, tuple[str, Iterable[str]]] = {
        "other_targets": ("which the sweep also has as a target", job.other_targets),
        "left_out_before": (
            "as the current run did",
            _left_out_by(current.run, columns) if current and current.run else (),
        ),
    }
    dropped: list[str] = []
    for kind, (cause, names) in causes.items():
        if own := [name for name in names if name in columns and name not in {*spoken_for, *dropped}]:
            warn(
                kind,
                f"Dropped {listing(own)}, {cause}.",
                "To offer one, list it in dataset.trusted.",
                features=own,
            )
            dropped += own
    if not dropped:
        return opened
    # The saved config says so too, so that the job replays by itself.
    config.values["dataset"]["drop"] += dropped
    options = replace(options, drop=[*options.drop, *dropped])
    if opened.raw.not_sampled or is_database(options.path or ""):
        # These rows were chosen or ordered by their content, which a replay will read without those columns.
        return open_table(options, job.frame)
    return replace(opened, options=options)


def _left_out_by(run: SavedRun, columns: list[str]) -> list[str]:
    """On its user's word, or as leaks."""
    dataset, result = run.config["dataset"], run.result
    patterns = [*as_list(dataset.get("drop")), *as_list(dataset.get("protected"))]
    named = [name for pattern in patterns for name in columns_like(pattern, columns)]
    leaks = [name for name in result.suspects if name in result.excluded_features]
    return [name for name in dict.fromkeys([*named, *leaks]) if name not in result.selected_features]
