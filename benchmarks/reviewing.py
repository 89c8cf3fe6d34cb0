"""Time `status` and `review` on a Kiln project against bandit, and against ruff and ty."""

import argparse
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.measuring import commit
from benchmarks.peers import lint_and_ty
from benchmarks.projects import write_project
from benchmarks.timing import in_turns, seconds

TOOLS = 600
# What is divided by what, and the bound on that ratio.
REVIEW_GOALS = (
    ("status, the first", "bandit", 0.8),
    ("review, cold", "bandit", 2),
    ("review --base of one line, cold", "bandit", 0.6),
    ("review, repeated", "ruff + ty", 1),
)


def measure_review(
    kilnfmt: Path, peers: Path, project: Path, scratch: Path, rounds: int = 3
) -> dict[str, float]:
    """On a copy of `project`, in which nothing is approved. `peers` holds bandit, ruff, ty and python."""
    root, cache = scratch / "reviewed", scratch / "cache-reviewed"
    os.environ.update(KILNFMT_CACHE_DIR=str(cache), KILNFMT_STATE_DIR=str(scratch / "state-reviewed"))
    shutil.copytree(project, root, ignore=shutil.ignore_patterns(".git"))
    commit(root)
    tools = sorted(root.glob("code_tools/*/tool.py"))
    with tools[len(tools) // 2].open("a") as stream:
        stream.write("\nEDITED = 1\n")

    def cold(*arguments: str) -> float:
        return seconds([kilnfmt, *arguments], root, 1, partial(shutil.rmtree, cache, True), status=1)

    timers = {
        "bandit": partial(seconds, [peers / "bandit", "-qr", "--exit-zero", "."], root, 1),
        "status, the first": partial(cold, "status"),
        "review --base of one line, cold": partial(cold, "review", ".", "--base", "HEAD"),
        "review, cold": partial(cold, "review", "."),
        "review, repeated": partial(seconds, [kilnfmt, "review", "."], root, 1, status=1),
        "ruff + ty": partial(seconds, lint_and_ty(peers, root), root, 1),
        "another format": partial(seconds, [kilnfmt, "review", ".", "--format", "json"], root, 1, status=1),
    }
    return in_turns(timers, rounds)


def review_table(figures: dict[str, float]) -> Iterator[str]:
    yield "| what | seconds | against | its seconds | ratio | goal |\n|---|---|---|---|---|---|"
    for name, peer, bound in REVIEW_GOALS:
        ratio = figures[name] / figures[peer]
        yield f"| {name} | {figures[name]:.3g} | {peer} | {figures[peer]:.3g} | {ratio:.2f} | {bound} |"
    yield f"| review, again in another format | {figures['another format']:.3g} | | | | |"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.reviewing", description=__doc__)
    here = Path(sys.executable).parent
    parser.add_argument("project", nargs="?", type=Path, help=f"by default, {TOOLS} generated tools")
    parser.add_argument("--kilnfmt", type=Path, default=here / "kilnfmt")
    parser.add_argument("--peers", type=Path, default=here, help="the folder of bandit, ruff, ty and python")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        project = options.project or Path(scratch, "generated")
        if not options.project:
            write_project(project, TOOLS, realistic=True)
        programs = options.kilnfmt.absolute(), options.peers.absolute()
        print("\n".join(review_table(measure_review(*programs, project, Path(scratch), options.rounds))))


if __name__ == "__main__":
    main()
