"""Calls that may wait for long, of the kinds that ruff does not see."""

import ast
from collections.abc import Iterator

from kilnfmt.check.context import RuleContext
from kilnfmt.check.rule import rule
from kilnfmt.core.finding import Finding
from kilnfmt.formats.kiln.check.tool_calls import uses
from kilnfmt.formats.kiln.model.loadable import KILN_CODE
from kilnfmt.formats.kiln.rules.examples import caller, tool
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.control_flow import call_of
from kilnfmt.languages.python.library.lookup import blocking_clients, timeout_positions

_OPEN = "from urllib.request import urlopen\n\n\ndef run(text):\n    return urlopen(text{}).status\n"
_ASYNC = "from kiln import {}\n\n\nasync def run(text: str) -> str:"


@rule("warning", KILN_CODE, before=tool(_OPEN.format("")), after=tool(_OPEN.format(", timeout=10")))
def no_timeout(context: RuleContext) -> Iterator[Finding]:
    """A request has no timeout.

    A server that stalls holds the call until Kiln ends it, and the model learns nothing of why. This covers
    `urlopen`, connections and a `requests.Session`; `ruff:S113` covers `requests.get` and its kin.
    """
    code = context.code
    if code.calls("socket.setdefaulttimeout"):
        return
    for call in (*_calls_short_of_timeout(code), *_session_requests(code)):
        may_have_timeout = any(keyword.arg in ("timeout", None) for keyword in call.keywords)
        if not may_have_timeout and not code.is_dormant(call.lineno):
            yield context.at(
                call.func, "this request has no timeout", "pass timeout=...", "it may wait for ever"
            )


@rule(
    "warning",
    KILN_CODE,
    before=caller("return tools.lookup(key=text)", head=_ASYNC.format("tools")),
    after=caller("return await async_tools.lookup(key=text)", head=_ASYNC.format("async_tools")),
)
def blocking_call(context: RuleContext) -> Iterator[Finding]:
    """`async` code makes a call that blocks.

    Nothing else runs meanwhile, so tasks that were gathered go one after another. This covers `kiln.tools`
    and a `requests.Session`; ruff's `ASYNC` rules cover `time.sleep`, `requests.get` and `subprocess`.
    """
    code = context.code
    found = [
        (use.call, "await it through `async_tools`")
        for use in context.derived(uses)
        if use.call and not use.is_async
    ]
    found += [(call, "use httpx.AsyncClient") for call in _session_requests(code)]
    for call, hint in found:
        is_async = isinstance(code.scope(call), ast.AsyncFunctionDef)
        if is_async and not isinstance(code.parent(call), ast.Await) and not code.is_dormant(call.lineno):
            yield context.at(call.func, f"`{ast.unparse(call.func)}` blocks the event loop", hint)


def _calls_short_of_timeout(code: PythonCode) -> Iterator[ast.Call]:
    """Those whose positional arguments end before the timeout."""
    for name, position in timeout_positions().items():
        yield from (call for call in code.calls(name) if len(call.args) <= position)


def _session_requests(code: PythonCode) -> Iterator[ast.Call]:
    for constructors, methods in blocking_clients():
        sessions = {_holder_of(code, session) for session in code.calls(*constructors)}
        if not sessions:
            continue
        for name in methods:
            for method in code.attributes(name):
                call = call_of(code, method)
                if call and ast.unparse(method.value) in sessions:
                    yield call


def _holder_of(code: PythonCode, session: ast.Call) -> str:
    """The text by which the code refers to a new session."""
    match code.parent(session):
        case ast.Assign([name]) | ast.AnnAssign(name) | ast.withitem(_, ast.expr() as name):
            return ast.unparse(name)
    return ast.unparse(session)
