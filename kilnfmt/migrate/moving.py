"""Decide what a move may take out of the source."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kilnfmt.core.graph import walk
from kilnfmt.core.project import Project
from kilnfmt.formats.kiln.references import Referrers, describe
from kilnfmt.migrate.notes import stranded
from kilnfmt.migrate.parcels import needs
from kilnfmt.migrate.steps import Delivery
from kilnfmt.migrate.values import Note


class Departure(NamedTuple):
    leaving: list[Delivery]
    shared: list[Note]
    kept: list[Note]


def departure(planned: Sequence[Delivery], source: Project, dest: Project) -> Departure:
    referrers = Referrers(source)
    leaving = {delivery.parcel.artifact.path: delivery for delivery in planned}
    staying: list[tuple[Delivery, Note]] = []
    for delivery in planned:
        artifact = delivery.parcel.artifact
        if users := [user for user in referrers.of(artifact) if user.path not in leaving]:
            hint = "take it out of those first, or move them too if they are tools"
            staying.append((delivery, Note(f"it is still used by {describe(users)}", hint)))
        elif delivery.undelivered or any(stranded(artifact, source, dest)):
            hint = (
                f"once the copy is whole, run `kilnfmt remove {artifact.id or artifact.function_name}` there"
            )
            staying.append((delivery, Note("its copy is not complete", hint)))

    def held_back(stay: tuple[Delivery, Note]) -> Iterator[tuple[Delivery, Note]]:
        user = stay[0].parcel.artifact
        why = Note(f"it is still used by {describe([user])}", "move that first")
        return ((leaving[callee.path], why) for callee in needs(source, user) if callee.path in leaving)

    staying = list(walk(staying, held_back, lambda stay: id(stay[0])))
    for delivery, _ in staying:
        del leaving[delivery.parcel.artifact.path]
    notes = [
        (d.step.is_chosen, why._replace(message=f"{d.step.name} stays in the source: {why.message}"))
        for d, why in staying
    ]
    return Departure(
        list(leaving.values()),
        [note for is_chosen, note in notes if not is_chosen],
        [note for is_chosen, note in notes if is_chosen],
    )
