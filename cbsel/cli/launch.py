"""Hands a run or a sweep to Hydra, and turns its complaints into ours."""

import argparse
import contextlib
import io
import os
import re
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import hydra
import yaml
from hydra.core.config_store import ConfigStore
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from hydra.types import RunMode
from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException

from cbsel.cli import terminal
from cbsel.cli.job import Launch, hydra_job
from cbsel.cli.output import Ending
from cbsel.cli.overrides import config_flags, hydra_arguments
from cbsel.cli.passwords import safe_yaml
from cbsel.cli.sweep import SweepWatch
from cbsel.cli.user_configs import check_user_folder, with_own_folder
from cbsel.core.errors import InputError
from cbsel.core.passwords import without_passwords
from cbsel.core.plain import plain
from cbsel.core.wording import suggestion
from cbsel.job.config.parsing import defaults
from cbsel.job.config.presets import CONF, own_folder, presets
from cbsel.records.folder import new_run_name
from cbsel.selectors.registry import registry


def launch(arguments: Sequence[str]) -> Ending:
    words = with_own_folder(hydra_arguments(arguments, defaults()))
    check_user_folder(words)
    _register_generated_configs(words)
    name = new_run_name()
    shared = Launch(name, config_flags(words))
    sweep = SweepWatch(shared)
    failures: list[Exception] = []
    endings: list[Ending] = []

    def task(config: DictConfig) -> None:
        # Raised through Hydra, an error would come with a line of its own.
        try:
            endings.append(hydra_job(config, shared))
        except Exception as error:
            if HydraConfig.get().mode == RunMode.MULTIRUN:
                raise
            failures.append(error)

    # Hydra takes its arguments from sys.argv alone.
    sys.argv = ["cbsel", *words]
    os.environ |= {"CBSEL_RUN_ID": name, "HYDRA_FULL_ERROR": "1"}
    with sweep.watching(), _translated(), _printing_safely(words), _with_lazy_help():
        hydra.main(config_path=str(CONF), config_name="config", version_base="1.3")(task)()
        if failures:
            raise failures[0]
    if sweep.is_dry_run:
        estimates = [ending.document for ending in endings if ending.document]
        terminal.show_total(estimates)
        return Ending({"jobs": estimates, "seconds": sum(each["seconds"] for each in estimates)})
    return sweep.ending or (endings[-1] if endings else Ending())


@contextlib.contextmanager
def _with_lazy_help() -> Iterator[None]:
    """From Python 3.14, argparse checks each help text as it is added, and refuses the lazy one of Hydra 1.3."""
    parser: Any = argparse.ArgumentParser
    if not hasattr(parser, "_check_help"):
        yield
        return
    parser._check_help = lambda self, action: None
    try:
        yield
    finally:
        del parser._check_help


@contextlib.contextmanager
def _printing_safely(words: Sequence[str]) -> Iterator[None]:
    """Some flags have Hydra print the config in place of running it."""
    if not any(re.match(r"--(cfg?|i(nfo)?)\b|-i|-c(?![dnp])", word) for word in words):
        yield
        return
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        yield
    print(safe_yaml(printed.getvalue()), end="")


def _register_generated_configs(words: Sequence[str]) -> None:
    store = ConfigStore.instance()
    values = plain(defaults())
    # It may be a list or a mapping, and OmegaConf cannot merge one into the other.
    values["dataset"]["na_values"] = None
    store.store("cbsel_defaults", values, package="_global_")
    # Hydra copies the whole store again and again, so it holds only the selectors that this command can reach.
    command = " ".join(["smallest", *words])
    reaches_any = re.search(r"experiment|glob\(| -(?!m\b)", command)
    for name in registry().selectors:
        if reaches_any or name in command:
            store.store(name, plain(registry().complete({"name": name})), group="selector")


@contextlib.contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except MissingConfigException as error:
        raise InputError(_missing_option(error)) from None
    except OverrideParseException as error:
        raise InputError(
            f"Cannot read {error.override.lstrip('+')!r}. Write a list as [a,b], and put 'quotes' around text "
            "with other signs."
        ) from None
    except (HydraException, OmegaConfBaseException, yaml.YAMLError) as error:
        if ambiguous := re.match(r"Ambiguous value for argument '\+*(.*)'", str(error)):
            raise InputError(
                f"{ambiguous[1]} gives several values. Add -m to sweep them, or write [a,b]."
            ) from None
        cause = without_passwords(f"{error} {error.__cause__ or ''}")
        raise InputError(f"The config cannot be composed: {' '.join(cause.split())[:400]}") from None


def _missing_option(error: MissingConfigException) -> str:
    group, _, option = (error.missing_cfg_file or "").rpartition("/")
    if group == "selector" and option in registry().problems:
        return registry().problems[option]
    if group == "hydra/launcher":
        extra = option.split("_")[0]
        return f'The launcher {option} is not installed. It may be an extra: pip install "cbsel[{extra}]".'
    if not group:
        return str(error).splitlines()[0]
    hint = " For a file, write dataset.path=FILE." if group == "dataset" else ""
    known = registry().selectors if group == "selector" else presets(own_folder()).get(group, ())
    options = dict.fromkeys([*(error.options or ()), *known])
    return f"{group}={option} is not an option. {suggestion(option, options)}{hint}"
