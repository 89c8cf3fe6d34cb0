"""Work is spread over processes, and comes back as if one had done it."""

import os
import subprocess
import sys
import time
from functools import partial

import pytest

from kilnfmt.core import workers
from kilnfmt.core.progress import PROGRESS
from kilnfmt.core.workers import in_parallel

LONG = 60


@pytest.fixture(autouse=True)
def three_cores(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1, 2}, raising=False)
    monkeypatch.setattr(os, "cpu_count", lambda: 3)


def run_program(folder, code):
    """In a process with no other thread, which a test's own may have."""
    (folder / "program.py").write_text(code)
    command = [sys.executable, "-P", "program.py"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=LONG)


# The caller waits in its first share until a worker has done one.
PROGRAM = """
import os, pathlib, time
from kilnfmt.core.workers import in_parallel
os.sched_getaffinity = lambda _: {0, 1}
caller, mark = os.getpid(), pathlib.Path("mark")
def work(number):
    if os.getpid() != caller:
        mark.touch()
        IN_WORKER
    while not mark.exists():
        time.sleep(0.01)
    return number, os.getpid()
print("started")
results = in_parallel(work, range(300), 60, needs_fork=True)
print([number for number, _ in results] == list(range(300)), any(pid != caller for _, pid in results))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
@pytest.mark.parametrize(
    ("in_worker", "has_helped"), [("pass", True), ("raise MemoryError", False), ("os._exit(9)", False)]
)
def test_the_results_are_whole_and_in_order_whatever_becomes_of_a_worker(tmp_path, in_worker, has_helped):
    done = run_program(tmp_path, PROGRAM.replace("IN_WORKER", in_worker))
    assert (done.stdout, done.stderr) == (f"started\nTrue {has_helped}\n", "")


class Pid:
    """Pickled, it becomes the id of the process that loads it. The caller holds on until one has."""

    def __init__(self, folder):
        self.folder = folder

    def __reduce__(self):
        return os.getpid, ()

    def __str__(self):
        deadline = time.monotonic() + LONG
        while time.monotonic() < deadline and not any(self.folder.glob("kilnfmt-*/1")):
            time.sleep(0.01)
        return "caller"


def test_without_fork_a_new_python_helps_and_imports_nothing_from_the_current_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "_can_fork", lambda: False)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", ".")
    for name in ("kilnfmt", "pickle", "sitecustomize"):
        (tmp_path / f"{name}.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    first, second = in_parallel(str, [Pid(tmp_path), Pid(tmp_path)], LONG)
    assert first == "caller"
    assert int(second) != os.getpid()
    assert not (tmp_path / "ran").exists()
    assert not any(tmp_path.glob("kilnfmt-*"))


def test_a_small_job_starts_nothing_and_shows_nothing(monkeypatch):
    monkeypatch.setattr(workers, "_start", None)
    shown = []
    token = PROGRESS.set(shown.append)
    assert in_parallel(abs, [-1, -2], 0.1) == [1, 2]
    PROGRESS.reset(token)
    assert shown == []


def test_an_error_reaches_the_caller_and_stops_the_workers(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with pytest.raises(ZeroDivisionError):
        in_parallel(partial(divmod, 1), [0] * 10, LONG)
    assert not any(tmp_path.glob("kilnfmt-*"))
