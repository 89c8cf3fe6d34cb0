"""Make a tool of a draft: its function, its schema, its name and its allowlist."""

import os
import re
from contextlib import suppress

from kilnfmt.convert.tool import Export, PortableTool, converter_of, snake_case
from kilnfmt.core.model import Source
from kilnfmt.core.project import Project
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.kiln.check.tool_calls import names_are_computed, uses_in
from kilnfmt.formats.kiln.format import KILN
from kilnfmt.formats.kiln.model import layout
from kilnfmt.formats.kiln.providers.rewriting import for_all_providers
from kilnfmt.jobs.build.trial import Bench, Trial
from kilnfmt.jobs.write.from_function.adapting import for_kiln
from kilnfmt.jobs.write.from_function.choosing import choose
from kilnfmt.jobs.write.naming import require_free, title_of
from kilnfmt.jobs.write.new_in_kiln import kiln_tool
from kilnfmt.jobs.write.signature import signature_of
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.rewriting import parsed

_NAME_WORDS = 4


def as_tool(
    bench: Bench, project: Project, trial: Trial, name: str | None, proposed: str | None, request: str
) -> Trial:
    """Raises with whatever keeps the draft from being a tool."""
    if not trial.code.strip():
        raise KilnfmtError("there is no block of Python with the tool")
    if not re.search(r"\btool\b", trial.tests):
        hint = "add one that starts with `import tool`, in which `def test_...():` asserts on `tool.run(...)`"
        raise KilnfmtError("there is no block of Python with tests of it", hint)
    code = PythonCode(Source(layout.TOOL_CODE, layout.TOOL_CODE, trial.code))
    if code.fault:
        raise KilnfmtError(f"{layout.TOOL_CODE}:{code.fault.line}: {code.fault.message}")
    try:
        function = choose(code, None, "run" if code.top_level("run") else name or proposed)
    except KilnfmtError:
        function = None
    if function is None or function not in code.module.body:
        raise KilnfmtError("the tool has no function `run` at its top level")
    place = f"{layout.TOOL_CODE}:{function.lineno}"
    signature = signature_of(code, function, place)
    (text,) = bench.finishing.formatted([for_kiln(code, function, signature.not_plain, place)[0]])
    adapted = parsed(text)
    calls = sorted({use.name for use in uses_in(adapted, ())})
    for callee in (callee for callee in calls if callee not in bench.callees):
        raise KilnfmtError(f"`{callee}` is not among the tools that it may call")
    if names_are_computed(adapted):
        raise KilnfmtError("each tool that it calls must be named in the code, as `tools.NAME`")
    own = None if function.name == "run" else function.name
    name = name or _free_name(bench, project, proposed or own or " ".join(request.split()[:_NAME_WORDS]))
    told, schema = signature.description or request, for_all_providers(signature.schema)[0]
    tool = kiln_tool(title_of(name), name, told, schema, text, [bench.callees[c].call for c in calls])
    export = _export(bench, PortableTool(name, told, schema, text))
    # The function is now called `run`.
    tests = re.sub(rf"(?<![\w\"']){function.name}\b", "run", trial.tests)
    return Trial(text, tests, name, told, schema, calls, tool=tool, export=export)


def require_name_free(bench: Bench, project: Project, name: str) -> None:
    hint = "give another function name with --name"
    try:
        require_free(project, name)
    except KilnfmtError as error:
        raise KilnfmtError(error.message, hint) from None
    template = converter_of(bench.host).template
    if template is None or bench.host is KILN:
        return
    for path in template(name, "", bench.root).files:
        if os.path.lexists(path):
            raise KilnfmtError(f"{path} exists already", hint)


def _free_name(bench: Bench, project: Project, words: str) -> str:
    base = snake_case(words)[:60].rstrip("_") or "new_tool"
    for name in (base, *(f"{base}_{number}" for number in range(2, 100))):
        with suppress(KilnfmtError):
            require_name_free(bench, project, name)
            return name
    raise KilnfmtError(f"the name `{base}` is taken")


def _export(bench: Bench, tool: PortableTool) -> Export | None:
    write = converter_of(bench.host).from_portable
    return write(tool, bench.root) if write and bench.host is not KILN else None
