"""A tree over a zip file. Nothing is ever unpacked to disk, and only the files asked for are inflated."""

import io
import re
import stat
import struct
import zipfile
import zlib
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import IO

from kilnfmt import limits
from kilnfmt.errors import KilnfmtError
from kilnfmt.trees.base import FILE, LINK, SPECIAL, TooLarge, Unreadable, fold, parent
from kilnfmt.trees.listed import ListedTree

# The table of contents is held in memory. This much lists about 300,000 files of a Kiln project.
CONTENTS_BYTES = 64 * 1024 * 1024
# All that may be inflated from one zip. 20,000 tools come to about 40 MiB.
INFLATED_BYTES = 256 * 1024 * 1024
# Text shrinks about tenfold. A zip that is past INFLATED_BYTES and shrinks this much is a bomb.
EXPANSION_RATIO = 100
# Each level of a path is stored, so the cost of one name grows with the square of its depth.
PATH_DEPTH = 100

_UTF8_FLAG = 0x800
_ENCRYPTED_FLAG = 0x1
_UNICODE_PATH = 0x7075
_DAMAGE = (zipfile.BadZipFile, zlib.error, struct.error, EOFError, OSError, ValueError, NotImplementedError)
_UNSAFE = "do not unpack it; ask for a zip made with `git archive`"


class _BoundedFile(io.BufferedReader):
    """zipfile loads the table of contents in one read, before its size can be asked for."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size is not None and size > CONTENTS_BYTES:
            message = f"{self.name} lists too many files: over {CONTENTS_BYTES >> 20} MiB of names"
            raise KilnfmtError(message, "zip the project without its run data")
        return super().read(size)


class ZipTree(ListedTree):
    def __init__(self, archive: zipfile.ZipFile, members: list[tuple[str, zipfile.ZipInfo]]) -> None:
        # Which of two such files is left after unpacking depends on the program and the disk.
        spellings = Counter(fold(path) for path, _ in members)
        self._repeated = {path for path, _ in members if spellings[fold(path)] > 1}
        super().__init__((path, SPECIAL if path in self._repeated else _kind(info)) for path, info in members)
        self._archive = archive
        self._members = dict(members)
        self._inflated: dict[str, bytes] = {}
        self._allowance = INFLATED_BYTES

    def mode_of(self, path: str) -> int | None:
        mode = self._members[self._resolve(path)[0]].external_attr >> 16
        # A zip from Windows has no modes. No zip may make a file that other users can write.
        return mode & 0o755 if mode & stat.S_IRUSR else None

    def _special(self, path: str) -> Unreadable:
        if path in self._repeated:
            return Unreadable(path, "is in the zip twice, if case and accents are ignored", _UNSAFE)
        return super()._special(path)

    def _content(self, path: str) -> bytes:
        if path not in self._inflated:
            self._inflated[path] = self._inflate(path, self._members[path])
        return self._inflated[path]

    def _inflate(self, path: str, info: zipfile.ZipInfo) -> bytes:
        if info.file_size > limits.FILE_BYTES:
            raise TooLarge(path, lambda: self._pieces(path, info))
        with self._opened(path, info) as stream:
            self._allowance -= info.file_size
            if self._allowance < 0:
                message = f"the tools in {self._archive.filename} expand to over {INFLATED_BYTES >> 20} MiB"
                raise KilnfmtError(f"{message}, the most that kilnfmt reads from a zip", _UNSAFE)
            return stream.read(info.file_size + 1)

    def _pieces(self, path: str, info: zipfile.ZipInfo) -> Iterator[bytes]:
        with self._opened(path, info) as stream:
            while piece := stream.read(limits.START_BYTES):
                yield piece

    @contextmanager
    def _opened(self, path: str, info: zipfile.ZipInfo) -> Iterator[IO[bytes]]:
        if info.flag_bits & _ENCRYPTED_FLAG:
            raise Unreadable(path, "is encrypted", "unpack the zip with its password, and give the folder")
        # zipfile cannot stop the other methods part of the way through a bomb.
        if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise Unreadable(path, "is not compressed with deflate", "zip it again with the default method")
        try:
            with self._archive.open(info) as stream:
                yield stream
        except _DAMAGE as error:
            raise Unreadable(path, f"is damaged in the zip: {error}", "download the zip again") from None


@contextmanager
def open_zip(path: str, *, not_wrappers: Collection[str] = ()) -> Iterator[ZipTree]:
    """A lone folder around everything is taken off, unless its name is in `not_wrappers`."""
    with _BoundedFile(io.FileIO(path)) as stream:
        try:
            archive = zipfile.ZipFile(stream)
            members = [(name, info) for info in archive.infolist() if (name := _file_path(path, info))]
        except _DAMAGE as error:
            raise KilnfmtError(f"{path} is not a readable zip: {error}", "download it again") from None
        expanded = sum(info.file_size for info in archive.infolist())
        if expanded > max(INFLATED_BYTES, EXPANSION_RATIO * stream.seek(0, io.SEEK_END)):
            message = f"{path} would expand to {expanded >> 20:,} MiB, over {EXPANSION_RATIO} times its size"
            raise KilnfmtError(message, _UNSAFE)
        _refuse_files_as_folders(path, {name for name, _ in members})
        yield ZipTree(archive, _unwrapped(members, not_wrappers))


def _file_path(archive: str, info: zipfile.ZipInfo) -> str | None:
    """Where a member would be unpacked to, or None for a folder and for what macOS adds."""
    name = _name(info).replace("\\", "/")
    steps = [step for step in name.split("/") if step not in ("", ".")]
    if ".." in steps or re.match(r"/|[A-Za-z]:/", name) or "\0" in name:
        raise KilnfmtError(f"{archive} holds a path that leads out of its folder: {name}", _UNSAFE)
    if len(steps) > PATH_DEPTH:
        raise KilnfmtError(f"{archive} nests folders more than {PATH_DEPTH} levels deep", _UNSAFE)
    if name.endswith("/") or not steps or steps[0] == "__MACOSX" or steps[-1] == ".DS_Store":
        return None
    return "/".join(steps)


def _name(info: zipfile.ZipInfo) -> str:
    """The name that unzip would use. macOS writes UTF-8 without setting the flag that says so."""
    raw = info.orig_filename.encode("utf-8" if info.flag_bits & _UTF8_FLAG else "cp437")
    position = 0
    while position + 4 <= len(info.extra):
        tag, size = struct.unpack_from("<HH", info.extra, position)
        field = info.extra[position + 4 : position + 4 + size]
        position = position + 4 + size
        if tag == _UNICODE_PATH and field[5:] and field[1:5] == struct.pack("<L", zlib.crc32(raw)):
            return field[5:].decode()
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return info.orig_filename


def _refuse_files_as_folders(archive: str, files: set[str]) -> None:
    """A link with members below it is how a zip writes outside its folder."""
    folders = {parent(path) for path in files}
    while folders := folders - {""}:
        if both := folders & files:
            raise KilnfmtError(f"{archive} holds {min(both)} both as a folder and as a file or link", _UNSAFE)
        folders = {parent(path) for path in folders}


def _unwrapped(
    members: list[tuple[str, zipfile.ZipInfo]], not_wrappers: Collection[str]
) -> list[tuple[str, zipfile.ZipInfo]]:
    tops = {path.partition("/")[:2] for path, _ in members}
    if len(tops) != 1 or any(not slash or name in not_wrappers for name, slash in tops):
        return members
    return [(path.partition("/")[2], info) for path, info in members]


def _kind(info: zipfile.ZipInfo) -> str:
    # Any other type is unpacked as a plain file: `zip` marks what it read from a pipe as a pipe.
    return LINK if stat.S_ISLNK(info.external_attr >> 16) else FILE
