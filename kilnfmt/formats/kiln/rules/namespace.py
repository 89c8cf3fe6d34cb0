"""What differs because Kiln runs the code in an empty namespace, with its annotations postponed."""

import ast
import builtins
from collections.abc import Iterator

from kilnfmt.check.context import RuleContext
from kilnfmt.check.rule import rule
from kilnfmt.core.finding import Finding
from kilnfmt.formats.kiln.loadable import KILN_CODE
from kilnfmt.formats.kiln.rules.examples import tool
from kilnfmt.languages.python.code import PythonCode

_DUMP = "def run(text: str) -> str:\n    return json.dumps(text)\n"
_MARKERS = ("typing.ClassVar", "dataclasses.InitVar", "dataclasses.KW_ONLY")
_DATACLASS = """\
from dataclasses import dataclass
{}

@dataclass
class Word:
    text: str
    SEEN{} = []


def run(text: str) -> str:
    return Word(text).text
"""


@rule(
    "error",
    KILN_CODE,
    before=tool(f'{_DUMP}\n\nif __name__ == "__main__":\n    import json\n'),
    after=tool(f"import json\n\n\n{_DUMP}"),
)
def never_defined(context: RuleContext) -> Iterator[Finding]:
    """A name is defined only under `if __name__ == "__main__":` or `if TYPE_CHECKING:`.

    Kiln enters neither block, so code that works as a script raises `NameError` as a tool.
    """
    code = context.code
    if not any(code.is_dormant(node.body[0].lineno) for node in code.nodes(ast.If)):
        return
    for name in code.nodes(ast.Name):
        lines = [getattr(binding, "lineno", 0) for binding in code.visible_bindings(name)]
        if not lines or not all(map(code.is_dormant, lines)) or code.is_dormant(name.lineno):
            continue
        if not (hasattr(builtins, name.id) or code.is_annotation(name) or "NameError" in code.caught(name)):
            message = f"`{name.id}` is defined only on line {lines[0]}, which Kiln never runs"
            yield context.at(name, message, "move that line out of its `if`", "raises NameError")


@rule(
    "error",
    KILN_CODE,
    before=tool(_DATACLASS.format("from typing import ClassVar\n", ": ClassVar[list]")),
    after=tool(_DATACLASS.format("", "")),
)
def unresolved_annotation(context: RuleContext) -> Iterator[Finding]:
    """The code needs a class's annotations at run time.

    In Kiln they are only text, and the class is in no module where they could be looked up. A dataclass
    takes `ClassVar`, `InitVar` and `KW_ONLY` for ordinary fields, and `get_type_hints` raises `NameError`.
    A `ClassVar` that holds a constant is only a warning.
    """
    code = context.code
    for node in code.nodes(ast.ClassDef):
        if "dataclasses.dataclass" in (code.dotted(getattr(d, "func", d)) for d in node.decorator_list):
            yield from _markers(context, code, node)
        hinted = (
            call
            for use in code.uses(node.name)
            if isinstance(call := code.parent(use), ast.Call) and len(call.args) == 1 and not call.keywords
        )
        names = [
            n.id for field in _fields(node) for n in ast.walk(field.annotation) if isinstance(n, ast.Name)
        ]
        unknown = [name for name in names if not hasattr(builtins, name)]
        for call in (
            call for call in hinted if unknown and code.dotted(call.func) == "typing.get_type_hints"
        ):
            message = f"`{unknown[0]}` cannot be looked up from the class `{node.name}`"
            yield context.at(call, message, "pass globals() as the second argument", "raises NameError")


def _markers(context: RuleContext, code: PythonCode, node: ast.ClassDef) -> Iterator[Finding]:
    for field in _fields(node):
        marker = code.dotted(
            field.annotation.value if isinstance(field.annotation, ast.Subscript) else field.annotation
        )
        if marker is not None and marker in _MARKERS:
            message = f"in Kiln, a dataclass takes `{marker.rpartition('.')[2]}` for an ordinary field"
            finding = context.at(field.annotation, message, "remove the annotation, or write a plain class")
            is_constant = marker == _MARKERS[0] and not isinstance(field.value, ast.List | ast.Dict | ast.Set)
            yield finding.as_warning(is_constant)


def _fields(node: ast.ClassDef) -> list[ast.AnnAssign]:
    return [statement for statement in node.body if isinstance(statement, ast.AnnAssign)]
