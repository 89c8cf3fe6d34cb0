"""What differs because Kiln runs the code in an empty namespace, with its annotations postponed."""

import ast
import builtins
import re
from collections.abc import Iterator

from kilnfmt.check.context import RuleContext
from kilnfmt.check.rule import rule
from kilnfmt.core.finding import Finding
from kilnfmt.formats.kiln.model.loadable import KILN_CODE
from kilnfmt.formats.kiln.rules.examples import tool
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.models import Model, model_of
from kilnfmt.languages.python.paths import call_of, is_handled

_DUMP = "def run(text: str) -> str:\n    return json.dumps(text)\n"
_MARKERS = ("typing.ClassVar", "dataclasses.InitVar", "dataclasses.KW_ONLY")
_NEEDS_FIELDS = re.compile(r"model_(?:validate\w*|json_schema|rebuild)|parse_obj|parse_raw|schema")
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

    Kiln enters neither block, nor a `main()` that only they call. So code that works as a script raises
    `NameError` as a tool. A judge's annotations count too: unlike a tool's, they are evaluated.
    """
    code = context.code
    if not code.nodes(ast.Global) and not any(code.is_dormant(n.body[0].lineno) for n in code.nodes(ast.If)):
        return
    for name in code.nodes(ast.Name):
        lines = [getattr(binding, "lineno", 0) for binding in code.visible_bindings(name)]
        if not lines or not all(map(code.is_dormant, lines)) or code.is_dormant(name.lineno):
            continue
        if context.evaluates(code, name) and not (
            hasattr(builtins, name.id) or "NameError" in code.caught(name)
        ):
            message = f"`{name.id}` is defined only on line {lines[0]}, which Kiln never runs"
            yield context.at(name, message, "move that line to the top level", "raises NameError")


@rule(
    "error",
    KILN_CODE,
    before=tool(_DATACLASS.format("from typing import ClassVar\n", ": ClassVar[list]")),
    after=tool(_DATACLASS.format("", "")),
)
def unresolved_annotation(context: RuleContext) -> Iterator[Finding]:
    """The code needs a class's annotations at run time.

    In a tool they are only text, and the class is in no module where they could be looked up. A pydantic
    model whose fields name anything but built-ins, even `Optional`, fails on every use until it is rebuilt.
    A dataclass takes `ClassVar`, `InitVar` and `KW_ONLY` for ordinary fields, and `get_type_hints` raises
    `NameError`. A `ClassVar` that holds a constant is only a warning.
    """
    code = context.code
    if (
        context.artifact.kind not in context.dialect.postponed_annotations
        and not code.has_postponed_annotations
    ):
        return
    for node in (node for node in code.nodes(ast.ClassDef) if not code.is_dormant(node.lineno)):
        if model := model_of(code, node):
            yield from _undefined_model(context, node, model)
        if "dataclasses.dataclass" in code.decorators(node):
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


def _undefined_model(context: RuleContext, definition: ast.ClassDef, model: Model) -> Iterator[Finding]:
    """pydantic sees only the built-ins, and the locals where the model is defined or first used."""
    code = context.code
    annotations = (field.annotation for field in model.fields.values())
    names = [
        name for annotation in annotations for name in ast.walk(annotation) if isinstance(name, ast.Name)
    ]
    own = {each.name for each in model.classes}
    unseen = [
        n for n in names if not (hasattr(builtins, n.id) or n.id in own) and code.owner(n) is code.module
    ]
    uses = [call for use in code.uses(definition.name) if (call := _building(code, use))] if unseen else []
    needs = [call for call in uses if getattr(call.func, "attr", "") != "model_rebuild" or not call.keywords]
    is_rebuilt_unseen = any(not model_of(code, node.value) for node in code.attributes("model_rebuild"))
    # A use at the top level sees every name, and completes the model for good.
    if (
        not needs
        or is_rebuilt_unseen
        or len(needs) < len(uses)
        or any(code.scope(call) is None for call in uses)
    ):
        return
    is_unsure = len(code.variables(unseen[0].id)) > 1 or all(
        is_handled(code, c, "PydanticUserError") for c in needs
    )
    message = f"pydantic cannot look up `{unseen[0].id}` for the model `{definition.name}` in Kiln"
    hint = f"add `{definition.name}.model_rebuild()` at the top level, below all that it names"
    yield context.at(unseen[0], message, hint, f"line {needs[0].lineno} fails on every call").as_warning(
        is_unsure
    )


def _building(code: PythonCode, use: ast.Name) -> ast.Call | None:
    """The call, if this use of a model needs it to be complete."""
    above = code.parent(use)
    is_method = isinstance(above, ast.Attribute) and _NEEDS_FIELDS.fullmatch(above.attr)
    return None if code.is_dormant(use.lineno) else call_of(code, above if above and is_method else use)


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
