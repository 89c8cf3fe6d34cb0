"""Take a draft out of a model's reply."""

import re

from markdown_it import MarkdownIt

from kilnfmt.core.decoding import split_lines
from kilnfmt.jobs.build.conversation import Draft

_LANGUAGES = ("python", "python3", "py", "")
# By the text, since a block that does not parse must still reach the check that says why.
_TESTS = re.compile(
    r"^(?:(?:async )?def test_?\w*\(|class Test|import tool\b|from tool import)", re.MULTILINE
)
_RUN = re.compile(r"^(?:async )?def run\(", re.MULTILINE)
_FUNCTION = re.compile(r"^(?:async def|def|class) ", re.MULTILINE)
_NAME = re.compile(r"^[#*> ]{0,6}name[*: `]{2,8}([a-z][a-z0-9_]{0,63})[`* ]*$", re.MULTILINE | re.IGNORECASE)


def draft_in(reply: str, earlier: Draft) -> Draft | None:
    """None if it has no code. What it leaves out stays as it was, and of several versions the last counts."""
    reply = "\n".join(split_lines(reply))
    # Local servers pass on what a reasoning model has thought, with any code that it tried there.
    answer = reply.rpartition("</think>")[2] if reply.lstrip().startswith("<think>") else reply
    blocks = [
        token.content
        for token in MarkdownIt("commonmark").disable("html_block").parse(answer)
        if token.type == "fence" and re.split(r"[\s:]", token.info.strip().lower())[0] in _LANGUAGES
    ]
    tests = [block for block in blocks if _TESTS.search(block) and not _RUN.search(block)]
    tests = [block for block in tests if _FUNCTION.search(block)] or tests
    others = [block for block in blocks if _FUNCTION.search(block) and block not in tests]
    tools = list(filter(_RUN.search, others)) or others
    if not (tools or tests):
        return None
    named = _NAME.search(answer)
    return Draft(
        code=tools[-1] if tools else earlier.code,
        tests=tests[-1] if tests else earlier.tests,
        name=named[1].lower() if named else earlier.name,
    )
