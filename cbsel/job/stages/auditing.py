"""The stages that look for leaks, and take out what must not reach the selection."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import msgspec
import numpy as np

from cbsel.core.dtypes import Array
from cbsel.core.errors import InputError
from cbsel.core.findings import warn
from cbsel.core.wording import counted, list_override, listing
from cbsel.engine import Engine
from cbsel.engine.cache import Cache
from cbsel.engine.workers import LocalWorkers
from cbsel.job.config.parsing import RunConfig
from cbsel.job.stages.inputs import Inputs
from cbsel.judging.partition import Partition
from cbsel.leaks.audit import audit
from cbsel.leaks.entities import Entities, labels_by, repeated_entities
from cbsel.table.table import Table

MOST_NAMED = 30


def _audit_engine(config: RunConfig) -> Engine:
    """Its few small fits run on this machine, wherever the others do."""
    cache = Cache(None if config.compute.dry_run else config.compute.cache_dir)
    return Engine(LocalWorkers(config.compute.n_jobs), cache, root_seed=config.scorer_seed)


def with_entities_as_groups(inputs: Inputs, config: RunConfig, spared: Collection[str]) -> Inputs:
    """No split then parts the rows of an entity that the user did not name. `spared` columns are never excluded."""
    dataset, second = inputs.dataset, inputs.second
    table, options = dataset.table, dataset.options
    if table.target is None or table.group is not None or options.count or options.repeated_rows == "apart":
        return inputs
    found = repeated_entities(table, options.trusted, _audit_engine(config))
    if found is None:
        return inputs
    labels = labels_by(table, found.key)
    entities = int(labels.max()) + 1
    _warn_of_entities(found, entities, table.feature_map.sources_of(found.key))
    if second:
        # A second table's columns hold the cells of both, so that one entity gets one label.
        cells = np.arange(len(second.table.columns[found.key[0]].values))
        labels_of_cells = labels_by(
            replace(second.table, rows=cells, feature_map=table.feature_map), found.key
        )
        labels = labels_of_cells[table.rows]
        second = replace(second, table=_grouped(second.table, labels_of_cells))
    names = [name for name in found.key if name not in spared and _names_the_entities(table, name, entities)]
    reasons = dict.fromkeys(names, "Identifier: it names the repeated entities.")
    table = replace(table, group=labels)
    unseen = replace(inputs.unseen, table=second.table) if inputs.unseen and second else None
    grouped = replace(
        inputs,
        dataset=replace(dataset, table=table),
        rows=Partition(table, table),
        second=second,
        unseen=unseen,
    )
    return _without(grouped, reasons)


def _warn_of_entities(found: Entities, count: int, columns: list[str]) -> None:
    if found.date:
        seen = f"Rows that share a date in {found.date!r} are alike in the target."
        unit, remedy = "a date", f"If the model is meant for later dates, set dataset.time={found.date}."
    else:
        seen = (
            f"The rows repeat {count:,} entities, which agree in {listing(columns)} and mostly in the target."
        )
        unit, remedy = "an entity", "Name their column in dataset.group."
    warn(
        "repeated_entities",
        f"{seen} A small model has a skill of {found.skill_on_known:.0%} on known ones and "
        f"{max(found.skill_on_new, 0):.0%} on new ones, so no split parts {unit}, and the scores are for new ones.",
        f"{remedy} If the model is meant for known ones, set dataset.repeated_rows=apart.",
        features=columns,
    )


def audited(inputs: Inputs, config: RunConfig, spared: Collection[str]) -> Inputs:
    """With the signs of leaks, and without the columns that have to go. A `spared` giveaway becomes a suspect."""
    dataset, seen = inputs.dataset, inputs.rows.seen
    if seen.target is None:
        return inputs
    options, spared = dataset.options, {*spared, *seen.covariates}
    signs = audit(seen, options.trusted, dataset.schema.levels, _audit_engine(config), options.time)
    signs = [
        replace(sign, kind="alone") if sign.kind == "giveaway" and sign.feature in spared else sign
        for sign in signs
    ]
    giveaways = {sign.feature: sign.reason for sign in signs if sign.kind == "giveaway"}
    for name, reason in giveaways.items():
        warn(
            "giveaway",
            f"Excluded {name!r}. {reason}",
            f"If it is no leak, set {list_override('dataset.trusted', [name])}.",
            features=[name],
        )
    suspects = {sign.feature: sign.reason for sign in signs if sign.kind != "giveaway"}
    dropped = {}
    if dataset.options.suspects == "drop":
        dropped = {
            name: f"A suspected leak. {reason}" for name, reason in suspects.items() if name not in spared
        }
    if dropped:
        evidence = f"Excluded {counted(len(dropped), 'suspected leak')}: {listing(dropped, MOST_NAMED)}."
        warn(
            "dropped_suspects",
            evidence,
            "List any that is known at prediction time in dataset.trusted.",
            features=dropped,
        )
    if left := [name for name in suspects if name not in dropped]:
        warn("possible_leak", f"Each of these may be a leak: {listing(left, MOST_NAMED)}.", features=left)
    return _without(replace(inputs, signs=signs), giveaways | dropped)


def _without(inputs: Inputs, reasons: Mapping[str, str]) -> Inputs:
    dataset, rows = inputs.dataset, inputs.rows
    table = dataset.table.without_columns(reasons)
    if not table.features:
        raise InputError(
            f"No feature is left once {listing(reasons)} is excluded. {next(iter(reasons.values()))} If it is known "
            "at prediction time, list it in dataset.trusted."
        )
    # The digest stays that of the table as it was read.
    kinds = {
        kind: [name for name in getattr(inputs.summary, kind) if name not in reasons]
        for kind in ("numeric", "categorical", "dates", "text")
    }
    return replace(
        inputs,
        dataset=replace(dataset, table=table, excluded=dataset.excluded | dict(reasons)),
        summary=msgspec.structs.replace(inputs.summary, **kinds),
        rows=replace(
            rows, table=rows.table.without_columns(reasons), seen=rows.seen.without_columns(reasons)
        ),
    )


def _grouped(table: Table, labels_of_cells: Array) -> Table:
    every_row = table.every_row and _grouped(table.every_row, labels_of_cells)
    return replace(table, group=labels_of_cells[table.rows], every_row=every_row)


def _names_the_entities(table: Table, name: str, entities: int) -> bool:
    is_alone = len(table.features) == 1
    return table.is_categorical(name) and len(np.unique(table.values(name))) == entities and not is_alone
