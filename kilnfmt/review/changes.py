"""How a source differs from an earlier commit: in its artifacts, its servers' pins, and its prompts."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Literal, NamedTuple

from kilnfmt.core.decoding import split_lines
from kilnfmt.core.model import PIN, SERVER, Artifact
from kilnfmt.core.places import text_of
from kilnfmt.core.project import Project
from kilnfmt.core.tasks import Prompt
from kilnfmt.review.reach import Reach
from kilnfmt.trees.base import Tree
from kilnfmt.trust.diff import PartDiff, diff_texts
from kilnfmt.trust.digest import digest_of, version_of
from kilnfmt.trust.lineage import Predecessor, by_family, predecessor_of


class Difference(NamedTuple):
    before: Artifact | None
    after: Artifact | None
    gains: tuple[str, ...] = ()
    predecessor: Predecessor | None = None
    """For a new one, that of which it is an edited copy."""


def paired_with_base(
    projects: Sequence[Project], at_base: Sequence[Project], tree: Tree, base: Tree
) -> list[tuple[Project, Project]]:
    """Each project as it was and as it is. Where it is on one side only, the other is empty."""
    earlier = {(project.format.name, project.root): project for project in at_base}
    pairs = [(earlier.pop((now.format.name, now.root), _emptied(now, base)), now) for now in projects]
    return pairs + [(gone, _emptied(gone, tree)) for gone in earlier.values()]


def with_earlier(
    projects: Sequence[Project], at_base: Sequence[Project]
) -> Iterator[tuple[Project | None, Project]]:
    """Each project that can have tasks, after what it was. One whose folder has moved is known by its id."""

    def identity(project: Project) -> tuple[str, str | None]:
        return project.format.name, project.format.identify and project.format.identify(project)

    earlier = {(project.format.name, project.root): project for project in at_base}
    pairs = [(earlier.pop((now.format.name, now.root), None), now) for now in projects]
    moved = {identity(project): project for project in earlier.values()}
    for before, now in pairs:
        if now.format.run_configs:
            yield before or (moved.get(identity(now)) if identity(now)[1] else None), now


def changes(before: Project, after: Project) -> Iterator[Difference]:
    """What is new, changed or removed. As for approvals, a cosmetic change is none."""
    then, now = Reach(before), Reach(after)
    at_path = {(old.kind, old.path): old for old in before.artifacts if not after.with_key(old.key)}
    matched = set()
    gone = by_family(
        after, filter(None, (_as_it_was(before, a) for a in before.artifacts if not after.with_key(a.key)))
    )
    for artifact in after.artifacts:
        digest = digest_of(artifact)
        namesakes = sorted(before.with_key(artifact.key), key=lambda old: old.path != artifact.path)
        same = next((old for old in namesakes if digest_of(old) == digest), None)
        old = same or next(iter(namesakes), None)
        if old is None and (artifact.id is None or artifact.folder is not None):
            old = at_path.get((artifact.kind, artifact.path))  # Its id was changed, or cannot be read.
        matched.add(id(old))
        # What cannot be read is never known to be the same. A task's calls lie in another file.
        is_same = same and not artifact.problems
        if same and is_same and (artifact.sources or same.calls == artifact.calls):
            continue
        original = None if old else predecessor_of(after, artifact, partial(_as_it_was, before), gone)
        earlier = before.with_key(artifact._replace(id=original.id).key)[0] if original else old
        gained = now.gained(artifact, then, earlier if earlier and not earlier.problems else None)
        if gained or not is_same:
            yield Difference(old, artifact, gained, original)
    yield from (Difference(old, None) for old in before.artifacts if id(old) not in matched)


def _as_it_was(before: Project, artifact: Artifact) -> Predecessor | None:
    readable = (old for old in before.with_key(artifact.key)[:1] if old.id is not None and not old.problems)
    return next((Predecessor(old.id, old.name, version_of(old)) for old in readable), None)


def _emptied(project: Project, tree: Tree) -> Project:
    return Project(project.format._replace(read_related=None), tree, project.root, ())


PinState = Literal["new", "changed", "removed"]


class ChangedPin(NamedTuple):
    server: Artifact
    state: PinState
    path: str
    diff: Sequence[PartDiff]
    problem: str | None
    """Why it cannot be used."""


def changed_pins(before: Project | None, after: Project) -> Iterator[ChangedPin]:
    """A change of layout or order is none. One whose bytes cannot be had is never known to be the same."""
    earlier: dict[object, Artifact | None] = {}
    for server in _servers(before) if before else ():
        earlier |= dict.fromkeys(_known_by(server), before.pin_of(server) if before else None)
    for server in _servers(after):
        old = next((earlier[sign] for sign in _known_by(server) if sign in earlier), None)
        new = after.pin_of(server)
        if (pin := new or old) is None:
            continue
        are_sound = not any(each.problems for each in (old, new) if each)
        diff = diff_texts(_parts(after, old, are_sound), _parts(after, new, are_sound))
        if diff or not (old and new and new.files):
            state: PinState = "changed" if old and new else "new" if new else "removed"
            problem = new.problems[0].message if new and new.problems else None
            yield ChangedPin(server, state, pin.path, diff, problem)


def _servers(project: Project) -> list[Artifact]:
    return [a for a in project.artifacts if a.kind == SERVER] if project.format.pin_parts else []


def _known_by(server: Artifact) -> list[object]:
    """The surest first: its folder may have been renamed, or its id changed."""
    return [(server.key, server.path), (server.key, None), (None, server.path)]


def _parts(project: Project, pin: Artifact | None, are_sound: bool) -> dict[str, str]:
    if pin and are_sound and project.format.pin_parts:
        return {f"pinned {name}": text for name, text in project.format.pin_parts(pin.fields).items()}
    return {"pin": text_of(pin, pin.path)} if pin else {}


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
