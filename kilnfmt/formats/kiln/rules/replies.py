"""What code does with another tool's reply."""

import ast
from collections.abc import Iterator

from kilnfmt.check.context import RuleContext
from kilnfmt.check.rule import rule
from kilnfmt.core.finding import Finding
from kilnfmt.formats.kiln.check.entry_point import entry_point
from kilnfmt.formats.kiln.check.tool_calls import Use, uses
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
            message = f"`{use.name}` replies with prose, which is not JSON"
            finding = context.at(call, message, "use the text as it is", "raises JSONDecodeError")
            yield finding.as_warning(is_handled(code, call, "JSONDecodeError", "ValueError"))
    for use in context.derived(uses):
        for user, reply in _reply_users(code, use):
            if misuse := _misuse(code, user, reply, use.name in _ARITHMETIC):
                hint = f"convert it first, with {'json.loads' if misuse == 'dict' else 'float'}(...)"
                message = f"the reply of `{use.name}` is a str, but is used as a {misuse}"
                yield context.at(reply, message, hint, "a tool always replies with text")


def _reply_users(code: PythonCode, use: Use) -> list[tuple[ast.AST, ast.expr]]:
    """Where the reply goes, unless a missing or needless `await` means that there is none."""
    if use.call is None or not use.callees:
        return []
    above = code.parent(use.call)
    if isinstance(above, ast.Await):
        return consumers(code, above) if use.is_async else []
    return [] if use.is_async else consumers(code, use.call)


def _misuse(code: PythonCode, user: ast.AST, reply: ast.expr, is_numeric: bool) -> str | None:
    """What the reply is taken for, if that is no string."""
    match user:
        case ast.Subscript(holder, ast.Constant(str())) | ast.Attribute(
            holder, "get" | "items" | "keys" | "values"
        ):
            return "dict" if holder is reply else None
        case ast.BinOp(op=ast.Mult()):
            return "number" if is_numeric else None
    return "number" if _needs_a_number(code, user, reply) else None


def _needs_a_number(code: PythonCode, user: ast.AST, reply: ast.expr) -> bool:
    match user:
        case ast.BinOp(left, ast.Div(), right) if right is reply:
            return _is_number(left)  # Anything else may be a path.
        case ast.BinOp(op=ast.Sub() | ast.Div() | ast.FloorDiv() | ast.Pow()):
            return True
        case ast.BinOp(left, ast.Add(), right) | ast.Compare(left, _, [right]):
            return _is_number(left) or _is_number(right)
        case ast.FormattedValue(conversion=-1, format_spec=ast.JoinedStr([ast.Constant(str() as spec)])):
            return spec.endswith((*"dfeg%", ","))
        case ast.Call(function, [first, *_]) if first is reply:
            return code.dotted(function) in ("round", "abs", "range")
    return False


def _is_number(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, int | float)


@rule("error", KILN_CODE, before=caller("return async_tools.lookup(key=text)", head=_ASYNC), after=_AWAITED)
def missing_await(context: RuleContext) -> Iterator[Finding]:
    """A call through `async_tools`, or of an `async def` in the file, is never awaited.

    What it names does not run, and the code holds a coroutine where it expects the result.
    """
    code = context.code
    yield from _plainly_iterated(context)
    for call, name in _coroutines(context):
        users = consumers(code, call)
        if users and all(_cannot_await(context, user) for user, _ in users):
            hint = "put `await` before it"
            if not isinstance(code.scope(call), ast.AsyncFunctionDef):
                hint += ", in an `async def`"
            yield context.at(call, f"the call to `{name}` is never awaited", hint, "this is a coroutine")


def _coroutines(context: RuleContext) -> Iterator[tuple[ast.Call, str]]:
    """Each call that gives one, with the name of what is called."""
    for use in context.derived(uses):
        if use.is_async and use.call:
            yield use.call, use.name
    for function in context.code.nodes(ast.AsyncFunctionDef):
        if not context.code.yields(function):
            yield from ((call, function.name) for call in _calls_of(context.code, function))


def _plainly_iterated(context: RuleContext) -> Iterator[Finding]:
    code = context.code
    for generator in filter(code.yields, code.nodes(ast.AsyncFunctionDef)):
        message = f"`{generator.name}` is an async generator, but is iterated as a plain one"
        for call in _calls_of(code, generator):
            for user, value in consumers(code, call):
                if _iterates(code, user, value):
                    yield context.at(value, message, "use `async for`", "raises TypeError")


def _calls_of(code: PythonCode, function: ast.AsyncFunctionDef) -> list[ast.Call]:
    names = (use for use in mentions(code, function) if own_function(code, use))
    return [call for name in names if (call := call_of(code, name))]


def _iterates(code: PythonCode, user: ast.AST, value: ast.expr) -> bool:
    if isinstance(user, ast.Call):
        return code.dotted(user.func) in ("list", "tuple", "set", "sorted", "sum", "next")
    return (
        isinstance(user, ast.For | ast.comprehension)
        and user.iter is value
        and not getattr(user, "is_async", 0)
    )


def _cannot_await(context: RuleContext, user: ast.AST) -> bool:
    """Whether this use of a coroutine surely does not lead to its being awaited."""
    match user:
        case ast.Return():
            entry = context.derived(entry_point)
            is_result = entry is not None and context.code.scope(user) is entry.function
            return is_result and isinstance(context.code.scope(user), ast.AsyncFunctionDef)
        case ast.Call(function):
            return context.code.dotted(function) in _READERS
        case ast.Attribute(attr=name):
            return name != "close" and not name.startswith("_")
        case ast.If(test=ast.Call()) | ast.UnaryOp(operand=ast.Call()):
            return True
    return isinstance(user, ast.Expr | ast.FormattedValue | ast.BinOp | ast.Compare | ast.Subscript | ast.For)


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
    revealed = context.shadows[0].revealed if context.shadows else {}
    for response in awaited_json(code):
        if revealed.get(response, "").startswith(("httpx.", "requests.")):
            yield context.at(response, "the `json()` of this response is not async", "remove the `await`")
    for use in context.derived(uses):
        if not use.is_async and use.call and _is_awaited(code, use.call):
            message = f"`tools.{use.name}` is not async, so its reply cannot be awaited"
            hint = "call it through `async_tools`, or do not await it"
            yield context.at(use.call, message, hint, "this is a str")


def _is_awaited(code: PythonCode, call: ast.Call) -> bool:
    return any(
        isinstance(user, ast.Await) or (isinstance(user, ast.Call) and code.dotted(user.func) in _WAITERS)
        for user, _ in consumers(code, call)
    )


def awaited_json(code: PythonCode) -> list[ast.expr]:
    """Each x in `await x.json()`. What that gives is untyped, so mypy takes it for something to await."""
    calls = ((method.value, call_of(code, method)) for method in code.attributes("json"))
    return [response for response, call in calls if call and isinstance(code.parent(call), ast.Await)]
