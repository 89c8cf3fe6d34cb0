"""What a piece of code can do, for each language."""

import re
from collections.abc import Callable, Iterator
from functools import partial

from kilnfmt import limits
from kilnfmt.core.decoding import conflict_in, split_lines
from kilnfmt.core.giving_up import cached_with_reasons, give_up, watching
from kilnfmt.languages.library import DYNAMIC_CODE, NETWORK
from kilnfmt.languages.sdks import sdks
from kilnfmt.review import facts
from kilnfmt.review.exposure import with_exposures
from kilnfmt.review.facts import COMPUTED, HOST, KIND_BEHIND, PATH, SOME_HOST
from kilnfmt.review.support import CodeUse, Entry, HostNames

# Far more than a tool needs. A syntax tree takes some hundred times the memory of its text.
CODE_CHARACTERS = 256 * 1024
_MARKER = re.compile(r"([<|=>])\1{6}(?: |$)")


@cached_with_reasons(4096)
def uses_in(
    language: str,
    text: str,
    host: HostNames | None = None,
    provided: frozenset[str] = frozenset(),
    entry: Entry | None = None,
) -> tuple[CodeUse, ...]:
    """Its capabilities and the facts about them. Never raises.

    What cannot be resolved, code that does not parse included, is DYNAMIC_CODE.

    `text` may be only a function's body. `provided` names the modules that it can import and that are
    reviewed in their own right, such as the tool beside a test.
    """
    read = partial(_uses_in, language, host=host or HostNames(), provided=provided, entry=entry or Entry())
    with watching() as reasons:
        uses = _with_conflict(text, read)
    for reason in reasons:
        give_up(reason)
    if reasons and all(use.kind != DYNAMIC_CODE for use in uses):
        return (CodeUse(DYNAMIC_CODE, 1, 1, f"code in which {min(reasons)}"), *uses)
    return uses


def _with_conflict(text: str, read: Callable[[str], tuple[CodeUse, ...]]) -> tuple[CodeUse, ...]:
    """Code with a merge conflict can do what any of its sides can."""
    uses = read(text)
    conflict = any("not parse" in use.detail for use in uses) and conflict_in("", text)
    if not conflict:
        return uses
    marker = CodeUse(facts.CONFLICT, conflict.line, 1, "git's conflict markers", facts.IN_CONFLICT)
    return (marker, *dict.fromkeys(use for side in _sides(text) for use in read(side)))


def _sides(text: str) -> Iterator[str]:
    """Ours, the base if it is there, and theirs, with each line in its place."""
    for wanted in "<|=" if "\n|||||||" in text else "<=":
        side = ">"
        kept = []
        for line in split_lines(text):
            if marker := _MARKER.match(line):
                side = marker[1]
            kept.append(line if side in (wanted, ">") and not marker else "")
        yield "\n".join(kept)


def _uses_in(
    language: str, text: str, host: HostNames, provided: frozenset[str], entry: Entry
) -> tuple[CodeUse, ...]:
    if language == "text":
        return ()  # Data. Code that would run it has a capability of its own.
    most = limits.CODE_BYTES if entry.offered else CODE_CHARACTERS  # One file may hold all a server's tools.
    if len(text) > most:
        give_up(f"values are not followed through more than {most:,} characters of code")
        return (CodeUse(DYNAMIC_CODE, 1, 1, f"over {most:,} characters of code, too many to read"),)
    if language == "python":
        from kilnfmt.review.languages import python

        uses = python.uses(text, provided, host, entry)
    elif language == "javascript":
        from kilnfmt.review.languages import javascript

        uses = javascript.uses(text, host, entry)
    else:
        return (CodeUse(DYNAMIC_CODE, 1, 1, f"{language} code, which kilnfmt cannot read"),)
    found: dict[object, CodeUse] = {}
    for use in sorted(with_exposures(reconciled(list(uses))), key=lambda use: (use.line, use.column)):
        found.setdefault((use.kind, use.line, use.detail, use.words, use.unreached), use)
    return tuple(found.values())


def reconciled(uses: list[CodeUse], *, has_hosts: bool = False) -> list[CodeUse]:
    """Names and values are followed apart. What only one of the two has found is never left out."""
    reached = [use for use in uses if not use.unreached]
    kinds = {use.kind for use in reached}
    lacks_host = HOST not in kinds and not has_hosts
    if lacks_host and (request := _first_request(reached, has_paths=PATH in kinds)):
        uses.append(request._replace(kind=HOST, detail=COMPUTED, words=_likely_host(request)))
    implied = []
    for use in reached:
        kind = KIND_BEHIND.get(use.flow.sink if use.flow else use.kind) if use.kind in facts.FACTS else None
        if kind and kind not in kinds:
            kinds.add(kind)
            detail = use.detail if use.flow else f"the {use.kind} {use.detail}"
            implied.append(CodeUse(kind, use.line, use.column, detail, source=use.source))
    return uses + implied


def _likely_host(request: CodeUse) -> str:
    sdk = sdks("python").get(request.detail.partition(".")[0])
    return f"a host that is by default {sdk.host}" if sdk and sdk.host else SOME_HOST


def _first_request(uses: list[CodeUse], *, has_paths: bool) -> CodeUse | None:
    """The first use of the network that is more than an import, or the mention of a type."""
    for use in uses:
        if use.kind != NETWORK or use.words or use.detail.startswith(("import", "require")):
            continue
        may_open_a_file = has_paths and "sql" in use.detail.lower()
        if not may_open_a_file:
            return use
    return None
