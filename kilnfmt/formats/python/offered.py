"""The functions that a framework calls for the model, and the names by which files import each other."""

import ast
from collections.abc import Iterator

from kilnfmt.core.model import Source
from kilnfmt.core.shapes import ANY
from kilnfmt.formats.python.arguments import arguments_of
from kilnfmt.formats.python.registrations import Tool, tools_offered_by
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.imports import imports_in
from kilnfmt.languages.python.linking import Program, empty_program, functions_in
from kilnfmt.languages.python.signatures import parameters_of
from kilnfmt.review.support import Offered

# A low-level server's one function for all its tools, and the others that answer a client.
_DISPATCHER = "call_tool"
_HANDLERS = (_DISPATCHER, "resource", "read_resource", "prompt", "get_prompt", "custom_route")


def as_offered(tool: Tool) -> Offered:
    return Offered(
        tool.code, tool.function, arguments_of(tool.program, tool.code, tool.function, tool.framework)
    )


def offered_in(code: PythonCode) -> Iterator[Offered]:
    """As far as the file shows by itself."""
    alone = empty_program()
    yield from map(as_offered, tools_offered_by(alone, code))
    yield from handlers_in(alone, code)


def handlers_in(program: Program, code: PythonCode) -> Iterator[Offered]:
    """What a client can call and that is no tool, so that it counts for its file."""
    for function in functions_in(code):
        marks = [each.func if isinstance(each, ast.Call) else each for each in function.decorator_list]
        names = {mark.attr for mark in marks if isinstance(mark, ast.Attribute)}
        if _DISPATCHER in names:
            # The second is the mapping of all the arguments.
            yield Offered(
                code, function, dict(zip(parameters_of(function), [("name", ANY), ("", ANY)], strict=False))
            )
        elif "custom_route" in names:
            yield Offered(code, function, {})
        elif names.intersection(_HANDLERS):
            yield Offered(code, function, arguments_of(program, code, function, ""))


def own_modules(program: Program, source: Source) -> set[str]:
    """The names by which it imports other files of the repository. It may be an earlier version."""
    names = {"<relative>"}
    for each in imports_in(source.text):
        if not each.level and each.top not in names and _is_own(program, source.path, each.name):
            names.add(each.top)
    return names


def _is_own(program: Program, importer: str, name: str) -> bool:
    """A mere folder of that name is not enough. The last step may be something in the module."""
    modules = program.find(importer, 0, name) or program.find(importer, 0, name.rpartition(".")[0] or name)
    return any(module.file for module in modules)
