"""What the code imports, against what Kiln's Python has."""

import ast
from collections.abc import Iterator

from kilnfmt.check.context import RuleContext
from kilnfmt.check.rule import Example, rule
from kilnfmt.core.finding import Finding
from kilnfmt.formats.kiln.check.imports import Cause, Lacking, lacking_imports
from kilnfmt.formats.kiln.model.loadable import KILN_CODE
from kilnfmt.formats.kiln.rules.examples import INLINED, SUFFIXED, TOOL_FOLDER, tool
from kilnfmt.languages.python.import_mistakes import package_of_module
from kilnfmt.languages.python.standard import Version, dotted, lifetimes

_SUFFIX = "SUFFIX = '!'\n"
_HELPER = Example({f"{TOOL_FOLDER}/helpers.py": _SUFFIX}, {})
_LIBRARY = Example({"lib/common.py": _SUFFIX}, {"lib/common.py": _SUFFIX})
_FAILS = "the import fails"
_COPY = "copy that code into this file, or make it a tool and call it"


def _lacking(context: RuleContext, *causes: Cause) -> list[Lacking]:
    return [each for each in context.derived(lacking_imports) if each.cause in causes]


def _absent_from_the_app(context: RuleContext, node: ast.AST, message: str, name: str) -> Finding:
    declare = f'if you run kiln-ai in a Python that has it, set packages = ["{name}"] in kilnfmt.toml'
    finding = context.at(node, message, f"do without it or, {declare}", "the import fails there")
    return finding._replace(is_general=True)


def _why_absent(module: str, version: Version) -> str:
    first, last = lifetimes()[module]
    if last and last < version:
        return f"it was removed after {dotted(last)}"
    return f"it came with {dotted(first)}"


def _using(module: str, call: str) -> Example:
    return tool(f"import {module}\n\n\ndef run(text: str):\n    return {module}.{call}\n")


@rule(
    "error",
    KILN_CODE,
    before=tool("from helpers import SUFFIX" + SUFFIXED.format("SUFFIX"), also=_HELPER),
    after=INLINED,
)
def sibling_import(context: RuleContext) -> Iterator[Finding]:
    """The code imports a file from its own folder, or uses a relative import.

    Kiln runs the code from a string. Its folder is not on the import path, and it is in no package.
    """
    for node, module, _, _ in _lacking(context, "sibling"):
        if module == ".":
            what = "a relative import cannot work"
        else:
            what = f"`{module}` lies beside the code, out of reach"
        yield context.at(node, f"{what}: Kiln runs this file alone", _COPY, _FAILS)


@rule(
    "error",
    KILN_CODE,
    before=tool("from lib.common import SUFFIX" + SUFFIXED.format("SUFFIX"), also=_LIBRARY),
    after=INLINED,
)
def project_import(context: RuleContext) -> Iterator[Finding]:
    """The code imports a module from elsewhere in the project.

    No folder of the project is on Kiln's import path. Adding a relative path to `sys.path` does not help,
    since the project is not Kiln's current folder. If the module is installed where you run kiln-ai, name it
    in `packages`.
    """
    for node, module, _, path in _lacking(context, "project"):
        message = f"`{module}` is the project's own {path}, out of reach: Kiln runs this file alone"
        yield context.at(node, message, _COPY, _FAILS)


@rule(
    "error",
    KILN_CODE,
    before=_using("statistic", "mode(text)"),
    after=_using("statistics", "mode(text)"),
)
def unknown_module(context: RuleContext) -> Iterator[Finding]:
    """The code imports a module that does not exist under that name.

    The name is misspelt, is that of a package on PyPI and not of its module, or belongs to another version
    of Python. Kiln's is 3.13, unless `python-version` says otherwise. A real package with such a name can
    be listed in `packages`.
    """
    version = context.settings.python_version
    for node, module, cause, meant in _lacking(context, "pip name", "python 2", "typo", "version"):
        hint = f"import `{meant}`"
        if cause == "pip name":
            message = f"`{module}` names a package, but its module is `{meant}`"
        elif cause == "python 2":
            message = f"`{module}` is a module of Python 2"
        elif cause == "typo":
            message = f"there is no module `{module}`"
            hint = f"did you mean `{meant}`?"
        else:
            message = f"Python {dotted(version)} has no module `{module}`: {_why_absent(module, version)}"
            hint = "do without it, or set `python-version` in kilnfmt.toml to the Python that runs kiln-ai"
        yield context.at(node, message, hint, _FAILS)


@rule("warning", KILN_CODE, before=_using("toml", "loads(text)"), after=_using("tomllib", "loads(text)"))
def third_party_import(context: RuleContext) -> Iterator[Finding]:
    """The code imports a package that Kiln's desktop app is not known to have.

    A tool cannot declare dependencies, and nothing can be added to the app. It has `requests`, `httpx`,
    `yaml`, `numpy`, `scipy`, `pydantic`, `kiln_ai` and what those need. If you use kiln-ai as a library, list
    your own in `packages`. Each package is reported once for a project, and not where its `ImportError` is
    caught.
    """
    for node, module, _, _ in _lacking(context, "third party"):
        package = package_of_module(module)
        message = f"`{package}` is not among the packages of Kiln's desktop app"
        yield _absent_from_the_app(context, node, message, package)


@rule(
    "warning",
    KILN_CODE,
    before=_using("filecmp", 'cmp(text, text + ".bak")'),
    after=tool(
        "from pathlib import Path\n\n\ndef run(text: str):\n"
        '    return Path(text).read_bytes() == Path(text + ".bak").read_bytes()\n'
    ),
)
def unbundled_module(context: RuleContext) -> Iterator[Finding]:
    """The code imports a standard module that Kiln's desktop app leaves out.

    The app is built with only the modules that it uses itself. `imaplib`, `shelve` and `wave` are among the
    others. If you use kiln-ai as a library, list the module in `packages`.
    """
    for node, module, _, _ in _lacking(context, "left out"):
        message = f"`{module}` is a standard module, but Kiln's desktop app is built without it"
        yield _absent_from_the_app(context, node, message, module)
