"""Find the bytecode in `__pycache__` that Python would run in place of a source, and that is not its own."""

from importlib.util import MAGIC_NUMBER, source_hash

from kilnfmt import limits
from kilnfmt.languages.python import bytecode
from kilnfmt.trees.base import Times, Tree, Unreadable, basename, join, parent

_OPTIMISATIONS = {"opt-1": 1, "opt-2": 2}
# How far apart the two times of a file that was just written can be, on a disk with a coarse clock.
_CLOCK_SECONDS = 2
# What compilers from 3.10 on put in bytecode of their own accord.
_COMPILERS_WORDS = """
    __annotate__ __annotate_func__ __annotations__ __classcell__ __classdict__ __classdictcell__
    __conditional_annotations__ __doc__ __firstlineno__ __static_attributes__ __type_params__
    0 defaults dictcomp format generic generic_base genexpr kwdefaults lambda listcomp locals of parameters
    return setcomp type_params
"""


def why_suspect(tree: Tree, path: str, data: bytes) -> str | None:
    """What is wrong with a cached file, as the rest of a sentence about it. None if nothing is."""
    steps = basename(path).split(".")[:-1]  # NAME.TAG, or NAME.TAG.opt-N
    optimize = _OPTIMISATIONS.get(steps[-1].lower(), 0)
    stem = ".".join(steps[: -2 if optimize else -1])
    # Python caches a file that is called just ".py" as it would "py.py".
    sources = ["py.py", ".py"] if stem.lower() == "py" else [f"{stem}.py"]
    for name in sources:
        if cause := _compare(tree, path, data, join(parent(parent(path)), name), optimize):
            return cause
    return None


def _compare(tree: Tree, path: str, data: bytes, source_path: str, optimize: int) -> str | None:
    try:
        source = tree.read(source_path)
    except Unreadable:
        return None  # Python opens a cached file only for a source that it has found.
    header = bytecode.read_header(data)
    if len(data) <= bytecode.HEADER_BYTES or not _is_used(header, source, tree.times(source_path)):
        return None
    start = f"would run in place of {basename(source_path)}"
    if len(source) > limits.CODE_BYTES or len(data) > limits.BYTECODE_BYTES:
        return f"{start}, and is too large to be compared with it"
    try:
        if not _fits(data, source, optimize):
            return f"{start}, and holds other code"
    except bytecode.Malformed:
        return f"{start}, and is not bytecode that kilnfmt can read"
    if header.magic != MAGIC_NUMBER and not _was_written_here(tree.times(path), tree.times(source_path)):
        return f"{start}, was not made from it here, and is for a Python other than kilnfmt's"
    return None


def _is_used(header: bytecode.Header, source: bytes, times: Times | None) -> bool:
    """Whether Python takes the file for fresh. In a commit or a zip, the source may get any date."""
    if header.is_hashed:
        can_compare = header.is_checked and header.magic == MAGIC_NUMBER
        return not can_compare or header.source_hash == source_hash(source)
    if header.source_size != len(source):
        return False
    return times is None or header.source_mtime == int(times[0]) % 2**32


def _fits(data: bytes, source: bytes, optimize: int) -> bool:
    """This Python's bytecode must be the source's exactly. Of another's, only the words can be compared."""
    cached = bytecode.read_contents(data)
    own = bytecode.compiled_contents(source, optimize)
    if data.startswith(MAGIC_NUMBER):
        return own is not None and own.digest == cached.digest
    known = {_COMPILERS_WORDS, source.decode(errors="replace")}
    if own is not None:
        known |= own.texts
    return bytecode.words_in(cached.texts) <= bytecode.words_in(known)


def _was_written_here(cached: Times | None, source: Times | None) -> bool:
    """Whether it was written after its source arrived, and not unpacked or copied with an earlier date."""
    if cached is None or source is None:
        return False
    cached_modified, cached_changed = cached
    _, source_changed = source
    return abs(cached_changed - cached_modified) <= _CLOCK_SECONDS and cached_modified >= source_changed
