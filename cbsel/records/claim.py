"""The rule for every write into a run's or a sweep's folder.

One command holds the folder at a time. It replaces nothing: what cbsel left there earlier is moved aside,
and a stranger's file of one of our names, or an input among the earlier files, refuses the command.
"""

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from filelock import FileLock, Timeout

from cbsel.core.errors import InputError
from cbsel.core.files import refuse_inputs, write_atomically
from cbsel.records import ownership
from cbsel.records.folder import EARLIER, RESULT, new_run_name

LOCK = ".cbsel.lock"


class Claim:
    """A folder that this process alone may write. `claim` makes one."""

    def __init__(self, folder: Path, sweep: bool, say: Callable[[str], None]) -> None:
        self.folder, self._sweep, self._say = folder, sweep, say
        self.earlier = self._our_files()
        runs = [ownership.saved_run(path.parent) for path in self.earlier if path.name == RESULT]
        self.found_finished_run = any(run and run.has_selection for run in runs)
        self._aside = folder / EARLIER / new_run_name()
        self._made_room = False
        self.written: list[str] = []

    def write(self, name: str, content: str | bytes) -> None:
        self.make_room()
        # A file may have appeared since the folder was claimed.
        ownership.refuse_strangers([self.folder / name], ours=())
        write_atomically(self.folder / name, content)
        self.written.append(name)

    def make_room(self) -> None:
        """Move the earlier run aside. Only a caller that lets others write has to ask for this."""
        if self.earlier and not self._made_room:
            self._move([(path, self._place_aside(path)) for path in self.earlier])
            self._say(f"Moved the earlier run to {self._aside}{os.sep}")
        self._made_room = True

    def undo(self) -> None:
        """Remove what this command wrote, and put the earlier run back."""
        if not self._made_room:
            return
        written = self._our_files()
        ownership.refuse_strangers(self.earlier, ours=written)
        for path in written:
            path.unlink()
        self._remove_emptied(written)
        self._move([(self._place_aside(path), path) for path in reversed(self.earlier)])
        self._made_room = False
        self._say(f"Put the earlier run back in {self.folder}{os.sep}")

    def _our_files(self) -> list[Path]:
        jobs = [path for job in ownership.job_folders(self.folder) for path in ownership.run_files(job)]
        # Without jobs, a leaderboard is one that `compare` was asked for, and is not in a run's way.
        names = ownership.SWEEP_NAMES if jobs or self._sweep else ()
        boards = filter(ownership.looks_ours, (self.folder / name for name in names))
        return [*ownership.run_files(self.folder), *boards, *jobs]

    def _place_aside(self, path: Path) -> Path:
        return self._aside / path.relative_to(self.folder)

    def _move(self, moves: Sequence[tuple[Path, Path]]) -> None:
        """All of them or none."""
        try:
            for source, target in moves:
                target.parent.mkdir(parents=True, exist_ok=True)
                source.rename(target)
        except BaseException:
            for source, target in moves:
                if not os.path.lexists(source):
                    target.rename(source)
            raise
        self._remove_emptied(source for source, _ in moves)

    def _remove_emptied(self, files: Iterable[Path]) -> None:
        inside = {parent for path in files for parent in path.parents if self.folder in parent.parents}
        for folder in sorted(inside, reverse=True):
            with contextlib.suppress(OSError):
                folder.rmdir()


@contextlib.contextmanager
def claim(
    folder: Path, inputs: Sequence[Path], say: Callable[[str], None], *, sweep: bool = False
) -> Iterator[Claim]:
    """Hold `folder`, or raise `InputError` with it untouched. `say` is told where an earlier run went.

    An `InputError` in the block is a refusal too, so a finished run is then put back.
    """
    with _locked(folder):
        jobs = ownership.job_folders(folder)
        for job in jobs:
            # A cluster's jobs outlive the sweep that sent them.
            if (job / LOCK).exists():
                with _locked(job):
                    pass
        claimed = Claim(folder, sweep, say)
        if sweep:
            names = [folder / name for name in (RESULT, *ownership.SWEEP_NAMES)]
            names += [path for job in jobs for path in ownership.run_names(job)]
        else:
            names = ownership.run_names(folder)
        refuse_inputs([*names, *claimed.earlier], inputs, "Choose another folder for the results.")
        ownership.refuse_strangers(names, claimed.earlier)
        try:
            yield claimed
        except InputError:
            if claimed.found_finished_run:
                claimed.undo()
            raise


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """The system frees the lock of a process that dies, so a killed run blocks nothing."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(folder / LOCK).acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"Another cbsel command is writing to {folder}. Wait for it to end, or choose another folder."
        ) from None
    with held:
        try:
            yield
        finally:
            with contextlib.suppress(OSError):
                (folder / LOCK).unlink()
