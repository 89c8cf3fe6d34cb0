"""State that code expects to outlive a call."""

import ast
from collections.abc import Iterator

from kilnfmt.check.context import RuleContext
from kilnfmt.check.rule import rule
from kilnfmt.core.finding import Finding
from kilnfmt.formats.kiln.check.entry_point import MEMOISERS, entry_point
from kilnfmt.formats.kiln.rules.examples import tool
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.control_flow import call_of, followed, start_of

_CHANGERS = (
    "append",
    "appendleft",
    "extend",
    "insert",
    "add",
    "update",
    "setdefault",
    "pop",
    "popleft",
    "remove",
)
_CONTAINERS = ("list", "dict", "set", "collections.")
_REMEMBER = "SEEN = []\n\n\ndef run(text: str) -> int:\n    SEEN.append(text)\n    return len(SEEN)\n"
_HINT = "keep it in a file or a service, or make it a local variable"


@rule(
    "warning",
    ("code_tool",),
    before=tool(_REMEMBER),
    after=tool("def run(text: str) -> int:\n    return 1 + len(text)\n"),
)
def state_between_calls(context: RuleContext) -> Iterator[Finding]:
    """The code changes a variable of the module, as if the next call would see that.

    Kiln starts a new process for each call, so a history, a counter or a cache always starts afresh. A
    variable that is only set up on first use is not reported.
    """
    code, entry, reported = context.code, context.derived(entry_point), set()
    for place, holder in sorted(_changes(code), key=lambda change: start_of(change[0])):
        while isinstance(holder, ast.Subscript | ast.Attribute):
            holder = holder.value
        is_in_call = code.function_around(place) is not None and not code.is_dormant(place.lineno)
        if (
            isinstance(holder, ast.Name)
            and is_in_call
            and holder.id not in reported
            and _is_kept(code, holder)
        ):
            reported.add(holder.id)
            yield context.at(
                place, f"`{holder.id}` starts afresh with every call", _HINT, "this is then lost"
            )
    for wrapper in entry.wrappers if entry else ():
        if code.dotted(wrapper) in MEMOISERS:
            yield context.at(wrapper, "this cache starts afresh with every call", "remove the decorator")


def _changes(code: PythonCode) -> Iterator[tuple[ast.expr | ast.stmt, ast.expr]]:
    """Each place that changes something, with what it changes."""
    yield from ((statement, statement.target) for statement in code.nodes(ast.AugAssign))
    yield from ((node, node) for node in code.nodes(ast.Subscript) if not isinstance(node.ctx, ast.Load))
    yield from ((node, node) for name in _CHANGERS for node in code.attributes(name) if call_of(code, node))
    yield from ((call, call.args[0]) for call in code.calls("next") if call.args)
    for name in dict.fromkeys(name for statement in code.nodes(ast.Global) for name in statement.names):
        for binding in followed(code.top_level(name)):
            tests = (above.test for above, _ in code.ancestors(binding) if isinstance(above, ast.If))
            is_set_up = any(ast.unparse(test) in (f"{name} is None", f"not {name}") for test in tests)
            earlier = (use for use in code.uses(name) if use.lineno <= start_of(binding)[0])
            is_read = any(code.scope(use) is code.scope(binding) for use in earlier)
            if isinstance(binding, ast.Name) and is_read and not is_set_up:
                yield binding, binding


def _is_kept(code: PythonCode, name: ast.Name) -> bool:
    """Whether the module itself makes this variable, as a plain value, a container, a function or a class."""
    if code.owner(name) is not code.module:
        return False
    for binding in (binding for binding in code.top_level(name.id) if code.scope(binding) is None):
        value = getattr(code.parent(binding), "value", binding)
        made = code.dotted(value.func) if isinstance(value, ast.Call) else ""
        return not isinstance(binding, ast.alias) and (
            not made or made.startswith((*_CONTAINERS, "itertools."))
        )
    return False
