"""Which `.env` files tell a snapshot what is secret."""

from pathlib import Path

import pytest

from kilnfmt import snapshot_tool
from tests.support.commands import git
from tests.support.projects import write_files, write_tool
from tests.support.running import approve

VALUE = "Zq7Xk29fA1b2C3d4"


@pytest.mark.parametrize("folder", ["apps", "apps/shop/code_tools"])
def test_one_between_the_tool_and_the_top_of_the_checkout_counts(tmp_path, folder):
    top = write_files(tmp_path / "top", {f"{folder}/.env": f"SHOP_PASSWORD={VALUE}\n"})
    git(top, "init")
    project = top / "apps/shop"
    write_tool(project, "101", "echo", "def run(text: str) -> str:\n    return text\n")
    approve(project)
    (recording,) = snapshot_tool(project, "echo", {"text": f"hello {VALUE}"})
    assert "hello HIDDEN_000001" in Path(recording.path).read_text()
