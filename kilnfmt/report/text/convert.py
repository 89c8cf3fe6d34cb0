"""What `import` and `export` wrote."""

import os
from collections.abc import Iterable

from kilnfmt.convert.exporting import Exported
from kilnfmt.core.paths import Paths
from kilnfmt.core.wording import counted, first_few
from kilnfmt.migrate.importing import Import
from kilnfmt.report.terminal import Paint, visible


def imported_text(outcome: Import, paint: Paint) -> str:
    lines = []
    for tool, origin, replaced, notes in outcome.imported:
        place = _from_here(str(tool.folder))
        verb = paint("replaced" if replaced else "imported", "green")
        lines += [
            f"{verb}  {visible(f'{tool.tool_function_name}  {origin} -> {place}')}",
            *_notes(notes, paint),
        ]
    if left := list(dict.fromkeys(artifact.path for artifact in outcome.left)):
        lines.append(visible(f"Left behind, as they hold no tool: {first_few(left)}"))
    lines.append(f"Imported {counted(len(outcome.imported), 'tool')}. Read and approve with `kilnfmt trust`.")
    return "\n".join(lines)


def exported_text(exported: Exported, paint: Paint) -> str:
    lines = [f"{paint('wrote', 'green')}  {visible(_from_here(path))}" for path in exported.paths]
    return "\n".join([*lines, *_notes(exported.notes, paint)])


def _notes(notes: Iterable[str], paint: Paint) -> list[str]:
    return [f"  {paint.note(note)}" for note in notes]


def _from_here(path: str) -> str:
    folder, name = os.path.split(path)
    return Paths(folder)(name)
