import pytest
from support import load_and_screen

from cbsel.datasets.options import DatasetOptions


@pytest.fixture
def load(tmp_path):
    """Writes `content`, unless it is None, and loads the file."""

    def call(content, name="t.csv", **options):
        path = tmp_path / name
        if content is not None:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_and_screen(DatasetOptions(path=str(path), **{"target": "y"} | options))

    return call
