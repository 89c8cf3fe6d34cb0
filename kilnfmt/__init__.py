"""Check, approve, review and migrate AI-agent tools that are kept in Git.

The names in ``__all__`` are the public API. Every submodule is internal.
"""

__version__ = "0.1.0"

TYPE_CHECKING = False
if TYPE_CHECKING:
    from kilnfmt.convert.exporting import Exported
    from kilnfmt.core.finding import Finding, Findings
    from kilnfmt.core.locks import editing_synced_clones
    from kilnfmt.core.unread import NotRead
    from kilnfmt.errors import KilnfmtError
    from kilnfmt.formats.kiln.guard.entry_points import guard
    from kilnfmt.formats.kiln.write.project import CodeTool, KilnProject, open_project
    from kilnfmt.jobs.build.building import Built, build_tool, list_builds
    from kilnfmt.jobs.build.conversation import Conversation
    from kilnfmt.jobs.build.trial import Trial
    from kilnfmt.jobs.build.user import BuildUser
    from kilnfmt.jobs.check.checking import Formatting, check_tools, format_tools
    from kilnfmt.jobs.check.explain import Explanation, explain_rule, list_rules
    from kilnfmt.jobs.editor.dev import develop_tool
    from kilnfmt.jobs.editor.init import init_project
    from kilnfmt.jobs.hooks.alarm import Alarm
    from kilnfmt.jobs.hooks.merge_driver import merge_tool_files
    from kilnfmt.jobs.hooks.pull import Incoming, Pull
    from kilnfmt.jobs.hooks.syncing import (
        install_hooks,
        pull_changes,
        scan_checkout,
        uninstall_hooks,
        watch_folder,
    )
    from kilnfmt.jobs.migrate.converting import export_tool, import_tools
    from kilnfmt.jobs.migrate.importing import Import
    from kilnfmt.jobs.migrate.migration import migrate_tools
    from kilnfmt.jobs.migrate.results import Migration
    from kilnfmt.jobs.migrate.updating import Update, update_tools
    from kilnfmt.jobs.review.graph import GraphNode, ToolDetails, call_graph, show_tool
    from kilnfmt.jobs.review.reviewing import review_source
    from kilnfmt.jobs.run.pin import Pin, pin_server
    from kilnfmt.jobs.run.running import (
        Approved,
        Recording,
        choose_python,
        require_approved,
        run_tool,
        snapshot_tool,
    )
    from kilnfmt.jobs.run.testing import run_tests
    from kilnfmt.jobs.serve.serving import serve_tools
    from kilnfmt.jobs.stubs import Written, write_stubs
    from kilnfmt.jobs.trust.approving import (
        Approval,
        TakenOver,
        UnknownDigest,
        diff_tools,
        trust_from,
        trust_tools,
        untrust_tools,
    )
    from kilnfmt.jobs.trust.signing import (
        Revocation,
        Signing,
        add_signer,
        list_signers,
        remove_signer,
        revoke_versions,
        sign_tools,
    )
    from kilnfmt.jobs.trust.status import Items, list_tools, trust_status
    from kilnfmt.jobs.write.allow import allow_tool
    from kilnfmt.jobs.write.edit import edit_tool
    from kilnfmt.jobs.write.new import new_tool
    from kilnfmt.jobs.write.outcome import Outcome
    from kilnfmt.jobs.write.rename import rename_tool
    from kilnfmt.jobs.write.replace import replace_tool
    from kilnfmt.jobs.write.retire import archive_tool, remove_tool
    from kilnfmt.jobs.write.schema import sync_schema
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
    "kilnfmt.jobs.build.building": "Built build_tool list_builds",
    "kilnfmt.jobs.check.checking": "Formatting check_tools format_tools",
    "kilnfmt.jobs.migrate.converting": "export_tool import_tools",
    "kilnfmt.jobs.editor.dev": "develop_tool",
    "kilnfmt.jobs.review.graph": "GraphNode ToolDetails call_graph show_tool",
    "kilnfmt.jobs.editor.init": "init_project",
    "kilnfmt.jobs.write.new": "new_tool",
    "kilnfmt.jobs.review.reviewing": "review_source",
    "kilnfmt.jobs.check.explain": "Explanation explain_rule list_rules",
    "kilnfmt.jobs.run.running": "Approved Recording choose_python require_approved run_tool snapshot_tool",
    "kilnfmt.jobs.serve.serving": "serve_tools",
    "kilnfmt.jobs.trust.signing": (
        "Revocation Signing add_signer list_signers remove_signer revoke_versions sign_tools"
    ),
    "kilnfmt.jobs.trust.status": "Items list_tools trust_status",
    "kilnfmt.jobs.hooks.syncing": "install_hooks pull_changes scan_checkout uninstall_hooks watch_folder",
    "kilnfmt.jobs.run.testing": "run_tests",
    "kilnfmt.jobs.trust.approving": (
        "Approval TakenOver UnknownDigest diff_tools trust_from trust_tools untrust_tools"
    ),
    "kilnfmt.jobs.write.allow": "allow_tool",
    "kilnfmt.jobs.build.conversation": "Conversation",
    "kilnfmt.jobs.build.trial": "Trial",
    "kilnfmt.jobs.build.user": "BuildUser",
    "kilnfmt.jobs.write.edit": "edit_tool",
    "kilnfmt.jobs.write.outcome": "Outcome",
    "kilnfmt.jobs.run.pin": "Pin pin_server",
    "kilnfmt.jobs.write.rename": "rename_tool",
    "kilnfmt.jobs.write.replace": "replace_tool",
    "kilnfmt.jobs.write.retire": "archive_tool remove_tool",
    "kilnfmt.jobs.write.schema": "sync_schema",
    "kilnfmt.jobs.stubs": "Written write_stubs",
    "kilnfmt.convert.exporting": "Exported",
    "kilnfmt.core.finding": "Finding Findings",
    "kilnfmt.core.locks": "editing_synced_clones",
    "kilnfmt.core.unread": "NotRead",
    "kilnfmt.errors": "KilnfmtError",
    "kilnfmt.formats.kiln.guard.entry_points": "guard",
    "kilnfmt.formats.kiln.write.project": "CodeTool KilnProject open_project",
    "kilnfmt.jobs.migrate.importing": "Import",
    "kilnfmt.jobs.migrate.migration": "migrate_tools",
    "kilnfmt.jobs.migrate.updating": "Update update_tools",
    "kilnfmt.jobs.migrate.results": "Migration",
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
    "kilnfmt.jobs.hooks.alarm": "Alarm",
    "kilnfmt.jobs.hooks.merge_driver": "merge_tool_files",
    "kilnfmt.jobs.hooks.pull": "Incoming Pull",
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
