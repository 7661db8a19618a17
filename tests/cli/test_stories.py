"""What a run or a sweep can tell afterwards: worth, pooled seeds and `explain`."""

from pathlib import Path

import pandas as pd
import pytest
import yaml
from support import small_frame


@pytest.mark.parametrize("odd", ["plain", "größe (m, brutto)", "007", "it's ${x}", "a[0]", "a:b\\c"])
def test_blocks_costs_and_lists_are_read_as_typed(run, odd):
    small_frame().rename(columns={"noise": odd}).to_csv("data.csv", index=False)
    words = [f"dataset.blocks={{{odd}:[{odd}, col*]}}", f"dataset.costs={{{odd}:2.5,kind:1}}"]
    ran = run("selector=fixed", f"selector.features=[{odd},strong]", *words, "evaluation=none")
    assert ran.result["selected_features"] == ["strong", odd, "colour"]
    dataset = yaml.safe_load((ran.folder / "config.yaml").read_bytes())["dataset"]
    assert (dataset["blocks"], dataset["costs"]) == ({odd: [odd, "col*"]}, {odd: 2.5, "kind": 1})


@pytest.mark.parametrize("evaluation", ["holdout", "cv"])
def test_worth_is_per_unit_and_positive_is_good(run, evaluation):
    words = ["selector=fixed", "selector.features=[strong,noise]", "dataset.blocks={pair:[strong,twin]}"]
    words += ["dataset.costs={pair:3}", "evaluation.metric=log_loss", f"evaluation={evaluation}"]
    worth = run(*words, "analysis=[worth]").csv("tables/worth.csv").set_index("unit")
    assert worth["cost"].to_dict() == {"pair": 3, "noise": 0}
    assert worth.loc["pair", "low"] > 0 > worth.loc["noise", "low"]


def test_a_sweep_pools_its_seeds_and_explains_a_column(run, cli):
    words = [
        "-m",
        "selector=fixed",
        "selector.features=[strong,kind],[noise]",
        "seed=0,1,2",
        "hydra.sweep.dir=s",
    ]
    run(*words, "evaluation.folds=2")
    jobs, pools = pd.read_csv("s/leaderboard.csv").sort_values("job"), pd.read_csv("s/leaderboard_pooled.csv")
    good, bad = jobs["test_score"].to_numpy().reshape(2, 3)
    labels = ["selector.features=[strong,kind]", "selector.features=[noise]", "all features"]
    assert pools["overrides"].tolist() == labels
    assert pools["seeds"].tolist() == [3] * 3 and pools["agreement"][0] == 1
    assert pools["test_score"].tolist() == pytest.approx(
        [good.mean(), bad.mean(), jobs["test_score_all"].mean()]
    )
    assert pools["test_score_std"][0] == pytest.approx(good.std(ddof=1))
    assert pools["difference"][1] == pytest.approx(bad.mean() - good.mean())
    assert pools["low"][1] < pools["difference"][1] < pools["high"][1] < 0
    assert "Surely worse: selector.features=[noise]." in Path("s/leaderboard.html").read_text("utf-8")
    told = cli("explain", "s", "strong").out
    assert "kept by 3 of 6 finished jobs" in told and "kept with 0 of 3 seeds" in told
    assert "Stands in for  'twin'" in told
    run(*words[:3], "hydra.sweep.dir=s", "evaluation=none")
    assert len(list(Path("s/earlier-runs").glob("*/leaderboard_pooled.csv"))) == 1


def test_explain_follows_a_column_through_steps_and_folds(run, cli):
    steps = [
        "selector.steps=[fixed,vif]",
        "selector.fixed.features=[strong,twin]",
        "selector.vif.model=linear",
    ]
    folder = run(
        "selector=chain", *steps, "dataset.costs={twin:1}", "evaluation=nested", "evaluation.folds=2"
    ).folder
    told = " ".join(cli("explain", folder, "twin").out.split())
    assert told.startswith(
        "twin was dropped. Step 1, fixed Kept. On the given list. Step 2, vif Dropped. VIF"
    )
    assert "strong covers for it" in told and "Kept in 0 of 2." in told
    assert "Never saw it" in cli("explain", folder, "noise").out
    assert "the run's target" in cli("explain", folder, "y").out
    unknown = cli("explain", folder, "Color")
    assert unknown.status == 2 and "The nearest are 'colour'" in unknown.err


def test_explain_opens_a_run_of_the_first_release(cli):
    folder = Path(__file__).parents[1] / "compatibility" / "dc854c9" / "run"
    assert "Step 1, boruta" in cli("explain", folder, pd.read_csv(folder / "features.csv")["feature"][0]).out
