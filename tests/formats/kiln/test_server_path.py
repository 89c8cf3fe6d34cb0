"""Script paths that cannot start from the folder in which Kiln starts a server."""

import shlex

import pytest

from kilnfmt.check.settings import Settings
from kilnfmt.formats.kiln.format import read_kiln
from kilnfmt.formats.kiln.rules.servers import server_path
from kilnfmt.trees.folder import FolderTree
from tests.support.commands import commit_all, findings
from tests.support.projects import write_files, write_project, write_server

# A command line, and the word in it that leads nowhere.
BROKEN = {
    "python servers/s.py": "servers/s.py",
    "python3.13 -u -X utf8 s.py": "s.py",
    "py.exe 'servers\\s.py'": "servers\\s.py",
    "python src/pack": "src/pack",
    "python ../servers/s.py": "../servers/s.py",
    "python ~/team/s.py": "~/team/s.py",
    "python $HOME/team/s.py": "$HOME/team/s.py",
    "./bin/serve": "./bin/serve",
    "env A=1 bin/serve": "bin/serve",
    ".venv/bin/python /team/s.py": ".venv/bin/python",
    "uv run --with mcp s.py": "s.py",
    "uv run --project /team python s.py": "s.py",
    "uv --directory servers run s.py": "servers",
    "uvx --from ./py depot": "./py",
    "npm --prefix=js start": "js",
    "npm start": "package.json",
    "yarn run serve": "package.json",
    "npx -y tsx src/index.ts": "src/index.ts",
    "node --import tsx src/index.ts": "src/index.ts",
    "deno run -A main.ts": "main.ts",
    "java -jar server.jar": "server.jar",
    "bash -e start.sh": "start.sh",
    "sh -c 'export A=1 && exec python s.py'": "s.py",
    "sh -c 'cd servers && python s.py'": "servers",
}
SOUND = [
    "python /team/s.py data/a.py",
    "python 'C:\\team\\s.py'",
    "'/Applications/My Tools/python' /team/s.py",
    "'C:\\Program Files\\nodejs\\node.exe' 'C:\\team\\s.js'",
    "python ../../../team/s.py",
    "python -m pack config.py",
    "python -c 'import a; a.run(1 / 2)'",
    "uv --directory /team run s.py",
    "uv run --frozen depot plugin.py",
    "uvx --from git+https://example.invalid/a.git depot",
    "npx -y @scope/server ./data",
    "npx -y user/repo",
    "npx chart.js",
    "deno run -A npm:server/main.js",
    "docker run -i image python s.py",
    "cmd /c npx.cmd server",
    "cmd /k server",
    "sh -c 'cd /team && python s.py'",
    "bash -lc 'python ~/team/s.py'",
    "sh -c 'python \"$TEAM/s.py\"'",
    "sh -c 'python $(which server)'",
]


def found_for(root, line):
    command, *args = shlex.split(line)
    write_server(write_project(root), "9", "Extra", command=command, args=args)
    return [finding for _, finding in server_path.check_project(read_kiln(FolderTree(root)), Settings())]


@pytest.mark.parametrize("line", BROKEN)
def test_a_path_that_leads_nowhere_is_named(tmp_path, line):
    [finding] = found_for(tmp_path, line)
    assert f"`{BROKEN[line]}`" in finding.message


@pytest.mark.parametrize("line", SOUND)
def test_what_can_start_is_not_reported(tmp_path, line):
    assert found_for(tmp_path, line) == []


def test_a_path_in_the_home_folder_is_given_as_kiln_can_reach_it(tmp_path):
    [finding] = found_for(tmp_path, "python ~/team/s.py")
    assert "`../../../team/s.py`" in finding.hint


def test_check_fails_with_a_path_that_mends_it(tmp_path):
    script = write_files(tmp_path, {"servers/s.py": ""}) / "servers/s.py"
    commit_all(tmp_path)
    [finding] = found_for(tmp_path / "agents", "python servers/s.py")
    assert f"`{script}`" in finding.hint
    assert [each["rule"] for each in findings(tmp_path, severity="error")] == ["server-path"]
    found_for(tmp_path / "agents", shlex.join(["python", str(script)]))
    assert findings(tmp_path, severity="error") == []
