"""The record through which every job reaches Kerf, and how a Kerf project is recognised.

That runs on every folder, so all else is imported only once a project is found.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

from kilnfmt.core.decoding import as_utf8
from kilnfmt.core.model import CHECKOUT_CODE, PROGRAM, SERVER, AllowedCall, Artifact
from kilnfmt.core.project import Format, Kind, Project
from kilnfmt.core.spelling import folded
from kilnfmt.formats.kerf import layout
from kilnfmt.trees.base import FOLDER, Tree, Unreadable, join

_TASK_TYPE = rf'"task_type"\s*:\s*"(?:{"|".join(layout.TASK_TYPES)})"'.encode()

if TYPE_CHECKING:
    from kilnfmt.check.rule import CheckSupport
    from kilnfmt.convert.tool import Converter
    from kilnfmt.review.support import ReviewSupport
    from kilnfmt.run.support import RunSupport


def read_project(tree: Tree, root: str, entries: Mapping[str, str]) -> list[Artifact] | None:
    return _read_all(tree, root) if _is_project(tree, root, folded(entries)) else None


def _read_all(tree: Tree, root: str) -> list[Artifact]:
    from kilnfmt.formats.kerf.reader import read_all

    return read_all(tree, root)


def _is_project(tree: Tree, root: str, names: Mapping[str, str]) -> bool:
    if names.get(layout.MARKER, FOLDER) != FOLDER:
        return True
    if layout.WORKFLOWS_FOLDER not in names:
        return False
    if layout.MARKER in names or layout.CONFIG_FILE in names:
        return True
    # With no marker Kerf takes the current folder, so deleting the marker must not hide the tools.
    return layout.TOOLS_FOLDER in names and _has_workflow(tree, join(root, layout.WORKFLOWS_FOLDER))


def _has_workflow(tree: Tree, folder: str) -> bool:
    paths = []
    with suppress(Unreadable):
        paths = [join(folder, name) for name in tree.entries(folder) if name.lower().endswith(".json")]
    tree.prefetch(paths)
    for path in paths:
        with suppress(Unreadable):
            if b'"tool_chain"' in (data := as_utf8(tree.read(path))) or re.search(_TASK_TYPE, data):
                return True
    return False


def allowed_calls(project: Project, artifact: Artifact) -> list[AllowedCall]:
    from kilnfmt.formats.kerf.workflows import step_calls

    return step_calls(project, artifact) if artifact.kind == "kerf_workflow" else []


def _check() -> CheckSupport:
    from kilnfmt.check.rule import CheckSupport, rules_in
    from kilnfmt.formats.kerf.rules import files, workflows

    return CheckSupport(rules_in(files, workflows))


def _review() -> ReviewSupport:
    from kilnfmt.formats.kerf.review import REVIEW

    return REVIEW


def _run() -> RunSupport:
    from kilnfmt.formats.kerf.run import RUN

    return RUN


def _convert() -> Converter:
    from kilnfmt.formats.kerf.convert import CONVERTER

    return CONVERTER


KERF = Format(
    name="kerf",
    title="Kerf",
    kinds={
        "kerf_file": Kind("Kerf file"),
        "kerf_workflow": Kind("Kerf workflow"),
        SERVER: Kind("MCP server"),
        PROGRAM: Kind("server program"),
        CHECKOUT_CODE: Kind("checkout code"),
    },
    read=read_project,
    found_by=f"a {layout.MARKER} file",
    code_suffixes=(".py",),
    marker=layout.MARKER,
    folders=frozenset({layout.LOGS_FOLDER}),
    reread=lambda tree, root, _: _read_all(tree, root),
    goes_quietly=lambda kind, path: kind == "kerf_file" and layout.is_litter(path),
    allowed_calls=allowed_calls,
    check=_check,
    review=_review,
    run=_run,
    convert=_convert,
)
