"""What code does with another tool's reply."""

import ast
from collections.abc import Iterator

from kilnfmt.check.context import RuleContext
from kilnfmt.check.rule import rule
from kilnfmt.core.finding import Finding
from kilnfmt.formats.kiln.check.entry_point import entry_point
from kilnfmt.formats.kiln.check.tool_calls import uses
from kilnfmt.formats.kiln.check.values import PROSE, parsed_replies
from kilnfmt.formats.kiln.model.loadable import KILN_CODE
from kilnfmt.formats.kiln.rules.examples import caller
from kilnfmt.languages.python.bindings import consumers
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.control_flow import call_of, is_handled, mentions, own_function

_ASYNC = "from kiln import async_tools\n\n\nasync def run(text: str) -> str:"
_AWAITED = caller("return await async_tools.lookup(key=text)", head=_ASYNC)
_READERS = ("str", "int", "float", "len", "bool", "print", "json.loads", "json.dumps")
_WAITERS = (
    "asyncio.gather",
    "asyncio.create_task",
    "asyncio.ensure_future",
    "asyncio.wait_for",
    "asyncio.run",
)
_ARITHMETIC = ("add", "subtract", "multiply", "divide")


@rule(
    "error",
    KILN_CODE,
    before=caller('return tools.lookup(key=text)["title"]'),
    after=caller(
        'return json.loads(tools.lookup(key=text))["title"]',
        head="import json\n\nfrom kiln import tools\n\n\ndef run(text: str) -> str:",
    ),
)
def reply_is_text(context: RuleContext) -> Iterator[Finding]:
    """Another tool's reply is used as a dict or a number.

    A reply is always a `str`, whatever the callee returned. Some of these mistakes raise nothing:
    `tools.add(a=1, b=2) * 2` is `"33"`. A callee's own `str` is sent as it is, so prose cannot be parsed.
    """
    code = context.code
    for use, call, shapes in context.derived(parsed_replies):
        if shapes is PROSE:
            message, hint = f"`{use.name}` replies with prose, which is not JSON", "use the text as it is"
            finding = context.at(call, message, hint, "raises JSONDecodeError")
            yield finding.as_warning(is_handled(code, call, "JSONDecodeError", "ValueError"))
    for use in context.derived(uses):
        if use.call is None or not use.callees:
            continue
        above = code.parent(use.call)
        if isinstance(above, ast.Await) != use.is_async:
            continue
        for user, reply in consumers(code, above if isinstance(above, ast.Await) else use.call):
            if misuse := _misuse(code, user, reply, use.name in _ARITHMETIC):
                hint = f"convert it first, with {'json.loads' if misuse == 'dict' else 'float'}(...)"
                message = f"the reply of `{use.name}` is a str, but is used as a {misuse}"
                yield context.at(reply, message, hint, "a tool always replies with text")


def _misuse(code: PythonCode, user: ast.AST, reply: ast.expr, is_numeric: bool) -> str | None:
    match user:
        case (
            ast.Subscript(slice=ast.Constant(value=str()))
            | ast.Attribute(attr="get" | "items" | "keys" | "values")
        ):
            return "dict" if user.value is reply else None
        case ast.BinOp(op=ast.Mult()):
            return "number" if is_numeric else None
        case ast.BinOp(op=ast.Sub() | ast.Div() | ast.FloorDiv() | ast.Pow()):
            is_path = isinstance(user.op, ast.Div) and user.right is reply and not _is_number(user.left)
            return None if is_path else "number"
        case ast.BinOp(op=ast.Add(), left=left, right=right) | ast.Compare(left=left, comparators=[right]):
            return "number" if _is_number(left) or _is_number(right) else None
        case ast.FormattedValue(
            conversion=-1, format_spec=ast.JoinedStr(values=[ast.Constant(value=str(spec))])
        ):
            return "number" if spec.endswith((*"dfeg%", ",")) else None
        case ast.Call(args=[first, *_]) if first is reply and code.dotted(user.func) in (
            "round",
            "abs",
            "range",
        ):
            return "number"
    return None


def _is_number(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, int | float)


@rule("error", KILN_CODE, before=caller("return async_tools.lookup(key=text)", head=_ASYNC), after=_AWAITED)
def missing_await(context: RuleContext) -> Iterator[Finding]:
    """A call through `async_tools`, or of an `async def` in the file, is never awaited.

    What it names does not run, and the code holds a coroutine where it expects the result.
    """
    code = context.code
    calls = [(use.call, use.name) for use in context.derived(uses) if use.is_async and use.call]
    for function in code.nodes(ast.AsyncFunctionDef):
        named = (use for use in mentions(code, function) if own_function(code, use))
        made = [call for use in named if (call := call_of(code, use))]
        if not code.yields(function):
            calls += [(call, function.name) for call in made]
            continue
        for user, value in (pair for call in made for pair in consumers(code, call)):
            if _iterates(code, user, value):
                message = f"`{function.name}` is an async generator, but is iterated as a plain one"
                yield context.at(value, message, "use `async for`", "raises TypeError")
    for call, name in calls:
        users = consumers(code, call)
        if users and all(_cannot_await(context, code, user) for user, _ in users):
            is_async = isinstance(code.scope(call), ast.AsyncFunctionDef)
            hint = "put `await` before it" + ("" if is_async else ", in an `async def`")
            yield context.at(call, f"the call to `{name}` is never awaited", hint, "this is a coroutine")


def _iterates(code: PythonCode, user: ast.AST, value: ast.expr) -> bool:
    if isinstance(user, ast.Call):
        return code.dotted(user.func) in ("list", "tuple", "set", "sorted", "sum", "next")
    return (
        isinstance(user, ast.For | ast.comprehension)
        and user.iter is value
        and not getattr(user, "is_async", 0)
    )


def _cannot_await(context: RuleContext, code: PythonCode, user: ast.AST) -> bool:
    if isinstance(user, ast.Return):
        entry = context.derived(entry_point)
        return (
            entry is not None
            and code.scope(user) is entry.function
            and isinstance(entry.function, ast.AsyncFunctionDef)
        )
    if isinstance(user, ast.Call):
        return code.dotted(user.func) in _READERS
    if isinstance(user, ast.Attribute):
        return user.attr != "close" and not user.attr.startswith("_")
    is_test = isinstance(user, ast.If | ast.UnaryOp) and isinstance(
        getattr(user, "test", getattr(user, "operand", None)), ast.Call
    )
    return is_test or isinstance(
        user, ast.Expr | ast.FormattedValue | ast.BinOp | ast.Compare | ast.Subscript | ast.For
    )


@rule(
    "error",
    KILN_CODE,
    before=caller("return await tools.lookup(key=text)", head=_ASYNC.replace("async_tools", "tools")),
    after=_AWAITED,
    typed=True,
)
def needless_await(context: RuleContext) -> Iterator[Finding]:
    """A call through `tools` is awaited.

    It has already given its reply, a `str`, and awaiting that raises `TypeError`. So does awaiting the
    `json()` of a response from `httpx` or `requests`.
    """
    code = context.code
    for response in awaited_json(code) if context.shadows else ():
        if context.shadows[0].revealed.get(response, "").startswith(("httpx.", "requests.")):
            yield context.at(response, "the `json()` of this response is not async", "remove the `await`")
    for use in context.derived(uses):
        if not use.is_async and use.call:
            for user, _ in consumers(code, use.call):
                if isinstance(user, ast.Await) or (
                    isinstance(user, ast.Call) and code.dotted(user.func) in _WAITERS
                ):
                    message = f"`tools.{use.name}` is not async, so its reply cannot be awaited"
                    yield context.at(
                        use.call,
                        message,
                        "call it through `async_tools`, or do not await it",
                        "this is a str",
                    )


def awaited_json(code: PythonCode) -> list[ast.expr]:
    """Each x in `await x.json()`. What that gives is untyped, so mypy takes it for something to await."""
    calls = ((method.value, call_of(code, method)) for method in code.attributes("json"))
    return [response for response, call in calls if call and isinstance(code.parent(call), ast.Await)]
