"""What goes where, in one sentence."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from kilnfmt.core.graph import grouped
from kilnfmt.languages.library import DYNAMIC_CODE, ENVIRONMENT, FILESYSTEM, NETWORK, PROCESS, UNKNOWN_PACKAGE
from kilnfmt.review import facts
from kilnfmt.review.capabilities import Capability, in_order
from kilnfmt.review.facts import CHOSEN_BY, COMPUTED, variable_in_words

NAMES_IN_A_SENTENCE = 5
_CLAUSES, _CALLEES = 4, 3
_LOOKS = "looks at"
# For a capability of which no fact says more: the kind of fact that would, and the words to use instead.
_UNNAMED = {
    DYNAMIC_CODE: ("", "runs code that this review cannot see"),
    PROCESS: (facts.PROGRAM, "controls processes"),
    NETWORK: (facts.HOST, "uses the network"),
    FILESYSTEM: (facts.PATH, "uses files"),
    ENVIRONMENT: (facts.VARIABLE, "uses the environment"),
}


def sentence(capabilities: Iterable[Capability]) -> str:
    """It continues "it", as in "sends WEATHER_KEY and `city` to api.example.com". The gravest comes first."""
    groups = grouped((capability.via[:1], capability) for capability in capabilities)
    parts = list(_clauses(groups.pop((), [])))
    reached = [(name, clauses) for (name,), own in groups.items() if (clauses := list(_clauses(own)))]
    parts += [f"{_listed(clauses, _CLAUSES)} (through {name})" for name, clauses in reached[:_CALLEES]]
    parts += [f"does more through {len(reached) - _CALLEES:,} more"] * (len(reached) > _CALLEES)
    return "; ".join(parts)


def _clauses(found: Sequence[Capability]) -> Iterator[str]:
    by_kind = grouped((capability.kind, capability) for capability in found)
    flows = [c.flow for kind in (facts.FLOW, facts.SENT) for c in by_kind.get(kind, ()) if c.flow]
    flows.sort(key=lambda flow: not flow.is_grave)
    for where, what in grouped((flow.where, flow.what) for flow in flows if not flow.target).items():
        yield f"lets {_listed(what)} reach {where}"
    sent = grouped((flow.target, flow.what) for flow in flows if flow.sink == facts.NETWORK)
    # Hosts that get the same are named together.
    alike = grouped((_listed(what), host) for host, what in sent.items())
    yield from (f"sends {what} to {_listed(hosts)}" for what, hosts in list(alike.items())[:_CLAUSES])
    named = {host for hosts in list(alike.values())[:_CLAUSES] for host in hosts}
    named |= {CHOSEN_BY[flow.origin] for flow in flows if flow.sink == facts.HOST}
    hosts = [host.words or host.detail for host in by_kind.get(facts.HOST, ())]
    if others := [host for host in hosts if host not in named]:
        yield f"connects to {_listed(others)}"
    if programs := by_kind.get(facts.PROGRAM):
        yield f"runs {_listed([_named(program.words or program.detail, 'program') for program in programs])}"
    paths = grouped((path.words, _named(path.detail, "path")) for path in by_kind.get(facts.PATH, ()))
    used = {path for verb, named in paths.items() if verb != _LOOKS for path in named}
    paths[_LOOKS] = [path for path in paths.pop(_LOOKS, ()) if path not in used]
    yield from (f"{verb} {_listed(named)}" for verb, named in paths.items() if named)
    secrets = [flow for flow in flows if flow.origin in (facts.ENVIRONMENT, facts.FILE) and flow.target]
    handed = [f for f in flows if f.sink == facts.PACKAGE or (f.sink == facts.TOOL and f in secrets)]
    for target, what in list(grouped((flow.target, flow.what) for flow in handed).items())[:_CLAUSES]:
        yield f"hands {_listed(what)} to {target}"
    told = {flow.name for flow in secrets} | {c.words.rpartition(" ")[2] for c in by_kind.get(facts.HOST, ())}
    variables = (
        (c.words, variable_in_words(c.detail))
        for c in by_kind.get(facts.VARIABLE, ())
        if c.detail not in told
    )
    yield from (f"{verb} {_listed(names)}" for verb, names in grouped(variables).items())
    for kind in in_order(by_kind):
        fact, words = _UNNAMED.get(kind, ("", f"uses {kind.replace('-', ' ')}"))
        if kind == UNKNOWN_PACKAGE:
            packages = list(dict.fromkeys(c.words for c in by_kind[kind]))
            yield f"uses the unknown package{'s' * (len(packages) > 1)} {_listed(packages)}"
        elif fact not in by_kind and not (kind == DYNAMIC_CODE and any(f.sink == facts.EVAL for f in flows)):
            yield from dict.fromkeys(c.words for c in by_kind[kind] if c.words)
            if details := [c.detail for c in by_kind[kind] if not (c.words or _is_said(c, by_kind))]:
                yield f"{words} ({details[0]})"


def _named(name: str, noun: str) -> str:
    return f"a {COMPUTED} {noun}" if name == COMPUTED else name


def _is_said(capability: Capability, kinds: Collection[str]) -> bool:
    """A path that starts with `~` says that the home folder is looked up."""
    return "expanduser" in capability.detail and facts.PATH in kinds


def _listed(names: Sequence[str], most: int = NAMES_IN_A_SENTENCE) -> str:
    names = list(dict.fromkeys(names))
    *first, last = [*names[:most], f"{len(names) - most:,} more"] if len(names) > most + 1 else names or [""]
    return f"{', '.join(first)} and {last}" if first else last
