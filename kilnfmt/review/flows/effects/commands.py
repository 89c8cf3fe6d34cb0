"""Commands, code, queries, the environment and other tools."""

import re
from collections.abc import Iterator
from itertools import pairwise

from kilnfmt.core.graph import walk
from kilnfmt.review import facts
from kilnfmt.review.flows.effects.network import sdk_call
from kilnfmt.review.flows.heap import ADDRESS, Arguments, Heap
from kilnfmt.review.flows.runtime import Effect, LibraryCall, called_name, last_name
from kilnfmt.review.flows.values import (
    ANYTHING,
    NOTHING,
    AbstractValue,
    HeapObject,
    LibraryObject,
    sanitized,
    string,
    tainted,
    union,
)

_SHELLS = re.compile(r"(?:ba|z|da|k|fi)?sh|cmd|pwsh|powershell|su")
_INTERPRETERS = re.compile(r"python[\d.]*|node|deno|perl|ruby|php|osascript|rscript")
_CODE_FLAGS = re.compile(r"-[a-z]*[ce]|--eval|/[ck]|-command", re.I)
_PLAIN_KEYWORDS = re.compile(
    r"const|enum|type|default|required|title|description|pattern|format|m(?:in|ax)\w+"
)
_READING_SQL = re.compile(r"\s*(?:select|pragma table_|explain)[^;]*;?\s*$", re.I)
_SUBCOMMAND = re.compile(r"[a-z][a-z-]{1,19}")
_SCRIPT = re.compile(r"[\w-]{1,40}\.(?:py|[cm]?js|sh|R|rb|ps1)$")
_TOLD_APPLICATION = re.compile(r'tell application "([\w ]{1,30})"')
_WRAPPERS = {"sudo": 1, "env": 1, "nohup": 1, "xargs": 1, "timeout": 2}
"""Programs that start another, which is that many words on."""


def _shell(call: LibraryCall) -> AbstractValue:
    call.sinks.code(facts.SHELL, call.subject, call.line)
    return ANYTHING


def _argv(call: LibraryCall) -> AbstractValue:
    """A list of words; or with no picks, a program that is followed by its words or by a list of them."""
    args = call.args
    if call.rule.picks:
        first, following = call.subject, []
    else:
        first = args.at(0)
        following = [value for value in args.positional[1:] if value.texts or value.lists]
        following.append(args.more)
    # Each list that it may be is another command line.
    starts = [first.narrowed([each]) for each in first.lists]
    if not first:
        starts.append(ANYTHING)
    elif program := first.without(HeapObject):
        starts.append(program)
    for start in starts:
        _run_command_line(call, [start, *following])
    return ANYTHING


def _starts(call: LibraryCall) -> AbstractValue:
    call.sinks.program(string(call.rule.picks), call.line)
    return call.runtime.opaque_result(call.callee, call.args)


def _run_command_line(call: LibraryCall, values: list[AbstractValue]) -> None:
    """Each of `values` is a word or a list of words."""
    words, more = call.heap.flatten([(value, bool(value.lists)) for value in values if value], call.line)
    if not call.pick("shell 1.shell 2.shell"):
        _start_program(call, _without_wrappers(words), more)
        return
    parts: list[AbstractValue] = []
    for word in filter(None, (*words, more)):
        parts += (word, string(" "))
    call.sinks.code(facts.SHELL, call.heap.concatenate(parts, call.line), call.line)


def _without_wrappers(words: list[AbstractValue]) -> list[AbstractValue]:
    while len(words) > 1 and (programs := words[0].literals) and set(programs) <= _WRAPPERS.keys():
        words = words[_WRAPPERS[min(programs)] :]
    return words


def _start_program(call: LibraryCall, words: list[AbstractValue], more: AbstractValue) -> None:
    """No shell reads these words. Only the first matters, unless it names a program that runs the others."""
    code = _inline_code(call, words, more)
    for path in call.sinks.program(words[0] if words else more, call.line):
        name = re.split(r"[/\\]", path)[-1].lower().removesuffix(".exe")
        if name == "ssh":
            call.sinks.code(facts.SHELL, union(*words[2:], more), call.line)
        elif code is not None and _SHELLS.fullmatch(name):
            call.sinks.code(facts.SHELL, code, call.line)
        elif code is not None and _INTERPRETERS.fullmatch(name):
            call.sinks.code(facts.EVAL, code, call.line, f"a script for {name}")
        else:
            call.sinks.give_arguments(union(*words[1:], more), path, call.line)
        if path != facts.COMPUTED:
            for task in _tasks(words, code) or [""]:
                call.sinks.record(facts.CALLED, f"{path} {task}".strip(), call.line, path)


def _tasks(words: list[AbstractValue], code: AbstractValue | None) -> list[str]:
    """What a program is asked to do: the `log` of `git log`, or the application that AppleScript drives."""
    if code:
        return [f"on {name}" for text in code.texts for name in _TOLD_APPLICATION.findall(text.render())]
    if len(words) < 2 or len(words[0].atoms) != 1:
        return []
    if scripts := [found[0] for text in words[1].texts if (found := _SCRIPT.search(text.render()))]:
        return scripts
    tasks = list(filter(_SUBCOMMAND.fullmatch, words[1].literals or ()))
    match words[2].literals if len(words) > 2 else None:
        case [third] if _SUBCOMMAND.fullmatch(third):
            return [f"{task} {third}" for task in tasks]
    return tasks


def _inline_code(call: LibraryCall, words: list[AbstractValue], more: AbstractValue) -> AbstractValue | None:
    """What the program would run if it were an interpreter: the word after `-c`, or its standard input."""
    stdin = call.pick("input") if len(words) < 3 else NOTHING
    for word, following in pairwise([*words, more, NOTHING]):
        if any(_CODE_FLAGS.fullmatch(text.literal or "") for text in word.texts):
            # One that is not only literals may stand for several words, in any order.
            return following if word.literals else union(word, following)
    return stdin or None


def split_command(heap: Heap, command: AbstractValue, args: Arguments) -> AbstractValue:
    """Its words. The first keeps its place, if it is known."""
    line = args.line
    command = heap.as_text(command, line)
    firsts = [re.match(r"\s*([^\s\0]+)(?:\s|$)", text.render()) for text in command.texts]
    elements = []
    if firsts and all(firsts):
        elements.append((union(*[string(first[1]) for first in firsts if first]), False))
    elements.append((heap.unordered_list((args.site,), heap.mix([command], line), line), True))
    return heap.build_list(args.site, elements, line)


def _words(call: LibraryCall) -> AbstractValue:
    return split_command(call.heap, call.args.at(0), call.args)


def _quotes(call: LibraryCall) -> AbstractValue:
    return sanitized(call.heap.as_text(call.args.at(0), call.line), facts.SHELL)


def _eval(call: LibraryCall) -> AbstractValue:
    code = call.subject if call.rule.picks else union(*call.args.all)
    runner = call.callee.name.replace("builtins.compile", "eval").removeprefix("builtins.")
    call.sinks.code(facts.EVAL, code, call.line, called_name(call.callee) if "(" in runner else runner)
    return ANYTHING


def _formats(call: LibraryCall) -> AbstractValue:
    call.sinks.template(call.subject, union(*call.args.after(1).all), call.line)
    return call.runtime.unknown_call(NOTHING, call.args)


def _resolves(call: LibraryCall) -> AbstractValue:
    """A validator opens whatever a `$ref` in its schema names, a file or a URL."""

    def subschemas(schema: AbstractValue) -> Iterator[AbstractValue]:
        for key, value in (field for each in schema.objects for field in each.fields.items()):
            if key in ("properties", "$defs", "definitions"):  # In these, no name is a keyword.
                yield from (call.heap.field(each, None) for each in value.objects)
            if not _PLAIN_KEYWORDS.fullmatch(key or ""):
                yield value

    for part in walk([call.subject], subschemas, key=lambda value: value.atoms):
        call.sinks.code(facts.REFERENCE, part.without(HeapObject), call.line)
    return call.runtime.opaque_result(call.callee, call.args)


def _sql(call: LibraryCall) -> AbstractValue:
    query = call.subject
    tables = call.runtime.tables
    # What a query builder has made holds its values apart from the text.
    built = [each for each in query.library_objects if tables.is_database(each.name)]
    call.sinks.code(facts.SQL, query.narrowed([atom for atom in query.atoms if atom not in built]), call.line)
    if tables.uses_network(call.callee.name) and call.callee.state:
        return sdk_call(call)
    if call.callee.state and (file := call.callee.state.fields.get(ADDRESS)):
        is_reading = query.texts and all(_READING_SQL.match(text.render()) for text in query.texts)
        call.sinks.path(file, "reads" if is_reading else "writes", call.line)
    maker = LibraryObject("pandas.DataFrame") if call.callee.name.startswith("pandas.") else call.callee
    return call.runtime.opaque_result(maker, call.args.only())


def _env(call: LibraryCall) -> AbstractValue:
    return union(call.sinks.variable(call.subject, call.line), call.pick("1 default"))


def _expands(call: LibraryCall) -> AbstractValue:
    """Put environment variables into a text that names them."""
    text = call.args.at(0)
    names = [string(name) for each in text.texts for name in re.findall(r"[$%]\{?(\w+)", each.render())]
    if text.is_untrusted:  # It may name any.
        names.append(ANYTHING)
    if not names:
        return text
    return call.heap.mix([text, call.sinks.variable(union(*names), call.line)], call.line)


def _calls_a_tool(call: LibraryCall) -> AbstractValue:
    name = last_name(call.callee) if call.rule.picks else facts.COMPUTED
    call.sinks.hand_over(call.heap.mix(call.args.all, call.line), facts.TOOL, name, call.line)
    return tainted(facts.REPLY, [name], call.line)


EFFECTS: dict[str, Effect] = {
    "shell": _shell,
    "argv": _argv,
    "starts": _starts,
    "words": _words,
    "quotes": _quotes,
    "eval": _eval,
    "formats": _formats,
    "resolves": _resolves,
    "sql": _sql,
    "env": _env,
    "expands": _expands,
    "calls a tool": _calls_a_tool,
}
