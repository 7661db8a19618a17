"""Each verdict has a next step that suits the run, and the counts add up."""

from dataclasses import asdict

import pytest
from support import result_of

from cbsel.report.advice import next_step
from cbsel.report.summary import headline
from cbsel.selectors.registry import registry

CHECK = {"features": ["strong"], "selector": "boruta", "digest": ""}


def result(outcome="as_good", method="holdout", selector="boruta", beats=True, test=None, **changes):
    verdict = {"outcome": outcome, "beats_constant": beats, "cause": None}
    usual = {
        "selector": {"name": selector},
        "method": asdict(registry().get(selector)().describe_method()),
        "tentative_features": [],
        "evaluation": {"method": method, "test": None if method == "cv" else test or {}, "verdict": verdict},
    }
    return result_of(**usual | changes)


@pytest.mark.parametrize(
    ("found", "words"),
    [
        (result(), "Use the kept features"),
        (result("unclear"), "or all 5 columns"),
        (result("unclear", "nested"), "Or use selector=smallest"),
        (result("unclear", test={"table": "later.csv"}), "larger later table"),
        (result("unclear", beats=False), "Check the target"),
        (result("unclear", beats=False, test={"all": None}), "Or use selector=smallest"),
        (result("worse"), "use selector=smallest"),
        (result("worse", selector="smallest"), "lower selector.tolerance"),
        (result("worse", check=CHECK), "Select again"),
        (result("all_kept"), "selector.max_features"),
        (result("not_tested", "cv"), "evaluation=auto"),
        (result(evaluation=None, dataset={"target": None}), "dataset.target"),
        (result(evaluation=None, check=CHECK), "have their target"),
        (result(status="partial", tentative_features=["a"]), "compute.max_seconds"),
    ],
)
def test_the_next_step_suits_the_run(found, words):
    assert words in next_step(found)


@pytest.mark.parametrize(("selector", "key"), [("boruta", "selector"), ("boruta_vif", "selector.boruta")])
def test_the_remedy_for_undecided_features_settles_them(run, selector, key):
    words = [f"selector={selector}", f"{key}.max_iter=2", "evaluation=none"]
    first, remedy = run(*words), f"{key}.rough_fix=true"
    assert first.result["tentative_features"]
    assert remedy in first.out and remedy in (first.folder / "report.html").read_text("utf-8")
    second = run(*words, remedy)
    assert not second.result["tentative_features"] and "undecided" not in second.out


def test_the_counts_add_up_to_the_columns():
    lists = {"selected": "abc", "tentative": "d", "rejected": "ef", "excluded": "gh"}
    found = result(**{f"{status}_features": list(names) for status, names in lists.items()})
    assert headline(found) == (
        "boruta kept 3 of 6 features (1 undecided, 2 dropped). 2 other columns were excluded first."
    )


def test_the_report_states_what_the_user_laid_down(run, cli):
    words = ["dataset.keep=[noise]", "dataset.blocks={pair:[strong,twin]}", "dataset.costs={pair:3,colour:1}"]
    ran = run("selector=fixed", "selector.features=[strong]", "evaluation=none", *words)
    page = (ran.folder / "report.html").read_text("utf-8").replace("&#39;", "'")
    assert ran.result["dataset"]["cost"] == {"selected": 3, "all": 4}
    assert all("cost 3, and all features 4." in text for text in (page, ran.out))
    assert "Kept on request: 'noise'." in page and "go together: 'pair'." in page
    assert "is a block. Name one of its columns: 'strong', 'twin'." in cli("explain", ran.folder, "pair").err
