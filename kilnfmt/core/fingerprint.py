"""Tell that nothing a job looked at has changed, without doing the job again.

A job's result depends only on the answers that its trees gave. So if the same questions get the same
answers, the result stands. Every byte is read and hashed each time: a size or a date stands in only
for a file that is too large to read.
Most runs of the sync hooks end here, so this imports neither json, re nor typing: they would double its time.
"""

import marshal
import os
import sys
from hashlib import sha256

from kilnfmt.trees.base import Times, TooLarge, Tree, Unreadable
from kilnfmt.trees.folder import FolderTree

Fingerprint = list[tuple[str, bool, str, bytes]]
"""For each tree: its root, whether it is confined, its real path, and what was seen there."""

_Answer = bytes | dict[str, str] | Unreadable

# A question is one of these letters and a path.
_LIST = "L"
_READ = "R"
_TIMES = "T"
_WORTH_A_SECOND_CORE = 500
# A checkout may hold any amount of data, and a hook's memory must not grow with it. 20,000 tools take
# 80,000 questions. With more than the bound, there is no fingerprint.
_KEPT_BYTES = 16 * 1024 * 1024
_BYTES_PER_NAME = 250
_MOST_QUESTIONS = 150_000


class RecordingTree(Tree):
    """Hashes each answer as it is given. The first few megabytes of answers are kept, to be given again.

    If a question is put to `base` twice and gets two answers, nothing will ever match the fingerprint.
    """

    def __init__(self, base: Tree) -> None:
        self.root = base.root
        self.is_confined = base.is_confined
        self._base = base
        self._kept: dict[str, _Answer] = {}
        self._room = _KEPT_BYTES
        self._recorded: dict[str, int] = {}
        """For each question, a short hash of the answer that was recorded."""
        self._questions = bytearray()
        self._halves = sha256(), sha256()
        """The answers go to each in turn, so that two cores can check them."""
        self._hashed: dict[bytes, bytes] = {}
        """For each list of questions that was put again. Fingerprints of one checkout mostly share one."""
        self.asked = 0

    def entries(self, folder: str) -> dict[str, str]:
        answer = self._ask(_LIST + folder)
        assert isinstance(answer, dict)
        return answer

    def read(self, path: str) -> bytes:
        answer = self._ask(_READ + path)
        assert isinstance(answer, bytes)
        return answer

    def prefetch(self, paths: list[str]) -> None:
        self._base.prefetch(paths)

    def times(self, path: str) -> Times | None:
        answer = self._ask(_TIMES + path)
        assert isinstance(answer, bytes)
        times: Times | None = marshal.loads(answer)
        return times

    def fingerprint(self) -> bytes:
        """A hash of each half of the answers, and all that was asked so far."""
        return b"".join(half.digest() for half in self._halves) + self._questions[:-1]

    def matches(self, fingerprint: bytes) -> bool:
        """Whether this tree answers as the one that gave `fingerprint` did."""
        hashes, questions = fingerprint[:64], fingerprint[64:]
        if questions not in self._hashed:
            self._hashed[questions] = self._hashes(questions.decode("utf-8", "surrogatepass").split("\0"))
        return self._hashed[questions] == hashes

    def _hashes(self, questions: list[str]) -> bytes:
        """Of each half. A child process that fails leaves its hash out, and then nothing matches."""
        first, second = questions[::2], questions[1::2]
        reading, writing = os.pipe()
        with open(reading, "rb") as from_child:
            child = _fork() if len(first) > _WORTH_A_SECOND_CORE else None
            if child == 0:
                try:
                    os.write(writing, self._hash(second))
                finally:
                    os._exit(0)
            os.close(writing)
            hashes = self._hash(first) + (from_child.read() if child else self._hash(second))
        if child:
            os.waitpid(child, 0)
        return hashes

    def _ask(self, question: str) -> _Answer:
        answer = self._answer(question)
        is_known = question in self._recorded and question in self._kept
        if not is_known and self.asked < _MOST_QUESTIONS:
            self._record(question, _parts(answer))
        if isinstance(answer, Unreadable):
            raise answer.with_traceback(None)
        return answer

    def _record(self, question: str, parts: tuple[bytes, bytes]) -> None:
        """Several formats look at each file. An answer that is given again is recorded only if it differs."""
        short = 0 if question in self._kept else hash(parts)
        if self._recorded.get(question) == short:
            return
        self._recorded[question] = short
        for part in parts:
            self._halves[self.asked % 2].update(part)
        self._questions += _encode(question + "\0")
        self.asked += 1

    def _answer(self, question: str) -> _Answer:
        answer = self._kept.get(question)
        if answer is None:
            try:
                answer = self._from_base(question)
            except Unreadable as error:
                # Its frames lead back to this tree, whose answers would then wait for the garbage collector.
                error.__traceback__ = error.__context__ = error.__cause__ = None
                answer = error
            size = _BYTES_PER_NAME + _size_of(answer)
            if size <= self._room:
                self._kept[question] = answer
                self._room -= size
        return answer

    def _from_base(self, question: str) -> _Answer:
        path = question[1:]
        if question.startswith(_READ):
            return self._base.read(path)
        if question.startswith(_TIMES):
            # Version 2 has no back references, so equal times give equal bytes.
            return marshal.dumps(self._base.times(path), 2)
        return self._base.entries(path)

    def _hash(self, questions: list[str]) -> bytes:
        digest = sha256()
        for question in questions:
            for part in _parts(self._answer(question)):
                digest.update(part)
        return digest.digest()


class Inputs:
    """All the folders that one job reads."""

    def __init__(self) -> None:
        self._trees: dict[tuple[str, bool], RecordingTree] = {}
        self.is_cacheable = True
        """False once the result is known to rest on more than these trees, so that it must not be kept."""

    def tree(self, root: str, confined: bool = False) -> RecordingTree:
        if (root, confined) not in self._trees:
            self._trees[root, confined] = RecordingTree(FolderTree(root, confined=confined))
        return self._trees[root, confined]

    def depend_on(self, path: str, names_above: tuple[str, ...] = ()) -> None:
        """Note that the result also rests on what `path` is, and on these files in the folders above it."""
        folder = os.path.abspath(path)
        self._note(*os.path.split(folder))
        while True:
            for name in names_above:
                self._note(folder, name)
            above = os.path.dirname(folder)
            if above == folder:
                return
            folder = above

    def fingerprint(self) -> Fingerprint:
        used = [(root, tree) for (root, _), tree in self._trees.items() if tree.asked]
        self.is_cacheable &= all(tree.asked < _MOST_QUESTIONS for _, tree in used)
        return [(root, tree.is_confined, os.path.realpath(root), tree.fingerprint()) for root, tree in used]

    def matches(self, fingerprint: Fingerprint) -> bool:
        return all(
            os.path.realpath(root) == real and self.tree(root, confined).matches(seen)
            for root, confined, real, seen in fingerprint
        )

    def _note(self, folder: str, name: str) -> None:
        try:
            self.tree(folder).read(name)
        except Unreadable:
            return  # That, too, has been recorded.


def _size_of(answer: _Answer) -> int:
    if isinstance(answer, bytes):
        return len(answer)
    if isinstance(answer, Unreadable):
        return len(answer.start)
    return len(answer) * _BYTES_PER_NAME


def _parts(answer: _Answer) -> tuple[bytes, bytes]:
    """What is hashed of an answer. They stay apart, since joining them would copy a file."""
    if isinstance(answer, bytes):
        return b"%d:" % len(answer), answer
    if isinstance(answer, TooLarge):
        return _encode(f"{answer!r} {answer.stamp}\0"), answer.start
    return _encode(f"{answer!r}\0"), b""


def _fork() -> int | None:
    """As `os.fork`, or None where that is missing, fails, or would be unsafe beside threads."""
    try:
        return os.fork() if sys.platform == "linux" and "threading" not in sys.modules else None
    except OSError:
        return None


def _encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")
