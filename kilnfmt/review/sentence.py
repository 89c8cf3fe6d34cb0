"""Describe in one short sentence what a call of a tool can do, the gravest fact first."""

import re
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from kilnfmt.core.graph import grouped
from kilnfmt.languages.library import DYNAMIC_CODE, ENVIRONMENT, FILESYSTEM, NETWORK, PROCESS, UNKNOWN_PACKAGE
from kilnfmt.review import facts
from kilnfmt.review.capabilities import Capability, in_order
from kilnfmt.review.facts import CHOSEN_BY, COMPUTED, Flow, variable_in_words
from kilnfmt.review.risk import harmed_file, risk_of

SENTENCE_CHARACTERS = 200
_NAME_CHARACTERS = 70
_MOST_CLAUSES = 10
_MINOR_VERBS = ("creates", "looks at")
_PICKED = "variables picked from the environment"
_SETTINGS = "settings from the environment"
_MOST_CALLS = 3
_MOST_VARIABLES = 3
_SETTING = re.compile(
    r"(?:^|_)(?:HOST|PORT|UR[LI]|ENDPOINT|SCHEME|TYPE|MODE|DIR|PATH|FILE|MAX|MIN|ENABLED|SSL|TLS|VERIFY|PROXY"
    r"|LEVEL|TIMEOUT|INTERVAL|TTL|SIZE|SECONDS|MS|OPTIONS|BASE|SERVER|ADDRESS|HOSTNAME)$",
    re.I,
)
_SECRET = re.compile(r"(?:KEY|TOKEN|SECRET|PASS\w*|PWD|CREDENTIAL|AUTH|COOKIE|_PAT)S?(?:_[^_]+)?$", re.I)
_OF_RESULT = re.compile(r"(?<=\w)\(\)[(.].*")
_CHOSEN_BY_USER = re.compile(
    r"(?:the host in|the host from|a host computed from) (?:[A-Z_a-z][\w.]*|-[\w-]+)"
)
_CHANGING = re.compile(r"(?:\b|_)(?:create|update|delete|remove|write|save|send|post|place|cancel|exec|run)")
_PATIENCE = re.compile(r"timeout|retries$|poll_interval")

# How grave a clause is. Those up to _UNSEEN make the risk high.
_TAKEOVER, _LEAK, _INJECTION, _UNSEEN, _SENDS, _CHANGES, _USES, _READS, _MINOR = range(9)
# To make room for these, lists are cut less than for the others.
_LIST_LENGTHS = {_READS: (5, 3), _MINOR: (5,)}

_INJECTIONS = {
    facts.SHELL: (_TAKEOVER, "command injection"),
    facts.EVAL: (_TAKEOVER, "code injection"),
    facts.SQL: (_INJECTION, "SQL injection"),
    facts.HOST: (_INJECTION, "SSRF"),
    facts.REFERENCE: (_INJECTION, "SSRF or file read"),
    facts.FORMAT_STRING: (_INJECTION, "leak of secrets"),
}
# For a capability: the kind of fact that would say more of it, and what to say if there is none.
_IN_GENERAL = {
    facts.CONFLICT: ("", _TAKEOVER, ""),
    DYNAMIC_CODE: ("", _UNSEEN, "may run code that this review cannot see"),
    PROCESS: (facts.PROGRAM, _UNSEEN, "can start or control other programs"),
    NETWORK: (facts.HOST, _USES, "can use the network"),
    FILESYSTEM: (facts.PATH, _READS, "can use files"),
    ENVIRONMENT: (facts.VARIABLE, _READS, "can read the environment"),
}
# What some libraries do, where the name of their capability would say little.
_PLAINLY = {
    r"pyautogui|pynput": "controls the keyboard and mouse",
    r"playwright|patchright|selenium|puppeteer": "controls a browser",
    r"os\.write": "writes to an open file, pipe or terminal",
    r"\w+\.get_type_hints": "evaluates type annotations as code",
    r"getattr with": "looks up an attribute by a computed name",
    r"(?:import of )?sympy": "uses sympy, which evaluates text as code",
}

_ByKind = Mapping[str, Sequence[Capability]]
_Calls = Mapping[str, Sequence[str]]


class _Clause(NamedTuple):
    gravity: int
    parts: Sequence[str | Sequence[str]]
    """Words, and lists of names that may be cut short."""
    callee: str = ""
    examples: Sequence[str] = ()
    calls: Sequence[str] = ()
    is_exact: bool = True
    """If not, its lists may hold too much, and so what is cut from them is not counted."""

    def text(self, most: int | None = None) -> str:
        words = (part if isinstance(part, str) else _listed(part, most, self.is_exact) for part in self.parts)
        text = " ".join(words) + (f" ({_listed(self.examples, most)})" if self.examples else "")
        if calls := list(dict.fromkeys(self.calls))[: min(most - 1, _MOST_CALLS) if most else None]:
            text += f" (calls {_listed(calls, most)})"
        return text


def sentence(capabilities: Iterable[Capability]) -> str:
    """It continues "it", as in "sends WEATHER_KEY and `city` to api.example.com"."""
    found = list(capabilities)
    reached = [each for each in found if not each.unreached]
    clauses = _in_order(reached)
    if risk_of(reached) != risk_of(found):
        for gravest in _in_order(each for each in found if each.unreached)[:1]:
            clauses.append(gravest._replace(parts=("has uncalled code that", *gravest.parts)))
        clauses.sort(key=lambda clause: clause.gravity > _UNSEEN)
    return _fitted(clauses)


def in_full(capabilities: Iterable[Capability]) -> list[str]:
    """Every clause with every name, whether or not a call reaches it."""
    return [_joined([clause], None) for clause in _in_order(capabilities)]


def gravity_of(capabilities: Iterable[Capability]) -> int:
    """From 0, for the gravest."""
    return min((clause.gravity for clause in _in_order(capabilities)), default=_MINOR + 1)


def _in_order(capabilities: Iterable[Capability]) -> list[_Clause]:
    """What makes the risk high, and then the rest. In both, what it does itself comes first."""
    clauses = []
    for callee, found in grouped(("".join(each.via[:1]), each) for each in capabilities).items():
        clauses += [clause._replace(callee=callee) for clause in _clauses(found)]
    return sorted(clauses, key=lambda each: (each.gravity > _UNSEEN, bool(each.callee), each.gravity))


def _fitted(clauses: Sequence[_Clause]) -> str:
    """Long lists give way first, and then the least grave clauses."""
    text = ""
    for count in range(min(len(clauses), _MOST_CLAUSES), 0, -1):
        for most in _LIST_LENGTHS.get(clauses[count - 1].gravity if count > 1 else _TAKEOVER, (5, 3, 2, 1)):
            text = _joined(clauses[:count], most) + ("; and more" if clauses[count:] else "")
            if len(text) <= SENTENCE_CHARACTERS:
                return text
    return _clipped(text, SENTENCE_CHARACTERS)


def _joined(clauses: Sequence[_Clause], most: int | None) -> str:
    texts = []
    for callee, run in groupby(clauses, lambda clause: clause.callee):
        said = [clause.text(most) for clause in _without_repeats(list(run))]
        texts += [f"{_listed(said, None)} (through {_listed([callee], most)})"] if callee else said
    return "; ".join(texts)


def _without_repeats(clauses: Sequence[_Clause]) -> Iterator[_Clause]:
    """As in "sends A and B to X; hands those and C to Y"."""
    before: set[str] = set()
    for clause in clauses:
        values = clause.parts[1] if clause.parts[0] in ("sends", "hands") else ()
        if len(before) > 1 and before.issubset(values):
            others = [value for value in values if value not in before]
            clause = clause._replace(parts=(clause.parts[0], ["those", *others], *clause.parts[2:]))
        yield clause
        before = set(values)


def _clauses(found: Sequence[Capability]) -> list[_Clause]:
    by_kind = grouped((capability.kind, capability) for capability in found)
    steered = [fact for fact in found if fact.flow and fact.flow.sink == facts.PATH]
    flows = sorted(_told_flows(found, {fact.words for fact in steered}), key=_telling_first)
    flows = _with_settings_as_one(flows)
    calls = _calls_by_package(found)
    return [
        *_injection_clauses(by_kind.get(facts.FLOW, [])),
        *_network_clauses(flows, by_kind.get(facts.HOST, []), calls),
        *_handover_clauses(flows, calls),
        *_exposure_clauses(by_kind.get(facts.EXPOSED, [])),
        *_program_clauses(by_kind.get(facts.PROGRAM, []), flows, calls),
        *_traversal_clauses(steered, by_kind.get(facts.PATH, [])),
        *_path_clauses(by_kind.get(facts.PATH, []), steered, flows),
        *_variable_clauses(by_kind, flows),
        *_package_clauses(by_kind.get(UNKNOWN_PACKAGE, []), flows, calls),
        *_capability_clauses(by_kind, flows, calls),
    ]


def _calls_by_package(found: Sequence[Capability]) -> _Calls:
    """First what changes something, or is given the model's arguments. A class comes after its methods."""
    given = {(each.path, each.line) for each in found if each.flow and each.flow.origin == facts.ARGUMENT}

    def order(call: Capability) -> tuple[bool, bool, bool]:
        is_class = call.detail[0].isupper() and "." not in call.detail
        return is_class, not _CHANGING.search(call.detail), (call.path, call.line) not in given

    calls = sorted((each for each in found if each.kind == facts.CALLED and each.detail), key=order)
    owners = {each.detail.rpartition(".")[0] for each in calls}
    return grouped((each.words, each.detail) for each in calls if each.detail not in owners)


def _told_flows(found: Sequence[Capability], steered: set[str]) -> Iterator[Flow]:
    """Without those that are often untrue, since an object is tainted by all that it was ever given.

    A client holds settings beside its key, and what a package returns holds the key that it was handed.
    """
    first_package: dict[str, str] = {}
    is_searched = any(fact.words == facts.SEARCHES for fact in found)
    for flow in (fact.flow for fact in found if fact.flow and not _is_doubtful(fact.flow, fact.words)):
        if is_searched and flow.name == facts.EVERY_VARIABLE:
            yield flow._replace(name=_PICKED)
        elif flow.origin == facts.FILE and {f"reads {flow.name}", f"reads {COMPUTED}"} <= steered:
            yield flow._replace(name=facts.CHOSEN_FILE)
        elif (flow.origin, flow.sink) == (facts.ENVIRONMENT, facts.PACKAGE):
            if first_package.setdefault(flow.name, flow.target) == flow.target:
                yield flow
        else:
            yield flow


def _is_doubtful(flow: Flow, words: str) -> bool:
    """Whether it probably only says how to connect, or what to keep of a response."""
    is_sent = flow.sink == facts.NETWORK
    if flow.origin == facts.ARGUMENT:
        return words == facts.UNLIKELY or (is_sent and bool(_PATIENCE.search(flow.name)))
    is_setting = flow.origin == facts.ENVIRONMENT and bool(_SETTING.search(flow.name))
    return is_sent and is_setting and not flow.is_private


def _with_settings_as_one(flows: Sequence[Flow]) -> list[Flow]:
    """Many variables at once are most likely all that a client holds, of which only some are sent."""
    variables = {flow for flow in flows if flow.origin == facts.ENVIRONMENT and not flow.is_private}
    vague = {}
    for together in grouped((flow.target, flow) for flow in variables).values():
        keys = {flow.name for flow in together if _is_secret(flow.name)}
        if len({flow.name for flow in together} - keys) > _MOST_VARIABLES:
            vague.update({flow: _SETTINGS for flow in together if flow.name not in keys})
            if len(keys) > _MOST_VARIABLES:
                vague.update(dict.fromkeys(together, f"keys and {_SETTINGS}"))
    return [flow._replace(name=vague.get(flow, flow.name)) for flow in flows]


def _is_secret(name: str) -> bool:
    return name == facts.EVERY_VARIABLE or bool(_SECRET.search(name) and not _SETTING.search(name))


def _telling_first(flow: Flow) -> tuple[bool, bool, bool]:
    """Where not all can be named, a client's many settings must not crowd out its key and the arguments."""
    is_key = flow.is_private or (flow.origin == facts.ENVIRONMENT and _is_secret(flow.name))
    return not flow.is_grave, not is_key, flow.origin != facts.ARGUMENT


def _injection_clauses(found: Sequence[Capability]) -> Iterator[_Clause]:
    by_sink = grouped(
        (fact.flow.sink, (fact.flow.what, fact.words or fact.flow.where)) for fact in found if fact.flow
    )
    for sink, (gravity, name) in _INJECTIONS.items():
        if sink in by_sink:
            values, places = zip(*by_sink[sink], strict=True)
            yield _Clause(gravity, ("lets", values, "reach", places, f"(possible {name})"))


def _network_clauses(flows: Sequence[Flow], hosts: Sequence[Capability], calls: _Calls) -> Iterator[_Clause]:
    """What is sent where, and then the hosts that no clause has named yet."""
    by_host = grouped((flow.target, flow) for flow in flows if flow.sink == facts.NETWORK)
    sent = {host: frozenset(flow.what for flow in by_host[host]) for host in by_host}
    repeated = {host.words for host in hosts if _is_named_better(host.words, sent)}
    # Hosts that are sent the same values are named together. One that only signs in comes last.
    told = [host for host in by_host if host not in repeated]
    told.sort(key=lambda host: all(flow.origin != facts.ARGUMENT for flow in by_host[host]))
    for receivers in grouped((sent[host], host) for host in told).values():
        first = by_host[receivers[0]]
        parts = "sends", [flow.what for flow in first], "to", _with_defaults(receivers, hosts)
        gravity = _LEAK if first[0].is_grave else _SENDS
        yield _Clause(gravity, parts, calls=_asked_of(receivers, calls), is_exact=False)
    named = {*by_host, *repeated, *(CHOSEN_BY[flow.origin] for flow in flows if flow.sink == facts.HOST)}
    if others := [name for host in hosts if (name := host.words or host.detail) not in named]:
        yield _Clause(_SENDS, ("connects to", _with_defaults(others, hosts)), calls=_asked_of(others, calls))


def _is_named_better(host: str, sent: Mapping[str, frozenset[str]]) -> bool:
    """Beside the host in REDIS_URL, that in "the settings of redis" is no other, unless it is sent more."""
    if not host.startswith(facts.SET_IN_PACKAGE):
        return False
    stem = host.removeprefix(facts.SET_IN_PACKAGE).removeprefix("py")[:5].upper()
    values = {value for value in sent.get(host, ()) if not value.isupper() or _is_secret(value)}
    return any(stem in other and values <= sent[other] for other in sent)


def _asked_of(names: Sequence[str], calls: _Calls) -> Sequence[str]:
    """Where no host can be named, the calls say what is done there."""
    is_unnamed = len(set(names)) == 1 and names[0].startswith(facts.SET_IN_PACKAGE)
    return calls.get(names[0].removeprefix(facts.SET_IN_PACKAGE), ()) if is_unnamed else ()


def _with_defaults(names: Sequence[str], hosts: Sequence[Capability]) -> list[str]:
    """The hosts that the user may choose for one request are named as one, and a fixed one is the default."""
    by_place = grouped(((host.path, host.line), host.words) for host in hosts if host.words in names)
    result = dict(zip(names, names, strict=True))
    for choices in map(dict.fromkeys, by_place.values()):
        if facts.SOME_HOST in choices and len(choices) > 1:  # It may be only a value that was lost.
            result[facts.SOME_HOST] = f"perhaps {result.pop(facts.SOME_HOST).removeprefix('perhaps ')}"
        fixed = [name for name in choices if " " not in name]
        if settings := list(filter(_CHOSEN_BY_USER.fullmatch, choices)):
            sources = dict.fromkeys(name.rpartition(" ")[2] for name in settings)
            words = f"{settings[0].rpartition(' ')[0]} {' or '.join(sources)}"
            if len(fixed) == 1:
                words += f" (default {fixed[0]})"
                settings += fixed
            result.update(dict.fromkeys(settings, words))
    return sorted(dict.fromkeys(result.values()), key=lambda name: name.startswith(("a ", "perhaps ")))


def _handover_clauses(flows: Sequence[Flow], calls: _Calls) -> Iterator[_Clause]:
    """All that goes to an unknown package, and the user's own data that goes to the model or another tool."""
    handed = (f for f in flows if f.sink == facts.PACKAGE or (f.sink != facts.NETWORK and _sends_own_data(f)))
    for (sink, target), found in grouped(((flow.sink, flow.target), flow) for flow in handed).items():
        is_package = sink == facts.PACKAGE
        gravity = _LEAK if found[0].is_private and not is_package else _SENDS
        to = "to the unknown package" if is_package else "to"
        parts = "hands", [flow.what for flow in found], to, [target]
        yield _Clause(gravity, parts, calls=calls.get(target, ()))


def _sends_own_data(flow: Flow) -> bool:
    return flow.origin in (facts.ENVIRONMENT, facts.FILE) and bool(flow.target)


def _exposure_clauses(exposures: Sequence[Capability]) -> Iterator[_Clause]:
    if exposures:
        keys, hosts = [each.detail for each in exposures], [each.words for each in exposures]
        yield _Clause(_INJECTION, ("holds", keys, "and also reaches", hosts, "(possible leak)"))


def _program_clauses(found: Sequence[Capability], flows: Sequence[Flow], calls: _Calls) -> Iterator[_Clause]:
    """Those that are given the model's arguments apart from the others."""
    if any(flow.sink == facts.SHELL for flow in flows):
        found = [each for each in found if (each.words or each.detail) != COMPUTED]
    given = {flow.target for flow in flows if flow.sink == facts.PROGRAM}
    for alike in grouped((each.detail in given, each) for each in found).values():
        names = [_named(name, "program") for each in alike for name in _commands(each, calls)]
        yield _Clause(_UNSEEN, ("runs", names, *_given_to({each.detail for each in alike}, flows)))


def _commands(program: Capability, calls: _Calls) -> list[str]:
    """Such as "git log". The package of the same name may have calls too."""
    commands = [call for call in calls.get(program.detail, ()) if " " in call or call == program.detail]
    return [program.words] if program.words else commands or [program.detail]


def _given_to(programs: Container[str], flows: Sequence[Flow]) -> Sequence[str | Sequence[str]]:
    values = [flow.what for flow in flows if flow.sink == facts.PROGRAM and flow.target in programs]
    return ("with", values) if values else ()


def _traversal_clauses(steered: Sequence[Capability], paths: Sequence[Capability]) -> Iterator[_Clause]:
    """One for all the paths that the model or another tool has a say in. A flow's words name its path."""
    if steered:
        words = {fact.words for fact in steered}
        chosen = [path for path in paths if f"{path.words} {path.detail}" in words]
        folders = {path.detail.partition("<")[0].rpartition("/")[0] + "/" for path in chosen}
        where = ("a path",) if "/" in folders or not folders else ("a path under", sorted(folders))
        choosers = [fact.flow.what for fact in steered if fact.flow]
        verbs = _verbs([path.words for path in chosen] or ["uses"])
        gravity = _UNSEEN if verbs in _MINOR_VERBS else _INJECTION
        yield _Clause(gravity, (verbs, *where, "chosen by", choosers, "(possible path traversal)"))


def _path_clauses(
    paths: Sequence[Capability], steered: Sequence[Capability], flows: Sequence[Flow]
) -> Iterator[_Clause]:
    """Each path once, with all that is done to it. Those of which the same is true are named together."""
    told = {fact.words for fact in steered} | {f"reads {f.name}" for f in flows if f.origin == facts.FILE}
    untold = (path for path in paths if f"{path.words} {path.detail}" not in told or harmed_file(path))
    by_name = grouped(((harmed_file(path), path.detail), path.words) for path in untold)
    alike = grouped(((harm, _verbs(verbs)), _named(name, "path")) for (harm, name), verbs in by_name.items())
    for (harm, verbs), names in alike.items():
        if harm:
            yield _Clause(_LEAK, (verbs, f"the {harm}{'s' if names[1:] else ''}", names))
        elif verbs in _MINOR_VERBS:
            yield _Clause(_MINOR, (verbs, names))
        else:
            yield _Clause(_CHANGES if re.search("write|delete|use|open", verbs) else _READS, (verbs, names))


def _verbs(verbs: Sequence[str]) -> str:
    """That a path is looked at is said only if nothing else is done with it."""
    said = [verb for verb in verbs if verb not in _MINOR_VERBS] or [min(verbs)]
    if "uses" in said and len(set(said)) > 1:
        said = ["opens", *(verb for verb in said if verb != "uses")]
    return _listed(said, None)


def _variable_clauses(by_kind: _ByKind, flows: Sequence[Flow]) -> Iterator[_Clause]:
    """Those that no clause has named yet, as a value that is sent or in "the host in BASE_URL"."""
    named = {flow.name for flow in flows if _sends_own_data(flow)}
    named.update(host.words.rpartition(" ")[2] for host in by_kind.get(facts.HOST, ()))
    named.update(each.detail for each in by_kind.get(facts.EXPOSED, ()))
    named.update(name for path in by_kind.get(facts.PATH, ()) for name in re.findall(r"\$(\w+)", path.detail))
    if _PICKED in named:
        named.add(facts.EVERY_VARIABLE)
    others = [variable for variable in by_kind.get(facts.VARIABLE, ()) if variable.detail not in named]
    others.sort(key=lambda each: not _is_secret(each.detail))
    by_name = grouped((variable_in_words(each.detail), each.words) for each in others)
    for verbs, names in grouped((_listed(verbs, None), name) for name, verbs in by_name.items()).items():
        yield _Clause(_MINOR if all(map(_SETTING.search, names)) else _READS, (verbs, names))


def _package_clauses(found: Sequence[Capability], flows: Sequence[Flow], calls: _Calls) -> Iterator[_Clause]:
    """For the unknown packages that are handed nothing."""
    if packages := sorted({each.words for each in found}.difference(flow.target for flow in flows)):
        parts = f"uses the unknown package{'s' if len(packages) > 1 else ''}", packages
        yield _Clause(_USES, parts, calls=[call for package in packages for call in calls.get(package, ())])


def _capability_clauses(by_kind: _ByKind, flows: Sequence[Flow], calls: _Calls) -> Iterator[_Clause]:
    """For each kind of capability of which no fact has said more."""
    explained = {facts.KIND_BEHIND.get(flow.sink) for flow in flows if flow.sink != facts.PROGRAM}
    for kind in in_order(by_kind):
        fact, gravity, words = _IN_GENERAL.get(kind, ("", _USES, f"uses {kind.replace('-', ' ')}"))
        unworded = [each for each in by_kind[kind] if not each.words and not _is_about_path(each, by_kind)]
        by_deed = grouped((_plainly(each.detail), _OF_RESULT.sub("", each.detail)) for each in unworded)
        if kind != DYNAMIC_CODE or kind not in explained:
            yield from (_driving(gravity, deed, by_deed[deed], flows, calls) for deed in by_deed if deed)
        if kind != UNKNOWN_PACKAGE and fact not in by_kind:
            yield from _worded_clauses(by_kind[kind], gravity)
            if "" in by_deed and kind not in explained:
                clause = _driving(gravity, words, by_deed[""], flows, calls)
                yield clause if clause.calls else clause._replace(examples=by_deed[""])


def _driving(gravity: int, deed: str, names: Sequence[str], flows: Sequence[Flow], calls: _Calls) -> _Clause:
    """With what is asked of the packages that have those names, and the arguments that they are given."""
    packages = sorted({name.partition(".")[0] for name in names}.intersection(calls))
    asked = [call for package in packages for call in calls[package]]
    through = ("through", packages) if packages and deed not in _PLAINLY.values() else ()
    return _Clause(gravity, (deed, *through, *_given_to(packages, flows)), calls=asked)


@lru_cache(maxsize=4096)
def _plainly(detail: str) -> str:
    return next((deed for start, deed in _PLAINLY.items() if re.match(rf"(?:{start})\b", detail)), "")


def _is_about_path(capability: Capability, by_kind: _ByKind) -> bool:
    """A path says already that the home folder is looked up, or that a database is a file."""
    is_database = capability.kind == NETWORK and "sql" in capability.detail.lower()
    return (is_database or "expanduser" in capability.detail) and facts.PATH in by_kind


def _worded_clauses(found: Sequence[Capability], gravity: int) -> Iterator[_Clause]:
    said = list(dict.fromkeys(each.words for each in found if each.words))
    if types := [words.removeprefix("mentions ") for words in said if words.startswith("mentions ")]:
        yield _Clause(_MINOR, ("mentions", types))
    yield from (_Clause(gravity, (words,)) for words in said if not words.startswith("mentions "))


def _named(name: str, noun: str) -> str:
    return f"a {COMPUTED} {noun}" if name == COMPUTED else name


def _listed(names: Sequence[str], most: int | None, counts: bool = True) -> str:
    """As in "a, b and 3 more". One name more than `most` is shown, since "1 more" would be no shorter."""
    names = list(dict.fromkeys(names))
    if most:
        if len(names) > most + 1:
            names = [*names[:most], f"{len(names) - most:,} more" if counts else "others"]
        names = [_clipped(name, _NAME_CHARACTERS * (2 if " " in name else 1)) for name in names]
    if len(names) < 2:
        return "".join(names)
    return f"{', '.join(names[:-1])} and {names[-1]}"


def _clipped(text: str, most: int) -> str:
    """The middle goes, since it is the end of a host or a path that says most."""
    kept = (most - 3) // 2
    return text if len(text) <= most else f"{text[:kept]}...{text[-kept:]}"
