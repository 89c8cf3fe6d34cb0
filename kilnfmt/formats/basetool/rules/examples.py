"""The tool that the BaseTool rules' examples vary."""

from kilnfmt.check.rule import Example

CODE = """\
from base import BaseTool


class Shout(BaseTool):
    name = "custom_shout"
    description = "Put a text in capitals."
    input_schema = {
        "type": "object",
        "properties": {"text": {"type": "string", "description": "The text."}},
        "required": ["text"],
    }

    def execute(self, params, ctx):
        return params["text"].upper()
"""
RESULT = 'params["text"].upper()'


def example(old: str = "", new: str = "", *, imports: str = "", **others: str) -> Example:
    """The tool with `old` replaced. Another file's name has `_` for its dot."""
    code = (f"import {imports}\n\n" if imports else "") + CODE.replace(old, new)
    files = {"shout.py": code} | {name.replace("_", "."): text for name, text in others.items()}
    return Example(files, files)
