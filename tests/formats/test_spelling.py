"""Names in another case or Unicode form, which are one name on macOS and Windows."""

import unicodedata

import pytest

from kilnfmt.formats.discovery import find_projects
from kilnfmt.trees.listed import MemoryTree
from kilnfmt.trust.digest import digest_of
from tests.support.commands import commit_all, kilnfmt
from tests.support.other_hosts import basetool, kerf_tool, write_kerf
from tests.support.projects import files_of, write_files, write_server, write_tool
from tests.support.received import zipped

SHOUT = "code_tools/101 - Shout/tool.py"


def artifacts(files):
    return [artifact for project in find_projects(MemoryTree(files)) for artifact in project.artifacts]


def digests(files):
    return sorted(map(digest_of, artifacts(files)))


@pytest.fixture
def files(shop):
    write_kerf(
        shop / "flows", {"t.py": kerf_tool("t")}, {"w": ["t"]}, **{"mcp.json": '{"mcpServers": {"a": {}}}'}
    )
    return files_of(
        write_files(shop, {"plugins/shout.py": basetool(), "plugins/shout.toml": "network = true"})
    )


@pytest.mark.parametrize(
    "name",
    [
        *("project.kiln", "code_tools/", "code_tool.kiln", "/tool.py", "external_tool_servers", "tasks/"),
        *("evals/", "/configs/", "scorer.py", "eval_config.kiln", "external_tool_server.kiln", ".kerf"),
        *("flows/tools", "workflows", "mcp.json", "shout.toml"),
    ],
)
def test_any_fixed_name_in_capitals_gives_the_same_items_at_their_real_paths(files, name):
    respelt = {
        path.replace(name, name.upper()).replace("FLOWS/TOOLS", "flows/TOOLS"): d for path, d in files.items()
    }
    assert respelt != files and digests(respelt) == digests(files)
    assert {path for artifact in artifacts(respelt) for path in artifact.files} <= respelt.keys()


@pytest.mark.parametrize(
    "twin",
    [
        "code_tools/101 - Shout/TOOL.py",
        "Code_Tools/101 - Shout/tool.py",
        "code_tools/101 - SHOUT/tool.py",
        "code_tool\u017f/101 - Shout/tool.py",
    ],
)
def test_a_second_spelling_of_the_code_is_shown_or_stands_in_the_way(files, twin):
    found = artifacts(files | {twin: b"UNREAD = 1\n"})
    is_shown = any("UNREAD" in source.text for artifact in found for source in artifact.sources)
    assert is_shown or any(twin in problem.message for artifact in found for problem in artifact.problems)
    assert set(digests(files | {twin: files[SHOUT]})) == set(digests(files))


def test_a_twin_of_the_projects_own_folder_in_another_unicode_form_adds_to_it(files, tmp_path):
    composed, decomposed = (unicodedata.normalize(form, "café") for form in ("NFC", "NFD"))
    write_server(tmp_path / "extra", "9", "Extra", command="UNREAD")
    both = {f"{composed}/{path}": data for path, data in files.items()}
    both |= {f"{decomposed}/{path}": data for path, data in files_of(tmp_path / "extra").items()}
    assert len(artifacts(both)) == len(artifacts(files)) + 1
    assert any(a.problems for a in artifacts(both | {f"{decomposed}/{SHOUT}": b"UNREAD = 1\n"}))


def test_review_sees_it_in_a_folder_a_zip_and_a_commit(shop, tmp_path):
    (write_server(tmp_path, "9", "Extra", command="UNREAD").parent).rename(shop / "External_Tool_Servers")
    commit_all(shop)
    for source in (shop, zipped(shop, tmp_path / "shop.zip"), f"file://{shop}"):
        assert "UNREAD" in kilnfmt(tmp_path, "review", source).stdout


def test_check_says_that_linux_would_not_find_it(tmp_path):
    folder = write_tool(tmp_path, "1", "shout")
    (folder / "tool.py").rename(folder / "Tool.py")
    result = kilnfmt(tmp_path, "check")
    assert (result.status, "error[name-case]" in result.stdout, "missing-file" in result.stdout) == (
        1,
        True,
        False,
    )
