"""Have mypy read installed packages: once for each version, and leaving out any that it cannot read."""

import os
import re
from collections import Counter
from contextlib import suppress
from hashlib import sha256

from kilnfmt.check.checkers.processes import Ended
from kilnfmt.check.installed import Installed
from kilnfmt.core.cache import SealedFile


class PackageReading:
    """Each environment has its own cache, so that two versions of a package do not push each other out."""

    def __init__(self, installed: Installed, shared_cache: str) -> None:
        self._installed = installed
        self.cache = f"{shared_cache}-{sha256(ascii(installed.folders).encode()).hexdigest()[:16]}"
        with suppress(OSError):
            os.utime(self.cache)  # One that is long unused is removed.
        self._record = SealedFile(os.path.join(self.cache, "unreadable"), ascii(installed).encode())
        self._left_out: list[str] = self._record.load() or []

    def settings(self) -> str:
        """The rest of mypy's configuration. An import of what is left out is reported, so it can be named."""
        sections = (
            f"[mypy-{name}.*]\nfollow_imports = error\nfollow_imports_for_stubs = True\n"
            for name in self._left_out
        )
        return "follow_untyped_imports = True\n" + "".join(sections)

    def leave_out_culprit(self, ended: Ended) -> bool:
        """After a failure: whether a package was at fault. It then stays out until the next install."""
        culprit = self._named_in(ended) or _last_read(ended)
        if culprit is None or culprit in self._left_out:
            return False
        self._left_out.append(culprit)
        self._record.store(self._left_out)
        return True

    def _named_in(self, ended: Ended) -> str | None:
        """mypy names the file that it cannot parse, or in which it crashed."""
        folders = "|".join(re.escape(os.path.basename(folder)) for folder in self._installed.folders)
        for line in f"{ended.stdout}\n{ended.stderr}".splitlines():
            found = re.search(rf"(?:{folders})[/\\]+(\w+)", line)
            if found and not line.startswith(" "):  # The lines of a traceback name mypy's own files.
                return found[1]
        return None


def _last_read(ended: Ended) -> str | None:
    """If it ran out of memory or stalled among packages: the one that had the most to read."""
    steps = re.findall(r"^(BEGUN|READING) (\w+)", ended.stderr, re.MULTILINE)
    if not steps or steps[-1][0] == "BEGUN":
        return None
    if ended.status is None:
        return str(steps[-1][1])
    return str(Counter(name for step, name in steps if step == "READING").most_common(1)[0][0])
