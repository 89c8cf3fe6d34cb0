"""What the model is offered, against what the code makes of it."""

from collections.abc import Iterator

from kilnfmt.check.context import RuleContext
from kilnfmt.check.rule import rule
from kilnfmt.core.finding import Finding
from kilnfmt.core.wording import first_few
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
    if unused := [
        each for each in unused_parameters(program, code, function, wrappers) if each.arg in offered
    ]:
        names = first_few([f"`{each.arg}`" for each in unused])
        message = f"`{tool.name}` offers {names}, which the code never reads"
        label = "what the model sends is ignored"
        yield at(context.artifact, Definition(code, unused[0]), message, "use it, or remove it", label)
