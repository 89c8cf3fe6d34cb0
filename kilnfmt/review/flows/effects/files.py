"""Files. An effect's name is also the verb by which a report says what is done with the path."""

from kilnfmt.review.flows.effects.network import service
from kilnfmt.review.flows.heap import Given
from kilnfmt.review.flows.runtime import FILE, Effect, LibraryCall, Outside
from kilnfmt.review.flows.values import ANYTHING, Thing, Value, string

ARCHIVE, TEMPORARY = f"{FILE}archive", f"{FILE}temporary"
_ARCHIVES = ("zipfile", "tarfile")
_PATH_METHODS = {
    "reads": "read_text read_bytes",
    "writes": "write_text write_bytes touch mkdir chmod symlink_to hardlink_to rename",
    "deletes": "unlink rmdir",
    "lists": "iterdir glob rglob walk",
    "looks at": "exists is_file is_dir stat",
    "opens": "open",
}
PATH_METHODS = {method: verb for verb, methods in _PATH_METHODS.items() for method in methods.split()}


def path_method(outside: Outside, path: Value, name: str, given: Given) -> Value:
    if name.endswith("glob"):
        path = outside.joined_path([path, given.at(0)], given.line)
    if name in ("rename", "symlink_to", "hardlink_to"):
        outside.exits.path(given.at(0), "writes", given.line)
    verb = _opening(outside.pick(given, "0 mode")) if name == "open" else PATH_METHODS[name]
    return _file(outside, path, verb, given)


def _file(outside: Outside, path: Value, verb: str, given: Given) -> Value:
    """What is written to a file is there when it is read."""
    heap, line = outside.heap, given.line
    content = outside.exits.path(path, verb, line)
    if verb == "lists":
        return outside.joined_path([path, ANYTHING], line)
    if verb in ("looks at", "deletes"):
        return ANYTHING
    files = [Thing(FILE, heap.box(text)) for text in content.texts]
    for text in content.texts:
        heap.put(heap.box(text), None, Value([text], line))
        if verb == "writes":
            heap.put(
                heap.box(text), None, heap.blended([v for v in given.all if v.atoms != path.atoms], line)
            )
    return Value(files, line)


def _opening(mode: Value) -> str:
    modes = "".join(mode.literals or ["+" * bool(mode)])
    return "uses" if "+" in modes else "writes" if set(modes) & set("wax") else "reads"


def _opens(call: LibraryCall) -> Value:
    path, verb = call.subject, _opening(call.pick("1 mode"))
    files = path if _is_open(path) else _file(call.outside, path, verb, call.given)
    return _known_as(ARCHIVE, files) if call.thing.name.startswith(_ARCHIVES) else files


def _known_as(name: str, files: Value) -> Value:
    return Value((Thing(name, file.box) for file in files.atoms if isinstance(file, Thing)), files.line)


def _packs(call: LibraryCall) -> Value:
    if call.thing.box:
        call.heap.put(call.thing.box, None, _file(call.outside, call.subject, "reads", call.given))
    return ANYTHING


def _temporary(call: LibraryCall) -> Value:
    """With picks, it gives a descriptor and a path."""
    path = call.outside.joined_path([call.pick("dir") or string("$TMPDIR"), string("tmp*")], call.line)
    file = _known_as(TEMPORARY, _file(call.outside, path, "writes", call.given.only()))
    return (
        call.heap.sequence(call.given.site, [(file, False), (path, False)], call.line)
        if call.rule.picks
        else file
    )


def _downloads(call: LibraryCall) -> Value:
    response = call.exits.request(call.pick("0 url"), [call.pick("3 data")], call.line)
    return (
        _file(call.outside, call.subject, "writes", call.given.only(response)) if call.subject else response
    )


def _on_a_path(call: LibraryCall) -> Value:
    """Many readers take an open file or a URL just as well."""
    outside, path, verb = call.outside, call.subject, call.rule.effect
    if _is_open(path) or not path:
        return outside.made_by(call.thing, call.given)
    if any(text.spelt().startswith(("http://", "https://")) for text in path.texts):
        return outside.made_by(call.thing, call.given.only(call.exits.request(path, [], call.line)))
    if path.literals == [":memory:"]:
        return outside.made_by(call.thing, call.given.only())
    content = _file(outside, path, verb, call.given)
    if call.thing.box and verb == "reads":  # A parser keeps what it has read.
        call.heap.put(call.thing.box, None, content)
    return outside.made_by(call.thing, call.given.only(content)) if verb in ("reads", "uses") else content


def _is_open(value: Value) -> bool:
    return any(isinstance(atom, Thing) and atom.name.startswith((FILE, "io.")) for atom in value.atoms)


def _copies(call: LibraryCall) -> Value:
    """The picks are the source's and the target's, with a comma between them."""
    source, target = map(call.pick, call.rule.picks.split(","))
    content = _file(call.outside, source, "reads", call.given)
    return _file(call.outside, target, "writes", call.given.only(content))


def _uploads(call: LibraryCall) -> Value:
    path = call.subject
    content = path if _is_open(path) or not path else _file(call.outside, path, "reads", call.given)
    return service(call._replace(given=call.given.only(content, *call.given.all)))


def _private(call: LibraryCall) -> Value:
    """It gives what the file that the rule names holds."""
    return _file(call.outside, string(call.rule.picks), "reads", call.given)


EFFECTS: dict[str, Effect] = {
    **dict.fromkeys(("reads", "writes", "deletes", "lists", "looks at", "uses"), _on_a_path),
    "opens": _opens,
    "copies": _copies,
    "packs": _packs,
    "temporary": _temporary,
    "downloads": _downloads,
    "uploads": _uploads,
    "private": _private,
    "joins": lambda call: call.outside.joined_path([*call.given.positional, call.given.more], call.line),
}
