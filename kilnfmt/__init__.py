"""Check, approve, review and migrate AI-agent tools that are kept in Git.

The names in ``__all__`` are the public API. Every submodule is internal.
"""

__version__ = "0.1.0"

TYPE_CHECKING = False
if TYPE_CHECKING:
    from kilnfmt.api.build import Built, build_tool, list_builds
    from kilnfmt.api.check import Formatting, check_tools, format_tools
    from kilnfmt.api.convert import export_tool, import_tools
    from kilnfmt.api.dev import develop_tool
    from kilnfmt.api.graph import GraphNode, ToolDetails, call_graph, show_tool
    from kilnfmt.api.init import init_project
    from kilnfmt.api.new import new_tool
    from kilnfmt.api.review import review_source
    from kilnfmt.api.rules import Explanation, explain_rule, list_rules
    from kilnfmt.api.run import Approved, Recording, choose_python, require_approved, run_tool, snapshot_tool
    from kilnfmt.api.serve import serve_tools
    from kilnfmt.api.signing import (
        Revocation,
        Signing,
        add_signer,
        list_signers,
        remove_signer,
        revoke_versions,
        sign_tools,
    )
    from kilnfmt.api.status import Items, list_tools, trust_status
    from kilnfmt.api.sync import install_hooks, pull_changes, scan_checkout, uninstall_hooks, watch_folder
    from kilnfmt.api.testing import run_tests
    from kilnfmt.api.trust import (
        Approval,
        TakenOver,
        UnknownDigest,
        diff_tools,
        trust_from,
        trust_tools,
        untrust_tools,
    )
    from kilnfmt.author.allow import allow_tool
    from kilnfmt.author.builder.conversation import Conversation
    from kilnfmt.author.builder.trial import Trial
    from kilnfmt.author.builder.user import BuildUser
    from kilnfmt.author.edit import edit_tool
    from kilnfmt.author.outcome import Outcome
    from kilnfmt.author.pin import Pin, pin_server
    from kilnfmt.author.rename import rename_tool
    from kilnfmt.author.replace import replace_tool
    from kilnfmt.author.retire import archive_tool, remove_tool
    from kilnfmt.author.schema import sync_schema
    from kilnfmt.author.stubs import Written, write_stubs
    from kilnfmt.convert.exporting import Exported
    from kilnfmt.core.finding import Finding, Findings
    from kilnfmt.core.locks import editing_synced_clones
    from kilnfmt.core.unread import NotRead
    from kilnfmt.errors import KilnfmtError
    from kilnfmt.formats.kiln.guard.entry_points import guard
    from kilnfmt.formats.kiln.project import CodeTool, KilnProject, open_project
    from kilnfmt.migrate.importing import Import
    from kilnfmt.migrate.migration import migrate_tools
    from kilnfmt.migrate.updating import Update, update_tools
    from kilnfmt.migrate.values import Migration
    from kilnfmt.review.gains import Change
    from kilnfmt.review.grants import Grant
    from kilnfmt.review.model import Review, ReviewedItem
    from kilnfmt.review.pins import ChangedPin
    from kilnfmt.review.prompts import ChangedPrompt
    from kilnfmt.review.steps import ValueFlow
    from kilnfmt.run.calling import NotApproved
    from kilnfmt.run.interpreter import Interpreter
    from kilnfmt.run.job import CallRefused, RunResult
    from kilnfmt.run.launch.command import Sandbox
    from kilnfmt.run.own_snapshots import ForeignSnapshot
    from kilnfmt.run.testing import Suite
    from kilnfmt.sync.alarm import Alarm
    from kilnfmt.sync.merge import merge_tool_files
    from kilnfmt.sync.pull import Incoming, Pull
    from kilnfmt.trust.signing.signers import Signer
    from kilnfmt.trust.status import Item

__all__ = [
    "Alarm",
    "Approval",
    "Approved",
    "BuildUser",
    "Built",
    "CallRefused",
    "Change",
    "ChangedPin",
    "ChangedPrompt",
    "CodeTool",
    "Conversation",
    "Explanation",
    "Exported",
    "Finding",
    "Findings",
    "ForeignSnapshot",
    "Formatting",
    "Grant",
    "GraphNode",
    "Import",
    "Incoming",
    "Interpreter",
    "Item",
    "Items",
    "KilnProject",
    "KilnfmtError",
    "Migration",
    "NotApproved",
    "NotRead",
    "Outcome",
    "Pin",
    "Pull",
    "Recording",
    "Review",
    "ReviewedItem",
    "Revocation",
    "RunResult",
    "Sandbox",
    "Signer",
    "Signing",
    "Suite",
    "TakenOver",
    "ToolDetails",
    "Trial",
    "UnknownDigest",
    "Update",
    "ValueFlow",
    "Written",
    "add_signer",
    "allow_tool",
    "archive_tool",
    "build_tool",
    "call_graph",
    "check_tools",
    "choose_python",
    "develop_tool",
    "diff_tools",
    "edit_tool",
    "editing_synced_clones",
    "explain_rule",
    "export_tool",
    "format_tools",
    "guard",
    "import_tools",
    "init_project",
    "install_hooks",
    "list_builds",
    "list_rules",
    "list_signers",
    "list_tools",
    "merge_tool_files",
    "migrate_tools",
    "new_tool",
    "open_project",
    "pin_server",
    "pull_changes",
    "remove_signer",
    "remove_tool",
    "rename_tool",
    "replace_tool",
    "require_approved",
    "review_source",
    "revoke_versions",
    "run_tests",
    "run_tool",
    "scan_checkout",
    "serve_tools",
    "show_tool",
    "sign_tools",
    "snapshot_tool",
    "sync_schema",
    "trust_from",
    "trust_status",
    "trust_tools",
    "uninstall_hooks",
    "untrust_tools",
    "update_tools",
    "watch_folder",
    "write_stubs",
]

# Git hooks import this package many times a day, so nothing is loaded until it is asked for.
_HOMES = {
    "kilnfmt.api.build": "Built build_tool list_builds",
    "kilnfmt.api.check": "Formatting check_tools format_tools",
    "kilnfmt.api.convert": "export_tool import_tools",
    "kilnfmt.api.dev": "develop_tool",
    "kilnfmt.api.graph": "GraphNode ToolDetails call_graph show_tool",
    "kilnfmt.api.init": "init_project",
    "kilnfmt.api.new": "new_tool",
    "kilnfmt.api.review": "review_source",
    "kilnfmt.api.rules": "Explanation explain_rule list_rules",
    "kilnfmt.api.run": "Approved Recording choose_python require_approved run_tool snapshot_tool",
    "kilnfmt.api.serve": "serve_tools",
    "kilnfmt.api.signing": (
        "Revocation Signing add_signer list_signers remove_signer revoke_versions sign_tools"
    ),
    "kilnfmt.api.status": "Items list_tools trust_status",
    "kilnfmt.api.sync": "install_hooks pull_changes scan_checkout uninstall_hooks watch_folder",
    "kilnfmt.api.testing": "run_tests",
    "kilnfmt.api.trust": "Approval TakenOver UnknownDigest diff_tools trust_from trust_tools untrust_tools",
    "kilnfmt.author.allow": "allow_tool",
    "kilnfmt.author.builder.conversation": "Conversation",
    "kilnfmt.author.builder.trial": "Trial",
    "kilnfmt.author.builder.user": "BuildUser",
    "kilnfmt.author.edit": "edit_tool",
    "kilnfmt.author.outcome": "Outcome",
    "kilnfmt.author.pin": "Pin pin_server",
    "kilnfmt.author.rename": "rename_tool",
    "kilnfmt.author.replace": "replace_tool",
    "kilnfmt.author.retire": "archive_tool remove_tool",
    "kilnfmt.author.schema": "sync_schema",
    "kilnfmt.author.stubs": "Written write_stubs",
    "kilnfmt.convert.exporting": "Exported",
    "kilnfmt.core.finding": "Finding Findings",
    "kilnfmt.core.locks": "editing_synced_clones",
    "kilnfmt.core.unread": "NotRead",
    "kilnfmt.errors": "KilnfmtError",
    "kilnfmt.formats.kiln.guard.entry_points": "guard",
    "kilnfmt.formats.kiln.project": "CodeTool KilnProject open_project",
    "kilnfmt.migrate.importing": "Import",
    "kilnfmt.migrate.migration": "migrate_tools",
    "kilnfmt.migrate.updating": "Update update_tools",
    "kilnfmt.migrate.values": "Migration",
    "kilnfmt.review.gains": "Change",
    "kilnfmt.review.grants": "Grant",
    "kilnfmt.review.pins": "ChangedPin",
    "kilnfmt.review.prompts": "ChangedPrompt",
    "kilnfmt.review.steps": "ValueFlow",
    "kilnfmt.review.model": "Review ReviewedItem",
    "kilnfmt.run.calling": "NotApproved",
    "kilnfmt.run.interpreter": "Interpreter",
    "kilnfmt.run.job": "CallRefused RunResult",
    "kilnfmt.run.launch.command": "Sandbox",
    "kilnfmt.run.own_snapshots": "ForeignSnapshot",
    "kilnfmt.run.testing": "Suite",
    "kilnfmt.sync.alarm": "Alarm",
    "kilnfmt.sync.merge": "merge_tool_files",
    "kilnfmt.sync.pull": "Incoming Pull",
    "kilnfmt.trust.signing.signers": "Signer",
    "kilnfmt.trust.status": "Item",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        from importlib import import_module

        for module, names in _HOMES.items():
            if name in names.split():
                return getattr(import_module(module), name)
        raise AttributeError(f"module 'kilnfmt' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
