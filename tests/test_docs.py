"""The examples in the docs run, and the reference matches the code."""

import doctest
import inspect
import re
import runpy
import shlex
import sys
from functools import cached_property
from pathlib import Path

import pandas as pd
import pytest
from support import QUICK, ROOT, despite

import cbsel
import cbsel.testing
from cbsel.analyses.base import AnalysisResult
from cbsel.cli.help import HELP
from cbsel.cli.vocabulary import VERBS
from cbsel.job.config.presets import presets
from cbsel.job.verdict import Verdict
from cbsel.prediction.run_model import RunModel
from cbsel.selectors.registry import built_in_selectors

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
PUBLIC = [
    *(getattr(cbsel, name) for name in cbsel.__all__),
    *(cbsel.testing.check_selector, Verdict, AnalysisResult, RunModel),
    *built_in_selectors(),
]
# Their constructors' parameters are no user's concern.
NOT_BUILT_BY_USERS = (cbsel.Run, cbsel.Sweep, cbsel.InputError, cbsel.CbselWarning)
# The other methods of `Table` and `Engine` need only a line.
OFFERED_TO_PLUGINS = {
    *("Table.values", "Table.is_categorical", "Table.with_features", "Table.take"),
    *("Engine.run", "Engine.seed"),
}


def blocks(page):
    # The plugin is installed and run in cli/test_installed.py.
    text = page.read_text("utf-8").partition("\n## Plugins")[0]
    return re.findall(r"```(bash|python|yaml)\n(.*?)```", text, re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
@despite("No VIF for")
def test_examples_run(cli, page, monkeypatch):
    monkeypatch.setattr(cbsel.demo_data, "__defaults__", (400, 0))
    Path("docs").mkdir()
    for name in ("docs/loans.csv", "docs/next_quarter.csv"):
        pd.read_csv(ROOT / name, nrows=300).to_csv(name, index=False)
    for language, code in blocks(page):
        if language == "python":
            exec(code, {})
        elif language == "yaml":
            path = Path(code.splitlines()[1].removeprefix("# "))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(code, encoding="utf-8")
        for line in re.split(r"\n| && ", code.strip()) if language == "bash" else []:
            program, *words = shlex.split(line, comments=True)
            assert program == "cbsel"
            small = (*QUICK, "catboost.iterations=3", "scorer.iterations=5", "evaluation.folds=2")
            small += ("evaluation.every_row=false",)
            if any(word.startswith("scorer=") for word in words):
                small = tuple(word for word in small if not word.startswith("scorer."))
            ran = cli(*words, *(() if words[0] in VERBS else small))
            assert ran.status == 0, f"{line}\n{ran.err}"


def documented():
    """Each public class and function, and each public method or property that cbsel defines for it, by name."""
    found = {item.__name__: item for item in PUBLIC}
    for kind in filter(inspect.isclass, PUBLIC):
        for owner in reversed([owner for owner in kind.__mro__ if owner.__module__.startswith("cbsel.")]):
            for name in [name for name in vars(owner) if not name.startswith("_")]:
                member = getattr(owner, name, None)
                is_method = inspect.isroutine(member) and member.__module__.startswith("cbsel.")
                # A field's default may be a lambda.
                if isinstance(member, property | cached_property) or (is_method and member.__name__ == name):
                    found[f"{owner.__name__}.{name}"] = member
    return found


def own_docstring(item):
    """A dataclass without one gets its signature instead."""
    text = inspect.cleandoc(item.__doc__ or "")
    return "" if inspect.isclass(item) and text.startswith(f"{item.__name__}(") else text


def help_text(item):
    """As in `help`, a method may inherit its docstring, and a class may not."""
    return own_docstring(item) if inspect.isclass(item) else inspect.getdoc(item) or ""


@despite("The rows cannot tell")
def test_docstring_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runner = doctest.DocTestRunner()
    for name, item in documented().items():
        # Each example imports what it uses, so that a reader can paste it.
        found = doctest.DocTestParser().get_doctest(own_docstring(item), {}, name, None, 0)
        assert found.examples or "." in name, f"{name} has no example."
        runner.run(found, out=sys.stdout.write)
    assert runner.failures == 0 and runner.tries > 150
    assert list(tmp_path.iterdir()) == []


def test_everything_public_has_a_docstring():
    found = documented()
    assert {"Selector.fit", "Method.run", "Sweep.jobs", "CatBoostModel.predict_proba"} <= set(found)
    assert [name for name, item in found.items() if not help_text(item)] == []


def test_docstrings_name_every_parameter():
    unnamed = []
    for name, item in documented().items():
        is_for_users = name.partition(".")[0] not in ("Table", "Engine") or name in OFFERED_TO_PLUGINS
        if not callable(item) or not is_for_users or item in NOT_BUILT_BY_USERS:
            continue
        text = help_text(item)
        # Where there are lists, a mention in passing is not enough.
        lists = re.findall(r"^(?:Parameters|Attributes)\n-+\n(.*?)(?=^.[^\n]*\n-+$|\Z)", text, re.M | re.S)
        named = re.findall(r"^(\S.*?)(?: : .*)?$", lists[0], re.M) if lists else re.findall(r"`(\w+)`", text)
        words = {"self", *re.findall(r"\w+", " ".join(named))}
        unnamed += [f"{name}: {word}" for word in inspect.signature(item).parameters if word not in words]
    assert unnamed == []


@pytest.mark.parametrize("kind", [kind for kind in built_in_selectors() if kind.name != "boruta_vif"])
def test_a_selectors_help_has_its_sections_in_order(kind):
    titles = re.findall(r"^(.+)\n-+$", kind.__doc__, re.MULTILINE)
    optional = [title for title in ("See Also", "References") if title in titles]
    assert titles == ["Parameters", "Attributes", *optional, "Examples"]
    for name in ("n_features_in_", "feature_names_in_", "support_", "support_weak_", "ranking_", "result_"):
        assert kind.__doc__.count(f"\n{name} : ") == 1, name


@pytest.mark.parametrize("name", presets()["experiment"])
def test_the_built_in_experiments_run(run, name):
    fewer = (
        () if name == "relevance_then_redundancy" else ("selector.n_permutations=4", "selector.n_actual=1")
    )
    ran = run(f"+experiment={name}", "evaluation=none", "catboost.iterations=3", "evaluation.folds=2", *fewer)
    assert "Files:" in ran.out


def test_commands_are_quoted_as_every_shell_takes_them():
    """cmd.exe passes single quotes on and has no backslash at a line's end, and zsh expands bare brackets."""
    commands = [
        line for page in PAGES for line in page.read_text("utf-8").splitlines() if line.startswith("cbsel ")
    ]
    commands = [line for line in commands if "=" in line] + HELP.splitlines()
    for line in commands:
        outside_quotes = re.sub(r'"[^"]*"', "", line)
        assert not re.search(r"'\S+=|=\S*[\[{(*]|\\$", outside_quotes), line


def test_the_config_reference_matches_the_code():
    written = runpy.run_path(str(ROOT / "docs" / "write_config_reference.py"))["page"]()
    assert (ROOT / "docs" / "config.md").read_text("utf-8") == written


def test_help_names_every_option():
    options = [name for group, names in presets().items() if group != "experiment" for name in names]
    assert {*options, *VERBS, *(kind.name for kind in built_in_selectors())} <= set(re.findall(r"\w+", HELP))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
    for target, anchor in re.findall(r"\]\(([^)#]*)#([^)]+)\)", page.read_text("utf-8")):
        headings = re.findall(
            r"^#+ (.*)", (page.parent / (target or page.name)).read_text("utf-8"), re.MULTILINE
        )
        assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


def test_the_readme_links_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT).as_posix()})" not in readme] == []
