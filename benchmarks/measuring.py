"""Take every measurement for one size of project."""

import itertools
import os
import shutil
import statistics
import sys
from functools import partial
from pathlib import Path

from benchmarks.peers import MYPY, measure_peers
from benchmarks.projects import write_data, write_project, write_runs
from benchmarks.serving import measure_serving
from benchmarks.timing import in_turns, run, seconds, seconds_and_megabytes

_KILN_LOAD = "from kiln_ai.datamodel import Project; Project.load_from_file('project.kiln').code_tools()"
_SIGN = """import sys, kilnfmt, kilnfmt.trust.signing.publishing as publishing
publishing._PER_FILE = int(sys.argv[2])
kilnfmt.sign_tools(key=sys.argv[1])"""
_SAMPLED_FOLDERS = 5  # None of these imports a package.


def measure(programs: Path, scratch: Path, tools: int, runs: int) -> dict[str, float]:
    """`programs` is the `bin` folder of an environment that holds kilnfmt alone."""
    root, cache = scratch / str(tools), scratch / f"cache-{tools}"
    os.environ.update(KILNFMT_CACHE_DIR=str(cache), KILNFMT_STATE_DIR=str(scratch / "state"))
    write_project(root, tools)
    commit(root)
    repeats = 7 if tools <= 2_000 else 3
    figures = _references(programs, root, tools) | _checks(
        programs, root, cache, repeats if tools <= 200 else 1
    )
    figures |= measure_peers(programs, root, scratch, cache, tools) | _daily_work(programs, root, repeats)
    if tools <= 2_000:
        figures["migrate"] = _migration(programs, root, scratch / "destination")
        figures |= measure_serving(programs, root)
    if tools == 2_000:
        figures |= _signed(programs, root, scratch)
    if runs:
        figures |= _beside_runs(programs, root, cache, runs)
    if tools >= 2_000:
        figures |= _beside_few(programs, root)
    if tools == 200:
        write_data(root, 1_000)
        hook = [root / ".git/hooks/post-index-change", "1", "0"]
        figures["sync hook + 1 GB of JSON"], figures["its peak MB"] = seconds_and_megabytes(hook, root)
    shutil.rmtree(root)
    if tools == 200:
        write_project(root, tools, packages=False)
        figures["check, cold, no packages"] = _checks(programs, root, cache, repeats)["check, cold"]
        shutil.rmtree(root)
    for shape, last_calls in (("chain", []), ("cycle", [0])):
        figures |= _long_calls(programs, root, tools, shape, last_calls)
    return figures


def _long_calls(
    programs: Path, root: Path, tools: int, shape: str, last_calls: list[int]
) -> dict[str, float]:
    """Nothing is approved yet, each tool may call the next, and the last starts a process."""
    write_project(root, tools, lambda number: [number + 1] if number + 1 < tools else last_calls)
    with (max((root / "code_tools").iterdir()) / "tool.py").open("a") as stream:
        stream.write("import subprocess\nsubprocess.run('true')\n")

    def forget() -> None:
        for variable in ("KILNFMT_STATE_DIR", "KILNFMT_CACHE_DIR"):
            shutil.rmtree(os.environ[variable], ignore_errors=True)

    repeats = 3 if tools <= 2_000 else 1
    figures = {
        f"{command}, a {shape}": seconds(
            [programs / "kilnfmt", command, *options], root, repeats, forget, status
        )
        for command, options, status in (("status", [], 1), ("diff", [], 0), ("trust", ["--all", "--yes"], 0))
    }
    shutil.rmtree(root)
    return figures


def _references(programs: Path, root: Path, tools: int) -> dict[str, float]:
    python, folders = programs / "python", sorted((root / "code_tools").iterdir())[:_SAMPLED_FOLDERS]
    cold = [seconds([python, *MYPY, "tool.py"], folder, 1) for folder in folders]
    lint = [seconds([programs / "ruff", "check", "--select=F", "tool.py"], folder, 1) for folder in folders]
    warm = seconds([python, *MYPY, "tool.py"], folders[0], 7, lambda: _edit(folders[0]))
    run(["git", "clean", "-qfdx"], root)
    run(["git", "checkout", "-q", "."], root)
    return {
        "bare Python": seconds([python, "-c", "pass"], root, 21),
        "kiln-ai load": seconds([sys.executable, "-c", _KILN_LOAD], root, 3 if tools <= 2_000 else 1),
        "mypy, one file, cold": sum(cold) / len(cold),
        "mypy, one file, warm": warm,
        "ruff and mypy by folder": (sum(cold) + sum(lint)) / len(folders) * tools,
    }


def _checks(programs: Path, root: Path, cache: Path, repeats: int) -> dict[str, float]:
    check = [programs / "kilnfmt", "check"]
    shutil.rmtree(cache, ignore_errors=True)
    cold, megabytes = seconds_and_megabytes(check, root)
    if repeats > 1:
        cold = seconds(check, root, 3, lambda: shutil.rmtree(cache))
    return {"check, cold": cold, "peak MB": megabytes, "check, unchanged": seconds(check, root, 11)}


def _daily_work(programs: Path, root: Path, repeats: int) -> dict[str, float]:
    kilnfmt, folder = programs / "kilnfmt", max((root / "code_tools").iterdir())
    run([kilnfmt, "install"], root)

    def change_and_approve() -> None:
        _edit(folder)
        run([kilnfmt, "trust", "--all", "--yes"], root)

    def add_a_file() -> None:
        (root / f"notes-{next(_edits)}.txt").touch()

    sync_hook = [root / ".git/hooks/post-index-change", "1", "0"]
    return {
        "commit hook, the first": _commit_hook(root),
        "commit hook, one changed": statistics.median(_commit_hook(root) for _ in range(11)),
        "status, after a change": seconds([kilnfmt, "status"], root, 3, change_and_approve),
        "status": seconds([kilnfmt, "status"], root, 11),
        "sync hook, after a change": seconds(sync_hook, root, repeats, change_and_approve),
        "sync hook, after a pull": seconds(sync_hook, root, repeats, add_a_file),
        "sync hook": seconds(sync_hook, root, 11),
    }


def _commit_hook(root: Path) -> float:
    folder = max((root / "code_tools").iterdir())
    _edit(folder)
    run(["git", "add", folder], root)
    return seconds([root / ".git/hooks/pre-commit"], root, 1)


def _beside_few(programs: Path, root: Path) -> dict[str, float]:
    """The commit hook, against the same in a project of 20 tools."""
    few = root.with_name("few")
    write_project(few, 20)
    commit(few)
    run([programs / "kilnfmt", "install"], few)
    medians = in_turns({"all": partial(_commit_hook, root), "few": partial(_commit_hook, few)}, 21)
    shutil.rmtree(few)
    return {"commit hook / the same with 20 tools": medians["all"] / medians["few"]}


def _beside_runs(programs: Path, root: Path, cache: Path, runs: int) -> dict[str, float]:
    """Each command in a clone that has run files too, against the same in one that has none."""
    kilnfmt, clones = programs / "kilnfmt", {name: root.with_name(name) for name in ("with", "without")}
    for name, clone in clones.items():
        run(["git", "clone", "-q", root, clone], root)
        if name == "with":
            write_runs(clone, runs)
            commit(clone)
        run([kilnfmt, "trust", "--all", "--yes"], clone)
        run([kilnfmt, "install"], clone)
    figures = {}
    for row, timer, repeats in (
        (
            "check, cold",
            partial(seconds, [kilnfmt, "check"], repeats=1, before=partial(shutil.rmtree, cache)),
            3,
        ),
        ("check, unchanged", partial(seconds, [kilnfmt, "check"], repeats=1), 21),
        ("status", partial(seconds, [kilnfmt, "status"], repeats=1), 21),
        ("commit hook", _commit_hook, 21),
    ):
        medians = in_turns({name: partial(timer, clone) for name, clone in clones.items()}, repeats)
        figures[f"{row}, with / without run files"] = medians["with"] / medians["without"]
    for clone in clones.values():
        shutil.rmtree(clone)
    return figures


def _signed(programs: Path, root: Path, scratch: Path) -> dict[str, float]:
    """Clones that are approved by their owner, by one signing, and by a signing for each tool."""
    kilnfmt, key = programs / "kilnfmt", scratch / "key"
    run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], scratch)
    clones = {name: scratch / name for name in ("own", "signed", "signed one by one")}
    commit(root)
    for name, clone in clones.items():
        run(["git", "clone", "-q", root, clone], scratch)
        run([kilnfmt, "trust", "--all", "--yes"], clone)
        if name != "own":
            run([programs / "python", "-c", _SIGN, key, "1" if "one" in name else "100"], clone)
            commit(clone)
            run([kilnfmt, "untrust", "--all"], clone)
            run([kilnfmt, "signers", "add", "signer", f"{key}.pub"], clone)
        run([kilnfmt, "install"], clone)
    figures = {}
    for row, command in (
        ("status", [kilnfmt, "status"]),
        ("sync hook", [".git/hooks/post-index-change", "1", "0"]),
    ):
        timers = {f"{row}, {name}": partial(seconds, command, clone, 1) for name, clone in clones.items()}
        figures |= in_turns(timers, 31)
    for clone in clones.values():
        shutil.rmtree(clone)
    return figures


def _migration(programs: Path, root: Path, destination: Path) -> float:
    def empty() -> None:
        shutil.rmtree(destination, ignore_errors=True)
        write_project(destination, 0)

    return seconds([programs / "kilnfmt", "migrate", root, destination], root, 3, empty)


_edits = itertools.count()


def _edit(folder: Path) -> None:
    with (folder / "tool.py").open("a") as stream:
        stream.write(f"EDIT_{next(_edits)} = 1\n")


def commit(root: Path) -> None:
    git = [
        "git",
        "-c",
        "user.name=benchmark",
        "-c",
        "user.email=benchmark@example.invalid",
        "-c",
        "gc.auto=0",
    ]
    # Packed, as a clone's objects are.
    for arguments in (
        ["init", "-q"],
        ["add", "-A"],
        ["commit", "-qn", "-m", "Add files"],
        ["repack", "-qad"],
    ):
        run([*git, *arguments], root)
