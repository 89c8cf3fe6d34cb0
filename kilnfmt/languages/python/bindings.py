"""Which assignment a variable's value comes from at one place, and where a value goes."""

import ast

from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.control_flow import (
    are_too_many,
    blocks_of,
    end_of,
    holds,
    start_of,
    statement_of,
)

_Loop = ast.For | ast.AsyncFor | ast.While


def reaching_binding(code: PythonCode, use: ast.Name) -> ast.AST | None:
    """The one binding that gives a variable its value at `use`, if no other can have."""
    bindings = code.visible_bindings(use)
    if len(bindings) == 1:
        return bindings[0]
    if not bindings or are_too_many(bindings):
        return None
    bindings = [binding for binding in bindings if not _only_fills_in(code, binding, use.id)]
    if any(code.scope(b) is not code.scope(use) for b in bindings if not isinstance(b, ast.arg)):
        return bindings[0] if len(bindings) == 1 else None
    last = _last_before(code, bindings, use)
    return None if last is None or _may_be_rebound_in_a_loop(code, bindings, last, use) else last


def consumers(code: PythonCode, value: ast.expr) -> list[tuple[ast.AST, ast.expr]]:
    """Each node that is handed `value`, directly or through a variable that then holds nothing else."""
    above = code.parent(value)
    match above:
        case (
            ast.Assign([ast.Name() as target, *_])
            | ast.AnnAssign(ast.Name() as target)
            | ast.NamedExpr(target)
        ):
            return _users_of(code, target)
    return [(above, value)] if above else []


def _users_of(code: PythonCode, target: ast.Name) -> list[tuple[ast.AST, ast.expr]]:
    uses = [] if are_too_many(code.bindings(target.id)) else code.uses(target.id)
    names = [name for name in uses if reaching_binding(code, name) is target]
    return [(user, name) for name in names if (user := code.parent(name))]


def _last_before(code: PythonCode, bindings: list[ast.AST], use: ast.Name) -> ast.AST | None:
    """The last binding above `use`, if every way there passes it."""
    earlier = [binding for binding in bindings if _takes_effect(code, binding) <= start_of(use)]
    last = max(earlier, key=start_of, default=None)
    return last if last and _comes_first(code, last, use) else None


def _may_be_rebound_in_a_loop(
    code: PythonCode, bindings: list[ast.AST], last: ast.AST, use: ast.Name
) -> bool:
    """Whether `use` is in a loop that does not pass `last` again, and whose earlier round may bind anew."""
    for above, _ in code.ancestors(use):
        is_after_last = isinstance(above, _Loop) and not holds(above, last)
        if is_after_last and any(holds(above, binding) for binding in bindings):
            return True
    return False


def _only_fills_in(code: PythonCode, binding: ast.AST, name: str) -> bool:
    """Whether it is `x = x or {}`, or `x = []` under a test of x: a default that adds nothing to its form."""
    statement = code.parent(binding)
    above = statement and code.parent(statement)
    match statement:
        case ast.Assign(value=ast.BoolOp(ast.Or(), [ast.Name(id=first), ast.List([]) | ast.Dict([])])):
            return first == name
        case ast.Assign(value=ast.List([]) | ast.Dict([])) if isinstance(above, ast.If):
            return ast.unparse(above.test) in (f"{name} is None", f"not {name}")
    return False


def _takes_effect(code: PythonCode, binding: ast.AST) -> tuple[int, int]:
    statement = statement_of(code, binding)
    if isinstance(statement, ast.For | ast.AsyncFor) and holds(statement.target, binding):
        return end_of(statement.iter)
    return end_of(binding if hasattr(statement, "body") else statement)


def _comes_first(code: PythonCode, binding: ast.AST, use: ast.Name) -> bool:
    """Whether every way to `use` passes `binding`."""
    statement = statement_of(code, binding)
    if isinstance(binding, ast.arg) or (hasattr(statement, "body") and holds(statement, use)):
        return True
    is_beside = any(
        start_of(block[0]) <= start_of(statement) and start_of(use) < end_of(block[-1])
        for block in blocks_of(code.parent(statement))
    )
    return is_beside and isinstance(statement, ast.Assign | ast.AnnAssign)
