"""A private copy of a tool's folder, in which pytest can execute nothing but what was approved."""

from __future__ import annotations

import re
from collections.abc import Iterator

from kilnfmt.core.model import Artifact
from kilnfmt.core.project import Project
from kilnfmt.formats.kiln.inside import tests as inside_tests
from kilnfmt.formats.kiln.model.layout import CODE_FILES
from kilnfmt.formats.kiln.read.children import files_under
from kilnfmt.formats.kiln.run.loading import load
from kilnfmt.run import limits
from kilnfmt.run.job import CallRefused, Job, program_in
from kilnfmt.trees.base import FILE, Tree, relative

_PYTEST = ("pytest", "_pytest", "py", "pluggy", "iniconfig", "packaging", "pygments", "colorama")
_IMPORTABLE = (".py", ".pyc", ".pyo", ".pyw", ".pyd", ".so", ".pth", ".egg", ".dist-info", ".egg-info")
_CONFIGURING = ("pytest.ini", "pytest.toml", "pyproject.toml", "tox.ini", "setup.cfg")
_SETTINGS = ".pytest.ini"
_CODING_COMMENT = re.compile(rb"\A((?:[^\r\n]*(?:\r\n?|\n))??(?:\xef\xbb\xbf)?[ \t\f]*#[^\r\n]*?)coding[:=]")


def pytest_job(project: Project, tool: Artifact, tests: Artifact | None, keyword: str | None) -> Job | None:
    load(tool)
    if tests is None:
        return None
    code = {source.name: source.text for source in tests.sources}
    code[CODE_FILES[tool.kind]] = tool.sources[0].text
    files = dict(_data_files(project.tree, tool.folder or ""))
    files |= {name: _as_reviewed(text) for name, text in code.items()} | {_SETTINGS: b"[pytest]\n"}
    return Job(
        program=program_in(inside_tests),
        payload={
            "settings": _SETTINGS,
            "keyword": keyword,
            "kiln_modules": re.findall(r"\bkiln_ai(?:\.\w+)+", "\n".join(code.values())),
        },
        label="pytest",
        timeout=limits.TESTS_SECONDS,
        files=files,
        imports=_PYTEST,
        may_leave_processes=True,
    )


def _as_reviewed(text: str) -> bytes:
    """An import obeys a comment such as `coding: utf-7`, and would run other code than was shown."""
    data = text.encode(errors="backslashreplace")
    count = 1
    while count:
        data, count = _CODING_COMMENT.subn(rb"\1coding ", data)
    return data


def _data_files(tree: Tree, top: str) -> Iterator[tuple[str, bytes]]:
    """Links are left out, since one could carry any file of the user's into the sandbox."""
    size = 0
    for path, kind in files_under(tree, top, []):
        name = relative(path, top)
        if kind != FILE or _could_run(name):
            continue
        data = tree.read(path)
        size += len(data)
        if size > limits.TEST_DATA_BYTES:
            message = f"{top} holds more than {limits.TEST_DATA_BYTES >> 20} MiB of data files"
            raise CallRefused(message, "move those that the tests do not need")
        yield name, data


def _could_run(path: str) -> bool:
    """Whether Python could import it, or pytest take settings from it."""
    parts = path.casefold().split("/")
    return any(part.endswith(_IMPORTABLE) or part.removeprefix(".") in _CONFIGURING for part in parts)
