"""What the Python of Kiln's desktop app holds. It is frozen, so users cannot add to it."""

MAIN_PACKAGES = ("requests", "httpx", "yaml", "numpy", "scipy", "pydantic", "kiln_ai")
PACKAGES = frozenset(
    {
        *MAIN_PACKAGES,
        # Those cannot be imported without these.
        *("certifi", "charset_normalizer", "idna", "urllib3"),
        *("anyio", "h11", "httpcore"),
        *("annotated_types", "pydantic_core", "typing_extensions", "typing_inspection"),
        *("jinja2", "jsonschema", "litellm", "markupsafe", "mcp", "openai", "referencing"),
    }
)
LEFT_OUT = frozenset(
    {"dbm", "filecmp", "graphlib", "imaplib", "mailbox", "poplib", "sched", "shelve", "wave"}
    | {"urllib.robotparser"}
)
"""Standard modules that nothing in the app imports, so that its build does not take them along."""
