"""Requests, the clients that remember where they go, and the SDKs of services."""

import re

from kilnfmt.review.flows.heap import ADDRESS, RESPONSE, Heap
from kilnfmt.review.flows.runtime import Effect, LibraryCall, changes, last_name
from kilnfmt.review.flows.targets import SDK
from kilnfmt.review.flows.values import (
    ANYTHING,
    NOTHING,
    Box,
    Closure,
    Hole,
    Text,
    Thing,
    Value,
    either,
    string,
)

_KEY = "<key>"
"""A client has this field if it was given a key, and so does not look for one in the environment."""
_WHERE = (
    "base_url api_base api_url endpoint_url azure_endpoint server_url server host hostname dsn conninfo"
    " 0.baseURL 0.baseUrl 0.prefixUrl 0.host 0.hostname 0.connectionString 0.endpoint"
)
_MAKES = re.compile(
    r"|[A-Z]\w*|from_\w+|(?:create|get)_?(?:[cC]lient|Transport|Pool|Connection|session|engine)|client|resource|driver"
    r"|build|init|configure|setApiKey|sessionmaker|select|insert|update|delete|declarative_base"
)
# On a client or on what it gave back, these send nothing.
_LOCAL = re.compile(
    r"a?close|quit|mount|set_?[tT]imeout|setblocking|setsockopt|add_header|set(?:Request)?Header|on|once|then"
    r"|catch|json|text|read|decode|encode|strip|split|lower|upper|replace|format|join|items|keys|values|to_dict"
    r"|model_dump\w*|map|forEach|slice|trim|toString|raise_for_status|\w*(?:Error|Exception)|cursor"
)
# These take their address first.
_TOLD_WHERE = re.compile(
    r"\w*Client|create_?[cC]lient|from_url|Redis|Elasticsearch|OpenSearch|JIRA|Jira|driver"
)
_OWN_CHOICE = Value([Text((Hole(SDK),))])
_NOT_SENT = ("timeout", "verify", "cert", "proxies", "proxy", "max_retries")
_URL = re.compile(r"[a-z][\w+]*://")


def settings_of(heap: Heap, thing: Thing) -> Box:
    """What has been set on its package as a whole, such as a key."""
    return heap.box(re.split(r"[.(]", thing.name)[0])


def service(call: LibraryCall) -> Value:
    """A call with no rule, into a package that uses the network: it makes a client, or it sends."""
    heap, thing, given, line = call.heap, call.thing, call.given, call.line
    name, sdk = last_name(thing), call.outside.tables.sdk(thing.name)
    default = string(sdk.host) if sdk and sdk.host else NOTHING
    first = given.at(0) if any(_URL.match(text.spelt()) for text in given.at(0).texts) else NOTHING
    if _MAKES.fullmatch(name) and (
        name[:1].isupper() or "(" not in thing.name or name in ("client", "resource")
    ):
        if name in ("configure", "init", "setApiKey"):
            heap.put(settings_of(heap, thing), None, heap.blended(given.all, line))
        if given.at(0).texts or call.pick("api_key token auth_token 0.apiKey 0.auth"):
            heap.put(heap.box(given.site), _KEY, string(""))
        is_told = _TOLD_WHERE.fullmatch(name) and (not default or "Webhook" in name)
        inherited = [
            atom.box.fields.get(ADDRESS, NOTHING)
            for atom in either(*given.all).atoms
            if isinstance(atom, Thing) and atom.box
        ]
        placed = call.pick("0 url uri").without(Box).without(Thing) if is_told else NOTHING
        return _client(call, call.pick(_WHERE) or first or placed or either(*inherited))
    if thing.box and (_LOCAL.fullmatch(name) or ".headers" in thing.name or (not sdk and name == "update")):
        taken = heap.blended([value.without(Closure) for value in given.all], line)
        if changes(thing, given):
            heap.put(thing.box, None, taken)
        elif any(hole.origin for hole in taken.holes):
            return call.outside.made_by(thing, given)
        return Value([thing.called(thing.box)], line)
    base, held = _remembered(call)
    has_key = settings_of(heap, thing).fields or (thing.box and thing.box.fields.keys() & {_KEY, RESPONSE})
    if sdk and sdk.variable and not has_key:
        held.append(call.exits.variable(string("AZURE_" * (".Azure" in thing.name) + sdk.variable), line))
    written = heap.environment.fields.get(f"{sdk.variable.partition('_')[0]}_BASE_URL") if sdk else None
    address = (
        call.pick("base_url api_base")
        or base
        or written
        or default
        or first
        or (_OWN_CHOICE if sdk else ANYTHING)
    )
    # What comes back may be a client in turn, as a repository or a query is.
    box = heap.box((given.site,))
    heap.put(box, ADDRESS, address)
    heap.put(box, RESPONSE, call.exits.request(address, [*held, *_besides(call, address)], line))
    return Value([thing.called(box)], line)


def _requests(call: LibraryCall) -> Value:
    base, held = _remembered(call)
    base, address = either(base, call.pick("0.baseURL 1.baseURL 2.baseURL")), call.subject
    sent = [*held, *_besides(call, address)]
    if proxies := call.pick("proxies proxy 0.proxy 1.proxy 2.proxy"):
        named = (call.heap.field(atom, None) for atom in proxies.atoms if isinstance(atom, Box))
        call.exits.request(either(proxies.without(Box), *named), sent, call.line)
    return call.exits.request(address or string("/"), sent, call.line, base)


def _connects(call: LibraryCall) -> Value:
    heap, address = call.heap, call.subject
    # A socket's address is a pair.
    host = either(address.without(Box), *(heap.field(pair, "0") for pair in address.lists))
    if host:
        response = call.exits.request(host, _besides(call, address), call.line)
        heap.put(heap.box(call.given.site), RESPONSE, response)
        if call.thing.box:
            heap.put(call.thing.box, ADDRESS, heap.text(host, call.line))
    return _client(call, host, address)


def _url(call: LibraryCall) -> Value:
    """The picks are a URL and its base. One that starts with a path keeps the base's host."""
    heap, (url, base) = call.heap, map(call.pick, call.rule.picks.split())
    if base:
        url = heap.text(url, call.line)
        whole = [text for text in url.texts if re.match(r"[a-z][\w+]*://|/?\0|//", text.spelt())]
        url = either(Value(whole, 0, (url,)), heap.joined([base, string("/"), url], call.line))
    return _client(call._replace(given=call.given.only()), url) if call.thing.name.endswith("URL") else url


def _client(call: LibraryCall, address: Value, written: Value = NOTHING) -> Value:
    heap, box = call.heap, call.heap.box(call.given.site)
    base, held = _remembered(call)
    if address or base:
        heap.put(box, ADDRESS, heap.text(address or base, call.line).at(call.line))
    # These are kept as they are, since a mapping of headers may still be filled in.
    heap.put(box, None, either(*held, *_besides(call, written or address)).at(call.line))
    return Value([call.thing.called(box)], call.line)


def _remembered(call: LibraryCall) -> tuple[Value, list[Value]]:
    """Where the client that is called connects to, and all else that it was given."""
    boxes = [settings_of(call.heap, call.thing), *filter(None, [call.thing.box])]
    held = [value for box in boxes for key, value in box.fields.items() if key not in (ADDRESS, RESPONSE)]
    return either(*(box.fields.get(ADDRESS, NOTHING) for box in boxes)), held


def _besides(call: LibraryCall, address: Value) -> list[Value]:
    keywords = {name: value for name, value in call.given.keywords.items() if name not in _NOT_SENT}
    return [value for value in call.given._replace(keywords=keywords).all if value.atoms != address.atoms]


EFFECTS: dict[str, Effect] = {
    "requests": _requests,
    "client": lambda call: _client(call, call.subject),
    "connects": _connects,
    "url": _url,
}
