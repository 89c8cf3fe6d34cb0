"""What the model is told of an n8n Code Tool, and whether there is a tool behind it yet."""

import re
from collections.abc import Iterator

from kilnfmt.check.context import RuleContext
from kilnfmt.check.rule import rule
from kilnfmt.core.finding import Finding
from kilnfmt.formats.n8n.check.code import KINDS, tool_of
from kilnfmt.formats.n8n.rules import examples

_DEFAULT_CODE = r"return (query\.toUpperCase\(\);?|_?query\.upper\(\))"
_SAYS_UPPER_CASE = r"(?i)upper[ _-]?case|capitali[sz]|capital letters|in capitals|all caps|shout"


@rule(
    "warning",
    KINDS,
    before=examples.parameters({"description": ""}),
    after=examples.parameters({"description": "Gives the weather in a city."}),
)
def n8n_no_description(context: RuleContext) -> Iterator[Finding]:
    """A Code Tool has no description.

    The model has only the tool's name to tell it when to call the tool, and what to send.
    """
    tool = tool_of(context)
    if tool is None or tool.node.get("disabled") or not isinstance(tool.parameters["description"], str):
        return
    if not context.artifact.description.strip():
        message = f"`{context.artifact.name}` has no description"
        hint = "say what it does and what it takes"
        yield context.at_json(tool.at("description"), message, hint, "the model sees only the name")


@rule(
    "warning",
    KINDS,
    before=examples.code("// Example: convert the query to uppercase\nreturn query.toUpperCase()"),
    after=examples.code("return query.split(' ').length;"),
)
def n8n_default_code(context: RuleContext) -> Iterator[Finding]:
    """A Code Tool still has the code that n8n puts in a new node.

    It only returns its input in upper case, whatever its description promises. An export leaves that code
    out, so a node with no code has it too. A tool that is described as doing just that is left alone.
    """
    tool = tool_of(context)
    if tool is None or tool.node.get("disabled") or not context.artifact.sources:
        return
    lines = (line.strip() for line in context.artifact.sources[0].text.splitlines())
    code = " ".join(line for line in lines if line and not line.startswith(("//", "#")))
    is_meant = re.search(_SAYS_UPPER_CASE, f"{context.artifact.name} {context.artifact.description}")
    if re.fullmatch(_DEFAULT_CODE, code) and not is_meant:
        message = f"`{context.artifact.name}` has only n8n's default code"
        label = "it returns its input in upper case"
        yield context.at_json(tool.at(tool.code_key), message, "write its code, or remove the node", label)
