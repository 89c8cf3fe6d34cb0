"""Files. An effect's name is also the verb by which a report says what is done with the path."""

from kilnfmt.review.flows.effects.network import sdk_call
from kilnfmt.review.flows.heap import ADDRESS, Arguments
from kilnfmt.review.flows.runtime import OPEN_FILE, Effect, LibraryCall, Runtime, last_name
from kilnfmt.review.flows.values import ANYTHING, AbstractValue, LibraryObject, string

# Call rules name the methods of these.
_ARCHIVE = f"{OPEN_FILE}archive"
_TEMPORARY = f"{OPEN_FILE}temporary"

_METHODS_BY_VERB = {
    "reads": "read_text read_bytes",
    "writes": "write_text write_bytes touch chmod symlink_to hardlink_to rename",
    "creates": "mkdir",
    "deletes": "unlink rmdir",
    "lists": "iterdir glob rglob walk",
    "looks at": "exists is_file is_dir stat",
    "opens": "open",
}
PATH_METHODS = {method: verb for verb, methods in _METHODS_BY_VERB.items() for method in methods.split()}
_FIELDS_OF_DATA = ("open", "exists", "stat", "walk", "touch", "glob", "rename", "is_file", "is_dir")
ONLY_OF_PATHS = PATH_METHODS.keys() - _FIELDS_OF_DATA
"""Those that are taken for a path's even where they are not called, as in `to_thread(path.unlink)`."""


def path_method(runtime: Runtime, path: AbstractValue, name: str, args: Arguments) -> AbstractValue:
    """A call of one of `pathlib.Path`'s methods."""
    if name.endswith("glob"):
        path = runtime.join_path([path, args.at(0)], args.line)
    if name in ("rename", "symlink_to", "hardlink_to"):
        runtime.sinks.path(args.at(0), "writes", args.line)
    verb = _verb_for_mode(runtime.pick(args, "0 mode")) if name == "open" else PATH_METHODS[name]
    return _access(runtime, path, verb, args)


def _unbound_method(call: LibraryCall) -> AbstractValue:
    return path_method(call.runtime, call.args.at(0), last_name(call.callee), call.args.after(1))


def _access(runtime: Runtime, path: AbstractValue, verb: str, args: Arguments) -> AbstractValue:
    """Record the use of a path. Returns the open file, which holds whatever is written to it anywhere."""
    heap, line = runtime.heap, args.line
    content = runtime.sinks.path(path, verb, line)
    if verb == "lists":
        return runtime.join_path([path, ANYTHING], line)
    if verb in ("looks at", "creates", "deletes"):
        return ANYTHING
    files = []
    for text in content.texts:
        state = heap.object_at(text)
        heap.put(state, None, AbstractValue([text], line))
        if verb == "writes":
            written = [value for value in args.all if value.atoms != path.atoms]
            heap.put(state, None, heap.mix(written, line))
        files.append(LibraryObject(OPEN_FILE, state))
    return AbstractValue(files, line)


def _verb_for_mode(mode: AbstractValue) -> str:
    if not mode:
        return "reads"
    letters = set("".join(mode.literals or ["+"]))
    if "+" in letters:
        return "uses"
    return "writes" if letters & set("wax") else "reads"


def _is_open_file(value: AbstractValue) -> bool:
    return any(each.name.startswith((OPEN_FILE, "io.")) for each in value.library_objects)


def _renamed(files: AbstractValue, name: str) -> AbstractValue:
    return AbstractValue([LibraryObject(name, file.state) for file in files.library_objects], files.line)


def _opens(call: LibraryCall) -> AbstractValue:
    path = call.subject
    verb = _verb_for_mode(call.pick("1 mode"))
    files = path if _is_open_file(path) else _access(call.runtime, path, verb, call.args)
    return _renamed(files, _ARCHIVE) if call.callee.name.startswith(("zipfile", "tarfile")) else files


def _packs(call: LibraryCall) -> AbstractValue:
    """Add a file to an archive."""
    if call.callee.state:
        call.heap.put(call.callee.state, None, _access(call.runtime, call.subject, "reads", call.args))
    return ANYTHING


def _temporary(call: LibraryCall) -> AbstractValue:
    """With picks, it gives a descriptor and a path."""
    path = call.runtime.join_path([call.pick("dir") or string("$TMPDIR"), string("tmp*")], call.line)
    file = _renamed(_access(call.runtime, path, "writes", call.args.only()), _TEMPORARY)
    return call.heap.list_of(call.args.site, [file, path], call.line) if call.rule.picks else file


def _downloads(call: LibraryCall) -> AbstractValue:
    response = call.sinks.request(call.pick("0 url"), [call.pick("3 data")], call.line)
    if not call.subject:
        return response
    return _access(call.runtime, call.subject, "writes", call.args.only(response))


def _on_a_path(call: LibraryCall) -> AbstractValue:
    """Many readers take an open file or a URL just as well."""
    runtime, callee, args = call.runtime, call.callee, call.args
    path = call.subject
    verb = call.rule.effect
    if _is_open_file(path) or not path:
        return runtime.opaque_result(callee, args)
    if any(text.render().startswith(("http://", "https://")) for text in path.texts):
        return runtime.opaque_result(callee, args.only(call.sinks.request(path, [], call.line)))
    if path.literals == [":memory:"]:
        return runtime.opaque_result(callee, args.only())
    content = _access(runtime, path, verb, args)
    if callee.state and verb == "reads":  # A parser keeps what it has read.
        call.heap.put(callee.state, None, content)
    return runtime.opaque_result(callee, args.only(content)) if verb in ("reads", "uses") else content


def _database(call: LibraryCall) -> AbstractValue:
    """A connection remembers its file, so that each query can say what it does to that."""
    connection = _on_a_path(call._replace(rule=call.rule._replace(effect="uses")))
    if call.subject.literals != [":memory:"]:
        call.heap.put(call.heap.object_at(call.args.site), ADDRESS, call.subject)
    return connection


def _copies(call: LibraryCall) -> AbstractValue:
    """The picks are the source's and the target's, with a comma between them."""
    source, target = map(call.pick, call.rule.picks.split(","))
    content = _access(call.runtime, source, "reads", call.args)
    return _access(call.runtime, target, "writes", call.args.only(content))


def _uploads(call: LibraryCall) -> AbstractValue:
    file = call.subject
    if file and not _is_open_file(file):
        file = _access(call.runtime, file, "reads", call.args)
    return sdk_call(call._replace(args=call.args.only(file, *call.args.all)))


def _private(call: LibraryCall) -> AbstractValue:
    """It gives what the file that the rule names holds."""
    return _access(call.runtime, string(call.rule.picks), "reads", call.args)


def _joins(call: LibraryCall) -> AbstractValue:
    if call.args.positional and not any(call.args.all):
        return ANYTHING  # What it is given has been lost, and is not the current folder.
    return call.runtime.join_path([*call.args.positional, call.args.more], call.line)


EFFECTS: dict[str, Effect] = {
    **dict.fromkeys(("reads", "writes", "creates", "deletes", "lists", "looks at", "uses"), _on_a_path),
    "opens": _opens,
    "path method": _unbound_method,
    "database": _database,
    "copies": _copies,
    "packs": _packs,
    "temporary": _temporary,
    "downloads": _downloads,
    "uploads": _uploads,
    "private": _private,
    "joins": _joins,
}
