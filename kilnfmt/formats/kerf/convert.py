"""Import and export Kerf tools.

An imported tool becomes `run(input_data, params)`, with a schema made from how it uses those.
An exported one keeps its code as it is, followed by a function that Kerf can call.
"""

import ast
import json
import os
import sys
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from kilnfmt.convert.tool import CannotKeep, Converter, Export, PortableTool
from kilnfmt.convert.wrapping import AS_TEXT, call_of_run, extended, indented, package_notes, with_own_imports
from kilnfmt.core.model import Artifact
from kilnfmt.core.project import Choose, Project
from kilnfmt.core.schema import JSON_TYPES, schema_fault
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.kerf import layout
from kilnfmt.formats.kerf.reader import read_files
from kilnfmt.formats.kerf.registrations import Registration, Registrations, read_registrations
from kilnfmt.languages.python.annotations import Annotations, NoSchema
from kilnfmt.languages.python.code import PythonCode, needed_imports
from kilnfmt.languages.python.constants import NotConstant, constant
from kilnfmt.languages.python.parsing import syntax_tree
from kilnfmt.languages.python.rewriting import (
    docstring,
    literal,
    parsed,
    pruned,
    unused_name,
    with_import,
    with_name_unused,
    with_postponed_annotations,
    without,
)
from kilnfmt.languages.python.signatures import Function
from kilnfmt.trees.folder import FolderTree

_COLLECT = (
    "registered = {}",
    "register(types.SimpleNamespace(",
    "    register_tool=lambda name, func: registered.update({name: func}),",
    "    register_condition=lambda name, func: None,",
    "))",
)


_MERGED = "**(input_data | params)"
_DIVIDER = "# Kerf reads none of this. It lets `kilnfmt import` restore the tool as it was.\n"
_KEPT_FIELDS: dict[str, type] = {
    "name": str,
    "description": str,
    "schema": dict,
    "timeout_seconds": int,
    "archived": bool,
    "team_notes": str,
}


def to_portable(_: Project, file: Artifact, name: str | None, _option: Choose) -> list[PortableTool]:
    if (registrations := file.parsed(Registrations)) is None:
        return []
    text = file.sources[0].text.replace("\r\n", "\n")
    if restored := _as_exported(text, registrations):
        return [restored._replace(notes=package_notes(restored.code, "Kiln"))]
    code = parsed(with_name_unused(text, "run"))
    if code.fault:
        raise KilnfmtError(f"{file.path} cannot be converted: {code.fault.message}", "make the file smaller")
    found = read_registrations(code.module)
    tools = {known.name: known for known in found.known if known.role == "tool"}
    if name is not None and name in file.aliases and name not in tools:
        raise KilnfmtError(f"`{name}` is a condition, and Kiln has none", "choose a tool")
    if tools or found.opaque:
        _require_alone(file, code, found)
    if name is not None and name in tools:
        return [_convert(code, found, tools[name])]
    return [_convert(code, found, known) for known in tools.values()]


def _as_exported(text: str, found: Registrations) -> PortableTool | None:
    """The Kiln tool that this file was written from, if what `export` added to it is unchanged."""
    code, divider, added = text.rpartition(f"\n{_DIVIDER}")
    if not divider or len(found.known) != 1 or parsed(code).fault:
        return None
    statements = parsed(added).module.body
    try:
        fields = constant(getattr(statements[0], "value", None) if statements else None, {})
        tool = PortableTool(found.known[0].name, code=code, **fields)
    except (NotConstant, TypeError):
        return None
    if not all(isinstance(value, _KEPT_FIELDS.get(field, ())) for field, value in fields.items()):
        return None
    if "properties" not in tool.schema or schema_fault(tool.schema):
        return None
    is_unchanged = ast.dump(syntax_tree(_adapter(tool))) == ast.dump(ast.Module(statements, []))
    return tool._replace(code=pruned(code, text)) if is_unchanged else None


def _require_alone(file: Artifact, code: PythonCode, found: Registrations) -> None:
    beside = {name.removesuffix(".py") for name in file.siblings} - {file.name, *sys.stdlib_module_names}
    beside |= {layout.TOOLS_FOLDER, "kerf", ""}
    losses = [
        f"its import of `{module}`"
        for node, module in needed_imports(code)
        if module.partition(".")[0] in beside and not _is_only_annotation(code, node)
    ]
    if code.uses("__file__"):
        losses.append("`__file__`, as a Kiln tool has no files beside it")
    losses += _uses_of_the_manager(found)
    if losses:
        hint = "make the file stand alone, and register each tool by a literal name"
        raise CannotKeep(file.path, losses, hint)


def _uses_of_the_manager(found: Registrations) -> Iterator[str]:
    """What `register` does besides registering, each as something that a conversion would lose."""
    for node in found.opaque:
        line = getattr(node, "lineno", 1)
        yield f"what line {line} does with the manager, which only running it would tell"
    if found.register is None:
        return
    for node in ast.walk(found.register):
        if isinstance(node, ast.Subscript) and getattr(node.value, "attr", None) in ("tools", "conditions"):
            yield f"its nested call to `{ast.unparse(node)}`"


def _is_only_annotation(code: PythonCode, node: ast.AST) -> bool:
    """Whether an import only types `register`, and so goes when that does."""
    uses = [use for alias in getattr(node, "names", ()) for use in code.uses(alias.asname or alias.name)]
    return bool(uses) and all(code.is_annotation(use) for use in uses)


def _convert(code: PythonCode, found: Registrations, known: Registration) -> PortableTool:
    if isinstance(known.function, ast.AsyncFunctionDef):
        raise KilnfmtError(f"`{known.name}` is async, so it fails in Kerf", "make it a plain function")
    text, body, functions = _call_of_tool(code, found, known)
    schema, annotation = signature_of(code, known)
    if annotation == ": Any" and not code.top_level("Any"):
        text = with_import(text, "from typing import Any")
    header = f"\n\ndef run(input_data{annotation}, params: dict | None = None) -> str:\n"
    text = extended(text, lambda text: header + indented(with_own_imports(parsed(text), [*body, AS_TEXT])))
    text = pruned(text, code.source.text, functions)
    notes = []
    if conditions := [f"`{other.name}`" for other in found.known if other.role == "condition"]:
        notes.append(f"Kiln has no conditions, so these stay behind: {', '.join(conditions)}.")
    notes += package_notes(text, "Kiln")
    return PortableTool(known.name, known.summary, schema, text, notes=tuple(notes))


def _call_of_tool(
    code: PythonCode, found: Registrations, known: Registration
) -> tuple[str, list[str], set[str]]:
    """The code to keep, the lines by which `run` calls the tool, and the functions that may now be unused."""
    text = code.source.text
    if (
        isinstance(found.register, Function)
        and isinstance(known.target, ast.Name)
        and _only_registers(code, found)
    ):
        functions = {other.target.id for other in found.known if isinstance(other.target, ast.Name)}
        body = [f"result = {known.target.id}(input_data, params or {{}})"]
        return without(text, [found.register], code), body, functions
    return text, [*_COLLECT, f"result = registered[{known.name!r}](input_data, params or {{}})"], set()


def _only_registers(code: PythonCode, found: Registrations) -> bool:
    """Whether `register` does nothing else, so that it can go and `run` can call the function itself."""
    assert isinstance(found.register, Function)
    calls = [known.call for known in found.known]
    statements = found.register.body
    if ast.get_docstring(found.register) is not None:
        statements = statements[1:]
    is_own = found.register.name == "register" and not code.uses("register")
    return is_own and all(
        isinstance(statement, ast.Expr) and statement.value in calls for statement in statements
    )


def signature_of(code: PythonCode, known: Registration) -> tuple[dict[str, Any], str]:
    """The schema of `run(input_data, params)`, and the annotation to write after `input_data`."""
    kind = _input_type(code, known)
    _, uses_of_params = _parameter(code, known, 1)
    keys = dict.fromkeys(found[1] for use in uses_of_params if (found := code.keyed(use)))
    options = f"Options, among them: {', '.join(keys)}." if keys else "Options, if any."
    typed = {"type": JSON_TYPES[kind]} if kind else {}
    parameter, _ = _parameter(code, known, 0)
    if kind in (None, "list") and parameter and parameter.annotation:
        try:
            typed = Annotations(code).schema(parameter.annotation)
        except (NoSchema, RecursionError):
            # The schema will list every type, which the tool's own annotation would contradict.
            kind = kind or "Any"
    schema = {
        "type": "object",
        "properties": {
            "input_data": {**typed, "description": "What the tool works on."},
            "params": {"type": "object", "description": options},
        },
        "required": ["input_data"],
        "additionalProperties": False,
    }
    return schema, f": {kind}" if kind else ""


def _input_type(code: PythonCode, known: Registration) -> str | None:
    """A chain starts with text, but a step may be meant to follow one that gives something else."""
    parameter, uses = _parameter(code, known, 0)
    if parameter is None or parameter.annotation is None:
        return _type_from_uses(code, uses)
    written = ast.unparse(parameter.annotation).lower()
    kind = written.partition("[")[0]
    return kind if kind in JSON_TYPES and kind != "bool" and "|" not in written else None


def _type_from_uses(code: PythonCode, uses: list[ast.Name]) -> str | None:
    given_to = set()
    methods = set()
    is_iterated = False
    for above in map(code.parent, uses):
        if isinstance(above, ast.Call):
            given_to.add(code.dotted(above.func))
        elif isinstance(above, ast.Attribute):
            methods.add(above.attr)
        elif isinstance(above, ast.For | ast.comprehension):
            is_iterated = True
    if "isinstance" in given_to:
        return None
    if methods & {"items", "keys", "values"} or any(map(code.keyed, uses)):
        return "dict"
    if methods:
        return "str" if methods <= set(dir(str)) else None
    return None if is_iterated or given_to & {"sum", "sorted", "max", "min", "json.dumps"} else "str"


def _parameter(code: PythonCode, known: Registration, index: int) -> tuple[ast.arg | None, list[ast.Name]]:
    """One of the tool's parameters, and each use of it."""
    parameters = [*known.function.args.posonlyargs, *known.function.args.args] if known.function else []
    if index >= len(parameters):
        return None, []
    parameter = parameters[index]
    return parameter, [use for use in code.uses(parameter.arg) if code.visible_bindings(use) == [parameter]]


def from_portable(tool: PortableTool, output: str) -> Export:
    """`output` is a .py file, or a project or its tools/, which is made if need be."""
    name = tool.function_name
    code = with_postponed_annotations(with_name_unused(tool.code, "register"))
    text = extended(code, lambda code: _adapter(tool._replace(code=code)))
    notes = (_passing(tool.schema).note, "Kerf enforces neither the schema nor the timeout.")
    return _placed(name, text, output)._replace(notes=(*notes, *package_notes(code, "Kerf")))


def template(name: str, description: str, folder: str) -> Export:
    function = unused_name(name, "register")
    text = f"def {function}(input_data, params):\n    {docstring(description)}\n"
    text += "    # `input_data` is what the step before has returned, and `params` are this step's own.\n"
    text += "    return input_data\n\n\n"
    text += f"def register(manager):\n    manager.register_tool({name!r}, {function})\n"
    return _placed(name, text, folder)


def _placed(name: str, text: str, output: str) -> Export:
    if name in layout.BUILT_IN["tool"]:
        raise KilnfmtError(f"`{name}` would replace Kerf's built-in tool", "rename the tool first")
    path, scaffold = (output, {}) if output.endswith(".py") else _in_project(output, name)
    _require_loaded_alone(path, name)
    standalone = {layout.MARKER: "", f"{layout.TOOLS_FOLDER}/{name}.py": text}
    return Export({path: text}, (), scaffold, standalone)


def _in_project(folder: str, name: str) -> tuple[str, dict[str, str]]:
    """The tool's path, and the files with which `kerf run NAME` works."""
    above, last = os.path.split(folder)
    is_tools_folder = last == layout.TOOLS_FOLDER and os.path.exists(os.path.join(above, layout.MARKER))
    root = above if is_tools_folder else folder
    workflow = json.dumps({"tool_chain": [{"tool": name}]}, indent=2) + "\n"
    return os.path.join(root, layout.TOOLS_FOLDER, f"{name}.py"), {
        os.path.join(root, layout.MARKER): "",
        os.path.join(root, layout.WORKFLOWS_FOLDER, f"{name}.json"): workflow,
    }


def _require_loaded_alone(path: str, name: str) -> None:
    """Refuse a path at which Kerf would pass the tool over, or take it for another."""
    folder, file = os.path.split(path)
    if file.startswith("_"):
        raise KilnfmtError(f"Kerf would not load {path}", "choose a name that does not start with `_`")
    root, last = os.path.split(folder)
    if last != layout.TOOLS_FOLDER:
        return
    for other in read_files(FolderTree(root), ""):
        if name in other.aliases and other.path != f"{last}/{file}":
            message = f"{os.path.join(root, other.path)} registers `{name}` already"
            raise KilnfmtError(message, "rename one of the two, or remove that one")


def _adapter(tool: PortableTool) -> str:
    """What follows the tool's own code."""
    function = unused_name(f"{tool.function_name}_step", tool.code)
    fields = {field: getattr(tool, field) for field in _KEPT_FIELDS}
    kept = {
        field: value
        for field, value in fields.items()
        if value != PortableTool._field_defaults.get(field, ())
    }
    before, arguments, _ = _passing(tool.schema)
    return (
        f"\n\n{_DIVIDER}{unused_name('KILN_TOOL', tool.code)} = {literal(kept)}\n\n\n"
        f"def {function}(input_data, params):\n{indented(call_of_run(tool.code, arguments, before))}\n\n"
        f"def register(manager):\n    manager.register_tool({tool.function_name!r}, {function})\n"
    )


class _Passing(NamedTuple):
    """How a step's input and params become the keyword arguments of `run`."""

    lines: tuple[str, ...]
    """What comes before the call."""
    arguments: str
    note: str
    """The same, for whoever exports the tool."""


def _passing(schema: Mapping[str, Any]) -> _Passing:
    types = {
        name: spec.get("type") if isinstance(spec, dict) else None
        for name, spec in schema["properties"].items()
    }
    required: list[str] = list(schema.get("required", ()))
    if list(types) == ["input_data", "params"] and types["params"] == "object":
        note = "It takes the step's input and params as they are."
        return _Passing((), "input_data=input_data, params=params", note)
    if not types and not required:
        return _Passing((), "**params", "It does not use the step's input.")
    strings = [name for name in required or types if types.get(name) == "string"]
    if strings and strings[0]:
        return _input_as_string(strings[0], required)
    if len(required) == 1 and types.get(required[0]) in ("integer", "number", "boolean", "array"):
        return _input_as_json(required[0])
    return _input_as_object()


def _input_as_string(name: str, required: list[str]) -> _Passing:
    given = f"{{{name!r}: input_data}}"
    note = f"The step's input is `{name}`, and its params are the other arguments."
    if others := [repr(other) for other in required if other != name]:
        given += f" if params.keys() >= {{{', '.join(others)}}} else json.loads(input_data)"
        note += " Without those that are required, the input must be a JSON object of all."
    return _Passing(("if not isinstance(input_data, dict):", f"    input_data = {given}"), _MERGED, note)


def _input_as_json(name: str) -> _Passing:
    lines = (
        f"if isinstance(input_data, str) and {name!r} not in params:",
        "    input_data = json.loads(input_data)",
        "if not isinstance(input_data, dict):",
        f"    input_data = {{{name!r}: input_data}}",
    )
    note = f"The step's input is `{name}` as JSON, and its params are the other arguments."
    return _Passing(lines, _MERGED, note)


def _input_as_object() -> _Passing:
    parse = 'json.loads(input_data) if str(input_data).lstrip().startswith("{") else {}'
    note = "Its arguments are the step's params, and the step's input if that is a JSON object."
    return _Passing(("if not isinstance(input_data, dict):", f"    input_data = {parse}"), _MERGED, note)


CONVERTER = Converter(
    kinds=("kerf_file",), to_portable=to_portable, from_portable=from_portable, template=template
)
