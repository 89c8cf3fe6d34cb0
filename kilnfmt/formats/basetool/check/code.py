"""A BaseTool's class as a rule sees it, and where its values enter: by the `params` of `execute`."""

import ast

from kilnfmt.check.context import RuleContext
from kilnfmt.core.shapes import Shape, known_arguments
from kilnfmt.formats.basetool.classes import ToolClass, tool_classes
from kilnfmt.languages.python.signatures import Function
from kilnfmt.languages.python.values.tracing import Inputs, Value


def tool_class(context: RuleContext) -> ToolClass | None:
    """The first tool class, with the nodes of `context.code`."""
    return context.derived(_first_class)


def host_parameters(execute: Function) -> list[ast.arg]:
    """Those that `params` and `ctx` arrive in, as far as it declares them."""
    positional = [*execute.args.posonlyargs, *execute.args.args]
    if any(isinstance(node, ast.Name) and node.id == "staticmethod" for node in execute.decorator_list):
        return positional[:2]
    return positional[1:3]


def inputs(context: RuleContext) -> Inputs:
    found = tool_class(context)
    if found is None or found.execute is None:
        return Inputs()
    parameters = host_parameters(found.execute)
    shape = _params_shape(context.artifact.schema)
    values: dict[ast.AST, Value] = {parameters[0]: Value((shape,), "schema")} if parameters and shape else {}
    return Inputs(values, found.lineage, found.members)


def is_params(context: RuleContext, value: Value) -> bool:
    """Whether it is `params` itself, under whatever name."""
    whole = {id(shape) for given in context.values.inputs.values.values() for shape in given.shapes}
    return value.origin == "schema" and whole.issuperset(map(id, value.present))


def _params_shape(schema: object) -> Shape | None:
    if not isinstance(schema, dict):
        return None
    # A schema that lists no properties tells the model to send none.
    return known_arguments({"type": "object", "properties": {}} | schema)


def _first_class(context: RuleContext) -> ToolClass | None:
    classes = tool_classes(context.code.module)
    return classes[0] if classes else None
