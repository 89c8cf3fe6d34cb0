"""The pydantic models that a file defines."""

import ast
import re
from typing import NamedTuple

from kilnfmt.core.graph import walk
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.paths import followed
from kilnfmt.languages.python.signatures import Function

_BASES = ("pydantic.BaseModel", "pydantic.main.BaseModel", "pydantic.RootModel")


class Model(NamedTuple):
    classes: list[ast.ClassDef]
    """Its own definition, then those of its bases in this file."""
    fields: dict[str, ast.AnnAssign]

    def requires(self, name: str) -> bool:
        """Whether the field has no default, and nothing could fill it in."""
        has_methods = any(
            isinstance(node, Function) and node.decorator_list for c in self.classes for node in c.body
        )
        is_configured = any(c.keywords or "alias" in ast.dump(c) for c in self.classes)
        return name in self.fields and self.fields[name].value is None and not (has_methods or is_configured)


def model_of(code: PythonCode, name: ast.AST) -> Model | None:
    """The model that a class definition makes, or that a name stands for."""
    definition = name if isinstance(name, ast.ClassDef) else _class_of(code, name)
    lineage = walk(
        [definition] if definition else [], lambda c: filter(None, (_class_of(code, b) for b in c.bases))
    )
    classes = list(followed(lineage))
    marks = (getattr(mark, "func", mark) for each in classes for mark in (*each.bases, *each.decorator_list))
    if not any(code.dotted(mark) in (*_BASES, "pydantic.dataclasses.dataclass") for mark in marks):
        return None
    statements = (node for each in reversed(classes) for node in each.body if isinstance(node, ast.AnnAssign))
    fields = {
        field.target.id: field
        for field in statements
        if isinstance(field.target, ast.Name)
        and not field.target.id.startswith(("_", "model_config"))
        and "ClassVar" not in ast.unparse(field.annotation)
    }
    return Model(classes, fields)


def names_own(code: PythonCode, annotation: ast.expr) -> bool:
    """Whether it takes the module's names to evaluate it, and not only the built-ins."""
    return any(code.top_level(word) for word in re.findall(r"\w+", ast.unparse(annotation)))


def _class_of(code: PythonCode, name: ast.AST) -> ast.ClassDef | None:
    bindings = code.visible_bindings(name)
    return bindings[0] if len(bindings) == 1 and isinstance(bindings[0], ast.ClassDef) else None
