"""The prompts and skills that have changed since an earlier commit, and that name a tool."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kilnfmt.core.decoding import split_lines
from kilnfmt.core.model import PIN
from kilnfmt.core.project import Project
from kilnfmt.core.tasks import Prompt
from kilnfmt.trust.diff import diff_texts

# Of a longer diff, only lines that name a tool are kept.
DIFF_LINES = 200


class ChangedPrompt(NamedTuple):
    label: str
    path: str
    line: int
    state: str
    """Either "new" or "changed"."""
    tools: Sequence[str]
    """Those that it names, or named before: a warning against one may have been taken out."""
    diff: Sequence[str] = ()
    lines_left_out: int = 0
    problem: str | None = None
    """Why it cannot be read. It may then name any tool."""


def changed_prompts(before: Project | None, after: Project) -> Iterator[ChangedPrompt]:
    old = [prompt._replace(text=_tidied(prompt.text)) for prompt in before.prompts()] if before else []
    earlier = {(prompt.owner, prompt.place): prompt for prompt in old}
    known = {(p.owner, place, p.text, p.problem) for p in old for place in (p.place, None)}
    names: set[str] | None = None
    for prompt in after.prompts():
        was, text = earlier.get((prompt.owner, prompt.place)), _tidied(prompt.text)
        # A new run config freezes a copy of a prompt that its task already has.
        is_known = (prompt.owner, was and prompt.place, text, prompt.problem) in known
        if is_known and (text or not prompt.problem):
            continue
        change = ChangedPrompt(prompt.label, prompt.path, prompt.line or 1, "changed" if was else "new", ())
        if prompt.problem:
            yield change._replace(problem=prompt.problem)
            continue
        names = _tool_names(after) if names is None else names
        named = list(prompt.naming(names))
        if tools := dict.fromkeys(name for _, name in (*named, *(was.naming(names) if was else ()))):
            diff = _diff(was.text if was else None, text)
            kept = diff if len(diff) <= DIFF_LINES else _naming(prompt, diff, set(tools))
            line = named[0][0] if named else change.line
            yield change._replace(
                line=line, tools=list(tools), diff=kept, lines_left_out=len(diff) - len(kept)
            )


def _tool_names(project: Project) -> set[str]:
    names = {artifact.function_name for artifact in project.artifacts}
    names |= {call.name for artifact in project.artifacts for call in project.allowed_calls(artifact)}
    names |= {tool.name for config in project.run_configs for tool in config.tools if tool.is_callable}
    names |= {name for pin in project.related if pin.kind == PIN for name in pin.behaviour}
    return {name for name in names if name}.union(project.format.host_tools)


def _tidied(text: str) -> str:
    return "\n".join(line.rstrip() for line in split_lines(text)).strip()


def _diff(old: str | None, new: str) -> list[str]:
    before, after = ({} if text is None else {"text": f"{text}\n"} for text in (old, new))
    return [line for part in diff_texts(before, after) for line in part.lines]


def _naming(prompt: Prompt, diff: Sequence[str], names: set[str]) -> list[str]:
    """Lines that were added or taken out come before those that only stand near them."""
    numbers = {n - 1 for n, _ in prompt._replace(text="\n".join(diff), line=None).naming(names)}
    return [diff[n] for n in sorted(sorted(numbers, key=lambda n: (diff[n][0] == " ", n))[:DIFF_LINES])]
