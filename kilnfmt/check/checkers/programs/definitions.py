"""What an expression in a module stands for, as far as the certainty of a complaint depends on it."""

import ast
import re
from collections.abc import Iterator

from kilnfmt.check.program import Module
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.control_flow import end_of
from kilnfmt.languages.python.linking import Definition
from kilnfmt.languages.python.signatures import Function

_KEEP_THE_SIGNATURE = re.compile(
    r"(?:static|class)method|functools\.(?:lru_)?cache|contextlib\.(?:async)?contextmanager|dataclasses\.dataclass"
)


def reached(module: Module) -> Iterator[PythonCode]:
    return (each.code for each in module.modules.reach([module.file.path]))


def named(module: Module, name: str) -> list[Definition]:
    """The functions and classes of this name, in the module and in all that it imports."""
    found = (Definition(code, node) for code in reached(module) for node in code.bindings(name))
    return [each for each in found if isinstance(each.node, Function | ast.ClassDef)]


def is_as_written(definition: Definition) -> bool:
    """Whether no decorator or metaclass may have changed it."""
    code, node = definition
    assert isinstance(node, Function | ast.ClassDef)
    has_metaclass = bool(getattr(node, "keywords", ()))
    return not has_metaclass and all(map(_KEEP_THE_SIGNATURE.fullmatch, code.decorators(node)))


def is_made_here(module: Module, value: ast.expr) -> bool:
    """Whether it is a class of the program's, or what a call of one gave."""
    defined = module.program.definition(module.code, value).node
    return isinstance(defined, ast.ClassDef) or isinstance(own_maker(module, value), ast.ClassDef)


def own_maker(module: Module, value: ast.AST) -> ast.AST | None:
    """The definition of what was called to get it."""
    code, node = module.program.definition(module.code, value)
    if isinstance(node, ast.Await):
        node = node.value
    return module.program.definition(code, node.func).node if isinstance(node, ast.Call) else None


def is_argument(module: Module, node: ast.AST) -> bool:
    """Whether it names an annotated parameter of a tool, which its host validates."""
    for binding in module.code.visible_bindings(node):
        if isinstance(binding, ast.arg) and binding.annotation:
            part = module.holder_of(binding.lineno).within
            last_line, _ = end_of(module.code.home(binding, binding.arg))
            return part is not None and last_line == part.last_line
    return False
