"""Keep mypy from holding unannotated code to types that its author never promised.

From `report = {"count": 0}` mypy infers `dict[str, int]`, and objects to every later string or list in
it. Such containers are given `Any` items. A table of like constants that is never changed keeps its type.
"""

import ast
from collections import Counter

from kilnfmt.check.shadow import HELPERS, ShadowFile
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.constants import is_none
from kilnfmt.languages.python.control_flow import own_function

_CONTAINERS: dict[type, str] = {
    ast.Dict: "dict",
    ast.DictComp: "dict",
    ast.List: "list",
    ast.ListComp: "list",
    ast.Set: "set",
    ast.SetComp: "set",
}
_MUTATORS = frozenset({"append", "extend", "insert", "add", "update", "setdefault"})


def widen_types(shadow: ShadowFile) -> None:
    code = shadow.code
    for gathered in (code.parent(call) for call in code.calls("asyncio.gather")):
        # Its stub says that it gives a tuple, for the sake of unpacking. It gives a list.
        if isinstance(gathered, ast.Await):
            shadow.cast(gathered, f"{HELPERS}.List[{HELPERS}.Any]")
    for call in code.calls("functools.reduce"):
        for start in (node for node in call.args[2:] if isinstance(node, ast.Dict | ast.List)):
            shadow.wrap(start, f"{HELPERS}.as_any")
    stores = Counter(node.attr for node in code.nodes(ast.Attribute) if isinstance(node.ctx, ast.Store))
    for statement in code.nodes(ast.Assign):
        value, target = statement.value, statement.targets[0]
        if is_none(value):
            if _is_set_elsewhere(code, statement, target):
                shadow.wrap(value, f"{HELPERS}.as_any")
        elif _has_replaced_values(code, value, target):
            shadow.wrap(value, f"{HELPERS}.as_any")
        elif isinstance(target, ast.Attribute) and stores[target.attr] > 1:
            # Unlike a variable, an attribute keeps for mypy the type of its first value.
            shadow.wrap(value, f"{HELPERS}.as_any")
        elif (container := _container(code, value)) and isinstance(target, ast.Name | ast.Attribute):
            is_special = isinstance(target, ast.Name) and target.id.startswith("__")
            if not is_special and (_is_mixed(value) or _is_changed(code, target)):
                shadow.wrap(value, f"{HELPERS}.as_{container}")


def _container(code: PythonCode, value: ast.expr) -> str | None:
    if isinstance(value, ast.BinOp) and isinstance(value.op, ast.Mult) and isinstance(value.left, ast.List):
        return "list"
    if isinstance(value, ast.Call) and code.dotted(value.func) in ("dict", "dict.fromkeys"):
        return "dict"
    return _CONTAINERS.get(type(value))


def _has_replaced_values(code: PythonCode, value: ast.expr, target: ast.expr) -> bool:
    """Whether it is a `defaultdict` whose values may no longer be of its factory's type."""
    if not (
        isinstance(target, ast.Name)
        and code.dotted(getattr(value, "func", value)) == "collections.defaultdict"
    ):
        return False
    items = (code.parent(use) for use in code.uses(target.id))
    return any(
        isinstance(getattr(item, "ctx", None), ast.Store) and isinstance(code.parent(item), ast.Assign)
        for item in items
        if item
    )


def _is_mixed(value: ast.expr) -> bool:
    """Whether mypy may have to widen the items to a type that none of them has."""
    match value:
        case ast.Dict(values=items) | ast.List(elts=items) | ast.Set(elts=items):
            kinds = {type(item.value) if isinstance(item, ast.Constant) else None for item in items}
            return len(kinds) != 1 or None in kinds or type(None) in kinds
        case ast.DictComp(value=item) | ast.ListComp(elt=item):
            return isinstance(item, ast.Dict | ast.List) and _is_mixed(item)
    return not isinstance(value, ast.SetComp)


def _is_changed(code: PythonCode, target: ast.Name | ast.Attribute) -> bool:
    if isinstance(target, ast.Attribute) or isinstance(code.scope(target), ast.ClassDef):
        return True
    if any(isinstance(code.parent(binding), ast.AugAssign) for binding in code.bindings(target.id)):
        return True
    for use in code.uses(target.id):
        above = code.parent(use)
        while isinstance(above, ast.Subscript) and isinstance(above.ctx, ast.Load):
            above = code.parent(above)
        if isinstance(above, ast.Subscript) or (isinstance(above, ast.Attribute) and above.attr in _MUTATORS):
            return True
        is_handed_on = isinstance(above, ast.Assign) or (
            isinstance(above, ast.Call) and own_function(code, above.func)
        )
        if is_handed_on and above is code.parent(use):
            return True
    return False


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
