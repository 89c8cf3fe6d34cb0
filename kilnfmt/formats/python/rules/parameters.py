"""What the model is offered, against what the code makes of it."""

from collections.abc import Iterator

from kilnfmt.check.context import RuleContext
from kilnfmt.check.rule import rule
from kilnfmt.core.finding import Finding
from kilnfmt.formats.python.arguments import arguments_of
from kilnfmt.formats.python.frameworks import KIND
from kilnfmt.formats.python.rules.context import at, tool_in
from kilnfmt.languages.python.linking import Definition
from kilnfmt.languages.python.unused import unused_parameters


@rule("warning", (KIND,))
def unused_parameter(context: RuleContext) -> Iterator[Finding]:
    """The part of Kiln's rule for Python tools."""
    tool = tool_in(context.artifact)
    if tool is None:
        return
    program, code, function = tool.program, tool.code, tool.function
    wrappers = [each for each in function.decorator_list if each is not tool.site.node]
    offered = arguments_of(program, code, function, tool.framework)
    for node in unused_parameters(program, code, function, wrappers):
        if node.arg in offered and not node.arg.startswith("_"):
            message = f"`{tool.name}` offers `{node.arg}`, but the code never reads it"
            hint = "use it, or remove it"
            yield at(
                context.artifact, Definition(code, node), message, hint, "what the model sends is ignored"
            )
