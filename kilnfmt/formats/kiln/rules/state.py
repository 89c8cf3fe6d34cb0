"""State that code expects to outlive a call."""

import ast
from collections.abc import Iterator

from kilnfmt.check.context import RuleContext
from kilnfmt.check.rule import rule
from kilnfmt.core.finding import Finding
from kilnfmt.core.wording import first_few
from kilnfmt.formats.kiln.check.entry_point import MEMOISERS, entry_point
from kilnfmt.formats.kiln.rules.examples import tool
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.constants import is_none
from kilnfmt.languages.python.control_flow import followed, start_of
from kilnfmt.languages.python.signatures import Function
from kilnfmt.languages.python.values.usage import changes_in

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
    variable that is only set up on first use is not reported, nor is a helper that keeps a connection.
    """
    code = context.code
    lost: dict[str, ast.AST] = {}
    for place, changed in sorted(_changes(code), key=lambda change: start_of(change[0])):
        variable, function = _variable_of(changed), code.function_around(place)
        is_in_call = function and not code.is_dormant(place.lineno) and not _keeps_an_object(code, function)
        if variable and is_in_call and _is_kept(code, variable):
            lost.setdefault(f"`{variable.id}`", place)
    if lost:
        message = f"{first_few([*lost])} {'start' if len(lost) > 1 else 'starts'} afresh with every call"
        yield context.at(next(iter(lost.values())), message, _HINT, "this is then lost")
    if entry := context.derived(entry_point):
        for wrapper in entry.wrappers:
            if code.dotted(wrapper) in MEMOISERS:
                yield context.at(wrapper, "this cache starts afresh with every call", "remove the decorator")


def _keeps_an_object(code: PythonCode, function: Function) -> bool:
    """Whether it is a helper that returns a global which starts as None. Making that anew only costs time."""
    returned = (value for value in code.returned(function) if isinstance(value, ast.Name))
    starts = (code.top_level(name.id)[:1] for name in returned if code.owner(name) is code.module)
    is_kept = any(is_none(getattr(code.parent(each), "value", None)) for first in starts for each in first)
    return is_kept and not code.is_entry_point(function)


def _changes(code: PythonCode) -> Iterator[tuple[ast.expr | ast.stmt, ast.expr]]:
    """Each place that changes something, with what it changes."""
    for statement in code.nodes(ast.AugAssign):
        yield statement, statement.target
    for container, usage in changes_in(code):
        match usage.node:
            case (ast.Subscript() as place) | ast.Call(place):
                yield place, container
    for call in code.calls("next"):
        if call.args:
            yield call, call.args[0]
    for name in dict.fromkeys(name for statement in code.nodes(ast.Global) for name in statement.names):
        for binding in followed(code.top_level(name)):
            if isinstance(binding, ast.Name) and _replaces_what_was_read(code, binding):
                yield binding, binding


def _replaces_what_was_read(code: PythonCode, binding: ast.Name) -> bool:
    """Whether a function reads a global and then sets it, other than to set it up on first use."""
    name = binding.id
    for above, _ in code.ancestors(binding):
        if isinstance(above, ast.If) and ast.unparse(above.test) in (f"{name} is None", f"not {name}"):
            return False
    earlier = (use for use in code.uses(name) if use.lineno <= binding.lineno)
    return any(code.scope(use) is code.scope(binding) for use in earlier)


def _variable_of(node: ast.expr) -> ast.Name | None:
    """The `a` of `a.b[c]`."""
    while isinstance(node, ast.Subscript | ast.Attribute):
        node = node.value
    return node if isinstance(node, ast.Name) else None


def _is_kept(code: PythonCode, name: ast.Name) -> bool:
    """Whether the module itself makes this variable, as a plain value, a container, a function or a class."""
    if code.owner(name) is not code.module:
        return False
    bindings = [binding for binding in code.top_level(name.id) if code.scope(binding) is None]
    if not bindings or isinstance(bindings[0], ast.alias):
        return False
    value = getattr(code.parent(bindings[0]), "value", None)
    maker = code.dotted(value.func) if isinstance(value, ast.Call) else None
    return not maker or maker.startswith((*_CONTAINERS, "itertools."))
