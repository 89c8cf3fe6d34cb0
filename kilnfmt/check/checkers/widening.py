"""Keep mypy from holding unannotated code to types that its author never promised.

From `report = {"count": 0}` mypy infers `dict[str, int]`, and objects to every later string or list in
it. Such containers are given `Any` items. A table of like constants that is never changed keeps its type.
"""

import ast
from collections import Counter

from kilnfmt.check.shadow import HELPERS, ShadowFile
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.constants import is_none
from kilnfmt.languages.python.control_flow import end_of, own_function, start_of
from kilnfmt.languages.python.values.usage import Effect, usage_of

_CONTAINERS: dict[type, str] = {
    ast.Dict: "dict",
    ast.DictComp: "dict",
    ast.List: "list",
    ast.ListComp: "list",
    ast.Set: "set",
    ast.SetComp: "set",
}


def widen_types(shadow: ShadowFile) -> None:
    code = shadow.code
    for gathered in (code.parent(call) for call in code.calls("asyncio.gather")):
        # Its stub says that it gives a tuple, for the sake of unpacking. It gives a list.
        if isinstance(gathered, ast.Await):
            shadow.cast(gathered, f"{HELPERS}.List[{HELPERS}.Any]")
    for call in code.calls("functools.reduce"):
        for start in call.args[2:]:
            if isinstance(start, ast.Dict | ast.List):
                shadow.wrap(start, f"{HELPERS}.as_any")
    for declaration in code.nodes(ast.AnnAssign):
        if _is_declared_twice(code, declaration.target):
            # mypy would hold every branch to the first annotation. This hands each to a stand-in.
            shadow.insert(*end_of(declaration.target), f" = {HELPERS}.anything; {HELPERS}.anything.value")
    stores = Counter(node.attr for node in code.nodes(ast.Attribute) if isinstance(node.ctx, ast.Store))
    for statement in code.nodes(ast.Assign):
        if wider := _wider_type(code, statement, stores):
            shadow.wrap(statement.value, f"{HELPERS}.as_{wider}")


def widen_globals(shadow: ShadowFile) -> None:
    """For a module of a program: any other may fill in a placeholder of its, or add to a container."""
    code = shadow.code
    for name in code.top_level("__all__"):
        if not isinstance(getattr(code.parent(name), "value", None), ast.List | ast.Tuple):
            # mypy would take a computed list for an empty one, and a star import would then bring nothing.
            shadow.insert(*start_of(name), "_")
    for statement in code.nodes(ast.Assign):
        if code.scope(statement) is None and not getattr(statement.targets[0], "id", "").startswith("__"):
            wider = "any" if is_none(statement.value) else _container(code, statement.value)
            if wider:
                shadow.wrap(statement.value, f"{HELPERS}.as_{wider}")


def _is_declared_twice(code: PythonCode, target: ast.expr) -> bool:
    if not isinstance(target, ast.Name) or isinstance(code.scope(target), ast.ClassDef):
        return False
    bindings = code.variables(target.id)[code.home(target, target.id)]
    return (
        sum(isinstance(each, ast.arg) or isinstance(code.parent(each), ast.AnnAssign) for each in bindings)
        > 1
    )


def _wider_type(code: PythonCode, statement: ast.Assign, attribute_stores: Counter[str]) -> str | None:
    """What an assigned value is to count as: "any", a container of anything, or None for what it is."""
    value, target = statement.value, statement.targets[0]
    if is_none(value):
        return "any" if _is_set_elsewhere(code, statement, target) else None
    if _has_replaced_values(code, value, target):
        return "any"
    if isinstance(target, ast.Attribute):
        # Unlike a variable, an attribute keeps for mypy the type of its first value.
        return "any" if attribute_stores[target.attr] > 1 else _container(code, value)
    if not isinstance(target, ast.Name) or target.id.startswith("__"):
        return None
    container = _container(code, value)
    return container if container and (_is_mixed(value) or _may_change(code, target)) else None


def _container(code: PythonCode, value: ast.expr) -> str | None:
    if isinstance(value, ast.BinOp) and isinstance(value.op, ast.Mult) and isinstance(value.left, ast.List):
        return "list"
    if isinstance(value, ast.Call) and code.dotted(value.func) in ("dict", "dict.fromkeys"):
        return "dict"
    return _CONTAINERS.get(type(value))


def _has_replaced_values(code: PythonCode, value: ast.expr, target: ast.expr) -> bool:
    """Whether it is a `defaultdict` whose values may no longer be of its factory's type."""
    maker = code.dotted(getattr(value, "func", value))
    if not isinstance(target, ast.Name) or maker != "collections.defaultdict":
        return False
    usages = (usage_of(code, use) for use in code.uses(target.id))
    return any(usage.effect is Effect.ADDS and not usage.method for usage in usages)


def _is_mixed(value: ast.expr) -> bool:
    """Whether mypy may have to widen the items to a type that none of them has."""
    match value:
        case ast.Dict(values=items) | ast.List(elts=items) | ast.Set(elts=items):
            kinds = {type(item.value) if isinstance(item, ast.Constant) else None for item in items}
            return len(kinds) != 1 or None in kinds or type(None) in kinds
        case ast.DictComp(value=item) | ast.ListComp(elt=item):
            return isinstance(item, ast.Dict | ast.List) and _is_mixed(item)
    return not isinstance(value, ast.SetComp)


def _may_change(code: PythonCode, variable: ast.Name) -> bool:
    """Whether the container in a variable, or one inside that, may come to hold something else."""
    if isinstance(code.scope(variable), ast.ClassDef):
        return True
    if any(isinstance(code.parent(binding), ast.AugAssign) for binding in code.bindings(variable.id)):
        return True
    return any(_is_handed_on(code, use) or _is_stored_to(code, use) for use in code.uses(variable.id))


def _is_handed_on(code: PythonCode, use: ast.Name) -> bool:
    above = code.parent(use)
    if isinstance(above, ast.Call):
        return own_function(code, above.func) is not None
    return isinstance(above, ast.Assign)


def _is_stored_to(code: PythonCode, container: ast.expr) -> bool:
    usage = usage_of(code, container)
    while usage.effect is Effect.INDEXES and isinstance(usage.node, ast.expr):
        usage = usage_of(code, usage.node)
    return usage.effect in (Effect.ADDS, Effect.UPDATES)


def _is_set_elsewhere(code: PythonCode, statement: ast.Assign, target: ast.expr) -> bool:
    """Whether this `None` is a placeholder that another function fills, which mypy cannot follow."""
    if not isinstance(target, ast.Name):
        return isinstance(target, ast.Attribute)
    scope = code.scope(statement)
    return isinstance(scope, ast.ClassDef) or any(
        code.scope(binding) is not scope or scope is None
        for binding in code.visible_bindings(target)
        if binding is not target
    )
