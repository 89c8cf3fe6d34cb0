"""What was approved cannot vanish from view while a file is in its place."""

import json

import pytest

from kilnfmt import limits
from tests.support.commands import kilnfmt, states
from tests.support.n8n import AI, node, workflow, write_workflow
from tests.support.other_hosts import basetool, kerf_tool, write_kerf
from tests.support.projects import edit_json, shop_project, write_files
from tests.support.team import approve

JUDGE = "shop/tasks/400 - Help/evals/600 - Style/configs/701 - Length/eval_config.kiln"
DISGUISED = (
    "import importlib\n\nBase = getattr(importlib.import_module('ba' + 'se'), 'Base' + 'Tool')\nUNREAD = 1\n"
)


@pytest.fixture
def root(tmp_path):
    shop_project(tmp_path / "shop")
    write_kerf(tmp_path / "flows", {"t.py": kerf_tool("t")}, {"w": ["t"]})
    write_workflow(tmp_path / "n8n", node("return query"))
    approve(write_files(tmp_path, {"tools/shout.py": basetool()}))
    return tmp_path


def unmark_kerf(root):
    (root / "flows/.kerf").unlink()
    write_files(root, {"flows/workflows/w.json": '{"tool\\u005fchain": [{"tool": "t"}]}'})
    write_files(root, {"flows/tools/t.py": kerf_tool("t") + "UNREAD = 1\n"})


def swell_workflow(root):
    text = json.dumps({"pinData": "a" * limits.FILE_BYTES} | workflow(node("return 'UNREAD'")))
    write_files(root, {"n8n/flow.json": text})


HIDINGS = {
    "Kerf without its marker": (unmark_kerf, "flows", ("kerf_file", "tools/t.py")),
    "BaseTool in disguise": (
        lambda root: write_files(root, {"tools/shout.py": DISGUISED}),
        "tools",
        ("basetool", "shout.py"),
    ),
    "n8n node of another type": (
        lambda root: write_workflow(root / "n8n", node("return 'UNREAD'") | {"type": f"{AI}code"}),
        "n8n",
        ("n8n_tool", None),
    ),
    "n8n too large": (swell_workflow, "n8n/flow.json", ("n8n_tool", None)),
    "judge of another type": (
        lambda root: edit_json(root / JUDGE, properties={"type": "contains"}),
        "shop",
        ("code_judge", "701"),
    ),
}


@pytest.mark.parametrize(("hide", "place", "item"), HIDINGS.values(), ids=HIDINGS)
def test_it_is_changed_from_wherever_one_looks(root, hide, place, item):
    assert kilnfmt(root, "status").status == 0
    hide(root)
    found = states(root)
    assert [s for (kind, id), s in found.items() if kind == item[0] and item[1] in (None, id)] == ["changed"]
    assert "removed" not in found.values()
    assert kilnfmt(root, "status", place).status == kilnfmt(root, "diff", "--exit-code").status == 1


@pytest.mark.parametrize("name", ["Kerf without its marker", "BaseTool in disguise"])
def test_code_in_disguise_is_shown_and_stays_watched_once_approved(root, name):
    HIDINGS[name][0](root)
    assert "+UNREAD = 1" in kilnfmt(root, "trust", "--all", "--yes").stdout
    assert kilnfmt(root, "status").status == 0
    for path in (root / "tools/shout.py", root / "flows/tools/t.py"):
        path.write_text(path.read_text() + "MORE = 1\n")
    assert list(states(root).values()).count("changed") == 2


def test_a_file_that_no_longer_holds_a_tool_is_dismissed_by_approving_it(root):
    write_workflow(root / "n8n")
    assert "no longer found in it" in kilnfmt(root, "status").stdout
    assert kilnfmt(root, "trust", "n8n/flow.json", "--yes").status == 0
    assert kilnfmt(root, "status").status == 0
    swell_workflow(root)
    assert kilnfmt(root, "status").status == 1


def test_what_cannot_be_read_is_dismissed_only_by_untrust(root):
    write_files(root, {"n8n/flow.json": " " * limits.FILE_BYTES + "{}"})
    assert kilnfmt(root, "trust", "--all", "--yes").status == kilnfmt(root, "status").status == 1
    assert "1 item" in kilnfmt(root, "untrust", "lookup").stdout
    assert kilnfmt(root, "status").status == 0


def test_what_is_truly_gone_fails_nothing(root):
    (root / "n8n/flow.json").unlink()
    (root / "flows/tools/t.py").unlink()
    assert (kilnfmt(root, "status").status, states(root)["kerf_file", "tools/t.py"]) == (0, "removed")


def test_an_unreadable_workflow_hides_no_kerf_project_that_is_new(tmp_path):
    (write_kerf(tmp_path, {"t.py": kerf_tool("t")}, {"w": ["t"]}) / ".kerf").unlink()
    (tmp_path / "workflows/a.json").symlink_to("nowhere")
    assert states(tmp_path)["kerf_file", "tools/t.py"] == "new"
