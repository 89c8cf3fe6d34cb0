"""The record through which every job reaches BaseTool, and the search for its files.

The search sees every Python file in a repository, so most are dismissed by their bytes.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING

from kilnfmt.core.decoding import as_utf8, unreadable
from kilnfmt.core.model import CHECKOUT_CODE, Artifact
from kilnfmt.core.project import Format, Kind
from kilnfmt.core.spelling import folded
from kilnfmt.formats.programs import with_programs
from kilnfmt.trees.base import FOLDER, Tree, Unreadable, basename, fold, join

_HOST_IMPORT = rb"(?:from|import)[\s\\]+(?:app\.plugins\.)?base\b"
_HOST_MODULES = ("base", "app.plugins.base")

if TYPE_CHECKING:
    from kilnfmt.check.rule import CheckSupport
    from kilnfmt.convert.tool import Converter
    from kilnfmt.review.support import ReviewSupport
    from kilnfmt.run.support import RunSupport


def reread(tree: Tree, folder: str, approved: Collection[str]) -> list[Artifact]:
    return read_folder(tree, folder, tree.entries(folder), approved) or []


def read_folder(
    tree: Tree, folder: str, entries: Mapping[str, str], known: Collection[str] = ()
) -> list[Artifact] | None:
    """The files at the paths in `known` are tools, whatever they hold."""
    names = [name for name, kind in entries.items() if name[-3:].lower() == ".py" and kind != FOLDER]
    if not names:
        return None
    present = folded(entries)
    tree.prefetch([join(folder, name) for name in names])
    tools = []
    for name in names:
        path = join(folder, name)
        if tool := _read_if_tool(tree, path, present, is_known=path in known):
            tools.append(tool)
    return with_programs(tree, folder, tools, provided=_HOST_MODULES) if tools else None


def _read_if_tool(tree: Tree, path: str, entries: Mapping[str, str], *, is_known: bool) -> Artifact | None:
    try:
        data = tree.read(path)
    except Unreadable as error:
        name = basename(path)
        # Only the sidecar tells such a file from any other Python.
        if is_known or fold(f"{name[:-3]}.toml") in entries:
            return Artifact("basetool", name, name[:-3], path, {}, {}, problems=(unreadable(error),))
        return None
    if not is_known and not _may_be_tool(as_utf8(data)):
        return None
    from kilnfmt.formats.basetool.reader import read_tool

    return read_tool(tree, path, data, entries, is_known=is_known)


def _may_be_tool(data: bytes) -> bool:
    if b"BaseTool" not in data and b"SandboxToolContext" not in data and b"base import *" not in data:
        return False
    return (
        b"SandboxToolContext" in data
        or (b"custom_" in data and b"input_schema" in data)
        or re.search(_HOST_IMPORT, data) is not None
    )


def _check() -> CheckSupport:
    from kilnfmt.formats.basetool.check.support import CHECK

    return CHECK


def _review() -> ReviewSupport:
    from kilnfmt.formats.basetool.review import REVIEW

    return REVIEW


def _run() -> RunSupport:
    from kilnfmt.formats.basetool.run import RUN

    return RUN


def _convert() -> Converter:
    from kilnfmt.formats.basetool.convert import CONVERTER

    return CONVERTER


def _typings(_: object) -> dict[str, str]:
    from kilnfmt.formats.basetool.check.support import editor_stub

    return {"base.pyi": editor_stub()}


BASETOOL = Format(
    name="basetool",
    title="BaseTool",
    kinds={"basetool": Kind("BaseTool"), CHECKOUT_CODE: Kind("checkout code")},
    read=read_folder,
    found_by="BaseTool classes",
    code_suffixes=(".py",),
    reread=reread,
    check=_check,
    review=_review,
    run=_run,
    convert=_convert,
    typings=_typings,
)
