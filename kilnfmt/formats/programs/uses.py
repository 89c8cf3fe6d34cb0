"""The files of the checkout that one piece of code imports or starts."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from kilnfmt.core.model import Artifact, Source
from kilnfmt.formats.programs.files import CheckoutFiles
from kilnfmt.formats.programs.imports import Start
from kilnfmt.formats.programs.modules import Modules
from kilnfmt.languages.python.import_names import imports_in
from kilnfmt.trees.base import parent

if TYPE_CHECKING:
    from kilnfmt.formats.programs.launchers import Launchers

_PYTHON_STARTS = (
    "subprocess",
    "system(",
    "popen(",
    "os.exec",
    "spawn",
    "exec(",
    "runpy",
    "_file_location",
    "Stdio",
)
_JAVASCRIPT_STARTS = ("child_process", "execa", "spawn", "Worker", "StdioClient")
_EXTENDS_PATH = ("sys.path", "addsitedir")
_ASKS_WHERE_IT_IS = ("__file__", "__dirname", "import.meta")


class Uses:
    def __init__(self, files: CheckoutFiles, provided: Collection[str]) -> None:
        self._files = files
        self._provided = tuple(f"{name}." for name in provided)
        self.modules = Modules(files)

    def of_server(self, server: Artifact) -> Iterator[Start]:
        return self._launchers.of_server(server.behaviour)

    def of_tool(self, tool: Artifact) -> Iterator[Start]:
        """This runs for every tool on every read. A host puts no folder of the project on the search path."""
        for source in tool.sources:
            if source.language == "shell":
                yield from self._launchers.of_shell_script(source.text, self._bases_of(source, ()))
            if source.language != "python":
                continue
            search = self._added_to_path(source)
            for level, name in imports_in(source.text):
                if (
                    level
                    or f"{name}.".startswith(self._provided)
                    or (tool.part_of and _is_beside(tool, name))
                ):
                    continue
                if search:
                    yield from self.modules.starts_in(search, name)
                for path in self.modules.installed(name):
                    yield Start(path, search)
            if _mentions(source.text, _PYTHON_STARTS):
                yield from self._started_by_literals(source, ())

    def of_file(self, source: Source, search: tuple[str, ...]) -> Iterator[Start]:
        language = _language_of(source)
        if language == "python":
            yield from self.modules.imported_by(source, (*search, *self._added_to_path(source)))
            if _mentions(source.text, _PYTHON_STARTS):
                yield from self._started_by_literals(source, search)
        elif language in ("javascript", "typescript"):
            yield from self._launchers.node.imported_by(source.text, parent(source.path))
            if _mentions(source.text, _JAVASCRIPT_STARTS):
                yield from self._started_by_literals(source, search)
        elif language == "shell":
            yield from self._launchers.of_shell_script(source.text, [parent(source.path), *search])

    def _started_by_literals(self, source: Source, search: tuple[str, ...]) -> Iterator[Start]:
        return self._launchers.of_literals(source.text, self._bases_of(source, search))

    def _added_to_path(self, source: Source) -> tuple[str, ...]:
        """The folders that the code may put on `sys.path`."""
        if not _mentions(source.text, _EXTENDS_PATH):
            return ()
        return tuple(self._launchers.folders_in_literals(source.text, self._bases_of(source, ())))

    def _bases_of(self, source: Source, search: tuple[str, ...]) -> list[str]:
        """The folders from which a path in the code may lead."""
        bases = list(search or (self._files.root, self._files.top))
        if _mentions(source.text, _ASKS_WHERE_IT_IS):
            bases = [*self._files.upwards(parent(source.path)), *bases]
        return list(dict.fromkeys(bases))

    @cached_property
    def _launchers(self) -> Launchers:
        # Most projects start nothing, and a hook is spared the import.
        from kilnfmt.formats.programs.launchers import Launchers

        return Launchers(self._files, self.modules)


def _mentions(text: str, words: Iterable[str]) -> bool:
    return any(map(text.__contains__, words))


def _is_beside(tests: Artifact, name: str) -> bool:
    """Tests are run in their tool's folder, and what they import from there is approved with them."""
    top = name.partition(".")[0]
    return f"{top}.py" in tests.siblings or top in tests.siblings


def _language_of(source: Source) -> str:
    """How to look for what it starts, which is worth a guess even where a review cannot read it."""
    if source.path.endswith("package.json") and "#" in source.name:
        return "shell"
    if source.language != "other":
        return source.language
    first_line = source.text[:200].partition("\n")[0]
    if first_line.startswith("#!"):
        if re.search(r"\buv\b", first_line):
            return "python"
        return "shell" if re.search(r"sh\b", first_line) else "other"
    return "shell" if re.search(r"(?:^|/)\.?[^./]+$|\.(?:bat|cmd|ps1|mk)$", source.path, re.I) else "other"
