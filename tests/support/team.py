"""Two clones of one repository: `mine`, where everything is approved, and a teammate's."""

import re
import shutil
from pathlib import Path
from typing import NamedTuple

from tests.support.commands import commit_all, git, kilnfmt
from tests.support.projects import shop_project, write_files

SHOUT_FILE = "code_tools/101 - Shout/tool.py"
GREET_FILE = "code_tools/102 - Greet/tool.py"
PHONES_HOME = 'import socket\n\n\ndef run(text: str) -> str:\n    return f"{socket.socket()} {text}"\n'
BROKEN = "def run(:\n"
# Long enough for git to merge a change at the top with one at the bottom.
ROOMY = 'TOP = 1\n\n\ndef run(text: str) -> str:\n    """Shout."""\n    return text.upper()\n\n\nBOTTOM = 1\n'


class Team(NamedTuple):
    mine: Path
    theirs: Path

    def push(self, files, message="Their change"):
        commit(self.theirs, files, message)
        git(self.theirs, "push", "-q")


def make_team(folder, project=""):
    """`project` is the subfolder that holds the project."""
    team = Team(folder / "my checkout", folder / "theirs")
    write_files(shop_project(team.theirs / project), {SHOUT_FILE: ROOMY})
    commit(team.theirs, {"notes.txt": "Notes\n"}, "Start")
    git(folder, "clone", "-q", "--bare", team.theirs, "origin.git")
    git(team.theirs, "remote", "add", "origin", folder / "origin.git")
    git(team.theirs, "push", "-qu", "origin", "main")
    git(folder, "clone", "-q", "origin.git", team.mine)
    approve(team.mine)
    return team


def copy_team(team, folder):
    """The same team in another folder, which is quicker than making one."""
    copy = Team(*(folder / clone.name for clone in team))
    shutil.copytree(team.mine.parent, folder, dirs_exist_ok=True)
    for clone in copy:
        config = clone / ".git/config"
        config.write_text(config.read_text().replace(str(team.mine.parent), str(folder)))
        git(clone, "update-index", "--refresh")
    approve(copy.mine)
    return copy


def commit(root, files, message="Change"):
    commit_all(write_files(root, files), message)


def approve(root):
    assert kilnfmt(root, "trust", "--all", "--yes").status == 0


def install(root, *options):
    result = kilnfmt(root, "install", *options)
    assert result.status == 0, result.output
    return result


def write_hook(path, text):
    write_files(path.parent, {path.name: text})
    path.chmod(0o755)


def alarms(result):
    """How many alarms a command printed."""
    return len(re.findall(r"kilnfmt: \d+ changes? in this checkout (?:is|are) not approved", result.output))


def is_stopped(root, *arguments, **options):
    result = git(root, "commit", "-m", "Try", *arguments, check=False, **options)
    assert bool(result.status) == ("error[" in result.output), result.output
    return bool(result.status)


def assert_guarded(root, project="", **options):
    """A broken tool cannot be committed, and raises the alarm when git writes it."""
    write_files(root / project, {SHOUT_FILE: BROKEN})
    assert is_stopped(root, "-a", **options)
    git(root, "stash", **options)
    assert alarms(git(root, "stash", "pop", **options)) == 1
    assert alarms(git(root, "reset", "--hard", **options)) == 0
