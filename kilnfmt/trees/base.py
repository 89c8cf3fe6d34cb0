"""What every tree offers, and which of its files are only an editor's.

Paths use forward slashes and are relative to the tree's root, which is "". Git hooks load this
module, so it imports nothing that Python has not loaded already.
"""

from kilnfmt import limits
from kilnfmt.errors import KilnfmtError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

FILE = "file"
FOLDER = "folder"
LINK = "link"
SPECIAL = "special"  # A pipe, a device, a submodule or a file in conflict.

Times = tuple[float, float]
"""A file's mtime, which an archive or `touch` can set, and its ctime, which only the disk does."""

LOCK_PREFIX = ".#"

_BACKUP_ENDINGS = ("~", ".py.bak", ".py.orig", ".py.save", "___jb_tmp___", "___jb_old___")
_SWAP_ENDINGS = (".kate-swp", *(f".sw{letter}" for letter in "klmnopx"))


class Unreadable(KilnfmtError):
    """Something is at `path`, but its content cannot be had. `cause` continues a sentence about it."""

    start = b""
    """How a file begins that is too large to read whole, if the tree can tell."""

    def __init__(self, path: str, cause: str, hint: str = "") -> None:
        super().__init__(f"{path or '.'} {cause}", hint)
        self.path = path
        self.cause = cause


class Missing(Unreadable):
    """No file to read, or no folder to list, is at `path`."""

    def __init__(self, path: str) -> None:
        super().__init__(path, "does not exist")


class TooLarge(Unreadable):
    """A file that is too large to hold. `pieces` gives all of it, a little at a time."""

    def __init__(self, path: str, pieces: "Callable[[], Iterable[bytes]]") -> None:
        cause = f"is larger than {limits.FILE_BYTES >> 20} MiB, the most that kilnfmt reads"
        super().__init__(path, cause, "move the data out of this file")
        self.pieces = pieces
        self.stamp = ""
        """For a file on disk, a text that changes whenever the file does."""


class Tree:
    root: str | None = None
    """The checkout folder that these paths stand for, if there is one."""
    is_confined = False
    """Whether it is a folder from elsewhere, so that nothing in it is to be believed."""

    def entries(self, folder: str) -> dict[str, str]:
        """Map each name in `folder` to FILE, FOLDER, LINK or SPECIAL, in sorted order.

        An editor's lock, which is a link to nothing, is left out.
        """
        raise NotImplementedError

    def read(self, path: str) -> bytes:
        """Return a file's bytes. Links are followed here and in `entries`, as a host would."""
        raise NotImplementedError

    def prefetch(self, paths: list[str]) -> None:
        """Say which files are about to be read, for trees that are quicker in bulk."""

    def mode_of(self, path: str) -> int | None:
        """A file's permission bits, if the tree keeps any."""
        return None

    def times(self, path: str) -> Times | None:
        """None unless the file is on a disk."""
        return None


def join(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder else name


def parent(path: str) -> str:
    return path.rpartition("/")[0]


def basename(path: str) -> str:
    return path.rpartition("/")[2]


def is_within(path: str, folder: str) -> bool:
    return not folder or path == folder or path.startswith(folder + "/")


def relative(path: str, folder: str) -> str:
    """`path` as seen from `folder`."""
    if not folder:
        return path
    if path.startswith(folder + "/") or path == folder:
        return path[len(folder) + 1 :]
    return "../" + relative(path, parent(folder))


def fold(name: str) -> str:
    """Names that are equal in this form are one name on the usual disks of macOS and Windows."""
    if name.isascii():
        return name.lower()
    from unicodedata import normalize

    return normalize("NFKD", name).casefold()


def dangling(path: str, target: str) -> Unreadable:
    return Unreadable(path, f"is a dangling link to {target}", "restore the target, or remove the link")


def escaping(path: str, target: str) -> Unreadable:
    cause = f"is a link that leads out of the project, to {target}"
    return Unreadable(path, cause, "replace the link with the file itself")


def is_lock_text(text: str) -> bool:
    """Whether it reads USER@HOST.PID or USER@HOST.PID:BOOT_TIME, which is where Emacs's lock links lead.

    With no slash in it, such a link that dangles here cannot lead to a file outside its folder elsewhere.
    """
    owner, _, process = text.rpartition(".")
    if "@" not in owner or "/" in text or "\\" in text:
        return False
    return process.replace(":", "", 1).isdecimal()


def is_backup(name: str) -> bool:
    """Whether an editor gives this name to a backup, an autosave or a swap file. No host loads one."""
    if name.endswith(_BACKUP_ENDINGS):
        return True
    if name.startswith(("#", ".~lock.")) and name.endswith("#"):
        return True
    return name.startswith(".") and name.endswith(_SWAP_ENDINGS)
