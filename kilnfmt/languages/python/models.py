"""The pydantic models that a file defines."""

import ast
import re
from typing import NamedTuple

from kilnfmt.core.graph import walk
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.paths import followed
from kilnfmt.languages.python.signatures import Function

# The bases and the decorator that make a class a model.
_MODEL_MARKS = (
    "pydantic.BaseModel",
    "pydantic.main.BaseModel",
    "pydantic.RootModel",
    "pydantic.dataclasses.dataclass",
)


class Model(NamedTuple):
    classes: list[ast.ClassDef]
    """Its own definition, then those of its bases in this file."""
    fields: dict[str, ast.AnnAssign]

    def requires(self, name: str) -> bool:
        """Whether the field has no default, and nothing could fill it in."""
        has_no_default = name in self.fields and self.fields[name].value is None
        return has_no_default and not any(map(_may_fill_in, self.classes))


def model_of(code: PythonCode, name: ast.AST) -> Model | None:
    """The model that a class definition makes, or that a name stands for."""
    definition = name if isinstance(name, ast.ClassDef) else _class_of(code, name)
    if definition is None:
        return None
    classes = list(followed(walk([definition], lambda each: _own_bases(code, each))))
    if not any(_is_marked_as_model(code, each) for each in classes):
        return None
    fields = {}
    for each in reversed(classes):
        fields.update(_fields_in(each))
    return Model(classes, fields)


def _own_bases(code: PythonCode, definition: ast.ClassDef) -> list[ast.ClassDef]:
    """Those that this file defines."""
    return [found for base in definition.bases if (found := _class_of(code, base))]


def _is_marked_as_model(code: PythonCode, definition: ast.ClassDef) -> bool:
    for mark in (*definition.bases, *definition.decorator_list):
        if code.dotted(mark.func if isinstance(mark, ast.Call) else mark) in _MODEL_MARKS:
            return True
    return False


def _fields_in(definition: ast.ClassDef) -> dict[str, ast.AnnAssign]:
    fields = {}
    for field in definition.body:
        if isinstance(field, ast.AnnAssign) and isinstance(field.target, ast.Name):
            name = field.target.id
            if not name.startswith(("_", "model_config")) and "ClassVar" not in ast.unparse(field.annotation):
                fields[name] = field
    return fields


def _may_fill_in(definition: ast.ClassDef) -> bool:
    """Whether the class has a validator, settings or an alias, any of which could supply a field."""
    has_validators = any(isinstance(node, Function) and node.decorator_list for node in definition.body)
    return has_validators or bool(definition.keywords) or "alias" in ast.dump(definition)


def names_own(code: PythonCode, annotation: ast.expr) -> bool:
    """Whether it takes the module's names to evaluate it, and not only the built-ins."""
    return any(code.top_level(word) for word in re.findall(r"\w+", ast.unparse(annotation)))


def _class_of(code: PythonCode, name: ast.AST) -> ast.ClassDef | None:
    bindings = code.visible_bindings(name)
    return bindings[0] if len(bindings) == 1 and isinstance(bindings[0], ast.ClassDef) else None
