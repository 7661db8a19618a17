"""Stores runs, a check, a sweep, a study and the manual's examples, in a folder named after the commit.

It stores whichever cbsel Python finds. For an earlier release, put that on PYTHONPATH and give its commit.
"""

import contextlib
import json
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import cbsel

HERE = Path(__file__).parent
ALONE = "compute.n_jobs=1 compute.cache_dir=null"
TABLE = f"dataset.path=table.csv dataset.target=y {ALONE}"
SMALL = f"{TABLE} catboost.iterations=10 scorer.iterations=10"
STUDY = f"{SMALL} selector=boruta_vif selector.vif.model=linear selector.boruta.max_iter=10 tune=tpe"
PATIENTS = f"dataset.path=patients.csv {ALONE} selector=relevance evaluation=holdout"
COMMANDS = [
    f"{TABLE} dataset.test_path=later.csv dataset.blocks={{labels:[kind,colour]}} dataset.costs={{strong:5.0}}"
    " selector=chain selector.steps=[boruta,smallest] selector.boruta.max_iter=12 catboost.iterations=15"
    " tune=tpe tune.n_trials=3 analysis=[worth] hydra.run.dir=run",
    "check run later.csv -o check",
    f"-m {SMALL} selector=relevance,boruta evaluation=holdout hydra.sweep.dir=sweep",
    f"{STUDY} tune.n_trials=2 tune.storage=sqlite:///s.db evaluation.method=none evaluation.folds=2",
    f"{PATIENTS} dataset.target=days dataset.event=died dataset.text=[note] dataset.covariates=[age,site]"
    " dataset.drop=[visits,years] scorer=linear hydra.run.dir=survival",
    "predict survival new_patients.csv -o survival.csv",
    f"{PATIENTS} dataset.target=visits dataset.objective=poisson dataset.exposure=years"
    " dataset.drop=[days,died,note,admitted] scorer.iterations=10 scorer.depth=3 hydra.run.dir=exposure",
    "predict exposure new_patients.csv -o exposure.csv",
    f"dataset.path=later.csv dataset.target=y {ALONE} selector.current=run hydra.run.dir=renewed",
]


def patients(rows, seed):
    """The dose, the weekend and a word raise the risk, so the list holds a number, a part of a date and a text."""
    rng = np.random.default_rng(seed)
    admitted = pd.Timestamp("2021-01-04") + pd.to_timedelta(rng.integers(0, 350, rows), "D")
    dose, noise, age = rng.normal(size=(3, rows)).round(2)
    site, state = rng.choice(["north", "south", "west"], rows), rng.choice(["frail", "stable"], rows)
    risk = (
        0.8 * dose
        + 0.5 * age
        + (site == "north")
        + 1.5 * (admitted.day_of_week > 4)
        + 1.5 * (state == "frail")
    )
    event, leaving = rng.exponential(1000 * np.exp(-risk)), rng.exponential(800, rows)
    years = rng.uniform(0.2, 3, rows).round(2)
    words = rng.choice(["seen", "today", "again", "ward", "night", "alone"], (2, rows))
    return pd.DataFrame(
        {
            "admitted": admitted.strftime("%d/%m/%Y"),
            "note": list(map(" ".join, zip(state, *words, strict=True))),
            "dose": dose,
            "noise": noise,
            "age": (60 + 10 * age).round(),
            "site": site,
            "days": np.minimum(event, leaving).round(1),
            "died": (event < leaving).astype(int),
            "years": years,
            "visits": rng.poisson(years * np.exp(0.6 * dose + (site == "north"))),
        }
    )


def manual(root):
    """The blocks that run, by page. The plugin's stand apart, as they need its entry point and its command."""
    found = {}
    for page in [root / "README.md", root / "CHANGELOG.md", *sorted(root.glob("docs/*.md"))]:
        text, _, plugin = page.read_text("utf-8").partition("\n## Plugins")
        found[page.name] = re.findall(r"```(bash|python|yaml)\n(.*?)```", text, re.DOTALL)
        if plugin:
            found["plugin"] = re.findall(r"```(\w+)\n(.*?)```", plugin, re.DOTALL)
    return {name: list(map(list, blocks)) for name, blocks in found.items() if blocks}


def store(target):
    with tempfile.TemporaryDirectory() as scratch:
        for name in ("table.csv", "later.csv"):
            shutil.copy(HERE / "4076d84" / name, scratch)
        patients(300, seed=0).to_csv(Path(scratch, "patients.csv"), index=False)
        patients(40, seed=1).to_csv(Path(scratch, "new_patients.csv"), index=False)
        for command in COMMANDS:
            subprocess.run([sys.executable, "-m", "cbsel", *command.split()], cwd=scratch, check=True)
        with contextlib.closing(sqlite3.connect(Path(scratch, "s.db"))) as database:
            Path(scratch, "studies.sql").write_text("\n".join(database.iterdump()), encoding="utf-8")
        shutil.copytree(scratch, target, ignore=shutil.ignore_patterns("runs", "s.db*", ".*"))
    # The folder that the commands ran in is gone, as it is for a colleague.
    for path in target.rglob("*"):
        if path.is_file() and scratch.encode() in path.read_bytes():
            path.write_bytes(path.read_bytes().replace(scratch.encode(), b"/project"))
    examples = json.dumps(manual(Path(cbsel.__file__).parents[1]), indent=1)
    (target / "manual.json").write_text(f"{examples}\n", encoding="utf-8")


if __name__ == "__main__":
    head = ["git", "rev-parse", "--short=7", "HEAD"]
    store(HERE / (sys.argv[1] if sys.argv[1:] else subprocess.check_output(head, text=True).strip()))
