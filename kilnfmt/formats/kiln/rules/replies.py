"""What code does with another tool's reply."""

import ast
from collections.abc import Iterator

from kilnfmt.check.context import RuleContext
from kilnfmt.check.rule import rule
from kilnfmt.core.finding import Finding
from kilnfmt.formats.kiln.check.entry_point import entry_point
from kilnfmt.formats.kiln.check.tool_calls import consumers, uses
from kilnfmt.formats.kiln.loadable import KILN_CODE
from kilnfmt.formats.kiln.rules.examples import caller
from kilnfmt.languages.python.code import PythonCode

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
    `tools.add(a=1, b=2) * 2` is `"33"`.
    """
    code = context.code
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
    """A call through `async_tools` is never awaited.

    The other tool does not run, and the code holds a coroutine where it expects the reply.
    """
    code = context.code
    for use in context.derived(uses):
        if use.is_async and use.call:
            users = consumers(code, use.call)
            if users and all(_cannot_await(context, code, user) for user, _ in users):
                hint = "put `await` before it, or call it through `tools`"
                yield context.at(
                    use.call, f"the call to `{use.name}` is never awaited", hint, "this is a coroutine"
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
    return isinstance(user, ast.Expr | ast.FormattedValue | ast.BinOp | ast.Compare | ast.Subscript)


@rule(
    "error",
    KILN_CODE,
    before=caller("return await tools.lookup(key=text)", head=_ASYNC.replace("async_tools", "tools")),
    after=_AWAITED,
)
def needless_await(context: RuleContext) -> Iterator[Finding]:
    """A call through `tools` is awaited.

    It has already given its reply, a `str`, and awaiting that raises `TypeError`.
    """
    code = context.code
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
