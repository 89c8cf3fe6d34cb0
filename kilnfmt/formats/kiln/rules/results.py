"""What the entry point gives back."""

import ast
import re
from collections.abc import Iterator

from kilnfmt.check.checkers.libraries import may_be_overridden
from kilnfmt.check.context import RuleContext
from kilnfmt.check.rule import rule
from kilnfmt.core.finding import Finding
from kilnfmt.formats.kiln.check.entry_point import entry_point
from kilnfmt.formats.kiln.check.results import Part, dumped_parts, result_parts, unserialisable
from kilnfmt.formats.kiln.model.loadable import KILN_CODE
from kilnfmt.formats.kiln.rules.examples import judge, tool
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.control_flow import is_conditional, is_handled
from kilnfmt.languages.python.fall_through import can_fall_through
from kilnfmt.languages.python.models import model_of
from kilnfmt.languages.python.signatures import parameters_of

_CONVERSIONS = {
    "tuple": "list(...)",
    "set": "sorted(...)",
    "frozenset": "sorted(...)",
    "bytes": ".decode()",
    "datetime.date": ".isoformat()",
    "datetime.datetime": ".isoformat()",
    "Coroutine": "`await`",
}
_SCORE = 'def score(output: str):\n    return {{"short": {}}}\n'


def _type_of(context: RuleContext, part: Part) -> str:
    return context.shadows[0].revealed.get(part.node, "Any") if context.shadows else "Any"


@rule(
    "error",
    KILN_CODE,
    before=tool("def run(text):\n    yield from text.split()\n"),
    after=tool("def run(text):\n    return text.split()\n"),
)
def entry_point_yields(context: RuleContext) -> Iterator[Finding]:
    """`run` is a generator.

    Kiln gets a generator object, which it cannot serialise, and the body never runs.
    """
    entry = context.derived(entry_point)
    if entry and entry.gives_result and (yields := context.code.yields(entry.function)):
        hint = "collect the values in a list, and return that"
        yield context.at(yields[0], f"{entry.name} is a generator", hint, "every call fails")


@rule(
    "error",
    ("code_tool",),
    before=tool('def run(text):\n    return {"words": set(text.split())}\n'),
    after=tool('def run(text):\n    return {"words": sorted(set(text.split()))}\n'),
    typed=True,
)
def unserialisable_result(context: RuleContext) -> Iterator[Finding]:
    """`run` returns something that Kiln cannot turn into JSON.

    A result must be a string, number, boolean, `None`, list or dict. Inside it, tuples are fine too.
    Sets, bytes, dates, generators and other objects are not, and dict keys must be plain values. The
    same goes for what the code gives `json.dumps` with no `default`.
    """
    code = context.code
    entry = context.derived(entry_point)
    if entry is None or code.yields(entry.function):
        return
    for part in (*context.derived(result_parts), *context.derived(dumped_parts)):
        revealed = _type_of(context, part)
        name = unserialisable(code, revealed, is_whole=part.depth == 0, is_key=part.is_key)
        # Kiln awaits a coroutine that a plain `def` returns.
        is_awaited = name == "Coroutine" and part.depth == 0 and isinstance(entry.function, ast.FunctionDef)
        if name and not is_awaited:
            finding = _refusal(context, part, name, is_inner="[" in revealed.partition(name)[0])
            yield finding.as_warning(_may_be_harmless(code, part, revealed))


def _may_be_harmless(code: PythonCode, part: Part, revealed: str) -> bool:
    # Of several types the code may have ruled this one out, and of a helper's results its caller.
    is_one_of = "|" in re.sub(r" \| None\b", "", revealed) or _is_a_choice(code, part.node)
    is_caught = part.whole is not None and is_handled(code, part.whole, "TypeError")
    return is_one_of or is_caught or may_be_overridden(code, revealed)


def _refusal(context: RuleContext, part: Part, name: str, *, is_inner: bool) -> Finding:
    is_model = any(model_of(context.code, node) for node in context.code.bindings(name))
    conversion = ".model_dump()" if is_model else _CONVERSIONS.get(name, "str(...) or list(...)")
    hint = f"convert it, as with {'str(...)' if part.is_key else conversion}"
    if part.whole:
        return context.at(
            part.node, f"a value of type `{name}` is turned into JSON", hint, "raises TypeError"
        )
    if part.is_key:
        place = "as a dict key"
    elif part.depth or is_inner:
        place = "inside its result"
    else:
        place = "as its result"
    message = f"run() returns a value of type `{name}` {place}"
    return context.at(part.node, message, hint, "Kiln cannot serialise this")


def _is_a_choice(code: PythonCode, node: ast.expr) -> bool:
    function = code.function_around(node)
    is_helper = function and not code.is_entry_point(function) and parameters_of(function)
    return bool(is_helper) and is_conditional(code, node)


@rule(
    "warning",
    KILN_CODE,
    typed=True,
    before=tool("def run(text: str):\n    print(text.upper())\n"),
    after=tool("def run(text: str):\n    return text.upper()\n"),
)
def no_result(context: RuleContext) -> Iterator[Finding]:
    """`run` or `score` can come to its end without returning a value.

    The model then gets `null`, and a judge fails: what is printed is not the result. Write `-> None` if that
    is meant. With any other annotation, `mypy:return` says this, and for a helper `ruff:RET503` does.
    """
    code = context.code
    entry = context.derived(entry_point)
    if entry is None or not entry.gives_result or entry.function.returns or code.yields(entry.function):
        return
    for part in context.derived(result_parts):
        # mypy and `in-place-result` say this of methods and of the file's own functions.
        if _is_library_call(code, part.node) and _type_of(context, part) == "None":
            yield context.at(part.node, "this call has no result", "return something else", "this gives None")
    if can_fall_through(entry.function.body):
        message = f"{entry.name} returns nothing"
        if code.returned(entry.function):
            message += " on one path"
        yield context.at(entry.function, message, "return a value on every path", "this gives None")


def _is_library_call(code: PythonCode, node: ast.expr) -> bool:
    return isinstance(node, ast.Call) and "." in (code.dotted(node.func) or "")


@rule(
    "error",
    ("code_judge",),
    before=judge(_SCORE.format("len(output) < 80")),
    after=judge(_SCORE.format("float(len(output) < 80)")),
    typed=True,
)
def judge_result(context: RuleContext) -> Iterator[Finding]:
    """A judge's `score` does not return a dict of numbers.

    Kiln refuses anything else, booleans included.
    """
    code = context.code
    entry = context.derived(entry_point)
    if entry is None or not entry.gives_result or code.yields(entry.function):
        return
    hint = 'return a dict such as {"name": 1.0}'
    if not code.returned(entry.function):
        yield context.at(entry.function, "score() returns nothing", hint, "Kiln refuses the result")
    for part in context.derived(result_parts):
        if name := _refused_score_type(part, _type_of(context, part)):
            what = "a score" if part.depth else "a value"
            message = f"score() returns {what} of type `{name}`"
            yield context.at(part.node, message, hint, "Kiln refuses the result")


def _refused_score_type(part: Part, revealed: str) -> str | None:
    """The type's name, if the whole result is surely no dict, or one of its values surely no number."""
    if part.depth > 1 or part.is_key:
        return None
    name = re.sub(r"^Literal\[(?:True|False)\]", "bool", revealed).removeprefix("builtins.")
    refused = "str|bool|None|list|tuple|set|" + ("dict" if part.depth else "int|float")
    match = re.fullmatch(rf"({refused})(\[[^|]*\])?\??", name)
    return match[1] if match else None
