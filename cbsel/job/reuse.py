"""A sweep's finished jobs, remembered whole. With every fit cached, a job would still read, test and profile."""

import hashlib
import json
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from cbsel.core.digests import digest
from cbsel.core.errors import InputError
from cbsel.core.findings import unheard
from cbsel.engine.cache import Cache
from cbsel.job.config.parsing import input_paths
from cbsel.job.job import Job
from cbsel.job.run import Run
from cbsel.records.claim import Claim
from cbsel.records.folder import REPORT, RESULT, plain, result_text
from cbsel.records.provenance import versions
from cbsel.report.run_page import with_provenance

_PACKAGE = Path(__file__).resolve().parents[1]


class RememberedJob:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._key, self._cache = _place_of(job)
        self._stored = (self._cache.get(self._key) if self._key else None) or {}

    @property
    def is_known(self) -> bool:
        return bool(self._stored)

    def restore(self, claimed: Claim) -> dict[str, Any]:
        """Writes the folder, and gives its result."""
        stored = self._stored
        names = json.loads(str(stored["names"]))
        files = {name: stored[f"file{place}"].tobytes() for place, name in enumerate(names)}
        earlier = json.loads(files[RESULT])
        fits = {role: {"run": 0, "cached": sum(counts.values())} for role, counts in earlier["fits"].items()}
        # The seconds stay those that the work took, as a sweep compares them.
        provenance = replace(self._job.provenance(), timings=earlier["provenance"]["timings"])
        result = earlier | {"fits": fits, "provenance": plain(asdict(provenance))}
        files[REPORT] = with_provenance(files[REPORT].decode(), earlier, result).encode()
        files[RESULT] = result_text(result).encode()
        for name, content in files.items():
            claimed.write(name, content)
        return result

    def remember(self, claimed: Claim, run: Run) -> None:
        if self._key and run.result["status"] == "complete":
            # In the order in which they were written.
            names = list(claimed.written)
            contents = [np.frombuffer((claimed.folder / name).read_bytes(), np.uint8) for name in names]
            files = {f"file{place}": content for place, content in enumerate(contents)}
            self._cache.put(self._key, files | {"names": np.array(json.dumps(names))})


def _place_of(job: Job) -> tuple[str | None, Cache]:
    """No key for a job whose result may change unseen, or that has more to do than to write its folder."""
    try:
        with unheard():
            config = job.configure()
        tables = [_file_digest(*_state_of(path)) for path in input_paths(config.values)]
    except (InputError, OSError):
        return None, Cache()
    has_a_plugin = any(not type(part).__module__.startswith("cbsel.") for part in config.selector.walk())
    if has_a_plugin or config.tune.storage or config.compute.cache_dir is None:
        return None, Cache()
    parts = [
        plain(config.values),
        tables,
        job.other_targets,
        job.removed_keys,
        str(Path.cwd()),
        versions(),
        _code(),
    ]
    return digest(json.dumps(parts)), Cache(config.compute.cache_dir)


def _state_of(path: Path) -> tuple[Path, int, int]:
    status = path.stat()
    return path, status.st_size, status.st_ctime_ns


@cache
def _file_digest(path: Path, size: int, changed: int) -> str:
    """The size and the time only tell when to read it again. A folder of parts raises `OSError`."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@cache
def _code() -> str:
    """A checkout changes while its version stands."""
    sources = sorted(path for path in _PACKAGE.rglob("*") if path.suffix in (".py", ".html", ".css", ".js"))
    return digest([hashlib.sha256(path.read_bytes()).hexdigest() for path in sources])
