"""A sweep's folder: claimed before the first job, and given a leaderboard after the last."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import ValueType
from hydra.experimental.callback import Callback
from omegaconf import DictConfig, OmegaConf, flag_override

from cbsel.cli import terminal
from cbsel.cli.job import Launch, UnrecordedFailure, forget_passwords
from cbsel.cli.output import Ending
from cbsel.cli.vocabulary import FAILED
from cbsel.core.errors import InputError
from cbsel.core.wording import listing
from cbsel.job.tracking import Tracked, is_tracked, track
from cbsel.records.claim import Claim, claim
from cbsel.records.folder import CONFIG, SavedRun, run_folders
from cbsel.records.migrations import migrated_sweep
from cbsel.records.ownership import SWEEP_CONFIG, saved_run
from cbsel.records.project import paths_in
from cbsel.records.result import Result
from cbsel.report.sweeps.sweep import Sweep, sweep_result, write_sweep
from cbsel.selectors.registry import registry


class _Stop(BaseException):
    """Carries an error past Hydra, which turns a callback's `Exception` into a warning and goes on."""


class SweepFolder(Callback):
    """Hydra tells only its callbacks where a sweep writes."""

    sweep: ClassVar["SweepWatch"]

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        try:
            self.sweep.start(config)
        except Exception as error:
            raise _Stop(error) from None


class SweepWatch:
    """Wraps a launch, and does nothing unless that turns out to be a sweep."""

    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        self.is_dry_run = False
        self.ending: Ending | None = None
        self._claimed: Claim | None = None
        self._held = contextlib.ExitStack()

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        SweepFolder.sweep = self
        with self._held:
            try:
                try:
                    yield
                except UnrecordedFailure:
                    self._finish()
                    document = self.ending.document if self.ending else None
                    self.ending = Ending({**(document or {}), "status": "failed"}, FAILED)
                else:
                    self._finish()
            except _Stop as stop:
                raise stop.args[0] from None
            except InputError:
                # The claim would undo the sweep, but jobs that have done their work keep their place.
                if any(run.has_selection for run in self._jobs()):
                    self._held.close()
                raise

    def start(self, config: DictConfig) -> None:
        folder = Path(config.hydra.sweep.dir).absolute()
        self._claimed = self._held.enter_context(claim(folder, _inputs(config), terminal.note, sweep=True))
        self.is_dry_run = OmegaConf.select(config, "compute.dry_run") is True
        if not self.is_dry_run:
            self._claimed.make_room()
        # Hydra is about to save the config, and each job has its own.
        self._held.callback((folder / SWEEP_CONFIG).unlink, missing_ok=True)
        forget_passwords(config)
        self._launch.targets.extend(str(value) for key, value in _swept(config) if key == "dataset.target")
        _migrate_swept_keys(config)

    def _jobs(self) -> list[SavedRun]:
        found = map(saved_run, run_folders(self._claimed.folder) if self._claimed else ())
        return [run for run in found if run and run.sweep == self._launch.name]

    def _finish(self) -> None:
        claimed, runs = self._claimed, self._jobs()
        if not claimed or not runs:
            return
        if claimed.found_finished_run and all(run.attempt.refused for run in runs):
            raise InputError(f"Every job was refused. The first: {runs[0].attempt.error}")
        sweep = Sweep(runs)
        write_sweep(sweep, claimed.folder)
        terminal.show_sweep(sweep, claimed.folder)
        _warn_of_crossed_targets([run.result for run in runs if run.has_selection])
        result = sweep_result(sweep)
        self.ending = Ending.of(result)
        with terminal.showing_findings():
            _track(claimed.folder, result, runs)


def _track(folder: Path, result: Mapping[str, Any], runs: Sequence[SavedRun]) -> None:
    """From this process, once the jobs are done, so that it makes no difference where they ran."""
    configs = [run.config if (run.folder / CONFIG).is_file() else {} for run in runs]
    if any(map(is_tracked, configs)):
        names = [job["overrides"] or job["job"] for job in result["jobs"]]
        jobs = [
            Tracked.of_folder(run.folder, name, run.attempt, config)
            for run, name, config in zip(runs, names, configs, strict=True)
        ]
        track(Tracked.of_sweep(folder, result), jobs)


def _migrate_swept_keys(config: DictConfig) -> None:
    """Those of an experiment file, before Hydra refuses every job for one of them."""
    swept: Any = OmegaConf.select(config, "hydra.sweeper.params") or {}
    current, notes = migrated_sweep(list(swept), registry().setting_names())
    for key in set(swept) - set(current):
        with flag_override(swept, ["readonly", "struct"], False):
            del swept[key]
    terminal.show_findings(notes)


def _warn_of_crossed_targets(results: Sequence[Result]) -> None:
    targets = {result.dataset.target for result in results}
    features = {name for result in results for name in (*result.dataset.numeric, *result.dataset.categorical)}
    if crossed := sorted(features & targets):
        terminal.note(
            f"Warning: one job's target was another's feature: {listing(crossed)}. If that is a leak, list every "
            "target in dataset.drop; each job still reads its own."
        )


def _inputs(config: DictConfig) -> list[Path]:
    """The sweep's own config holds only the values that all its jobs share."""
    dataset = config.get("dataset")
    paths = paths_in({"dataset": OmegaConf.to_container(dataset)}) if OmegaConf.is_dict(dataset) else []
    for dotted, value in _swept(config):
        group, _, key = dotted.partition(".")
        paths += paths_in({group: {key: value}})
    return paths


def _swept(config: DictConfig) -> Iterator[tuple[str, Any]]:
    """Each key that is given several values, typed or in an experiment file, with each of those."""
    in_file: Any = OmegaConf.select(config, "hydra.sweeper.params") or {}
    words = [*(f"{key}={values}" for key, values in in_file.items()), *config.hydra.overrides.task]
    for override in OverridesParser.create().parse_overrides(words):
        # A glob names a group's files, which only Hydra's own loader can list.
        if override.is_choice_sweep() and override.value_type != ValueType.GLOB_CHOICE_SWEEP:
            for value in override.sweep_iterator():
                yield override.key_or_group, getattr(value, "text", value)
