"""The keys that code looks up, against those that a schema, a reply or its own dict has."""

import ast
from collections import Counter
from collections.abc import Iterator

from kilnfmt.check.checkers.casts import key_mentions
from kilnfmt.check.context import RuleContext
from kilnfmt.check.rule import rule
from kilnfmt.core.finding import Finding
from kilnfmt.core.shapes import Shapes
from kilnfmt.core.wording import did_you_mean, first_few
from kilnfmt.formats.kiln.check.values import known_values
from kilnfmt.formats.kiln.model.loadable import KILN_CODE
from kilnfmt.formats.kiln.rules.examples import parameters, tool
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.constants import string_in
from kilnfmt.languages.python.control_flow import always_runs, is_handled
from kilnfmt.languages.python.values.tracing import Lookup, Value, lookup_in

_MISSING = ("KeyError", "LookupError")
# With any of these, whether a key is there may follow from something else.
_CONDITIONS = frozenset({"if", "oneOf", "anyOf", "dependentRequired", "dependentSchemas", "minProperties"})
_HOLDERS = {"schema": "the schema", "reply": "the reply", "code": "this dict"}
_GREET = 'def run(user: dict) -> str:\n    return "Hello, " + user{}\n'
_USER = parameters(
    user=parameters(("name",), name="string", title="string") | {"additionalProperties": False}
)


def _lookups(context: RuleContext) -> list[tuple[ast.expr, Lookup, Value, Shapes]]:
    """Each look-up or test of a constant key, in objects that the code adds no such key to."""
    code, values, found = context.code, context.derived(known_values), []
    nodes: list[ast.expr] = [*code.nodes(ast.Subscript), *code.nodes(ast.Call), *code.nodes(ast.Compare)]
    for node in nodes:
        lookup = lookup_in(node) or _other_lookup(code, node)
        value = lookup and not code.is_dormant(node.lineno) and values.of(lookup.holder)
        if lookup and value:
            objects = value.present
            if objects and all(s.type == "object" and not values.may_change(s, lookup.key) for s in objects):
                found.append((node, lookup, value, objects))
    return found


def _other_lookup(code: PythonCode, node: ast.AST) -> Lookup | None:
    match node:
        case ast.Subscript(holder, ast.Constant(str() as key)) if isinstance(
            code.parent(node), ast.AugAssign
        ):
            return Lookup(holder, key, True)
        case ast.Compare(ast.Constant(str() as key), [ast.In() | ast.NotIn()], [holder]):
            return Lookup(holder, key, False)
        case ast.Subscript(holder, ast.Constant(int() as index), ast.Load()):
            return Lookup(holder, str(index), True)
    return None


@rule(
    "error",
    KILN_CODE,
    before=tool(_GREET.format('["nmae"]'), parameters_schema=_USER),
    after=tool(_GREET.format('["name"]'), parameters_schema=_USER),
)
def unknown_key(context: RuleContext) -> Iterator[Finding]:
    """The code looks for a key that is never there.

    The keys are known for an argument's objects at any depth, for `**kwargs`, for the parsed reply of a code
    tool whose every `return` is plain, and for a dict that the code writes out and adds nothing to. With
    `get` or `in` nothing is raised, so that is a warning. So is a key that an open schema only fails to list.
    """
    code, lookups = context.code, context.derived(_lookups)
    tested = {id(shape) for _, lookup, _, objects in lookups if not lookup.raises for shape in objects}
    for node, (_, key, raises, _), value, objects in lookups:
        is_index = isinstance(node, ast.Subscript) and string_in(node.slice) is None
        listed = [name for shape in objects for name in (*shape.properties, *sorted(shape.required))]
        is_open = any(shape.invites_extras or not (shape.properties or shape.is_closed) for shape in objects)
        if (key in listed or is_open) and not (is_index and value.origin != "code"):
            continue
        meant = did_you_mean(key, listed)
        if value.origin == "code" and not (raises or meant):
            continue  # A table of settings may well leave some to their defaults.
        hint = meant or f"it has {first_few([f'`{name}`' for name in dict.fromkeys(listed)]) or 'named keys'}"
        label = "raises KeyError" if raises else "this is never found"
        finding = context.at(node, f"{_HOLDERS[value.origin]} has no key `{key}` here", hint, label)
        is_shut = is_index or meant or all(shape.is_closed for shape in objects)
        is_guarded = not tested.isdisjoint(map(id, objects)) and not always_runs(code, node)
        yield finding.as_warning(not (raises and is_shut) or is_guarded or is_handled(code, node, *_MISSING))


@rule(
    "error",
    ("code_tool",),
    before=tool(_GREET.format('["title"]'), parameters_schema=_USER),
    after=tool(_GREET.format('.get("title", "friend")'), parameters_schema=_USER),
)
def optional_key(context: RuleContext) -> Iterator[Finding]:
    """The code counts on a key that the schema leaves optional.

    The call fails whenever the model leaves it out, and Kiln fills in no `default`. Behind a test of
    something else, this is only a warning.
    """
    code = context.code
    lookups = [
        found for found in context.derived(_lookups) if found[2].origin == "schema" and found[1].raises
    ]
    if not lookups:
        return
    # Wherever else a key is written, it may be tested for.
    elsewhere = key_mentions(code) - Counter(lookup.key for _, lookup, _, _ in lookups)
    for node, (holder, key, _, _), _, objects in lookups:
        if any(key in shape.required or key not in shape.properties for shape in objects):
            continue
        if elsewhere[key] or is_handled(code, node, *_MISSING) or _is_inspected(code, holder):
            continue
        message = f"`{key}` is optional in the schema, but the code requires it"
        hint = f'use .get("{key}", ...), or add "{key}" to "required"'
        finding = context.at(node, message, hint, "the call fails whenever the model leaves this out")
        is_implied = any(not _CONDITIONS.isdisjoint(shape.keywords) for shape in objects)
        yield finding.as_warning(is_implied or not always_runs(code, node))


def _is_inspected(code: PythonCode, holder: ast.expr) -> bool:
    """Whether the code asks which keys it has, in a way that names none."""
    for use in code.uses(holder.id) if isinstance(holder, ast.Name) else ():
        match code.parent(use):
            case ast.Compare(left, [ast.In() | ast.NotIn()]) if string_in(left) is None:
                return True
            case ast.Attribute(attr="keys") | ast.Call(ast.Name("set" | "len")):
                return True
    return False
