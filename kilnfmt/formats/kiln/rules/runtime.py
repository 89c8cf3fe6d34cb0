"""What differs because Kiln `exec`s the code from a string, in a worker process.

The namespace is empty, and annotations are postponed.
"""

import ast
import builtins
import re
from collections.abc import Iterator

from kilnfmt.check.context import RuleContext
from kilnfmt.check.rule import Example, rule
from kilnfmt.core.finding import Finding
from kilnfmt.formats.kiln.check.entry_point import entry_point
from kilnfmt.formats.kiln.model.loadable import KILN_CODE
from kilnfmt.formats.kiln.rules.examples import INLINED, PLAIN, SUFFIXED, TOOL_FOLDER, tool
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.constants import string_in
from kilnfmt.languages.python.models import Model, model_of
from kilnfmt.languages.python.paths import (
    always_runs,
    call_of,
    is_handled,
    statement_of,
    ways_to,
)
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
    code, hint = context.code, "put the data in the code, or take it as an argument"
    for name in (*code.uses("__file__"), *code.uses("__path__")):
        is_tested = any(constant.value == name.id for constant in code.nodes(ast.Constant))
        is_handled = is_tested or "NameError" in code.caught(name) or code.visible_bindings(name)
        if not is_handled and not code.is_dormant(name.lineno):
            yield context.at(
                name, f"`{name.id}` does not exist when Kiln runs this code", hint, "raises NameError"
            )
    for call in code.nodes(ast.Call):
        path = string_in(code.resolved(call.args[0])) if call.args else None
        if path is not None and not code.is_dormant(call.lineno):
            first = path.removeprefix("./").partition("/")[0]
            if first in context.artifact.siblings and code.dotted(call.func) in _FILE_READERS:
                message = f"`{path}` lies beside the code, but Kiln runs in another folder"
                yield context.at(call, message, hint, "the file is not found")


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
    code, entry = context.code, context.derived(entry_point)
    if entry is None:
        return
    for node, finding in (*_unavailable(context), *_exits(context), *_loops(context, entry.function)):
        if not code.is_dormant(node.lineno):
            yield finding


def _unavailable(context: RuleContext) -> Iterator[tuple[ast.expr, Finding]]:
    code = context.code
    is_fed = any(
        isinstance(node.ctx, ast.Store) for name in ("stdin", "input") for node in code.attributes(name)
    )
    is_fed |= any(node.value in ("sys.stdin", "builtins.input", "stdin") for node in code.nodes(ast.Constant))
    for call in code.nodes(ast.Call):
        name = (code.dotted(call.func) or "").removeprefix("builtins.")
        if name == "input" and is_fed:
            continue
        if found := _UNAVAILABLE.get(name) or _UNAVAILABLE.get(name.rpartition(".")[0]):
            finding = context.at(call.func, f"`{name}` fails here: {found[0]}", found[1])
            # A helper may be told not to, and a debugger stands behind a switch.
            is_for_a_call = code.is_entry_point(code.scope(call)) and name not in _DEBUGGERS
            is_caught = code.caught(call) or is_handled(code, call, "EOFError")
            yield call, finding.as_warning(is_caught or not (is_for_a_call or always_runs(code, call)))
    for call in () if code.top_level("__name__") else code.calls("pydantic.create_model"):
        if all(keyword.arg not in ("__module__", None) for keyword in call.keywords):
            message = "`create_model` fails here: it asks for the name of a module, and the code is in none"
            yield call, context.at(call.func, message, 'pass __module__="tool"').as_warning(code.caught(call))
    empty: list[ast.expr] = [
        *code.attributes("stdin"),
        *code.attributes("argv"),
        *code.uses("stdin"),
        *code.uses("argv"),
    ]
    for node in (
        *(node for node in empty if code.dotted(node) in _NOT_THE_TOOLS),
        *code.calls(*_NOT_THE_TOOLS),
    ):
        message = (
            f"`{ast.unparse(node):.40}` holds nothing for a tool: Kiln gives it no input and no command line"
        )
        yield from () if is_fed else [(node, context.at(node, message, _AS_ARGUMENT).as_warning())]
    for call in filter(None, (call_of(code, node) for node in code.attributes("parse_args"))):
        if not call.args and not call.keywords:
            yield call, context.at(call, "this parses Kiln's own command line", _AS_ARGUMENT).as_warning()


def _exits(context: RuleContext) -> Iterator[tuple[ast.expr, Finding]]:
    code = context.code
    raised = [name for name in code.uses("SystemExit") if isinstance(statement_of(code, name), ast.Raise)]
    killed = [call for call in code.calls("os.kill") if call.args and call.args[0] in code.calls("os.getpid")]
    for node in (*raised, *(call.func for call in (*code.calls(*_EXITS), *killed))):
        message = f"`{code.dotted(node)}` ends Kiln's worker with no result"
        hint, label = "return a value, or raise an exception", "the model is told only that the tool crashed"
        is_caught = not code.caught(node).isdisjoint(("SystemExit", "BaseException"))
        function = code.function_around(node)
        is_certain = always_runs(code, node) and (function is None or code.is_entry_point(function))
        yield node, context.at(node, message, hint, label).as_warning(is_caught or not is_certain)


def _loops(context: RuleContext, entry: Function) -> Iterator[tuple[ast.expr, Finding]]:
    code = context.code
    if "asyncio" not in code.source.text or "nest_asyncio" in code.source.text:
        return
    methods = [node for name in ("run_until_complete", "run_forever") for node in code.attributes(name)]
    starts = [
        *code.calls("asyncio.run", "asyncio.Runner"),
        *filter(None, (call_of(code, m) for m in methods)),
    ]
    for call in starts:
        if any(isinstance(code.scope(place), ast.AsyncFunctionDef) for place in ways_to(code, call)):
            message = f"`{ast.unparse(call.func):.60}` fails inside a running event loop"
            # A helper may first ask whether a loop is running.
            is_asked = code.calls("asyncio.get_running_loop") or code.attributes("is_running")
            is_unsure = is_asked and not isinstance(code.scope(call), ast.AsyncFunctionDef)
            finding = context.at(call.func, message, "use `await`", "raises RuntimeError")
            yield call, finding.as_warning(is_unsure or is_handled(code, call, "RuntimeError"))
    for call in code.calls("asyncio.create_task", "asyncio.get_running_loop"):
        if isinstance(entry, ast.FunctionDef) and code.scope(call) in (entry, None) and not code.caught(call):
            message = f"`{code.dotted(call.func)}` needs a running event loop, and there is none here"
            yield call, context.at(call.func, message, "write `async def run`", "raises RuntimeError")
