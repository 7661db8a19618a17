"""One Hydra job: a run on its own, or one of a sweep."""

import contextlib
import sys
import time
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from cbsel.cli import terminal
from cbsel.cli.progress import TerminalObserver
from cbsel.config import without_passwords
from cbsel.core.errors import FitError, InputError, explain
from cbsel.engine.workers import usable_cores
from cbsel.estimate import estimate
from cbsel.runner import collected_warnings, run


def job(config: DictConfig) -> None:
    hydra = HydraConfig.get()
    values: Any = OmegaConf.to_container(config, resolve=True)
    folder, command = Path(hydra.runtime.output_dir), [_as_typed(word) for word in hydra.overrides.task]
    compute = values["compute"] if isinstance(values.get("compute"), dict) else {}
    if compute.get("dry_run") is True:
        _dry_run(values, folder, command if hydra.mode == RunMode.MULTIRUN else [])
    elif hydra.mode == RunMode.MULTIRUN:
        with _share_of_cores(hydra) as cores:
            if cores and compute.get("n_jobs") is None:
                compute["n_jobs"] = cores
            _sweep_job(values, folder, command, hydra.job.num)
    else:
        with TerminalObserver() as observer:
            outcome = run(values, folder, observer, command)
        terminal.show_run(outcome, folder)


def _sweep_job(values: dict[str, Any], folder: Path, command: list[str], number: int) -> None:
    """A failure is recorded in the job's folder and not raised, so that the sweep goes on."""
    with TerminalObserver(f"[job {number}] ") as observer:
        observer.say(" ".join(without_passwords(command)))
        try:
            observer.say(terminal.one_line(run(values, folder, observer, command)))
        except Exception as error:
            if not isinstance(error, InputError | FitError | OSError):
                traceback.print_exc(file=sys.stderr)
            observer.say(f"Failed: {explain(error)}")


def _dry_run(values: dict[str, Any], folder: Path, label: list[str]) -> None:
    # Hydra has made the folder already.
    with contextlib.suppress(OSError):
        folder.rmdir()
    with TerminalObserver() as observer, collected_warnings([], observer):
        terminal.show_estimate(estimate(values, observer), " ".join(without_passwords(label)))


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


def _as_typed(override: str) -> str:
    """Without the signs and quotes that were added for Hydra."""
    key, equals, value = override.removeprefix("++").partition("=")
    return key + equals + (value if " " in value or "\\" in value else value.replace("'", ""))
