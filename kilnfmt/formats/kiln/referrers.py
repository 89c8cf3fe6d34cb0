"""What would break if a tool or a server entry left its project."""

from collections import defaultdict

from kilnfmt.core.model import Artifact
from kilnfmt.core.project import Project


class Referrers:
    """The tools, judges, run configs and fine-tunes that name each artifact."""

    def __init__(self, project: Project) -> None:
        self._by_key: dict[str, list[Artifact]] = defaultdict(list)
        self._unparsed = []
        # Tests go with their tool, and a task used as a tool refers through its run config.
        for artifact in (*project.artifacts, *project.context):
            if artifact.kind not in ("code_tool", "code_judge", "run_config", "finetune"):
                continue
            for key in artifact.calls:
                self._by_key[key].append(artifact)
            if artifact.data is None:
                self._unparsed.append(artifact)

    def of(self, target: Artifact) -> list[Artifact]:
        """Includes each file that does not parse and mentions the id, or that cannot be read at all."""
        if target.id is None:
            return []
        mention = f"::{target.id}".encode("utf-8", "surrogatepass")
        # Without its zero bytes, a UTF-16 file spells an id as UTF-8 does.
        unsure = [
            artifact
            for artifact in self._unparsed
            if mention in artifact.files.get(artifact.path, mention).replace(b"\0", b"")
        ]
        return [other for other in (*self._by_key.get(target.key, ()), *unsure) if other is not target]


def describe(referrers: list[Artifact]) -> str:
    """Name the first few, for a message."""
    names = [
        f"{other.path} (unreadable)"
        if other.data is None
        else f"the {other.kind.replace('_', ' ')} {other.name}"
        for other in referrers[:5]
    ]
    return ", ".join(names) + (f" and {len(referrers) - 5:,} more" if len(referrers) > 5 else "")
