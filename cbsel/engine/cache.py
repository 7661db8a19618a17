"""Finished fits, remembered by content: on disk where a folder is given, otherwise in memory."""

import contextlib
import io
import os
from pathlib import Path

import numpy as np

from cbsel.core.files import write_atomically
from cbsel.core.findings import warn
from cbsel.engine.fit import Answer

DEFAULT_FOLDER = "runs/.cache"

# Only files named as the cache names them are ever counted or deleted.
_ENTRIES = "[0-9a-f]" * 2 + "/" + "[0-9a-f]" * 32 + ".npz"


class Cache:
    def __init__(self, folder: str | Path | None = None) -> None:
        self.folder = None if folder is None else Path(folder).expanduser().absolute()
        self._unsaved: dict[str, Answer] = {}
        self._write_error: OSError | None = None

    def get(self, key: str) -> Answer | None:
        if key in self._unsaved or self.folder is None:
            return self._unsaved.get(key)
        path = _entry(self.folder, key)
        try:
            with np.load(io.BytesIO(path.read_bytes())) as arrays:
                answer = dict(arrays)
            # The zip's checksums cover the arrays but not their names, so the entry lists those.
            if answer.pop("contents").tolist() != [key, *sorted(answer)]:
                return None
        except Exception:  # Damage surfaces as many types of error, and each is a miss.
            return None
        with contextlib.suppress(OSError):
            os.utime(path)
        return answer

    def put(self, key: str, answer: Answer) -> None:
        """Safe to call from the thread that ran the fit."""
        self._unsaved[key] = answer
        if self.folder is None:
            return
        buffer = io.BytesIO()
        np.savez(buffer, contents=np.array([key, *sorted(answer)]), **answer)  # type: ignore[arg-type]
        try:
            write_atomically(_entry(self.folder, key), buffer.getvalue())
            self._unsaved.pop(key, None)
        except OSError as error:
            self._write_error = error

    def flush(self) -> None:
        """Try again to store what the disk refused, and warn if it still does."""
        if self._write_error is None:
            return
        self._write_error = None
        for key, answer in list(self._unsaved.items()):
            self.put(key, answer)
            if self._write_error is not None:
                warn(
                    "compute",
                    f"The cache in {self.folder} cannot be written ({self._write_error.strerror}).",
                    "Fits are held in memory until it can: free some space, or set compute.cache_dir.",
                )
                return

    def usage(self) -> tuple[int, int]:
        """The number of stored fits, and their bytes."""
        sizes = [size for _, size, _ in self._stored()]
        return len(sizes), sum(sizes)

    def shrink_to(self, limit: float) -> None:
        """Delete the least recently used fits until at most `limit` bytes remain."""
        kept = 0
        for _, size, path in sorted(self._stored(), reverse=True):
            kept += size
            if kept > limit:
                with contextlib.suppress(OSError):
                    path.unlink()

    def _stored(self) -> list[tuple[float, int, Path]]:
        found = []
        for path in self.folder.glob(_ENTRIES) if self.folder else ():
            # Another run may be shrinking the same cache.
            with contextlib.suppress(OSError):
                status = path.stat()
                found.append((status.st_mtime, status.st_size, path))
        return found


def _entry(folder: Path, key: str) -> Path:
    return folder / key[:2] / f"{key}.npz"
