"""The verbs: predict, apply, check, explain, replay, compare, list and cache."""

import argparse
import inspect
import re
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from cbsel.cli import terminal
from cbsel.cli.explain import explain
from cbsel.cli.output import JSON, QUIET, Ending, as_asked, error_stream
from cbsel.cli.replay import replay
from cbsel.cli.right_command import right_verb
from cbsel.cli.values import NA_VALUES, TIME_FORMAT, list_items, mapping
from cbsel.cli.vocabulary import FAILED
from cbsel.core.addresses import local_paths
from cbsel.core.errors import InputError
from cbsel.core.files import refuse_inputs
from cbsel.core.findings import collecting
from cbsel.core.progress import Progress
from cbsel.core.wording import counted, listing
from cbsel.datasets.missing_codes import by_column
from cbsel.datasets.new_rows import AS_FLAG, NewRows, flag_for
from cbsel.datasets.options import FILE_KEYS
from cbsel.engine.cache import DEFAULT_FOLDER, Cache
from cbsel.job.check import config_to_check, failures_of, on_terms
from cbsel.job.config.presets import own_folder, presets
from cbsel.job.job import CheckJob
from cbsel.job.loading import load_sweep
from cbsel.job.observers import Reporter
from cbsel.job.recording import perform_into
from cbsel.prediction.apply import Reduction
from cbsel.prediction.predict import Predictions
from cbsel.records.contents import Contents
from cbsel.records.differences import membership
from cbsel.records.folder import SavedRun, new_run_name, open_run
from cbsel.records.model import read_model
from cbsel.records.ownership import run_files
from cbsel.records.project import paths_in
from cbsel.records.result import MAX_PSI
from cbsel.records.settings import config_to_repeat
from cbsel.report.sweeps.sweep import changes_between, sweep_result, write_sweep
from cbsel.selectors.parameters import own_settings
from cbsel.selectors.registry import config_default, registry

MOST_DIFFERENCES = 40


def parsers() -> dict[str, argparse.ArgumentParser]:
    """By verb."""
    verbs: dict[str, argparse.ArgumentParser] = {}

    def verb(name: str, action: object) -> argparse.ArgumentParser:
        verbs[name] = argparse.ArgumentParser(f"cbsel {name}", description=action.__doc__, allow_abbrev=False)
        verbs[name].set_defaults(action=action)
        return verbs[name]

    predict, apply = verb("predict", _predict), verb("apply", _apply)
    apply.add_argument("--derived", action="store_true", help="also write the kept parts of dates")
    for each in (predict, apply):
        each.add_argument("run", type=_path, help="a run folder")
        each.add_argument(
            "file", help="a table with the selected columns: a file, a folder, a pattern or a URL"
        )
        each.add_argument(
            "-o", "--output", type=_path, required=True, help=".csv, .tsv, .csv.gz, .parquet or .xlsx"
        )
        each.add_argument(
            "--id", action="append", default=[], metavar="COLUMN", help="carry this column along"
        )
        each.add_argument("--tentative", action="store_true", help="use the undecided features too")
        _add_file_flags(each)
    predict.add_argument("--data", help="where the run's own table is now, if the run saved no model")

    check = verb("check", _check)
    check.add_argument("run", type=_path, help="a run folder")
    check.add_argument("table", help="a later table with the selected columns; the target is optional")
    check.add_argument(
        "--strict",
        action="store_true",
        help="exit with 1 if the model has decayed, or a kept feature, the target or the scores have drifted",
    )
    check.add_argument(
        "--max-psi",
        type=float,
        default=MAX_PSI,
        metavar="PSI",
        help="a sure shift of the scores fails from this on (default: %(default)s)",
    )
    check.add_argument(
        "--ignore", action="append", default=[], metavar="COLUMN", help="report its drift, but do not fail"
    )
    check.add_argument(
        "-o", "--output", type=_path, help="the folder to write (default: a new one under runs/)"
    )
    check.add_argument("--data", help="where the run's own table is now, to compare with all features")
    _add_file_flags(check)

    replaying = verb("replay", replay)
    replaying.add_argument("run", type=_path, metavar="RUN_OR_SWEEP")
    replaying.add_argument("--data", help="where the table is now, if it has moved")
    replaying.add_argument("--test-data", help="where the second table is now, if it has moved")
    replaying.add_argument("--no-cache", action="store_true", help="fit everything again")
    replaying.add_argument(
        "--strict", action="store_true", help="exit with 1 if the data or the result differs"
    )

    compare = verb("compare", _compare)
    compare.add_argument("runs", type=_path, nargs="+", metavar="RUN_OR_SWEEP")
    compare.add_argument(
        "-o", "--output", type=_path, help="a folder for the leaderboard's page and CSV files"
    )

    explaining = verb("explain", explain)
    explaining.add_argument("run", type=_path, metavar="RUN_OR_SWEEP")
    explaining.add_argument("feature", help="a column's name")

    verb("list", _list).add_argument("selector", nargs="?", help="show only this one")

    cache = verb("cache", _cache)
    cache.add_argument("--dir", type=_path, default=DEFAULT_FOLDER, help="the cache (default: %(default)s)")
    cache.add_argument(
        "--max-gb", type=float, help="delete the least recently used fits down to this; 0 for all"
    )
    for each in verbs.values():
        # `main` has taken these off already, so they stand here for the help alone.
        each.add_argument(JSON, action="store_true", help="print the outcome as JSON, and nothing else")
        each.add_argument(QUIET, action="store_true", help="print errors only")
        each.add_argument(
            "--config-dir", "-cd", type=_path, help="your own configs, for `list`; the other verbs accept it"
        )
    return verbs


def run_verb(arguments: list[str]) -> Ending:
    parser = parsers()[arguments[0]]
    if right := right_verb(arguments, re.findall(r"--[\w-]+", parser.format_help())):
        raise InputError(f"A verb's settings are flags with hyphens. Write: {right}")
    options = parser.parse_args(arguments[1:])
    with as_asked():
        return options.action(options)


def _add_file_flags(verb: argparse.ArgumentParser) -> None:
    not_text: dict[str, dict[str, Any]] = {
        "header_row": {"type": int},
        "transpose": {"action": argparse.BooleanOptionalAction},
        "short_rows": {"action": argparse.BooleanOptionalAction},
        "na_values": {"action": "append", "metavar": "A,B"},
    }
    for key in FILE_KEYS:
        verb.add_argument(flag_for(key), help=f"dataset.{key} for this file", **not_text.get(key, {}))


def _file_keys(options: argparse.Namespace) -> dict[str, Any]:
    keys = {key: value for key in FILE_KEYS if (value := getattr(options, key)) is not None}
    if options.na_values:
        layers = [
            mapping(NA_VALUES, text) if text.startswith("{") else list_items(text)
            for text in options.na_values
        ]
        keys["na_values"] = by_column(*layers)
    if "rows" in keys:
        keys["rows"] = mapping("dataset.rows", keys["rows"])
    if keys.get("time_format", "").startswith("{"):
        keys["time_format"] = mapping(TIME_FORMAT, keys["time_format"])
    return keys


def _path(text: str) -> Path:
    return Path(text).expanduser()


def _predict(options: argparse.Namespace) -> Ending:
    """Score each row of a file with a run's model."""

    def predictions(saved: SavedRun) -> Predictions:
        parts = saved.result, saved.config, saved.schema(), read_model(saved)
        return Predictions.of_run(*parts, options.id, options.tentative, options.data)

    return _write_rows(options, predictions)


def _apply(options: argparse.Namespace) -> Ending:
    """Keep a run's selected columns of a file, and its target if present, with their values untouched."""

    def reduction(saved: SavedRun) -> Reduction:
        return Reduction.of_run(
            saved.result, saved.config, saved.schema(), options.id, options.tentative, options.derived
        )

    return _write_rows(options, reduction)


def _write_rows(
    options: argparse.Namespace, writer_for: Callable[[SavedRun], Reduction | Predictions]
) -> Ending:
    saved = open_run(options.run)
    saved.result.require_complete()
    inputs = [
        *paths_in(saved.config),
        *run_files(saved.folder),
        *(local_paths(options.data) if vars(options).get("data") else ()),
    ]
    refuse_inputs([options.output], inputs, "Give -o another name.")
    replaces = options.output.exists()
    with Progress() as show, collecting(Reporter(show).finding) as findings:
        rows, columns = writer_for(saved).write(
            NewRows(options.file, _file_keys(options), AS_FLAG), options.output
        )
    size = f"{counted(rows, 'row')} and {counted(len(columns), 'column')}"
    ending = ", replacing the file that was there" if replaces else ""
    terminal.say(f"Wrote {size} to {options.output}{ending}.")
    written = {"status": "complete", "output": options.output, "rows": rows, "columns": columns}
    return Ending(
        written | {"warnings": [found.text for found in findings], "findings": list(map(asdict, findings))}
    )


def _check(options: argparse.Namespace) -> Ending:
    """Try a run's saved model on a later table: its drift and, if it has the target, whether it still works."""
    saved, folder = open_run(options.run), options.output or Path("runs", new_run_name())
    check = on_terms(saved.result, options.max_psi, options.ignore)
    if folder.resolve() == saved.folder.resolve():
        raise InputError(f"{folder} holds the run that is being checked. Give -o another folder.")
    config = config_to_repeat(saved.config, options.data, needs_table=False)
    values = config_to_check(config, saved.result.dataset.target, options.table, _file_keys(options))
    command = ["check", str(options.run), str(options.table)]
    with Progress() as show:
        job = CheckJob(values, command=command, run=Contents.of(saved), check=check, key_prefix=AS_FLAG)
        run = perform_into(folder, job, Reporter(show))
    terminal.show_run(run, folder)
    if options.strict and (causes := failures_of(run._result, check)):
        print(f"The check failed: {'; '.join(causes)}.", file=error_stream())
        return Ending(run.result, FAILED)
    return Ending.of(run.result)


def _compare(options: argparse.Namespace) -> Ending:
    """Say which of the runs' methods to adopt, and show how their feature sets differ."""
    sweep = load_sweep(*options.runs)
    if options.output:
        write_sweep(sweep, options.output)
    terminal.show_sweep(sweep, options.output)
    result = sweep_result(sweep)
    finished = [job for job in result["jobs"] if job["table"]]
    if len({job["table"] for job in finished}) == 1:
        where = "See leaderboard.html." if options.output else "Add -o FOLDER for a page with them."
        _show_lists(
            membership([job["job"] for job in finished], [job["selected_features"] for job in finished]),
            where,
        )
    if changes := changes_between(sweep):
        terminal.say(changes, "bold")
    return Ending(result)


def _show_lists(sets: pd.DataFrame, where: str) -> None:
    agreed = sets.all(axis=1)
    terminal.say()
    terminal.say(f"Kept by every run ({agreed.sum():,}): {listing(sets.index[agreed], most=60) or 'none'}")
    if not agreed.all():
        terminal.say(f"Kept by some ({(~agreed).sum():,}):")
        rows = [(name, _some(sets.columns[kept])) for name, kept in sets[~agreed].iterrows()]
        terminal.show_first(rows, MOST_DIFFERENCES, where, ["feature", "kept by job"])


def _some(jobs: pd.Index) -> str:
    return ", ".join(jobs) if len(jobs) <= terminal.MOST_JOBS else counted(len(jobs), "job")


def _list(options: argparse.Namespace) -> Ending:
    """Show the selectors, plugins included, with their settings; then the presets."""
    found, groups = registry(), presets(options.config_dir or own_folder())
    names = [options.selector] if options.selector else list(found.selectors)
    for name in names:
        kind = found.get(name)
        terminal.say(
            f"selector={name}  {inspect.cleandoc(kind.__doc__ or ' ').partition(chr(10))[0]}", "bold"
        )
        rows = [
            (
                f"selector.{key}={yaml.safe_dump([config_default(s)], default_flow_style=True).strip()[1:-1]}",
                s.help,
            )
            for key, s in own_settings(kind).items()
        ]
        terminal.show_table(rows or [("no settings",)])
        terminal.say()
    if not options.selector:
        terminal.say(
            "The settings of a selector inside another go under its name, as in selector.vif.threshold=2.5."
        )
        terminal.say("Presets", "bold")
        terminal.show_table((f"{group}=", " | ".join(names)) for group, names in groups.items())
        for problem in found.problems.values():
            terminal.say(f"Warning: {problem}", "yellow")
    settings = {
        name: {key: config_default(declared) for key, declared in own_settings(found.get(name)).items()}
        for name in names
    }
    return Ending({"selectors": settings, "presets": groups})


def _cache(options: argparse.Namespace) -> Ending:
    """Show the size of the cache of fits, or shrink it."""
    cache = Cache(options.dir)
    if options.max_gb is not None:
        cache.shrink_to(options.max_gb * 1e9)
    count, size = cache.usage()
    terminal.say(f"{options.dir} holds {counted(count, 'fit')} in {size / 1e6:,.1f} MB.")
    return Ending({"folder": options.dir, "fits": count, "bytes": size})
