"""Time the findings on an edit, in `lsp` and in `dev`, against ruff and ty started on that file."""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.measuring import commit
from benchmarks.peers import lint_and_ty
from benchmarks.projects import write_project
from benchmarks.timing import run, seconds

SIZES = (20, 600, 2_000)
_PEERS = "ruff + ty, one file"
_GOALS = {"lsp, from an edit to its findings": 1, "dev, from a save to its findings": 1.5}
_TOOLS = 7
"""So many, evenly spread over the project, are each edited `_EDITS` times."""
_EDITS = 3
_FAULT = "\nEDITED = 'text' + {}\n"
"""Only mypy finds this, so an answer that lacks it was not a check."""
_Edit = Callable[[Path, str], object]


def measure_editing(
    kilnfmt: Path, peers: Path, project: Path, scratch: Path
) -> dict[str, tuple[float, float]]:
    """Median seconds, each with those of the peers, in turns. The project is copied, less its tests."""
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        root = Path(folder, "edited").resolve()
        os.environ.update(KILNFMT_CACHE_DIR=f"{folder}/cache", KILNFMT_STATE_DIR=f"{folder}/state")
        # `dev` would run those.
        left_out = shutil.ignore_patterns(".git", "test_*.py", "*_test.py", "conftest.py", "*.snapshot.json")
        shutil.copytree(project, root, ignore=left_out)
        commit(root)
        run([kilnfmt, "trust", "--all", "--yes"], root)
        every = sorted(root.glob("code_tools/*/tool.py"))
        files = [every[(2 * number + 1) * len(every) // (2 * _TOOLS)] for number in range(_TOOLS)]

        def in_turns(edit: _Edit, file: Path, pause: float) -> Iterator[tuple[float, float]]:
            text = file.read_text()
            for number in range(_EDITS):
                time.sleep(pause)  # As when someone types.
                theirs = seconds(lint_and_ty(peers, file), root, 1)
                start = time.perf_counter()
                edit(file, text + _FAULT.format(number))
                yield time.perf_counter() - start, theirs

        with _editor(kilnfmt, root, files) as edit:
            typed = [pair for file in files for pair in in_turns(edit, file, 0.3)]
        saved = []
        for file in files:
            with _dev(kilnfmt, root, file) as save:
                saved += in_turns(save, file, 1 + len(every) / 500)
    medians = (tuple(map(statistics.median, zip(*pairs, strict=True))) for pairs in (typed, saved))
    return dict(zip(_GOALS, medians, strict=True))


@contextmanager
def _editor(kilnfmt: Path, root: Path, files: list[Path]) -> Iterator[_Edit]:
    with subprocess.Popen(
        [kilnfmt, "lsp"], cwd=root, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as server:
        versions = dict.fromkeys(files, 1)

        def send(method: str, params: object, **id: int) -> None:
            body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **id}).encode()
            server.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
            server.stdin.flush()

        def receive() -> dict:
            headers = dict(line.split(b":", 1) for line in iter(server.stdout.readline, b"\r\n"))
            return json.loads(server.stdout.read(int(headers[b"Content-Length"])))

        def published(file: Path) -> list[dict]:
            while True:
                params = receive().get("params", {})
                if (params.get("uri"), params.get("version")) == (file.as_uri(), versions[file]):
                    return params["diagnostics"]

        def edit(file: Path, text: str) -> None:
            versions[file] += 1
            document = {"uri": file.as_uri(), "version": versions[file]}
            send("textDocument/didChange", {"textDocument": document, "contentChanges": [{"text": text}]})
            if "mypy:operator" not in [each.get("code") for each in published(file)]:
                raise SystemExit(f"`kilnfmt lsp` missed the fault in {file}")

        try:
            send("initialize", {"capabilities": {}, "processId": None, "rootUri": None}, id=1)
            receive()
            send("initialized", {})
            for file in files:
                opened = {
                    "uri": file.as_uri(),
                    "languageId": "python",
                    "version": 1,
                    "text": file.read_text(),
                }
                send("textDocument/didOpen", {"textDocument": opened})
                published(file)
            yield edit
        finally:
            server.stdin.close()


@contextmanager
def _dev(kilnfmt: Path, root: Path, file: Path) -> Iterator[_Edit]:
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen([kilnfmt, "dev", file.parent], cwd=root, text=True, **pipes) as dev:

        def wait_for(words: str) -> None:
            if not any(words in line for line in dev.stdout):
                raise SystemExit(f"`kilnfmt dev` ended on {file} without saying {words!r}")

        def save(file: Path, text: str) -> None:
            file.write_text(text)
            wait_for("has changed")
            wait_for("mypy:operator")

        try:
            wait_for("Watching for saves")
            time.sleep(2)
            yield save
        finally:
            dev.terminate()


def editing_table(figures: dict[int, dict[str, tuple[float, float]]]) -> Iterator[str]:
    yield f"| what | tools | seconds | {_PEERS} | ratio | goal |\n|---|---|---|---|---|---|"
    for name, bound in _GOALS.items():
        for size, found in figures.items():
            ours, theirs = found[name]
            yield f"| {name} | {size:,} | {ours:.3g} | {theirs:.3g} | {ours / theirs:.2f} | {bound} |"


def measure_generated(kilnfmt: Path, peers: Path, scratch: Path, size: int) -> dict[str, tuple[float, float]]:
    write_project(project := scratch / f"editing-{size}", size, realistic=True)
    return measure_editing(kilnfmt, peers, project, scratch)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.editing", description=__doc__)
    here = Path(sys.executable).parent
    parser.add_argument("project", nargs="?", type=Path, help="by default, generated tools")
    parser.add_argument("--sizes", type=int, nargs="+", default=SIZES, help="numbers of generated tools")
    parser.add_argument("--kilnfmt", type=Path, default=here / "kilnfmt")
    parser.add_argument("--peers", type=Path, default=here, help="the folder of ruff, ty and python")
    options = parser.parse_args()
    programs = options.kilnfmt.absolute(), options.peers.absolute()
    with tempfile.TemporaryDirectory() as scratch:
        if options.project:
            size = len(list(options.project.glob("code_tools/*/tool.py")))
            figures = {size: measure_editing(*programs, options.project, Path(scratch))}
        else:
            figures = {size: measure_generated(*programs, Path(scratch), size) for size in options.sizes}
    print("\n".join(editing_table(figures)))


if __name__ == "__main__":
    main()
