"""Commands, code, queries, the environment and other tools."""

import re

from kilnfmt.review import facts
from kilnfmt.review.flows.effects.network import service
from kilnfmt.review.flows.heap import Given, Heap
from kilnfmt.review.flows.runtime import Effect, LibraryCall, last_name
from kilnfmt.review.flows.values import (
    ANYTHING,
    NOTHING,
    Box,
    Hole,
    Text,
    Thing,
    Value,
    either,
    made_safe,
    string,
)

_SHELLS = re.compile(r"(?:ba|z|da|k|fi)?sh|cmd|pwsh|powershell|su")
_INTERPRETERS = re.compile(r"python[\d.]*|node|deno|perl|ruby|php|osascript|rscript")
_INLINE = re.compile(r"-[a-z]*[ce]|--eval|/[ck]|-command", re.I)
_WRAPPERS = {"sudo": 1, "env": 1, "nohup": 1, "xargs": 1, "timeout": 2}
"""Programs that start another, which is that many words on."""


def _shell(call: LibraryCall) -> Value:
    call.exits.code(facts.SHELL, call.subject, call.line)
    return ANYTHING


def _argv(call: LibraryCall) -> Value:
    """A list of words; or with no picks, a program that is followed by its words or by a list of them."""
    heap, given = call.heap, call.given
    first, *others = [call.subject] if call.rule.picks else given.positional or [given.more]
    others = [value for value in others if value.texts or value.lists] + [given.more] * (not call.rule.picks)
    for start in [*(Value([box], 0, (first,)) for box in first.lists), first.without(Box)]:
        if start or not first:
            words = [(value, bool(value.lists)) for value in (start or ANYTHING, *others) if value]
            placed, more = heap.spread(words, call.line)
            if call.pick("shell 1.shell 2.shell"):
                line = [part for word in (*placed, more) if word for part in (word, string(" "))]
                call.exits.code(facts.SHELL, heap.joined(line, call.line), call.line)
            else:
                _started(call, placed, more)
    return ANYTHING


def _started(call: LibraryCall, words: list[Value], more: Value) -> None:
    """No shell reads these words. Only the first matters, unless it names a program that runs the others."""
    while len(words) > 1 and set(words[0].literals or [""]) <= _WRAPPERS.keys():
        words = words[_WRAPPERS[min(words[0].literals or [""])] :]
    inline = [index for index, word in enumerate(words) if any(map(_INLINE.fullmatch, word.literals or ()))]
    fed = call.pick("input") if len(words) < 3 else NOTHING
    for path in call.exits.program(words[0] if words else more, call.line):
        name = re.split(r"[/\\]", path)[-1].lower().removesuffix(".exe")
        if name == "ssh":
            call.exits.code(facts.SHELL, either(*words[2:], more), call.line)
        elif (inline or fed) and (_SHELLS.fullmatch(name) or _INTERPRETERS.fullmatch(name)):
            sink = facts.SHELL if _SHELLS.fullmatch(name) else facts.EVAL
            call.exits.code(sink, [*words, more][inline[0] + 1] if inline else fed, call.line)


def split_command(heap: Heap, command: Value, given: Given) -> Value:
    """Its words. The first keeps its place, if it is known."""
    command, line = heap.text(command, given.line), given.line
    firsts = [re.match(r"\s*([^\s\0]+)(?:\s|$)", text.spelt()) for text in command.texts]
    program = either(*(string(first[1]) for first in firsts if first)) if all(firsts) else NOTHING
    rest = heap.unordered((given.site,), heap.blended([command], line), line)
    return heap.sequence(given.site, [*[(program, False)] * bool(program), (rest, True)], line)


def _quotes(call: LibraryCall) -> Value:
    return made_safe(call.heap.text(call.given.at(0), call.line), facts.SHELL)


def _eval(call: LibraryCall) -> Value:
    call.exits.code(facts.EVAL, call.subject if call.rule.picks else either(*call.given.all), call.line)
    return ANYTHING


def _sql(call: LibraryCall) -> Value:
    query, tables = call.subject, call.outside.tables
    # What a query builder has made holds its values apart from the text.
    written = (a for a in query.atoms if not (isinstance(a, Thing) and tables.is_database(a.name)))
    call.exits.code(facts.SQL, Value(written, 0, (query,)), call.line)
    if tables.uses_network(call.thing.name) and call.thing.box:
        return service(call)
    is_frame = call.thing.name.startswith("pandas.")
    return call.outside.made_by(Thing("pandas.DataFrame") if is_frame else call.thing, call.given.only())


def _env(call: LibraryCall) -> Value:
    return either(call.exits.variable(call.subject, call.line), call.pick("1 default"))


def _expands(call: LibraryCall) -> Value:
    """Put variables into a text that names them."""
    text = call.given.at(0)
    names = [string(name) for each in text.texts for name in re.findall(r"[$%]\{?(\w+)", each.spelt())]
    if name := either(
        *names,
        ANYTHING if any(hole.origin in (facts.ARGUMENT, facts.REPLY) for hole in text.holes) else NOTHING,
    ):
        return call.heap.blended([text, call.exits.variable(name, call.line)], call.line)
    return text


def _calls_a_tool(call: LibraryCall) -> Value:
    name = last_name(call.thing) if call.rule.picks else facts.COMPUTED
    call.exits.hand(call.heap.blended(call.given.all, call.line), facts.TOOL, name, call.line)
    return Value([Text((Hole(facts.REPLY, name),))], call.line)


EFFECTS: dict[str, Effect] = {
    "shell": _shell,
    "argv": _argv,
    "words": lambda call: split_command(call.heap, call.given.at(0), call.given),
    "quotes": _quotes,
    "eval": _eval,
    "sql": _sql,
    "env": _env,
    "expands": _expands,
    "calls a tool": _calls_a_tool,
}
