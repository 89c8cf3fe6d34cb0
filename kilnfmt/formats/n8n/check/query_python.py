"""Follow `query` through a Python node that has a schema. Without one it is a `str`, and mypy's to judge."""

import ast

from kilnfmt.formats.n8n.check.query import Misuse, Part, inside, take_one, why_absent
from kilnfmt.formats.n8n.node import PYTHON_INPUTS
from kilnfmt.formats.n8n.schema import type_of
from kilnfmt.languages.python.code import PythonCode

# In n8n 1 an object arrives as a proxy, which has `to_py` and also gives its properties as attributes.
_MEMBERS = {
    "object": {*dir(dict), "to_py"},
    "array": {*dir(list), "to_py", "length"},
    "string": set(dir(str)),
    "number": {*dir(int), *dir(float)},
    "boolean": set(dir(bool)),
}
_KEYS: dict[str, set[str]] = {kind: set() for kind in _MEMBERS}


class QueryUses:
    def __init__(self, code: PythonCode, whole: Part | None) -> None:
        self._code = code
        self.parts: dict[ast.AST, Part] = {}
        self.unchecked: list[tuple[ast.AST, Part]] = []
        self._misuses: list[Misuse] = []
        self._tested: set[str] = set()
        self._sniffed: set[str] = set()
        reads = [
            read for name in PYTHON_INPUTS for read in code.uses(name) if not code.visible_bindings(read)
        ]
        self._pending: list[tuple[ast.AST, Part]] = [(read, whole) for read in reads] if whole else []
        for node, part in self._pending:
            if node not in self.parts:
                self.parts[node] = part
                self._follow(node, part)
        self.parts = {node: part for node, part in self.parts.items() if part.path not in self._sniffed}
        self.misuses = [misuse for misuse in self._misuses if misuse.part.path not in self._sniffed]
        self.unchecked = [(node, part) for node, part in self.unchecked if part.path not in self._tested]

    def _follow(self, node: ast.AST, part: Part) -> None:
        above = self._code.parent(node)
        match above:
            case ast.Subscript(ctx=ast.Store()) | ast.Attribute(attr="setdefault" | "update"):
                self._sniffed.add(part.path)
            case ast.Subscript(slice=ast.Constant(value=str(key))):
                self._take(above, part, key, _KEYS)
            case ast.Attribute(attr="get") if type_of(part.schema) == "object":
                match self._code.parent(above):
                    case ast.Call(args=[ast.Constant(value=str(key)), *_]) as call:
                        self._tested.add(f"{part.path}.{key}")
                        self._take(call, part, key, _KEYS, tolerant=True)
            case ast.Attribute(attr=key) if key not in _MEMBERS.get(type_of(part.schema) or "", ()):
                self._take(above, part, key, _MEMBERS)
            case ast.Compare(left=ast.Constant(value=str(key)), ops=[ast.In() | ast.NotIn()]):
                self._tested.add(f"{part.path}.{key}")
            case ast.Assign(targets=[ast.Name(id=alias)]) if len(self._code.bindings(alias)) == 1:
                self._pending += [(read, part) for read in self._code.uses(alias)]
            case ast.Call(func=function):
                self._passed(node, part, self._code.dotted(function))

    def _passed(self, node: ast.AST, part: Part, callee: str | None) -> None:
        if callee in ("isinstance", "type", "hasattr"):
            self._sniffed.add(part.path)
        elif callee in ("json.loads", "int", "float") and type_of(part.schema) == "object":
            message = f"`{part.path}` is an object in the schema, but is used as a string"
            self._misuses.append(
                Misuse(node, part, message, take_one(part), "this call raises", not self._code.caught(node))
            )

    def _take(
        self, node: ast.AST, part: Part, key: str, members: dict[str, set[str]], *, tolerant: bool = False
    ) -> None:
        tolerant = tolerant or bool(self._code.caught(node))
        if absent := why_absent(part, key, members):
            self._misuses.append(Misuse(node, part, *absent, "this is never there", not tolerant))
        elif found := inside(part, key):
            self._pending += [] if tolerant else [(node, found)]
            self.unchecked += [(node, found)] if found.optional_in and not tolerant else []
