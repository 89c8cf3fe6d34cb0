"""Make a function of a method: find the instance that it is called on, and keep what that call reaches."""

import ast
import re
from collections.abc import Iterator

from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.python.registrations import Tool
from kilnfmt.jobs.write.from_function.frameworks import is_from_framework
from kilnfmt.jobs.write.from_function.slicing import is_empty
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.control_flow import call_of
from kilnfmt.languages.python.edits import replaced
from kilnfmt.languages.python.linking import Definition, Program
from kilnfmt.languages.python.models import default_of, fields_in
from kilnfmt.languages.python.references import attribute_values
from kilnfmt.languages.python.rewriting import with_import
from kilnfmt.languages.python.signatures import Function, call_fault, parameters_of

_HINT = "write a plain function that does its work"


def needs_instance(code: PythonCode, method: Function, outer: Function) -> bool:
    """Whether it uses its `self`, or has a decorator that may. `outer` has those that are no framework's."""
    if code.uses_of(method.args.args[0]):
        return True
    has_decorator = any(ast.unparse(mark) != "classmethod" for mark in outer.decorator_list)
    return has_decorator or "super()" in ast.unparse(method)


def instance_for(
    program: Program, cls: Definition, method: Function, tool: Tool | None, place: str
) -> Definition:
    """An expression for the instance, which can stand at the top level of the module that comes with it."""
    code, holder = cls
    assert isinstance(holder, ast.ClassDef)
    if code.scope(holder):
        raise KilnfmtError(f"{place}: it uses `self`, whose class is not at the top level", _HINT)
    if tool and (given := _registered_instance(tool, place)):
        return given
    # The instance that is offered may come from a call that was not seen, with any arguments.
    is_passed = tool is not None and isinstance(tool.site.node, ast.Call) and not tool.is_by_decorator
    is_made_elsewhere = is_passed or is_given_arguments(code, holder)
    if fault := _construction_fault(program, cls, is_made_elsewhere=is_made_elsewhere):
        raise KilnfmtError(f"{place}: it uses `self`, and `{holder.name}()` {fault}", _HINT)
    return Definition(code, ast.Call(ast.Name(holder.name), [], []))


def _registered_instance(tool: Tool, place: str) -> Definition | None:
    """The `shop` of `server.add_tool(shop.search)`. None if that is a `self`, a parameter or not written."""
    code, site = tool.site
    near = [node for node in ast.walk(site) if node in code.attributes(tool.function.name)]
    for attribute in near or code.attributes(tool.function.name):
        assert isinstance(attribute, ast.Attribute)
        if all(node is not tool.function for _, node in attribute_values(tool.program, code, attribute)):
            continue
        given = attribute.value
        if _is_global(code, given):
            return Definition(code, given)
        if any(isinstance(binding, ast.arg) for binding in code.visible_bindings(given)):
            continue
        # A local variable will do if nothing but its methods is taken from it.
        made = code.assigned_value(given)
        if made and _is_global(code, made) and not _is_prepared(code, given):
            return Definition(code, made)
        message = f"{place}: it is a method of `{ast.unparse(given):.40}`, which is made at run time"
        raise KilnfmtError(message, f"make that at the top level, or {_HINT}")
    return None


def _is_global(code: PythonCode, expression: ast.expr) -> bool:
    names = [node for node in ast.walk(expression) if isinstance(node, ast.Name)]
    return all(code.owner(name) is code.module for name in names)


def _is_prepared(code: PythonCode, variable: ast.expr) -> bool:
    """Whether an attribute of it is set, a method of it called, or the object itself passed on."""
    assert isinstance(variable, ast.Name)
    for use in code.uses(variable.id):
        if code.owner(use) is not code.owner(variable) or not isinstance(use.ctx, ast.Load):
            continue
        member = code.parent(use)
        if not isinstance(member, ast.Attribute) or not isinstance(member.ctx, ast.Load):
            return True
        above = code.parent(member)
        if isinstance(above, ast.Attribute | ast.Subscript) or call_of(code, member):
            return True
    return False


def is_given_arguments(code: PythonCode, cls: ast.ClassDef) -> bool:
    calls = filter(None, (call_of(code, use) for use in code.uses(cls.name)))
    return any(call.args or call.keywords for call in calls)


def _construction_fault(program: Program, cls: Definition, *, is_made_elsewhere: bool) -> str | None:
    init = program.class_member(cls, "__init__")
    if init and isinstance(init.node, Function):
        settings = list(parameters_of(init.node))[1:]
        if fault := call_fault(init.node, 1):
            return fault
    else:
        fields = list(_fields_of(program, cls))
        settings = [ast.unparse(field.target) for field in fields]
        if required := [ast.unparse(each.target) for each in fields if not default_of(cls.code, each.value)]:
            return f"requires `{required[0]}`"
    if settings and is_made_elsewhere:
        return f"takes `{settings[0]}`, whose value for the server's instance is not known"
    return None


def _fields_of(program: Program, cls: Definition) -> Iterator[ast.AnnAssign]:
    """Those that a dataclass or a model makes its constructor from."""
    for _, each in program.lineage(cls):
        if isinstance(each, ast.ClassDef) and (each.decorator_list or each.bases):
            yield from (field for field in each.body if isinstance(field, ast.AnnAssign))


def without_framework_base(program: Program, code: PythonCode, cls: ast.ClassDef, place: str) -> str:
    """The code in which a `BaseTool` is only the pydantic model that it also is, if it needs no more."""
    base = next((each for each in cls.bases if is_from_framework(program, code, each)), None)
    if base is None:
        return code.source.text
    used = set(re.findall(r"\bself\.(\w+)|\bsuper\(", ast.unparse(cls)))
    is_model = len(cls.bases) == 1 and (program.outside_name(code, base) or "").endswith(".BaseTool")
    if not is_model or not all(cls in code.variables(name) for name in used):
        raise KilnfmtError(f"{place}: it uses `self`, whose class comes from `{ast.unparse(base)}`", _HINT)
    for name, field in fields_in(cls).items():
        if name in used and is_empty(default_of(code, field.value)):
            raise KilnfmtError(f"{place}: it needs `self.{name}`, which other code fills in", _HINT)
    text = replaced(code.source.text, [(base, "BaseModel, arbitrary_types_allowed=True")])
    return text if code.top_level("BaseModel") else with_import(text, "from pydantic import BaseModel")
