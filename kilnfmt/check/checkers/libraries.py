"""The packages that kilnfmt brings, so that their use is type-checked even if they are not installed."""

import ast
import os
import shutil
from collections.abc import Collection

from kilnfmt.check.installed import Installed
from kilnfmt.errors import KilnfmtError
from kilnfmt.languages.python.code import PythonCode

# For each module, the distributions and folders that hold its types.
LIBRARIES = {
    "requests": {"types-requests": "requests-stubs"},
    "yaml": {"types-PyYAML": "yaml-stubs"},
    "httpx": {"httpx": "httpx"},
    "pydantic": {"pydantic": "pydantic", "pydantic-core": "pydantic_core"},
}
# These stubs say more than the source of their packages does.
_STUBS = {"requests", "yaml"}
# Command lines, plugins and the old pydantic would only make mypy read more.
_LEFT_BEHIND = shutil.ignore_patterns("__pycache__", "*.so", "*.pyd", "_main.py", "mypy.py", "v1")


def copy_libraries(imported: Collection[str], installed: Installed | None, folder: str) -> None:
    """Put those of them that are needed where mypy looks first, but nothing that they import."""
    present = installed.names() if installed else set()
    for module in (LIBRARIES.keys() & imported) - present | (_STUBS & present):
        if os.path.isdir(os.path.join(folder, module)):
            continue  # An earlier run has used this folder.
        from importlib.metadata import distribution

        for name, source in LIBRARIES[module].items():
            try:
                origin = str(distribution(name).locate_file(source))
                shutil.copytree(
                    origin, os.path.join(folder, source.removesuffix("-stubs")), ignore=_LEFT_BEHIND
                )
            except (ImportError, FileNotFoundError) as error:
                raise KilnfmtError(f"{name} is not installed: {error}", "reinstall kilnfmt") from error


def may_be_overridden(code: PythonCode, type: str) -> bool:
    """Whether the type is a response, and the code has a client of its own, which may give something else."""
    bases = (code.dotted(base) or "" for node in code.nodes(ast.ClassDef) for base in node.bases)
    return "Response" in type and any(base.endswith(("Session", "Client")) for base in bases)
