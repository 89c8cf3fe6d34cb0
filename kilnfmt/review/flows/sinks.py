"""Take notes where values leave a tool: in a command, a query, a path or a request."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator

from kilnfmt.review import facts
from kilnfmt.review.facts import ARGUMENT, COMPUTED, ENVIRONMENT, FILE, REPLY, Flow
from kilnfmt.review.flows.heap import PARSED, RESPONSE, Heap
from kilnfmt.review.flows.targets import (
    NAME_CHARACTERS,
    SDK,
    Place,
    is_absolute,
    path_in,
    place_in,
    programs_in,
)
from kilnfmt.review.flows.values import ANYTHING, NOTHING, Hole, Text, Value, either
from kilnfmt.review.services import is_private_file, is_private_variable
from kilnfmt.review.support import Use

STEPS = 12
"""Of a longer way, the first and the last steps are kept."""
_TRACING = 200_000
"""The work that goes into finding steps. After it, a flow has only its last."""
_FILE_URL = ("file://", "sqlite:///", "sqlite+aiosqlite:///", "duckdb:///")


class Exits:
    def __init__(self, heap: Heap) -> None:
        self._heap = heap
        self._tracing = _TRACING
        self.found: dict[Hashable, Use] = {}

    def note(self, kind: str, name: str, line: int, words: str = "") -> None:
        name = name[:NAME_CHARACTERS]
        # Nothing but their places tells computed hosts apart.
        self.found.setdefault(
            (kind, name, words, line * (words == facts.SOME_HOST)), Use(kind, line, 1, name, words)
        )

    def variable(self, name: Value, line: int, verb: str = "reads") -> Value:
        """Gives its value."""
        names = [(text.literal or COMPUTED)[:NAME_CHARACTERS] for text in self._written(name, line).texts]
        for each in names:
            self.note(facts.VARIABLE, each, line, verb)
        written = [self._heap.field(self._heap.environment, each) for each in names]
        return either(Value([Text((Hole(ENVIRONMENT, each),)) for each in names], line), *written)

    def path(self, path: Value, verb: str, line: int) -> Value:
        """Gives the content of the file."""
        path = self._written(path, line)
        self._reach(facts.PATH, path, path.holes, line)
        names = list(map(path_in, path.texts))
        for name in names:
            self.note(facts.PATH, name, line, verb)
        return Value([Text((Hole(FILE, name),)) for name in names], line)

    def code(self, sink: str, code: Value, line: int) -> None:
        code = self._written(code, line)
        # Quoting does not help if the value is the program itself.
        firsts = [text.parts[0] for text in code.texts if text.parts]
        unquoted = {h._replace(safe="") for h in firsts if isinstance(h, Hole) and h.safe == sink}
        self._reach(sink, code, code.holes | unquoted, line)
        for name in (name for text in code.texts for name in programs_in(text) if sink == facts.SHELL):
            self.note(facts.PROGRAM, name, line)

    def program(self, program: Value, line: int) -> list[str]:
        """Whoever chooses the program has all that a shell would give. Gives its names."""
        program = self._written(program, line)
        self._reach(facts.SHELL, program, program.holes, line)
        names = [text.literal or COMPUTED for text in program.texts]
        for name in names:
            self.note(facts.PROGRAM, name, line)
        return names

    def request(self, address: Value, payload: Iterable[Value], line: int, base: Value = NOTHING) -> Value:
        """`address` is a URL or a host, or with a `base` maybe only a path. Gives the response."""
        address = self._written(address, line)
        if all(text.spelt().startswith((*_FILE_URL, "sqlite://")) for text in address.texts):
            return self._file_url(address, line)
        urls = [(address, place_in(text, has_base=bool(base))) for text in address.texts]
        if base and not all(map(is_absolute, address.texts)):
            base = self._written(base, line)
            urls += [(base, place_in(text)) for text in base.texts]
        places = {place: url for url, place in urls if place} or {Place(): address}
        sent = either(*(url for url, _ in urls), *(self._heap.text(value, line) for value in payload))
        # Whoever holds an argument holds the secrets that were put into it under another name.
        added = self._heap.blended([self._heap.added.get(hole, NOTHING) for hole in sorted(sent.holes)], line)
        is_own = any(hole.origin == PARSED for hole in sent.holes)
        secrets = [Text((hole,)) for hole in added.holes if is_own or hole.origin in (ENVIRONMENT, FILE)]
        sent = either(sent, Value(sorted(secrets), 0, (added,)))
        # What only says where to connect is not sent there.
        unsent = {place.setting for place in places}
        for place, url in places.items():
            self.note(facts.HOST, place.host, line, place.words)
            self._reach(facts.HOST, url, place.holes, line)
            unsent |= {hole for hole in place.holes if hole.origin in (ARGUMENT, REPLY) and hole.can_harm()}
        for place in places:
            self._send(sent, sent.holes - unsent, Flow("", "", facts.NETWORK, place.words), place, line)
        return Value([Text((Hole(RESPONSE, place.host),)) for place in places], line)

    def hand(self, value: Value, sink: str, target: str, line: int) -> None:
        """To another tool or an unknown package."""
        self._send(value, value.holes, Flow("", "", sink, target), Place(), line)

    def _file_url(self, url: Value, line: int) -> Value:
        paths = []
        for first, *others in (text.parts for text in url.texts):
            for scheme in _FILE_URL:
                if isinstance(first, str) and first.startswith(scheme) and not first.endswith(":memory:"):
                    paths.append(Text((first.removeprefix(scheme), *others)))
        return self.path(Value(paths, 0, (url,)), "uses", line) if paths else ANYTHING

    def _written(self, value: Value, line: int) -> Value:
        return self._heap.text(value, line) if value else ANYTHING

    def _reach(self, sink: str, value: Value, holes: Iterable[Hole], line: int) -> None:
        for hole in sorted(holes):
            if hole.origin in (ARGUMENT, REPLY) and hole.can_harm(sink):
                self._flow(facts.FLOW, Flow("", "", sink), hole, value, line)

    def _send(self, value: Value, holes: Iterable[Hole], to: Flow, place: Place, line: int) -> None:
        for hole in sorted(holes):
            self._heap.spend(1)
            if hole.origin in (ARGUMENT, REPLY, ENVIRONMENT, FILE):
                is_flow = to.sink == facts.NETWORK and hole.origin in (ENVIRONMENT, FILE)
                flow = to._replace(is_private=_is_private(hole, place))
                self._flow(facts.FLOW if is_flow else facts.SENT, flow, hole, value, line)

    def _flow(self, kind: str, to: Flow, hole: Hole, value: Value, line: int) -> None:
        flow = to._replace(origin=hole.origin, name=hole.name.replace("[]", "")[:NAME_CHARACTERS])
        if (flow, line) not in self.found:
            lines = (
                [*reversed(list(self._way_back(value, hole))), line]
                if kind == facts.FLOW or flow.is_private
                else []
            )
            steps = [number for number, after in zip(lines, [*lines[1:], 0], strict=False) if number != after]
            kept = steps if len(steps) <= STEPS else steps[: STEPS // 2] + steps[-STEPS // 2 :]
            detail = f"{flow.what} {'goes to' if flow.target else 'reaches'} {flow.where}"
            self.found[flow, line] = Use(kind, line, 1, detail, flow=flow._replace(lines=tuple(kept)))

    def _way_back(self, last: Value, hole: Hole) -> Iterator[int]:
        def holds(source: Value) -> bool:
            """A property of an argument has come from that argument."""
            if hole.name == facts.EVERY_VARIABLE and any(map(self._heap.is_environment, source.atoms)):
                return True
            return any(h.origin == hole.origin and hole.name.startswith(h.name) for h in source.holes)

        value: Value | None = last
        while value and self._tracing > 0:
            if value.line:
                yield value.line
            self._tracing -= sum(1 + len(source.holes) for source in value.sources)
            exact = (source for source in value.sources if any(h[:2] == hole[:2] for h in source.holes))
            value = next(exact, None) or next(filter(holds, value.sources), None)


def _is_private(hole: Hole, place: Place) -> bool:
    if hole.origin != ENVIRONMENT:
        return hole.origin == FILE and is_private_file(hole.name, place.host)
    first = place.holes[0] if place.host == COMPUTED and place.holes else Hole()
    if place.setting or first.origin == SDK:
        return is_private_variable(hole.name, None)
    # A service that names the next page itself is still that service.
    return is_private_variable(
        hole.name, first.name if first.origin == RESPONSE else place.under or place.host
    )
