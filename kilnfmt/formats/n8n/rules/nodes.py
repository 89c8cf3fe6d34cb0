"""An n8n Code Tool's name, its parameters and its place in the workflow."""

import re
from collections.abc import Iterator

from kilnfmt.check.context import RuleContext
from kilnfmt.check.rule import rule
from kilnfmt.core.finding import Finding
from kilnfmt.core.model import Pointer
from kilnfmt.core.wording import did_you_mean
from kilnfmt.formats.n8n.check.code import KINDS, tool_of
from kilnfmt.formats.n8n.node import DEFAULTS, CodeTool
from kilnfmt.formats.n8n.rules import examples
from kilnfmt.formats.n8n.workflows import NAME_LENGTH, Node, is_named_by_parameter, version_of

_CHOICES = {"language": ("javaScript", "python"), "schemaType": ("fromJson", "manual")}


@rule(
    "error",
    KINDS,
    before=examples.parameters({"name": "look up"}, version=1.1),
    after=examples.parameters({"name": "look_up"}, version=1.1),
)
def n8n_invalid_name(context: RuleContext) -> Iterator[Finding]:
    """A Code Tool has no name, or one that n8n or a model provider refuses.

    Up to `typeVersion` 1.1 the name is a parameter, and may hold only letters, digits and underscores. From
    1.2 n8n makes it from the node's name, with `_` for every run of other characters. Providers take at most
    64 characters. Gemini also refuses a name that starts with a digit or a hyphen, which is a warning.
    """
    if (tool := tool_of(context)) is None:
        return
    name = context.artifact.function_name or ""
    if is_named_by_parameter(tool.node):
        yield from _name_parameter_faults(context, tool, name)
    else:
        yield from _node_name_faults(context, tool, name)


def _node_name_faults(context: RuleContext, tool: CodeTool, name: str) -> Iterator[Finding]:
    place = (*tool.pointer, "name")
    hint = "rename the node, using Latin letters"
    if not name:
        yield context.at_json(place, "the node has no name", hint)
    elif not re.search("[a-zA-Z0-9]", name):
        yield context.at_json(place, f"the model would know this tool only as `{name}`", hint).as_warning()
    elif not re.match("[a-zA-Z_]", name):
        yield _refused_by_gemini(context, place, name)


def _name_parameter_faults(context: RuleContext, tool: CodeTool, name: str) -> Iterator[Finding]:
    place = tool.at("name")
    # Version 1 does not validate the name, so only what providers refuse counts there.
    valid = r"[a-zA-Z_]\w*" if version_of(tool.node) > 1 else r"[\w-]+"
    if not name:
        if not tool.is_computed("name"):
            finding = context.at_json(place, "the tool has no name", "set the node's Name parameter")
            yield finding.as_warning(not tool.is_live)
    elif len(name) > NAME_LENGTH:
        yield context.at_json(place, f"the tool's name is longer than {NAME_LENGTH} characters", "shorten it")
    elif not re.fullmatch(valid, name, re.ASCII):
        hint = "use letters, digits and underscores, and start with a letter"
        yield context.at_json(place, f"`{name}` is not a valid name for a tool", hint)
    elif not re.match("[a-zA-Z_]", name):
        yield _refused_by_gemini(context, place, name)


def _refused_by_gemini(context: RuleContext, place: Pointer, name: str) -> Finding:
    message = f"Gemini refuses the tool name `{name}`, as it starts with `{name[0]}`"
    return context.at_json(place, message, "start it with a letter", "every request fails there").as_warning()


@rule(
    "error",
    KINDS,
    before=examples.parameters({"name": "lookup"}, {"name": "lookup"}, version=1.1),
    after=examples.parameters({"name": "find_city"}, {"name": "find_country"}, version=1.1),
)
def n8n_duplicate_name(context: RuleContext) -> Iterator[Finding]:
    """Two tools of one agent have the same name, or two nodes of one workflow do.

    An agent refuses to start with two tools of one name. Connections go by a node's name, so n8n keeps only
    one of two nodes that share it. Different agents may each have a tool of the same name.
    """
    if (tool := tool_of(context)) is None:
        return
    name = context.artifact.function_name
    place: Pointer = (*tool.pointer, "name")
    if len(tool.workflow.named(tool.node.get("name"))) > 1:
        message = f"another node is also named `{tool.node['name']}`"
        yield context.at_json(place, message, "rename one of them")
    elif name and tool.is_live and (namesake := _namesake(tool, name)):
        agent, other = namesake
        message = f"`{agent['name']}` has another tool called `{name}`, the node `{other['name']}`"
        if is_named_by_parameter(tool.node):
            place = tool.at("name")
        yield context.at_json(place, message, "rename one of them", "the agent refuses to start")


def _namesake(tool: CodeTool, name: str) -> tuple[Node, Node] | None:
    """One of the tool's agents, and another tool which that agent knows by the same name."""
    for agent in tool.workflow.agents(tool.node):
        for other in tool.workflow.tools_called(name, agent):
            if other is not tool.node:
                return agent, other
    return None


@rule(
    "warning",
    KINDS,
    before=examples.connections(connected=False),
    after=examples.connections(connected=True),
)
def n8n_not_connected(context: RuleContext) -> Iterator[Finding]:
    """A Code Tool is not connected to an agent or an MCP server trigger.

    Nothing can call it. A node that is disabled is taken to be left out on purpose.
    """
    tool = tool_of(context)
    if tool is None or tool.is_live or tool.node.get("disabled"):
        return
    message = f"`{context.artifact.name}` is not connected to an agent"
    if targets := tool.workflow.targets(tool.node):
        target = targets[0]
        cause = "takes no tools" if tool.workflow.named(target) else "is not in the workflow"
        message += f": it leads to `{target}`, which {cause}"
    hint = "connect it to an agent's Tool input, or remove it"
    yield context.at_json((*tool.pointer, "name"), message, hint, "nothing can call this tool")


@rule(
    "error",
    KINDS,
    before=examples.parameters({"language": "javascript"}),
    after=examples.parameters({"language": "javaScript"}),
)
def n8n_invalid_parameter(context: RuleContext) -> Iterator[Finding]:
    """A parameter of a Code Tool has a value that n8n does not know, or is one that n8n ignores.

    n8n takes every `language` but `javaScript` for Python. Where the code is under a key that it does not
    read, it runs its default code, which puts the input in upper case.
    """
    if (tool := tool_of(context)) is None:
        return
    for key in tool.written:
        yield from _parameter_faults(context, tool, key)
    unread = "jsCode" if tool.is_python else "pythonCode"
    language = tool.parameters["language"]
    if unread in tool.written and tool.code_key not in tool.written and language in _CHOICES["language"]:
        message = f"n8n ignores `{unread}` and runs its default code, as `language` is `{language}`"
        hint = "set `language` to match the code"
        yield context.at_json(tool.at(unread), message, hint, key=True).as_warning()


def _parameter_faults(context: RuleContext, tool: CodeTool, key: str) -> Iterator[Finding]:
    value = tool.written[key]
    if key in _CHOICES and value not in _CHOICES[key]:
        hint = f"write {' or '.join(f'`{choice}`' for choice in _CHOICES[key])}"
        yield context.at_json(tool.at(key), f"n8n does not know this `{key}`", hint)
    elif key in ("description", "specifyInputSchema") and type(value) is not type(DEFAULTS[key]):
        wanted = "a string" if key == "description" else "true or false"
        yield context.at_json(tool.at(key), f"`{key}` must be {wanted}", "correct the value")
    elif key not in DEFAULTS and (nearest := did_you_mean(key.lower(), DEFAULTS, 0.7)):
        yield context.at_json(tool.at(key), f"n8n ignores `{key}`", nearest, key=True).as_warning()
