"""Whole selections with defaults and no cache, ours and each peer's in turn. Run nothing else beside it.

python benchmarks/speed.py DATA_FOLDER [boruta relevance vif null_importance overhead]
"""

import contextlib
import cProfile
import io
import json
import pstats
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import joblib
import numpy as np
import peers
import psutil
from public_tables import load
from tables import WIDE, Problem

from cbsel import BorutaCatBoost, CatBoostVIF, NullImportance, RelevanceTest
from cbsel.cli.main import run_command

CORES = joblib.cpu_count()
BORUTA_TABLES = ("planted", "bank", "adult", "ames", "madelon")
T = TypeVar("T")


def timed(work: Callable[..., T], *arguments: object) -> tuple[float, T]:
    started = time.perf_counter()
    outcome = work(*arguments)
    return time.perf_counter() - started, outcome


def describe(selected: set[str], problem: Problem) -> str:
    if not problem.relevant:
        return f"{len(selected)} kept"
    return f"{len(selected & problem.relevant)} true, {len(selected - problem.relevant)} false"


def race(label: str, problem: Problem, ours: Callable[[int], set[str]], rivals: dict[str, Callable]) -> None:
    """Our time depends on the seed, so it is the median of three."""
    seconds, selected = sorted((timed(ours, seed) for seed in (42, 43, 44)), key=lambda run: run[0])[1]
    for name, rival in rivals.items():
        their_seconds, theirs = timed(rival, problem.X, problem.y, problem.task, CORES)
        cells = [label, f"{seconds:.1f} s, {describe(selected, problem)}", name]
        cells += [f"{their_seconds:.0f} s, {describe(theirs, problem)}", f"{their_seconds / seconds:.1f}×"]
        print(f"| {' | '.join(cells)} |", flush=True)


def selection(kind: type, problem: Problem) -> Callable[[int], set[str]]:
    return lambda seed: set(
        kind(task_type=problem.task, random_state=seed).fit(problem.X, problem.y).get_feature_names_out()
    )


def boruta(folder: Path) -> None:
    rivals = {"catboost-utility": peers.catboost_utility, "BorutaPy": peers.boruta_py}
    for name in BORUTA_TABLES:
        problem = load(name, folder)
        race(f"Boruta, {name}", problem, selection(BorutaCatBoost, problem), rivals)


def relevance(folder: Path) -> None:
    for name in WIDE:
        problem = load(name, folder)
        race(f"Relevance, {name}", problem, selection(RelevanceTest, problem), {"IPSS": peers.ipss})


def null_importance(folder: Path) -> None:
    problem = load("planted", folder)
    rivals = {"LightGBM recipe": peers.lightgbm_recipe}
    race("Null importance, planted", problem, selection(NullImportance, problem), rivals)


def vif(folder: Path) -> None:
    from catboost_utility.vif_catboost import CatBoostVIF as TheirVIF

    ames = load("ames", folder)
    numeric = Problem(ames.X.select_dtypes("number"), ames.y, set())

    def ours(seed: int) -> set[str]:
        return set(CatBoostVIF(n_jobs=CORES, random_state=seed).fit_eliminate(numeric.X).selected_features)

    rivals = {
        "catboost-utility": lambda X, *_: set(TheirVIF(n_jobs=CORES).fit_eliminate(X).selected_features)
    }
    race("VIF, numeric ames", numeric, ours, rivals)
    print(
        f"VIF on all {ames.X.shape[1]} ames features: {timed(CatBoostVIF(n_jobs=CORES).fit, ames.X)[0]:.0f} s"
    )


def overhead(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        words = [
            f"dataset.path={folder / 'adult.csv.gz'}",
            "dataset.target=income",
            f"hydra.run.dir={scratch}",
        ]

        def command(*arguments: str) -> float:
            full = [sys.executable, "-m", "cbsel", *arguments]
            return timed(lambda: subprocess.run(full, cwd=scratch, check=True, capture_output=True))[0]

        psutil.cpu_percent()
        cold = command(*words)
        busy = psutil.cpu_percent()
        cached, start_up = (min(command(*extra) for _ in range(3)) for extra in (words, ["--cfg", "job"]))
        fits = json.loads(Path(scratch, "result.json").read_bytes())["fits"]
        print(f"adult: cold {cold:.1f} s with the cores {busy:.0f}% busy; cached {cached:.1f} s ({fits})")
        print(f"start-up {start_up:.1f} s; --help {command('--help'):.2f} s")
        profile = cProfile.Profile()
        with contextlib.redirect_stdout(io.StringIO()):
            profile.runcall(run_command, [*words, "compute.n_jobs=1", "compute.cache_dir=null"])
    found = pstats.Stats(profile).get_stats_profile()
    inside = sum(entry.tottime for entry in found.func_profiles.values() if "catboost" in entry.file_name)
    shares = inside / found.total_tt, inside / (found.total_tt + start_up)
    print("Share of a one-core run inside CatBoost: {:.0%}, or {:.0%} with start-up".format(*shares))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    # Imports and helper processes are start-up, which the peers are not charged for either.
    BorutaCatBoost().fit(np.random.default_rng(0).random((5000, 50)), np.arange(5000) % 2)
    parts = {part.__name__: part for part in (null_importance, vif, overhead, relevance, boruta)}
    folder, *names = sys.argv[1:]
    for name in names or parts:
        parts[name](Path(folder).absolute())
