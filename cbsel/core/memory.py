"""How much memory this process may still take."""

from pathlib import Path

import psutil

from cbsel.core.errors import InputError

# Reading holds the file, its cells and their numbers at once.
COPIES_WHILE_READING = 3

# psutil sees the host, not the container: these hold the limit under control groups 2 and 1.
_LIMIT_FILES = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def free_bytes() -> int:
    limits = [path.read_text("ascii").strip() for path in map(Path, _LIMIT_FILES) if path.is_file()]
    used = psutil.Process().memory_info().rss
    return min([psutil.virtual_memory().available, *(int(text) - used for text in limits if text.isdigit())])


def check_fits_in_memory(file: str, size: int) -> None:
    if size * COPIES_WHILE_READING > (free := free_bytes()):
        raise InputError(
            f"{file} needs over {size * COPIES_WHILE_READING / 1e9:.1f} GB of memory to read, and "
            f"{free / 1e9:.1f} GB is free. Use a sample of its rows or a larger machine."
        )
