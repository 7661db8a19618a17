"""The peak memory of reading tables of several shapes, beside what cbsel allows for.

python benchmarks/reading.py
"""

import resource
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from cbsel.core.memory import BYTES_PER_OBJECT, bytes_to_read
from cbsel.datasets.loading import load_dataset
from cbsel.datasets.options import DatasetOptions

TABLES = (
    ("decimals", 500_000, 50, ".csv"),
    ("0/1", 500_000, 100, ".csv"),
    ("0/1", 10_000, 5_000, ".csv"),
    ("decimals", 500, 20_000, ".csv"),
    ("0/1", 100, 50_000, ".csv"),
    ("decimals", 40_000, 25, ".xlsx"),
)


def write(path: Path, kind: str, rows: int, columns: int) -> None:
    rng, shape = np.random.default_rng(0), (rows, columns)
    values = rng.integers(0, 2, shape, np.int8) if kind == "0/1" else rng.normal(size=shape).round(4)
    names = [f"x{place}" for place in range(columns)]
    if path.suffix == ".xlsx":
        pd.DataFrame(values, columns=names).to_excel(path, index=False)
    else:
        np.savetxt(path, values, "%d" if kind == "0/1" else "%.4f", ",", header=",".join(names), comments="")


def read(path: Path) -> tuple[int, float]:
    """The peak bytes above those of the imports, and the processor seconds. Linux counts in kilobytes."""
    before, started = psutil.Process().memory_info().rss, time.process_time()
    with warnings.catch_warnings(action="ignore"):
        load_dataset(DatasetOptions(path=str(path), target="x0"))
    return 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before, time.process_time() - started


if __name__ == "__main__":
    fresh = ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1)
    with fresh, tempfile.TemporaryDirectory() as scratch:
        for kind, rows, columns, suffix in TABLES:
            path = Path(scratch, "table").with_suffix(suffix)
            fresh.submit(write, path, kind, rows, columns).result()
            (peak, seconds), size = fresh.submit(read, path).result(), path.stat().st_size
            allowed = (
                bytes_to_read(size, rows, columns) if suffix == ".csv" else BYTES_PER_OBJECT * rows * columns
            )
            print(
                f"{rows:,} × {columns:,} {kind}{suffix}: file {size / 1e6:.0f} MB, peak {peak / 1e6:.0f} MB, "
                f"allowed {allowed / 1e6:.0f} MB, {seconds:.0f} s",
                flush=True,
            )
