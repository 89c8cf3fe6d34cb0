"""Make a Kiln project's entry for an MCP server, with no secret in it and no path of one machine."""

import os
import re
import shlex
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from kilnfmt.core.model import SERVER
from kilnfmt.core.project import Project
from kilnfmt.core.redaction import plain_secrets
from kilnfmt.core.secrets import (
    SHORTEST,
    is_secret_name,
    looks_random,
    secrets_in_variable,
    secrets_under,
)
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.discovery import Where
from kilnfmt.formats.kiln.format import read_kiln
from kilnfmt.formats.kiln.model import layout
from kilnfmt.formats.kiln.model.documents import refusals, serialise
from kilnfmt.formats.kiln.model.models import ServerFile
from kilnfmt.formats.kiln.read.servers import secret_variables, servers_called
from kilnfmt.formats.kiln.write.portable import portable
from kilnfmt.formats.kiln.write.project import add_tool_folder, open_project
from kilnfmt.formats.kiln.write.writing import changing, recover
from kilnfmt.jobs.write.naming import display_name
from kilnfmt.jobs.write.outcome import Outcome, check_folder, outcome_of
from kilnfmt.trees.folder import FolderTree
from kilnfmt.trust.status import Status

_BY_NAME = "{} is saved by name only: each of you enters its value in Kiln, and kilnfmt reads ${}"
_LOGIN = re.compile(r"(?:https?://|://[^/\s]*:)[^/\s]+@")
_NEEDS_SHELL = re.compile(r"&&?|\|\|?|;|\d?[<>].*|(?:-[\w-]+=)?\$[{(]?\w.*")


def new_server(
    project: Where, name: str, server: str, *, secrets: Sequence[str] = (), description: str | None = None
) -> Outcome:
    """`server` is a URL, or a command as a shell would split it. Nothing is started or approved.

    `secrets` are the names of the variables, or for a URL of the headers, whose values Kiln asks for.
    """
    root = open_project("." if project is None else project).root
    recover(root)
    before = read_kiln(FolderTree(str(root)))
    fields, notes = _entry(before, server.strip(), secrets)
    notes += [_BY_NAME.format(key, variable) for key, variable in secret_variables(fields).items()]
    _refuse_secrets([name, description or ""], secrets)
    title = display_name(name)
    if taken := [other for other in servers_called(before, title) if not other.archived]:
        message = f"there is already a server {taken[0].name} ({taken[0].id})"
        raise KilnfmtError(message, "choose another name, or archive that one")
    fields |= {"name": title, "description": description, "model_type": "external_tool_server"}
    for refusal in refusals(SERVER, fields):
        raise KilnfmtError(f"Kiln would refuse {title}: {refusal.message}", refusal.hint)
    entry = ServerFile.model_validate(fields)
    with changing(root) as change:
        files = {layout.SERVER_FILE: serialise(entry.model_dump())}
        folder = add_tool_folder(change, root, entry.id or "", title, files, layout.SERVERS_FOLDER)
    after = read_kiln(FolderTree(str(root)))
    (made,) = (artifact for artifact in after.artifacts if artifact.folder == folder)
    status = Status(after)
    return outcome_of(after, made, [made.path], status)._replace(
        notes=notes, verdicts=check_folder(after, folder), unapproved=status.untrusted_among([made])
    )


def _entry(project: Project, server: str, secrets: Sequence[str]) -> tuple[dict[str, Any], list[str]]:
    """The type and the properties, and notes on them."""
    is_url = re.match(r"[\w+]+://", server) is not None
    # A value that was given by mistake must not be repeated.
    pattern = r"[\w-]+" if is_url else r"[^\W\d]\w*"
    if any(looks_random(key) or not re.fullmatch(pattern, key, re.ASCII) for key in secrets):
        hint = "write --secret API_KEY for a variable, or --secret Authorization for a URL's header"
        raise KilnfmtError("a secret is given by its name alone", hint)
    _refuse_secrets(secrets, ())
    keys = list(dict.fromkeys(secrets))
    if not is_url:
        return _local_entry(project, server, keys)
    _refuse_secrets([server], keys)
    if len(server.split()) > 1:
        raise KilnfmtError(
            "the server's URL has a space", "give the URL alone, and a header with --secret NAME"
        )
    return {"type": "remote_mcp", "properties": {"server_url": server, "secret_header_keys": keys}}, []


def _local_entry(project: Project, command: str, keys: list[str]) -> tuple[dict[str, Any], list[str]]:
    words, variables = _split(command)
    keys = keys + [key for key, value in variables.items() if key not in keys and _is_secret(key, value)]
    plain = {key: value for key, value in variables.items() if key not in keys}
    _refuse_secrets([*words, *plain.values()], keys)
    _refuse_shell(words)
    properties, notes = portable(project, words, plain)
    return {"type": "local_mcp", "properties": properties | {"secret_env_var_keys": keys}}, notes


def _split(command: str) -> tuple[list[str], dict[str, str]]:
    """Its words, and the variables that are set before them."""
    try:
        words = shlex.split(command.replace("\\", "/") if os.name == "nt" else command)
    except ValueError:
        raise KilnfmtError("the server's command has a quote that is not closed", "close it") from None
    words = [re.sub(r"(^|=)\$(?:HOME|\{HOME\})(?=/|$)", r"\1~", word) for word in words]
    variables = {}
    while words and (setting := re.fullmatch(r"([^\W\d]\w*)=(.*)", words[0], re.ASCII | re.DOTALL)):
        variables[setting[1]] = setting[2]
        del words[0]
    if not words:
        raise KilnfmtError("the server has no command", "write --server 'COMMAND ARG...', or --server URL")
    return words, variables


def _is_secret(name: str, value: str) -> bool:
    """A value that stands for one of the user's own, such as `$TOKEN`, counts too."""
    if is_secret_name(name) or value.startswith("$"):
        return True
    return _holds_secret(value) or any(secrets_in_variable(name, value))


def _holds_secret(word: str) -> bool:
    """Stricter than `check`: a wrong guess here costs little, and a key that was pushed costs much."""
    if plain_secrets(word) or _LOGIN.search(word):
        return True
    for address in re.findall(r"(?<!\+)\bhttps?://[^\s?]+", word):
        # A commit's id is as random as a key.
        if any(secrets_in_variable("", re.sub(r"\b[0-9a-f]{40}/", "", address))):
            return True
    return any(_is_secret_under(*setting) for setting in re.findall(r"([\w-]+)(?:=|: ?)([^&?]+)", word))


def _is_secret_under(name: str, value: str) -> bool:
    if re.search(r"\$\{\w+\}$|^\$[A-Z_]+$", value) or os.path.exists(value):
        return False
    return name.lower().endswith("token") or any(secrets_under(name, value))


def _refuse_secrets(words: Sequence[str], keys: Sequence[str]) -> None:
    options = [f"{a}={b}" for a, b in pairwise(words) if a.startswith("-") and not b.startswith("-")]
    line = " ".join(words)
    has_known = any(len(value := os.environ.get(key, "")) >= SHORTEST and value in line for key in keys)
    if has_known or any(map(_holds_secret, [*words, *options])):
        raise KilnfmtError(
            "the server's entry would hold what looks like a secret, and everyone can read the project",
            "take it out, and name the variable or header that the server reads it from with --secret NAME",
        )


def _refuse_shell(words: Sequence[str]) -> None:
    if any(map(_NEEDS_SHELL.fullmatch, words)):
        raise KilnfmtError(
            "Kiln starts a server with no shell, so `$NAME`, `&&`, `|` and `>` would be plain text",
            "put the command in a script of the project, and give that; --secret NAME passes it a variable",
        )
