"""The system prompt: the rules for a tool, and the tools that it may call."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from kilnfmt.core.model import AllowedCall
from kilnfmt.core.project import AnyFormat, Project
from kilnfmt.formats.kiln.format import KILN
from kilnfmt.formats.kiln.read.references import callable_by_name
from kilnfmt.jobs.build.limits import MOST_TOOLS
from kilnfmt.run.validation import describe_parameters
from kilnfmt.trust.status import Status

_DESCRIPTION_LENGTH = 400

_TASK = '''\
You write one Python tool for an AI agent, and its pytest tests.
Answer in exactly this form, with both files whole:

Name: count_vowels

```python
def run(text: str) -> int:
    """Count the vowels in a text.

    Args:
        text: The text to look through.
    """
    return sum(letter in "aeiou" for letter in text.lower())
```

```python
import tool


def test_counts_capitals_too() -> None:
    assert tool.run(text="Apple") == 2
```

If you cannot go on without knowing more, ask one question instead, with no code.

The tool:
- It is one file, with a function `run` at its top level. It has no `__file__` and no files beside it.
- The whole file is executed for every call, so put no demo at the top level.
- The agent is shown the docstring and a schema made from the signature. Annotate and describe each parameter.
- Arguments arrive by keyword as JSON values: use str, int, float, bool, list, dict, Literal and None.
- No parameter may be called `context` or `self`.
- Return a str, or a dict, list or number that JSON can hold. What you print is not the result. Raise to fail.
- Prefer the standard library. Read any secret from an environment variable.
- Use the network only if the job needs it, with a timeout. The user must agree to it, and may not.

The tests:
- They `import tool` and assert on real results. At least one must run and pass.
- They run in a sandbox with none of the user's files or variables. Replace any request with `monkeypatch`.

The draft is linted, type-checked and tested, and you are told what fails.
Comments that silence a checker do nothing.
'''
_CALLING = """
The host is Kiln. After `from kiln import tools`, the tool can call those below, as `tools.NAME(a=1)`.
Each takes keywords and returns a str. Call one only if the job needs it: the user must agree to each.
In a test, take the fixture `kiln_tools` and give each reply with `kiln_tools.set("NAME", "reply")`.
"""
_ALONE = """
The host is {}. Write only the plain function, which is wrapped for that host afterwards.
It can call no other tool.
"""


class Callee(NamedTuple):
    call: AllowedCall
    description: str


def callees_in(project: Project) -> dict[str, Callee]:
    """What a new tool could call, by name. The model is told of nothing that waits for approval."""
    status = Status(project)
    found = {}
    for name, call in callable_by_name(project).items():
        items = [status.item(artifact) for artifact in project.with_key(call.key or "")]
        if not any(item.needs_approval or item.held_up_by for item in items):
            found[name] = Callee(call, items[0].artifact.description if items else "")
    return found


def most_relevant(callees: Mapping[str, Callee], request: str, allowed: Collection[str]) -> list[Callee]:
    """Those that the user has allowed, and then those that share most words with the request."""

    def words(text: str) -> set[str]:
        return set(re.findall(r"[^\W_]{3,}", text.casefold()))

    wanted = words(request)

    def distance(name: str) -> tuple[bool, int]:
        return name not in allowed, -len(wanted & words(f"{name} {callees[name].description}"))

    return [callees[name] for name in sorted(callees, key=distance)[:MOST_TOOLS]]


def instructions(host: AnyFormat, callees: Sequence[Callee], name: str | None) -> str:
    task = _TASK
    if name:
        task += f"\nThe tool's name is {name}. Its function is `run` all the same.\n"
    if host is not KILN:
        return task + _ALONE.format(host.title)
    return (task + _CALLING + "\n".join(map(_line, callees))).encode(errors="replace").decode()


def _line(callee: Callee) -> str:
    description = callee.description[:_DESCRIPTION_LENGTH]
    parameters = describe_parameters(callee.call.schema)[:_DESCRIPTION_LENGTH]
    return " ".join(f"- {callee.call.name}: {description} Takes {parameters}".split())
