"""Time `fmt --check` against ruff, and the other commands and library calls at two sizes of project."""

import argparse
import asyncio
import os
import re
import shlex
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import kilnfmt
from benchmarks.measuring import commit
from benchmarks.projects import write_project
from benchmarks.timing import in_turns, run, seconds

TOOLS = 600
FEW = 20
FMT_GOAL = 5
_PROGRAMS = Path(sys.executable).parent
_KILNFMT = (sys.executable, "-m", "kilnfmt")
_ARGUMENTS = """--args '{"text": "a b"}'"""
# In this order they leave the project as they found it. Only `own` and `fresh`, which `new` makes, are run.
_COMMANDS = (
    "list",
    "show own",
    "graph",
    "graph --tool own",
    "stubs",
    "python",
    "explain secret",
    "signers list",
    f"run own {_ARGUMENTS}",
    "test own",
    "new fresh",
    f"snapshot fresh {_ARGUMENTS} --name first",
    "schema fresh",
    "allow fresh own",
    "edit fresh",
    "untrust fresh",
    "diff fresh",
    "trust fresh --yes",
    "untrust own",
    "trust --mine --yes",
    "trust own --yes",
    "rename fresh renamed",
    "export own --format basetool --output ../exported.py --force",
    "archive renamed",
    "replace renamed own",
    "remove renamed --force",
    "migrate ../source . --tool moved",
    "update",
    "remove moved --force",
    "import ../source.py .",
    "remove moved --force",
    "install",
    "uninstall",
)


def fmt_table(project: Path, scratch: Path, rounds: int) -> Iterator[str]:
    root = scratch / "formatted"
    shutil.copytree(project, root, ignore=shutil.ignore_patterns(".git"))
    commit(root)
    run([*_KILNFMT, "fmt"], root)
    ours = partial(seconds, [*_KILNFMT, "fmt", "--check"], root, 1)
    ruff = [_PROGRAMS / "ruff", "format", "--check", "--cache-dir", scratch / "ruff"]
    run(ruff, root)
    timers = {
        "with an empty cache": partial(ours, partial(shutil.rmtree, os.environ["KILNFMT_CACHE_DIR"], True)),
        "repeated": ours,
        "uncached": partial(seconds, [*ruff, "--no-cache"], root, 1),
        "cached": partial(seconds, ruff, root, 1),
    }
    figures = in_turns(timers, rounds)
    uncached, cached = figures.pop("uncached"), figures.pop("cached")
    yield f"| `fmt --check` | seconds | to ruff uncached, {uncached:.3g} s | cached, {cached:.3g} s | goal |"
    yield "|---|---|---|---|---|"
    for name, taken in figures.items():
        yield f"| {name} | {taken:.3g} | {taken / uncached:.1f} | {taken / cached:.1f} | {FMT_GOAL} |"


def jobs_table(project: Path, scratch: Path, rounds: int) -> Iterator[str]:
    sizes = FEW, len(list(project.glob("code_tools/*/")))
    timers = {}
    for size in sizes:
        root = _checkout(project, scratch / str(size), size)
        for name, timer in {**_commands(root), **_library_calls(root)}.items():
            timers[f"{size} {name}"] = timer
    figures = in_turns(timers, rounds)
    yield f"| seconds, by number of tools | {sizes[0]} | {sizes[1]} |\n|---|---|---|"
    for name in dict.fromkeys(key.partition(" ")[2] for key in figures):
        yield f"| `{name}` | {' | '.join(format(figures[f'{size} {name}'], '.3g') for size in sizes)} |"


def _checkout(project: Path, folder: Path, size: int) -> Path:
    """A clone with the first `size` tools and one of its own, all approved."""
    upstream, root, source = folder / "upstream", folder / "clone", folder / "source"
    shutil.copytree(project, upstream, ignore=shutil.ignore_patterns(".git"))
    for extra in sorted(upstream.glob("code_tools/*/"))[size:]:
        shutil.rmtree(extra)
    kilnfmt.new_tool(upstream, "own")
    kilnfmt.write_stubs(upstream)
    commit(upstream)
    run(["git", "clone", "-q", upstream, root], folder)
    kilnfmt.trust_tools(root, everything=True)
    write_project(source, 0)
    kilnfmt.new_tool(source, "moved")
    kilnfmt.export_tool(source, "moved", to="basetool", output=folder / "source.py")
    return root


def _commands(root: Path) -> dict[str, Callable[[], float]]:
    def push() -> None:
        upstream = root.with_name("upstream")
        with next(upstream.glob("code_tools/* - [Oo]wn/tool.py")).open("a") as stream:
            stream.write("# Edited.\n")
        commit(upstream)

    timers: dict[str, Callable[[], float]] = {}
    for line in _COMMANDS:
        name = re.split(" --(?:args|format|force)", line)[0]
        name += ", again" if name in timers else ""
        timers[name] = partial(seconds, [*_KILNFMT, *shlex.split(line)], root, 1)
    timers["pull --yes"] = partial(seconds, [*_KILNFMT, "pull", "--yes"], root, 1, push)
    return timers


def _library_calls(root: Path) -> dict[str, Callable[[], float]]:
    """In this process, so without the imports. The other functions are those behind the commands."""
    from kiln_ai.datamodel.code_tool import CodeTool
    from kiln_ai.datamodel.project import Project
    from kiln_ai.tools.code_tool import PythonCodeTool

    def call_through_kiln() -> None:
        saved = CodeTool.load_from_file(next(root.glob("code_tools/* - [Oo]wn/code_tool.kiln")))
        tool = PythonCodeTool(saved, Project.load_from_file(root / "project.kiln"))
        asyncio.run(tool.run(text="a b"))

    def save() -> None:
        project = kilnfmt.open_project(root)
        project.delete(project.create(name="Saved", tool_function_name="saved", **fields), force=True)

    own = kilnfmt.open_project(root).find("own")
    fields = {name: getattr(own, name) for name in ("code", "tool_description", "parameters_schema")}
    kilnfmt.guard()
    calls: dict[str, Callable[[], object]] = {
        "guard()": kilnfmt.guard,
        "a guarded call in kiln-ai": call_through_kiln,
        "require_approved()": partial(kilnfmt.require_approved, root, "own"),
        "run_tool()": partial(kilnfmt.run_tool, root, "own", {"text": "a b"}),
        "trust_status()": partial(kilnfmt.trust_status, root),
        "scan_checkout()": partial(kilnfmt.scan_checkout, root),
        "project.find()": lambda: kilnfmt.open_project(root).find("own"),
        "project.tools()": lambda: kilnfmt.open_project(root).tools(),
        "project.create(), delete()": save,
    }
    return {name: partial(_call_seconds, call) for name, call in calls.items()}


def _call_seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.commands", description=__doc__)
    parser.add_argument("project", nargs="?", type=Path, help=f"by default, {TOOLS} generated tools")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        os.environ.update(KILNFMT_CACHE_DIR=f"{folder}/cache", KILNFMT_STATE_DIR=f"{folder}/state")
        # Otherwise kiln-ai's LiteLLM fetches a price list as it is imported.
        os.environ.update(VISUAL="true", LITELLM_LOCAL_MODEL_COST_MAP="True")
        project = options.project or scratch / "generated"
        if not options.project:
            write_project(project, TOOLS, realistic=True)
        print("\n".join(fmt_table(project, scratch, options.rounds)), end="\n\n", flush=True)
        print("\n".join(jobs_table(project, scratch, options.rounds)))


if __name__ == "__main__":
    main()
