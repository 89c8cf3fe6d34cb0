"""Which tools are served, under which names, and what a client is told of those that are not.

A client hands all that it hears to a model, so it hears no text from a project that was not approved.
"""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from hashlib import sha256
from typing import Any, NamedTuple

from kilnfmt.core.graph import grouped
from kilnfmt.errors import KilnfmtError
from kilnfmt.run.calling import executed_with
from kilnfmt.run.support import Offer, run_support
from kilnfmt.trust.status import Item

# What every provider of models accepts.
_NAME_LENGTH = 64


class Served(NamedTuple):
    item: Item
    offer: Offer


class Catalogue(NamedTuple):
    tools: Mapping[str, Served] = {}
    withheld: Mapping[str, str] = {}
    """For a name that is not served, the reason to give a client."""
    notes: Sequence[str] = ()
    """The same in full, for the log."""

    def listing(self) -> list[dict[str, Any]]:
        return [
            {"name": name, "description": offer.description, "inputSchema": offer.schema}
            for name, (_, offer) in self.tools.items()
        ]


def catalogue_of(items: Iterable[Item], earlier: Catalogue) -> Catalogue:
    """A client may still use the names in `earlier`, and is then told what has become of those tools."""
    served, withheld, notes = list[Served](), dict[str, str](), list[str]()
    known_as = grouped((_identity(tool.item), name) for name, tool in earlier.tools.items())
    for item in items:
        notes += map(str, item.status.troubles)
        host = run_support(item.status.project)
        if item.state == "removed" or item.archived or item.kind not in host.kinds or not host.offers:
            continue
        names = [
            *known_as.get(_identity(item), ()),
            *filter(None, [item.function_name]),
            *item.artifact.aliases,
        ]
        try:
            if waiting := _in_the_way(item):
                reason = _why_waiting(item, waiting)
                notes += [f"{item.path} is not served: {reason}"] * bool(names)
            else:
                served += [Served(item, offer) for offer in _offers(item)]
                continue
        except KilnfmtError as error:
            reason = "it cannot run here, and the server's log says why"
            notes.append(f"{item.path} is not served: {error.message}")
        withheld |= dict.fromkeys(names, reason)
    tools = {}
    for name, namesakes in grouped((_plain(tool.offer.name), tool) for tool in served).items():
        if len(namesakes) == 1:
            tools[name] = namesakes[0]
        else:
            tools |= (apart := {_told_apart(name, tool): tool for tool in namesakes})
            withheld[name] = f"several tools have that name; they are served as {', '.join(apart)}"
            notes += [f"{tool.item.path} shares its name, and is served as {n}" for n, tool in apart.items()]
    return Catalogue(dict(sorted(tools.items())), withheld, list(dict.fromkeys(notes)))


def _offers(item: Item) -> Sequence[Offer]:
    project = item.status.project
    offers = host.offers(project, item.artifact) if (host := run_support(project)).offers else ()
    return [offer._replace(schema=_for_mcp(offer.schema)) for offer in offers]


def _for_mcp(schema: Any) -> dict[str, Any]:
    """One schema that a client refuses would cost it the whole list. Kiln's insists on `properties`."""
    if not isinstance(schema, dict) or schema.get("type", "object") != "object":
        raise KilnfmtError("MCP needs a schema whose type is `object`")
    try:
        plain: dict[str, Any] = json.loads(json.dumps(schema), parse_constant=lambda _: None)
    except TypeError as error:
        raise KilnfmtError(f"its schema is not JSON: {error}") from None
    # The protocol wants an object for each property, where JSON Schema also takes true and false.
    properties = {
        name: part if isinstance(part, dict) else {} if part else {"not": {}}
        for name, part in plain.get("properties", {}).items()
    }
    return {"type": "object"} | plain | {"properties": properties}


def _in_the_way(item: Item) -> Item | None:
    if item.needs_approval:
        return item
    needed = map(item.status.item, executed_with(item.status.project, item.artifact))
    return next((w for each in needed for w in [each] * each.needs_approval + each.held_up_by), None)


def _why_waiting(item: Item, waiting: Item) -> str:
    state = "has changed since it was approved" if waiting.state == "changed" else "has not been approved"
    state = "has had its approval revoked" if waiting.revoked else state
    if waiting is item:
        return f"it {state}"
    if waiting.record is None:
        return f"it can reach something that {state}"
    # Only names that it had when it was approved.
    approved = waiting.approved_version
    is_called_so = approved and waiting.function_name and waiting.function_name in approved.behaviour.values()
    called = f" (`{waiting.function_name}`)" if is_called_so else ""
    return f"it can reach {waiting.record.name}{called}, which {state}"


def _identity(item: Item) -> str:
    return json.dumps([item.status.project.location, item.artifact.key])


def _plain(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)[:_NAME_LENGTH]


def _told_apart(name: str, tool: Served) -> str:
    """The same in every clone, and whatever other tools come and go."""
    identity = json.dumps([tool.item.status.project.root, tool.item.artifact.key, tool.offer.name])
    suffix = f"_{sha256(identity.encode()).hexdigest()[:6]}"
    return name[: _NAME_LENGTH - len(suffix)] + suffix
