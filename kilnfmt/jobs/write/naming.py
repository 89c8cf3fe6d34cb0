"""Turn what a person types into names that Kiln accepts."""

import re
import unicodedata

from kilnfmt.convert.tool import snake_case
from kilnfmt.core.model import Artifact
from kilnfmt.core.project import Project
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.kiln.model.names import FUNCTION_NAME, function_name_fault, name_fault, tidy_name


def is_function_name(text: str) -> bool:
    return re.fullmatch(FUNCTION_NAME, text) is not None


def title_of(function: str) -> str:
    return " ".join(word.capitalize() for word in function.split("_") if word)


def display_name(text: str) -> str:
    """`text` without what Kiln forbids in a name, and with its accents in the form that Kiln demands."""
    name = "".join(" " if unicodedata.category(c) in ("Cc", "Cs") else c for c in text)
    while name != (tidied := tidy_name(name)):
        name = tidied
    if fault := name_fault(name):
        raise KilnfmtError(f"the name `{text}`, less what Kiln forbids, {fault}", "choose another name")
    return name


def function_name_for(text: str) -> str:
    if name := snake_case(text):
        return name
    raise KilnfmtError(f"no function name can be made from `{text}`", "give one with --function")


def require_valid_name(function: str) -> None:
    if fault := function_name_fault(function):
        raise KilnfmtError(f"the function name `{function}` {fault}", "give another with --function")


def require_free(project: Project, function: str, owner: Artifact | None = None) -> None:
    """Refuse a function name that is unfit, or that a live tool other than `owner` has."""
    require_valid_name(function)
    for other in project.artifacts:
        if other.function_name == function and not (other.archived or other.part_of or other is owner):
            message = f"{other.name} ({other.id}) is already called `{function}`"
            raise KilnfmtError(message, "give another function name with --function, or archive that tool")
