"""The examples in the docs run, and the reference matches the code."""

import doctest
import re
import runpy
import shlex
import sys
from pathlib import Path

import pandas as pd
import pytest
from support import QUICK, ROOT, despite

import cbsel
import cbsel.testing
from cbsel.cli.help import HELP
from cbsel.cli.vocabulary import VERBS
from cbsel.job.config.presets import presets
from cbsel.selectors.registry import built_in_selectors

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    # The plugin is installed and run in cli/test_installed.py.
    text = page.read_text("utf-8").partition("\n## Plugins")[0]
    return re.findall(r"```(bash|python|yaml)\n(.*?)```", text, re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
@despite("No VIF for")
def test_examples_run(cli, page, monkeypatch):
    monkeypatch.setattr(cbsel.demo_data, "__defaults__", (400, 0))
    Path("docs").mkdir()
    pd.read_csv(ROOT / "docs" / "loans.csv", nrows=300).to_csv("docs/loans.csv", index=False)
    for language, code in blocks(page):
        if language == "python":
            exec(code, {})
        elif language == "yaml":
            path = Path(code.splitlines()[1].removeprefix("# "))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(code, encoding="utf-8")
        for line in code.splitlines() if language == "bash" else []:
            program, *words = shlex.split(line, comments=True)
            assert program == "cbsel"
            small = (*QUICK, "catboost.iterations=3", "scorer.iterations=5", "evaluation.folds=2")
            small += ("evaluation.every_row=false",)
            if any(word.startswith("scorer=") for word in words):
                small = tuple(word for word in small if not word.startswith("scorer."))
            ran = cli(*words, *(() if words[0] in VERBS else small))
            assert ran.status == 0, f"{line}\n{ran.err}"


@despite("No VIF for", "The rows cannot tell")
def test_docstring_examples_run():
    public = {name: getattr(cbsel, name) for name in cbsel.__all__} | {
        "check_selector": cbsel.testing.check_selector
    }
    runner = doctest.DocTestRunner()
    for name, item in public.items():
        assert item.__doc__, name
        runner.run(
            doctest.DocTestParser().get_doctest(item.__doc__, dict(public), name, None, 0),
            out=sys.stdout.write,
        )
    assert runner.failures == 0 and runner.tries > 20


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
