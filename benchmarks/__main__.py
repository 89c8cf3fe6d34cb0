"""Generate the projects, measure them, and print the figures and the goals as Markdown."""

import argparse
import os
import platform
import sys
import tempfile
import venv
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from benchmarks.editing import SIZES as EDITED
from benchmarks.editing import editing_table, measure_generated
from benchmarks.measuring import measure
from benchmarks.projects import write_project
from benchmarks.reviewing import TOOLS as REVIEWED
from benchmarks.reviewing import measure_review, review_table
from benchmarks.servers import TOOLS, measure_server
from benchmarks.timing import run

Figures = dict[int, dict[str, float]]

# The size, what is divided by what, and the bound on that ratio.
GOALS = (
    (200, "ruff and mypy by folder", "check, cold, no packages", ">=", 100),
    (200, "check, cold, no packages", "kiln-ai load", "<=", 1),
    (200, "check, cold, no packages", "mypy, one file, cold", "<=", 2),
    (200, "check, unchanged", "mypy, one file, cold", "<=", 0.15),
    (200, "sync hook", "bare Python", "<=", 4),
    (200, "sync hook, after a change", "bare Python", "<=", 4),
    (200, "sync hook, after a pull", "bare Python", "<=", 4),
    (2_000, "check, cold, CPU", "plain mypy, CPU", "<=", 1.6),
    (2_000, "commit hook, one changed", "ruff + ty", "<=", 0.5),
    (2_000, "commit hook, one changed", "mypy, one file, warm", "<=", 2.5),
    (2_000, "check, unchanged", "bare Python", "<=", 10),
    (2_000, "kiln-ai load", "status", ">=", 30),
    (2_000, "kiln-ai load", "status, after a change", ">=", 30),
    (2_000, "status, signed", "status, own", "<=", 1.2),
    (2_000, "sync hook, signed", "sync hook, own", "<=", 1.2),
    (2_000, "status, signed one by one", "status, own", "<=", 1.2),
    (2_000, "sync hook, signed one by one", "sync hook, own", "<=", 1.2),
    (2_000, "migrate", "kiln-ai load", "<=", 1),
    *((size, "served call", "Python with a tool's imports", "<=", 2) for size in (20, 200, 2_000)),
)
# The same, for a repository with a Python server.
SERVER_GOALS = (
    ("review of a server, cold", "bandit", 3),
    ("status beside other Python", "bare Python, in turns", 12),
    ("sync hook beside other Python", "bare Python, in turns", 12),
)
# The bound on the commit hook at each size, against the same with 20 tools.
HOOK_GOALS = {2_000: 1.3, 20_000: 2.5}
MEMORY_GOALS = {2_000: 500, 20_000: 1_000}
SCALED = ("check, cold", "check, unchanged", "commit hook, one changed", "status")
CHAINED = [f"{command}, a {shape}" for command in ("status", "diff", "trust") for shape in ("chain", "cycle")]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "--sizes", type=int, nargs="*", default=[20, 200, 2_000, 20_000], help="numbers of tools"
    )
    parser.add_argument(
        "--runs", type=int, default=50_000, help="run files to put beside one of the projects"
    )
    parser.add_argument("--runs-beside", type=int, default=2_000, help="the size of that project")
    options = parser.parse_args()
    figures: Figures = {}
    with tempfile.TemporaryDirectory() as scratch:
        programs = _install(Path(scratch) / "environment")
        for size in options.sizes:
            print(f"Measuring {size:,} tools...", file=sys.stderr)
            figures[size] = measure(
                programs, Path(scratch), size, options.runs * (size == options.runs_beside)
            )
        print(f"Reviewing {REVIEWED} tools of a realistic size...", file=sys.stderr)
        write_project(Path(scratch, "realistic"), REVIEWED, realistic=True)
        reviews = measure_review(programs / "kilnfmt", programs, Path(scratch, "realistic"), Path(scratch))
        print("Editing tools of a realistic size...", file=sys.stderr)
        sizes = [size for size in EDITED if size <= max(options.sizes, default=0)]
        edits = {
            size: measure_generated(programs / "kilnfmt", programs, Path(scratch), size) for size in sizes
        }
        print("Measuring a Python server...", file=sys.stderr)
        server = measure_server(programs, Path(scratch))
    print(f"Python {platform.python_version()}, {platform.platform(terse=True)}, {os.cpu_count()} cores\n")
    for table in filter(None, (figures, {TOOLS: server})):
        print("\n".join(_table(table)), end="\n\n")
    print("\n".join(review_table(reviews)), end="\n\n")
    print("\n".join(editing_table(edits)), end="\n\n")
    print("| goal | tools | measured | bound | met |\n|---|---|---|---|---|")
    of_server = [(f"{a} / {b}", TOOLS, server[a] / server[b], "<=", bound) for a, b, bound in SERVER_GOALS]
    for name, size, value, relation, bound in (*_goals(figures), *of_server):
        is_met = value >= bound if relation == ">=" else value <= bound
        print(f"| {name} | {size:,} | {value:.3g} | {relation} {bound:,} | {'yes' if is_met else '**no**'} |")


def _install(folder: Path) -> Path:
    """As a user has it. The test environment's packages would slow even a bare Python start."""
    venv.create(folder, with_pip=True, symlinks=True)
    run(
        [folder / "bin" / "pip", "install", "-q", f"{Path(__file__).parent.parent}[mcp]", "ty", "bandit"],
        folder,
    )
    # Before Python 3.12, a new environment has setuptools, which runs code on every start.
    run([folder / "bin" / "pip", "uninstall", "-qy", "setuptools"], folder)
    return folder / "bin"


def _table(figures: Figures) -> Iterator[str]:
    yield "| seconds, by number of tools | " + " | ".join(f"{size:,}" for size in figures) + " |"
    yield "|---" * (len(figures) + 1) + "|"
    for name in dict.fromkeys(name for found in figures.values() for name in found):
        values = (found.get(name) for found in figures.values())
        cells = ("" if v is None else f"{v:,.0f}" if v >= 100 else f"{v:.3g}" for v in values)
        yield f"| {name} | {' | '.join(cells)} |"


def _goals(figures: Figures) -> Iterator[tuple[str, int, float, str, float]]:
    for size, over, under, relation, bound in GOALS:
        if size in figures:
            yield f"{over} / {under}", size, figures[size][over] / figures[size][under], relation, bound
    for small, large in pairwise(figures):
        if large == 10 * small:
            growth = max(figures[large][name] / figures[small][name] for name in SCALED)
            yield "ten times the tools, worst growth", large, growth, "<=", 11
            growth = max(figures[large][name] / figures[small][name] for name in CHAINED)
            yield "the same, in a chain or a cycle", large, growth, "<=", 11
    for size, found in figures.items():
        if size in HOOK_GOALS:
            name = "commit hook / the same with 20 tools"
            yield name, size, found[name], "<=", HOOK_GOALS[size]
        if size in MEMORY_GOALS:
            yield "peak MB", size, found["peak MB"], "<=", MEMORY_GOALS[size]
        for name, bound in (("MB gained in 1,000 calls", 2), ("processes gained in 1,000 calls", 0)):
            if name in found:
                yield name, size, found[name], "<=", bound
        if "its peak MB" in found:
            yield "peak MB of a hook beside 1 GB of JSON", size, found["its peak MB"], "<=", 100
        for name in (name for name in found if name.endswith("without run files")):
            yield name, size, found[name], "<=", 1.1


main()
