import pytest

from cbsel.datasets.loading import load_dataset
from cbsel.datasets.options import DatasetOptions


@pytest.fixture
def load(tmp_path):
    """Writes `content`, unless it is None, and loads the file."""

    def call(content, name="t.csv", **options):
        path = tmp_path / name
        if content is not None:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_dataset(DatasetOptions(path=str(path), **{"target": "y"} | options))

    return call
