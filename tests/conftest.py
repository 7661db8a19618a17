import gc
import json
import re
import sys
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pytest
from hydra._internal.hydra import Hydra
from hydra.core.config_store import ConfigStore
from hypothesis import settings
from support import QUICK, small_frame
from threadpoolctl import threadpool_limits

from cbsel.cli.main import run_command

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")
GET_MODE = Hydra.get_mode


def pytest_collection_finish():
    """The libraries and the tests are loaded for good, so the collector need not search them again and again."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(autouse=True, scope="session")
def one_thread_for_matrices():
    """The test workers already fill the cores."""
    with threadpool_limits(1, user_api="blas"):
        yield


@dataclass
class Ran:
    status: int
    out: str
    err: str
    folder: Path | None = None

    @property
    def result(self):
        return json.loads((self.folder / "result.json").read_bytes())

    def csv(self, name):
        return pd.read_csv(self.folder / name, keep_default_na=False, na_values=[""])


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs the command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def mode_if_it_can_be_set(hydra, config_name, overrides):
        """Hydra composes the whole config an extra time to learn its mode, which is a quarter of a small run."""
        asked = re.search(r"experiment|config|-c|hydra\.mode", " ".join(sys.argv))
        return GET_MODE(hydra, config_name, overrides) if asked else None

    monkeypatch.setattr(Hydra, "get_mode", mode_if_it_can_be_set)
    # Hydra copies the whole store for each config that it composes, and then only reads it.
    monkeypatch.setattr(ConfigStore, "__deepcopy__", lambda store, memo: store, raising=False)

    def call(*words):
        before = set(Path("runs").glob("[!.]*"))
        status = run_command([str(word) for word in words])
        new = set(Path("runs").glob("[!.]*")) - before
        return Ran(status, *capsys.readouterr(), new.pop().absolute() if new else None)

    return call


@pytest.fixture
def run(cli, tmp_path):
    """A quick run on data.csv, which starts as the small table."""
    small_frame().to_csv(tmp_path / "data.csv", index=False)

    def call(*words, status=0):
        # The table is too small for a holdout to decide, and most tests need no verdict that does.
        chosen = any(re.match(r"evaluation=|.*experiment", str(word)) for word in words)
        usual = QUICK if chosen else (*QUICK, "evaluation=holdout")
        ran = cli("dataset.path=data.csv", "dataset.target=y", *usual, *words)
        assert status in (None, ran.status), ran.err
        return ran

    return call
