"""What differs because Kiln `exec`s the code alone, from a string, in a worker process."""

import ast
from collections.abc import Iterator

from kilnfmt.check.context import RuleContext
from kilnfmt.check.rule import Example, rule
from kilnfmt.core.finding import Finding
from kilnfmt.formats.kiln.check.entry_point import entry_point
from kilnfmt.formats.kiln.loadable import KILN_CODE
from kilnfmt.formats.kiln.rules.examples import INLINED, PLAIN, SUFFIXED, TOOL_FOLDER, tool

_DATA = Example({f"{TOOL_FOLDER}/suffix.txt": "!"}, {})
_FILE_READERS = ("open", "io.open", "codecs.open", "pathlib.Path", "sqlite3.connect")
_NO_CHILDREN = "Kiln's worker is a daemon process, which may not start processes with multiprocessing"
_UNAVAILABLE = {
    "input": ("the worker has no standard input", "take the value as an argument"),
    "sys.stdout.buffer": ("Kiln captures output as text only", "print text, or return it"),
    "sys.stderr.buffer": ("Kiln captures output as text only", "print text, or return it"),
    "sys.stdout.reconfigure": ("Kiln captures output as text only", "remove the call"),
    "multiprocessing.Pool": (_NO_CHILDREN, "use threads"),
    "multiprocessing.Process": (_NO_CHILDREN, "use threads"),
    "concurrent.futures.ProcessPoolExecutor": (_NO_CHILDREN, "use ThreadPoolExecutor"),
}
_EXITS = ("sys.exit", "exit", "quit", "os._exit")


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
        path = call.args[0] if call.args else None
        path = (code.assigned_value(path) if isinstance(path, ast.Name) else None) or path
        if (
            isinstance(path, ast.Constant)
            and isinstance(path.value, str)
            and not code.is_dormant(call.lineno)
        ):
            first = path.value.removeprefix("./").partition("/")[0]
            if first in context.artifact.siblings and code.dotted(call.func) in _FILE_READERS:
                message = f"`{path.value}` lies beside the code, but Kiln runs in another folder"
                yield context.at(call, message, hint, "the file is not found")


@rule(
    "error",
    KILN_CODE,
    before=tool('def run(text: str) -> str:\n    return text + input("More: ")\n'),
    after=tool(PLAIN),
)
def not_in_worker(context: RuleContext) -> Iterator[Finding]:
    """The code uses something that Kiln's worker process cannot give.

    It has no standard input, its output is captured as text, it may not use `multiprocessing`, and
    `async def run` is already inside an event loop. Exiting ends it with no result, which is an error if
    it always happens, and otherwise a warning.
    """
    code, entry = context.code, context.derived(entry_point)
    if entry is None:
        return
    for call in code.nodes(ast.Call):
        name, above = code.dotted(call.func) or "", code.parent(call)
        if code.is_dormant(call.lineno):
            continue
        if found := _UNAVAILABLE.get(name) or _UNAVAILABLE.get(name.rpartition(".")[0]):
            finding = context.at(call.func, f"`{name}` fails here: {found[0]}", found[1])
            yield finding.as_warning(code.caught(call))
        elif name == "asyncio.run" and isinstance(code.scope(call), ast.AsyncFunctionDef):
            yield context.at(call.func, "`asyncio.run` fails inside a running event loop", "use `await`")
        elif name in _EXITS:
            is_certain = above is not None and code.parent(above) in (code.module, entry.function)
            message, hint = (
                f"`{name}` ends Kiln's worker with no result",
                "return a value, or raise an exception",
            )
            finding = context.at(call.func, message, hint, "the model is told only that the tool crashed")
            yield finding.as_warning(not is_certain)
