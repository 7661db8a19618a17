"""The end of a sweep: the leaderboard and the exit status, both from the jobs' folders."""

from datetime import datetime
from pathlib import Path
from typing import Any, ClassVar

from hydra.experimental.callback import Callback
from omegaconf import DictConfig

from cbsel.cli import terminal
from cbsel.cli.main import DONE, FAILED
from cbsel.records.folder import RESULT, find_runs
from cbsel.report.leaderboard import leaderboard, write_leaderboard


class SweepFolder(Callback):
    """Notes where a sweep writes, which Hydra tells only its callbacks."""

    path: ClassVar[str | None] = None

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        SweepFolder.path = config.hydra.sweep.dir


def finish(folder: Path, started: float) -> int:
    # Hydra's record of the sweep would hold any password in tune.storage, and each job has its own config.
    (folder / "multirun.yaml").unlink(missing_ok=True)
    found = find_runs(folder) if any(folder.rglob(RESULT)) else []
    # A folder that is used again may hold jobs of an earlier, larger sweep.
    runs = [
        r
        for r in found
        if datetime.fromisoformat(r.result["provenance"]["started"]).timestamp() >= started - 1
    ]
    if not runs:
        return DONE
    board = leaderboard(runs)
    write_leaderboard(folder, board, runs)
    terminal.show_leaderboard(board, folder)
    return DONE if all(run.has_selection for run in runs) else FAILED
