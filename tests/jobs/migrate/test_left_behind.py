"""What git ignores, what may be a secret, and a server's program."""

import json
import shutil

import pytest

from kilnfmt.jobs.migrate.record import FILE, short_hash
from tests.support.commands import commit_all, git, kilnfmt
from tests.support.projects import (
    files_of,
    shop_project,
    write_files,
    write_project,
    write_server,
    write_tool,
)

LONE, SECRET = "code_tools/104 - Lone", "made-up-4f9a1c7e2b"


@pytest.fixture
def lone(shop):
    return write_files(write_tool(shop, "104", "lone"), {"keys/shop.txt": SECRET})


def migrate(source, dest, *flags):
    return kilnfmt(dest, "migrate", source, ".", "--tool", "lone", *flags)


def holders(root):
    return [path for path, content in files_of(root).items() if SECRET.encode() in content]


@pytest.mark.parametrize("side", ["source", "destination"])
@pytest.mark.parametrize("form", ["checkout", "folder", "rules above", "zip"])
def test_an_ignored_file_stays_behind_and_is_named(tmp_path, side, form):
    tops = {"source": tmp_path / "a", "destination": tmp_path / "b"}
    source, dest = tops["source"] / "p", write_project(tops["destination"] / "p")
    write_files(write_tool(source, "104", "lone"), {"keys/shop.txt": SECRET})
    write_files(tops[side] if form == "rules above" else tops[side] / "p", {".gitignore": "keys/\n"})
    if form == "checkout":
        commit_all(tops[side])
    if form == "zip":
        source = shutil.make_archive(tmp_path / "a", "zip", tops["source"])
    for flags in ([], ["--update", "--format", "json"]):
        result = migrate(source, dest, *flags)
        assert result.status == 0 and f"git ignores keys/shop.txt of Lone in the {side}" in result.stdout
        assert SECRET not in result.output and holders(dest) == []


@pytest.mark.parametrize("side", ["source", "destination"])
def test_a_move_does_not_delete_an_ignored_file(shop, dest, lone, side):
    write_files(shop if side == "source" else dest, {".gitignore": "keys/\n"})
    assert migrate(shop, dest, "--move").status == 1
    assert (holders(shop), holders(dest)) == ([f"{LONE}/keys/shop.txt"], [])


def test_a_link_to_an_ignored_file_stays_behind_and_a_tracked_file_does_not(shop, dest, lone):
    write_files(shop, {".gitignore": "*.txt\n", "private.txt": SECRET, f"{LONE}/keys/shop.txt": "public"})
    (lone / "settings").symlink_to("../../private.txt")
    commit_all(shop)
    git(shop, "add", "--force", f"{LONE}/keys")
    assert "git ignores settings of" in migrate(shop, dest).stdout
    assert holders(dest) == [] and (dest / LONE / "keys/shop.txt").exists()


def test_an_item_that_the_source_ignores_is_not_copied(shop, dest):
    write_files(shop, {".gitignore": "external_tool_servers/\n"})
    result = kilnfmt(dest, "migrate", shop, ".")
    assert result.status == 1 and "Stock needs Depot" in result.stdout
    assert not (dest / "external_tool_servers").exists()


def test_an_item_that_the_destination_ignores_arrives_but_is_neither_recorded_nor_shown(shop, dest, lone):
    write_files(dest, {".gitignore": "code_tools/\n"})
    migrate(shop, dest)
    write_files(lone, {"keys/shop.txt": f"{SECRET}\nmore\n"})
    result = kilnfmt(dest, "update", "--yes")
    assert "1 updated" in result.stdout and SECRET not in result.output
    assert holders(dest) == [f"{LONE}/keys/shop.txt"]


@pytest.mark.parametrize("sign", ["hidden", "private", "token"])
def test_the_record_has_no_text_of_a_file_that_looks_secret(shop, dest, sign):
    name = ".env" if sign == "hidden" else "settings"
    text = f'api_key = "{SECRET}"\n' if sign == "token" else SECRET
    path = write_files(write_tool(shop, "104", "lone"), {name: text}) / name
    path.chmod(0o600 if sign == "private" else 0o644)
    migrate(shop, dest)
    assert holders(dest) == [f"{LONE}/{name}"]


def test_a_preview_shows_no_secret(shop, dest, lone):
    migrate(shop, dest)
    write_files(lone, {"settings.py": f'api_key = "{SECRET}"\n'})
    for result in (kilnfmt(dest, "update", "--check"), migrate(shop, dest, "--update", "--format", "json")):
        assert "api_key" in result.stdout and SECRET not in result.output


@pytest.mark.parametrize("cause", ["source ignores", "destination ignores", "deleted in the source"])
def test_an_update_drops_such_text_from_an_earlier_record_and_keeps_the_file(shop, dest, lone, cause):
    migrate(shop, dest)
    record = json.loads((dest / FILE).read_text())
    item = record["items"]["code_tool:104"]
    assert (item["texts"]["keys/shop.txt"], item["files"]["keys/shop.txt"]) == (
        SECRET,
        short_hash(SECRET.encode()),
    )
    del item["project"]
    (dest / FILE).write_text(json.dumps(record))
    write_files(shop if cause == "source ignores" else dest, {".gitignore": "keys/\n"})
    if cause == "deleted in the source":
        shutil.rmtree(lone / "keys")
    result = kilnfmt(dest, "update", "--yes")
    assert (result.status, holders(dest)) == (0, [f"{LONE}/keys/shop.txt"]) and SECRET not in result.output


@pytest.mark.parametrize("form", ["folder", "zip", "url"])
def test_copies_keep_their_modes(shop, dest, lone, tmp_path, form):
    modes = {"tool.py": 0o755} if form == "url" else {"tool.py": 0o750, "keys/shop.txt": 0o600}
    for name, mode in modes.items():
        (lone / name).chmod(mode)
    archive = shutil.make_archive(tmp_path / "shop", "zip", shop)
    commit_all(shop)
    migrate({"folder": shop, "zip": archive, "url": shop.as_uri()}[form], dest)
    assert {name: (dest / LONE / name).stat().st_mode & 0o777 for name in modes} == modes


@pytest.mark.parametrize("place", ["project", "above"])
def test_a_server_whose_program_stays_behind_is_a_failure_until_it_is_pointed_at_a_copy(
    tmp_path, dest, place
):
    shop = shop_project(tmp_path / "checkout/shop")
    home = write_files(
        shop if place == "project" else shop.parent, {"extra.py": "import helper\n", "helper.py": ""}
    )
    write_server(shop, "9", "Extra", command="python3", args=[str(home / "extra.py")])
    lone = write_tool(shop, "104", "lone", calls=["mcp::local::9::look"])
    commit_all(shop.parent)
    result = migrate(shop, dest, "--move")
    assert result.status == 1 and "helper.py, which the destination does not have" in result.stdout
    assert lone.exists() and kilnfmt(dest, "update", "--check").status == 1
    write_files(dest, {"extra.py": "import helper\n", "helper.py": ""})
    write_server(dest, "9", "Extra", command="python3", args=[str(dest / "extra.py")])
    assert kilnfmt(dest, "update", "--check").status == 0


def test_a_program_that_both_projects_reach_is_no_failure(shop, dest, tmp_path):
    program = write_files(tmp_path, {"extra.py": "print(1)\n"}) / "extra.py"
    write_server(shop, "9", "Extra", command="python3", args=[str(program)])
    write_tool(shop, "104", "lone", calls=["mcp::local::9::look"])
    commit_all(tmp_path)
    assert migrate(shop, dest).status == 0
