"""Install a release, store all that it can store, upgrade in place, and carry on."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.generated import ROOT
from tests.support.commands import Result, commit_all, git
from tests.support.installing import install_into, run
from tests.support.models import scripted_model
from tests.support.programs import require
from tests.support.projects import files_of, write_files, write_server
from tests.support.signing import make_key, public
from tests.support.team import alarms

pytestmark = pytest.mark.installs

FIRST, SECOND = RELEASES = ["d9cec34", "154995e"]
# What CHANGELOG.md tells a program to change.
NEW_DEFAULTS = {("new_tool", "approve"), ("edit_tool", "approve"), ("serve_tools", "log")}
UPGRADE_STEPS = {
    "project.delete(tool)": "project.delete(tool, force=True)",
    'remove_tool(project, "greet")': 'remove_tool(project, "greet", force=True)',
}
# All that has gone since the releases, with the words for it in CHANGELOG.md.
REMOVED_FLAGS = {
    ("build", "--allow-network"): "--allow-network",
    ("dev", "--allow-network"): "--allow-network",
    ("pin", "--allow-network"): "--allow-network",
    ("run", "--allow-network"): "--allow-network",
    ("serve", "--allow-network"): "--allow-network",
    ("snapshot", "--allow-network"): "--allow-network",
    ("test", "--allow-network"): "--allow-network",
    ("allow", "--remove"): "allow --remove",
    ("build", "--function"): "build --function",
    ("export", "--to"): "export --to",
    ("graph", "tree"): "graph --format tree",
    ("new", "--name"): "new --name NAME",
    ("python", "--undo"): "python --undo",
    ("run", "--context"): "run --context",
    ("snapshot", "--context"): "snapshot --context",
    ("test", "--junit-xml"): "test --junit-xml",
    ("test", "--junitxml"): "test --junitxml",
}
REMOVED_ARGUMENTS = {
    ("trust_tools", "confirm"): "trust_tools(confirm=ask)",
    ("trust_tools", "one_by_one"): "trust_tools(confirm=ask, one_by_one=True)",
}
KEYWORDS = "helpdesk/code_tools/820000000001 - Find Keywords"
CONFIG = """\
version = 1
strict = true
select = []
ignore = ["undescribed-parameter", "ruff:F401"]
exclude = ["drafts/*"]
ruff-select = ["B"]
n8n-profile = "sandbox"
"""
# Each of these gives the same result as often as it is run, in the workspace.
JSON_COMMANDS = [
    "check mine/helpdesk",
    "check faulty",
    "status mine",
    "status faulty",
    "check mine",
    "list mine",
    "-C mine show triage_ticket",
    "review faulty",
    "migrate mine/helpdesk empty --dry-run",
]
PRINT_HELPS = """
import contextlib, sys
from kilnfmt.cli import main

for command in sys.argv[1:]:
    sys.argv[1:] = [*command.split(), "--help"]
    with contextlib.suppress(SystemExit):
        main()
    print(end="\\0")
"""
DESCRIBE_API = """
import inspect, json, kilnfmt

def parameters(value):
    try:
        listed = inspect.signature(value).parameters.values()
    except (TypeError, ValueError):
        return []
    return [[p.name, p.kind.name, None if p.default is p.empty else repr(p.default)] for p in listed]

api = {name: getattr(kilnfmt, name) for name in kilnfmt.__all__}
for name, value in list(api.items()):
    if inspect.isclass(value):
        api |= {f"{name}.{member}": getattr(value, member) for member in vars(value) if member[0] != "_"}
print(json.dumps({name: parameters(value) for name, value in api.items()}))
"""


class Workspace(NamedTuple):
    """A user's folders, with the home that holds their approvals."""

    folder: Path
    environment: dict

    def kilnfmt(self, line, *more):
        command = [self.folder / "environment/bin/kilnfmt", *line.split(), *more]
        done = subprocess.run(command, cwd=self.folder, env=self.environment, capture_output=True, text=True)
        assert done.returncode in (0, 1), done.stderr
        return Result(done.returncode, done.stdout, done.stderr)

    def succeeds(self, line, *more):
        result = self.kilnfmt(line, *more)
        assert result.status == 0, result.output
        return result.stdout

    def git(self, clone, line):
        return git(self.folder / clone, *line.split(), check=False, env=self.environment)

    def edit(self, path, old, new):
        text = (self.folder / path).read_text()
        assert old in text
        (self.folder / path).write_text(text.replace(old, new))

    def promises(self):
        """All that a program can have been written against."""
        commands = re.findall(r"^  (\w+)  +[A-Z]", self.kilnfmt("--help").stdout, re.MULTILINE)
        printed = run("environment/bin/python", "-c", PRINT_HELPS, "", *commands, cwd=self.folder)
        helps = dict(zip(["", *commands], printed.split("\0")[:-1], strict=True))
        answers = {line: self.kilnfmt(f"{line} --format json") for line in JSON_COMMANDS}
        return {
            "api": json.loads(run("environment/bin/python", "-c", DESCRIBE_API, cwd=self.folder)),
            "flags": {
                (name, word)
                for name, text in helps.items()
                for usage in re.findall(r"^  (-\S+(?: \S+)*)", text, re.MULTILINE)
                for word in re.findall(r"-[\w-]+|(?<=[\[|])[\w-]+", usage)
            },
            "rules": {tuple(line.split()[:2]) for line in self.kilnfmt("explain").stdout.splitlines()},
            "json": {line: [answer.status, answer.json] for line, answer in answers.items()},
        }


def store_everything(workspace, examples, host_flag):
    folder = workspace.folder
    commit_all(write_files(shutil.copytree(examples, folder / "theirs"), {"kilnfmt.toml": CONFIG}))
    git(folder, "clone", "-q", "theirs", "mine")
    write_files(folder, {"empty/project.kiln": (examples / "helpdesk/project.kiln").read_text()})
    shutil.copytree(examples, folder / "faulty")
    workspace.edit(f"faulty/{KEYWORDS}/tool.py", "limit: int = 5", "limit: int, _hook=eval(nowhere)")
    # n8n 2 refuses the first release's import, which later versions rightly warn of.
    shop = folder / "faulty/n8n/shop.json"
    shop.write_text(shop.read_text().replace("import re", "re = _query"))
    for line in ("install", "trust --all --yes"):
        assert workspace.kilnfmt(f"-C mine {line}").status == 0
    workspace.kilnfmt("-C mine snapshot triage_ticket --name urgent --args", '{"text": "outage"}')
    workspace.kilnfmt(f"-C mine export find_keywords {host_flag} basetool --output ../exported/keywords.py")
    commit_all(folder / "mine")


def store_what_the_second_release_added(workspace, examples):
    """Each in a folder of its own, so that the clones are the same for every release."""
    folder, lead = workspace.folder, make_key(workspace.folder / "lead")
    commit_all(shutil.copytree(examples / "helpdesk", folder / "signing"))
    workspace.succeeds("-C signing trust --all --yes --sign --key", lead)
    shown = workspace.kilnfmt("-C signing show ticket_history --format json").stdout
    workspace.succeeds("-C signing untrust --sign --key", lead, "--digest", re.search(r"\w{64}", shown)[0])
    commit_all(folder / "signing")
    git(folder, "clone", "-q", "signing", "accepting")
    workspace.succeeds("-C accepting signers add lead", public(lead))

    shutil.copytree(examples / "helpdesk", folder / "source")
    shutil.copytree(examples / "basetool", folder / "basetool")
    write_files(folder, {"copies/project.kiln": (examples / "helpdesk/project.kiln").read_text()})
    workspace.succeeds("migrate source copies --tool find_keywords")
    write_server(
        folder / "pinning",
        "9",
        "Depot",
        command=sys.executable,
        args=[str(ROOT / "tests/support/mcp_server.py")],
    )
    shutil.copy(examples / "helpdesk/project.kiln", folder / "pinning")
    for line in ("-C pinning trust --all --yes", "-C pinning pin Depot", "-C basetool trust --all --yes"):
        workspace.succeeds(line)
    workspace.succeeds("-C basetool python", sys.executable)
    workspace.succeeds("-C basetool run reading_time.py --args", '{"text": "one two"}')
    require("bwrap")
    with scripted_model() as model:
        workspace.succeeds("-C source build Count --yes", *model.flags)


@pytest.fixture(scope="module", params=RELEASES)
def upgrade(request, tmp_path_factory):
    """The workspace, and what the release promised there."""
    folder = tmp_path_factory.mktemp("upgrade")
    if git(ROOT, "archive", "-o", folder / "release.tar", request.param, check=False).status:
        pytest.skip(f"this copy of the history lacks {request.param}")
    run("tar", "-xf", folder / "release.tar", cwd=(release := tmp_path_factory.mktemp("release")))
    workspace = Workspace(folder, dict(os.environ))
    install_into(folder / "environment", release if request.param == FIRST else f"{release}[mcp,builder]")
    store_everything(workspace, release / "examples", "--to" if request.param == FIRST else "--format")
    if request.param != FIRST:
        store_what_the_second_release_added(workspace, release / "examples")
    before = workspace.promises()
    install_into(folder / "environment", ROOT)
    [package] = folder.glob("environment/lib/*/site-packages/kilnfmt")
    for name in ("__init__.py", "__init__.pyi"):
        assert (package / name).read_text() == (ROOT / "kilnfmt" / name).read_text()
    return workspace, release, before, workspace.promises()


@pytest.fixture
def workspace(upgrade, tmp_path):
    """Each test finds the clones as the release left them."""
    workspace = upgrade[0]
    clones = [workspace.folder / "mine", workspace.folder / "theirs"]
    for clone in clones:
        shutil.copytree(clone, tmp_path / clone.name)
    yield workspace
    for clone in clones:
        shutil.rmtree(clone)
        shutil.move(tmp_path / clone.name, clone)


def assert_holds(new, old, where=""):
    """Objects may have gained keys, and prose may differ as is said here. Nothing else differs."""
    if isinstance(old, dict):
        for key in old:
            assert_holds(new[key], old[key], f"{where}/{key}")
    elif isinstance(old, list):
        for index, pair in enumerate(zip(new, old, strict=True)):
            assert_holds(*pair, f"{where}/{index}")
    elif where.endswith("/help"):
        assert new.startswith(old), where  # Advice may gain a further way.
    elif where.endswith("/summary") and isinstance(old, str):
        assert bool(new) == bool(old), where  # The changelog says that sentences are worded anew.
    else:
        assert new == old, where


def test_every_rule_is_still_there_and_every_flag_that_the_changelog_does_not_name(upgrade):
    workspace, _, before, after = upgrade
    assert ("check", "--staged") in before["flags"] and ("ambiguous-call", "error") in before["rules"]
    assert before["rules"] - after["rules"] == set()
    unlisted = before["flags"] - after["flags"]
    # A --yes that does nothing is still accepted, though no help lists it.
    ignored = {(command, flag) for command, flag in unlisted if flag in ("--yes", "-y")}
    for command, flag in ignored:
        workspace.succeeds(f"{command} {flag} --help")
    assert unlisted - ignored == before["flags"] & REMOVED_FLAGS.keys()


def test_the_changelog_gives_exactly_these_removals():
    section = (ROOT / "CHANGELOG.md").read_text("utf-8").partition("### Removed spellings")[2]
    first_column = " ".join(re.findall(r"^\| (`.*?) \|", section, re.MULTILINE))
    assert set(re.findall(r"`(.*?)`", first_column)) == {*REMOVED_FLAGS.values(), *REMOVED_ARGUMENTS.values()}


def test_every_function_takes_what_it_took(upgrade):
    *_, before, after = upgrade
    assert before["api"]["KilnProject.save"]
    for name, old in before["api"].items():
        new = after["api"][name]
        positional = [parameter for parameter in old if "POSITIONAL" in parameter[1]]
        assert new[: len(positional)] == positional, name
        had = {(name, parameter[0]) for parameter in old}
        gone = had - {(name, parameter[0]) for parameter in new}
        assert gone == had & REMOVED_ARGUMENTS.keys(), name
        changed = {(name, parameter[0]) for parameter in old if parameter not in new}
        assert changed - gone <= NEW_DEFAULTS, name
        assert [parameter for parameter in new if parameter not in old and parameter[2] is None] == [], name


def test_the_examples_of_the_releases_manual_still_run(upgrade, workspace):
    release = upgrade[1]
    program = re.findall(r"```python\n(.*?)```", (release / "docs/library.md").read_text(), re.DOTALL)
    program = "\n".join(program)
    for old, new in UPGRADE_STEPS.items():
        program = program.replace(old, new)
    assert run(workspace.folder / "environment/bin/python", "-Pc", program, cwd=release)


def test_json_and_exit_statuses_are_the_same(upgrade):
    *_, before, after = upgrade
    assert [status for status, _ in before["json"].values()][:4] == [0, 1, 0, 1]
    assert_holds(after["json"], before["json"])


def test_approvals_hold_and_their_stored_versions_give_a_diff(workspace):
    items = workspace.kilnfmt("status mine --format json").json["artifacts"]
    assert {item["state"] for item in items} == {"trusted"}
    assert {item["path"].split("/")[1] for item in items} == {"helpdesk", "kerf", "n8n", "basetool"}
    workspace.edit(f"mine/{KEYWORDS}/tool.py", "limit: int = 5", "limit: int = 6")
    assert "-def run(text: str, limit: int = 5)" in workspace.kilnfmt("-C mine diff").stdout


def test_a_snapshot_replays_and_can_fail(workspace):
    assert workspace.kilnfmt("-C mine test triage_ticket -k urgent").status == 0
    [snapshot] = workspace.folder.glob("mine/**/urgent.snapshot.json")
    workspace.edit(snapshot, "high", "low")
    assert workspace.kilnfmt("-C mine test triage_ticket -k urgent").status == 1


def test_settings_and_sidecars_are_read(workspace):
    workspace.edit(f"mine/{KEYWORDS}/tool.py", "import re\n", "import re\nimport os\n\nassert False\n")
    found = workspace.kilnfmt("check mine --format json").json["findings"]
    assert {"ruff:B011", "ruff:F401"} & {finding["rule"] for finding in found} == {"ruff:B011"}
    assert "keywords.toml" in files_of(workspace.folder / "exported")
    assert workspace.kilnfmt("check exported").status == 0


def test_the_releases_hooks_stop_a_commit_and_raise_the_alarm(workspace):
    workspace.edit(f"mine/{KEYWORDS}/tool.py", "def run(", "def run(:")
    assert "syntax-error" in workspace.git("mine", "commit -am Break").output
    workspace.git("mine", "checkout .")
    workspace.edit(f"theirs/{KEYWORDS}/tool.py", "limit: int = 5", "limit: int = 7")
    workspace.git("theirs", "commit -am More")
    assert alarms(workspace.git("mine", "pull --no-rebase --no-edit")) == 1


def test_the_releases_merge_driver_merges_by_key(workspace):
    # Git alone calls changes to neighbouring lines a conflict.
    path = f"{KEYWORDS}/code_tool.kiln"
    for clone, change in {"mine": {"name": "Mine"}, "theirs": {"description": "Theirs"}}.items():
        data = json.loads((workspace.folder / clone / path).read_text()) | change
        write_files(workspace.folder / clone, {path: json.dumps(data, indent=2)})
        assert workspace.git(clone, "commit --no-verify -am Change").status == 0
    assert workspace.git("mine", "pull --no-rebase --no-edit").status == 0
    merged = json.loads((workspace.folder / "mine" / path).read_text())
    assert (merged["name"], merged["description"]) == ("Mine", "Theirs")


def test_uninstall_takes_the_releases_hooks_away(workspace):
    def hooks():
        return [name for name in files_of(workspace.folder / "mine/.git/hooks") if "sample" not in name]

    assert "pre-commit" in hooks()
    workspace.kilnfmt("-C mine uninstall")
    assert (hooks(), "kilnfmt" in workspace.git("mine", "config --local --list").stdout) == ([], False)


def test_installing_again_replaces_the_releases_hooks(workspace):
    assert workspace.kilnfmt("status mine").stderr == ""
    output = workspace.kilnfmt("-C mine install").output
    assert output == "Installed the commit check, the alarm and the merge driver.\n"
    workspace.edit(f"theirs/{KEYWORDS}/tool.py", "limit: int = 5", "limit: int = 7")
    workspace.git("theirs", "commit -am More")
    assert alarms(workspace.git("mine", "pull --no-rebase --no-edit")) == 1


since_the_second = pytest.mark.parametrize("upgrade", [SECOND], indirect=True)


@since_the_second
def test_signers_signatures_and_revocations_still_count(workspace):
    items = workspace.kilnfmt("status accepting --format json").json["artifacts"]
    assert [(item["name"], item["revoked"]) for item in items if not item["approved_by"]] == [
        ("Ticket History", True)
    ]


@since_the_second
def test_a_migrations_record_still_ties_a_copy_to_its_source(workspace):
    path = KEYWORDS.removeprefix("helpdesk/") + "/tool.py"
    workspace.edit(f"source/{path}", "limit: int = 5", "limit: int = 9")
    workspace.edit(f"copies/{path}", "import re\n", "import re  # Ours.\n")
    workspace.succeeds("-C copies update --yes")
    merged = (workspace.folder / "copies" / path).read_text()
    assert "limit: int = 9" in merged and "# Ours." in merged


@since_the_second
def test_a_pin_a_conversation_the_chosen_python_and_the_last_result_open(workspace):
    assert "is as pinned" in workspace.succeeds("-C pinning pin Depot --check")
    assert "complete" in workspace.succeeds("build --list")
    assert "chosen for this checkout" in workspace.succeeds("-C basetool python")
    assert workspace.kilnfmt("-C basetool show reading_time.py --format json").json["last_result"]["ok"]
