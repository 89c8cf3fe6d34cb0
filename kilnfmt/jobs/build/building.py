"""Have a model draft a tool, and save it unapproved if it passes."""

from __future__ import annotations

import os
from collections.abc import Collection
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from kilnfmt.convert.exporting import write_export
from kilnfmt.core.locks import require_editable
from kilnfmt.core.wording import counted, did_you_mean
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.discovery import Where
from kilnfmt.formats.kiln.format import KILN
from kilnfmt.formats.kiln.write.project import open_project
from kilnfmt.formats.registry import BUILT_FORMATS, FORMATS
from kilnfmt.jobs.build.conversation import (
    Conversation,
    conversation_ids,
    load_conversation,
    save_conversation,
)
from kilnfmt.jobs.build.limits import REQUEST_SECONDS, ROUNDS
from kilnfmt.jobs.write.finishing import FINISHING
from kilnfmt.jobs.write.new import add_unapproved
from kilnfmt.jobs.write.outcome import Outcome
from kilnfmt.run.inside import INSTALL_EXTRAS
from kilnfmt.run.runner import runner_for

if TYPE_CHECKING:
    from kilnfmt.jobs.build.endpoint import Endpoint
    from kilnfmt.jobs.build.trial import Trial, Workbench
    from kilnfmt.jobs.build.user import BuildUser, Consent


class Built(NamedTuple):
    """How a conversation stands when the builder has stopped."""

    conversation: Conversation
    trial: Trial | None = None
    """That of the last draft that was tried."""
    outcome: Outcome | None = None
    """The tool, if it was saved."""


def build_tool(
    project: Where,
    description: str | None = None,
    *,
    model: str | None = None,
    base_url: str | None = None,
    name: str | None = None,
    format: str | None = None,
    resume: str | None = None,
    allow: Collection[str] = (),
    network: bool = False,
    rounds: int = ROUNDS,
    request_timeout: float = REQUEST_SECONDS,
    python: str | os.PathLike[str] | None = None,
    user: BuildUser | None = None,
) -> Built:
    """With `resume`, a conversation goes on in its own project, and `description` is a further request.

    `allow` and `network` are consent given up front. `user` is asked for any other, and for all decisions.
    """
    if not (find_spec("openai") and find_spec("markdown_it")):
        raise KilnfmtError("the builder's packages are missing", INSTALL_EXTRAS)
    from kilnfmt.jobs.build.dialogue import Dialogue
    from kilnfmt.jobs.build.endpoint import Endpoint
    from kilnfmt.jobs.build.instructions import instructions, most_relevant
    from kilnfmt.jobs.build.user import BuildUser, Consent

    user = user or BuildUser()
    request = (description or "").strip().encode(errors="replace").decode()
    chosen = {"model": model, "base_url": base_url, "name": name}
    if resume is None:
        conversation = _started(project, request, format or KILN.name, chosen)
    else:
        conversation = _resumed(resume, format, chosen)
    endpoint = Endpoint(conversation.model, conversation.base_url, request_timeout)
    conversation.description = endpoint.without_key(conversation.description)
    bench = _workbench(conversation, python, allow, Consent(user, allow, network))
    callees = most_relevant(bench.callees, f"{conversation.description} {request}", allow)
    if not user.may_send(_notice(endpoint, bench.host.title, len(callees), is_resumed=resume is not None)):
        return Built(conversation)
    system_prompt = instructions(bench.host, callees, conversation.name)
    dialogue = Dialogue(conversation, endpoint, system_prompt, bench, user)
    user.begins(conversation)
    if not (dialogue.run(request, rounds) and dialogue.trial):
        return Built(conversation, dialogue.trial)
    outcome = _save(bench, dialogue.trial)
    conversation.state = "complete"
    conversation.saved_as = outcome.function_name
    save_conversation(conversation)
    return Built(conversation, dialogue.trial, outcome)


def _workbench(
    conversation: Conversation,
    python: str | os.PathLike[str] | None,
    allow: Collection[str],
    consent: Consent,
) -> Workbench:
    """Raises for whatever would keep every draft from passing, before a request has been paid for."""
    from kilnfmt.jobs.build.drafts import require_name_free
    from kilnfmt.jobs.build.instructions import callees_in
    from kilnfmt.jobs.build.trial import Workbench

    root = conversation.project
    host = next(each for each in FORMATS if each.name == conversation.format)
    require_editable(root)
    bench = Workbench(root, host, {}, runner_for(sandbox=True, python=python), FINISHING, consent.is_given)
    project = bench.project()
    if host is KILN:
        bench = bench._replace(callees=callees_in(project))
    for callee in allow:
        if callee not in bench.callees:
            hint = did_you_mean(callee, bench.callees) or "give the function name of an approved Kiln tool"
            raise KilnfmtError(f"`{callee}` is not a tool that the new one could call", hint)
    if conversation.name is not None:
        require_name_free(bench, project, conversation.name)
    bench.runner.at(root).require_sandbox()
    return bench


def list_builds() -> list[Conversation | KilnfmtError]:
    """The conversations on this machine, the latest first. Before them, an error for each that is damaged."""
    found = []
    troubles = []
    for id in conversation_ids():
        try:
            found.append(load_conversation(id))
        except KilnfmtError as error:
            troubles.append(error)
    return [*troubles, *sorted(found, key=lambda conversation: conversation.updated, reverse=True)]


def _started(where: Where, request: str, format: str, chosen: dict[str, str | None]) -> Conversation:
    from kilnfmt.jobs.build.endpoint import URL_VARIABLE

    if format not in BUILT_FORMATS:
        raise KilnfmtError(f"the builder cannot write `{format}`", f"choose {' or '.join(BUILT_FORMATS)}")
    if not request:
        raise KilnfmtError("the model needs to be told what to write", "give a DESCRIPTION")
    if not (model := chosen["model"]):
        raise KilnfmtError("no model is chosen, and there is no default", "name one with --model")
    if not (url := chosen["base_url"] or os.environ.get(URL_VARIABLE)):
        hint = f"give an OpenAI-compatible address with --base-url, or in {URL_VARIABLE}"
        raise KilnfmtError("no provider is chosen, and there is no default", hint)
    root = os.path.realpath(open_project(where or ".").root if format == KILN.name else where or ".")
    return Conversation(
        project=root, format=format, description=request, name=chosen["name"], model=model, base_url=url
    )


def _resumed(id: str, format: str | None, chosen: dict[str, str | None]) -> Conversation:
    conversation = load_conversation(id)
    if conversation.state == "complete":
        message = (
            f"conversation {id} is complete: it made `{conversation.saved_as}` in {conversation.project}"
        )
        raise KilnfmtError(message, "change that tool in your editor, or start a new conversation")
    if format not in (None, conversation.format) or conversation.format not in BUILT_FORMATS:
        raise KilnfmtError(f"conversation {id} is about a {conversation.format} tool", "leave out --format")
    if not os.path.isdir(conversation.project):
        hint = "put it back, or start a new conversation"
        raise KilnfmtError(f"the project of conversation {id} is gone from {conversation.project}", hint)
    return conversation.model_copy(update={key: value for key, value in chosen.items() if value})


def _notice(endpoint: Endpoint, host: str, tools: int, *, is_resumed: bool) -> str:
    from kilnfmt.jobs.build.endpoint import KEY_VARIABLE

    sent = [
        "the conversation so far, and all else that you ask for" if is_resumed else "what you ask for",
        f"the rules for a {host} tool",
    ]
    if tools:
        sent.append(f"the names, descriptions and parameters of {counted(tools, 'tool')} that it may call")
    sent.append("each draft, with your edits, its findings and the output of its failed tests")
    if endpoint.sends_key:
        sent.append(f"the key in {KEY_VARIABLE}")
    lines = [f"This will be sent to {endpoint.model} at {endpoint.url}:", *(f"  - {each}" for each in sent)]
    return "\n".join([*lines, "No code of the project is sent."])


def _save(bench: Workbench, trial: Trial) -> Outcome:
    assert trial.tool
    if trial.export is None:
        return add_unapproved(Path(bench.root), trial.tool, trial.tests)
    written = write_export(trial.export, trial.name, FINISHING, "resume with another --name")
    notes = [
        *trial.export.notes,
        f"{bench.host.title} has no place for tests, so they stay in the conversation",
    ]
    paths = list(map(Path, written))
    return Outcome(paths[0].name, trial.tool.name, trial.name, Path(bench.root), paths, False, notes)
