"""Check, approve, review and migrate AI-agent tools that are kept in Git.

The names in ``__all__`` are the public API. Every submodule is internal.
"""

__version__ = "0.1.0"

TYPE_CHECKING = False
if TYPE_CHECKING:
    from kilnfmt.api.run import Approved, require_approved
    from kilnfmt.author.allow import allow_tool
    from kilnfmt.author.edit import edit_tool
    from kilnfmt.author.new import new_tool
    from kilnfmt.author.rename import rename_tool
    from kilnfmt.author.retire import archive_tool, remove_tool
    from kilnfmt.author.target import Outcome
    from kilnfmt.errors import KilnfmtError
    from kilnfmt.formats.kiln.project import CodeTool, KilnProject, open_project
    from kilnfmt.migrate.migration import migrate_tools
    from kilnfmt.migrate.values import Migration
    from kilnfmt.run.gate import NotApproved

__all__ = [
    "Approved",
    "CodeTool",
    "KilnProject",
    "KilnfmtError",
    "Migration",
    "NotApproved",
    "Outcome",
    "allow_tool",
    "archive_tool",
    "edit_tool",
    "migrate_tools",
    "new_tool",
    "open_project",
    "remove_tool",
    "rename_tool",
    "require_approved",
]

# Git hooks import this package many times a day, so nothing is loaded until it is asked for.
_HOMES = {
    "Approved": "kilnfmt.api.run",
    "CodeTool": "kilnfmt.formats.kiln.project",
    "KilnProject": "kilnfmt.formats.kiln.project",
    "KilnfmtError": "kilnfmt.errors",
    "Migration": "kilnfmt.migrate.values",
    "NotApproved": "kilnfmt.run.gate",
    "Outcome": "kilnfmt.author.target",
    "allow_tool": "kilnfmt.author.allow",
    "archive_tool": "kilnfmt.author.retire",
    "edit_tool": "kilnfmt.author.edit",
    "migrate_tools": "kilnfmt.migrate.migration",
    "new_tool": "kilnfmt.author.new",
    "open_project": "kilnfmt.formats.kiln.project",
    "remove_tool": "kilnfmt.author.retire",
    "rename_tool": "kilnfmt.author.rename",
    "require_approved": "kilnfmt.api.run",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'kilnfmt' has no attribute {name!r}")
        from importlib import import_module

        return getattr(import_module(_HOMES[name]), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
