"""Rules for the files in a Kerf project's tools/. Kerf logs a file that fails, and goes on without it."""

import ast
import sys
from collections.abc import Iterator

from kilnfmt.check.context import RuleContext
from kilnfmt.check.rule import Example, project_rule, rule
from kilnfmt.check.settings import Settings
from kilnfmt.core.finding import Finding
from kilnfmt.core.model import Artifact
from kilnfmt.core.places import at_file, at_node
from kilnfmt.core.project import Project
from kilnfmt.formats.kerf import layout
from kilnfmt.formats.kerf.registrations import Registration, Registrations, registered_by
from kilnfmt.languages.python.code import needed_imports
from kilnfmt.languages.python.signatures import Function, call_fault, has_starred

_KINDS = ("kerf_file",)
_SKIPPED = "Kerf skips the file"
_MANAGER = (
    "register_tool",
    "register_condition",
    "tools",
    "conditions",
    "run_tool_chain",
    "load_project_tools",
)
_SIGNATURES = {"tool": ("input_data", "params"), "condition": ("context",)}

_TOOL = "def shout(input_data, params):\n    return input_data.upper()\n"
_REGISTER = '\n\ndef register(manager):\n    manager.register_tool("shout", shout)\n'
_FILE = _TOOL + _REGISTER
_DATACLASS = "from dataclasses import dataclass\n\n\n@dataclass\nclass Word:\n    text: str\n\n\n" + _FILE


def _example(code: str, **others: str) -> Example:
    shown = {"tools/shout.py": code} | {f"tools/{name}.py": text for name, text in others.items()}
    return Example({layout.MARKER: "", **shown}, shown)


def _registrations(context: RuleContext) -> Registrations:
    return context.artifact.parsed(Registrations) or Registrations(has_register=True)


@rule("error", _KINDS, before=_example(_TOOL), after=_example(_FILE))
def kerf_no_register(context: RuleContext) -> Iterator[Finding]:
    """A file in tools/ has no `register` function.

    Kerf executes the file, logs a warning and goes on, so the fault shows later as a missing tool.
    """
    if not _registrations(context).has_register:
        hint = "add `def register(manager):`, or start the file's name with `_` to have it passed over"
        message = f"{context.artifact.id} has no register() at its top level, so it provides nothing"
        yield at_file(context.artifact, context.artifact.path, None, message, hint)


@rule("error", _KINDS, before=_example(_FILE.replace(", params", "")), after=_example(_FILE))
def kerf_wrong_arity(context: RuleContext) -> Iterator[Finding]:
    """A function does not take the arguments that Kerf passes.

    Kerf calls `register(manager)`, a tool as `f(input_data, params)` and a condition as `f(context)`.
    It refuses a tool that declares fewer than two parameters, even `*args`.
    """
    found = _registrations(context)
    if found.register and (fault := call_fault(found.register, 1)):
        hint = "write `def register(manager):`"
        yield context.at(found.register, f"Kerf calls register(manager), but it {fault}", hint, _SKIPPED)
    for known in found.known:
        if not _may_pass_two_arguments(known.call):
            message = f"register_{known.role}() takes a name and a function"
            yield context.at(known.call, message, "pass exactly those two", _SKIPPED)
        elif known.function and (fault := _signature_fault(known.function, known.role)):
            parameters = ", ".join(_SIGNATURES[known.role])
            message = f"Kerf calls the {known.role} `{known.name}` with ({parameters}), but it {fault}"
            yield context.at(known.function, message, f"give it the parameters ({parameters})")


def _may_pass_two_arguments(call: ast.Call) -> bool:
    if has_starred(call):
        return True
    return any(keyword.arg is None for keyword in call.keywords) or len(call.args) + len(call.keywords) == 2


def _signature_fault(function: Function | ast.Lambda, role: str) -> str | None:
    if fault := call_fault(function, len(_SIGNATURES[role])):
        return fault
    declared = sum(isinstance(node, ast.arg) for node in ast.iter_child_nodes(function.args))
    return "declares only one parameter" if role == "tool" and declared < 2 else None


@rule("error", _KINDS, before=_example(f"async {_FILE}"), after=_example(_FILE))
def kerf_async_function(context: RuleContext) -> Iterator[Finding]:
    """A tool, a condition or `register` is `async`.

    Kerf awaits nothing, so the body never runs. A tool gives a coroutine to the next step, a condition
    is always true, and `register` registers nothing.
    """
    found = _registrations(context)
    for function in (found.register, *(known.function for known in found.known)):
        if isinstance(function, ast.AsyncFunctionDef):
            message = f"`{function.name}` is async, but Kerf never awaits it"
            hint = "make it a plain function; call asyncio.run() inside it if need be"
            yield context.at(function, message, hint, "the body never runs")


@rule("error", _KINDS, before=_example(_FILE.replace("register_tool", "add_tool")), after=_example(_FILE))
def kerf_unknown_method(context: RuleContext) -> Iterator[Finding]:
    """`register` calls a method that Kerf's manager does not have.

    The call fails, and Kerf goes on without whatever the file had not registered yet.
    """
    for node in _unknown_methods(_registrations(context)):
        hint = "use register_tool(name, function) or register_condition(name, function)"
        yield context.at(node, f"Kerf's manager has no `{node.attr}`", hint, _SKIPPED)


def _unknown_methods(found: Registrations) -> list[ast.Attribute]:
    if found.register is None or not found.opaque:
        return []
    called = [node.func for node in ast.walk(found.register) if isinstance(node, ast.Call)]
    methods = [function for function in called if isinstance(function, ast.Attribute)]
    return [method for method in methods if method.value in found.opaque and method.attr not in _MANAGER]


@rule(
    "warning",
    _KINDS,
    before=_example(_FILE.replace('"shout"', "shout.__name__")),
    after=_example(_FILE),
)
def kerf_unreadable_registration(context: RuleContext) -> Iterator[Finding]:
    """What a file registers can be told only by running it.

    That works in Kerf, but such a tool cannot be checked or found by name, and a workflow that names
    an unknown tool then gives only a warning.
    """
    found = _registrations(context)
    explained = [method.value for method in _unknown_methods(found)]
    for node in found.opaque:
        if node not in explained:
            hint = 'call manager.register_tool("name", function) directly in register(), once for each tool'
            yield context.at(node, "what is registered here cannot be read without running the file", hint)


@rule(
    "error",
    _KINDS,
    before=_example(
        f"from _shared import MARK\n\n\n{_FILE}".replace("upper()", "upper() + MARK"), _shared='MARK = "!"\n'
    ),
    after=_example(f'MARK = "!"\n\n\n{_FILE}'.replace("upper()", "upper() + MARK")),
)
def kerf_sibling_import(context: RuleContext) -> Iterator[Finding]:
    """A file in tools/ imports another file there.

    tools/ is not on the import path, so the import fails, for `_helpers.py` too. A file that changes
    `sys.path` itself is not reported.
    """
    code = context.code
    if context.artifact.data is None:
        return
    beside = {name.removesuffix(".py") for name in context.artifact.siblings} | {layout.TOOLS_FOLDER}
    # A file that is named after the library it wraps imports that library.
    beside -= {context.artifact.name, *sys.stdlib_module_names}
    if any(code.dotted(node) in ("sys.path", "site.addsitedir") for node in code.nodes(ast.Attribute)):
        beside = set()
    for node, module in needed_imports(code):
        if module.startswith(".") or module.partition(".")[0] in beside:
            hint = "copy the code into this file, or install it as a package"
            yield context.at(
                node, f"`{module}` cannot be imported: tools/ is not on Kerf's import path", hint
            )


@rule(
    "error",
    _KINDS,
    before=_example(f"from __future__ import annotations\n\n{_DATACLASS}"),
    after=_example(_DATACLASS),
)
def kerf_postponed_dataclass(context: RuleContext) -> Iterator[Finding]:
    """A dataclass has annotations that are postponed or quoted.

    To read those, `dataclasses` looks the file up in `sys.modules`, where Kerf does not put it. That
    fails under Python 3.11, though no longer under 3.15.
    """
    code = context.code
    if context.artifact.data is None:
        return
    postponed = any(isinstance(binding, ast.alias) for binding in code.bindings("annotations"))
    for node in code.nodes(ast.ClassDef):
        if "dataclasses.dataclass" not in code.decorators(node) or code.is_dormant(node.lineno):
            continue
        if annotation := _first_string_annotation(node, postponed):
            message = f"the dataclass `{node.name}` cannot be made in Kerf, as this annotation is a string"
            hint = "remove `from __future__ import annotations` or the quotes, or use a NamedTuple"
            yield context.at(annotation, message, hint, _SKIPPED)


def _first_string_annotation(definition: ast.ClassDef, postponed: bool) -> ast.expr | None:
    for field in definition.body:
        if isinstance(field, ast.AnnAssign):
            is_quoted = isinstance(getattr(field.annotation, "value", None), str)
            if postponed or is_quoted:
                return field.annotation
    return None


@project_rule(
    "error",
    _KINDS,
    before=_example(_FILE + '    manager.register_tool("shout", shout)\n'),
    after=_example(_FILE),
)
def kerf_duplicate_name(project: Project, _: Settings) -> Iterator[tuple[Artifact, Finding]]:
    """A name is registered twice, or over one of Kerf's built-ins.

    The last registration wins, in the order of the file names. Every workflow that names it then runs
    other code than its author meant. Kerf allows overriding a built-in, so that is only a warning.
    """
    earlier: dict[tuple[str, str], tuple[Artifact, Registration]] = {}
    for file in project.artifacts:
        for known in registered_by(file).known:
            other, before = earlier.get((known.role, known.name), (None, known))
            earlier[known.role, known.name] = file, known
            if other is file and not (known.certain or before.certain):
                continue  # Most likely the two branches of an `if` or a `try`.
            if other is not None:
                replaced = f"the one registered in {other.id}:{before.call.lineno}"
            elif known.name in layout.BUILT_IN[known.role]:
                replaced = "Kerf's built-in one"
            else:
                continue
            message = f"the {known.role} `{known.name}` replaces {replaced}"
            finding = at_node(file, file.sources[0], known.call, message, "give it a name of its own")
            yield file, finding.as_warning(other is None or not (known.certain and before.certain))
