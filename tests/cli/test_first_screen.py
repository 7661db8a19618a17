"""What a newcomer types at a prompt, and what the terminal and the report say first."""

import re
import shlex
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from support import QUICK, small_frame

from cbsel.report.reasons import shared_reasons

TABLE = "dataset.path=data.csv dataset.target=y"


@pytest.mark.parametrize(
    ("typed", "right"),
    [
        ("data.csv --target y", TABLE),
        ("data.csv y", TABLE),
        ("dataset=data.csv target=y", TABLE),
        ("dataset.path=data.csv dataset.taget=y", TABLE),
        ("--target=y data.csv -o out", "dataset.target=y dataset.path=data.csv hydra.run.dir=out"),
        ("run data.csv -t y --drop noise twin", f'{TABLE} "dataset.drop=[noise,twin]"'),
        (f"{TABLE} max_features=2 --n-jobs 1", f"{TABLE} selector.max_features=2 compute.n_jobs=1"),
        (f"-m {TABLE} --seed 1,2", f"-m {TABLE} seed=1,2"),
    ],
)
def test_a_command_in_another_spelling_gets_one_that_runs(cli, typed, right):
    small_frame().to_csv("data.csv", index=False)
    ran = cli(*shlex.split(typed))
    assert ran.status == 2 and ran.err.endswith(f" Write: cbsel {right}\n")
    assert cli(*shlex.split(right), "selector.cv_folds=2", "evaluation=none", *QUICK[:3]).status == 0


@pytest.mark.parametrize("typed", [f"{TABLE} loan", "--frobnicate 3", "prdict run"])
def test_no_command_is_offered_where_a_word_has_no_meaning(cli, typed):
    ran = cli(*typed.split())
    assert ran.status == 2 and "Write:" not in ran.err and len(ran.err.splitlines()) == 1


def test_a_verb_given_a_key_gets_its_flag(cli):
    ran = cli("check", "run", "new.csv", "--ignore", "id=1", "--max_psi", "0.2", "dataset.encoding=latin-1")
    assert ran.err.endswith("Write: cbsel check run new.csv --ignore id=1 --max-psi 0.2 --encoding latin-1\n")


def test_reasons_that_differ_in_their_figures_are_one_but_names_are_no_figures():
    reasons = {
        "a": "Ranked 1,200 (p = 0.5).",
        "b": "Ranked 9 (p = 1e-08).",
        "c": "An exact copy of x1.",
        "d": "An exact copy of x2.",
        "e": "An exact copy of sales 2020.",
        "f": "An exact copy of sales 2021.",
    }
    shared = shared_reasons(reasons.items(), [*reasons, "x1", "x2", "sales 2020", "sales 2021"])
    assert shared[0] == (["a", "b"], "Ranked 9 to 1,200 (p = 1e-08 to 0.5).")
    assert shared[1:] == [([name], reasons[name]) for name in "cdef"]


@pytest.mark.parametrize("selector", ["smallest", "relevance", "boruta", "iv"])
def test_the_answer_and_the_list_come_first_and_the_terminal_fits_a_screen(run, selector):
    noise = pd.DataFrame(np.random.default_rng(1).normal(size=(600, 60))).add_prefix("n")
    small_frame(600).join(noise).to_csv("data.csv", index=False)
    ran = run(f"selector={selector}")
    test, kept = ran.result["evaluation"]["test"], ran.result["selected_features"]
    answer = f"its roc_auc is {test['selected']:.4g} against {test['all']:.4g}."
    lines = ran.out.strip().splitlines()
    assert lines[0].count(answer) == 1 and sum(1 + len(line) // 120 for line in lines) < 40
    sentences = [re.sub(r"[\d.e-]+", "", line.partition(": ")[2]) for line in lines if line.startswith("  n")]
    assert len(set(sentences)) == len(sentences)

    page = (ran.folder / "report.html").read_text("utf-8").partition("<main")[2]
    top = page.partition("<figure")[0]
    assert answer in top and sorted(re.findall(r'class="feature" title="(\w+)"', top)) == sorted(kept)
    assert page.index("<figure") < page.index('id="scores"') < page.index('id="method"')


def test_the_picture_of_stand_ins_joins_a_twin_to_its_kept_column(run):
    page = (run("selector=fixed", "selector.features=[strong,kind]").folder / "report.html").read_text(
        "utf-8"
    )
    picture = page.partition('<div class="stand-ins">')[2].partition("</section>")[0]
    assert re.findall(r"<b>(\w+)</b>", picture) == ["strong"] and re.findall(
        r'<li title="(\w+)"', picture
    ) == ["twin"]


def test_the_default_command_loads_none_of_the_slow_libraries(tmp_path):
    small_frame(100).to_csv(tmp_path / "data.csv", index=False)
    code = (
        "import sys; from cbsel.cli.main import run_command; run_command(sys.argv[1:]); print(*sys.modules)"
    )
    command = [sys.executable, "-c", code, *TABLE.split(), *QUICK, "evaluation.folds=2", "--quiet"]
    loaded = set(subprocess.check_output(command, cwd=tmp_path, text=True).split())
    assert "catboost" in loaded and not loaded & {"sklearn", "scipy.stats", "scipy.optimize", "optuna"}
