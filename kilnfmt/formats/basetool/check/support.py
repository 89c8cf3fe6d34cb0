"""A BaseTool gets a typed `base` module, and the types that its schema promises for `params[...]`."""

from __future__ import annotations

import ast
import re
from functools import cache
from importlib.resources import files

from kilnfmt.check.checkers.schema_types import ANY_DICT, received_type
from kilnfmt.check.context import Dialect, RuleContext
from kilnfmt.check.rule import CheckSupport, rules_in
from kilnfmt.check.shadow import HELPERS, ShadowFile
from kilnfmt.core.schema import PYTHON_TYPES
from kilnfmt.core.shapes import Shape
from kilnfmt.formats.basetool.check.code import declared, host_parameters, lookups, tool_class
from kilnfmt.formats.basetool.classes import HOST_MODULE
from kilnfmt.formats.basetool.rules import classes, execute, host
from kilnfmt.languages.python.control_flow import start_of


@cache
def _stubs() -> dict[str, str]:
    return {HOST_MODULE: files("kilnfmt.formats.basetool").joinpath("base.pyi").read_text("utf-8")}


def editor_stub() -> str:
    """pyright lets only a property override a property, and no declaration fits all the ways in use."""
    return re.sub(r"(?m)^    (?:# .*|@property\n.*)\n", "", _stubs()[HOST_MODULE])


def _annotate(context: RuleContext, shadow: ShadowFile) -> None:
    found = tool_class(context)
    if found is None or found.execute is None:
        return
    annotations = [f"{HELPERS}.Dict[{HELPERS}.Str, {HELPERS}.Any]", *_context_type(shadow)]
    for parameter, annotation in zip(host_parameters(found.execute), annotations, strict=False):
        if parameter.annotation is None:
            shadow.insert(parameter.lineno, parameter.end_col_offset or 0, f": {annotation}")
    for name in ("project", "assistant", "user"):
        shadow.unchecked.update(sorted(shadow.code.attributes(name), key=start_of)[:1])
    for value in shadow.code.returned(found.execute):
        shadow.reveal(value)
    properties, required = declared(context.artifact.schema) or ({}, [])
    # Code that tests a value's type does not count on the schema.
    is_wary = any(shadow.code.uses(name) for name in ("isinstance", "type"))
    typed = []
    for node, key, is_guarded, is_as_given in lookups(context):
        kind = properties[key].get("type") if isinstance(properties.get(key), dict) else None
        is_known = (
            isinstance(kind, str) and kind in PYTHON_TYPES and kind != "null" and is_as_given and not is_wary
        )
        if isinstance(node, ast.Subscript) or key in required:
            typed.append((node, str(kind) if is_known else "any"))
        elif is_guarded or key not in properties:
            typed.append((node, "any"))
    _retype(shadow, typed)


def _retype(shadow: ShadowFile, typed: list[tuple[ast.Subscript | ast.Call, str]]) -> None:
    """Lengthen `params` in each look-up to the name of a stand-in whose every value has that JSON type.

    Wrapping the look-up would not do: it often starts where an expression that is wrapped later starts.
    """
    stand_ins = {}
    for node, kind in typed:
        name = next(part for part in ast.walk(getattr(node, "func", node)) if isinstance(part, ast.Name))
        shadow.insert(name.lineno, name.end_col_offset or 0, f"{HELPERS}_{kind}")
        stand_ins[f"{name.id}{HELPERS}_{kind}"] = received_type((Shape(kind),), lambda _: ANY_DICT)
    for stand_in, value in stand_ins.items():
        shadow.append(f"class {stand_in}_type:")
        for method in ("__getitem__", "get"):
            shadow.append(f"    def {method}(self, *_: object) -> {value}: raise KeyError")
        shadow.append(f"{stand_in}: {stand_in}_type")


def _context_type(shadow: ShadowFile) -> list[str]:
    """Import the type of `ctx` along with what the file imports from the host."""
    for node in shadow.code.module.body:
        if isinstance(node, ast.ImportFrom) and (node.module, node.level) == (HOST_MODULE, 0):
            if node.names[0].name == "*":
                return ["SandboxToolContext"]
            shadow.insert(
                node.names[0].lineno, node.names[0].col_offset, f"SandboxToolContext as {HELPERS}_ctx, "
            )
            return [f"{HELPERS}_ctx"]
    return []


CHECK = CheckSupport(
    rules_in(classes, execute, host),
    Dialect(
        kinds=("basetool",),
        stubs=lambda _: _stubs(),
        annotate=_annotate,
        entry_points={"basetool": "execute"},
    ),
)
