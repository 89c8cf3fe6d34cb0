"""Keep the kinds of capability that each version has. The alarm ranks the same versions at every sync."""

import marshal

from kilnfmt.core.cache import Cache
from kilnfmt.core.model import Artifact
from kilnfmt.review.capabilities import own_marks
from kilnfmt.trust.status import Status

# Fewer are read sooner than the cache is opened and written.
_WORTH_KEEPING = 20


class KeptKinds:
    def __init__(self, status: Status) -> None:
        self._status, self._file = status, None
        project = status.project
        if project.location and len(status.unapproved) >= _WORTH_KEEPING:
            self._file = Cache().file(f"kinds {project.format.name} {project.location}")
        data = self._file and self._file.read()
        self._kinds: dict[str, set[str]] = marshal.loads(data) if data else {}
        self._is_saved = True

    def of(self, artifact: Artifact) -> set[str]:
        """As `own_marks`, for one of the project's artifacts."""
        if (digest := self._status.item(artifact).digest) not in self._kinds or artifact.problems:
            self._kinds[digest], self._is_saved = own_marks(self._status.project, artifact), False
        return self._kinds[digest]

    def save(self) -> None:
        if self._file and not self._is_saved:
            here = self._kinds.keys() & {item.digest for item in self._status.items}
            self._file.write(marshal.dumps({digest: self._kinds[digest] for digest in here}))
            self._is_saved = True
