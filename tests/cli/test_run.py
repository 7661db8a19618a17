import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml
from catboost.utils import get_gpu_device_count
from support import CBSEL, NO_AUDIT, QUICK, ROOT, small_frame

from cbsel.datasets import demo
from cbsel.job.config.parsing import parse_config

PRESETS = sorted(f"{path.parent.name}={path.stem}" for path in (ROOT / "conf").glob("*/*.yaml"))


def test_the_demo_finds_what_was_planted_and_fills_the_run_folder(cli):
    ran = cli("dataset=demo", "selector=boruta_vif")
    result, features = ran.result, ran.csv("features.csv")
    assert ran.status == 0 and (result["format_version"], result["status"]) == (2, "complete")
    assert {demo.REDUNDANT.get(name, name) for name in result["selected_features"]} == set(demo.RELEVANT)
    assert len(result["selected_features"]) == len(demo.RELEVANT)
    assert result["excluded_features"] == ["application_id"]
    assert list(features)[:4] == ["feature", "status", "reason", "kind"]
    assert features["reason"].notna().all()
    for status, names in features.groupby("status")["feature"]:
        assert result[f"{status}_features"] == names.tolist()
    test = result["evaluation"]["test"]
    assert test["interval"][0] < test["difference"] == test["selected"] - test["all"] < test["interval"][1]
    assert (result["dataset"]["rows"], result["tuning"]) == (8000, None)
    assert yaml.safe_load((ran.folder / "config.yaml").read_bytes())["selector"]["vif"]["threshold"] == 5
    assert all(words in ran.out for words in ("Kept (7)", "Dropped", "Holdout", "report.html"))


@pytest.mark.parametrize("selector", ["boruta", "null_importance", "vif"])
@pytest.mark.parametrize(
    ("target", "task", "metric"), [("kind", "multiclass", "log_loss"), ("twin", "regression", "rmse")]
)
def test_other_tasks(run, selector, target, task, metric):
    fewer = {"null_importance": ["selector.n_permutations=20"], "boruta": ["selector.max_iter=12"]}.get(
        selector, []
    )
    result = run(f"selector={selector}", f"dataset.target={target}", "evaluation=cv", *fewer).result
    assert (result["dataset"]["task"], result["evaluation"]["metric"]) == (task, metric)
    assert result["evaluation"]["test"] is None and result["selected_features"]


@pytest.mark.parametrize("dataset", ["breast_cancer", "diabetes"])
def test_bundled_datasets(cli, dataset):
    result = cli(f"dataset={dataset}", "selector=rfe", "selector.step=0.5", "evaluation=none", *QUICK).result
    assert (result["evaluation"], result["dataset"]["target"]) == (None, "target")


def test_groups_time_and_weights_together_under_nested_evaluation(run):
    rows = np.arange(240)
    small_frame().assign(g=rows % 40, t=rows // 4, w=1 + rows % 2).to_csv("data.csv", index=False)
    ran = run(
        "dataset.group=g",
        "dataset.time=t",
        "dataset.weight=w",
        "selector=rfe",
        "evaluation=nested",
        "analysis=[oof,calibration]",
    )
    assert len(ran.csv("tables/outer_folds.csv")) == 5
    assert ran.csv("features.csv")["outer_fold_frequency"].sum() == pytest.approx(2)


def test_vif_needs_no_target(run, cli):
    ran = cli("dataset.path=data.csv", "selector=vif", "selector.model=linear")
    assert (ran.status, ran.result["evaluation"], len(ran.result["rejected_features"])) == (0, None, 1)


def test_editing_a_cell_invalidates_only_the_fits_that_read_it(run):
    first = run("selector=rfe", "selector.n_features_to_select=3", "evaluation=cv").result
    frame = small_frame()
    frame.loc[0, "noise"] += 1e-4
    frame.to_csv("data.csv", index=False)
    second = run("selector=rfe", "selector.n_features_to_select=3", "evaluation=cv").result
    assert first["selected_features"] == second["selected_features"] == ["strong", "twin", "kind"]
    assert first["dataset"]["digest"] != second["dataset"]["digest"]
    assert second["fits"]["selector"]["run"] > 0
    assert second["fits"]["scorer"] == {"run": 10, "cached": 11}


def test_workers_cache_hash_seed_locale_and_column_order_change_nothing(run):
    frame = small_frame().rename(columns={"kind": "类型"})
    frame.to_csv("data.csv", index=False)
    frame.iloc[:, ::-1].to_csv("reversed.csv", index=False)
    here = run("selector=boruta_vif")
    words = [
        "dataset.path=reversed.csv",
        "dataset.target=y",
        "selector=boruta_vif",
        "evaluation=holdout",
        *QUICK[:-1],
        "compute.cache_dir=null",
    ]
    environment = {"PYTHONHASHSEED": "7", "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    subprocess.run(
        [*CBSEL, *words, "hydra.run.dir=there"], env=os.environ | environment, check=True, capture_output=True
    )
    there = json.loads(Path("there/result.json").read_bytes())
    assert (there["selected_features"][::-1], there["evaluation"]) == (
        here.result["selected_features"],
        here.result["evaluation"],
    )


@pytest.mark.parametrize("preset", PRESETS)
def test_every_preset_composes_into_a_valid_config(cli, preset):
    ran = cli(preset, *["selector=null_importance"] * preset.startswith("correction="), "--cfg", "job")
    assert ran.status == 0
    assert parse_config(yaml.safe_load(ran.out)).seed == 42


def test_a_users_experiment_file(run):
    path = Path("mine/experiment/churn.yaml")
    path.parent.mkdir(parents=True)
    body = "defaults:\n  - override /selector: rfe\nselector:\n  n_features_to_select: 1\ndataset:\n  keep: [noise]\n"
    path.write_text("# @package _global_\n" + body, encoding="utf-8")
    words = ("--config-dir", "mine", "+experiment=churn")
    assert run(*words).result["selected_features"] == ["noise"]
    for content, message in [
        (body, "# @package _global_"),
        (
            "# @package _global_\n" + body.replace("keep", "kepp"),
            "Unknown key dataset.kepp. Did you mean 'keep'?",
        ),
        ("# @package _global_\nselector: vif\n", "override /selector: vif"),
        ("# @package _global_\nsed: 1\n", "Did you mean 'seed'?"),
        ("# @package _global_\nseed: [1\n", "cannot be composed"),
    ]:
        path.write_text(content, encoding="utf-8")
        assert message in run(*words, status=2).err
    path.rename(path.with_name("corrections.yaml"))
    assert "built-in" in run("--config-dir", "mine", "+experiment=corrections", status=2).err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("dataset.path=dta.csv", "Did you mean 'data.csv'?"),
        ("dataset.target=strnog", "Did you mean 'strong'?"),
        ("dataset.tagret=y", "Write: cbsel dataset.path=data.csv dataset.target=y "),
        ("target=y", "Write: cbsel dataset.path=data.csv dataset.target=y "),
        ("selector=borta", "Did you mean 'boruta'?"),
        ("selector.tolernace=0.1", "Did you mean 'tolerance'?"),
        ("selector.rough_fix=true", "It is a setting of boruta, so name that with selector=boruta"),
        ("selector=boruta selector.alpha=2", "selector.alpha must be a number, above 0 and below 1; got 2"),
        ("selector=boruta_vif selector.vif.threshold=x", "selector.vif.threshold must be a number"),
        ("selector=chain selector.steps=[vif,chain]", "cannot hold itself"),
        ("selector=boruta,vif", "Add -m"),
        ("selector=boruta correction=max_t", "correction, for boruta, must be one of"),
        ("catboost.dept=3", "Did you mean 'depth'?"),
        ("catboost.learning_rate=fast", "learning_rate"),
        ("scorer.depth=99", "scorer settings"),
        ("evaluation.metric=rmse", "cannot score this binary task"),
        ("analysis=[off]", "Did you mean 'oof'?"),
        ("selector=boruta tune=grid tune.space.alpha=[0.1,7]", "got 7"),
        ("selector=boruta tune=grid tune.space.alfa=[0.1]", "Did you mean 'alpha'?"),
        ("selector=boruta tune=grid tune.space.alpha={low:0.01,high:0.1}", "needs a list or a step"),
        ("tune.space.alpha=[0.1]", "Add tune=grid"),
        ("tune=null", "tune=null is not an option"),
        ("seed=x", "seed must be a whole number"),
        ("seed=(", "Cannot read"),
        ("aply", "Did you mean 'apply'?"),
    ],
)
def test_a_mistake_exits_2_in_a_line_before_any_fit(run, words, message):
    *before, last_line = run(NO_AUDIT, *words.split(), status=2).err.strip().splitlines()
    assert all(line.startswith("data.csv: 240 rows") for line in before)
    assert last_line.startswith("Error: ") and message in last_line
    assert not Path("runs/.cache").exists()


def test_without_a_gpu_the_preset_says_so(run):
    if get_gpu_device_count():
        pytest.skip("This machine has a GPU.")
    assert "no usable GPU" in run("catboost=gpu", status=2).err


@pytest.mark.parametrize(
    ("file", "name"),
    [
        ("données (1).csv", "价格(万元)"),
        ("year=2020/p.csv", "2020"),
        ("a,b & c#.csv", "null"),
        ("~/x.csv", "${x}"),
        ("it's.csv", "1.10"),
    ],
)
def test_paths_and_names_work_as_typed(cli, tmp_path, monkeypatch, file, name):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    path = Path(file).expanduser()
    path.parent.mkdir(exist_ok=True)
    small_frame().rename(
        columns={"y": name, "noise": "a (b, c)", "colour": "=1+1", "kind": "shadow_a"}
    ).to_csv(path, index=False)
    words = [
        f"dataset.path={file}",
        f"dataset.target={name}",
        "dataset.keep=[a (b, c),=1+1]",
        "selector=rfe",
        "evaluation=none",
    ]
    ran = cli(*words, *QUICK)
    assert (ran.result["dataset"]["target"], ran.result["selected_features"]) == (name, ["a (b, c)", "=1+1"])
    assert "'=1+1" in ran.csv("features.csv")["feature"].tolist()
    assert "identical" in cli("replay", ran.folder).out


def test_a_dry_run_estimates_and_writes_nothing(run):
    ran = run("selector=rfe", "compute.dry_run=true")
    assert "about 3 selector fits and 9 scorer fits" in ran.out
    assert list(Path().glob("runs/*")) == []
    assert {role: count["run"] for role, count in run("selector=rfe").result["fits"].items()} == {
        "selector": 3,
        "scorer": 9,
    }


def test_help_loads_nothing_heavy():
    program = "import sys; from cbsel.cli.main import run_command as r; r([]); r(['--help']);"
    program += "print({'numpy', 'hydra'} & set(sys.modules))"
    out = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    assert "cbsel dataset=demo" in out and "Exit status" in out and out.endswith("set()\n")
