"""Undo what a text may be wrapped in: compression, base64, UTF-16, and the escapes of JSON, URLs and HTML.

What is opened can be packed again the same way, or traced back to where it was written.
"""

from __future__ import annotations

import binascii
import io
import json
import re
import sys
from bisect import bisect_right
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from kilnfmt.errors import KilnfmtError

# Mail and some APIs break it into lines.
BASE64 = re.compile(
    r"(?<![\w+/-])(?:(?:[A-Za-z0-9+/]{60,76}+\r?\n)++[A-Za-z0-9+/]*+|[\w+/-]{10,}+)={0,2}", re.ASCII
)
_FROM_URL_SAFE = str.maketrans("-_", "+/")
_TO_URL_SAFE = str.maketrans("+/", "-_")
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1a\x1c-\x1f\udc80-\udcff]")

_COMPRESSIONS = {
    b"\x1f\x8b\x08": "gzip",
    b"\x28\xb5\x2f\xfd": "zstd",
    b"\xfd7zXZ\x00": "xz",
    b"PK\x03\x04": "zip",
    b"7z\xbc\xaf\x27\x1c": "7z",
    b"Rar!\x1a\x07": "rar",
    b"\x04\x22\x4d\x18": "lz4",
    **{b"BZh%d1AY&SY" % level: "bzip2" for level in range(1, 10)},
}
_MAGIC = tuple(_COMPRESSIONS)
_ZLIB_STARTS = (b"\x78\x01", b"\x78\x5e", b"\x78\x9c", b"\x78\xda")
_WIDE_ENCODINGS = {b"\xff\xfe": "utf-16-le", b"\xfe\xff": "utf-16-be"}

_BACKSLASH = r"""\\u[dD][89abAB][\da-fA-F]{2}\\u[dD][c-fC-F][\da-fA-F]{2}|\\u[\da-fA-F]{4}|\\["'\\/bfnrt]"""
_PERCENT = r"%[0-7][\da-fA-F]|%[c-fC-F][\da-fA-F](?:%[89abAB][\da-fA-F]){1,3}"
_ENTITY = r"&(?:amp|lt|gt|quot|apos|#\d{1,6}|#[xX][\da-fA-F]{1,5});"
JSON_ESCAPE = re.compile(_BACKSLASH, re.ASCII)
ANY_ESCAPE = re.compile(f"{_BACKSLASH}|{_PERCENT}|{_ENTITY}", re.ASCII)

_ENTITIES = {"&amp;": "&", "&lt;": "<", "&gt;": ">", "&quot;": '"', "&apos;": "'"}


class Sealed(KilnfmtError):
    """Data cannot be opened, so nothing is known of what it holds. The message continues "it holds"."""


class Unpacked(NamedTuple):
    data: bytes
    pack: Callable[[bytes], bytes]


def as_text(data: bytes) -> str:
    """Any bytes, in a form that `as_bytes` turns back."""
    return data.decode(errors="surrogateescape")


def as_bytes(text: str) -> bytes:
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:  # JSON can spell half of a surrogate pair.
        return text.encode(errors="backslashreplace")


def is_text(text: str) -> bool:
    return _CONTROL.search(text) is None


def from_base64(word: str) -> bytes | None:
    digits = "".join(word.split()).rstrip("=").translate(_FROM_URL_SAFE)
    try:
        return binascii.a2b_base64(digits + "=" * (-len(digits) % 4), strict_mode=True)
    except ValueError:
        return None


def to_base64(data: bytes, like: str) -> str:
    """With the alphabet and the padding of `like`, on one line."""
    word = binascii.b2a_base64(data, newline=False).decode()
    if "-" in like or "_" in like:
        word = word.translate(_TO_URL_SAFE)
    if len("".join(like.split())) % 4:
        word = word.rstrip("=")
    return word + like[len(like.rstrip()) :]


def unpacked(data: bytes, most: int) -> Unpacked | None:
    """None if it is not packed. Raises `Sealed` if it cannot be opened within `most` bytes."""
    opened: Unpacked | None
    if data.startswith(_MAGIC):
        [kind] = [kind for magic, kind in _COMPRESSIONS.items() if data.startswith(magic)]
        opened = _decompressed(kind, data, most)
    elif data.startswith(_ZLIB_STARTS):
        opened = _inflated(data, most)
    else:
        return _from_utf16(data)
    if opened and len(opened.data) > most:
        raise Sealed("compressed data that is too large to search")
    return opened


def _decompressed(kind: str, data: bytes, most: int) -> Unpacked:
    import gzip

    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd

    try:
        if kind == "gzip":
            return Unpacked(gzip.open(io.BytesIO(data)).read(most + 1), partial(gzip.compress, mtime=0))
        if kind == "zstd":
            return Unpacked(zstd.open(io.BytesIO(data)).read(most + 1), zstd.compress)
        if kind == "zip":
            return Unpacked(_zip_members(data, most), _refuse_to_zip)
    except Exception as error:  # Each library has errors of its own.
        raise Sealed(f"{kind} data that cannot be opened ({error})") from None
    raise Sealed(f"{kind} data, which kilnfmt cannot open")


def _inflated(data: bytes, most: int) -> Unpacked | None:
    """Two bytes are too few to tell by, so what does not open is taken to be something else."""
    import zlib

    inflater = zlib.decompressobj()
    try:
        content = inflater.decompress(data, most + 1)
    except zlib.error:
        return None
    is_whole = inflater.eof and not inflater.unused_data
    return Unpacked(content, zlib.compress) if is_whole or len(content) > most else None


def _zip_members(data: bytes, most: int) -> bytes:
    import zipfile

    content = bytearray()
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        for member in archive.infolist():
            with archive.open(member) as stream:
                part = stream.read(most + 1 - len(content))
            if part.startswith(_MAGIC):
                raise ValueError(f"{member.filename} is compressed again")
            content += part + b"\n"
            if len(content) > most:
                break
    return bytes(content)


def _refuse_to_zip(_: bytes) -> bytes:
    raise Sealed("a zip with a secret in it")


def _from_utf16(data: bytes) -> Unpacked | None:
    """UTF-16, as UTF-8. With no mark at its start, it shows by the zeros between its first letters."""
    encoding = _WIDE_ENCODINGS.get(data[:2])
    if encoding is None and b"\0" in data[:2] and len(data) >= 8:
        zeros = [byte == 0 for byte in data[:8]]
        if zeros in ([False, True] * 4, [True, False] * 4):
            encoding = "utf-16-be" if zeros[0] else "utf-16-le"
    if encoding is None:
        return None
    try:
        return Unpacked(data.decode(encoding).encode(), lambda changed: changed.decode().encode(encoding))
    except UnicodeError:
        return None


class Unescaped(NamedTuple):
    text: str
    origin: Callable[[int], int]
    """Given an offset in `text`, that in the text with the escapes."""


def unescaped(text: str, escapes: re.Pattern[str] = ANY_ESCAPE) -> Unescaped:
    """One layer of them is undone."""
    pieces: list[str] = []
    # After each escape: the offset in the result, and that in `text`.
    ends = [0]
    origins = [0]
    for match in escapes.finditer(text):
        plain = text[origins[-1] : match.start()]
        meant = _meaning(match[0])
        pieces += (plain, meant)
        ends.append(ends[-1] + len(plain) + len(meant))
        origins.append(match.end())

    def origin(offset: int) -> int:
        index = bisect_right(ends, offset) - 1
        return origins[index] + offset - ends[index]

    return Unescaped("".join(pieces) + text[origins[-1] :], origin)


def _meaning(escape: str) -> str:
    if escape == "\\'":
        return "'"
    if escape.startswith("\\"):
        return str(json.loads(f'"{escape}"'))
    if escape.startswith("%"):
        return bytes.fromhex(escape.replace("%", "")).decode(errors="replace")[0]
    if escape in _ENTITIES:
        return _ENTITIES[escape]
    return chr(int(escape[3:-1], 16) if escape[2] in "xX" else int(escape[2:-1]))
