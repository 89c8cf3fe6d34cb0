"""Read a project's signed files, and find the key that made each. No file is verified twice."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from hashlib import sha256
from typing import NamedTuple

from kilnfmt import limits
from kilnfmt.core.cache import ValueCache, state_file
from kilnfmt.core.project import Project
from kilnfmt.errors import KilnfmtError
from kilnfmt.trees.base import FOLDER, Missing, Unreadable, join
from kilnfmt.trees.checkouts import common_folder, git_folder, pointer
from kilnfmt.trust.signing.signers import checkout_of, checkouts_holding
from kilnfmt.trust.signing.statements import FOLDERS, REVOKES, SUFFIX, Malformed, Statement, parse

OTHER_FORMAT = "was signed for a project of another format"
_LAYOUT = "2"  # Of the cached values.


class SignedFile(NamedTuple):
    path: str
    checksum: bytes
    statement: Statement


class Ignored(NamedTuple):
    """A signed file that counts for nothing."""

    path: str
    reason: str
    """It continues "it"."""


def files_in(project: Project, ignored: list[Ignored]) -> Iterator[tuple[str, bytes]]:
    """The path and content of each signed file that the project holds now."""
    tree, paths = project.tree, list[str]()
    for folder in (join(project.root, folder) for folder in FOLDERS.values()):
        try:
            names = [n for n, kind in tree.entries(folder).items() if kind != FOLDER and n.endswith(SUFFIX)]
        except Missing:
            continue
        paths += (join(folder, name) for name in names)
    tree.prefetch(paths)
    for path in paths:
        try:
            yield path, tree.read(path)
        except Unreadable as error:
            ignored.append(Ignored(path, error.cause))


def history_marks(location: str) -> list[tuple[str, str]]:
    """The folder and name of each file that git changes when it brings in commits from elsewhere."""
    marks = []
    for top in checkouts_holding(location):
        common = common_folder(top)
        marks += [(git_folder(top), "FETCH_HEAD"), (common, "FETCH_HEAD"), (common, "shallow")]
    return marks


def past_revocations(top: str) -> list[tuple[str, bytes]]:
    """Each file of revocations that any branch has ever held, by its object id. No commit is read twice.

    All of the repository is searched, since a project may have been moved to shed them.
    """
    from kilnfmt.trees.past import branch_tips, contents_of, files_on_any_branch

    # Deepening a shallow clone adds to the history of commits that have been searched.
    salt = _LAYOUT + ascii(pointer(common_folder(top), "shallow"))
    cache = ValueCache(state_file(top, "revocations", salt))
    found: dict[str, bytes]
    searched, found = cache.latest() or ((), {})
    tips = tuple(branch_tips(top))
    if tips and tips != searched:
        new = [file for file in files_on_any_branch(top, FOLDERS[REVOKES], searched) if file.oid not in found]
        contents = contents_of(top, new, limits.SIGNED_FILE_BYTES)
        found |= dict(within_limits((file.oid, data) for file, data in contents))
        cache.put(tips, found)
        cache.save(most=1)
    return list(found.items())


def parsed(
    project: Project, contents: Iterable[tuple[str, bytes]], ignored: list[Ignored]
) -> list[SignedFile]:
    """The well-formed ones that bear on the project, the oldest first."""
    found = []
    for path, data in within_limits(contents):
        try:
            statement = parse(data)
        except Malformed as fault:
            ignored.append(Ignored(path, str(fault)))
            continue
        if statement.fields["format"] == project.format.name or not statement.approves:
            found.append(SignedFile(path, sha256(data).digest(), statement))
        else:
            ignored.append(Ignored(path, OTHER_FORMAT))
    return sorted(found, key=lambda file: file.statement.fields["date"])


def keys_behind(project: Project, files: list[SignedFile]) -> list[str | None]:
    """For each file, the fingerprint of the key that signed it, or None if it is forged or altered."""
    location = project.location or ""
    cache = ValueCache(state_file(checkout_of(location), "verified", _LAYOUT))
    unverified = {file.checksum: file.statement for file in files if file.checksum not in cache}
    if unverified:
        for checksum, key in zip(unverified, _verify(unverified.values(), location), strict=True):
            cache.put(checksum, key)
        cache.save()
    return [cache.get(file.checksum) for file in files]


def _verify(statements: Iterable[Statement], location: str) -> list[str | None]:
    from concurrent.futures import ThreadPoolExecutor

    from kilnfmt.trust.signing.ssh import SshKeygen

    ssh = SshKeygen(location)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(lambda each: ssh.signer_of(each.message, each.signature), statements))


def within_limits(contents: Iterable[tuple[str, bytes]]) -> Iterator[tuple[str, bytes]]:
    room = limits.SIGNED_BYTES
    for count, (name, data) in enumerate(contents, 1):
        if (room := room - len(data)) < 0 or count > limits.SIGNED_FILES:
            bounds = f"{limits.SIGNED_FILES:,} files or {limits.SIGNED_BYTES >> 20} MiB"
            message = f".kilnfmt holds more than {bounds}, so no signature counts"
            raise KilnfmtError(message, "delete its approvals, and sign what is there now afresh")
        yield name, data
