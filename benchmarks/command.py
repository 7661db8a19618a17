"""Whole commands with a cold cache, beside an earlier commit's. Run nothing else beside it.

python benchmarks/command.py DATA_FOLDER [default boruta holdout wide classes text start]
"""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from league_tables import LEAST_RESERVE, WORKING_ROWS, entries
from public_tables import SOURCES
from scale import with_classes
from scipy.stats import gmean

ROOT = Path(__file__).resolve().parents[1]
BASELINE = "7b6a526"
TABLES = ("adult", "bank-full", "ames", "madelon", "polish", "coil2000", "dna_splice", "grants")


def command(source: Path, words: list[str]) -> tuple[float, dict]:
    """The seconds and the result of one command in an empty folder."""
    with tempfile.TemporaryDirectory() as scratch:
        started = time.perf_counter()
        subprocess.run(
            [sys.executable, "-m", "cbsel", *words, "hydra.run.dir=out"],
            cwd=scratch,
            env=os.environ | {"PYTHONPATH": str(source)},
            capture_output=True,
            check=True,
        )
        return time.perf_counter() - started, json.loads(Path(scratch, "out", "result.json").read_bytes())


def said(seconds: float, result: dict) -> str:
    evaluation = result["evaluation"]
    outcome = f"{evaluation['verdict']['outcome']} by {evaluation['method']}"
    return f"{seconds:.1f} s, {len(result['selected_features'])} kept, all {evaluation['test']['all']:.4g}, {outcome}"


@contextlib.contextmanager
def earlier_checkout() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as baseline:
        archive = subprocess.run(["git", "archive", BASELINE], cwd=ROOT, capture_output=True, check=True)
        subprocess.run(["tar", "-x", "-C", baseline], input=archive.stdout, check=True)
        subprocess.run([sys.executable, "-m", "compileall", "-q", baseline, ROOT / "cbsel"], check=True)
        yield Path(baseline)


def race(cases: Mapping[str, list[str]]) -> None:
    seconds = []
    with earlier_checkout() as baseline:
        for name, words in cases.items():
            then, now = command(baseline, words), command(ROOT, words)
            seconds.append((then[0], now[0]))
            print(
                f"| {name} | {said(*then)} | {said(*now)} | {then[0] / now[0]:.2f} times as fast |",
                flush=True,
            )
    before, after = np.array(seconds).T
    print(f"Geometric mean {gmean(before / after):.2f}, totals {before.sum():.0f} s and {after.sum():.0f} s")


def holdout(folder: Path) -> None:
    race(
        {name: [*SOURCES[name].overrides(folder), "selector=boruta", "evaluation=holdout"] for name in TABLES}
    )


def on_the_league(folder: Path, *words: str, step: int = 1) -> None:
    """The working rows of the tables that leave a reserve, and of scene, which is the widest."""
    tables = [
        table
        for table in entries(folder.absolute() / "league")
        if table.rows >= WORKING_ROWS + LEAST_RESERVE or table.name == "scene"
    ]
    with tempfile.TemporaryDirectory() as scratch:
        cases = {}
        for table in tables[::step]:
            table.cut(0).working.to_parquet(path := Path(scratch, f"{table.name}.parquet"))
            cases[table.name] = [f"dataset.path={path}", f"dataset.target={table.target}", *words]
        race(cases)


def default(folder: Path) -> None:
    on_the_league(folder)


def boruta(folder: Path) -> None:
    """On every third table."""
    on_the_league(folder, "selector=boruta", step=3)


def wide(folder: Path) -> None:
    cases = {"colon": "evaluation=nested", "arcene": "evaluation=holdout"}
    race({name: [*SOURCES[name].overrides(folder), "selector=relevance", cases[name]] for name in cases})


def classes(folder: Path) -> None:
    for words in saved(with_classes(50)):
        race({"50 classes": [*words, "selector=smallest", "evaluation=holdout"]})


def text(folder: Path) -> None:
    """100,000 rows of ten numbers and a text of 40 words, with that text and without it."""
    rng, rows = np.random.default_rng(0), 100_000
    words = rng.zipf(1.2, (rows, 40)) % 20_000
    frame = pd.DataFrame(rng.normal(size=(rows, 10))).add_prefix("x")
    frame["y"] = (
        frame["x0"] + frame["x1"] + rng.normal(size=20_000)[words].sum(axis=1) / 6 + rng.normal(size=rows)
    )
    frame["note"] = [" ".join(f"w{word}" for word in row) for row in words.tolist()]
    for own in saved(frame):
        for key in ("dataset.drop=note", "dataset.text=note"):
            print(key, said(*command(ROOT, [*own, key])), flush=True)


def start(folder: Path) -> None:
    """The same job on 120 rows: the least seconds in ten tries to its first line, and to its end."""
    job = ["dataset.path=tiny.csv", "dataset.target=default", "selector=relevance", "evaluation=holdout"]
    with earlier_checkout() as baseline, tempfile.TemporaryDirectory() as scratch:
        pd.read_csv(ROOT / "docs" / "loans.csv", nrows=120).to_csv(Path(scratch, "tiny.csv"), index=False)

        def times(source: Path) -> tuple[float, float]:
            started = time.perf_counter()
            with subprocess.Popen(
                [sys.executable, "-m", "cbsel", *job, "compute.cache_dir=null"],
                cwd=scratch,
                env=os.environ | {"PYTHONPATH": str(source)},
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
            ) as process:
                lines = [time.perf_counter() - started for _ in process.stdout or ()]
            return lines[0], time.perf_counter() - started

        then, now = np.min([[times(baseline), times(ROOT)] for _ in range(10)], axis=0)
    for place, moment in enumerate(("first line", "end")):
        print(f"To the {moment}: {now[place]:.2f} s against {then[place]:.2f} s")


def saved(frame: pd.DataFrame) -> Iterator[list[str]]:
    with tempfile.TemporaryDirectory() as folder:
        frame.to_parquet(Path(folder, "table.parquet"))
        yield [f"dataset.path={folder}/table.parquet", "dataset.target=y"]


if __name__ == "__main__":
    parts = {part.__name__: part for part in (default, boruta, holdout, wide, classes, text, start)}
    data, *names = sys.argv[1:]
    for name in names or parts:
        parts[name](Path(data))
