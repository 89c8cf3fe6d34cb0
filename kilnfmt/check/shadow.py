"""A shadow file: the private copy of a source that ruff or mypy reads.

It differs from its source only by insertions: lines above and below, and text within lines.
So every place that a checker names can be mapped back.
"""

import ast
import re
from collections.abc import Hashable
from itertools import chain
from typing import NamedTuple

from kilnfmt.core.places import character_offset
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.constants import evident_type
from kilnfmt.languages.python.control_flow import end_of, start_of
from kilnfmt.languages.python.edits import Edit, edited
from kilnfmt.languages.python.parsing import syntax_dump

HELPERS = "_kilnfmt"
"""The stub module that insertions may use."""
_INDENT = "    "


class Diagnostic(NamedTuple):
    """What a checker said, at a line, column and width of the source."""

    code: str
    message: str
    place: tuple[int, int, int]
    note: str = ""


class ShadowFile:
    def __init__(self, code: PythonCode, preamble: tuple[str, ...] = ()) -> None:
        self.code = code
        self.diagnostics: list[Diagnostic] = []
        self.revealed: dict[ast.expr, str] = {}
        """The type of each expression given to `reveal`."""
        self.rejected: dict[Hashable, Diagnostic] = {}
        """What was said of each line given to `append` with a tag."""
        self.unchecked: set[ast.expr] = set()
        """Expressions that really may be of each member of their type, and that nothing has tested yet."""
        self.host_classes: set[str] = set()
        """The classes whose stubs say all there is to them."""
        self.typed_by_callers: set[ast.AST | None] = set()
        """Helpers whose parameters were given types from their calls. They may have branches for others."""
        self.union_lines: set[int] = set()
        """Where an operand, or the owner of a method, is of one of several types."""
        self._above = list(preamble)
        self._below: list[tuple[str, Hashable]] = []
        self._insertions: dict[int, list[Edit]] = {}
        self._probes: dict[tuple[int, int], ast.expr] = {}
        self._count = 0
        if code.header:
            self._above += ["from typing import Any", code.header]
            for line in range(1, len(code.lines) + 1):
                self.insert(line, 0, _INDENT)

    def insert(self, line: int, byte_offset: int, text: str, order: tuple[int, ...] = (0,)) -> None:
        self._insertions.setdefault(line, []).append(
            Edit((line, byte_offset), (line, byte_offset), order, text)
        )

    def surround(self, node: ast.expr, before: str, after: str) -> None:
        """Where several start or end at one place, the longer expression is the outer, then the earlier."""
        self._count += 1
        start = start_of(node)
        end = end_of(node)
        self.insert(*start, f"{before}(", (1, -end[0], -end[1], self._count))
        self.insert(*end, f"){after}", (-1, -start[0], -start[1], -self._count))

    def wrap(self, node: ast.expr, function: str) -> None:
        self.surround(node, f"{function}(", ")")

    def cast(self, node: ast.expr, type: str) -> None:
        if self.is_placed(node):
            self.surround(node, f"{HELPERS}.cast({type}, ", ")")

    def reveal(self, node: ast.expr) -> None:
        """Learn an expression's type, from mypy unless it is evident."""
        if evident := evident_type(node):
            self.revealed[node] = evident
        elif self.is_placed(node):
            # mypy tells only where an expression starts, so one probe at most can start there.
            probe = self._probes.setdefault(self._start(*start_of(node)), node)
            if probe is node:
                self.wrap(node, "reveal_type")

    def append(self, line: str, tag: Hashable = None) -> None:
        self._below.append((line, tag))

    def disarm_comments(self) -> None:
        """Keep mypy from obeying `# type:` and `# mypy:`. The ones that suppress are applied later."""
        for number, line in enumerate(self.code.lines, 1):
            if "#" in line:
                for comment in re.finditer(rb"#\s*(?:type|mypy)\s*:", line.encode()):
                    self.insert(number, comment.start() + 1, "~")

    def text(self) -> bytes:
        code = edited("\n".join(self.code.lines), chain.from_iterable(self._insertions.values()))
        lines = [*self._above, code]
        if self.code.header and not self.code.module.body:
            lines.append(f"{_INDENT}pass")
        lines += [line for line, _ in self._below]
        return "\n".join(lines).encode()

    def place(self, start: tuple[int, int], end: tuple[int, int]) -> tuple[int, int, int] | None:
        """Map a checker's lines and byte offsets to a place in the source, if they lie in it."""
        line = start[0] - len(self._above)
        if not 1 <= line <= len(self.code.lines):
            return None
        text = self.code.lines[line - 1]
        # mypy puts a missing module at the start of the line, which lies outside an indented import.
        indent = len(text) - len(text.lstrip())
        first = max(character_offset(text, self._source_offset(line, start[1])), indent)
        last = character_offset(text, self._source_offset(line, end[1])) if end[0] == start[0] else len(text)
        return line, first + 1, max(last - first, 0)

    def record(
        self, start: tuple[int, int], end: tuple[int, int], code: str, message: str, note: str
    ) -> None:
        """Take in one of mypy's errors."""
        below = start[0] - len(self._above) - len(self.code.lines) - 1
        if place := self.place(start, end):
            self.diagnostics.append(Diagnostic(code, message, place, note))
        elif 0 <= below < len(self._below) and self._below[below][1] is not None:
            self.rejected.setdefault(self._below[below][1], Diagnostic(code, message, (1, 1, 1), note))

    def record_union(self, line: int) -> None:
        self.union_lines.add(line - len(self._above))

    def record_type(self, start: tuple[int, int], revealed: str) -> None:
        line = start[0] - len(self._above)
        if probe := self._probes.get(self._start(line, self._source_offset(line, start[1]))):
            self.revealed[probe] = revealed

    def is_placed(self, node: ast.expr) -> bool:
        """Before Python 3.12, the parser may give wrong positions for what is inside an f-string."""
        if not any(isinstance(above, ast.JoinedStr) for above, _ in self.code.ancestors(node)):
            return True
        written = self.code.lines[node.lineno - 1].encode()[node.col_offset : node.end_col_offset]
        return node.lineno == node.end_lineno and syntax_dump(written) == syntax_dump(ast.unparse(node))

    def _start(self, line: int, offset: int) -> tuple[int, int]:
        """Where an expression starts for mypy, which passes over opening brackets as in `(a + b) / 2`."""
        rest = self.code.lines[line - 1].encode()[offset:] if 0 < line <= len(self.code.lines) else b""
        return line, offset + len(rest) - len(rest.lstrip(b"( "))

    def _source_offset(self, line: int, offset: int) -> int:
        for (_, at), _, _, text in sorted(self._insertions.get(line, ())):
            if offset <= at:
                break
            offset = max(at, offset - len(text.encode()))
        return offset
