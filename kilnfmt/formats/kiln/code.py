"""What Kiln demands of a tool's or a judge's code before it will load it."""

from kilnfmt.languages.python.parsing import SyntaxFault, parse_python
from kilnfmt.languages.python.signatures import definitions

CODE_BYTES = 64 * 1024
ENTRY_POINTS = {"code_tool": "run", "code_judge": "score"}


def code_size(text: str) -> int:
    return len(text.encode("utf-8", "surrogatepass"))


def code_fault(text: str, entry_point: str) -> str | None:
    """Why Kiln would refuse this code, if it would."""
    if code_size(text) > CODE_BYTES:
        return f"has {code_size(text):,} bytes, and Kiln takes at most {CODE_BYTES:,}"
    module = parse_python(text)
    if isinstance(module, SyntaxFault):
        return f"has a syntax error on line {module.line}: {module.message}"
    return None if definitions(module, entry_point) else f"must define `{entry_point}` at its top level"


KILN_CODE = ("code_tool", "code_judge")
