"""Keep secrets out of what a run leaves behind: a snapshot, a pin, or the report of a test."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from kilnfmt.core.decoding import as_utf8
from kilnfmt.core.masking import is_inert
from kilnfmt.core.model import Artifact
from kilnfmt.core.packing import as_bytes, as_text, from_base64
from kilnfmt.core.project import Project
from kilnfmt.core.redaction import Search, Spot, as_one_secret, replaced, secrets_at, without_fragments
from kilnfmt.core.secrets import (
    HIDDEN,
    PRIVATE_KEY,
    Secret,
    declared_names,
    is_env_file,
    is_secret_name,
    looks_random,
    secrets_in_variable,
    server_secrets,
    variables_in,
    without_scheme,
)
from kilnfmt.run.calling import reach
from kilnfmt.trees.base import Unreadable, parent
from kilnfmt.trees.checkouts import checkout_around
from kilnfmt.trees.folder import FolderTree

NUMBERED = re.compile(rf"{HIDDEN}_\d{{6}}")
"""A stand-in tells only which secret came first. Anything made from the value could give it away."""

_LITERAL = re.compile(r"""(?=["']([^"'\n]{1,100})["'])""")


def stand_in_for(variable: str) -> str:
    return f"{HIDDEN}_{variable}"


class Secrets:
    """Those around one tool. Each that has been learnt in one place is hidden in all."""

    def __init__(
        self, project: Project, tool: Artifact, named: Collection[str] = (), after: str = ""
    ) -> None:
        """`named` are variables that the user has said are secret. No stand-in in `after` is used again."""
        reached = reach(project, tool)
        code = "\n".join(source.text for artifact in reached for source in artifact.sources)
        self._literals = set(_LITERAL.findall(code))
        self._known: dict[str, Secret] = {}
        self._stand_ins: dict[str, str] = {}
        self._variables: dict[str, str] = {}
        self._count = max((int(found[-6:]) for found in NUMBERED.findall(after)), default=0)
        self._search: Search | None = None
        self._learner = Search(wanted=self._is_wanted, with_library=True)
        self.used: set[str] = set()
        """The variables whose values are hidden, and that the call has had a use for."""

        declared = {name for artifact in reached for name in declared_names(artifact.behaviour)}
        self._learn_environment({*re.findall(r"\w+", code), *named}, {*named, *declared})
        for name, value in _variables_in_files(project, tool):
            self._learn_variable(name, value, name in declared)
        for artifact in reached:
            for secret in server_secrets(artifact.behaviour):
                self.add(secret)
            self._learn_what_is_plain(json.dumps(artifact.behaviour))
        self._learn_what_is_plain(code)

    def add(self, secret: Secret) -> None:
        if secret.value not in self._known and HIDDEN not in secret.value:
            self._known[secret.value] = secret
            self._search = None

    def learn(self, text: str, name: str = "") -> None:
        self._learn_from(self._learner.spots(text, name))

    def learn_bytes(self, data: bytes) -> None:
        self._learn_from(self._learner.spots_in_bytes(data))

    def learn_headers(self, sent: Iterable[tuple[str, str]]) -> None:
        """These are not stored, but tell what else is secret, and which variables the call needs."""
        for name, value in dict.fromkeys(sent):
            self.learn(value, name)
            self.used.update(variable for secret, variable in self._variables.items() if secret in value)
            if value[:6].lower() == "basic " and (login := from_base64(value[6:])):
                user, _, password = as_text(login).partition(":")
                self.add(Secret(password or user))

    def hidden(self, text: str, name: str = "") -> str:
        """Raises `Sealed` if a part of it cannot be searched, as do the other two."""
        return self._replaced(text, self._current_search().spots(text, name))

    def hidden_bytes(self, data: bytes) -> bytes:
        return as_bytes(self._replaced(as_text(data), self._current_search().spots_in_bytes(data)))

    def hidden_value(self, value: Any) -> Any:
        return json.loads(self.hidden(json.dumps(value)))

    def has_any_in(self, data: bytes) -> bool:
        return bool(self._current_search().spots_in_bytes(data))

    def log_without(self, text: str) -> str:
        """For a person to read, so what is only likely a secret stays. pytest cuts long values short."""
        search = Search(self._known.values(), wanted=lambda secret: secret.is_plain, with_library=True)
        whole = replaced(text, map(as_one_secret, search.spots(text)), self._stand_in)
        return without_fragments(whole, filter(looks_random, self._known), HIDDEN)

    def listing_without(self, listing: Any) -> Any:
        """For a pin, which a person reads for what a server tells the model, and which teammates compare.

        So only what can be nothing but a secret is hidden, and always by the same words.
        """
        known = (secret for secret in self._known.values() if looks_random(secret.value))
        search = Search(known, wanted=_is_plain_and_no_message, with_library=True)
        text = json.dumps(listing)
        return json.loads(replaced(text, search.spots(text), lambda secret: "<secret value>"))

    def _replaced(self, text: str, spots: list[Spot]) -> str:
        if sealed := self._current_search().sealed:
            self._search = None
            raise sealed[0]
        return replaced(text, spots, self._stand_in)

    def _current_search(self) -> Search:
        if self._search is None:
            self._search = Search(self._known.values(), wanted=self._is_wanted, with_library=True)
        return self._search

    def _is_wanted(self, secret: Secret) -> bool:
        """The tool may compare a reply with a text in its code, such as "oauth2" under `auth`."""
        return secret.is_plain or looks_random(secret.value) or secret.value not in self._literals

    def _stand_in(self, secret: Secret) -> str:
        if variable := self._variables.get(secret.value):
            self.used.add(variable)
            return stand_in_for(variable)
        if secret.value not in self._stand_ins:
            self._count += 1
            self._stand_ins[secret.value] = f"{HIDDEN}_{self._count:06}"
        return self._stand_ins[secret.value]

    def _learn_from(self, spots: list[Spot]) -> None:
        for spot in spots:
            for secret in secrets_at(spot):
                self.add(secret)

    def _learn_what_is_plain(self, text: str) -> None:
        self._learn_from(Search(wanted=lambda secret: secret.is_plain).spots(text))

    def _learn_environment(self, mentioned: set[str], declared: set[str]) -> None:
        # Of two variables with one value, the one that the code names gives the stand-in.
        for name, value in sorted(os.environ.items(), key=lambda pair: (pair[0] not in mentioned, pair[0])):
            is_used = name in mentioned or name in declared
            if not is_used and value.isalpha() and value in mentioned:
                continue  # Such as `postgres`, which is a word of the tool's own.
            if not (is_used or is_secret_name(name)):
                self._learn_what_is_plain(value)
            elif self._learn_variable(name, value, name in declared) and name.isidentifier():
                self._variables.setdefault(value, name)
                if name in mentioned:
                    self.used.add(name)

    def _learn_variable(self, name: str, value: str, is_declared: bool) -> bool:
        """Returns whether all of its value is a secret."""
        if os.path.exists(value):
            return False
        found = list(secrets_in_variable(name, value, is_declared=is_declared))
        is_whole = any(secret.value == value for secret in found)
        for secret in found:
            self.add(secret)
        if is_whole:
            self.add(Secret(without_scheme(value).strip()))
        else:
            self.learn(value)
        return is_whole


def _is_plain_and_no_message(secret: Secret) -> bool:
    if secret.kind == PRIVATE_KEY:
        return all(is_inert(line) for line in secret.value.splitlines() if not line.startswith("-----"))
    return secret.is_plain and is_inert(secret.value)


def _variables_in_files(project: Project, tool: Artifact) -> Iterator[tuple[str, str]]:
    """Those of the .env files that a tool is likely to load."""
    if project.location is None:
        return
    beside_tool = os.path.join(project.tree.root or "", parent(tool.path))
    top = checkout_around(project.location) or project.location
    # python-dotenv looks upwards from the code, and takes the first that it finds.
    above = [str(each) for each in Path(os.path.realpath(beside_tool)).parents if each.is_relative_to(top)]
    folders = [beside_tool, *above, project.location, top, os.getcwd()]
    for folder in dict.fromkeys(map(os.path.realpath, folders)):
        tree = FolderTree(folder)
        names = []
        with suppress(Unreadable):
            names = list(filter(is_env_file, tree.entries("")))
        for name in names:
            with suppress(Unreadable):  # A virtual environment may have that name.
                yield from variables_in(as_text(as_utf8(tree.read(name))))
