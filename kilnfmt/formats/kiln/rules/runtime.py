"""What differs because Kiln `exec`s the code from a string, in a worker process.

The namespace is empty, and annotations are postponed.
"""

import ast
import builtins
import re
from collections.abc import Iterable, Iterator

from kilnfmt.check.context import RuleContext
from kilnfmt.check.rule import Example, rule
from kilnfmt.core.finding import Finding
from kilnfmt.formats.kiln.check.entry_point import entry_point
from kilnfmt.formats.kiln.model.loadable import KILN_CODE
from kilnfmt.formats.kiln.rules.examples import INLINED, PLAIN, SUFFIXED, TOOL_FOLDER, tool
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.constants import string_in
from kilnfmt.languages.python.control_flow import always_runs, call_of, is_handled, statement_of, ways_to
from kilnfmt.languages.python.models import Model, model_of
from kilnfmt.languages.python.signatures import Function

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

_DATA = Example({f"{TOOL_FOLDER}/suffix.txt": "!"}, {})
_FILE_READERS = ("open", "io.open", "codecs.open", "pathlib.Path", "sqlite3.connect")
_NO_CHILDREN = "Kiln's worker is a daemon process, which may not start processes with multiprocessing"
_DEBUGGERS = ("breakpoint", "pdb.set_trace")
_AS_ARGUMENT = "take the value as an argument"
_NOT_THE_TOOLS = ("sys.stdin", "sys.argv", "fileinput.input")
_UNAVAILABLE = {
    **dict.fromkeys(("input", "getpass.getpass"), ("the worker has no standard input", _AS_ARGUMENT)),
    **dict.fromkeys(_DEBUGGERS, ("the worker has no standard input", "remove the call")),
    "sys.stdout.buffer": ("Kiln captures output as text only", "print text, or return it"),
    "sys.stderr.buffer": ("Kiln captures output as text only", "print text, or return it"),
    "sys.stdout.reconfigure": ("Kiln captures output as text only", "remove the call"),
    "multiprocessing.Pool": (_NO_CHILDREN, "use threads"),
    "multiprocessing.Process": (_NO_CHILDREN, "use threads"),
    "concurrent.futures.ProcessPoolExecutor": (_NO_CHILDREN, "use ThreadPoolExecutor"),
}
_EXITS = ("sys.exit", "exit", "quit", "builtins.exit", "builtins.quit", "os._exit", "os.abort")

_Located = Iterator[tuple[ast.expr, Finding]]
"""Findings, each after the expression that must run for it to matter."""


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
        if lines and all(map(code.is_dormant, lines)) and _fails_if_undefined(context, name):
            message = f"`{name.id}` is defined only on line {lines[0]}, which Kiln never runs"
            yield context.at(name, message, "move that line to the top level", "raises NameError")


def _fails_if_undefined(context: RuleContext, name: ast.Name) -> bool:
    code = context.code
    if code.is_dormant(name.lineno) or not context.evaluates(code, name):
        return False
    return not hasattr(builtins, name.id) and "NameError" not in code.caught(name)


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
    is_postponed_by_kiln = context.artifact.kind in context.dialect.postponed_annotations
    if not is_postponed_by_kiln and not code.has_postponed_annotations:
        return
    for node in code.nodes(ast.ClassDef):
        if code.is_dormant(node.lineno):
            continue
        if model := model_of(code, node):
            yield from _undefined_model(context, node, model)
        if "dataclasses.dataclass" in code.decorators(node):
            yield from _dataclass_markers(context, node)
        yield from _failing_type_hints(context, node)


def _failing_type_hints(context: RuleContext, definition: ast.ClassDef) -> Iterator[Finding]:
    code = context.code
    unknown = _names_beyond_builtins(field.annotation for field in _fields(definition))
    if not unknown:
        return
    for use in code.uses(definition.name):
        match code.parent(use):
            case ast.Call(function, [_], []) as call if code.dotted(function) == "typing.get_type_hints":
                message = f"`{unknown[0].id}` cannot be looked up from the class `{definition.name}`"
                yield context.at(call, message, "pass globals() as the second argument", "raises NameError")


def _names_beyond_builtins(annotations: Iterable[ast.expr]) -> list[ast.Name]:
    nodes = [node for annotation in annotations for node in ast.walk(annotation)]
    return [node for node in nodes if isinstance(node, ast.Name) and not hasattr(builtins, node.id)]


def _undefined_model(context: RuleContext, definition: ast.ClassDef, model: Model) -> Iterator[Finding]:
    """pydantic sees only the built-ins, and the locals where the model is defined or first used."""
    code = context.code
    unseen = _first_module_name(code, model)
    if unseen is None:
        return
    calls = [call for use in code.uses(definition.name) if (call := _building(code, use))]
    if not calls or _may_be_completed(code, calls):
        return
    is_caught = all(is_handled(code, call, "PydanticUserError") for call in calls)
    message = f"pydantic cannot look up `{unseen.id}` for the model `{definition.name}` in Kiln"
    hint = f"add `{definition.name}.model_rebuild()` at the top level, below all that it names"
    finding = context.at(unseen, message, hint, f"line {calls[0].lineno} fails on every call")
    yield finding.as_warning(is_caught or len(code.variables(unseen.id)) > 1)


def _first_module_name(code: PythonCode, model: Model) -> ast.Name | None:
    """The first name in the model's annotations that only the module's globals would give."""
    own = {each.name for each in model.classes}
    for name in _names_beyond_builtins(field.annotation for field in model.fields.values()):
        if name.id not in own and code.owner(name) is code.module:
            return name
    return None


def _may_be_completed(code: PythonCode, calls: list[ast.Call]) -> bool:
    for call in calls:
        # A use at the top level sees every name, and completes the model for good.
        if code.scope(call) is None:
            return True
        # A keyword may hand it a namespace.
        if getattr(call.func, "attr", "") == "model_rebuild" and call.keywords:
            return True
    # What is rebuilt under some other name, as in a loop, may be this model.
    return any(not model_of(code, node.value) for node in code.attributes("model_rebuild"))


def _building(code: PythonCode, use: ast.Name) -> ast.Call | None:
    """The call, if this use of a model needs it to be complete."""
    if code.is_dormant(use.lineno):
        return None
    above = code.parent(use)
    if isinstance(above, ast.Attribute) and _NEEDS_FIELDS.fullmatch(above.attr):
        return call_of(code, above)
    return call_of(code, use)


def _dataclass_markers(context: RuleContext, node: ast.ClassDef) -> Iterator[Finding]:
    for field in _fields(node):
        generic = field.annotation.value if isinstance(field.annotation, ast.Subscript) else field.annotation
        marker = context.code.dotted(generic)
        if marker is not None and marker in _MARKERS:
            message = f"in Kiln, a dataclass takes `{marker.rpartition('.')[2]}` for an ordinary field"
            finding = context.at(field.annotation, message, "remove the annotation, or write a plain class")
            is_constant = marker == _MARKERS[0] and not isinstance(field.value, ast.List | ast.Dict | ast.Set)
            yield finding.as_warning(is_constant)


def _fields(node: ast.ClassDef) -> list[ast.AnnAssign]:
    return [statement for statement in node.body if isinstance(statement, ast.AnnAssign)]


@rule(
    "error",
    KILN_CODE,
    before=tool(
        "from pathlib import Path" + SUFFIXED.format('Path(__file__).with_name("suffix.txt").read_text()'),
        also=_DATA,
    ),
    after=INLINED,
)
def own_folder(context: RuleContext) -> Iterator[Finding]:
    """The code looks for its own file or folder.

    Code that is run from a string has no `__file__`, and the current folder is Kiln's, not the tool's.
    """
    code = context.code
    hint = "put the data in the code, or take it as an argument"
    for name in (*code.uses("__file__"), *code.uses("__path__")):
        if not _may_be_missing(code, name) and not code.is_dormant(name.lineno):
            message = f"`{name.id}` does not exist when Kiln runs this code"
            yield context.at(name, message, hint, "raises NameError")
    for call in code.nodes(ast.Call):
        path = _path_opened_by(code, call)
        if path is not None and path.removeprefix("./").partition("/")[0] in context.artifact.siblings:
            message = f"`{path}` lies beside the code, but Kiln runs in another folder"
            yield context.at(call, message, hint, "the file is not found")


def _may_be_missing(code: PythonCode, name: ast.Name) -> bool:
    """Whether the code tests for the name, catches its absence, or sets it itself."""
    is_tested = any(constant.value == name.id for constant in code.nodes(ast.Constant))
    return is_tested or "NameError" in code.caught(name) or bool(code.visible_bindings(name))


def _path_opened_by(code: PythonCode, call: ast.Call) -> str | None:
    path = string_in(code.resolved(call.args[0])) if call.args else None
    if path is None or code.is_dormant(call.lineno) or code.dotted(call.func) not in _FILE_READERS:
        return None
    return path


@rule(
    "error",
    KILN_CODE,
    before=tool('def run(text: str) -> str:\n    return text + input("More: ")\n'),
    after=tool(PLAIN),
)
def not_in_worker(context: RuleContext) -> Iterator[Finding]:
    """The code uses something that Kiln's worker process cannot give.

    It has no standard input and no command line, its output is captured as text, and it may not use
    `multiprocessing`. `async def run` is already inside an event loop, and a plain `run` is in none. Exiting
    ends the worker with no result, which is an error if it always happens, and otherwise a warning.
    """
    entry = context.derived(entry_point)
    if entry is None:
        return
    has_own_stdin = _replaces_stdin(context.code)
    found = [*_unavailable_calls(context, has_own_stdin), *_models_without_module(context)]
    if not has_own_stdin:
        found += _reads_of_stdin_or_argv(context)
    found += _argument_parsers(context)
    found += _exits(context)
    found += _event_loop_faults(context, entry.function)
    for node, finding in found:
        if not context.code.is_dormant(node.lineno):
            yield finding


def _replaces_stdin(code: PythonCode) -> bool:
    """By an assignment, or by a patch that names it."""
    attributes = (*code.attributes("stdin"), *code.attributes("input"))
    if any(isinstance(node.ctx, ast.Store) for node in attributes):
        return True
    return any(node.value in ("sys.stdin", "builtins.input", "stdin") for node in code.nodes(ast.Constant))


def _unavailable_calls(context: RuleContext, has_own_stdin: bool) -> _Located:
    code = context.code
    for call in code.nodes(ast.Call):
        name = (code.dotted(call.func) or "").removeprefix("builtins.")
        if name == "input" and has_own_stdin:
            continue
        if found := _UNAVAILABLE.get(name) or _UNAVAILABLE.get(name.rpartition(".")[0]):
            cause, hint = found
            finding = context.at(call.func, f"`{name}` fails here: {cause}", hint)
            yield call, finding.as_warning(not _fails_the_call(code, call, name))


def _fails_the_call(code: PythonCode, call: ast.Call, name: str) -> bool:
    if code.caught(call) or is_handled(code, call, "EOFError"):
        return False
    # A helper may be told not to, and a debugger stands behind a switch.
    is_for_a_call = code.is_entry_point(code.scope(call)) and name not in _DEBUGGERS
    return is_for_a_call or always_runs(code, call)


def _models_without_module(context: RuleContext) -> _Located:
    code = context.code
    if code.top_level("__name__"):
        return
    for call in code.calls("pydantic.create_model"):
        if all(keyword.arg not in ("__module__", None) for keyword in call.keywords):
            message = "`create_model` fails here: it asks for the name of a module, and the code is in none"
            yield call, context.at(call.func, message, 'pass __module__="tool"').as_warning(code.caught(call))


def _reads_of_stdin_or_argv(context: RuleContext) -> _Located:
    code = context.code
    candidates: list[ast.expr] = [*code.attributes("stdin"), *code.attributes("argv")]
    candidates += [*code.uses("stdin"), *code.uses("argv")]
    reads = [node for node in candidates if code.dotted(node) in _NOT_THE_TOOLS]
    for node in (*reads, *code.calls(*_NOT_THE_TOOLS)):
        written = ast.unparse(node)
        message = f"`{written:.40}` holds nothing for a tool: Kiln gives it no input and no command line"
        yield node, context.at(node, message, _AS_ARGUMENT).as_warning()


def _argument_parsers(context: RuleContext) -> _Located:
    for call in _method_calls(context.code, "parse_args"):
        if not call.args and not call.keywords:
            yield call, context.at(call, "this parses Kiln's own command line", _AS_ARGUMENT).as_warning()


def _method_calls(code: PythonCode, name: str) -> list[ast.Call]:
    return [call for node in code.attributes(name) if (call := call_of(code, node))]


def _exits(context: RuleContext) -> _Located:
    code = context.code
    for node in _ways_to_exit(code):
        message = f"`{code.dotted(node)}` ends Kiln's worker with no result"
        hint = "return a value, or raise an exception"
        finding = context.at(node, message, hint, "the model is told only that the tool crashed")
        is_caught = not code.caught(node).isdisjoint(("SystemExit", "BaseException"))
        function = code.function_around(node)
        is_certain = always_runs(code, node) and (function is None or code.is_entry_point(function))
        yield node, finding.as_warning(is_caught or not is_certain)


def _ways_to_exit(code: PythonCode) -> list[ast.expr]:
    raised = [name for name in code.uses("SystemExit") if isinstance(statement_of(code, name), ast.Raise)]
    killed = [call for call in code.calls("os.kill") if call.args and call.args[0] in code.calls("os.getpid")]
    return [*raised, *(call.func for call in (*code.calls(*_EXITS), *killed))]


def _event_loop_faults(context: RuleContext, entry: Function) -> _Located:
    text = context.code.source.text
    if "asyncio" not in text or "nest_asyncio" in text:
        return
    yield from _nested_event_loops(context)
    if isinstance(entry, ast.FunctionDef):
        yield from _missing_event_loop(context, entry)


def _nested_event_loops(context: RuleContext) -> _Located:
    code = context.code
    starts = code.calls("asyncio.run", "asyncio.Runner")
    starts += _method_calls(code, "run_until_complete") + _method_calls(code, "run_forever")
    for call in starts:
        if any(isinstance(code.scope(place), ast.AsyncFunctionDef) for place in ways_to(code, call)):
            message = f"`{ast.unparse(call.func):.60}` fails inside a running event loop"
            # A helper may first ask whether a loop is running.
            is_asked = code.calls("asyncio.get_running_loop") or code.attributes("is_running")
            is_unsure = is_asked and not isinstance(code.scope(call), ast.AsyncFunctionDef)
            finding = context.at(call.func, message, "use `await`", "raises RuntimeError")
            yield call, finding.as_warning(is_unsure or is_handled(code, call, "RuntimeError"))


def _missing_event_loop(context: RuleContext, entry: ast.FunctionDef) -> _Located:
    code = context.code
    for call in code.calls("asyncio.create_task", "asyncio.get_running_loop"):
        if code.scope(call) in (entry, None) and not code.caught(call):
            message = f"`{code.dotted(call.func)}` needs a running event loop, and there is none here"
            yield call, context.at(call.func, message, "write `async def run`", "raises RuntimeError")
