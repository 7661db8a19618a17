"""The examples of each release's manual run unchanged."""

import json
import runpy
import shlex
import sys
import tomllib
from importlib.metadata import EntryPoint
from pathlib import Path

import pytest
from support import QUICK, ROOT, despite

from cbsel.selectors import registry

HERE = Path(__file__).parent
TODAY = runpy.run_path(str(HERE / "store.py"))["manual"](ROOT)
MANUALS = {path.parent.name: json.loads(path.read_bytes()) for path in sorted(HERE.glob("*/manual.json"))}
PAGES = [(release, name) for release, pages in MANUALS.items() for name in pages if name != "plugin"]


def changed_blocks(release, name):
    if MANUALS[release][name] == TODAY.get(name):
        pytest.skip("Today's manual has the same blocks, and its tests run them.")
    return MANUALS[release][name]


@pytest.mark.parametrize(("release", "name"), PAGES)
@despite("No VIF for")
def test_a_released_page_runs_unchanged(cli, monkeypatch, release, name):
    blocks = changed_blocks(release, name)
    page = Path(name).absolute()
    page.write_text("".join(f"```{language}\n{code}```\n" for language, code in blocks), encoding="utf-8")
    runpy.run_path(str(ROOT / "tests" / "test_docs.py"))["test_examples_run"](cli, page, monkeypatch)


@pytest.mark.parametrize("release", MANUALS)
def test_a_released_plugin_is_swept_and_conforms(cli, monkeypatch, request, release):
    module, project, command, check = (code for _, code in changed_blocks(release, "plugin"))
    path = Path(module.splitlines()[0].removeprefix("# "))
    path.write_text(module, encoding="utf-8")
    group = registry.ENTRY_POINT_GROUP
    ((name, place),) = tomllib.loads(project)["project"]["entry-points"][group].items()
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setattr(registry, "entry_points", lambda group: [EntryPoint(name, place, group)])
    request.addfinalizer(lambda: sys.modules.pop(path.stem, None))
    request.addfinalizer(registry.registry.cache_clear)
    registry.registry.cache_clear()
    ran = cli(*shlex.split(command)[1:], *QUICK)
    assert ran.status == 0, ran.err
    result = json.loads((ran.folder / "0" / "result.json").read_bytes())
    assert result["selector"]["name"] == name and "debt_to_income" in result["selected_features"]
    exec(check, {})
