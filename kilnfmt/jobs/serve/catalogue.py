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
    served: list[Served] = []
    withheld: dict[str, str] = {}
    notes: list[str] = []
    earlier_names = grouped((_identity(tool.item), name) for name, tool in earlier.tools.items())
    for item in items:
        notes += map(str, item.status.troubles)
        if not _is_servable(item):
            continue
        names = _names_of(item, earlier_names)
        try:
            waiting = _first_unapproved(item)
            if waiting is None:
                served += [Served(item, offer) for offer in _offers(item)]
                continue
            reason = _why_waiting(item, waiting)
            if names:
                notes.append(f"{item.path} is not served: {reason}")
        except KilnfmtError as error:
            reason = "it cannot run here, and the server's log says why"
            notes.append(f"{item.path} is not served: {error.message}")
        withheld |= dict.fromkeys(names, reason)
    return _with_unique_names(served, withheld, notes)


def _is_servable(item: Item) -> bool:
    """Whether it would be served once approved."""
    host = run_support(item.status.project)
    return item.state != "removed" and not item.archived and item.kind in host.kinds and bool(host.offers)


def _names_of(item: Item, earlier_names: Mapping[str, Sequence[str]]) -> list[str]:
    """All by which a client may call it."""
    names = list(earlier_names.get(_identity(item), ()))
    if item.function_name:
        names.append(item.function_name)
    return [*names, *item.artifact.aliases]


def _with_unique_names(served: list[Served], withheld: dict[str, str], notes: list[str]) -> Catalogue:
    tools = {}
    for name, namesakes in grouped((_safe_name(tool.offer.name), tool) for tool in served).items():
        if len(namesakes) == 1:
            tools[name] = namesakes[0]
            continue
        renamed = {_with_suffix(name, tool): tool for tool in namesakes}
        tools |= renamed
        withheld[name] = f"several tools have that name; they are served as {', '.join(renamed)}"
        for new_name, tool in renamed.items():
            notes.append(f"{tool.item.path} shares its name, and is served as {new_name}")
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
    properties = {name: _as_object(part) for name, part in plain.get("properties", {}).items()}
    return {"type": "object"} | plain | {"properties": properties}


def _as_object(schema: Any) -> dict[str, Any]:
    """The protocol wants an object for each property, where JSON Schema also takes true and false."""
    if isinstance(schema, dict):
        return schema
    return {} if schema else {"not": {}}


def _first_unapproved(item: Item) -> Item | None:
    """Among itself and all that would run with it."""
    if item.needs_approval:
        return item
    for artifact in executed_with(item.status.project, item.artifact):
        needed = item.status.item(artifact)
        if needed.needs_approval:
            return needed
        if needed.held_up_by:
            return needed.held_up_by[0]
    return None


def _why_waiting(item: Item, waiting: Item) -> str:
    if waiting.revoked:
        state = "has had its approval revoked"
    elif waiting.state == "changed":
        state = "has changed since it was approved"
    else:
        state = "has not been approved"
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


def _safe_name(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)[:_NAME_LENGTH]


def _with_suffix(name: str, tool: Served) -> str:
    """The same in every clone, and whatever other tools come and go."""
    identity = json.dumps([tool.item.status.project.root, tool.item.artifact.key, tool.offer.name])
    suffix = f"_{sha256(identity.encode()).hexdigest()[:6]}"
    return name[: _NAME_LENGTH - len(suffix)] + suffix
