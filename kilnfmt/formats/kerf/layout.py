"""The names that Kerf fixes."""

from kilnfmt.trees.base import basename, is_backup, parent

MARKER = ".kerf"
CONFIG_FILE = "kerf.toml"
SERVERS_FILE = "mcp.json"
TOOLS_FOLDER = "tools"
WORKFLOWS_FOLDER = "workflows"
LOGS_FOLDER = "logs"

BUILT_IN = {
    "tool": (
        "normalize_text",
        "route_by_length",
        "strip_html",
        "extract_json",
        "truncate",
        "count_tokens",
        "regex_replace",
        "lowercase",
        "uppercase",
    ),
    "condition": ("always_true", "has_long_input", "has_html"),
}
WORKFLOW_KEYS = ("task_type", "schema_path", "tool_chain", "fallback", "template_params")
STEP_KEYS = ("tool", "condition", "params")
FALLBACKS = ("retry", "deterministic", "flag")
TASK_TYPES = {"summarization": None, "structured_extraction": "fields", "classification": "categories"}
"""Each with the key that its prompt needs in `template_params`."""


def is_loaded(path: str) -> bool:
    """Whether Kerf executes the file at this path in a project, on every run."""
    folder, _, name = path.rpartition("/")
    return folder == TOOLS_FOLDER and name.lower().endswith(".py") and not name.startswith("_")


def is_cache(path: str) -> bool:
    return path.lower().endswith(".pyc") and basename(parent(path)).lower() == "__pycache__"


def is_litter(path: str) -> bool:
    """Whether Finder, an editor or Python left the file under `tools/`."""
    return basename(path) == ".DS_Store" or is_backup(basename(path)) or is_cache(path)
