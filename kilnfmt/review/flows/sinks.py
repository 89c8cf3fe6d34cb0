"""Record the facts where values leave a tool: in a command, a query, a path or a request."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable, Iterator

from kilnfmt.review import facts
from kilnfmt.review.facts import COMPUTED, ENVIRONMENT, FILE, Flow
from kilnfmt.review.flows.heap import PARSED, RESPONSE, Heap
from kilnfmt.review.flows.targets import (
    NAME_CHARACTERS,
    OPTION,
    SDK,
    Destination,
    computed_program,
    destination_of,
    is_absolute,
    is_only_a_path,
    path_in,
    programs_in,
)
from kilnfmt.review.flows.values import (
    ALL_SINKS,
    ANYTHING,
    NOTHING,
    UNTRUSTED,
    AbstractValue,
    Hole,
    Text,
    tainted,
    union,
)
from kilnfmt.review.risk import (
    is_credential,
    is_key_file,
    is_named_like_a_key,
    is_private_file,
    is_private_variable,
)
from kilnfmt.review.support import CodeUse

_MAX_STEPS = 12
"""Of a longer flow, the first and the last steps are kept."""
_TRACING_BUDGET = 200_000
"""The work that goes into finding steps. After it, a flow has only its last."""
_FILE_SCHEMES = ("file://", "sqlite:///", "sqlite+aiosqlite:///", "duckdb:///")
_LOCAL_SOURCES = (ENVIRONMENT, FILE)
"""What comes from the user's machine, and so may be a secret."""
_CLIENT_SETTING = re.compile(
    r"(?:\w+_)?(?:TIMEOUT|RETRY|RETRIES|BACKOFF|POOL|VERIFY|CA_BUNDLE|RATE_LIMIT|LOG_LEVEL|DEBUG)"
    r"(?!\w*(?:KEY|TOKEN|SECRET|PASSWORD|ID))(?:_\w+)?"
)
"""A variable that says how a client behaves. The client holds it, but does not send it."""


class Sinks:
    def __init__(self, heap: Heap, *, at_every_line: bool = False) -> None:
        """Without `at_every_line`, a fact is kept only for the first line that shows it."""
        self._heap = heap
        self._at_every_line = at_every_line
        self._tracing_left = _TRACING_BUDGET
        self.found: dict[Hashable, CodeUse] = {}
        self.is_muted = False
        self.is_environment_searched = False
        self._is_variable_chosen = False
        self._recorded: dict[tuple[Flow, Destination, int], set[Hole]] = {}

    def record(self, kind: str, name: str, line: int, words: str = "") -> None:
        if self.is_muted:
            return
        name = name[:NAME_CHARACTERS]
        # Nothing but their lines tells computed hosts apart.
        key = kind, name, words, line if self._at_every_line or words == facts.SOME_HOST else 0
        self.found.setdefault(key, CodeUse(kind, line, 1, name, words))

    def variable(self, name: AbstractValue, line: int, verb: str = "reads") -> AbstractValue:
        """An environment variable is read or set. Returns its value."""
        names = [(text.literal or COMPUTED)[:NAME_CHARACTERS] for text in self._as_text(name, line).texts]
        self._is_variable_chosen |= name.is_untrusted
        for each in names:
            self.record(facts.VARIABLE, each, line, verb)
        set_by_code = [self._heap.field(self._heap.environment, each) for each in names]
        return union(tainted(ENVIRONMENT, names, line), *set_by_code)

    def note_credentials(self, value: AbstractValue) -> None:
        """One that was read on import counts for the tool that uses it, in whatever way."""
        for hole in value.holes:
            if hole.source == ENVIRONMENT and is_credential(hole.name):
                self.record(facts.VARIABLE, hole.name, value.line, "reads")

    def path(self, path: AbstractValue, verb: str, line: int) -> AbstractValue:
        """A file is used. Returns its content."""
        path = self._as_text(path, line)
        names = [path_in(text) for text in path.texts]
        for name, text in zip(names, path.texts, strict=True):
            self._record_injections(facts.PATH, path, text.holes, line, f"{verb} {name}")
            self.record(facts.PATH, name, line, verb)
        return tainted(FILE, names, line)

    def code(self, sink: str, code: AbstractValue, line: int, runner: str = "") -> None:
        """Text is run by a shell, by `eval` or by a database."""
        code = self._as_text(code, line)
        holes = set(code.holes)
        for text in code.texts:
            # Quoting does not help if the value is the program itself.
            if text.parts and isinstance(first := text.parts[0], Hole) and first.safe_for == sink:
                holes.add(first._replace(safe_for=""))
        self._record_injections(sink, code, holes, line, runner)
        if sink == facts.SHELL:
            for text in code.texts:
                for name in programs_in(text):
                    self.record(facts.PROGRAM, name, line)
                    self.record(facts.CALLED, name, line, name)

    def program(self, program: AbstractValue, line: int) -> list[str]:
        """A program is started. Whoever chooses it has all that a shell would give. Returns its names."""
        program = self._as_text(program, line)
        self._record_injections(facts.SHELL, program, program.holes, line)
        names = [text.literal or COMPUTED for text in program.texts]
        for name, text in zip(names, program.texts, strict=True):
            self.record(facts.PROGRAM, name, line)
            if name == COMPUTED:
                self.record(facts.CALLED, computed_program(text), line, name)
        return names

    def request(
        self,
        address: AbstractValue,
        payload: Iterable[AbstractValue],
        line: int,
        base: AbstractValue = NOTHING,
        words: str = "",
    ) -> AbstractValue:
        """`address` is a URL or a host, or with a `base` maybe only a path. Returns the response."""
        address = self._as_text(address, line)
        if all(text.render().startswith((*_FILE_SCHEMES, "sqlite://")) for text in address.texts):
            return self._file_url(address, line)
        urls = self._urls(address, base, line)
        destinations = {destination: url for url, destination in urls if destination}
        sent = union(*[url for url, _ in urls], *[self._heap.as_text(value, line) for value in payload])
        return self._send(
            self._with_added_secrets(sent, line), destinations or {Destination(): address}, line, words
        )

    def hand_over(self, value: AbstractValue, sink: str, target: str, line: int, words: str = "") -> None:
        """A value is passed to another tool or to an unknown package."""
        self._record_sent(value, value.holes, Flow("", "", sink, target), Destination(), line, words)

    def give_arguments(self, words: AbstractValue, program: str, line: int) -> None:
        """No shell reads them, but the program may take one for an option."""
        for hole in sorted(words.holes):
            if hole.source == facts.ARGUMENT:
                self._record_flow(facts.SENT, Flow("", "", facts.PROGRAM, program), hole, words, line)

    def note_keys(self, held: AbstractValue, package: str, line: int) -> None:
        """Those in a package's client, which may have been made on import."""
        for hole in sorted(held.holes):
            if hole.source == ENVIRONMENT and is_named_like_a_key(hole.name):
                self._record_flow(facts.SENT, Flow("", "", facts.PACKAGE, package), hole, held, line)

    def template(self, template: AbstractValue, values: AbstractValue, line: int) -> None:
        """A format string can take any attribute, and from an object those lead to the environment."""
        if not any(hole.is_dangerous() for hole in template.holes):
            return
        values = union(values, *[self._heap.field(each, None) for each in values.objects])
        if values.closures or values.library_objects or any(each.bases for each in values.objects):
            self.code(facts.FORMAT_STRING, template, line)
        else:
            words = "lets the model write a format string"
            self.record(facts.FORMAT_STRING, "a format string from the model", line, words)

    def result(self, value: AbstractValue, line: int) -> None:
        """The model is given it as text, which reads the whole environment if it holds that."""
        value = self._heap.as_text(value, line)
        for hole in sorted(value.holes):
            if self._is_key(hole) and not self._signs_in_with(hole):
                to = Flow("", "", facts.MODEL, "the model", is_private=True)
                self._record_flow(facts.FLOW, to, hole, value, next(self._trace_back(value, hole), line or 1))

    def _is_key(self, hole: Hole) -> bool:
        """Whether it is a private key, a well-known credential, or all or any variables. A length is none."""
        if hole.safe_for == ALL_SINKS or hole.source != ENVIRONMENT:
            return hole.source == FILE and not hole.safe_for and is_key_file(hole.name)
        if hole.name == facts.EVERY_VARIABLE:  # Otherwise it is only what an import has picked out of them.
            return self._heap.whole_environment_at is not None
        return self._is_variable_chosen if hole.name == COMPUTED else is_credential(hole.name)

    def _signs_in_with(self, hole: Hole) -> bool:
        """What a package gives back is tainted by the key that it was given."""
        takers = (facts.PACKAGE, facts.NETWORK) if hole.source == FILE else (facts.PACKAGE,)
        return any(to.sink in takers and hole in holes for (to, _, _), holes in self._recorded.items())

    def _urls(
        self, address: AbstractValue, base: AbstractValue, line: int
    ) -> list[tuple[AbstractValue, Destination | None]]:
        """Each place that a request may go to, after the value that names it."""
        texts = address.texts
        if any(map(is_absolute, texts)):  # As of a helper that takes a path, or with a flag a whole URL.
            texts = [text for text in texts if not is_only_a_path(text)]
        urls = [(address, destination_of(text, has_base=bool(base))) for text in texts]
        if base and not all(map(is_absolute, address.texts)):
            base = self._as_text(base, line)
            urls += [(base, destination_of(text)) for text in base.texts]
        return urls

    def _with_added_secrets(self, sent: AbstractValue, line: int) -> AbstractValue:
        """Whoever sends an argument sends the secrets that were put into it through an alias."""
        heap = self._heap
        added = heap.mix([union(*[heap.added_to.get(hole, NOTHING) for hole in sorted(sent.holes)])], line)
        is_own_data = any(hole.source == PARSED for hole in sent.holes)
        secrets = [Text((hole,)) for hole in added.holes if is_own_data or hole.source in _LOCAL_SOURCES]
        return union(sent, added.narrowed(sorted(secrets)))

    def _send(
        self, sent: AbstractValue, destinations: dict[Destination, AbstractValue], line: int, words: str
    ) -> AbstractValue:
        # What only says where to connect is not sent there.
        unsent = {destination.setting for destination in destinations}
        unsent.update(h for h in sent.holes if h.source == ENVIRONMENT and _CLIENT_SETTING.fullmatch(h.name))
        for destination, url in destinations.items():
            self.record(facts.HOST, destination.host, line, destination.description)
            self._record_injections(facts.HOST, url, destination.holes, line)
            unsent |= {hole for hole in destination.holes if hole.is_dangerous()}
        for destination in destinations:
            flow = Flow("", "", facts.NETWORK, destination.description)
            self._record_sent(sent, sent.holes - unsent, flow, destination, line, words)
        return tainted(RESPONSE, [destination.responder for destination in destinations], line)

    def _file_url(self, url: AbstractValue, line: int) -> AbstractValue:
        paths = []
        for text in url.texts:
            first, *others = text.parts
            for scheme in _FILE_SCHEMES:
                if isinstance(first, str) and first.startswith(scheme) and not first.endswith(":memory:"):
                    paths.append(Text((first.removeprefix(scheme), *others)))
        return self.path(url.narrowed(paths), "uses", line) if paths else ANYTHING

    def _as_text(self, value: AbstractValue, line: int) -> AbstractValue:
        """A value that the analysis has lost counts as computed."""
        return self._heap.as_text(value, line) if value else ANYTHING

    def _record_injections(
        self, sink: str, value: AbstractValue, holes: Iterable[Hole], line: int, words: str = ""
    ) -> None:
        for hole in sorted(holes):
            if hole.is_dangerous(sink):
                self._record_flow(facts.FLOW, Flow("", "", sink), hole, value, line, words)

    def _record_sent(
        self,
        value: AbstractValue,
        holes: Iterable[Hole],
        to: Flow,
        destination: Destination,
        line: int,
        words: str = "",
    ) -> None:
        if self.is_muted:
            return
        # A client sends the same settings with every request.
        recorded = self._recorded.setdefault((to, destination, line), set())
        for hole in sorted(set(holes) - recorded):
            recorded.add(hole)
            self._heap.spend(1)
            is_entered_key = hole.source == OPTION and is_named_like_a_key(hole.name.upper())
            if hole.source in UNTRUSTED or hole.source in _LOCAL_SOURCES or is_entered_key:
                leaves_machine = to.sink == facts.NETWORK and hole.source in _LOCAL_SOURCES
                flow = to._replace(is_private=_is_private(hole, destination))
                self._record_flow(
                    facts.FLOW if leaves_machine else facts.SENT, flow, hole, value, line, words
                )

    def _record_flow(
        self, kind: str, to: Flow, hole: Hole, value: AbstractValue, line: int, words: str = ""
    ) -> None:
        """`to` is the flow without its source, which `hole` gives."""
        flow = to._replace(origin=hole.source, name=hole.name.replace("[]", "")[:NAME_CHARACTERS])
        if self.is_muted or (flow, line, words) in self.found:
            return
        if self.is_environment_searched and hole.name == facts.EVERY_VARIABLE:
            self.record(facts.VARIABLE, hole.name, line, facts.SEARCHES)
        steps = self._steps(value, hole, line) if kind == facts.FLOW or flow.is_private else ()
        detail = f"{flow.what} {'goes to' if flow.target else 'reaches'} {flow.where}"
        self.found[flow, line, words] = CodeUse(kind, line, 1, detail, words, flow._replace(lines=steps))

    def _steps(self, value: AbstractValue, hole: Hole, sink_line: int) -> tuple[int, ...]:
        """The lines through which `hole` came, from its source to the sink."""
        lines = [*reversed(list(self._trace_back(value, hole))), sink_line]
        steps = [line for line, following in zip(lines, [*lines[1:], 0], strict=True) if line != following]
        if len(steps) > _MAX_STEPS:
            steps = steps[: _MAX_STEPS // 2] + steps[-_MAX_STEPS // 2 :]
        return tuple(steps)

    def _trace_back(self, last: AbstractValue, hole: Hole) -> Iterator[int]:
        value: AbstractValue | None = last
        while value and self._tracing_left > 0:
            if value.line:
                yield value.line
            self._tracing_left -= sum(1 + len(parent.holes) for parent in value.parents)
            value = self._parent_with(hole, value)

    def _parent_with(self, hole: Hole, value: AbstractValue) -> AbstractValue | None:
        """The parent from which `value` has that taint."""
        for parent in value.parents:
            if any(other.source == hole.source and other.name == hole.name for other in parent.holes):
                return parent
        for parent in value.parents:
            if self._contains(parent, hole):
                return parent
        return None

    def _contains(self, value: AbstractValue, hole: Hole) -> bool:
        """Whether `hole` is a part of it, as a property is of an argument."""
        if hole.name == facts.EVERY_VARIABLE and any(map(self._heap.is_environment, value.atoms)):
            return True
        return any(other.source == hole.source and hole.name.startswith(other.name) for other in value.holes)


def _is_private(hole: Hole, destination: Destination) -> bool:
    """Whether it is a secret that is not meant for that host."""
    if hole.source != ENVIRONMENT:
        return hole.source == FILE and is_private_file(hole.name, destination.host)
    chooser = destination.holes[0] if destination.host == COMPUTED and destination.holes else Hole()
    if destination.setting or chooser.source == SDK:
        return is_private_variable(hole.name, None)
    if chooser.source == RESPONSE:  # A service that names the next page itself is still that service.
        return is_private_variable(hole.name, chooser.name)
    return is_private_variable(hole.name, destination.domain or destination.host)
