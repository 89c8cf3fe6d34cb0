"""Find BaseTool files. This sees every Python file in a repository, so most are dismissed by their bytes."""

from __future__ import annotations

import re
from collections.abc import Mapping

from kilnfmt.core.decoding import marked_encoding, unreadable
from kilnfmt.core.model import Artifact
from kilnfmt.trees.base import FOLDER, Tree, Unreadable, join

_HOST_IMPORT = rb"(?:from|import)[\s\\]+(?:app\.plugins\.)?base\b"


def read_folder(tree: Tree, folder: str, entries: Mapping[str, str]) -> list[Artifact] | None:
    names = [name for name, kind in entries.items() if name.endswith(".py") and kind != FOLDER]
    if not names:
        return None
    tree.prefetch([join(folder, name) for name in names])
    tools = []
    for name in names:
        path = join(folder, name)
        try:
            data = tree.read(path)
        except Unreadable as error:
            # Only the sidecar tells such a file from any other Python.
            if f"{name[:-3]}.toml" in entries:
                tools.append(
                    Artifact("basetool", name, name[:-3], path, {}, {}, problems=(unreadable(error),))
                )
            continue
        if _may_be_tool(data):
            from kilnfmt.formats.basetool.tool import read_tool

            tools += filter(None, [read_tool(tree, path, data, entries)])
    return tools or None


def _may_be_tool(data: bytes) -> bool:
    if 0 in data[:4] and (encoding := marked_encoding(data)):
        data = data.decode(encoding, "replace").encode()
    if b"BaseTool" not in data and b"SandboxToolContext" not in data and b"base import *" not in data:
        return False
    return (
        b"SandboxToolContext" in data
        or (b"custom_" in data and b"input_schema" in data)
        or re.search(_HOST_IMPORT, data) is not None
    )
