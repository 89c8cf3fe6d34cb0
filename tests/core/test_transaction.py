"""The jobs that write several files outside Kiln's own commands do so as one."""

import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import filelock  # noqa: F401  # Its import tries some writes, which must not be among those counted.
import pytest

import kilnfmt
from kilnfmt.check.fix import writing
from kilnfmt.core.locks import locked
from kilnfmt.core.transaction import transaction
from tests.support.faults import failing_write
from tests.support.other_hosts import kerf_tool
from tests.support.projects import files_of, write_files

UNTIDY = {".kerf": "", **{f"tools/{name}.py": kerf_tool(name, "return ( input_data )") for name in "abc"}}


def test_a_full_disk_at_any_write_leaves_all_files_changed_or_none(tmp_path):
    old, new = {"a": b"old", "deep/b": b"old"}, {"a": b"new", "deep/b": b"new", "fresh/c": b"new"}
    outcomes = []
    for number in count(1):
        root = write_files(tmp_path / str(number), old)
        with failing_write(number) as failed:
            try:
                with transaction(root) as change:
                    for path, data in new.items():
                        change.write(path, data)
            except kilnfmt.KilnfmtError:
                outcomes.append(old)
            else:
                outcomes.append(new)
        with transaction(root):
            assert files_of(root) == outcomes[-1]
        if not failed:
            break
    assert (outcomes[0], outcomes[-1]) == (old, new)


def test_fmt_waits_for_another_writer_and_does_not_overwrite_its_work(tmp_path, monkeypatch):
    root, arrived = write_files(tmp_path, UNTIDY), threading.Event()
    monkeypatch.setattr(writing, "transaction", lambda *arguments: arrived.set() or transaction(*arguments))
    with ThreadPoolExecutor(1) as pool:
        with transaction(root) as change:
            formatting = pool.submit(kilnfmt.format_tools, root)
            assert arrived.wait(60)
            change.write("tools/b.py", b"theirs = 1\n")
        result = formatting.result()
    assert [path[-4:] for path in result.changed] == ["a.py", "c.py"]
    assert ["b.py has changed" in trouble.message for trouble in result.troubles] == [True]
    assert (root / "tools/b.py").read_text() == "theirs = 1\n"


def test_an_export_that_cannot_finish_restores_what_it_replaced(shop, tmp_path):
    out = write_files(tmp_path / "out", {"tools/shout.py": "mine = 1\n", "workflows": "not a folder"})
    before = files_of(out)
    with pytest.raises(kilnfmt.KilnfmtError, match="cannot write"):
        kilnfmt.export_tool(shop, "shout", to="kerf", output=out, force=True)
    assert files_of(out) == before


def test_a_lock_can_be_taken_again_by_its_holder_and_leaves_nothing_in_the_project(tmp_path):
    root = write_files(tmp_path / "project", {"a": "1"})
    (tmp_path / "link").symlink_to(root)
    with locked(root, tmp_path / "link"), locked(root):
        assert [path.name for path in root.iterdir()] == ["a"]


def test_a_project_can_be_changed_without_a_state_folder(tmp_path, monkeypatch):
    root = write_files(tmp_path, {"a": "1"})
    monkeypatch.setenv("KILNFMT_STATE_DIR", str(root / "a/state"))
    with transaction(root) as change:
        change.write("b", b"2")
    assert files_of(root) == {"a": b"1", "b": b"2"}
