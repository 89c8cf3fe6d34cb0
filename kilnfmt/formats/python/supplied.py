"""Which of a tool's parameters its framework fills in, and does not offer to the model."""

import ast
import re
import sys

from kilnfmt.core.graph import walk
from kilnfmt.formats.python.frameworks import OPEN_WEBUI, PROVIDERS, SUPPLIED, framework_in
from kilnfmt.formats.python.parameter_types import union_members, unwrapped
from kilnfmt.formats.python.references import outside_maker
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.linking import Definition, Program
from kilnfmt.languages.python.scopes import bare_name
from kilnfmt.languages.python.signatures import Parameter

_DEPENDENCIES = ("fastmcp.", "docket.", "uncalled_for.")
# By framework. One that is not known may be Open WebUI.
_SUPPLIED_NAMES = {
    "": r"__\w+__",
    OPEN_WEBUI: r"__\w+",
    "langchain": r"_\w*|callbacks|run_manager",
    "pydantic_ai": "ctx",
    "google.adk": "tool_context",
    "strands": "tool_context",
}


def is_supplied(program: Program, code: PythonCode, parameter: Parameter, framework: str) -> bool:
    """`framework` is "" if it is not known."""
    is_by_name = bool(re.fullmatch(_SUPPLIED_NAMES.get(framework, ""), parameter.node.arg))
    if is_by_name and (parameter.node.arg != "ctx" or parameter.node.annotation is None):
        return True
    parts = _parts_of(program, code, parameter)
    return any(_is_supplied_type(program, part) or _is_dependency(program, part) for part in parts)


def has_provider(program: Program, code: PythonCode, parameter: Parameter) -> bool:
    """Whether the framework calls a function for it, as for `user: User = Depends(logged_in)`."""
    calls = (node for _, node in _parts_of(program, code, parameter) if isinstance(node, ast.Call))
    return any(bare_name(call.func) in PROVIDERS for call in calls)


def _parts_of(program: Program, code: PythonCode, parameter: Parameter) -> list[Definition]:
    """A default that is a call, and the type with its marks and the members of its unions."""

    def inside(each: Definition) -> list[Definition]:
        inner, marks = unwrapped(program, each)
        return [inner, *marks, *(Definition(inner.code, node) for node in union_members(program, *inner))]

    parts = []
    if parameter.node.annotation:
        parts += walk([Definition(code, parameter.node.annotation)], inside, key=_identity)
    default = parameter.default and program.definition(code, parameter.default)
    if default and isinstance(default.node, ast.Call):
        parts.append(default)
    return parts


def _identity(part: Definition) -> object:
    """A string is parsed anew at each visit, so its parts are told apart by their text."""
    return part if part.code.parent(part.node) else (part.code, ast.dump(part.node))


def _is_supplied_type(program: Program, part: Definition) -> bool:
    """A class of the project's own that is called `UserContext` is an argument like any other."""
    makers = list(outside_maker(program, part))
    if any(framework_in(maker) and SUPPLIED.fullmatch(maker.rpartition(".")[2]) for maker in makers):
        return True
    # Where the import cannot be followed, the name must do.
    named = part.node.value if isinstance(part.node, ast.Subscript) else part.node
    if not SUPPLIED.fullmatch(bare_name(named)) or program.bindings(part.code, named):
        return False
    return not any(maker.partition(".")[0] in sys.stdlib_module_names for maker in makers)


def _is_dependency(program: Program, part: Definition) -> bool:
    """As are `Depends(connect)` and `CurrentContext()`."""
    if not isinstance(part.node, ast.Call):
        return False
    makers = outside_maker(program, part)
    return bare_name(part.node.func) in PROVIDERS or any(maker.startswith(_DEPENDENCIES) for maker in makers)
