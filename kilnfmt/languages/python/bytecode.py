"""Tell what a .pyc file holds, without `marshal.loads`, which is not safe on data from elsewhere."""

import marshal
import re
import warnings
from hashlib import sha256
from typing import NamedTuple

HEADER_BYTES = 16

_REFERABLE = 0x80
_SINGLETONS = "NFTS."
_FIXED_SIZES = {"i": 4, "g": 8, "y": 16}
_TEXT_ENCODINGS = {"u": "utf-8", "t": "utf-8", "a": "latin-1", "A": "latin-1", "z": "latin-1", "Z": "latin-1"}
# A code object's fields, in order: a number (n), an object (o), or one that only tracebacks use (-).
_CODE_FIELDS = "nnnnnooooo-oon-o"
_CODE_FIELDS_UP_TO_3_10 = "nnnnnnoooooo-on-"
_FIRST_MAGIC_OF_3_11 = 3450


class Malformed(Exception):
    """No compiler wrote these bytes."""


class Header(NamedTuple):
    magic: bytes
    """Differs between Python's minor versions."""
    is_hashed: bool
    is_checked: bool
    """For a hashed file: whether Python compares the hash at all."""
    source_hash: bytes
    source_mtime: int
    source_size: int


class Contents(NamedTuple):
    digest: bytes
    """Equal for equal code, wherever the file was compiled."""
    texts: set[str]
    """Every name and string."""


def read_header(data: bytes) -> Header:
    flags, mtime, size = (int.from_bytes(data[start : start + 4], "little") for start in (4, 8, 12))
    return Header(data[:4], bool(flags & 1), bool(flags & 2), data[8:16], mtime, size)


def read_contents(data: bytes) -> Contents:
    """Of a whole .pyc file. Raises `Malformed`."""
    is_old = int.from_bytes(data[:2], "little") < _FIRST_MAGIC_OF_3_11
    return _Reader(data[HEADER_BYTES:], _CODE_FIELDS_UP_TO_3_10 if is_old else _CODE_FIELDS).contents()


def compiled_contents(source: bytes, optimize: int) -> Contents | None:
    """What this Python would cache for the source, or None if it does not compile. Nothing is run."""
    try:
        with warnings.catch_warnings(action="ignore"):
            code = compile(source, "", "exec", dont_inherit=True, optimize=optimize)
        return _Reader(marshal.dumps(code), _CODE_FIELDS).contents()
    except (SyntaxError, ValueError, RecursionError, MemoryError, Malformed):
        return None


def words_in(texts: set[str]) -> set[str]:
    return set(re.findall(r"\w+", " ".join(texts)))


class _Object(NamedTuple):
    digest: bytes
    text: str | None = None


class _Reader:
    """Turns each marshalled object into a hash, so that one which is referred to often costs no more."""

    def __init__(self, data: bytes, code_fields: str) -> None:
        self._data = data
        self._code_fields = code_fields
        self._position = 0
        self._referable: list[_Object | None] = []
        self._texts: set[str] = set()

    def contents(self) -> Contents:
        try:
            return Contents(self._member(), self._texts)
        except (RecursionError, UnicodeDecodeError):
            raise Malformed from None

    def _member(self) -> bytes:
        found = self._object()
        if found.text is not None:
            self._texts.add(found.text)
        return found.digest

    def _object(self) -> _Object:
        byte = self._take(1)[0]
        kind = chr(byte & ~_REFERABLE)
        if not byte & _REFERABLE:
            return self._referred_to() if kind == "r" else self._value(kind)
        # Python gives these no number, so to accept one would shift all later references.
        if kind == "r" or kind in _SINGLETONS:
            raise Malformed
        number = len(self._referable)
        self._referable.append(None)
        found = self._referable[number] = self._value(kind)
        return found

    def _referred_to(self) -> _Object:
        number = self._count()
        found = self._referable[number] if number < len(self._referable) else None
        if found is None:
            raise Malformed
        return found

    def _value(self, kind: str) -> _Object:
        if kind in _TEXT_ENCODINGS:
            size = self._count(1 if kind in "zZ" else 4)
            text = self._take(size).decode(_TEXT_ENCODINGS[kind], "surrogatepass")
            return _Object(_hashed("u", text.encode("utf-8", "surrogatepass")), text)
        return _Object(_hashed(kind, self._content(kind)))

    def _content(self, kind: str) -> bytes:
        if kind in _SINGLETONS:
            return b""
        if kind in _FIXED_SIZES:
            return self._take(_FIXED_SIZES[kind])
        match kind:
            case "s":  # Bytes.
                return self._take(self._count())
            case "l":  # A long integer: a signed count, and digits of two bytes.
                count = self._take(4)
                return count + self._take(2 * abs(int.from_bytes(count, "little", signed=True)))
            case "(":  # A tuple.
                return b"".join(self._members(self._count()))
            case ")":  # A short tuple.
                return b"".join(self._members(self._count(1)))
            case ">":  # A frozenset.
                return b"".join(sorted(self._members(self._count())))
            case ":":  # A slice.
                return b"".join(self._members(3))
            case "c":
                return self._code()
        raise Malformed

    def _code(self) -> bytes:
        parts = []
        for field in self._code_fields:
            if field == "n":
                parts.append(self._take(4))
            elif field == "o":
                parts.append(self._member())
            else:
                self._object()
        return b"".join(parts)

    def _members(self, count: int) -> list[bytes]:
        return [self._member() for _ in range(count)]

    def _count(self, size: int = 4) -> int:
        return int.from_bytes(self._take(size), "little")

    def _take(self, size: int) -> bytes:
        start = self._position
        self._position += size
        if self._position > len(self._data):
            raise Malformed
        return self._data[start : self._position]


def _hashed(kind: str, content: bytes) -> bytes:
    return sha256(kind.encode() + content).digest()
