"""Keep what each version of some code can do, for every command to share.

An entry is filed under a hash of all that its analysis is given, so a project cannot speak for another's
code, and a copy in a commit or a zip shares it. Facts quote the code, which may hold a secret. So each entry
is encrypted under another hash of the same, and only someone who has the code can read it.
"""

import io
import os
import pickle
from collections.abc import Iterable
from contextlib import suppress
from hashlib import sha256, shake_256
from itertools import islice
from typing import Any, NamedTuple

from kilnfmt.core.cache import CacheFolder, ValueCache
from kilnfmt.core.giving_up import give_up, watching
from kilnfmt.review.languages import uses_in
from kilnfmt.review.support import CodeUse, Entry, HostNames

# A command that asks about one tool loads one of the files.
_FILES = 32
_ENTRIES_PER_FILE = 500
_SPARE_IN_MEMORY = 4096
_SECONDS_PER_CHARACTER = 3e-6
_NONCE_BYTES = 16
# Lack of memory or of stack may be the fault of the machine, or of the caller.
_ACCIDENTS = ("kilnfmt itself failed", "too deeply")


class Reading(NamedTuple):
    """The arguments of `uses_in`."""

    language: str
    text: str
    host: HostNames | None
    provided: frozenset[str]
    entry: Entry


class _Answer(NamedTuple):
    uses: tuple[CodeUse, ...]
    reasons: set[str]
    """Those for which the analysis gave up."""


_at_hand: dict[Reading, _Answer] = {}


def kept_uses(reading: Reading) -> tuple[CodeUse, ...]:
    """As `uses_in`. It opens no file, so `check --no-cache` may call it."""
    uses, reasons = _at_hand.get(reading) or _read(reading)
    for reason in reasons:
        give_up(reason)
    return uses


def _read(reading: Reading) -> _Answer:
    with watching() as reasons:
        return _Answer(uses_in(*reading), reasons)


def read_ahead(readings: Iterable[Reading]) -> None:
    """Have their answers at hand: from the cache, or else worked out on all cores and then cached."""
    wanted = dict.fromkeys(readings)
    answers = {each: _at_hand.pop(each, None) for each in wanted}
    for oldest in list(islice(_at_hand, max(len(_at_hand) - _SPARE_IN_MEMORY - len(wanted), 0))):
        _at_hand.pop(oldest, None)
    shelf = Shelf()
    for reading, answer in answers.items():
        answers[reading] = answer or shelf.get(_question(reading))
    # The longest go first, so that all cores finish together.
    unread = sorted((each for each in wanted if not answers[each]), key=lambda each: -len(each.text))
    if unread:
        from kilnfmt.core.workers import in_parallel

        seconds = _SECONDS_PER_CHARACTER * sum(len(each.text) for each in unread)
        for reading, answer in zip(unread, in_parallel(_read, unread, seconds), strict=True):
            answers[reading] = answer
            if not any(accident in reason for reason in answer.reasons for accident in _ACCIDENTS):
                shelf.put(_question(reading), answer)
        shelf.save()
    _at_hand.update({reading: answer for reading, answer in answers.items() if answer})


def _question(reading: Reading) -> str:
    """In a spelling that is the same in every process."""
    language, text, host, provided, entry = reading
    finder = entry.offered and f"{entry.offered.__module__}.{entry.offered.__qualname__}"
    return ascii((language, host, sorted(provided), entry._replace(offered=None), finder)) + text


class Shelf:
    """Answers in the cache. Each is made of built-in values and of kilnfmt's named tuples."""

    def __init__(self) -> None:
        self._folder: CacheFolder | None = None
        self._files: dict[int, ValueCache] = {}
        self._asked = 0

    def get(self, question: str) -> Any:
        """None if there is none."""
        self._asked += 1
        file, name, key = self._place(question)
        if name not in file:
            return None
        nonce, data = file.get(name)
        with suppress(pickle.UnpicklingError):
            return _TupleUnpickler(io.BytesIO(_xor(data, key + nonce))).load()
        return None

    def put(self, question: str, answer: object) -> None:
        file, name, key = self._place(question)
        nonce = os.urandom(_NONCE_BYTES)
        file.put(name, (nonce, _xor(pickle.dumps(answer), key + nonce)))

    def save(self) -> None:
        for file in self._files.values():
            file.save(most=max(_ENTRIES_PER_FILE, 2 * self._asked // _FILES))
        if self._folder:
            self._folder.prune()

    def _place(self, question: str) -> tuple[ValueCache, bytes, bytes]:
        key = sha256(question.encode("utf-8", "surrogatepass")).digest()
        name = sha256(key).digest()
        number = name[0] % _FILES
        if number not in self._files:
            self._folder = self._folder or CacheFolder()
            self._files[number] = ValueCache(self._folder.file(f"facts {number}"))
        return self._files[number], name, key


def _xor(data: bytes, key: bytes) -> bytes:
    stream = shake_256(key).digest(len(data))
    return (int.from_bytes(data) ^ int.from_bytes(stream)).to_bytes(len(data))


class _TupleUnpickler(pickle.Unpickler):
    """Calls nothing that a file names, but for the constructors of named tuples."""

    def find_class(self, module: str, name: str) -> type:
        found = super().find_class(module, name) if module.startswith("kilnfmt.") else None
        if not (isinstance(found, type) and issubclass(found, tuple)):
            raise pickle.UnpicklingError(f"{module}.{name} is no named tuple of kilnfmt's")
        return found
