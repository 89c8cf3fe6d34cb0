"""What the entry point gives back."""

import ast
import re
from collections.abc import Iterator

from kilnfmt.check.checkers.libraries import may_be_overridden
from kilnfmt.check.context import RuleContext
from kilnfmt.check.rule import rule
from kilnfmt.core.finding import Finding
from kilnfmt.formats.kiln.check.entry_point import entry_point
from kilnfmt.formats.kiln.check.json_types import unserialisable
from kilnfmt.formats.kiln.check.results import Part, dumped_parts, result_parts
from kilnfmt.formats.kiln.model.loadable import KILN_CODE
from kilnfmt.formats.kiln.rules.examples import judge, tool
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.fall_through import can_end
from kilnfmt.languages.python.models import model_of
from kilnfmt.languages.python.paths import is_conditional, is_handled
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
    if entry and entry.gives_result:
        for node in context.code.yields(entry.function)[:1]:
            hint = "collect the values in a list, and return that"
            yield context.at(node, f"{entry.name} is a generator", hint, "every call fails")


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
    entry, code = context.derived(entry_point), context.code
    if entry is None or code.yields(entry.function):
        return
    for part in (*context.derived(result_parts), *context.derived(dumped_parts)):
        revealed = _type_of(context, part)
        name = unserialisable(code, revealed, is_whole=part.depth == 0, is_key=part.is_key)
        # Kiln awaits a coroutine that a plain `def` returns.
        is_awaited = name == "Coroutine" and part.depth == 0 and isinstance(entry.function, ast.FunctionDef)
        if name and not is_awaited:
            # Of several types the code may have ruled this one out, and of a helper's results its caller.
            is_one_of = "|" in re.sub(r" \| None\b", "", revealed) or _is_a_choice(code, part.node)
            is_caught = part.whole and is_handled(code, part.whole, "TypeError")
            finding = _refusal(context, part, name, is_inner="[" in revealed.partition(name)[0])
            yield finding.as_warning(is_one_of or is_caught or may_be_overridden(code, revealed))


def _refusal(context: RuleContext, part: Part, name: str, *, is_inner: bool) -> Finding:
    is_model = any(model_of(context.code, node) for node in context.code.bindings(name))
    conversion = ".model_dump()" if is_model else _CONVERSIONS.get(name, "str(...) or list(...)")
    hint = f"convert it, as with {'str(...)' if part.is_key else conversion}"
    if part.whole:
        return context.at(
            part.node, f"a value of type `{name}` is turned into JSON", hint, "raises TypeError"
        )
    place = (
        "as a dict key" if part.is_key else "inside its result" if part.depth or is_inner else "as its result"
    )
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
    entry, code = context.derived(entry_point), context.code
    if entry is None or not entry.gives_result or entry.function.returns or code.yields(entry.function):
        return
    for part in context.derived(result_parts):
        # mypy and `in-place-result` say this of methods and of the file's own functions.
        is_imported = isinstance(part.node, ast.Call) and "." in (code.dotted(part.node.func) or "")
        if is_imported and _type_of(context, part) == "None":
            yield context.at(part.node, "this call has no result", "return something else", "this gives None")
    if can_end(entry.function.body):
        message = f"{entry.name} returns nothing" + (" on one path" if code.returned(entry.function) else "")
        yield context.at(entry.function, message, "return a value on every path", "this gives None")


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
    entry, code = context.derived(entry_point), context.code
    if entry is None or not entry.gives_result or code.yields(entry.function):
        return
    hint = 'return a dict such as {"name": 1.0}'
    if not code.returned(entry.function):
        yield context.at(entry.function, "score() returns nothing", hint, "Kiln refuses the result")
    for part in context.derived(result_parts):
        name = re.sub(r"^Literal\[(?:True|False)\]", "bool", _type_of(context, part)).removeprefix(
            "builtins."
        )
        refused = "str|bool|None|list|tuple|set|" + ("dict" if part.depth else "int|float")
        if (
            part.depth < 2
            and not part.is_key
            and (match := re.fullmatch(rf"({refused})(\[[^|]*\])?\??", name))
        ):
            what = "a score of" if part.depth else "a value of"
            yield context.at(
                part.node, f"score() returns {what} type `{match[1]}`", hint, "Kiln refuses the result"
            )
