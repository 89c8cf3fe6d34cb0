"""The fastest checkers that a user could pick, and the least that mypy itself needs."""

import shutil
from pathlib import Path

from benchmarks.timing import Command, cpu_seconds, in_turns, seconds

# Neither knows the module `kiln`, and each has objections to code that works.
_LINT_AND_TY = (
    '"$0/ruff" check -q --exit-zero --no-cache --select=F "$1"'
    ' && "$0/ty" check -q --exit-zero --python "$0/python" "$1"'
)
MYPY = ("-m", "mypy", "--ignore-missing-imports", "--disable-error-code=assignment")


def lint_and_ty(programs: Path, path: Path) -> Command:
    return ["sh", "-c", _LINT_AND_TY, programs, path]


def measure_peers(programs: Path, root: Path, scratch: Path, cache: Path, tools: int) -> dict[str, float]:
    figures = {"ruff + ty": seconds(lint_and_ty(programs, root), root, 5)}
    if tools > 2_000:
        return figures
    # mypy stops at two files of one name.
    flat = scratch / "flat"
    flat.mkdir()
    for number, code in enumerate(sorted(root.glob("code_tools/*/tool.py"))):
        shutil.copy(code, flat / f"tool_{number}.py")

    def plain() -> float:
        shutil.rmtree(flat / ".mypy_cache", ignore_errors=True)
        return cpu_seconds([programs / "python", *MYPY, "."], flat)

    def ours() -> float:
        shutil.rmtree(cache)
        return cpu_seconds([programs / "kilnfmt", "check"], root)

    figures |= in_turns({"plain mypy, CPU": plain, "check, cold, CPU": ours}, 5)
    shutil.rmtree(flat)
    return figures
