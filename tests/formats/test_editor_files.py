"""What an editor leaves beside an open file changes no approval."""

import pytest

from kilnfmt.formats.discovery import find_projects
from kilnfmt.trees.objects import commit_tree
from tests.formats.test_contract import SAMPLES
from tests.support.commands import commit_all, kilnfmt, states
from tests.support.projects import write_files

LOCK = "author@desk.example.4242:1700000000"
TEST = "import tool\n\n\ndef test_it():\n    assert tool.run(text='a')\n"


def open_everything(root):
    for path in [path for path in root.rglob("*") if path.is_file()]:
        path.with_name(f".#{path.name}").symlink_to(LOCK)
        for name in ("{}~", "{}.~1~", "#{}#", ".{}.swp", "{}___jb_tmp___"):
            path.with_name(name.format(path.name)).write_bytes(b"b0VIM\xff")


@pytest.mark.parametrize("name", ["kiln", "kerf", "n8n", "basetool"])
def test_locks_and_backups_change_no_approval_and_fail_no_test(tmp_path, name):
    sample = SAMPLES[name]
    sample.write(tmp_path)
    more = {"kiln": {sample.file.replace("tool.py", "test_tool.py"): TEST}, "basetool": {"shout.toml": ""}}
    write_files(tmp_path, more.get(name, {}))
    kilnfmt(tmp_path, "trust", "--all", "--yes")
    arguments = '{"text": "hi"}' if isinstance(sample.arguments, dict) else "hi"
    assert kilnfmt(tmp_path, "snapshot", sample.tool, "--args", arguments).status == 0
    before = states(tmp_path)
    open_everything(tmp_path)
    assert states(tmp_path) == before
    assert (kilnfmt(tmp_path, "check").status, kilnfmt(tmp_path, "test").status) == (0, 0)
    commit_all(tmp_path)
    (project,) = find_projects(commit_tree(str(tmp_path), "HEAD"))
    assert {(a.kind, a.id) for a in project.artifacts if not a.problems} == before.keys()
    assert len(project.artifacts) == len(before)


@pytest.mark.parametrize("target", [LOCK, f"../../{LOCK}", "elsewhere"])
def test_a_link_that_may_lead_to_code_is_no_lock(tmp_path, target):
    SAMPLES["kerf"].write(tmp_path)
    write_files(tmp_path, {f"tools/{LOCK}": "print('Kerf loads this')\n"})
    (tmp_path / "tools/.#shout.py").symlink_to(target)
    commit_all(tmp_path)
    assert states(tmp_path)["kerf_file", "tools/.#shout.py"] == "new"
    (project,) = find_projects(commit_tree(str(tmp_path), "HEAD"))
    assert project.with_key("kerf_file:tools/.#shout.py")
