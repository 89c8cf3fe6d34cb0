"""What the manifests of a checkout's packages say can be started."""

import json
import re
from functools import cached_property
from typing import Any

from kilnfmt.core.decoding import as_utf8
from kilnfmt.core.graph import grouped, walk
from kilnfmt.formats.programs.files import CheckoutFiles
from kilnfmt.formats.programs.imports import Script, Start
from kilnfmt.formats.programs.packages import NODE_MANIFEST, PYTHON_MANIFESTS, Packages
from kilnfmt.trees.base import basename, join, parent

_SCRIPT_TABLES = (("project", "scripts"), ("project", "gui-scripts"), ("tool", "poetry", "scripts"))
_ENTRY_POINT = re.compile(r"""(?<![\w.-])([\w.-]++)["']?[ \t]*+=[ \t]*+["']?([\w.]++:[\w.]++)""")


class Manifests:
    def __init__(self, files: CheckoutFiles, packages: Packages) -> None:
        self._files, self._packages = files, packages
        self._parsed: dict[str, Any] = {}

    def console_scripts(self, name: str) -> list[Start]:
        return self._console_scripts.get(name, [])

    def node_packages(self, name: str) -> list[str]:
        """The folders of the packages that have this name, or a command of this name."""
        return self._node_packages.get(name, [])

    def node_scripts(self, folder: str) -> dict[str, str]:
        scripts = _table(self._node(folder), "scripts")
        return {name: text for name, text in scripts.items() if isinstance(text, str)}

    def node_files(self, folder: str, key: str) -> list[str]:
        """The paths under this key of a package.json, as they are written."""

        def inside(value: Any) -> list[Any]:
            if isinstance(value, dict):
                return [each for name, each in value.items() if name != "types"]
            return value if isinstance(value, list) else []

        values = walk([self._node(folder).get(key)], inside)
        return [value for value in values if isinstance(value, str)]

    def console_scripts_in(self, folder: str) -> list[Start]:
        return [script for name in PYTHON_MANIFESTS for script in self._scripts_of(join(folder, name))]

    def is_broken(self, manifest: str) -> bool:
        return self._files.exists(manifest) and self._parse(manifest) is None

    def _scripts_of(self, manifest: str) -> list[Start]:
        document = self._parse(manifest) if manifest.endswith(".toml") else None
        if document is None:
            # What does not parse now may have been installed while it did.
            scripts = _ENTRY_POINT.findall(self._text(manifest))
        else:
            scripts = [pair for keys in _SCRIPT_TABLES for pair in _table(document, *keys).items()]
        return [Start(manifest, script=Script(name, str(target), "text")) for name, target in scripts]

    @cached_property
    def _console_scripts(self) -> dict[str, list[Start]]:
        manifests = [path for path in self._packages.manifests if basename(path) != NODE_MANIFEST]
        self._files.tree.prefetch(manifests)
        return grouped(
            (each.script.name, each) for path in manifests for each in self._scripts_of(path) if each.script
        )

    @cached_property
    def _node_packages(self) -> dict[str, list[str]]:
        manifests = [path for path in self._packages.manifests if basename(path) == NODE_MANIFEST]
        self._files.tree.prefetch(manifests)
        return grouped(
            (name, folder) for folder in map(parent, manifests) for name in self._node_names(folder)
        )

    def _node_names(self, folder: str) -> set[str]:
        name, commands = self._node(folder).get("name"), set(_table(self._node(folder), "bin"))
        if not isinstance(name, str):
            return commands
        if isinstance(self._node(folder).get("bin"), str):
            commands.add(basename(name))
        return {name, *commands}

    def _node(self, folder: str) -> dict[str, Any]:
        return _table(self._parse(join(folder, NODE_MANIFEST)))

    def _parse(self, path: str) -> Any:
        """None for a file that is missing or broken."""
        if path not in self._parsed:
            import tomllib

            text = self._text(path)
            try:
                self._parsed[path] = tomllib.loads(text) if path.endswith(".toml") else json.loads(text)
            except (ValueError, RecursionError):
                self._parsed[path] = None
        return self._parsed[path]

    def _text(self, path: str) -> str:
        data = self._files.peek(path) if self._files.exists(path) else b""
        return as_utf8(data).decode(errors="replace")


def _table(document: Any, *keys: str) -> dict[str, Any]:
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document if isinstance(document, dict) else {}
