"""The servers whose pins have changed since an earlier commit. No digest covers a pin, so none shows that."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from kilnfmt.core.model import SERVER, Artifact
from kilnfmt.core.places import text_of
from kilnfmt.core.project import Project
from kilnfmt.trust.diff import PartDiff, diff_texts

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
