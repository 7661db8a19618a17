"""Time and memory as tables grow, and the cost of reading a large file.

python benchmarks/scale.py [reading growth categories classes large]
"""

import json
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
from pyarrow import csv

from cbsel.datasets.loading import load_dataset
from cbsel.datasets.options import DatasetOptions

EFFECTS = [1.5, 1.2, 1.0, 0.8, 0.8]
SELECTORS = ("boruta", "relevance", "smallest", "null_importance", "permutation", "iv")


def generate(rows: int, columns: int, effects: list[float] = EFFECTS) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(rows, columns)).round(4)).add_prefix("x")
    logit = frame.iloc[:, : len(effects)] @ effects
    return frame.assign(y=(logit + rng.logistic(size=rows) > 0).astype(int))


def measure(folder: str, *words: str) -> tuple[float, float, dict]:
    """Seconds of fitting, the peak GB of the command with its helpers, and its result."""
    shared = ["dataset.path=t.parquet", "dataset.target=y", "compute.cache_dir=null"]
    shared += [] if "evaluation=holdout" in words else ["evaluation=none"]
    command = [sys.executable, "-m", "cbsel", *shared, "hydra.run.dir=out", *words]
    process, peak = psutil.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL), 0
    while process.poll() is None:
        try:
            peak = max(peak, sum(member.memory_info().rss for member in [process, *process.children()]))
        except psutil.NoSuchProcess:
            continue
        time.sleep(0.1)
    result = json.loads(Path(folder, "out", "result.json").read_bytes())
    return result["provenance"]["timings"]["fitting"], peak / 1e9, result


def reading(folder: str) -> None:
    long = generate(1_000_000, 49)
    for name in long.columns[-11:-1]:
        long[name] = pd.cut(long[name], 12, labels=[f"level {k}" for k in range(12)]).astype(str)
    for frame in (generate(200, 10_000), long):
        read_beside_pandas(frame, Path(folder, "t.csv"))


def read_beside_pandas(frame: pd.DataFrame, path: Path) -> None:
    csv.write_csv(pa.Table.from_pandas(frame), path)
    readers = {
        "pandas.read_csv": pd.read_csv,
        "cbsel": lambda path: load_dataset(DatasetOptions("file", path=str(path), target="y")),
    }
    seconds = defaultdict(list)
    for name, read in [*readers.items()] * 5:
        started = time.perf_counter()
        read(path)
        seconds[name].append(time.perf_counter() - started)
    for name, times in seconds.items():
        print(f"{frame.shape}, pandas {pd.__version__}, {name}: {np.median(times):.1f} s", flush=True)


def growth(folder: str) -> None:
    for rows, columns in ((5000, 50), (50_000, 50), (5000, 500)):
        generate(rows, columns).to_parquet(Path(folder, "t.parquet"))
        costs = [measure(folder, f"selector={name}") for name in SELECTORS]
        cells = [
            f"{result['provenance']['timings']['total']:.1f} s, {peak:.2f} GB" for _, peak, result in costs
        ]
        print(f"| {rows:,} × {columns} | {' | '.join(cells)} |", flush=True)


def with_classes(count: int) -> pd.DataFrame:
    """1,500 rows of six numbers and four categories, half of which matter."""
    rng, rows = np.random.default_rng(0), 1500
    y = rng.integers(count, size=rows)
    frame = pd.DataFrame(rng.normal(size=(rows, 6))).add_prefix("x")
    frame.iloc[:, :3] += rng.normal(size=(count, 3))[y]
    for number, share in enumerate((0.4, 0.4, 0, 0)):
        own, stray = rng.integers(12, size=count)[y], rng.integers(12, size=rows)
        frame[f"c{number}"] = [f"level {k}" for k in np.where(rng.random(rows) < share, own, stray)]
    return frame.assign(y=[f"class {k}" for k in y])


def categories(folder: str) -> None:
    """Whole commands. Half of the list is kept, so that the other half looks for its stand-ins."""
    for columns in (100, 1000):
        frame = generate(2000, columns)
        levels = {name: pd.qcut(frame[name], 5, labels=list("abcde")) for name in frame.columns[:-1]}
        frame.assign(**levels).to_parquet(Path(folder, "t.parquet"))
        half = ["selector=fixed", "selector.features=[*0,*2,*4,*6,*8]"]
        costs = [measure(folder, *words) for words in (half, *([f"selector={name}"] for name in SELECTORS))]
        cells = [
            f"{result['provenance']['timings']['total']:.1f} s, {peak:.2f} GB" for _, peak, result in costs
        ]
        print(f"| 2,000 × {columns:,} categories | {' | '.join(cells)} |", flush=True)


def classes(folder: str) -> None:
    for count in (15, 150):
        with_classes(count).to_parquet(Path(folder, "t.parquet"))
        for selector in ("boruta", "relevance"):
            seconds, peak, result = measure(folder, f"selector={selector}", "evaluation=holdout")
            found = f"{result['fits']}, {result['selected_features']}"
            print(f"{count} classes, {selector}: {seconds:.1f} s, {peak:.2f} GB, {found}", flush=True)


def large(folder: str) -> None:
    # Boruta takes minutes on the wide table.
    # The last three effects of the tall table show what drawing 100,000 rows per fit can miss.
    for rows, columns, effects in ((1_000_000, 50, [*EFFECTS, 0.1, 0.05, 0.02]), (500, 20_000, EFFECTS)):
        generate(rows, columns, effects).to_parquet(Path(folder, "t.parquet"))
        for selector in ("relevance", "boruta") if rows > columns else ("relevance",):
            seconds, peak, result = measure(folder, f"selector={selector}")
            size = f"{rows:,} × {columns:,} ({8 * rows * columns / 1e9:.2f} GB)"
            print(
                f"{size}, {selector}: {seconds:.0f} s, peak {peak:.2f} GB, {result['selected_features']}",
                flush=True,
            )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (reading, growth, categories, classes, large)}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](scratch)
