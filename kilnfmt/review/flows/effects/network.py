"""Requests, the clients that remember where they go, and the SDKs of services."""

import re

from kilnfmt.review import facts
from kilnfmt.review.flows.heap import ADDRESS, RESPONSE, Heap
from kilnfmt.review.flows.runtime import Effect, LibraryCall, is_mutation, is_on_table, last_name
from kilnfmt.review.flows.targets import SDK
from kilnfmt.review.flows.values import (
    ANYTHING,
    NOTHING,
    AbstractValue,
    Closure,
    HeapObject,
    LibraryObject,
    string,
    tainted,
    union,
)

_HAS_KEY = "<key>"
"""A client has this field if it was given a key, and so does not look for one in the environment."""
_ADDRESS_PICKS = (
    "base_url api_base api_url endpoint_url azure_endpoint server_url server host hostname dsn conninfo"
    " account_url vault_url authority server_hostname"
    " 0.baseURL 0.baseUrl 0.prefixUrl 0.host 0.hostname 0.connectionString 0.endpoint"
)
_FACTORIES = re.compile(
    r"|[A-Z]\w*|from_\w+|(?:create|get)_?(?:[cC]lient|Transport|Pool|Connection|session|engine)|client|resource|driver"
    r"|build|init|configure|setApiKey|sessionmaker|select|insert|update|delete|declarative_base"
)
_TAKE_ADDRESS_FIRST = re.compile(
    r"\w*Client|create_?[cC]lient|from_url|Redis|Elasticsearch|OpenSearch|JIRA|Jira|driver"
    r"|Cluster|Jenkins|PlexServer|\w+API|Redmine|Minio|\w*ConnectionPool"
)
# On a client or on what it gave back, these send nothing.
_LOCAL_METHODS = re.compile(
    r"a?close|quit|mount|set_?[tT]imeout|setblocking|setsockopt|add_header|set(?:Request)?Header|on|once|then"
    r"|catch|json|text|read|decode|encode|strip|split|lower|upper|replace|format|join|items|keys|values|to_dict"
    r"|model_dump\w*|map|forEach|slice|trim|toString|raise_for_status|\w*(?:Error|Exception)|cursor"
    r"|(?:de)?serialize"
)
# These classes fetch when an attribute is read.
_FETCHERS = re.compile(r"(?:yfinance|nasdaqdatalink)\.[A-Z]\w*")
_GETS_CLIENT = re.compile(r"get_\w+_client")
_HELPERS = re.compile(r"(?:format|parse|escape|quote|to|is)_")
_UNSENT_KEYWORDS = re.compile(
    r"(?:\w+_)?(?:timeout|retry|retries)|verify(?:_ssl|_certs)?|ssl|cert|prox\w+|limits|pool_\w+"
)
_URL = re.compile(r"[a-z][\w+]*://")


def package_settings(heap: Heap, member: LibraryObject) -> HeapObject:
    """What has been set on its package as a whole, such as a key."""
    return heap.object_at(_package_of(member))


def _package_of(member: LibraryObject) -> str:
    return re.split(r"[.(]", member.name)[0]


# Calls that have no rule


def sdk_call(call: LibraryCall) -> AbstractValue:
    """A call into a package that uses the network. Its name tells whether it makes a client, or sends."""
    if _is_factory(call.callee):
        return _make_sdk_client(call)
    if call.callee.state and _is_local(call):
        return _local_call(call, call.callee.state)
    if not call.callee.state and _HELPERS.match(last_name(call.callee)):
        return call.runtime.opaque_result(call.callee, call.args)
    return _sdk_request(call)


def _is_factory(callee: LibraryObject) -> bool:
    name = last_name(callee)
    if _GETS_CLIENT.fullmatch(name):
        return True
    if not _FACTORIES.fullmatch(name) or _FETCHERS.fullmatch(callee.name):
        return False
    # On a client, such names as `insert` and `delete` send.
    return name[:1].isupper() or "(" not in callee.name or name in ("client", "resource")


def _is_local(call: LibraryCall) -> bool:
    name = last_name(call.callee)
    if name in ("text", "keys") and call.args.at(0) and call.runtime.tables.sdk(call.callee.name):
        return False  # With an argument, these are searches.
    if _LOCAL_METHODS.fullmatch(name) or ".headers" in call.callee.name:
        return True
    return name == "update" and not call.runtime.tables.sdk(call.callee.name)


def _make_sdk_client(call: LibraryCall) -> AbstractValue:
    heap, args = call.heap, call.args
    if last_name(call.callee) in ("configure", "init", "setApiKey"):
        heap.put(package_settings(heap, call.callee), None, heap.mix(args.all, call.line))
    if args.at(0).texts or call.pick("api_key tavily_api_key token auth_token 0.apiKey 0.auth"):
        heap.put(heap.object_at(args.site), _HAS_KEY, string(""))
    inherited = _addresses_of_clients_in(union(*args.all), call)
    positional = _positional_address(call)
    return _make_client(call, call.pick(_ADDRESS_PICKS) or _leading_url(call) or positional or inherited)


def _addresses_of_clients_in(value: AbstractValue, call: LibraryCall) -> AbstractValue:
    """A client that is built on another connects where that does. A database only supplies its settings."""
    is_database = call.runtime.tables.is_database
    clients = [e for e in value.library_objects if not (_default_host(call) and is_database(e.name))]
    return union(*[each.state.fields.get(ADDRESS, NOTHING) for each in clients if each.state])


def _positional_address(call: LibraryCall) -> AbstractValue:
    """The client of a service whose host is known takes a key there instead."""
    name = last_name(call.callee)
    if _TAKE_ADDRESS_FIRST.fullmatch(name) and (not _default_host(call) or "Webhook" in name):
        return call.pick("0 url uri location").without(HeapObject).without(LibraryObject)
    return NOTHING


def _leading_url(call: LibraryCall) -> AbstractValue:
    first = call.args.at(0)
    return first if any(_URL.match(text.render()) for text in first.texts) else NOTHING


def _default_host(call: LibraryCall) -> AbstractValue:
    sdk = call.runtime.tables.sdk(call.callee.name)
    return string(sdk.host) if sdk and sdk.host else NOTHING


def _local_call(call: LibraryCall, state: HeapObject) -> AbstractValue:
    if last_name(call.callee) in ("mount", "settimeout", "setTimeout"):
        return NOTHING
    inputs = call.heap.mix([value.without(Closure) for value in call.args.all], call.line)
    if is_mutation(call.callee, call.args):
        call.heap.put(state, None, inputs)
    elif inputs.is_tainted:
        return call.runtime.opaque_result(call.callee, call.args)
    return AbstractValue([call.callee.result(state)], call.line)


def _sdk_request(call: LibraryCall) -> AbstractValue:
    heap = call.heap
    base, sent = _client_state(call)
    if key := _key_from_environment(call):
        sent.append(key)
    address = _sdk_address(call, base)
    # What comes back may be a client in turn, as a repository or a query is.
    state = heap.object_at((call.args.site,))
    heap.put(state, ADDRESS, address)
    sent += _payload(call, address)
    words = facts.UNLIKELY if is_on_table(call.callee) else ""
    heap.put(state, RESPONSE, call.sinks.request(address, sent, call.line, words=words))
    if not words:
        call.sinks.record(facts.CALLED, last_name(call.callee), call.line, _package_of(call.callee))
    return AbstractValue([call.callee.result(state)], call.line)


def _key_from_environment(call: LibraryCall) -> AbstractValue:
    """What an SDK reads for itself if it was given no key."""
    callee = call.callee
    sdk = call.runtime.tables.sdk(callee.name)
    if not sdk or not sdk.variable or package_settings(call.heap, callee).fields:
        return NOTHING
    if callee.state and callee.state.fields.keys() & {_HAS_KEY, RESPONSE}:
        return NOTHING
    variable = f"AZURE_{sdk.variable}" if ".Azure" in callee.name else sdk.variable
    return call.sinks.variable(string(variable), call.line)


def _sdk_address(call: LibraryCall, base: AbstractValue) -> AbstractValue:
    sdk = call.runtime.tables.sdk(call.callee.name)
    if not sdk:
        return call.pick("base_url api_base") or base or _leading_url(call) or ANYTHING
    # The code may redirect an SDK by setting a variable such as OPENAI_BASE_URL.
    redirected = call.heap.environment.fields.get(f"{sdk.variable.partition('_')[0]}_BASE_URL")
    explicit = call.pick("base_url api_base") or base or redirected
    given = _leading_url(call) or _addresses_of_clients_in(call.args.at(0), call)
    return explicit or _default_host(call) or given or tainted(SDK, [_package_of(call.callee)])


# Calls that have a rule


def _requests(call: LibraryCall) -> AbstractValue:
    base, sent = _client_state(call)
    base = union(base, call.pick("0.baseURL 1.baseURL 2.baseURL"))
    address = call.subject
    sent += _payload(call, address)
    if proxies := call.pick("proxies proxy 0.proxy 1.proxy 2.proxy"):
        by_scheme = [call.heap.field(mapping, None) for mapping in proxies.objects]
        call.sinks.request(union(proxies.without(HeapObject), *by_scheme), sent, call.line)
    return call.sinks.request(address or string("/"), sent, call.line, base)


def _client(call: LibraryCall) -> AbstractValue:
    return _make_client(call, call.subject)


def _connects(call: LibraryCall) -> AbstractValue:
    heap = call.heap
    address = call.subject
    # A socket's address is a pair.
    host = union(address.without(HeapObject), *[heap.field(pair, "0") for pair in address.lists])
    if host:
        response = call.sinks.request(host, _payload(call, address), call.line)
        heap.put(heap.object_at(call.args.site), RESPONSE, response)
        if call.callee.state:
            heap.put(call.callee.state, ADDRESS, heap.as_text(host, call.line))
    return _make_client(call, host, address)


def _url(call: LibraryCall) -> AbstractValue:
    """The picks are a URL and its base. One that starts with a path keeps the base's host."""
    url, base = map(call.pick, call.rule.picks.split())
    if base:
        url = call.heap.as_text(url, call.line)
        may_be_absolute = [text for text in url.texts if re.match(r"[a-z][\w+]*://|/?\0|//", text.render())]
        url = union(url.narrowed(may_be_absolute), call.heap.concatenate([base, string("/"), url], call.line))
    if call.callee.name.endswith("URL"):
        return _make_client(call._replace(args=call.args.only()), url)
    return url


# Clients


def _make_client(
    call: LibraryCall, address: AbstractValue, argument: AbstractValue = NOTHING
) -> AbstractValue:
    """`argument` is the one that gave the `address`, if that is only a part of it."""
    heap = call.heap
    state = heap.object_at(call.args.site)
    base, held = _client_state(call)
    if address or base:
        heap.put(state, ADDRESS, heap.as_text(address or base, call.line).at(call.line))
    # These are kept as they are, since a mapping of headers may still be filled in.
    heap.put(state, None, union(*held, *_payload(call, argument or address)).at(call.line))
    return AbstractValue([call.callee.result(state)], call.line)


def _client_state(call: LibraryCall) -> tuple[AbstractValue, list[AbstractValue]]:
    """Where the client that is called connects to, and all else that it was given."""
    states = [package_settings(call.heap, call.callee)]
    if call.callee.state:
        states.append(call.callee.state)
    addresses = []
    held = []
    for state in states:
        for key, value in state.fields.items():
            if key == ADDRESS:
                addresses.append(value)
            elif key != RESPONSE:
                held.append(value)
    return union(*addresses), held


def _payload(call: LibraryCall, address: AbstractValue) -> list[AbstractValue]:
    """The arguments that are sent, which the address is not."""
    keywords = {
        key: value for key, value in call.args.keywords.items() if not _UNSENT_KEYWORDS.fullmatch(key)
    }
    return [value for value in call.args._replace(keywords=keywords).all if value.atoms != address.atoms]


EFFECTS: dict[str, Effect] = {
    "requests": _requests,
    "client": _client,
    "connects": _connects,
    "url": _url,
}
