"""Tell by a file's name, or else by its bytes, whether it looks as if it can run."""

from kilnfmt.core.decoding import as_utf8
from kilnfmt.core.unread import AGENT_SETTINGS, COMMANDS, PROGRAM, SCRIPT, SKILL
from kilnfmt.trees.base import basename, parent

_SCRIPT_SUFFIXES = frozenset(
    {"py", "pyw", "ipynb", "js", "mjs", "cjs", "jsx", "ts", "mts", "cts", "tsx"}
    | {"sh", "bash", "zsh", "ksh", "fish", "command", "ps1", "psm1", "bat", "cmd", "vbs", "applescript"}
    | {"rb", "pl", "php", "lua", "r", "jl", "go", "rs", "java", "kts", "swift", "cs"}
)
_PROGRAM_SUFFIXES = frozenset(
    {"exe", "dll", "so", "dylib", "jar", "wasm", "node", "pyc", "pyd", "pyz", "whl", "mcpb", "dxt"}
)
_BUILD_FILES = frozenset(
    {"makefile", "gnumakefile", "justfile", "taskfile.yml", "package.json", ".envrc"}
    | {"dockerfile", "containerfile", "compose.yaml", "compose.yml"}
    | {"docker-compose.yaml", "docker-compose.yml"}
)
_SETTINGS_SUFFIXES = ("json", "jsonc", "toml", "yaml", "yml")
# Each can name servers, hooks or tasks. A leading "/" stands for any folder.
_AGENT_SETTINGS = (
    "/claude_desktop_config.json",
    "/.claude/settings.json",
    "/.claude/settings.local.json",
    "/.claude-plugin/plugin.json",
    "/hooks.json",
    "/.codex/config.toml",
    "/.gemini/settings.json",
    "/opencode.json",
    "/opencode.jsonc",
    "/.vscode/tasks.json",
    "/devcontainer.json",
    "/.devcontainer.json",
)
_PROGRAM_STARTS = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")


def suffix_of(path: str) -> str:
    """In lower case and without its dot. A name that only starts with a dot has none."""
    stem, _, suffix = basename(path).rpartition(".")
    return suffix.lower() if stem else ""


def reason_by_name(path: str) -> str | None:
    name = basename(path).lower()
    suffix = suffix_of(path)
    if suffix in _SCRIPT_SUFFIXES:
        return None if name.endswith(".d.ts") else SCRIPT
    if suffix in _PROGRAM_SUFFIXES:
        return PROGRAM
    if name in _BUILD_FILES:
        return COMMANDS
    if name == "skill.md":
        return SKILL
    if suffix in _SETTINGS_SUFFIXES:
        names_servers = "mcp" in name or basename(parent(path)) == "mcpServers"
        if names_servers or f"/{path}".lower().endswith(_AGENT_SETTINGS):
            return AGENT_SETTINGS
    return None


def reason_by_content(path: str, data: bytes) -> str | None:
    """For JSON, and for a file with no suffix."""
    if suffix_of(path) == "json":
        return AGENT_SETTINGS if b'"mcpServers"' in as_utf8(data) else None
    if data.startswith(b"#!"):
        return SCRIPT
    return PROGRAM if data.startswith(_PROGRAM_STARTS) else None
