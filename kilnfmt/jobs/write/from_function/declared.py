"""What a framework is told of a function, and whether a Kiln tool can keep to that."""

import ast
import inspect
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from kilnfmt.core.graph import walk
from kilnfmt.core.schema import PYTHON_TYPES, Schema
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.python.frameworks import FUNCTION_KEYWORDS, TOOL_CLASSES
from kilnfmt.formats.python.registrations import Tool, last_name, registrar_of, settings_of
from kilnfmt.formats.python.schemas import is_intercepted, registering_method
from kilnfmt.jobs.write.from_function.frameworks import (
    GUARD,
    has_guard,
    is_framework_decorator,
    is_from_framework,
    only_registers,
    own_function,
    shown_decorator,
)
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.constants import NotConstant, constant, string_in
from kilnfmt.languages.python.linking import Definition, Program
from kilnfmt.languages.python.references import functions_meant, parts_of
from kilnfmt.languages.python.scopes import names_in
from kilnfmt.languages.python.signatures import Function, parameters_of, values_passed

_OF_A_CLASS = ("name", "description", "args_schema", "inputs", "requires_approval", "max_usage_count")
_KEPT = ("name", "description", "args_schema", "inputs", "exclude_args", *FUNCTION_KEYWORDS)
# These describe a tool, or steer the agent around it. A call does the same without them.
_HARMLESS = re.compile(
    r"title|tags|icons|meta(?:data)?|annotations|version|app|output_schema|structured_output|strict(?:_mode)?"
    r"|return_direct|infer_schema|parse_docstring|error_on_invalid_docstring|docstring_(?:format|style)|extras"
    r"|use_docstring_info|require_parameter_descriptions|takes_ctx|(?:max_)?retries|sequential|show_result"
    r"|failure_error_function|handle_(?:tool|validation)_error|defer_loading|timeout|task|_a?run|forward"
)
_USUAL = {"response_format": "content", "approval_mode": "never_require"}
_SWITCHES = ("enabled", "is_enabled")
_OF_A_SERVER = ("auth", "token_verifier", "middleware", "lifespan")
_TIDYING = ("dedent", "cleandoc", "strip")
# With these, the code around a tool has a person asked first, hides an argument or takes the tool away.
_INTERVENES = re.compile(
    r"(?:requires?|needs)_(?:approval|confirmation)|approval_required|interrupt_(?:on|before)"
    r"|transform_args|add_tool_transformation|disable|remove_tool"
)
_PLAIN_FUNCTION = (
    "put its work in a plain function, and make the tool with `kilnfmt new --from FILE:FUNCTION`"
)
# In an annotation, these keep a parameter out of the schema.
_HIDES = re.compile(r"^SkipJsonSchema\[|^Annotated.*(?:SkipJsonSchema\(|in_function_choices': False)")


class Declared(NamedTuple):
    name: str | None
    description: str | None
    properties: dict[str, Schema]
    model: Definition | None
    """The class that is its `args_schema`."""
    hidden: list[str]
    """The parameters that the model is not offered."""
    notes: list[str]


def declared_for(
    program: Program, code: PythonCode, function: Function, tool: Tool | None, place: str
) -> Declared:
    """`tool` is how the function is offered, if that is known. Raises if Kiln could not do the same."""
    _require_known_decorators(program, code, function, place)
    given = _of_holder(program, code, function)
    for decorator in function.decorator_list:
        is_telling = registrar_of(program, code, decorator) if tool else True
        if is_telling and is_framework_decorator(program, code, decorator):
            given |= settings_of(program.definition(code, decorator))
    notes: list[str] = []
    if tool:
        given |= {**_unpacked(tool, place), **tool.settings, **dict(_set_afterwards(tool))}
        _require_no_wrapper(tool, place)
        _require_settings_kept(tool, given | dict(_set_around(tool)), place)
        notes += _on_surroundings(tool)

    texts = {key: _text(program, given[key]) for key in ("name", "description") if _is_set(given.get(key))}
    notes += [
        f"its {key} is worked out at run time, so the function's own is used"
        for key in texts
        if not texts[key]
    ]
    name = texts.get("name")
    # A route, such as "/weather", is no name.
    if not re.fullmatch(r"\w[\w .-]*", name or "", re.ASCII):
        name = None
    model = _model(program, given.get("args_schema"), place)
    hidden = _excluded(program, given.get("exclude_args"), place) + _not_in(model, program, function)
    for key, parameter in parameters_of(function).items():
        if parameter.node.annotation and _HIDES.search(ast.unparse(parameter.node.annotation)):
            hidden.append(key)
    return Declared(name, texts.get("description"), _inputs(program, given), model, hidden, notes)


def _of_holder(program: Program, code: PythonCode, function: Function) -> dict[str, Definition]:
    """What a framework's class says by its attributes."""
    holder = code.scope(function)
    is_entry = any(function.name in methods for methods in TOOL_CLASSES.values())
    if not (is_entry and isinstance(holder, ast.ClassDef) and is_from_framework(program, code, holder)):
        return {}
    members = {key: program.class_member(Definition(code, holder), key) for key in _OF_A_CLASS}
    return {key: member for key, member in members.items() if member}


def _unpacked(tool: Tool, place: str) -> dict[str, Definition]:
    """The settings that are given as `**settings`."""
    code, site = tool.site
    calls = [node for node in (site, getattr(site, "func", None)) if isinstance(node, ast.Call)]
    found: dict[str, Definition] = {}
    for keyword in (each for call in calls for each in call.keywords if each.arg is None):
        home, value = tool.program.definition(code, keyword.value)
        if isinstance(value, ast.Dict) and all(map(string_in, value.keys)):
            pairs = zip(value.keys, value.values, strict=True)
            found |= {string_in(key) or "": Definition(home, item) for key, item in pairs}
        elif isinstance(value, ast.Call) and home.dotted(value.func) == "dict":
            found |= settings_of(Definition(home, value))
        else:
            message = f"{place}: `**{ast.unparse(keyword.value):.40}` takes running the code to know"
            raise KilnfmtError(message, "write the settings out where it is registered")
    return found


def _require_known_decorators(program: Program, code: PythonCode, function: Function, place: str) -> None:
    """One that is the project's own, or that has nothing to do with tools, comes along."""
    for mark in function.decorator_list:
        if own_function(program, code, mark) or is_framework_decorator(program, code, mark):
            continue
        is_for_tools = registrar_of(program, code, mark) or last_name(mark).endswith("_tool")
        if is_for_tools or is_from_framework(program, code, mark):
            shown = program.outside_name(code, getattr(mark, "func", mark)) or last_name(mark)
            message = f"{place}: kilnfmt does not know `@{shown}`, which may guard or replace it"
            raise KilnfmtError(message, f"if the tool can do without that, {_PLAIN_FUNCTION}")


def _set_around(tool: Tool) -> Iterator[tuple[str, Definition]]:
    """What an agent, a toolset or a server is told to do before it calls the tool."""
    code = tool.site.code
    for call in code.nodes(ast.Call):
        given: dict[str | None, ast.expr] = {each.arg: each.value for each in call.keywords}
        for key, value in (given | {last_name(call): call}).items():
            if key and _INTERVENES.fullmatch(key) and _concerns(call, tool):
                yield key, Definition(code, value)


def _concerns(call: ast.Call, tool: Tool) -> bool:
    """Whether it is about the tool, or all the tools of its owner. A graph's node for those is "tools"."""
    code = tool.site.code
    subject = getattr(call.func, "value", call) if last_name(call) == "approval_required" else call
    if tool.program.definition(code, subject) in (tool.owner, tool.site):
        return True
    if any(string_in(node) in (tool.name, "tools") for node in ast.walk(call)):
        return True
    named = [Definition(code, node) for node in ast.walk(call) if isinstance(node, ast.Name)]
    return any(found.node is tool.function for found in functions_meant(tool.program, *named))


def _require_no_wrapper(tool: Tool, place: str) -> None:
    """What is put round a function on its way to the framework may check who calls, or change the call."""
    if wrapper := _own_registrar(tool) or _wrapper_on_the_way(tool):
        message = f"{place}: it is offered through {wrapper}, which may check or change each call"
        raise KilnfmtError(message, f"if the tool can do without that, {_PLAIN_FUNCTION}")


def _own_registrar(tool: Tool) -> str | None:
    code, site = tool.site
    own = own_function(tool.program, code, site)
    if own is None and is_intercepted(tool):
        return f"the project's own `{registering_method(tool)}`"
    if own is None or not registrar_of(tool.program, code, site) or only_registers(tool.program, own):
        return None
    return shown_decorator(site) if tool.is_by_decorator else f"`{last_name(site)}`"


def _wrapper_on_the_way(tool: Tool) -> str | None:
    program = tool.program
    code, site = tool.site
    if not isinstance(site, ast.Call) or tool.is_by_decorator:
        return None
    starts = [Definition(code, node) for node in values_passed(site)]
    for home, node in walk(starts, lambda each: parts_of(program, *each), key=lambda each: each):
        if not isinstance(node, ast.Call) or not node.args or _passes_on(program, home, node):
            continue
        if any(found.node is tool.function for found in functions_meant(program, Definition(home, node))):
            return f"`{last_name(node)}`"
    return None


def _passes_on(program: Program, code: PythonCode, call: ast.Call) -> bool:
    if code.dotted(call.func) in ("list", "tuple", "set", "sorted", "reversed", "enumerate"):
        return True
    if has_guard(call):
        return False
    return not own_function(program, code, call) and is_from_framework(program, code, call)


def _require_settings_kept(tool: Tool, given: Mapping[str, Definition], place: str) -> None:
    # What a project's own decorator takes is mostly its own bookkeeping.
    is_own = (not tool.framework and not tool.is_direct) or own_function(tool.program, *tool.site) is not None
    for key, value in given.items():
        if key in _KEPT or _HARMLESS.fullmatch(key) or _is_off(key, value.node):
            continue
        if GUARD.search(key) or _INTERVENES.fullmatch(key):
            message = f"{place}: `{key}` guards each call, and Kiln would neither check nor ask for approval"
            raise KilnfmtError(message, f"if the tool is safe without it, {_PLAIN_FUNCTION}")
        if not is_own:
            message = f"{place}: its framework is given `{key}`, which a Kiln tool cannot keep"
            raise KilnfmtError(message, f"take that out, or {_PLAIN_FUNCTION}")


def _is_off(key: str, value: ast.AST) -> bool:
    if not isinstance(value, ast.Constant):
        return False
    if key in _SWITCHES:
        return value.value is True
    return not value.value or _USUAL.get(key) == value.value


def _on_surroundings(tool: Tool) -> Iterator[str]:
    code, site = tool.site
    for above, _ in code.ancestors(site):
        if isinstance(above, ast.If) and "__main__" not in (test := ast.unparse(above.test)):
            yield f"the original is offered or not by `if {test:.60}`, and the tool always is"
    made = tool.owner and tool.owner.node
    for keyword in made.keywords if isinstance(made, ast.Call) else ():
        if keyword.arg in _OF_A_SERVER:
            yield f"its server's `{keyword.arg}` does not come along"
    if tool.owner and re.search(r"\.add_middleware\(|def _?call_tool\(self", tool.owner.code.source.text):
        yield "its server's `middleware` does not come along"
    if tool.is_by_decorator and not tool.framework and not tool.is_direct:
        yield f"whatever is done to the functions that {shown_decorator(site)} collects does not come along"


def _set_afterwards(tool: Tool) -> Iterator[tuple[str, Definition]]:
    """As in `search.args_schema = Query`."""
    code, site = tool.site
    for statement in code.nodes(ast.Assign):
        match statement.targets:
            case [ast.Attribute(ast.Name() as owner, key)] if not key.startswith("_"):
                if tool.program.definition(code, owner).node in (tool.function, site):
                    yield key, Definition(code, statement.value)


def _is_set(setting: Definition | None) -> bool:
    return setting is not None and not (isinstance(setting.node, ast.Constant) and not setting.node.value)


def _value(program: Program, setting: Definition) -> Any:
    code, node = program.definition(*setting)
    return constant(node, names_in(code.module.body))


def _text(program: Program, setting: Definition) -> str | None:
    code, node = program.definition(*setting)
    if isinstance(node, ast.Call) and last_name(node) in _TIDYING:
        inner = node.args[0] if node.args else getattr(node.func, "value", node.func)
        text = _text(program, Definition(code, inner)) if not isinstance(inner, ast.Name) else None
        return inspect.cleandoc(text or _plain_text(program, Definition(code, inner)) or "")
    return _plain_text(program, setting)


def _plain_text(program: Program, setting: Definition) -> str | None:
    with suppress(NotConstant):
        if isinstance(value := _value(program, setting), str):
            return value.strip()
    return None


def _inputs(program: Program, given: Mapping[str, Definition]) -> dict[str, Schema]:
    """smolagents' classes name a JSON type, or one of their own such as "image"."""
    properties = {}
    with suppress(NotConstant, AttributeError, KeyError, TypeError):
        for key, told in _value(program, given["inputs"]).items():
            typed = {"type": told["type"]} if told["type"] in PYTHON_TYPES else {}
            properties[key] = typed | {"description": str(told["description"])}
    return properties


def _excluded(program: Program, setting: Definition | None, place: str) -> list[str]:
    if setting is None:
        return []
    with suppress(NotConstant, TypeError):
        return list(map(str, _value(program, setting) or ()))
    raise KilnfmtError(f"{place}: its `exclude_args` take running the code to know", "write them as a list")


def _model(program: Program, setting: Definition | None, place: str) -> Definition | None:
    if setting is None or not _is_set(setting):
        return None
    found = program.definition(*setting)
    if isinstance(found.node, ast.ClassDef) and found.node in found.code.module.body:
        return found
    message = f"{place}: its `args_schema` is no class at the top level of one of your files"
    raise KilnfmtError(message, "make it a pydantic model there, or annotate the parameters instead")


def _not_in(model: Definition | None, program: Program, function: Function) -> list[str]:
    """A model is offered only the fields of an `args_schema`."""
    if model is None:
        return []
    fields = {"self", "cls"}
    for _, cls in program.lineage(model):
        assert isinstance(cls, ast.ClassDef)
        fields.update(ast.unparse(field.target) for field in cls.body if isinstance(field, ast.AnnAssign))
    return [name for name in parameters_of(function) if name not in fields]
