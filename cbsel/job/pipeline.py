"""A run, stage by stage. It writes no run folder."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import count

from cbsel.core.errors import InputError
from cbsel.core.findings import SETTING, warn
from cbsel.core.wording import listing
from cbsel.datasets.loading import first_dataset
from cbsel.datasets.names import as_list
from cbsel.datasets.new_rows import NewRows
from cbsel.datasets.opening import Opened
from cbsel.datasets.options import DatasetOptions
from cbsel.datasets.schema.levels import NO_SHARED_LEVEL
from cbsel.datasets.screening.codes import codes_among
from cbsel.datasets.screening.day_numbers import refuse_dates_as_amounts
from cbsel.datasets.screening.sentinels import refuse_sentinel_in_target
from cbsel.datasets.second_table import read_second_table
from cbsel.engine.compute import warm_up
from cbsel.job.config.parsing import RunConfig, parse_config
from cbsel.job.context import Context
from cbsel.job.job import Job
from cbsel.job.stages.analysis import analyse
from cbsel.job.stages.assessment import Assessment, assess
from cbsel.job.stages.auditing import audited, with_entities_as_groups
from cbsel.job.stages.current import current_of, with_rows_seen_before, without_new_rows
from cbsel.job.stages.decay import with_decay, with_unseen_skill
from cbsel.job.stages.inputs import Inputs, as_inputs, first_table, later_table, split, with_second_table
from cbsel.job.stages.open_dates import with_open_dates, with_trends_withheld
from cbsel.job.stages.resources import Resources, readied, resources_for
from cbsel.job.stages.result import gather
from cbsel.job.stages.ruled_out import without_those_ruled_out
from cbsel.job.stages.suspects import with_suspects
from cbsel.job.stages.weak_scorer import with_weak_scorer
from cbsel.job.stages.working_rows import wants_more_rows
from cbsel.judging.partition import has_small_holdout
from cbsel.records.contents import Contents
from cbsel.table.selection import SelectionResult


def run_stages(job: Job, context: Context) -> Contents:
    config = parse_config(job.values, job.selector, job.estimator)
    warm_up(config.compute)
    with context.timed("reading"):
        inputs = prepared(job, config)
    with resources_for(config, inputs, context) as resources, context.timed("fitting"):
        for look in count(1):
            ready = readied(resources, config, inputs, context)
            assessment = _selected_and_judged(inputs, ready, config)
            if not (inputs.working_rows and wants_more_rows(assessment.evaluation, config)):
                break
            inputs = split(inputs, config, look)
        analysed = analyse(config, inputs, ready, assessment)
    with context.timed("profiling"):
        return gather(job, config, inputs, assessment, analysed, resources.engine.counts)


def prepared(job: Job, config: RunConfig) -> Inputs:
    """The stages before the first fit of the selector. Each file is read once."""
    opened = without_those_ruled_out(first_table(job, config), job, config)
    # The saved config has the number, so that a replay holds the same rows.
    config.values["dataset"]["max_rows"] = opened.raw.most_rows
    later, spared = later_table(job, opened.options), _spared(job, opened.options)
    if later and opened.options.test_from is not None:
        raise InputError("dataset.test_from and dataset.test_path each give a second table. Remove one.")

    def read_and_split(opened: Opened) -> Inputs:
        inputs = as_inputs(first_dataset(opened), job, config)
        refuse_sentinel_in_target(inputs.dataset.table, opened.options)
        refuse_dates_as_amounts(inputs.dataset)
        inputs = with_rows_seen_before(
            _with_any_second_table(inputs, later, config), current_of(config.selector)
        )
        return split(with_entities_as_groups(inputs, config, spared), config)

    inputs = read_and_split(opened)
    # Only the rows that the selection may see can say which numbers are codes.
    if codes := codes_among(inputs.rows.seen, spared=opened.options.numeric):
        inputs = read_and_split(_with_categories(opened, codes))
    if job.sweep and config.evaluation.method == "auto" and config.evaluation.every_row is None:
        # Jobs are compared on the same rows. The saved config says which, so that one replays by itself.
        config.evaluation.every_row = config.values["evaluation"]["every_row"] = has_small_holdout(
            inputs.rows
        )
    return with_trends_withheld(audited(inputs, config, spared))


def _selected_and_judged(inputs: Inputs, resources: Resources, config: RunConfig) -> Assessment:
    options = config.evaluation
    if inputs.suspects and options.method == "auto":
        # More rows would only sharpen a comparison that a leak makes moot.
        options = replace(options, method="holdout")
    scorer = resources.scorer
    assessment = assess(
        resources.selector, inputs.rows, resources.engine, scorer, options, resources.fold_selector
    )
    _require_shared_levels(inputs, assessment.selection)
    assessment = with_open_dates(assessment, inputs.trends, scorer)
    if scorer is None:
        return assessment
    if inputs.has_no_new_rows:
        assessment = assessment.qualified_by([without_new_rows])
    if not config.scorer.is_default:
        assessment = assessment.qualified_by([partial(with_weak_scorer, resources.engine)])
    # A leak may explain a decay, and so comes last.
    return with_unseen_skill(assessment, scorer).qualified_by(
        [with_decay, partial(with_suspects, inputs.suspects, scorer)]
    )


def _with_categories(opened: Opened, codes: Sequence[str]) -> Opened:
    warn(
        "codes",
        f"The whole numbers in {listing(codes)} say more about the target as labels than as amounts, so "
        "they are read as categories.",
        "List any that is an amount in dataset.numeric.",
        features=codes,
    )
    return replace(opened, options=replace(opened.options, categorical=[*opened.options.categorical, *codes]))


def _with_any_second_table(inputs: Inputs, later: NewRows | None, config: RunConfig) -> Inputs:
    dataset, options = inputs.dataset, inputs.dataset.options
    if dataset.later:
        later = NewRows(
            dataset.later, options.test or {}, title=f"{inputs.summary.name} from {options.test_from}"
        )
    if later is None:
        if options.test:
            warn(SETTING, "dataset.test has no effect without dataset.test_path.")
        return inputs
    second = read_second_table(dataset, later)
    wants_a_verdict = config.dataset.target and config.evaluation.method != "none"
    if wants_a_verdict and second.table.target is None and not second.shared_rows:
        warn(
            "no_target",
            f"{second.name} has no values of {config.dataset.target!r}, so it gives the drift and no verdict.",
        )
    steered = any(getattr(member, "reads_second_table", False) for member in config.selector.walk())
    return with_second_table(inputs, second, config, steered)


def _spared(job: Job, options: DatasetOptions) -> set[str]:
    """The columns that were asked for by name, and so are never excluded."""
    selector = job.values["selector"]
    return {*options.keep, *as_list(selector.get("features") if selector.get("name") == "fixed" else None)}


def _require_shared_levels(inputs: Inputs, selection: SelectionResult) -> None:
    """A verdict on a kept column that the second table spells in another way would blame the selection."""
    for finding in inputs.second.findings if inputs.second and inputs.unseen else ():
        if finding.kind == NO_SHARED_LEVEL and set(finding.features) <= set(selection.selected_features):
            raise InputError(f"{finding.text} If not, list the column in dataset.drop.")
