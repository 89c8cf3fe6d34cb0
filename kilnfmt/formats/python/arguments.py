"""Which of a tool's parameters the model fills in, and what the framework lets through for each."""

import ast
import re
from functools import lru_cache

from kilnfmt.core.graph import walk
from kilnfmt.core.shapes import ANY, Shape, Shapes
from kilnfmt.formats.python import frameworks
from kilnfmt.formats.python.parameter_types import union_members, unwrapped
from kilnfmt.formats.python.registrations import last_name
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.constants import is_none
from kilnfmt.languages.python.linking import Definition, Program
from kilnfmt.languages.python.references import outside_maker
from kilnfmt.languages.python.scopes import bare_name
from kilnfmt.languages.python.signatures import Function, Parameter, parameters_of

_DEPENDENCIES = re.compile(r"(?:fastmcp|docket|uncalled_for)\.")
# By framework. One that is not known may be Open WebUI.
_SUPPLIED_NAMES = {
    "": r"__\w+__",
    frameworks.OPEN_WEBUI: r"__\w+",
    "langchain": r"_\w*|callbacks|run_manager",
    "google.adk": "tool_context",
    "strands": "tool_context",
}
# Open WebUI shows the model the types, and passes on whatever it sends.
_UNCHECKED = (frameworks.OPEN_WEBUI,)
# A date or a UUID is no number, but can inject no more than one.
_NUMBERS = re.compile(
    r"(?:con)?(?:int|float)|\w+(?:Int|Float)|bool|Decimal|UUID|date|(?:date)?time|timedelta"
)
_ARRAYS = ("list", "List", "Sequence", "set", "Set", "frozenset", "Iterable")
_WRAPPERS = ("Annotated", "Required", "NotRequired")
_MOST_DEPTH = 4
_MOST_OPTIONS = 100


def arguments_of(
    program: Program, code: PythonCode, function: Function, framework: str
) -> dict[str, tuple[str, Shapes]]:
    """As `Offered.arguments`."""
    arguments = {}
    for name, parameter in parameters_of(function).items():
        node = parameter.node
        if name in ("self", "cls") or is_supplied(program, code, parameter, framework):
            continue
        arguments[name] = name, ANY
        if node.annotation and framework not in _UNCHECKED:
            arguments[name] = name, _shapes(program, Definition(code, node.annotation), 0)
    if function.args.kwarg:
        arguments[function.args.kwarg.arg] = "", ANY
    return arguments


def is_supplied(program: Program, code: PythonCode, parameter: Parameter, framework: str) -> bool:
    """Whether the framework fills it in, and so does not offer it. `framework` is "" if it is not known."""
    if re.fullmatch(_SUPPLIED_NAMES.get(framework, ""), parameter.node.arg):
        return True
    if framework in ("", "pydantic_ai") and ast.unparse(parameter.node) == "ctx":
        return True
    return any(_is_of_a_framework(program, part) for part in _parts_of(program, code, parameter))


def has_provider(program: Program, code: PythonCode, parameter: Parameter) -> bool:
    """Whether the framework calls a function for it, as for `user: User = Depends(logged_in)`."""
    calls = (node for _, node in _parts_of(program, code, parameter) if isinstance(node, ast.Call))
    return any(bare_name(call.func) in frameworks.PROVIDERS for call in calls)


def _parts_of(program: Program, code: PythonCode, parameter: Parameter) -> list[Definition]:
    """A default that is a call, and the type with its marks and the members of its unions."""

    def inside(each: Definition) -> list[Definition]:
        inner, marks = unwrapped(program, each)
        marks = [mark for mark in marks if not isinstance(mark.node, ast.Constant)]  # A text only describes.
        return [inner, *marks, *(Definition(inner.code, node) for node in union_members(program, *inner))]

    annotation = parameter.node.annotation
    parts = list(walk([Definition(code, annotation)], inside, key=_identity)) if annotation else []
    default = parameter.default and program.definition(code, parameter.default)
    return [*parts, default] if default and isinstance(default.node, ast.Call) else parts


def _identity(part: Definition) -> object:
    """A string is parsed anew at each visit, so its parts are told apart by their text."""
    return part if part.code.parent(part.node) else (part.code, ast.dump(part.node))


def _is_of_a_framework(program: Program, part: Definition) -> bool:
    """Such as `Context` and `Depends(connect)`. A project's own `UserContext` is an ordinary argument."""
    makers = list(outside_maker(program, part))
    is_injected = last_name(part.node) in frameworks.PROVIDERS or any(map(_DEPENDENCIES.match, makers))
    if any(map(frameworks.is_supplied_type, makers)) or (isinstance(part.node, ast.Call) and is_injected):
        return True
    # Where the import cannot be followed, the name must do.
    named = part.node.value if isinstance(part.node, ast.Subscript) else part.node
    return bool(frameworks.SUPPLIED.fullmatch(bare_name(named))) and not program.bindings(part.code, named)


# Types may refer to each other, and each would be expanded for every way that leads to it.
@lru_cache(maxsize=1024)
def _shapes(program: Program, annotation: Definition, depth: int) -> Shapes:
    code, node = program.definition(*annotation)
    if depth > _MOST_DEPTH:
        return ANY
    if is_none(node):
        return (Shape("null"),)
    if isinstance(node, ast.ClassDef):
        return _of_class(program, Definition(code, node), depth)
    if isinstance(node, ast.BinOp):
        return _any_of(program, code, [node.left, node.right], depth)
    if isinstance(node, ast.Subscript):
        return _of_generic(program, code, node, depth)
    name = bare_name(node.func if isinstance(node, ast.Call) else node)
    return (Shape("number"),) if _NUMBERS.fullmatch(name) else ANY


def _any_of(program: Program, code: PythonCode, options: list[ast.expr], depth: int) -> Shapes:
    # A long union nests to the left, and must not use up the depth.
    while isinstance(first := options[0], ast.BinOp):
        options = [first.left, first.right, *options[1:]]
    shapes = [shape for each in options for shape in _shapes(program, Definition(code, each), depth + 1)]
    return tuple(shapes) if len(shapes) <= _MOST_OPTIONS else ANY


def _of_generic(program: Program, code: PythonCode, node: ast.Subscript, depth: int) -> Shapes:
    name = bare_name(node.value)
    inner = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
    if not inner:
        return ANY
    if name == "Literal":
        return _choices(inner)
    if name in ("Optional", "Union"):
        return _any_of(program, code, inner, depth)
    if name in _WRAPPERS and "SkipValidation" not in map(bare_name, inner):
        return _any_of(program, code, inner[:1], depth)
    return (Shape("array", items=_any_of(program, code, inner, depth)),) if name in _ARRAYS else ANY


def _choices(values: list[ast.expr]) -> Shapes:
    texts = [each.value for each in values if isinstance(each, ast.Constant) and isinstance(each.value, str)]
    return (Shape("string", values=tuple(texts)),) if len(texts) == len(values) else (Shape("number"),)


def _of_class(program: Program, cls: Definition, depth: int) -> Shapes:
    lineage = [(code, node) for code, node in program.lineage(cls) if isinstance(node, ast.ClassDef)]
    statements = [(code, statement) for code, node in lineage for statement in node.body]
    if any(bare_name(base).endswith("Enum") for _, node in lineage for base in node.bases):
        return _choices([each.value for _, each in statements if isinstance(each, ast.Assign)])
    return _of_model(program, statements, depth)


def _of_model(program: Program, statements: list[tuple[PythonCode, ast.stmt]], depth: int) -> Shapes:
    """`statements` are those of its class, and then of its bases."""
    properties = {}
    for code, field in reversed(statements):
        if isinstance(field, ast.AnnAssign) and isinstance(field.target, ast.Name):
            properties[field.target.id] = _shapes(program, Definition(code, field.annotation), depth + 2)
    return (Shape("object", properties=properties),)
