"""The whole default command with a cold cache, beside an earlier commit's. Run nothing else beside it.

python benchmarks/command.py DATA_FOLDER [times smallest]
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

from public_tables import SOURCES
from scipy.stats import gmean

ROOT = Path(__file__).resolve().parents[1]
BASELINE = "4076d84"
TABLES = ("adult", "bank-full", "ames", "madelon", "polish", "coil2000", "dna_splice", "grants")


def command(source: Path, words: list[str]) -> tuple[float, str, dict]:
    """The seconds, the output and the result of one command in an empty folder."""
    with tempfile.TemporaryDirectory() as scratch:
        started = time.perf_counter()
        done = subprocess.run(
            [sys.executable, "-m", "cbsel", *words, "hydra.run.dir=out"],
            cwd=scratch,
            env=os.environ | {"PYTHONPATH": str(source)},
            capture_output=True,
            text=True,
            check=True,
        )
        seconds, result = time.perf_counter() - started, Path(scratch, "out", "result.json")
        return seconds, done.stdout, json.loads(result.read_bytes()) if result.exists() else {}


def predicted_seconds(words: list[str]) -> int:
    said = command(ROOT, [*words, "compute.dry_run=true"])[1]
    hours, minutes, seconds = map(int, re.findall(r"(\d+):(\d\d):(\d\d)", said)[0])
    return 3600 * hours + 60 * minutes + seconds


def kept(result: dict) -> str:
    evaluation = result["evaluation"]
    return f"{len(result['selected_features'])}, {evaluation['verdict']['outcome']} by {evaluation['method']}"


def times(folder: Path) -> None:
    print(f"| Table | {BASELINE} | Now | Ratio | Dry run | Kept then | Kept now |")
    ratios = []
    with tempfile.TemporaryDirectory() as baseline:
        archive = subprocess.run(["git", "archive", BASELINE], cwd=ROOT, capture_output=True, check=True)
        subprocess.run(["tar", "-x", "-C", baseline], input=archive.stdout, check=True)
        subprocess.run([sys.executable, "-m", "compileall", "-q", baseline, ROOT / "cbsel"], check=True)
        for name in TABLES:
            words = SOURCES[name].overrides(folder)
            (then, _, old), (now, _, new) = command(Path(baseline), words), command(ROOT, words)
            ratios.append(now / then)
            cells = [f"{then:.1f} s", f"{now:.1f} s", f"{now / then:.1f}×", f"{predicted_seconds(words)} s"]
            print(f"| {' | '.join([name, *cells, kept(old), kept(new)])} |", flush=True)
    print(f"Geometric mean {gmean(ratios):.2f}×, most {max(ratios):.2f}×")


def smallest(folder: Path) -> None:
    for name in TABLES[2:]:
        words = SOURCES[name].overrides(folder)
        default, own = (command(ROOT, words + extra)[0] for extra in ([], ["selector=smallest"]))
        print(
            f"{name}: smallest takes {own:.1f} s, {own / default:.2f} times the default command", flush=True
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = {part.__name__: part for part in (times, smallest)}
    data, *names = sys.argv[1:]
    for name in names or parts:
        parts[name](Path(data))
