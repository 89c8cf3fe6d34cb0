"""What the manifests of a checkout's packages say can be started."""

import json
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from kilnfmt.core.decoding import as_utf8
from kilnfmt.core.graph import grouped, walk
from kilnfmt.formats.programs.files import CheckoutFiles, Script, Start
from kilnfmt.formats.programs.packages import NODE_MANIFEST, PYTHON_MANIFESTS, Packages
from kilnfmt.trees.base import basename, join, parent

_SCRIPT_TABLES = (("project", "scripts"), ("project", "gui-scripts"), ("tool", "poetry", "scripts"))
_TYPESCRIPT_CONFIGS = ("tsconfig.json", "tsconfig.base.json", "jsconfig.json")
_ENTRY_POINT = re.compile(r"""(?<![\w.-])([\w.-]++)["']?[ \t]*+=[ \t]*+["']?([\w.]++:[\w.]++)""")


class Manifests:
    def __init__(self, files: CheckoutFiles, packages: Packages) -> None:
        self._files = files
        self._packages = packages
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
        return _paths_in(self._node(folder).get(key))

    def aliases_of(self, folder: str, name: str) -> Iterator[tuple[str, str]]:
        """The paths, each after its folder, that the manifests above `folder` give for an imported name."""
        for home in self._files.upwards(folder):
            for path in _aliased(name, _table(self._node(home), "imports")):
                yield home, path
            for config in _TYPESCRIPT_CONFIGS:
                options = _table(self._parse(join(home, config)), "compilerOptions")
                base = options.get("baseUrl")
                for path in _aliased(name, _table(options, "paths")):
                    yield home, f"./{base or '.'}/{path}"
                if base:
                    yield home, f"./{base}/{name}"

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
        starts = (start for path in manifests for start in self._scripts_of(path))
        return grouped((start.script.name, start) for start in starts if start.script)

    @cached_property
    def _node_packages(self) -> dict[str, list[str]]:
        manifests = [path for path in self._packages.manifests if basename(path) == NODE_MANIFEST]
        self._files.tree.prefetch(manifests)
        return grouped(
            (name, folder) for folder in map(parent, manifests) for name in self._node_names(folder)
        )

    def _node_names(self, folder: str) -> set[str]:
        name = self._node(folder).get("name")
        commands = set(_table(self._node(folder), "bin"))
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
            if basename(path) in _TYPESCRIPT_CONFIGS:
                text = _as_plain_json(text)
            try:
                self._parsed[path] = tomllib.loads(text) if path.endswith(".toml") else json.loads(text)
            except (ValueError, RecursionError):
                self._parsed[path] = None
        return self._parsed[path]

    def _text(self, path: str) -> str:
        data = self._files.peek(path) if self._files.exists(path) else b""
        return as_utf8(data).decode(errors="replace")


def _paths_in(target: Any) -> list[str]:
    """A target is a path, a list of them, or a table of them by condition."""

    def inside(value: Any) -> list[Any]:
        if isinstance(value, dict):
            return [each for name, each in value.items() if name != "types"]
        return value if isinstance(value, list) else []

    return [value for value in walk([target], inside) if isinstance(value, str)]


def _aliased(name: str, aliases: dict[str, Any]) -> Iterator[str]:
    for pattern, target in aliases.items():
        start, star, end = pattern.partition("*")
        if name == pattern or (star and name.startswith(start) and name.endswith(end)):
            rest = name.removeprefix(start).removesuffix(end)
            yield from (path.replace("*", rest) for path in _paths_in(target))


def _as_plain_json(text: str) -> str:
    """TypeScript allows comments, and a comma after the last member."""
    for extra in (r"//.*|/\*[\s\S]*?(?:\*/|\Z)", r",(?=\s*+[]}])"):
        text = re.sub(rf'("(?:[^"\\]|\\.)*+"?)|{extra}', r"\1", text)
    return text


def _table(document: Any, *keys: str) -> dict[str, Any]:
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document if isinstance(document, dict) else {}
