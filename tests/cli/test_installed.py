"""The wheel and the plugin of the docs, installed outside the checkout."""

import json
import os
import re
import shutil
import subprocess
import sys
from importlib.metadata import EntryPoint
from pathlib import Path

import pytest
from support import QUICK, ROOT

from cbsel.selectors import registry

PLUGIN_PAGE = (ROOT / "docs" / "python.md").read_text("utf-8").partition("\n## Plugins")[2]


def install(source, target):
    options = ["--offline", "--no-deps", "--no-build-isolation", "--no-cache", "--python", sys.executable]
    subprocess.run(
        [sys.executable, "-m", "uv", "pip", "install", *options, "--target", target, source], check=True
    )


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    for name in ("cbsel", "conf"):
        shutil.copytree(ROOT / name, folder / "source" / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder / "source")
    (folder / "plugin").mkdir()
    for name, content in re.findall(r"```\w+\n# (\S+\.(?:py|toml))\n(.*?)```", PLUGIN_PAGE, re.DOTALL):
        (folder / "plugin" / name).write_text(content, encoding="utf-8")
    for source in ("source", "plugin"):
        install(folder / source, folder / "site")
    return folder / "site"


def test_the_wheel_holds_every_file(site):
    def files(folder):
        return {path.relative_to(folder) for path in folder.rglob("*.*") if "__pycache__" not in path.parts}

    assert files(site / "cbsel") == files(ROOT / "cbsel") | {"conf" / path for path in files(ROOT / "conf")}


def test_the_documented_plugin_is_swept_tuned_cached_reported_and_conforms(site, tmp_path):
    def python(*words):
        subprocess.run(
            [sys.executable, *words], cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(site)}, check=True
        )

    (command,) = re.findall(r"^cbsel (-m .*)$", PLUGIN_PAGE, re.MULTILINE)
    python("-m", "cbsel", *command.split(), *QUICK, "hydra.sweep.dir=s")
    first, second = (json.loads((tmp_path / "s" / job / "result.json").read_bytes()) for job in "01")
    assert (first["selector"]["name"], first["tuning"]["trials"]) == ("gain_share", 4)
    assert "debt_to_income" in first["selected_features"]
    assert second["fits"]["selector"] == {"run": 2, "cached": 3}
    assert "Share of the gain" in (tmp_path / "s" / "0" / "report.html").read_text("utf-8")
    (check,) = re.findall(r"```python\n(from cbsel.testing.*?)```", PLUGIN_PAGE, re.DOTALL)
    python("-c", f"import cbsel; assert {str(site)!r} in cbsel.__file__\n{check}")


def test_broken_and_clashing_plugins_stop_nothing_else(run, cli, monkeypatch):
    points = {
        "gone": ["no_such_module:X"],
        "plain": ["pathlib:Path"],
        "vif": ["cbsel:CatBoostRFE"],
        "twice": ["cbsel:CatBoostRFE", "cbsel:Chain"],
        "fine": ["cbsel:CatBoostRFE"],
    }
    found = [
        EntryPoint(name, value, registry.ENTRY_POINT_GROUP)
        for name, values in points.items()
        for value in values
    ]
    monkeypatch.setattr(registry, "entry_points", lambda group: found)
    registry.registry.cache_clear()
    try:
        assert len(run("selector=fine", "selector.n_features_to_select=4").result["selected_features"]) == 4
        assert "No module named 'no_such_module'" in run("selector=gone", status=2).err
        assert "subclass of cbsel.Selector" in run("selector=plain", status=2).err
        assert "both named twice" in run("selector=twice", status=2).err
        assert "vif is built in" in cli("list").out
        assert Path(run("selector=vif", "selector.model=linear").folder, "tables/initial_vif.csv").exists()
    finally:
        registry.registry.cache_clear()
