"""Stores a run, a check, a sweep and a study with today's code, in a folder named after the commit."""

import contextlib
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
TABLE = "dataset.path=table.csv dataset.target=y compute.n_jobs=1 compute.cache_dir=null"
SMALL = f"{TABLE} catboost.iterations=10 scorer.iterations=10"
STUDY = f"{SMALL} selector=boruta_vif selector.vif.model=linear selector.boruta.max_iter=10 tune=tpe"
COMMANDS = [
    f"{TABLE} dataset.test_path=later.csv dataset.blocks={{labels:[kind,colour]}} dataset.costs={{strong:5.0}}"
    " selector=chain selector.steps=[boruta,smallest] selector.boruta.max_iter=12 catboost.iterations=15"
    " tune=tpe tune.n_trials=3 analysis=[worth] hydra.run.dir=run",
    "check run later.csv -o check",
    f"-m {SMALL} selector=relevance,boruta evaluation=holdout hydra.sweep.dir=sweep",
    f"{STUDY} tune.n_trials=2 tune.storage=sqlite:///s.db evaluation.method=none evaluation.folds=2",
]


def store(target):
    with tempfile.TemporaryDirectory() as scratch:
        for name in ("table.csv", "later.csv"):
            shutil.copy(HERE / "4076d84" / name, scratch)
        for command in COMMANDS:
            subprocess.run([sys.executable, "-m", "cbsel", *command.split()], cwd=scratch, check=True)
        with contextlib.closing(sqlite3.connect(Path(scratch, "s.db"))) as database:
            Path(scratch, "studies.sql").write_text("\n".join(database.iterdump()), encoding="utf-8")
        shutil.copytree(scratch, target, ignore=shutil.ignore_patterns("runs", "s.db*", ".*"))
    # The folder that the commands ran in is gone, as it is for a colleague.
    for path in target.rglob("*"):
        if path.is_file() and scratch.encode() in path.read_bytes():
            path.write_bytes(path.read_bytes().replace(scratch.encode(), b"/project"))


if __name__ == "__main__":
    store(HERE / subprocess.check_output(["git", "rev-parse", "--short=7", "HEAD"], text=True).strip())
