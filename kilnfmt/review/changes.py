"""How a source differs from an earlier commit: in its artifacts, its servers' pins, and its prompts."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import chain
from typing import Literal, NamedTuple

from kilnfmt.core.decoding import split_lines
from kilnfmt.core.model import PIN, SERVER, Artifact
from kilnfmt.core.places import text_of
from kilnfmt.core.project import Project, Prompt
from kilnfmt.review.capabilities import analyse, own_uses
from kilnfmt.review.facts import FACTS
from kilnfmt.review.reach import Reach, gain_in
from kilnfmt.trees.base import Tree
from kilnfmt.trust.baselines import Predecessor, by_family, predecessor_of
from kilnfmt.trust.diff import PartDiff, diff_texts
from kilnfmt.trust.digest import digest_of, version_of

# Of a prompt's longer diff, only lines that name a tool are kept.
DIFF_LINES = 200

PinState = Literal["new", "changed", "removed"]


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
    pairs, gone = _paired_by_root(projects, at_base)
    present = [(before or _emptied(now, base), now) for before, now in pairs]
    return present + [(before, _emptied(before, tree)) for before in gone]


def with_earlier(
    projects: Sequence[Project], at_base: Sequence[Project]
) -> Iterator[tuple[Project | None, Project]]:
    """Each project that can have tasks, after what it was. One whose folder has moved is known by its id."""
    pairs, gone = _paired_by_root(projects, at_base)
    moved = {_identity(project): project for project in gone}
    moved.pop(None, None)
    for before, now in pairs:
        if now.format.run_configs:
            yield before or moved.get(_identity(now)), now


def _paired_by_root(
    projects: Sequence[Project], at_base: Sequence[Project]
) -> tuple[list[tuple[Project | None, Project]], list[Project]]:
    """Each project after the one that stood in its place, and then those whose place is now empty."""
    earlier = {(project.format.name, project.root): project for project in at_base}
    pairs = [(earlier.pop((now.format.name, now.root), None), now) for now in projects]
    return pairs, list(earlier.values())


def _identity(project: Project) -> tuple[str, str] | None:
    project_id = project.format.identify and project.format.identify(project)
    return (project.format.name, project_id) if project_id else None


def changes(
    before: Project, after: Project, holds: Callable[[Artifact], bool] = lambda _: True
) -> list[Difference]:
    """What is new, changed or removed. As for approvals, a cosmetic change is none.

    Of the tools that are parts of files, only those are compared for which `holds` is true.
    """
    comparison = _Comparison(before, after)
    wholes = list(_changed_wholes(comparison, before, after))
    suspects = [part for part in _run_with(wholes, before, after) if holds(part)]
    parts = list(_changed_parts(comparison, before, after, suspects)) if wholes else []
    # Code that is approved in another project is listed there.
    listed = (each for each in wholes if not _is_deferred(each, before, after))
    return [*listed, *parts]


def _is_deferred(difference: Difference, before: Project, after: Project) -> bool:
    if difference.after:
        return difference.after.key in after.deferred
    return difference.before is not None and difference.before.key in before.deferred


def _run_with(files: Sequence[Difference], before: Project, after: Project) -> list[Artifact]:
    """The tools that run together with one of these files, or that used to."""
    changed = {file.key for each in files for file in (each.before, each.after) if file}

    @cache
    def is_affected(key: str) -> bool:
        loaded = [side.loaded_with(file) for side in (before, after) for file in side.with_key(key)]
        return any(file.key in changed for file in chain.from_iterable(loaded))

    return [part for part in after.artifacts if changed and part.within and is_affected(part.within.key)]


def _changed_parts(
    comparison: "_Comparison", before: Project, after: Project, parts: Sequence[Artifact]
) -> Iterator[Difference]:
    """A tool has changed if its own lines have, or if it does something else through another file."""
    compared = [(part, *comparison.earlier_version(part)) for part in parts]
    analyse(before, [old for _, old, _ in compared if old])
    analyse(after, parts)
    for part, old, is_identical in compared:
        if not (old and is_identical and _conduct(before, old) == _conduct(after, part)):
            yield Difference(old, part, comparison.gains(old, part))
    for old in before.artifacts:
        if old.within and not after.with_key(old.key):
            yield Difference(old, None)


def _conduct(project: Project, part: Artifact) -> set[object]:
    """What it can do, wherever in the code that stands."""
    uses = own_uses(project, part)
    return {(use.kind, gain_in(use), use.detail if use.kind in FACTS else "") for use in uses}


def _changed_wholes(comparison: "_Comparison", before: Project, after: Project) -> Iterator[Difference]:
    matched = set()
    changed = []
    for artifact in (each for each in after.artifacts if not each.within):
        old, is_identical = comparison.earlier_version(artifact)
        matched.add(id(old))
        # What cannot be read is never known to be the same.
        is_same = is_identical and not artifact.problems
        # A task's calls lie in another file, so they may change while its digest does not.
        if not (is_same and old and (artifact.sources or old.calls == artifact.calls)):
            changed.append((old, artifact, is_same))
    analyse(before, [old for old, _, _ in changed if old])
    analyse(after, [artifact for _, artifact, _ in changed])
    for old, artifact, is_same in changed:
        difference = comparison.difference(old, artifact)
        if difference.gains or not is_same:
            yield difference
    for old in before.artifacts:
        if id(old) not in matched and not old.within:
            yield Difference(old, None)


class _Comparison:
    def __init__(self, before: Project, after: Project) -> None:
        self._before = before
        self._after = after
        self._then = Reach(before)
        self._now = Reach(after)
        gone = [old for old in before.artifacts if not after.with_key(old.key) and not old.within]
        self._gone_by_path = {(old.kind, old.path): old for old in gone}
        self._gone_by_family = by_family(after, filter(None, map(self._as_predecessor, gone)))

    def earlier_version(self, artifact: Artifact) -> tuple[Artifact | None, bool]:
        """What it was, if anything, and whether that has the same digest."""
        digest = digest_of(artifact)
        namesakes = sorted(self._before.with_key(artifact.key), key=lambda old: old.path != artifact.path)
        for old in namesakes:
            if digest_of(old) == digest:
                return old, True
        if namesakes:
            return namesakes[0], False
        if artifact.id is None or artifact.folder is not None:
            # Its id was changed, or cannot be read.
            return self._gone_by_path.get((artifact.kind, artifact.path)), False
        return None, False

    def difference(self, old: Artifact | None, artifact: Artifact) -> Difference:
        """A new artifact that is an edited copy is compared with its original."""
        baseline = old
        original = None
        if old is None:
            original = predecessor_of(self._after, artifact, self._as_predecessor, self._gone_by_family)
        if original:
            baseline = self._before.with_key(artifact._replace(id=original.id).key)[0]
        return Difference(old, artifact, self.gains(baseline, artifact), original)

    def gains(self, old: Artifact | None, artifact: Artifact) -> tuple[str, ...]:
        return self._now.gained(artifact, self._then, None if old and old.problems else old)

    def _as_predecessor(self, artifact: Artifact) -> Predecessor | None:
        namesakes = self._before.with_key(artifact.key)
        if not namesakes:
            return None
        old = namesakes[0]
        if old.id is None or old.problems:
            return None
        return Predecessor(old.id, old.name, version_of(old))


def _emptied(project: Project, tree: Tree) -> Project:
    return Project(project.format._replace(read_related=None), tree, project.root, ())


class ChangedPin(NamedTuple):
    """No digest covers a pin, so a change to one does not show as a change to its server."""

    server: Artifact
    state: PinState
    path: str
    diff: Sequence[PartDiff]
    problem: str | None
    """Why it cannot be used."""


def changed_pins(before: Project | None, after: Project) -> Iterator[ChangedPin]:
    """A change of layout or order is none. One whose bytes cannot be had is never known to be the same."""
    earlier: dict[object, Artifact | None] = {}
    if before:
        for server in _servers(before):
            earlier |= dict.fromkeys(_known_by(server), before.pin_of(server))
    for server in _servers(after):
        old_pins = [earlier[sign] for sign in _known_by(server) if sign in earlier]
        if change := _changed_pin(after, server, old_pins[0] if old_pins else None):
            yield change


def _changed_pin(project: Project, server: Artifact, old: Artifact | None) -> ChangedPin | None:
    new = project.pin_of(server)
    diff = _pin_diff(project, old, new)
    if new is None:
        return ChangedPin(server, "removed", old.path, diff, None) if old else None
    if old and new.files and not diff:
        return None
    problem = new.problems[0].message if new.problems else None
    return ChangedPin(server, "changed" if old else "new", new.path, diff, problem)


def _pin_diff(project: Project, old: Artifact | None, new: Artifact | None) -> Sequence[PartDiff]:
    are_sound = not any(pin.problems for pin in (old, new) if pin)
    return diff_texts(_pin_texts(project, old, are_sound), _pin_texts(project, new, are_sound))


def _servers(project: Project) -> list[Artifact]:
    return [a for a in project.artifacts if a.kind == SERVER] if project.format.pin_parts else []


def _known_by(server: Artifact) -> list[object]:
    """The surest first: its folder may have been renamed, or its id changed."""
    return [(server.key, server.path), (server.key, None), (None, server.path)]


def _pin_texts(project: Project, pin: Artifact | None, are_sound: bool) -> dict[str, str]:
    if pin and are_sound and project.format.pin_parts:
        return {f"pinned {name}": text for name, text in project.format.pin_parts(pin.fields).items()}
    return {"pin": text_of(pin, pin.path)} if pin else {}


class ChangedPrompt(NamedTuple):
    """A prompt or a skill that is new or changed, and that names a tool."""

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
    tool_names = cache(partial(_tool_names, after))
    for prompt in after.prompts():
        was = earlier.get((prompt.owner, prompt.place))
        text = _tidied(prompt.text)
        # A new run config freezes a copy of a prompt that its task already has, so then any place will do.
        place = prompt.place if was else None
        has_no_bytes = prompt.problem and not text
        if (prompt.owner, place, text, prompt.problem) in known and not has_no_bytes:
            continue
        change = ChangedPrompt(prompt.label, prompt.path, prompt.line or 1, "changed" if was else "new", ())
        if prompt.problem:
            yield change._replace(problem=prompt.problem)
        elif described := _with_tools_and_diff(change, was, prompt, tool_names()):
            yield described


def _with_tools_and_diff(
    change: ChangedPrompt, was: Prompt | None, prompt: Prompt, tool_names: set[str]
) -> ChangedPrompt | None:
    """None if neither version names a tool."""
    mentions = list(prompt.naming(tool_names))
    old_mentions = was.naming(tool_names) if was else ()
    tools = list(dict.fromkeys(name for _, name in (*mentions, *old_mentions)))
    if not tools:
        return None
    diff = _prompt_diff(was, prompt)
    kept = diff if len(diff) <= DIFF_LINES else _lines_naming(prompt, diff, set(tools))
    line = mentions[0][0] if mentions else change.line
    return change._replace(line=line, tools=tools, diff=kept, lines_left_out=len(diff) - len(kept))


def _tool_names(project: Project) -> set[str]:
    names: set[str | None] = set()
    for artifact in project.artifacts:
        names.add(artifact.function_name)
        names.update(call.name for call in project.allowed_calls(artifact))
    for config in project.run_configs:
        names.update(tool.name for tool in config.tools if tool.is_callable)
    for related in project.related:
        if related.kind == PIN:
            names.update(related.behaviour)
    return {name for name in names if name}.union(project.format.host_tools)


def _tidied(text: str) -> str:
    return "\n".join(line.rstrip() for line in split_lines(text)).strip()


def _prompt_diff(was: Prompt | None, prompt: Prompt) -> list[str]:
    before = {"text": f"{was.text}\n"} if was else {}
    after = {"text": f"{_tidied(prompt.text)}\n"}
    return [line for part in diff_texts(before, after) for line in part.lines]


def _lines_naming(prompt: Prompt, diff: Sequence[str], names: set[str]) -> list[str]:
    """Lines that were added or taken out come before those that only stand near them."""
    numbers = {n - 1 for n, _ in prompt._replace(text="\n".join(diff), line=None).naming(names)}
    changed_first = sorted(numbers, key=lambda number: (diff[number][0] == " ", number))
    return [diff[number] for number in sorted(changed_first[:DIFF_LINES])]
