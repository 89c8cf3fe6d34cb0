import mimetypes
import os
import socket
import ssl
import sys
import time
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from kilnfmt.jobs.hooks.scripts import shipped
from kilnfmt.run import limits
from kilnfmt.run.launch import Sandbox
from kilnfmt.run.runner import Runner
from tests.support.commands import kilnfmt, states
from tests.support.projects import write_files, write_tool
from tests.support.running import run_approved, tool_doing

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("bubblewrap")]


def sandboxed(root, body, *flags):
    """Run `body` unapproved, as a nested tool: that is inside only if both are."""
    tool_doing(root, body, "2", "inner")
    tool_doing(root, "return tools.inner()", calls=["2"])
    return kilnfmt(root, "run", "main", "--sandbox", *flags)


def attempt(action):
    return f"try:\n    {action}\nexcept OSError:\n    return 'blocked'\nreturn 'got through'"


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server.getsockname()[1]


def test_the_network_is_closed_unless_asked_for(tmp_path, port):
    body = attempt(f"import socket; socket.create_connection(('127.0.0.1', {port}), 30).close()")
    assert sandboxed(tmp_path, body).stdout == "blocked\n"
    assert sandboxed(tmp_path, body, "--network").stdout == "got through\n"


@pytest.mark.parametrize("tool", ["main", "inner"])
def test_host_files_cannot_be_read(tmp_path, tool):
    sandboxed(tmp_path, attempt(f"open({str(tmp_path / 'project.kiln')!r})"))
    assert kilnfmt(tmp_path, "run", tool, "--sandbox").stdout == "blocked\n"
    assert run_approved(tmp_path, tool=tool).stdout == "got through\n"


def test_a_shared_folder_can_be_read_but_not_written(tmp_path):
    shared = write_files(tmp_path / "shared", {"data": "text"})
    assert sandboxed(tmp_path, f"return open('{shared}/data').read()", "--share", shared).stdout == "text\n"
    assert (
        sandboxed(tmp_path, attempt(f"open('{shared}/data', 'w')"), "--share", shared).stdout == "blocked\n"
    )


def test_the_interpreter_is_read_only_and_brings_nothing_else_along(tmp_path, bare_environment):
    for action in ("open(sys.prefix + '/lib/planted', 'w')", "open(sys.prefix + '/stray.txt')"):
        assert sandboxed(tmp_path, attempt(action), "--python", bare_environment).stdout == "blocked\n"


def test_only_the_scratch_folders_can_be_written_and_they_are_not_kept(tmp_path):
    body = """
        open('note', 'x')
        paths = ['/', '/dev', '/etc', '/usr/lib', '/tmp', '/dev/shm']
        return [path for path in paths if os.access(path, os.W_OK)]
    """
    assert sandboxed(tmp_path, body).json == sandboxed(tmp_path, body).json == ["/tmp", "/dev/shm"]
    assert not (tmp_path / "note").exists()


def test_the_environment_is_not_the_users_and_other_processes_are_out_of_sight(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKEN", "private")
    body = """
        seen = open('/proc/self/environ').read()
        return [sorted(os.environ), 'private' in seen, sorted(filter(str.isdigit, os.listdir('/proc')))]
    """
    assert sandboxed(tmp_path, body).json == [["HOME", "LANG", "PATH", "USER"], False, ["1", "2"]]


def test_ordinary_tools_work_and_show_nothing_of_the_user(tmp_path):
    write_files(Path.home(), {"diary": "private"})
    body = """
        import datetime, getpass, grp, locale, mimetypes, multiprocessing, pathlib, pwd
        import socket, ssl, tempfile, zoneinfo
        (pathlib.Path.home() / 'note').write_text('a')
        with socket.create_server(('localhost', 0)) as server:
            socket.create_connection(('localhost', server.getsockname()[1])).close()
        with multiprocessing.Lock(), tempfile.TemporaryFile():
            locale.setlocale(locale.LC_ALL, '')
        return {
            'own': [
                getpass.getuser(),
                [user.pw_name for user in pwd.getpwall()],
                grp.getgrgid(os.getgid()).gr_name,
                socket.gethostbyname(socket.gethostname()),
                (pathlib.Path.home() / 'diary').exists(),
                subprocess.check_output("awk 1 ~/note; echo é | wc -m", shell=True, text=True).split(),
            ],
            'as outside': [
                datetime.datetime.now(zoneinfo.ZoneInfo('Asia/Tokyo')).tzname(),
                time.tzname,
                mimetypes.guess_type('a.docx'),
                socket.getservbyname('https'),
                ssl.create_default_context().cert_store_stats()['x509_ca'] > 0,
            ],
        }
    """
    result = sandboxed(tmp_path, body)
    assert result.status == 0, result.stderr
    inside = result.json
    assert inside["own"] == ["nobody", ["nobody"], "nogroup", "127.0.0.1", False, ["a", "2"]]
    has_authorities = ssl.create_default_context().cert_store_stats()["x509_ca"] > 0
    assert inside["as outside"] == [
        "JST",
        [*time.tzname],
        [*mimetypes.guess_type("a.docx")],
        443,
        has_authorities,
    ]


def test_the_tool_has_no_capabilities(tmp_path):
    assert (
        "CapEff:\t0000000000000000" in sandboxed(tmp_path, "return open('/proc/self/status').read()").stdout
    )


def test_memory_is_limited(tmp_path):
    assert sandboxed(tmp_path, "return len(bytearray(2 << 30))").status == 1
    tool_doing(tmp_path, "return len(bytearray(200 << 20))")
    assert (
        "limit of 100 MiB of memory" in kilnfmt(tmp_path, "run", "main", "--sandbox", "--memory", 100).stderr
    )
    assert kilnfmt(tmp_path, "run", "main", "--sandbox").status == 0


def test_memory_is_limited_for_all_processes_together(tmp_path):
    body = "os.fork(); os.fork(); held = b'x' * (50 << 20); time.sleep(30)"
    assert "limit of 128 MiB of memory" in sandboxed(tmp_path, body, "--memory", 128).stderr


def test_processes_are_limited(tmp_path):
    body = f"""
        for _ in range({limits.SANDBOX_PROCESSES + 20}):
            subprocess.Popen(['sleep', '30'])
        time.sleep(30)
    """
    # The kernel refuses the fork for most users. For root, the keeper ends the sandbox.
    cause = "processes and threads" if os.geteuid() == 0 else "Resource temporarily unavailable"
    assert cause in sandboxed(tmp_path, body).stderr


def test_scratch_space_is_limited(tmp_path):
    body = "for n in range(40): open(str(n), 'wb').write(bytes(8 << 20))\ntime.sleep(30)"
    stderr = sandboxed(tmp_path, body).stderr
    assert "No space left" in stderr or "MiB of files" in stderr


def test_a_tool_cannot_choose_an_endless_timeout(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "SANDBOX_SECONDS", 0.2)
    tool_doing(tmp_path, "time.sleep(30)", timeout_seconds=10**9)
    assert "timed out after 0.2s" in kilnfmt(tmp_path, "run", "main", "--sandbox").stderr


def test_an_interpreter_is_never_run_outside(tmp_path):
    python = write_files(tmp_path, {"python": f"#!/bin/sh\ntouch {tmp_path}/ran\n"}) / "python"
    python.chmod(0o755)
    assert sandboxed(tmp_path, "return 1", "--python", python).status == 2
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("program", [None, "#!/bin/sh\necho 'bwrap: no namespaces' >&2\nexit 1\n"])
@pytest.mark.parametrize("command", ["run", "test"])
def test_without_a_sandbox_nothing_runs(tmp_path, monkeypatch, program, command):
    ran = f"open({str(tmp_path / 'ran')!r}, 'w')"
    write_files(tool_doing(tmp_path, ran), {"test_tool.py": ran})
    if program:
        write_files(tmp_path, {"bin/bwrap": program}).joinpath("bin/bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    result = kilnfmt(tmp_path, command, "main", "--sandbox")
    assert result.status == 2 and "bubblewrap" in result.stderr
    assert ("no namespaces" if program else "apt install") in result.stderr
    assert not (tmp_path / "ran").exists()


def test_a_container_engine_is_given_every_wall(tmp_path, monkeypatch):
    """The engine is a script that only starts Python, so this shows the command line and the protocol."""
    script = f"""#!/bin/sh
        printf '%s\\n' "$@" >> {tmp_path}/asked
        [ "$1" = run ] || exit
        while [ "$1" != -E ]; do shift; done
        exec {sys.executable} "$@"
    """
    write_files(tmp_path, {"bin/podman": script}).joinpath("bin/podman").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("KILNFMT_SANDBOX", "podman")
    assert sandboxed(tmp_path, "return 1").stdout == "1\n"
    asked = (tmp_path / "asked").read_text().splitlines()
    walls = {"--network=none", "--read-only", "--cap-drop=ALL", "--pids-limit=128", f"--memory={1 << 30}"}
    assert walls <= set(asked) and not any(word.startswith("--volume") for word in asked)
    variables = [word.removeprefix("--env=") for word in asked if word.startswith("--env")]
    assert {"HTTPS_PROXY=", "https_proxy=", "ALL_PROXY="} <= set(variables)
    assert all(variable.lower().endswith("_proxy=") for variable in variables)
    assert sandboxed(tmp_path, "time.sleep(30)", "--timeout", 0.2).status == 1
    assert "rm\n--force\nkilnfmt-" in (tmp_path / "asked").read_text()


def test_a_runner_finds_out_whether_this_machine_has_a_sandbox(tmp_path, monkeypatch):
    assert Runner(timeout=5).sandboxed() == Runner(sandbox=Sandbox(), timeout=5)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert Runner().sandboxed() is None
    assert Runner(sandbox=Sandbox(network=True)).sandboxed() == Runner(sandbox=Sandbox(network=True))


def test_no_image_is_pulled_for_a_sandbox_that_nobody_asked_for(tmp_path, monkeypatch):
    write_files(tmp_path, {"docker": f'#!/bin/sh\necho "$@" >> {tmp_path}/asked\nexit 1\n'})
    (tmp_path / "docker").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("KILNFMT_SANDBOX", "docker")
    assert Runner().sandboxed() is None
    assert Runner().sandboxed() is None
    assert (tmp_path / "asked").read_text() == "image inspect python:3.13-slim\n"


def test_the_gitlab_recipe_tests_a_branch_without_approving_it_or_showing_it_the_token(tmp_path, monkeypatch):
    monkeypatch.setenv("CI_JOB_TOKEN", "made-up")
    tests = "import os\n\n\ndef test_it():\n    assert 'CI_JOB_TOKEN' not in os.environ\n"
    write_files(write_tool(tmp_path, "1", "one"), {"test_tool.py": tests})
    jobs = YAML(typ="safe").load(shipped("gitlab-check.yml")).values()
    steps = [step.split() for job in jobs for step in job.get("script", ()) if step.startswith("kilnfmt ")]
    assert [(step[1], kilnfmt(tmp_path, *step[1:]).status) for step in steps] == [("check", 0), ("test", 0)]
    assert set(states(tmp_path).values()) == {"new"}
