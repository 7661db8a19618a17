"""How much memory this process may still take, and how much reading a table takes."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from cbsel.core.errors import InputError

# Upper bounds on what benchmarks/reading.py measures; docs/data.md states them.
COPIES_OF_TEXT = 3
BYTES_PER_CELL = 12
BYTES_PER_COLUMN = 15_000
# A cell of a workbook or of a transposed table is a Python object for a while.
BYTES_PER_OBJECT = 150

# psutil sees the host, not the container: these hold the limit under control groups 2 and 1.
_LIMIT_FILES = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_REMEDY = "Use a sample of its rows or a larger machine."


def free_bytes() -> int:
    limits = [path.read_text("ascii").strip() for path in map(Path, _LIMIT_FILES) if path.is_file()]
    used = psutil.Process().memory_info().rss
    return min([psutil.virtual_memory().available, *(int(text) - used for text in limits if text.isdigit())])


def bytes_to_read(unpacked: int, rows: int = 0, columns: int = 0) -> int:
    return COPIES_OF_TEXT * unpacked + (BYTES_PER_CELL * rows + BYTES_PER_COLUMN) * columns


def check_fits_in_memory(file: str, needed: int, held: int = 0) -> None:
    """`held` is the part of `needed` that is already taken."""
    free, process = free_bytes(), psutil.Process()
    if hasattr(psutil, "RLIMIT_AS") and (limit := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        free = min(free, limit - process.memory_info().vms)
    if needed > free + held:
        raise InputError(
            f"{file} needs about {needed / 1e9:.1f} GB of memory to read, and "
            f"{(free + held) / 1e9:.1f} GB is free. {_REMEDY}"
        )


@contextmanager
def refusing_when_memory_ends() -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise InputError(f"Memory ran out while reading the table. {_REMEDY}") from None
