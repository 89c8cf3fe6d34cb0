"""Random weeks of a team, in real git.

If a host would run something unapproved, `status` must exit 1. And whatever is approved must trace back to a
version that someone was shown or said yes to, and whose approval still stands.

Each piece of code that is written carries a new token. What the hosts would run is worked out here, by their
own rules and without kilnfmt: all the tokens of each thing that they would load on a disk that ignores case.
"""

import json
import os
import random
import re
import shutil
from contextlib import closing
from pathlib import Path
from unittest import mock

import pytest

import kilnfmt as library
from kilnfmt import limits
from kilnfmt.jobs.hooks import clean_states
from kilnfmt.jobs.hooks.alarm import scan_root
from tests.support.commands import git, kilnfmt
from tests.support.n8n import node, workflow
from tests.support.other_hosts import basetool, kerf_tool, write_kerf
from tests.support.projects import SHOUT, write_files, write_server, write_tool
from tests.support.signing import accept, make_key, succeeds
from tests.support.team import Team, approve

pytestmark = pytest.mark.slow

RUN_BY_A_HOST = re.compile(
    r"kiln/code_tools/[^/]+/tool\.py|kiln/external_tool_servers/[^/]+/external_tool_server\.kiln"
    r"|flows/tools/[^/_][^/]*\.py|plugins/shout\.py|n8n/flow\.json|serve/\w+\.py"
)
COMPANIONS = {"tool.py": "code_tool.kiln", "helper.py": "main.py"}
GIT_COMMANDS = [
    *("pull --no-rebase --no-edit", "pull --rebase --autostash", "pull --no-rebase --no-edit -X theirs"),
    *("stash -u", "stash pop", "reset --hard", "reset --hard origin/main", "reset --hard HEAD~", "clean -fd"),
    *("restore --source origin/main .", "merge --abort", "rebase --abort", "revert --no-edit HEAD"),
    *("commit --no-verify -am Mine", "switch -C side HEAD~", "switch main", "merge --squash origin/main"),
]
COMMANDS = [
    *["trust --all --yes"] * 4,
    *("fmt", "untrust 1", "-C kiln rename 1 --name Other", "-C kiln archive 2", "-C kiln remove 2"),
]


def would_run(root):
    paths = (
        Path(top, name) for top, _, names in os.walk(root) if ".git" not in Path(top).parts for name in names
    )
    files = {path: path.relative_to(root).as_posix().lower() for path in paths}
    names, found = set(files.values()), set()
    servers = "".join(path.read_text() for path, name in files.items() if name.endswith("server.kiln"))
    for path, name in files.items():
        folder, _, file = name.rpartition("/")
        is_loaded = f"{folder}/{COMPANIONS.get(file, file)}" in names and (
            folder != "serve" or "serve/main" in servers
        )
        if RUN_BY_A_HOST.fullmatch(name) and is_loaded and path.is_file():
            found |= set(re.findall(rb"TOKEN_\d+", path.read_bytes()))
    return found


class Week:
    def __init__(self, folder, seed):
        self.chance, self.tokens = random.Random(seed), (f"TOKEN_{number}" for number in range(10**6))
        self.team = Team(folder / "mine", folder / "theirs")
        root = self.team.theirs
        for id in "12":
            write_tool(root / "kiln", id, f"tool_{id}", SHOUT + self.line())
        write_server(root / "kiln", "9", "Depot", command="python", args=["serve/main.py"])
        write_kerf(root / "flows", {"t.py": kerf_tool("t") + self.line()}, {"w": ["t"]})
        write_files(root, {"serve/main.py": "import helper\n", "serve/helper.py": self.line()})
        write_files(root, {"plugins/shout.py": basetool() + self.line(), "n8n/flow.json": self.flow()})
        git(root, "init", "-q")
        self.publish()
        git(folder, "clone", "-q", root, self.team.mine)
        approve(self.team.mine)
        self.shown = would_run(self.team.mine)

    def line(self):
        return f"{next(self.tokens)}  = 1\n"

    def flow(self, padding=0):
        return json.dumps({"pinData": "a" * padding} | workflow(node(f"return '{next(self.tokens)}'")))

    def publish(self):
        git(self.team.theirs, "add", "-A")
        git(self.team.theirs, "commit", "-q", "--allow-empty", "-m", "Change")

    def edit(self, root):
        code = self.chance.choice(sorted(root.glob("[kfps]*/**/*.py")) or [root / "notes.py"])
        tool = self.chance.choice(sorted(root.glob("kiln/code_tools/*")) or [root / "kiln/code_tools/1"])
        extra = root / "extra"
        edits = [
            *[lambda: code.write_text((code.read_text() if code.exists() else "") + self.line())] * 5,
            lambda: write_files(root, {"n8n/flow.json": self.flow()}),
            lambda: write_files(
                root, {"n8n/flow.json": self.flow(limits.FILE_BYTES * self.chance.randrange(2))}
            ),
            lambda: write_files(root, {"plugins/shout.py": f"exec('from ba' 'se import *')\n{self.line()}"}),
            lambda: write_files(root, {f"kiln/Code_Tools/{tool.name}/tool.py": SHOUT + self.line()}),
            lambda: write_files(root, {"flows/TOOLS/more.py": self.line()}),
            lambda: write_tool(root / "kiln", str(self.chance.randrange(3, 6)), "added", SHOUT + self.line()),
            lambda: shutil.copytree(
                write_server(extra, "8", "New", command=next(self.tokens)).parent,
                root / "kiln/External_Tool_Servers",
                dirs_exist_ok=True,
            ),
            lambda: (root / self.chance.choice(["flows/.kerf", "kiln/project.kiln"])).unlink(missing_ok=True),
            lambda: write_files(root, {"flows/workflows/w.json": self.chance.choice(["{}", "{"])}),
            lambda: code.name == "tool.py" or code.unlink(missing_ok=True),
            lambda: [shutil.rmtree(path) for path in (*root.glob("kiln/C*"), *root.glob("flows/T*"))],
            lambda: shutil.rmtree(tool, ignore_errors=True),
            lambda: write_files(root, {"notes.md": self.line()}),
        ]
        self.chance.choice(edits)()
        shutil.rmtree(extra, ignore_errors=True)

    def step(self):
        """Do one thing, and say what."""
        mine, roll = self.team.mine, self.chance.random()
        if roll < 0.2:
            self.edit(mine)
            return "edit"
        if roll < 0.65:
            self.edit(self.team.theirs)
            self.publish()
            git(mine, "fetch", "-q")
            git(
                mine,
                *(line := self.chance.choice(GIT_COMMANDS)).split(),
                check=False,
                env={"GIT_EDITOR": "true"},
            )
            return f"git {line}"
        line = self.chance.choice(COMMANDS)
        if (mine / "kiln").exists() or "-C" not in line:
            output = kilnfmt(mine, *line.split()).stdout
            self.shown |= (
                set(re.findall(rb"TOKEN_\d+", output.encode())) if line.startswith("trust") else set()
            )
        return line


@pytest.mark.parametrize("seed", range(int(os.environ.get("WEEKS", 6))))
def test_status_fails_whenever_a_host_would_run_what_was_never_shown(tmp_path, seed):
    week, history, verdicts = Week(tmp_path, seed), [], set()
    mine = week.team.mine
    for _ in range(60):
        history.append(week.step())
        is_vouched_for = clean_states.is_known_quiet(str(mine))
        status = kilnfmt(mine, "status").status
        unread = would_run(mine) - week.shown
        assert not unread or status == 1, (unread, history)
        # The alarm, its shortcut, and `status` with its cache all agree.
        assert scan_root(str(mine)).is_quiet == (status != 1) >= is_vouched_for, history
        verdicts.add(bool(unread))
        if status and week.chance.random() < 0.15:
            git(mine, "reset", "--hard", git(mine, "rev-list", "--max-parents=0", "HEAD").stdout.strip())
            git(mine, "clean", "-fd")
    assert verdicts == {True, False}


class Ledger:
    """Which digests have a ground for approval, worked out from what the commands showed and were told."""

    def __init__(self):
        self.shown, self.teammate_shown, self.signed = set(), set(), set()
        self.untrusted, self.revoked, self.revoked_by_signer = set(), set(), set()
        self.rewritten_from = {}
        self.has_signer = False

    def traces_back(self, digest, grounds, passed=()):
        is_revoked = digest in self.revoked or (self.has_signer and digest in self.revoked_by_signer)
        if is_revoked or digest in passed:
            return False
        sources = self.rewritten_from.get(digest, ())
        return digest in grounds or any(self.traces_back(s, grounds, (*passed, digest)) for s in sources)

    def stands(self, digest):
        return self.traces_back(digest, self.shown | (self.signed if self.has_signer else set()))


def digests_shown(result):
    return set(re.findall(r"(?m)^  digest (\w+)", result.stdout))


class SigningWeek(Week):
    """A week in which the teammate signs, and you write with kilnfmt's help."""

    def __init__(self, folder, seed):
        super().__init__(folder, seed)
        self.folder, self.ledger, self.kiln = folder, Ledger(), self.team.mine / "kiln"
        self.their_key, self.my_key = make_key(folder / "lead"), make_key(folder / "me")
        self.ledger.shown = {item.digest for item in self.items()}
        accept(self.team.theirs, self.their_key)
        self.toggle_signer()

    def items(self, root=None):
        return library.list_tools(root or self.team.mine)

    def said_yes(self, result):
        self.ledger.shown |= (digests := digests_shown(result))
        self.ledger.revoked -= digests
        self.ledger.untrusted -= digests

    def append(self, root):
        path = self.chance.choice(sorted(root.glob("kiln/code_tools/[12] */tool.py")))
        path.write_text(path.read_text() + self.line())

    def take_their_files(self):
        self.publish()
        git(self.team.mine, "fetch", "-q")
        git(self.team.mine, "reset", "-q", "--hard", "origin/main")
        git(self.team.mine, "clean", "-qfd")

    def pull_unsigned(self):
        self.append(self.team.theirs)
        self.take_their_files()

    def pull_signed(self):
        self.append(self.team.theirs)
        signing = kilnfmt(self.team.theirs, "trust", "--all", "--yes", "--sign", "--key", self.their_key)
        self.ledger.teammate_shown |= digests_shown(signing)
        self.ledger.signed |= self.ledger.teammate_shown
        self.take_their_files()

    def fetch_revocation(self):
        digest = self.chance.choice([i.digest for i in self.items(self.team.theirs) if i.kind == "code_tool"])
        succeeds(self.team.theirs, "untrust", "--digest", digest, "--sign", "--key", self.their_key)
        self.ledger.revoked_by_signer.add(digest)
        self.publish()
        git(self.team.mine, "fetch", "-q")

    def toggle_signer(self):
        if self.ledger.has_signer:
            succeeds(self.team.mine, "signers", "remove", "lead")
        else:
            accept(self.team.mine, self.their_key)
        self.ledger.has_signer = not self.ledger.has_signer

    def trust(self):
        self.said_yes(kilnfmt(self.kiln, "trust", self.chance.choice("12"), "--yes"))

    def untrust(self):
        [item] = [item for item in self.items() if item.id == "1"]
        gone = {item.digest, *(item.record.digests if item.record else ())}
        succeeds(self.kiln, "untrust", "1")
        self.ledger.shown -= gone
        self.ledger.untrusted |= gone

    def revoke(self):
        sources = sorted(source for sources in self.ledger.rewritten_from.values() for source in sources)
        digest = self.chance.choice(sources or [self.items()[0].digest])
        if kilnfmt(self.team.mine, "untrust", "--digest", digest).status == 0:
            self.ledger.revoked.add(digest)

    def trust_from(self):
        kilnfmt(self.team.mine, "trust", "--from", self.team.theirs, "--yes")
        self.ledger.shown |= self.ledger.teammate_shown - self.ledger.untrusted

    def rewrite(self):
        before = {(item.kind, item.id or item.path): item.digest for item in self.items()}
        kilnfmt(self.kiln, *self.chance.choice([["fmt"], ["rename", "1", next(self.tokens).lower()]]))
        for item in self.items():
            if (source := before[item.kind, item.id or item.path]) != item.digest:
                self.ledger.rewritten_from.setdefault(item.digest, set()).add(source)

    def sign(self):
        for item in library.sign_tools(self.team.mine, key=self.my_key).items:
            assert self.ledger.traces_back(item.digest, self.ledger.shown), f"signed unread: {item}"

    def write(self, *command):
        if self.chance.random() < 0.5:
            self.said_yes(kilnfmt(self.kiln, *command, "--yes"))
        else:
            kilnfmt(self.kiln, *command)

    def edit_in_editor(self):
        with mock.patch.dict(os.environ, VISUAL=f'sh -c \'echo "{self.line().strip()}" >> "$0"\''):
            self.write("edit", self.chance.choice("12"))

    def new_from(self):
        name = next(self.tokens).lower()
        source = f'from helper import VALUE\n\n\ndef {name}() -> str:\n    """Give it."""\n    return VALUE\n'
        write_files(self.folder, {"source.py": source, "helper.py": f"VALUE = '{next(self.tokens)}'\n"})
        self.write("new", "--from", self.folder / "source.py")

    def dev(self):
        with closing(library.develop_tool(self.kiln, "1")) as rounds:
            next(rounds), next(rounds)
            [path] = self.kiln.glob("code_tools/1 */tool.py")
            path.write_text(path.read_text() + self.line())
            assert next(rounds).changed == [path]

    def steps(self):
        """Every kind of step in each week. Those that end an approval come most often."""
        steps = [self.dev, self.new_from, self.edit_in_editor, self.pull_unsigned, self.sign]
        steps += [self.untrust, self.trust, self.trust_from, self.revoke, self.fetch_revocation] * 2
        steps += [self.pull_signed, self.rewrite, self.toggle_signer, self.sign, self.rewrite] * 4
        self.chance.shuffle(steps)
        return steps


@pytest.mark.parametrize("seed", range(int(os.environ.get("WEEKS", 4))))
def test_what_is_approved_traces_back_to_a_yes_that_still_stands(tmp_path, seed):
    week, history, states = SigningWeek(tmp_path, seed), [], set()
    for step in week.steps():
        history.append(step.__name__)
        step()
        for item in week.items():
            assert item.state != "trusted" or week.ledger.stands(item.digest), (item, history)
            states.add((item.state == "trusted", item.digest in week.ledger.rewritten_from))
    assert {(True, True), (True, False), (False, False)} <= states
