"""One Hydra job: a run on its own, or one of a sweep."""

import contextlib
import time
import traceback
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from filelock import FileLock, Timeout
from hydra.core.hydra_config import HydraConfig
from hydra.experimental.callback import Callback
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf, flag_override

from cbsel.cli import terminal
from cbsel.cli.output import Ending, as_asked, error_stream
from cbsel.cli.overrides import as_typed, escaped
from cbsel.cli.passwords import withheld_url
from cbsel.cli.process import forgiving_output
from cbsel.cli.selector_settings import for_this_job
from cbsel.core.errors import FitError, InputError, explain
from cbsel.core.findings import collecting
from cbsel.core.passwords import withhold
from cbsel.core.progress import Progress
from cbsel.engine.workers import usable_cores
from cbsel.job.dry_run import forecast
from cbsel.job.job import Job
from cbsel.job.observers import Reporter
from cbsel.job.recording import perform_into
from cbsel.job.tracking import Tracked, is_tracked, track
from cbsel.records.data import DatasetSummary
from cbsel.records.migrations import migrated_config
from cbsel.records.ownership import saved_run
from cbsel.records.project import with_found_paths


class UnrecordedFailure(Exception):
    """A sweep's job failed and could not say so in its folder."""


class RunFolder(Callback):
    """Hydra makes a run's folder before the job starts, and tells only its callbacks sooner."""

    was_there: ClassVar[bool] = False

    def on_run_start(self, config: DictConfig, **kwargs: Any) -> None:
        RunFolder.was_there = Path(config.hydra.run.dir).exists()


class _SweepReporter(Reporter):
    def dataset(self, summary: DatasetSummary, excluded: Mapping[str, str]) -> None:
        """Every job would say much the same."""


@dataclass(frozen=True)
class Launch:
    """What all the jobs of one command share. A launcher may pickle it."""

    name: str
    # The flags that say where Hydra finds the user's configs.
    flags: Sequence[str]
    # Filled in as a sweep starts.
    targets: list[str] = field(default_factory=list)


def hydra_job(config: DictConfig, launch: Launch) -> Ending:
    """A sweep's job may run in another process, so it leaves all that it has to say in its folder."""
    hydra = HydraConfig.get()
    # With hydra.job.chdir, paths are still those of the folder that the command was typed in.
    with contextlib.chdir(hydra.runtime.cwd):
        return _perform(config, hydra, launch)


def _perform(config: DictConfig, hydra: Any, launch: Launch) -> Ending:
    try:
        values: Any = OmegaConf.to_container(config, resolve=True)
        if url := withheld_url(OmegaConf.select(config, "tune.storage")):
            values["tune"]["storage"] = OmegaConf.create({"url": escaped(url)}).url
    finally:
        forget_passwords(config)
    unused: list[str] = []
    if isinstance(values.get("selector"), dict):
        values["selector"], unused = for_this_job(values["selector"], hydra.mode == RunMode.MULTIRUN)
    stored = migrated_config(
        values, typed=[word.lstrip("+").partition("=")[0] for word in hydra.overrides.task]
    )
    values = stored.config
    terminal.show_findings(stored.notes)
    folder = Path(hydra.runtime.output_dir)
    words: Any = OmegaConf.to_container(hydra.overrides.task)
    command = [*launch.flags, *map(as_typed, words)]
    sources = (Path(source.path) for source in hydra.runtime.config_sources if source.provider == "main")
    if saved := next(filter(None, map(saved_run, sources)), None):
        values = with_found_paths(values, saved.folder, saved.attempt.provenance.directory)
    sweep = launch.name if hydra.mode == RunMode.MULTIRUN else None
    job = Job(values, command=command, sweep=sweep, other_targets=launch.targets)
    compute = values["compute"] if isinstance(values.get("compute"), dict) else {}
    if compute.get("dry_run") is True:
        return _dry_run(job, folder)
    if sweep:
        # A launcher may run this in a process of its own.
        with forgiving_output(), as_asked(), _share_of_cores(hydra) as cores:
            if cores and compute.get("n_jobs") is None:
                compute["n_jobs"] = cores
            _sweep_job(job, folder, hydra.job.num, unused)
        return Ending()
    with Progress() as show:
        run = perform_into(folder, job, Reporter(show))
    terminal.show_run(run, folder)
    if is_tracked(run.config):
        with terminal.showing_findings():
            track(Tracked.of_folder(folder, folder.name, run._result, run.config))
    return Ending.of(run.result)


def forget_passwords(config: DictConfig) -> None:
    """Hydra and its launchers save the configs that they hand out, and a file may have put a password there."""
    if OmegaConf.is_dict(config.get("tune")):
        with flag_override(config, ["readonly", "struct"], False):
            config.tune.storage = None
    tables: Any = OmegaConf.to_container(config.dataset) if OmegaConf.is_dict(config.get("dataset")) else {}
    for key in ("path", "test_path"):
        if isinstance(url := tables.get(key), str) and (shown := withhold(url)) != url:
            with flag_override(config, "readonly", False):
                config.dataset[key] = shown


def _sweep_job(job: Job, folder: Path, number: int, unused: list[str]) -> None:
    """A failure is recorded in the job's folder and not raised, so that the sweep goes on."""
    with Progress(f"[job {number}] ") as show:
        show.say(" ".join(job.command))
        for name in unused:
            show.say(f"selector.{name} is left out, as this job does not use {name}.")
        try:
            show.say(terminal.one_line(perform_into(folder, job, _SweepReporter(show))._result))
        except Exception as error:
            if not isinstance(error, InputError | FitError | OSError):
                traceback.print_exc(file=error_stream())
            with contextlib.redirect_stderr(error_stream()):
                show.say(f"Failed: {explain(error)}")
            saved = saved_run(folder)
            if saved is None or saved.sweep != job.sweep:
                raise UnrecordedFailure from None


def _dry_run(job: Job, folder: Path) -> Ending:
    # Hydra has made the folder, unless it was the user's.
    if not RunFolder.was_there:
        with contextlib.suppress(OSError):
            folder.rmdir()
    with Progress() as show, collecting(Reporter(show).finding):
        expected = forecast(job, _SweepReporter(show) if job.sweep else Reporter(show))
    if job.sweep is None:
        terminal.show_estimate(expected)
    return Ending(asdict(expected))


@contextlib.contextmanager
def _share_of_cores(hydra: Any) -> Iterator[int | None]:
    """How many cores a job may use beside the others that its launcher starts on this machine."""
    launcher, cores = hydra.launcher, usable_cores()
    if "Joblib" in launcher._target_:
        yield max(1, cores // usable_cores(launcher.n_jobs))
    elif "submitit" in launcher._target_ and "Local" in launcher._target_:
        # It starts every job at once, so they queue here for a seat.
        each = min(cores, launcher.cpus_per_task or 1)
        with _seat(Path(hydra.sweep.dir) / ".submitit", cores // each):
            yield each
    else:
        yield None


def _seat(folder: Path, seats: int) -> contextlib.AbstractContextManager[Any]:
    while True:
        for seat in range(seats):
            with contextlib.suppress(Timeout):
                return FileLock(folder / f"seat-{seat}.lock").acquire(blocking=False)
        time.sleep(0.5)
