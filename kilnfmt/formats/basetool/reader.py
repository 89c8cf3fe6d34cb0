"""Find BaseTool files. This sees every Python file in a repository, so most are dismissed by their bytes."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping

from kilnfmt.core.decoding import as_utf8, unreadable
from kilnfmt.core.model import Artifact
from kilnfmt.core.spelling import folded
from kilnfmt.formats.programs import with_programs
from kilnfmt.trees.base import FOLDER, Tree, Unreadable, fold, join

_HOST_IMPORT = rb"(?:from|import)[\s\\]+(?:app\.plugins\.)?base\b"
_HOST_MODULES = ("base", "app.plugins.base")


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
        try:
            data = tree.read(path)
        except Unreadable as error:
            # Only the sidecar tells such a file from any other Python.
            if fold(f"{name[:-3]}.toml") in present or path in known:
                tools.append(
                    Artifact("basetool", name, name[:-3], path, {}, {}, problems=(unreadable(error),))
                )
            continue
        if path in known or _may_be_tool(as_utf8(data)):
            from kilnfmt.formats.basetool.tool import read_tool

            tools += filter(None, [read_tool(tree, path, data, present, is_known=path in known)])
    return with_programs(tree, folder, tools, provided=_HOST_MODULES) if tools else None


def _may_be_tool(data: bytes) -> bool:
    if b"BaseTool" not in data and b"SandboxToolContext" not in data and b"base import *" not in data:
        return False
    return (
        b"SandboxToolContext" in data
        or (b"custom_" in data and b"input_schema" in data)
        or re.search(_HOST_IMPORT, data) is not None
    )
