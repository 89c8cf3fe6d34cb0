"""Kiln's rules for display names, function names and folder names."""

import keyword
import re
import unicodedata
from collections.abc import Collection

from kilnfmt.trees.base import fold

FUNCTION_NAME = r"[a-z][a-z0-9_]{0,63}"
NAME_LENGTH = 120
RESERVED_PARAMETERS = ("self", "context")
"""Kiln passes arguments by keyword to a method that has parameters of these names itself."""
_FOLDER_NAME_LENGTH = 32
_FORBIDDEN = '/\\?%*:|"<>.,;='


def tidy_name(name: str) -> str:
    """What Kiln makes of `name`. It accepts a name only if this leaves it as it is."""
    spaced = (" " if c in _FORBIDDEN or c < " " else c for c in unicodedata.normalize("NFKD", name))
    return re.sub("_+", "_", re.sub(r"\s+", " ", "".join(spaced))).strip("_").strip()


def name_fault(name: str) -> str | None:
    """Why Kiln would refuse `name` as a display name, if it would."""
    if not 1 <= len(name) <= NAME_LENGTH:
        return f"must have 1 to {NAME_LENGTH} characters, not {len(name)}"
    if tidy_name(name) == name:
        return None
    if forbidden := [c for c in name if c in _FORBIDDEN or c < " "]:
        return f"must not contain {forbidden[0]!r}"
    if composed := [c for c in name if not unicodedata.is_normalized("NFKD", c)]:
        return f"must be in Unicode's NFKD form, and {composed[0]!r} is not"
    return "must not have doubled, leading or trailing spaces or underscores"


def function_name_fault(name: str) -> str | None:
    """Why `name` is no good as a new function name, if it is not."""
    if not re.fullmatch(FUNCTION_NAME, name):
        return "must be a lower-case letter, then up to 63 lower-case letters, digits and underscores"
    if keyword.iskeyword(name):
        return "is a Python keyword, so no code could call it"
    return "is one that Kiln keeps for itself" if name in ("list_tools", "task_response") else None


def folder_name(id: str, name: str) -> str:
    """The folder that Kiln would make. An id is tidied too, so that none can lead elsewhere."""
    prefix = tidy_name(id).encode(errors="ignore")[:64].decode(errors="ignore")
    suffix = tidy_name(name[:_FOLDER_NAME_LENGTH]).encode(errors="ignore").decode()
    return f"{prefix or 'tool'} - {suffix or 'tool'}"


def free_folder_name(id: str, name: str, taken: Collection[str]) -> str:
    """`folder_name`, numbered if need be. `taken` holds the `fold` of each folder that is there."""
    wanted = folder_name(id, name)
    choice = wanted
    number = 1
    while fold(choice) in taken:
        number += 1
        choice = f"{wanted} ({number})"
    return choice


def new_id() -> str:
    import secrets

    return str(10**11 + secrets.randbelow(9 * 10**11))
