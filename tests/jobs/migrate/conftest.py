import pytest

from tests.support.projects import write_project


@pytest.fixture
def dest(tmp_path):
    """An empty project beside `shop`."""
    return write_project(tmp_path / "dest")
