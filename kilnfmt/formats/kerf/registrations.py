"""Read what a file in tools/ registers, without running it."""

import ast
from typing import NamedTuple

from kilnfmt.core.model import Artifact
from kilnfmt.languages.python.constants import constant_text
from kilnfmt.languages.python.scopes import Definitions, names_in, own_nodes
from kilnfmt.languages.python.signatures import Function

_METHODS = {"register_tool": "tool", "register_condition": "condition"}
_MAY_BIND_REGISTER = {"register", "*", "__getattr__"}


class Registration(NamedTuple):
    role: str
    """Either "tool" or "condition"."""
    name: str
    call: ast.Call
    target: ast.expr | None
    """The expression that gives the function."""
    function: Function | ast.Lambda | None
    """Its definition, if that is in the file and no decorator can have changed it."""
    certain: bool
    """Whether it stands directly in `register`, and not under a condition or in a helper."""

    @property
    def summary(self) -> str:
        return (ast.get_docstring(self.function) or "") if isinstance(self.function, Function) else ""


class Registrations(NamedTuple):
    has_register: bool = False
    register: Function | ast.Lambda | None = None
    known: tuple[Registration, ...] = ()
    """In the order of the file."""
    opaque: tuple[ast.AST, ...] = ()
    """The places that may register further names, which only running the file would tell."""


def registered_by(file: Artifact) -> Registrations:
    """Nothing, for a file that Kerf does not execute or that does not compile."""
    return file.parsed(Registrations) or Registrations()


def read_registrations(module: ast.Module) -> Registrations:
    names = names_in(module.body)
    if not names.keys() & _MAY_BIND_REGISTER:
        return Registrations()
    register = _definition(ast.Name("register"), names)
    if register is None:
        binders = [
            statement for statement in module.body if _MAY_BIND_REGISTER & names_in([statement]).keys()
        ]
        return Registrations(True, opaque=(binders[-1],))
    body = _RegisterBody(register, names)
    known = [found for node in body.nodes if (found := body.registration_at(node))]
    known.sort(key=lambda found: (found.call.lineno, found.call.col_offset))
    return Registrations(True, register, tuple(known), tuple(body.other_uses_of_manager(known)))


class _RegisterBody:
    """What `register` does with the manager, which is its first parameter."""

    def __init__(self, register: Function | ast.Lambda, module_names: Definitions) -> None:
        body = register.body if isinstance(register.body, list) else [ast.Expr(register.body)]
        parameters = [parameter.arg for parameter in (*register.args.posonlyargs, *register.args.args)]
        if register.args.vararg:
            parameters.append(register.args.vararg.arg)
        self.nodes = [node for statement in body for node in ast.walk(statement)]
        self._manager = parameters[0] if parameters else None
        self._own = set(own_nodes(*body))
        self._visible = {**module_names, **dict.fromkeys(parameters), **names_in(body)}
        self._direct = {statement.value for statement in body if isinstance(statement, ast.Expr | ast.Return)}

    def registration_at(self, node: ast.AST) -> Registration | None:
        match node:
            case ast.Call(ast.Attribute(ast.Name(self._manager), method)) if method in _METHODS:
                # In a nested function, any name may be one of its own parameters.
                scope = self._visible if node in self._own else {}
                name = constant_text(_argument(node, 0, "name"), scope)
                if name is not None:
                    target = _argument(node, 1, "func")
                    function = _definition(target, scope)
                    return Registration(_METHODS[method], name, node, target, function, node in self._direct)
        return None

    def other_uses_of_manager(self, known: list[Registration]) -> list[ast.Name]:
        calls = {found.call for found in known}
        understood = set()
        for node in self.nodes:
            match node:
                case ast.Call(ast.Attribute(receiver)) if node in calls:
                    understood.add(receiver)
                case ast.Subscript(ast.Attribute(receiver), ctx=ast.Load()):
                    understood.add(receiver)  # It only looks up what is registered already.
        uses = [node for node in self.nodes if isinstance(node, ast.Name) and node.id == self._manager]
        return [use for use in uses if use not in understood]


def _argument(call: ast.Call, index: int, keyword: str) -> ast.expr | None:
    if index < len(call.args):
        return call.args[index]
    return {given.arg: given.value for given in call.keywords}.get(keyword)


def _definition(node: ast.AST | None, names: Definitions) -> Function | ast.Lambda | None:
    seen = set()
    while isinstance(node, ast.Name) and node.id not in seen:
        seen.add(node.id)
        node = names.get(node.id)
    if isinstance(node, ast.Lambda) or (isinstance(node, Function) and not node.decorator_list):
        return node
    return None
