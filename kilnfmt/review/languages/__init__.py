"""What a piece of code can do, for each language."""

from functools import lru_cache

from kilnfmt.review.support import DYNAMIC_CODE, HostNames, Use

# Far more than a tool needs. A syntax tree takes some hundred times the memory of its text.
CODE_CHARACTERS = 256 * 1024


@lru_cache(maxsize=4096)
def uses_in(
    language: str, text: str, host: HostNames | None = None, provided: frozenset[str] = frozenset()
) -> tuple[Use, ...]:
    """Never raises. What cannot be resolved, code that does not parse included, is DYNAMIC_CODE.

    `text` may be only a function's body. `provided` names the modules that it can import and that are
    reviewed in their own right, such as the tool beside a test.
    """
    if language == "text":
        return ()  # Data. Code that would run it has a capability of its own.
    if len(text) > CODE_CHARACTERS:
        return (Use(DYNAMIC_CODE, 1, 1, f"over {CODE_CHARACTERS:,} characters of code, too many to read"),)
    if language == "python":
        from kilnfmt.review.languages import python

        uses = python.uses(text, provided, host or HostNames())
    elif language == "javascript":
        from kilnfmt.review.languages import javascript

        uses = javascript.uses(text, host or HostNames())
    else:
        return (Use(DYNAMIC_CODE, 1, 1, f"{language} code, which kilnfmt cannot read"),)
    found: dict[tuple[str, int, str], Use] = {}
    for use in sorted(uses, key=lambda use: (use.line, use.column)):
        found.setdefault((use.kind, use.line, use.detail), use)
    return tuple(found.values())
