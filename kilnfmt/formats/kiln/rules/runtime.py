"""What differs because Kiln `exec`s the code alone, from a string, in a worker process."""

import ast
import sys
from collections.abc import Iterator

from kilnfmt.check.context import RuleContext
from kilnfmt.check.rule import Example, rule
from kilnfmt.core.finding import Finding
from kilnfmt.formats.kiln.check.entry_point import entry_point
from kilnfmt.formats.kiln.loadable import KILN_CODE
from kilnfmt.formats.kiln.rules.examples import PLAIN, TOOL_FOLDER, tool
from kilnfmt.languages.python.code import needed_imports

_HELPER = Example({f"{TOOL_FOLDER}/helpers.py": "SUFFIX = '!'\n"}, {})
_DATA = Example({f"{TOOL_FOLDER}/suffix.txt": "!"}, {})
_SUFFIXED = "\n\n\ndef run(text: str) -> str:\n    return text + {}\n"
_INLINED = tool('SUFFIX = "!"' + _SUFFIXED.format("SUFFIX"))
_FILE_READERS = ("open", "io.open", "codecs.open", "pathlib.Path", "sqlite3.connect")
# Where a package's name on PyPI is not the name of its module.
_PACKAGES = {"bs4": "beautifulsoup4", "PIL": "Pillow", "yaml": "PyYAML", "dateutil": "python-dateutil"}
_PACKAGES |= {
    "sklearn": "scikit-learn",
    "cv2": "opencv-python",
    "dotenv": "python-dotenv",
    "quickjs": "quickjs-ng",
}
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


def _imports(context: RuleContext) -> Iterator[tuple[ast.AST, str]]:
    """Each import from outside the standard library that the code cannot do without, by its top module."""
    found = needed_imports(context.code)
    for node, top in dict.fromkeys((node, module.partition(".")[0] or ".") for node, module in found):
        if top not in sys.stdlib_module_names and top != "kiln":
            yield node, top


def _is_sibling(context: RuleContext, module: str) -> bool:
    return module == "." or f"{module}.py" in context.artifact.siblings or module in context.artifact.siblings


@rule(
    "error",
    KILN_CODE,
    before=tool("from helpers import SUFFIX" + _SUFFIXED.format("SUFFIX"), also=_HELPER),
    after=_INLINED,
)
def sibling_import(context: RuleContext) -> Iterator[Finding]:
    """The code imports a file from its own folder, or uses a relative import.

    Kiln runs the code from a string. Its folder is not on the import path, and it is in no package.
    """
    for node, module in _imports(context):
        if _is_sibling(context, module):
            what = (
                "a relative import cannot work"
                if module == "."
                else f"`{module}` lies beside the code, out of reach"
            )
            hint = "copy that code into this file, or make it a tool and call it"
            yield context.at(node, f"{what}: Kiln runs this file alone", hint, "the import fails")


@rule(
    "warning",
    KILN_CODE,
    before=tool("import yaml\n\n\ndef run(text: str):\n    return yaml.safe_load(text)\n"),
    after=tool("import json\n\n\ndef run(text: str):\n    return json.loads(text)\n"),
)
def third_party_import(context: RuleContext) -> Iterator[Finding]:
    """The code imports a package from outside the standard library.

    A tool cannot declare dependencies, so it works only where Kiln's own environment has the package. An
    import whose `ImportError` is caught is not reported.
    """
    for node, module in _imports(context):
        if not _is_sibling(context, module):
            message = (
                f"this depends on `{_PACKAGES.get(module, module)}` being installed in Kiln's own environment"
            )
            yield context.at(
                node, message, "make sure that everyone's Kiln has it, or use the standard library"
            )


@rule(
    "error",
    KILN_CODE,
    before=tool(
        "from pathlib import Path" + _SUFFIXED.format('Path(__file__).with_name("suffix.txt").read_text()'),
        also=_DATA,
    ),
    after=_INLINED,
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
