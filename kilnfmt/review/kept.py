"""Keep what each version of some code can do, for every command to share.

An entry is filed under a hash of all that its analysis is given, so no project can speak for another's code,
and a copy in a commit or a zip shares it.
"""

import io
import pickle
from collections.abc import Iterable, Iterator
from hashlib import sha256
from typing import NamedTuple

from kilnfmt.core.cache import CacheFolder, ValueCache
from kilnfmt.core.giving_up import give_up, watching
from kilnfmt.review.languages import uses_in
from kilnfmt.review.support import CodeUse, Entry, HostNames

# A command that asks about one tool loads one of the files.
_FILES = 32
_ENTRIES_PER_FILE = 1_500
_SECONDS_PER_CHARACTER = 3e-6
# Lack of memory or of stack may be the fault of the machine, or of the caller.
_ACCIDENTS = ("kilnfmt itself failed", "too deeply")


class Reading(NamedTuple):
    """The arguments of `uses_in`."""

    language: str
    text: str
    host: HostNames | None
    provided: frozenset[str]
    entry: Entry


_Answer = tuple[tuple[CodeUse, ...], set[str]]
"""With the reasons for which the analysis gave up."""
_at_hand: dict[Reading, _Answer] = {}


def kept_uses(reading: Reading) -> tuple[CodeUse, ...]:
    """As `uses_in`. It opens no file, so `check --no-cache` may call it."""
    uses, reasons = _at_hand.get(reading) or _read(reading)
    for reason in reasons:
        give_up(reason)
    return uses


def _read(reading: Reading) -> _Answer:
    with watching() as reasons:
        return uses_in(*reading), reasons


def read_ahead(readings: Iterable[Reading], *, only_kept: bool = False) -> None:
    """Have their answers at hand: from the cache, or else worked out on all cores and then cached."""
    if len(_at_hand) > _FILES * _ENTRIES_PER_FILE:
        _at_hand.clear()
    keys = {each: _key_of(each) for each in readings if each not in _at_hand}
    if not keys:
        return
    folder = CacheFolder()
    files = {n: ValueCache(folder.file(f"facts {n}")) for n in {key[0] % _FILES for key in keys.values()}}
    for reading, key in keys.items():
        if entry := files[key[0] % _FILES].get(key):
            _at_hand[reading] = _TupleUnpickler(io.BytesIO(entry)).load()
    if only_kept:
        return
    for reading in _read_all([each for each in keys if each not in _at_hand]):
        key = keys[reading]
        files[key[0] % _FILES].put(key, pickle.dumps(_at_hand[reading]))
    for file in files.values():
        file.save(most=_ENTRIES_PER_FILE)
    folder.prune()


def _read_all(readings: list[Reading]) -> Iterator[Reading]:
    """Put their answers at hand. Gives those whose answers are worth keeping."""
    if not readings:
        return
    from kilnfmt.core.workers import in_parallel

    readings.sort(key=lambda each: -len(each.text))  # So that all cores finish together.
    seconds = _SECONDS_PER_CHARACTER * sum(len(each.text) for each in readings)
    for reading, answer in zip(readings, in_parallel(_read, readings, seconds), strict=True):
        _at_hand[reading] = answer
        if not any(accident in reason for reason in answer[1] for accident in _ACCIDENTS):
            yield reading


def _key_of(reading: Reading) -> bytes:
    """From a spelling that is the same in every process."""
    language, text, host, provided, entry = reading
    finder = entry.offered and f"{entry.offered.__module__}.{entry.offered.__qualname__}"
    question = ascii((language, host, sorted(provided), entry._replace(offered=None), finder)) + text
    return sha256(question.encode("utf-8", "surrogatepass")).digest()


class _TupleUnpickler(pickle.Unpickler):
    """Calls nothing that a file names, but for the constructors of kilnfmt's named tuples."""

    def find_class(self, module: str, name: str) -> type:
        found = super().find_class(module, name) if module.startswith("kilnfmt.") else None
        if not (isinstance(found, type) and issubclass(found, tuple)):
            raise pickle.UnpicklingError(f"{module}.{name} is no named tuple of kilnfmt's")
        return found
