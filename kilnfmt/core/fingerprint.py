"""Tell that nothing a job looked at has changed, without doing the job again.

A job's result depends only on the answers that its trees gave. So if the same questions get the same
answers, the result stands. Every byte is read and hashed each time: sizes and mtimes are never trusted.
Most runs of the sync hooks end here, so this imports neither json, re nor typing: they would double its time.
"""

import marshal
import os
import sys
from hashlib import sha256

from kilnfmt.errors import KilnfmtError
from kilnfmt.trees.base import FILE, Tree, Unreadable
from kilnfmt.trees.folder import FolderTree

Fingerprint = list[tuple[str, str, bytes, tuple[str, ...]]]
"""For each tree: its root, its real path, what was seen there, and the endings of names that were ignored."""

_LIST, _READ = "L", "R"
_WORTH_A_SECOND_CORE = 500


class RecordingTree(Tree):
    """Asks `base` each question once, so that a job also sees one version of every file."""

    def __init__(self, base: Tree) -> None:
        self.root = base.root
        self._base = base
        self._answers: dict[str, bytes | dict[str, str] | Unreadable] = {}
        self.asked: dict[str, None] = {}

    def entries(self, folder: str) -> dict[str, str]:
        self.asked[_LIST + folder] = None
        answer = self._answer(_LIST + folder)
        if isinstance(answer, Unreadable):
            raise answer
        assert isinstance(answer, dict)
        return answer

    def read(self, path: str) -> bytes:
        self.asked[_READ + path] = None
        answer = self._answer(_READ + path)
        if isinstance(answer, Unreadable):
            raise answer
        assert isinstance(answer, bytes)
        return answer

    def prefetch(self, paths: list[str]) -> None:
        self._base.prefetch(paths)

    def fingerprint(self, ignored: tuple[str, ...]) -> bytes:
        """All that was asked so far, and a hash of each half of the answers."""
        questions = list(self.asked)
        return b"".join(self._hash(half, ignored) for half in _halves(questions)) + _encode(
            "\0".join(questions)
        )

    def matches(self, fingerprint: bytes, ignored: tuple[str, ...]) -> bool:
        """Whether this tree answers as the one that gave `fingerprint` did."""
        first, second = _halves(fingerprint[64:].decode("utf-8", "surrogatepass").split("\0"))
        helper = _fork() if len(first) > _WORTH_A_SECOND_CORE else None
        if helper == 0:
            try:
                os._exit(self._hash(second, ignored) != fingerprint[32:64])
            finally:
                os._exit(1)
        is_same = self._hash(first, ignored) == fingerprint[:32]
        if helper is None:
            return is_same and self._hash(second, ignored) == fingerprint[32:64]
        return os.waitpid(helper, 0)[1] == 0 and is_same

    def _answer(self, question: str) -> bytes | dict[str, str] | Unreadable:
        answer = self._answers.get(question)
        if answer is None:
            path = question[1:]
            try:
                answer = self._base.read(path) if question.startswith(_READ) else self._base.entries(path)
            except Unreadable as error:
                answer = error
            self._answers[question] = answer
        return answer

    def _hash(self, questions: list[str], ignored: tuple[str, ...]) -> bytes:
        digest = sha256()
        for question in questions:
            answer = self._answer(question)
            if isinstance(answer, bytes):
                digest.update(b"%d:%b" % (len(answer), answer))
                continue
            if ignored and isinstance(answer, dict):
                answer = {
                    name: kind for name, kind in answer.items() if kind != FILE or not name.endswith(ignored)
                }
            digest.update(_encode(f"{answer!r}\0"))
        return digest.digest()


class Inputs:
    """All the folders that one job reads."""

    def __init__(self) -> None:
        self._trees: dict[str, RecordingTree] = {}
        self.is_whole = True
        """False once the result is known to rest on more than these trees, so that it must not be kept."""

    def tree(self, root: str) -> RecordingTree:
        if root not in self._trees:
            self._trees[root] = RecordingTree(FolderTree(root))
        return self._trees[root]

    def depend_on(self, path: str, names_above: tuple[str, ...] = ()) -> None:
        """Note that the result also rests on what `path` is, and on these files in the folders above it."""
        self._note(*os.path.split(folder := os.path.abspath(path)))
        while names_above:
            for name in names_above:
                self._note(folder, name)
            if folder == (folder := os.path.dirname(folder)):
                break

    def fingerprint(self, ignored: tuple[str, ...] = ()) -> Fingerprint:
        """Files whose names end in one of `ignored` may come and go, unless the job has read them."""
        used = [(root, tree) for root, tree in self._trees.items() if tree.asked]
        return [(root, os.path.realpath(root), tree.fingerprint(ignored), ignored) for root, tree in used]

    def matches(self, fingerprint: Fingerprint) -> bool:
        return all(
            os.path.realpath(root) == real and self.tree(root).matches(seen, ignored)
            for root, real, seen, ignored in fingerprint
        )

    def _note(self, folder: str, name: str) -> None:
        try:
            self.tree(folder).read(name)
        except Unreadable:
            return  # That, too, has been recorded.


class SealedFile:
    """Only ever saves time: if it is damaged, unwritable or from another `salt`, it is as good as absent."""

    def __init__(self, path: str, salt: bytes) -> None:
        self._path, self._salt = path, salt

    def read(self) -> bytes | None:
        try:
            with open(self._path, "rb") as stream:
                checksum, data = stream.read(32), stream.read()
        except OSError:
            return None
        return data if checksum == sha256(self._salt + data).digest() else None

    def write(self, data: bytes) -> None:
        from contextlib import suppress

        from kilnfmt.core.writing import write_atomic

        with suppress(KilnfmtError):
            write_atomic(self._path, sha256(self._salt + data).digest() + data, mode=0o600, sync=False)

    def recall(self, inputs: Inputs) -> tuple[str, int] | None:
        """The output and exit status that were kept for inputs which are, byte for byte, as these are now."""
        kept = marshal.loads(data) if (data := self.read()) else ()
        return next((result for fingerprint, result in kept if inputs.matches(fingerprint)), None)

    def keep(
        self, inputs: Inputs, result: tuple[str, int], *, room: int = 1, ignored: tuple[str, ...] = ()
    ) -> None:
        """`room` is how many results to keep, this one included."""
        if inputs.is_whole:
            earlier = marshal.loads(data) if room > 1 and (data := self.read()) else []
            self.write(marshal.dumps([(inputs.fingerprint(ignored), result), *earlier[: room - 1]]))


def _halves(questions: list[str]) -> tuple[list[str], list[str]]:
    return questions[::2], questions[1::2]


def _fork() -> int | None:
    """As `os.fork`, or None where that is missing, fails, or would be unsafe beside threads."""
    try:
        return os.fork() if sys.platform == "linux" and "threading" not in sys.modules else None
    except OSError:
        return None


def _encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")
