"""Tables too long to hold: the time and memory of a sample, and what it finds.

python benchmarks/stores.py lake|long|rare [--earlier CHECKOUT]

`long` runs beside the release in the folder `--earlier`.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from pyarrow import parquet
from sklearn.metrics import log_loss

import cbsel
from cbsel.datasets.opening import open_table
from cbsel.datasets.options import DatasetOptions

EFFECTS = [1.5, 1.2, 1.0, 0.8, 0.8]
ROWS_PER_FILE = 500_000
CBSEL = (sys.executable, "-m", "cbsel")


@dataclass
class Cost:
    seconds: float
    # Summed over the command's processes.
    gigabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.0f} s, {self.gigabytes:.2f} GB"


def generate(rows: int, seed: int, columns: int = 40, intercept: float = 0) -> pd.DataFrame:
    values = np.random.default_rng(seed).standard_normal((columns, rows), dtype=np.float32)
    logit = intercept + np.array(EFFECTS) @ values[: len(EFFECTS)]
    luck = np.random.default_rng([seed, 1]).logistic(size=rows)
    return pd.DataFrame(values.T).add_prefix("x").assign(y=(logit + luck > 0).astype(np.int8))


def write_lake(rows: int, **design: float) -> None:
    for number in range(rows // ROWS_PER_FILE):
        folder = Path("lake", f"month={number % 12 + 1}")
        folder.mkdir(parents=True, exist_ok=True)
        generate(ROWS_PER_FILE, number, **design).to_parquet(
            folder / f"{number}.parquet", use_dictionary=False
        )


def cost_of(*words: str, checkout: Path | None = None) -> Cost:
    environment = os.environ | ({"PYTHONPATH": str(checkout)} if checkout else {})
    started, peak = time.perf_counter(), 0
    process = psutil.Popen([*CBSEL, *words, "--quiet"], env=environment)
    while process.poll() is None:
        try:
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        except psutil.NoSuchProcess:
            continue
        time.sleep(0.1)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, words)
    return Cost(time.perf_counter() - started, peak / 1e9)


def select(path: str, folder: str, *words: str, checkout: Path | None = None) -> tuple[Cost, cbsel.Run]:
    shared = (f"dataset.path={path}", "dataset.target=y", "compute.cache_dir=null", f"hydra.run.dir={folder}")
    cost = cost_of(*shared, *words, checkout=checkout)
    run = cbsel.load_run(folder)
    timings = {stage: round(seconds) for stage, seconds in run.result["provenance"]["timings"].items()}
    print(f"{folder}: {cost}, {run.verdict.outcome}, {run.selected_features}, {timings}", flush=True)
    return cost, run


def lake(_: argparse.Namespace) -> None:
    """30,000,000 x 40, beside a plain scan of the files and a run on the sample alone."""
    write_lake(30_000_000)
    started = time.perf_counter()
    for file in Path("lake").rglob("*.parquet"):
        parquet.read_table(file)
    scan = time.perf_counter() - started
    whole, _ = select("lake", "whole")
    open_table(DatasetOptions(path="lake", target="y")).raw.frame.to_parquet("sample.parquet", index=False)
    sample, _ = select("sample.parquet", "sample")
    print(f"scan: {scan:.0f} s; whole over scan and sample: {whole.seconds / (scan + sample.seconds):.2f}")
    print(f"predict: {cost_of('predict', 'whole', 'lake', '-o', 'scores.parquet')}")
    print(f"rows scored: {parquet.read_metadata('scores.parquet').num_rows:,}")


def long(options: argparse.Namespace) -> None:
    """2,000,000 x 40, which is held whole. Each saved model is tried on new rows."""
    generate(2_000_000, 0).to_parquet("t.parquet")
    new = generate(200_000, 1)
    for name, checkout in {"now": None, "earlier": options.earlier}.items():
        _, run = select("t.parquet", name, "selector=relevance", "evaluation=holdout", checkout=checkout)
        print(f"{name}: log loss {log_loss(new['y'], run.predict(new)['prediction']):.5f}")


def rare(_: argparse.Namespace) -> None:
    """10,000,000 rows with about 0.1% positives: a sample of a tenth, beside the whole table."""
    design = {"columns": 12, "intercept": -9.75}
    write_lake(10_000_000, **design)
    for name, rows in {"tenth": "1000000", "whole": "null"}.items():
        select(
            "lake", f"relevance-{name}", f"dataset.max_rows={rows}", "selector=relevance", "evaluation=none"
        )
    _, run = select("lake", "default", "dataset.max_rows=1000000")
    mean = run.predict(generate(2_000_000, 1000, **design))["prediction"].mean()
    print(f"mean prediction {mean:.4%}, true rate {pd.read_parquet('lake', columns=['y'])['y'].mean():.4%}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (lake, long, rare)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--earlier", type=lambda text: Path(text).resolve())
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        parts[arguments.part](arguments)
