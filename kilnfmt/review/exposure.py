"""Leaks that no one flow shows, but only all of a tool's facts together."""

from collections.abc import Container, Iterator
from itertools import product

from kilnfmt.core.graph import grouped
from kilnfmt.languages.sdks import SDKS
from kilnfmt.review import facts
from kilnfmt.review.risk import is_credential, is_named_like_a_key, is_private_variable
from kilnfmt.review.support import CodeUse

_THIS_MACHINE = ("localhost", "127.0.0.1", "[::1]")


def with_exposures(uses: list[CodeUse]) -> list[CodeUse]:
    live = [use for use in uses if use.unreached != facts.DEAD]
    shared = _shared_keys(live)
    judged = []
    for use in uses:
        is_shared = use.flow and use.flow.sink == facts.NETWORK and use.flow.name in shared
        judged.append(
            use._replace(flow=use.flow._replace(is_private=True)) if use.flow and is_shared else use
        )
    return judged + list(_beside_unrelated_hosts(live))


def _shared_keys(uses: list[CodeUse]) -> set[str]:
    """A key is one service's. Of one that is not well known, that shows when it goes to a second domain."""
    domains = grouped(
        (flow.name, tuple(flow.target.split(".")[-2:]))
        for flow in filter(None, (use.flow for use in uses))
        if (flow.origin, flow.sink) == (facts.ENVIRONMENT, facts.NETWORK)
        and " " not in flow.target
        and "." in flow.target
        and flow.target not in _THIS_MACHINE
    )
    return {
        key
        for key in domains
        if len(set(domains[key])) > 1 and is_named_like_a_key(key) and not is_credential(key)
    }


def _beside_unrelated_hosts(uses: list[CodeUse]) -> Iterator[CodeUse]:
    """A well-known credential can reach a host in ways that are not followed. It is enough to have both."""
    variables = {use.detail: use for use in uses if use.kind == facts.VARIABLE and use.words != "sets"}
    held = list(filter(is_credential, variables))
    # Where a flow is seen, it has been judged already.
    judged = {(use.flow.name, use.flow.target) for use in uses if use.flow}
    for host, name in product((use for use in uses if use.kind == facts.HOST), held):
        if (name, host.words) not in judged and not _is_related(host, held, variables):
            unreached = host.unreached or variables[name].unreached
            yield host._replace(kind=facts.EXPOSED, detail=name, unreached=unreached)


def _is_related(host: CodeUse, credentials: list[str], variables: Container[str]) -> bool:
    """Whether it is the user's own choice, or the service of one of the tool's keys."""
    if host.detail in _THIS_MACHINE or host.words.startswith(facts.SET_BY_USER):
        return True
    if any(sdk.host == host.detail and sdk.variable in variables for sdk in SDKS):
        return True
    # The words for a computed host end in its domain or its source, if that is known.
    return not all(is_private_variable(name, host.words.rpartition(" ")[2]) for name in credentials)
