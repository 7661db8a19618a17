"""The verbs: apply, check, explain, replay, compare, list and cache."""

import argparse
import inspect
from pathlib import Path
from typing import Any

import yaml

from cbsel.cli import terminal
from cbsel.cli.explain import explain
from cbsel.cli.replay import replay
from cbsel.cli.values import list_items
from cbsel.cli.vocabulary import DONE
from cbsel.core.errors import InputError
from cbsel.core.files import refuse_inputs
from cbsel.core.findings import collecting
from cbsel.core.progress import Progress
from cbsel.core.wording import counted, listing
from cbsel.datasets.new_rows import AS_FLAG, NewRows, flag_for
from cbsel.datasets.options import FILE_KEYS
from cbsel.engine.cache import DEFAULT_FOLDER, Cache
from cbsel.job.apply import Reduction
from cbsel.job.check import Check, config_to_check, config_to_repeat
from cbsel.job.config.parsing import input_paths
from cbsel.job.config.presets import presets
from cbsel.job.job import Job
from cbsel.job.observers import Reporter
from cbsel.job.recording import perform_into
from cbsel.records.folder import find_runs, new_run_name, open_run
from cbsel.records.ownership import run_files
from cbsel.report.leaderboard import feature_sets, leaderboard, write_leaderboard
from cbsel.selectors.parameters import own_settings
from cbsel.selectors.registry import config_default, registry

MOST_DIFFERENCES = 40


def parser() -> argparse.ArgumentParser:
    root = argparse.ArgumentParser(prog="cbsel", allow_abbrev=False)
    verbs = root.add_subparsers(required=True)

    def verb(name: str, action: object) -> argparse.ArgumentParser:
        added = verbs.add_parser(name, description=action.__doc__, allow_abbrev=False)
        added.set_defaults(action=action)
        return added

    apply = verb("apply", _apply)
    apply.add_argument("run", type=_path, help="a run folder")
    apply.add_argument("file", type=_path, help="a table with the selected columns")
    apply.add_argument(
        "-o", "--output", type=_path, required=True, help=".csv, .tsv, .csv.gz, .parquet or .xlsx"
    )
    apply.add_argument("--id", action="append", default=[], metavar="COLUMN", help="carry this column along")
    apply.add_argument("--tentative", action="store_true", help="keep the undecided features too")
    _add_file_flags(apply)

    check = verb("check", _check)
    check.add_argument("run", type=_path, help="a run folder")
    check.add_argument(
        "table", type=_path, help="a later table with the selected columns; the target is optional"
    )
    check.add_argument(
        "-o", "--output", type=_path, help="the folder to write (default: a new one under runs/)"
    )
    check.add_argument("--data", type=_path, help="where the run's own table is now, if it has moved")
    _add_file_flags(check)

    replaying = verb("replay", replay)
    replaying.add_argument("run", type=_path, metavar="RUN_OR_SWEEP")
    replaying.add_argument("--data", type=_path, help="where the table is now, if it has moved")
    replaying.add_argument("--test-data", type=_path, help="where the second table is now, if it has moved")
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
    return root


def run_verb(arguments: list[str]) -> int:
    options = parser().parse_args(arguments)
    return options.action(options) or DONE


def _add_file_flags(verb: argparse.ArgumentParser) -> None:
    not_text: dict[str, dict[str, Any]] = {
        "header_row": {"type": int},
        "transpose": {"action": argparse.BooleanOptionalAction},
        "na_values": {"action": "extend", "type": list_items, "metavar": "A,B"},
    }
    for key in FILE_KEYS:
        verb.add_argument(flag_for(key), help=f"dataset.{key} for this file", **not_text.get(key, {}))


def _file_keys(options: argparse.Namespace) -> dict[str, Any]:
    return {key: value for key in FILE_KEYS if (value := getattr(options, key)) is not None}


def _path(text: str) -> Path:
    return Path(text).expanduser()


def _apply(options: argparse.Namespace) -> None:
    """Keep a run's selected columns of a file, and its target if present, with their values untouched."""
    saved = open_run(options.run)
    saved.require_selection()
    if saved.result["status"] == "partial":
        terminal.say("This run is partial, so more features may yet be selected; --tentative keeps them.")
    inputs = [*input_paths(saved.config), *run_files(saved.folder)]
    refuse_inputs([options.output], inputs, "Give -o another name.")
    replaces = options.output.exists()
    reduction = Reduction.of_run(saved.result, saved.config, saved.schema(), options.id, options.tentative)
    with Progress() as show, collecting(Reporter(show).finding):
        frame = reduction.write(NewRows(options.file, _file_keys(options), AS_FLAG), options.output)
    size = f"{counted(len(frame), 'row')} and {counted(frame.shape[1], 'column')}"
    ending = ", replacing the file that was there" if replaces else ""
    terminal.say(f"Wrote {size} to {options.output}{ending}.")


def _check(options: argparse.Namespace) -> None:
    """Try a run's list, frozen, on a later table: its drift and, if it has the target, the verdict."""
    saved, folder = open_run(options.run), options.output or Path("runs", new_run_name())
    saved.require_selection()
    if folder.resolve() == saved.folder.resolve():
        raise InputError(f"{folder} holds the run that is being checked. Give -o another folder.")
    config = config_to_repeat(saved.config, options.data)
    values = config_to_check(config, saved.result["dataset"]["target"], options.table, _file_keys(options))
    command = ["check", str(options.run), str(options.table)]
    with Progress() as show:
        job = Job(
            values, command=command, check=Check.of(saved.result), schema=saved.schema(), key_prefix=AS_FLAG
        )
        run = perform_into(folder, job, Reporter(show))
    terminal.show_run(run, folder)


def _compare(options: argparse.Namespace) -> None:
    """Rank runs that were scored in the same way, and show how their feature sets differ."""
    runs = list({run.folder.resolve(): run for folder in options.runs for run in find_runs(folder)}.values())
    board = leaderboard(runs)
    if options.output:
        write_leaderboard(options.output, board, runs)
    terminal.show_leaderboard(board, options.output)
    sets = feature_sets(board, runs)
    agreed = sets.all(axis=1)
    terminal.say()
    terminal.say(f"Kept by every run ({agreed.sum():,}): {listing(sets.index[agreed], most=60) or 'none'}")
    if not agreed.all():
        terminal.say(f"Kept by some ({(~agreed).sum():,}):")
        rows = [(name, ", ".join(sets.columns[kept])) for name, kept in sets[~agreed].iterrows()]
        where = "See leaderboard.html." if options.output else "Add -o FOLDER for a page with them."
        terminal.show_first(rows, MOST_DIFFERENCES, where, ["feature", "kept by job"])


def _list(options: argparse.Namespace) -> None:
    """Show the selectors, plugins included, with their settings; then the presets."""
    found = registry()
    for name in [options.selector] if options.selector else found.selectors:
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
        terminal.show_table((f"{group}=", " | ".join(names)) for group, names in presets().items())
        for problem in found.problems.values():
            terminal.say(f"Warning: {problem}", "yellow")


def _cache(options: argparse.Namespace) -> None:
    """Show the size of the cache of fits, or shrink it."""
    cache = Cache(options.dir)
    if options.max_gb is not None:
        cache.shrink_to(options.max_gb * 1e9)
    count, size = cache.usage()
    terminal.say(f"{options.dir} holds {counted(count, 'fit')} in {size / 1e6:,.1f} MB.")
