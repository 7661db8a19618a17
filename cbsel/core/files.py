"""Writing a file so that a reader sees all of it or none, and never over an input."""

import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from cbsel.core.errors import InputError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a temporary path, which takes the place and the mode of `path` if the block succeeds."""
    path = Path(os.path.realpath(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    replaces = path.exists()
    try:
        if replaces:
            # The old file may be private, so the new one is until it is whole.
            partial.touch(0o600)
        yield partial
        if replaces:
            shutil.copymode(path, partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes | str) -> None:
    with replacing(path) as partial:
        partial.write_bytes(
            content.encode(errors="backslashreplace") if isinstance(content, str) else content
        )


def refuse_inputs(outputs: Iterable[Path], inputs: Iterable[Path], remedy: str) -> None:
    """Refuse an output that is an input by any name, or that lies in an input that is a folder of parts."""
    sources = [source for source in inputs if source.exists()]
    for output in outputs:
        real = Path(os.path.realpath(output))
        for source in sources:
            if real.exists() and real.samefile(source):
                raise InputError(f"{output} is an input, which is never overwritten. {remedy}")
            if source.resolve() in real.parents:
                raise InputError(f"{output} is inside the input {source}, which is never changed. {remedy}")
