"""A BaseTool gets a typed `base` module, and the types that its schema promises for `params[...]`."""

from __future__ import annotations

import ast
import re
from functools import cache
from importlib.resources import files

from kilnfmt.check.checkers.schema_types import note_unchecked_arguments, type_values
from kilnfmt.check.context import Dialect, RuleContext
from kilnfmt.check.rule import CheckSupport, rules_in
from kilnfmt.check.shadow import HELPERS, ShadowFile
from kilnfmt.formats.basetool.check.code import host_parameters, inputs, is_params, tool_class
from kilnfmt.formats.basetool.classes import HOST_MODULE
from kilnfmt.formats.basetool.rules import classes, execute, host
from kilnfmt.languages.python.control_flow import first_reached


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
    parameters = host_parameters(found.execute)
    annotations = [f"{HELPERS}.Dict[{HELPERS}.Str, {HELPERS}.Any]", *_context_type(shadow)]
    for parameter, annotation in zip(parameters, annotations, strict=False):
        if parameter.annotation is None:
            shadow.insert(parameter.lineno, parameter.end_col_offset or 0, f": {annotation}")
    for name in ("project", "assistant", "user"):
        if uses := shadow.code.attributes(name):
            shadow.unchecked.add(first_reached(shadow.code, uses))
    for value in shadow.code.returned(found.execute):
        shadow.reveal(value)
    note_unchecked_arguments(shadow, context.values)
    type_values(shadow, context.values)
    if parameters:
        _loosen_unknown_lookups(context, shadow, parameters[0])


def _loosen_unknown_lookups(context: RuleContext, shadow: ShadowFile, params: ast.arg) -> None:
    """mypy would warn of a None from each `params.get(key)`, even where the key may well be required."""
    code = shadow.code
    for use in code.uses(params.arg):
        if code.visible_bindings(use) == [params] and (keyed := code.keyed(use)):
            lookup, _ = keyed
            if context.values.of(lookup) is None:
                shadow.cast(lookup, f"{HELPERS}.Any")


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
        inputs=inputs,
        has_key_rules=is_params,
        annotate=_annotate,
        entry_points={"basetool": "execute"},
    ),
)
