"""A fault at every write, in turn."""

import contextlib
import itertools
import os
import resource
from functools import partial

import pytest

from kilnfmt import KilnfmtError
from kilnfmt.jobs.migrate.migration import migrate_tools
from tests.support.commands import kilnfmt, kilnfmt_process, states
from tests.support.faults import failing_write, is_killed_at_write
from tests.support.kiln_view import kiln_versions
from tests.support.projects import files_of, schema, write_files, write_server, write_tool


def projects(folder):
    """A cycle that needs a server, and a destination in which one of the cycle's ids is taken."""
    source, dest = folder / "source", folder / "dest"
    write_files(write_tool(source, "1", "ping", calls=["2"]), {"test_tool.py": "def test_it(): ...\n"})
    write_tool(source, "2", "pong", calls=["1", "mcp::local::3::count"])
    write_server(source, "3", "Depot", command="depot")
    write_tool(dest, "2", "other", "def run(n):\n    return n\n", schema(n="integer"))
    kilnfmt(source, "trust", "--all", "--yes")
    return source, dest


def fail(number, action, for_good=False):
    with failing_write(number, for_good=for_good) as failed, contextlib.suppress(KilnfmtError):
        action()
    return bool(failed)


@pytest.mark.kiln
@pytest.mark.parametrize(
    ("mode", "strike"),
    [
        pytest.param("move", is_killed_at_write, id="move killed"),
        pytest.param("update", is_killed_at_write, id="update killed"),
        pytest.param("move", partial(fail, for_good=True), id="move with every later write failing"),
        pytest.param("update", fail, id="update with one write failing"),
    ],
)
def test_both_projects_stay_whole_and_a_second_run_finishes(tmp_path, strike, mode):
    source, dest = projects(tmp_path / "undisturbed")
    old_source, old_dest, old_files = kiln_versions(source), kiln_versions(dest), files_of(dest)
    migrate_tools(source, dest, tools=["ping"], confirm=bool, **{mode: True})
    new_dest, wanted = kiln_versions(dest), (files_of(source), files_of(dest), states(dest))
    for number in itertools.count(1):
        source, dest = projects(tmp_path / str(number))
        run = partial(migrate_tools, source, dest, tools=["ping"], confirm=bool, **{mode: True})
        if not strike(number, run):
            break
        in_source, in_dest = kiln_versions(source), kiln_versions(dest)
        assert in_source <= old_source and in_dest <= old_dest | new_dest
        assert in_source == old_source or in_dest == new_dest
        assert strike is not fail or files_of(dest) == old_files or in_dest == new_dest
        run()
        assert (files_of(source), files_of(dest), states(dest)) == wanted
    assert number > 30


def test_a_write_that_the_system_cuts_short_leaves_nothing(shop, dest):
    write_files(shop / "code_tools" / "103 - Stock", {"big.csv": "x" * 200_000})
    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (100_000, 100_000))
    result = kilnfmt_process(shop, "migrate", ".", dest, preexec_fn=limit)
    assert result.status == 2 and "cannot write" in result.stderr
    assert os.listdir(dest) == ["project.kiln"]


@pytest.mark.skipif(os.geteuid() == 0, reason="root may write anywhere")
def test_a_read_only_folder_undoes_what_was_already_in_place(shop, dest):
    (dest / "external_tool_servers").mkdir(mode=0o555)
    result = kilnfmt(shop, "migrate", ".", dest)
    assert result.status == 2 and "Permission denied" in result.stderr
    assert list(files_of(dest)) == ["project.kiln"]


def test_a_tool_that_lands_in_the_destination_meanwhile_stops_the_migration(shop, dest):
    with pytest.raises(KilnfmtError, match="meanwhile"):
        migrate_tools(shop, dest, confirm=lambda _: write_tool(dest, "101", "other"))
    assert os.listdir(dest / "code_tools") == ["101 - Other"]
