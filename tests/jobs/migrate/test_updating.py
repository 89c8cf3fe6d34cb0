"""`--update` brings what the source has changed, and loses nothing of the destination's."""

import json
from pathlib import Path

import pytest

from kilnfmt.jobs.migrate.record import FILE, source_name
from tests.support.commands import kilnfmt
from tests.support.projects import edit_json, files_of, write_files

STOCK, DEPOT = "code_tools/103 - Stock", "external_tool_servers/301 - Depot/external_tool_server.kiln"


def migrate(shop, dest, *options):
    return kilnfmt(shop, "migrate", ".", dest, "--tool", "stock", *options)


@pytest.fixture(autouse=True)
def migrated(shop, dest):
    write_files(shop / STOCK, {"prices.csv": "v1\n", "notes.md": "Notes\n"})
    assert migrate(shop, dest).status == 0


def append(path, text):
    path.write_text(path.read_text() + text)


def test_what_only_the_destination_has_changed_is_left_alone(shop, dest):
    properties = json.loads((dest / DEPOT).read_text())["properties"]
    edit_json(dest / DEPOT, properties=properties | {"args": ["-m", "ours"]})
    edit_json(dest / STOCK / "code_tool.kiln", timeout_seconds=5)
    (write_files(dest / STOCK, {"prices.csv": "ours\n"}) / "notes.md").unlink()
    edit_json(shop / DEPOT, properties=properties | {"command": "python3"})
    edit_json(shop / STOCK / "code_tool.kiln", tool_description="Mended.")
    append(shop / STOCK / "tool.py", "# Mended.\n")
    for _ in range(2):
        result = migrate(shop, dest, "--update")
        assert (result.status, "only the destination has changed" in result.stdout) == (0, True)
        tool, server = (json.loads((dest / path).read_text()) for path in (f"{STOCK}/code_tool.kiln", DEPOT))
        assert (tool["timeout_seconds"], tool["tool_description"]) == (5, "Mended.")
        assert server["properties"] == properties | {"args": ["-m", "ours"], "command": "python3"}
        files = files_of(dest / STOCK)
        assert (files["prices.csv"], "notes.md" in files, b"Mended" in files["tool.py"]) == (
            b"ours\n",
            False,
            True,
        )


@pytest.mark.parametrize("has_record", [True, False])
def test_what_is_replaced_is_kept_and_its_place_is_given(shop, dest, has_record):
    if not has_record:
        (dest / FILE).unlink()
    write_files(dest / STOCK, {"prices.csv": "ours\n"})
    write_files(shop / STOCK, {"prices.csv": "theirs\n"})
    backup = Path(migrate(shop, dest, "--update", "--yes", "--format", "json").json["backup"])
    assert files_of(backup) == {f"{STOCK}/prices.csv": b"ours\n"}
    conflict = "<<<<<<< ours\nours\n=======\ntheirs\n>>>>>>> theirs\n"
    assert (dest / STOCK / "prices.csv").read_text() == (conflict if has_record else "theirs\n")
    write_files(dest / STOCK, {"prices.csv": "theirs\n"})
    write_files(shop / STOCK, {"prices.csv": "again\n"})
    assert f"are in {backup.parent}" in migrate(shop, dest, "--update").stdout


def test_a_change_that_a_plain_run_passed_over_still_arrives_with_update(shop, dest):
    write_files(shop / STOCK, {"prices.csv": "v2\n"})
    migrate(shop, dest)
    migrate(shop, dest, "--update")
    assert (dest / STOCK / "prices.csv").read_text() == "v2\n"


@pytest.mark.parametrize("theirs", ["ours\n", "v1\r\n"])
def test_a_move_keeps_a_tool_whose_data_is_not_in_the_destination_byte_for_byte(shop, dest, theirs):
    (shop / "tasks").rename(shop / "old")
    write_files(dest / STOCK, {"prices.csv": theirs})
    assert (migrate(shop, dest, "--move").status, (shop / STOCK).exists()) == (1, True)
    is_gone = migrate(shop, dest, "--move", "--update").status == 0
    assert (shop / STOCK).exists() != is_gone
    assert ((dest if is_gone else shop) / STOCK / "prices.csv").read_bytes() == b"v1\n"


def test_the_record_is_versioned_and_names_no_folder_of_this_machine(shop, dest):
    record = json.loads((dest / FILE).read_text())
    digest = kilnfmt(shop, "show", "stock", "--format", "json").json["digest"]
    item = record["items"]["code_tool:103"]
    assert (record["version"], item["source"], item["source_id"], item["digest"]) == (
        1,
        "../shop",
        "103",
        digest,
    )


@pytest.mark.parametrize(
    ("given", "recorded"),
    [
        ("https://example.invalid/a.git?token=secret#main", "https://example.invalid/a.git#main"),
        ("ssh://git:secret@example.invalid/a.git", "ssh://git@example.invalid/a.git"),
        ("https://secret@example.invalid/a.git", "https://example.invalid/a.git"),
        ("git@example.invalid:a.git", "git@example.invalid:a.git"),
    ],
)
def test_no_credential_is_recorded(dest, given, recorded):
    assert source_name(given, None, dest) == recorded


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("<<<<<<< ours\n", "conflict markers"),
        ('{"version": 2}', "newer kilnfmt"),
        ('{"version": 1}', "not a record"),
    ],
)
def test_a_record_that_cannot_be_read_stops_the_run(shop, dest, text, cause):
    before = files_of(write_files(dest, {FILE: text}))
    result = migrate(shop, dest, "--update")
    assert (result.status, cause in result.stderr, FILE in result.stderr, files_of(dest)) == (
        2,
        True,
        True,
        before,
    )
