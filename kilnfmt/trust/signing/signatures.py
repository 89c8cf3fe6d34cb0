"""Read and verify a project's signed files, and say which of them count, and why the others do not."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from hashlib import sha256
from typing import TYPE_CHECKING, NamedTuple

from kilnfmt import limits
from kilnfmt.core.cache import ValueCache, state_file
from kilnfmt.core.graph import grouped
from kilnfmt.core.project import Project
from kilnfmt.errors import KilnfmtError
from kilnfmt.trees.base import FOLDER, Missing, Unreadable, join
from kilnfmt.trees.checkouts import common_folder, git_folder, pointer
from kilnfmt.trees.programs import find_program
from kilnfmt.trust.signing.signers import checkout_of, checkouts_holding, signers_of
from kilnfmt.trust.signing.statements import (
    APPROVES,
    FOLDERS,
    REVOKES,
    SOURCES,
    SUFFIX,
    Malformed,
    Statement,
    identities_of,
    parse,
)
from kilnfmt.trust.store import OWNER, Memory, Record

if TYPE_CHECKING:
    from kilnfmt.trust.signing.people import AllowedSigners, Line
    from kilnfmt.trust.signing.ssh import SshKeygen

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
    tree = project.tree
    paths: list[str] = []
    for inside in FOLDERS.values():
        folder = join(project.root, inside)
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
    from kilnfmt.trees.history import branch_tips, contents_of, files_on_any_branch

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
        room -= len(data)
        if room < 0 or count > limits.SIGNED_FILES:
            bounds = f"{limits.SIGNED_FILES:,} files or {limits.SIGNED_BYTES >> 20} MiB"
            message = f".kilnfmt holds more than {bounds}, so no signature counts"
            raise KilnfmtError(message, "delete its approvals, and sign what is there now afresh")
        yield name, data


class Signatures:
    """With `allowed_signers`, the lines of such a file take the place of the checkout's own list."""

    def __init__(
        self, project: Project, memory: Memory, allowed_signers: AllowedSigners | None = None
    ) -> None:
        self._project = project
        self._memory = memory
        self._allowed = allowed_signers
        self._location = location = project.location or ""
        self.needed = allowed_signers.needed if allowed_signers else 1
        """How many different signers an approval or a dismissal needs."""
        self.names: dict[str, str] = {}
        """The name of each accepted key, by its fingerprint."""
        self.valid_keys: set[str] = set()
        """Those of them that can approve. One that has expired can only have revoked."""
        self.records: dict[str, Record] = {}
        """Every version that is signed as approved, the latest last."""
        self.signed: dict[tuple[str, str], set[str]] = {}
        """The fingerprints that have signed each pair of a record's key and a digest."""
        self.approved: set[tuple[str, str]] = set()
        """Those pairs that have enough signers."""
        self.paths: dict[str, str] = {}
        """The first file that approves each digest."""
        self.revokers: dict[str, list[str]] = {}
        """The fingerprints that revoke each digest."""
        self.identities: list[str] = []
        """What the project answers to, once a signature has counted."""
        self.troubles: list[KilnfmtError] = []
        """What kept signatures from being checked. With any, no signed approval counts."""
        self._people: dict[str, str] = {}
        self._unaccepted: list[tuple[SignedFile, str | None]] = []
        self._ignored: list[Ignored] = []
        try:
            if allowed_signers is None:
                self.names = {signer.fingerprint: signer.name for signer in signers_of(checkout_of(location))}
                self._people = self.names
            if self.names or allowed_signers:
                self._count()
        except KilnfmtError as error:
            self.troubles.append(error)

    def signers_among(self, keys: Iterable[str]) -> list[str]:
        """One name for each different person. A key with only a pattern for a name may be any of theirs."""
        valid = sorted(self.valid_keys.intersection(keys))
        people = {self._people[key]: self.names[key] for key in valid if key in self._people}
        return sorted(people.values()) or [self.names[key] for key in valid[:1]]

    def ignored(self, is_known: Callable[[Statement], bool]) -> list[Ignored]:
        """A file by the user's own key is left out, if all that it says `is_known` here without it."""
        ignored = list(self._ignored)
        unaccepted = self._unaccepted
        # With no signer accepted, the files have not been read.
        if not (self.names or self._allowed or self.troubles):
            try:
                files = parsed(self._project, files_in(self._project, ignored), ignored)
            except KilnfmtError:
                return []
            unaccepted = [(file, None) for file in files]
        own = self._signed_by_user([file for file, _ in unaccepted])
        for file, key in unaccepted:
            if not (file.path in own and is_known(file.statement)):
                ignored.append(Ignored(file.path, _unaccepted(file, key, is_own=file.path in own)))
        return ignored

    def _signed_by_user(self, files: list[SignedFile]) -> set[str]:
        """Their paths. The gate has no user."""
        if self._allowed or not files:
            return set()
        from kilnfmt.trust.signing.keys import own_keys_among

        claims = grouped((str(file.statement.fields.get("key")), file) for file in files)
        try:
            own = own_keys_among(self._location, claims)
            claimed = [file for key in own for file in claims[key]]
            keys = keys_behind(self._project, claimed)
        except KilnfmtError:  # Without ssh-keygen, no key is known.
            return set()
        return {file.path for file, key in zip(claimed, keys, strict=True) if key in own}

    def _count(self) -> None:
        project = self._project
        files = parsed(project, files_in(project, self._ignored), self._ignored)
        present = {file.checksum for file in files}
        files += [file for file in self._revocations_in_history() if file.checksum not in present]
        if not files:
            return
        if find_program("ssh-keygen", self._location) is None:
            message = "signatures count for nothing here, since ssh-keygen is not on PATH"
            raise KilnfmtError(message, "install OpenSSH 8.2 or later")
        keys = keys_behind(project, files)
        identities = identities_of(project)
        self.valid_keys = self._name_keys(self._allowed, files, keys) if self._allowed else set(self.names)
        self._add_revocations(files, keys)
        for file, key in zip(files, keys, strict=True):
            if key is not None and key not in self.names:
                if file.checksum in present:
                    self._unaccepted.append((file, key))
            elif (reason := self._count_approvals(file, key, identities)) and file.checksum in present:
                self._ignored.append(Ignored(file.path, reason))

    def _add_revocations(self, files: list[SignedFile], keys: list[str | None]) -> None:
        """What is bad is bad in every project, so a change of id or folder sheds no revocation."""
        for file, key in zip(files, keys, strict=True):
            if key is not None and key in self.names:
                for digest in file.statement.revokes:
                    self.revokers.setdefault(digest, []).append(key)

    def _revocations_in_history(self) -> list[SignedFile]:
        """A deleted file can still revoke, but never approves. A history with gaps is a trouble."""
        found = []
        for top in checkouts_holding(self._location):
            from kilnfmt.trees.history import is_shallow

            if is_shallow(top):
                message = f"{top} is shallow and may lack a revocation, so no signature approves"
                hint = "run `git fetch --unshallow`; in CI, check out with `fetch-depth: 0`"
                self.troubles.append(KilnfmtError(message, hint))
            try:
                found += parsed(self._project, past_revocations(top), [])
            except KilnfmtError as error:
                self.troubles.append(error)
        return [file for file in found if not file.statement.approves]

    def _count_approvals(self, file: SignedFile, key: str | None, identities: list[str]) -> str | None:
        """Count what the file approves, or give the reason not to."""
        if key is None:
            return "has a signature that does not match: it is forged, altered or cut short"
        if not file.statement.approves:
            return None
        if key not in self.valid_keys:
            return f"is signed with a key of {self.names[key]} that is not valid today"
        if self.troubles:
            return None  # A revocation that could not be read may be of any of these.
        # A pull may change the project's id, to bring in another's approvals.
        claimed = file.statement.fields["project"]
        first = self._memory.identities or identities
        if claimed not in (*identities, *first):
            return f"was signed for another project ({claimed})"
        if claimed not in identities or claimed not in first:
            return "grants nothing, as the project's id has changed. If that is right, add its signer again"
        self.identities = identities
        self._add_approvals(key, file)
        return None

    def _add_approvals(self, key: str, file: SignedFile) -> None:
        for record, entry in zip(file.statement.approves, file.statement.fields[APPROVES], strict=True):
            if any(map(self._is_revoked, entry.get(SOURCES, ()))):
                continue  # Its signer read only what it was made from.
            name = record.key
            digest = record.digests[0]
            keys = self.signed.setdefault((name, digest), set())
            keys.add(key)
            if self.needed > 1 and len(self.signers_among(keys)) < self.needed:
                continue
            self.approved.add((name, digest))
            self.paths.setdefault(digest, file.path)
            if self.records.setdefault(name, record) is not record:
                self.records[name].digests.append(digest)

    def _is_revoked(self, digest: str) -> bool:
        remembered = self._memory.revoked.get(digest, ())
        return digest in self.revokers or any(key == OWNER or key in self.names for key in remembered)

    def _name_keys(
        self, allowed: AllowedSigners, files: list[SignedFile], keys: list[str | None]
    ) -> set[str]:
        """Name the keys that the lines accept, and give those that they accept today.

        A key that has expired approves nothing, but what it has revoked stays revoked.
        """
        from kilnfmt.trust.signing.ssh import SshKeygen

        ssh = SshKeygen(self._location)
        valid = set()
        certified: list[tuple[str, Line, list[str]]] = []
        signed = grouped((key, file.statement) for key, file in zip(keys, files, strict=True) if key)
        for key, statements in signed.items():
            # One file speaks for its key: the latest, whose certificate is the least likely to have expired.
            latest = max(statements, key=lambda each: (bool(each.approves), each.fields["date"]))
            lines = allowed.lines_for(latest.signature)
            if name := _name_among(ssh, lines, latest):
                self.names[key] = name
                valid.add(key)
                others = [line for line in lines if line.fingerprint != key]
                certified += (
                    (key, line, ssh.certified_names(line.text, latest.signature)) for line in others
                )
            elif name := _name_of_revoker(ssh, allowed, statements):
                self.names[key] = name
        self._people = allowed.people(certified)
        return valid


def _name_among(ssh: SshKeygen, lines: list[Line], file: Statement, at_any_time: bool = False) -> str | None:
    """ssh-keygen stops at the first line that has the key, so it is given one at a time."""
    for line in lines:
        if name := ssh.name_on(line.text, file.message, file.signature, at_any_time=at_any_time):
            return name
    return None


def _name_of_revoker(ssh: SshKeygen, allowed: AllowedSigners, statements: list[Statement]) -> str | None:
    for each in statements:
        if each.revokes and (
            name := _name_among(ssh, allowed.lines_for(each.signature), each, at_any_time=True)
        ):
            return name
    return None


def _unaccepted(file: SignedFile, key: str | None, *, is_own: bool) -> str:
    claim = file.statement.fields["by"][:80] or "nobody"
    if is_own:
        return f"is signed by {claim} with your own key, which is not accepted here"
    which = f" ({key})" if key else ""
    return f"is signed with an unknown key{which}, not accepted here, and claims to be by {claim}"
