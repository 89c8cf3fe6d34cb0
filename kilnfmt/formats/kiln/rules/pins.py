"""What a server's pin shows: the tools that it lacks, and what it tells a model."""

import json
import shlex
from collections.abc import Iterator
from itertools import count, islice
from typing import Any

from kilnfmt import limits
from kilnfmt.check.context import RuleContext
from kilnfmt.check.rule import Example, project_rule, reader_rule, rule
from kilnfmt.check.rules.prompt_injection import HINT, LABEL, orders_in, strings_in
from kilnfmt.check.settings import Settings
from kilnfmt.core.finding import Finding
from kilnfmt.core.model import PIN, Artifact, Pointer
from kilnfmt.core.places import at_json
from kilnfmt.core.project import Project
from kilnfmt.core.wording import did_you_mean
from kilnfmt.formats.kiln.model.layout import PIN_FILE
from kilnfmt.formats.kiln.model.tool_ids import parse_tool_id
from kilnfmt.formats.kiln.read.children import text_at
from kilnfmt.formats.kiln.read.references import tool_entries
from kilnfmt.formats.kiln.rules.examples import parameters, run_config
from kilnfmt.formats.kiln.rules.project_examples import local_server


def _pinned(**pin: Any) -> Example:
    files = {**local_server(command="help").files}
    files[f"external_tool_servers/3 - Help/{PIN_FILE}"] = json.dumps(pin)
    return Example(files, {PIN_FILE: f"{json.dumps(pin)}\n"})


_SOUND = _pinned(version=1, tools=[{"name": "search", "inputSchema": parameters()}])


@reader_rule
def invalid_pin() -> None:
    """A server's `tools.pin.json` is not what `kilnfmt pin` writes, or a later kilnfmt wrote it.

    The calls to that server's tools then go unchecked. Kiln itself ignores the file.
    """


invalid_pin = invalid_pin._replace(before=_pinned(version=1, tools=["search"]), after=_SOUND)


@project_rule(
    "error",
    (PIN,),
    before=run_config(["mcp::local::3::serach"], _SOUND),
    after=run_config(["mcp::local::3::search"], _SOUND),
)
def unknown_server_tool(project: Project, settings: Settings) -> Iterator[tuple[Artifact, Finding]]:
    """An allowlist or a run config names an MCP tool that the server's pin does not list.

    Kiln fails the call, or every run with that config. If it is the pin that is out of date, `kilnfmt pin`
    renews it. In a fine-tune, which is a record of the past, this is only a warning.
    """
    # Each suggestion goes through all of a server's tools, so only the first findings get one.
    numbers = count()
    for artifact in (*project.artifacts, *project.related):
        for pointer, name, pin in islice(_lacking(project, artifact), limits.REPEATS):
            meant = did_you_mean(name, pin.behaviour) if next(numbers) < limits.REPEATS else None
            command = shlex.join(["kilnfmt", "pin", pin.id or ""])
            hint = meant or f"remove the entry, or if the server has it by now, run `{command}`"
            label = "every run with this config fails" if artifact.kind == "run_config" else "the call fails"
            message = f"the server {pin.name} has no tool `{name}`, according to its pin"
            finding = at_json(artifact, pointer, message, hint, label)
            yield artifact, finding.as_warning(artifact.kind == "finetune")


def _lacking(project: Project, artifact: Artifact) -> Iterator[tuple[Pointer, str, Artifact]]:
    for pointer, entry in tool_entries(artifact.kind, artifact.data):
        if (tool_id := parse_tool_id(entry)) and tool_id.family == "mcp":
            for server in project.with_key(tool_id.key or "")[:1]:
                pin = project.pin_of(server)
                if pin and not pin.problems and tool_id.name not in pin.behaviour:
                    yield pointer, tool_id.name or "", pin


@rule("warning", (PIN,))
def orders_in_description(context: RuleContext) -> Iterator[Finding]:
    """Kiln's part of the shared rule: every text in a pin."""
    data = context.artifact.fields
    for pointer, text, is_key in strings_in(data):
        for order in orders_in(text):
            name = text_at(data["tools"][pointer[1]], "name") if pointer[0] == "tools" and pointer[1:] else ""
            subject = f"`{name[:100]}` of the server" if name else "the server"
            message = f"{subject} {context.artifact.name} {order}"
            yield context.at_json(pointer, message, HINT, LABEL, key=is_key)
