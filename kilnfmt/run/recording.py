"""Make a call while noting all that it exchanges, or while answering it from a snapshot."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from threading import Event
from typing import Any, NamedTuple

from kilnfmt.core.packing import Sealed, as_text
from kilnfmt.core.secrets import HIDDEN, Secret, is_secret_name
from kilnfmt.core.wording import first_few
from kilnfmt.run.calling import call
from kilnfmt.run.http_recording import Interaction, Tape, decoded
from kilnfmt.run.job import CallRefused, Exchange, Job, RunResult
from kilnfmt.run.matching import Matcher
from kilnfmt.run.secrets import NUMBERED, Secrets, stand_in_for
from kilnfmt.run.snapshots import Snapshot, snapshot_text
from kilnfmt.run.support import Request
from kilnfmt.trust.status import Status

# With the rest of a reply known, a hash of it gives a weak password away.
_HASH_HEADERS = ("etag", "content-md5", "digest", "content-digest", "repr-digest")


class RecordedCall(NamedTuple):
    result: RunResult
    snapshot: Snapshot
    fault: str | None
    """Why it cannot stand as a snapshot, or what a replay wanted that its snapshot lacks."""


def record(request: Request, status: Status, wanted: Snapshot) -> RecordedCall:
    """Make the call that `wanted` describes, and then replay it once to see that it can be."""
    given = json.dumps([wanted.arguments, wanted.context])
    if _has_stand_in(given, wanted) and (wanted.http or wanted.exchanges):
        raise CallRefused(
            "a secret in its arguments is hidden, and a real call would send the stand-in",
            "record it again with --args, and with --name if it has one",
        )
    tape = Tape()
    result = call(_request_for(request, wanted), status, adapt=tape.attached)
    if fault := _why_unfit(result, tape):
        return RecordedCall(result, wanted, fault)
    secrets = Secrets(request.project, request.artifact, {*request.runner.variables, *wanted.secrets}, given)
    try:
        http = list(map(decoded, tape.interactions))
        raw = wanted._replace(exchanges=result.exchanges, ending={"result": result.output}, http=http, own=())
        snapshot = _hidden(raw, tape.sent_headers, secrets)
    except Sealed as sealed:
        return RecordedCall(
            result, wanted, f"it would hold {sealed.message}, so secrets could not be kept out of it"
        )
    return RecordedCall(result, *_trial_replay(request, status, snapshot))


def replay(request: Request, status: Status, recorded: Snapshot, stop: Event) -> RecordedCall:
    """Its snapshot equals `recorded` wherever the tool has done the same again."""
    open_to_values = list(recorded.own)
    if not NUMBERED.search(snapshot_text(recorded)):
        open_to_values.append(HIDDEN)
    return _replay(request, status, recorded, _matcher(recorded, open_to_values), stop)


def _why_unfit(result: RunResult, tape: Tape) -> str | None:
    if result.improvised:
        return "a nested call could not be made"
    if not result.ok:
        return "the call failed"
    if tape.connections and not tape.interactions:
        return f"the tool's connection to {tape.connections[0]} brought no HTTP response to record"
    return None


def _hidden(raw: Snapshot, sent_headers: Sequence[tuple[str, str]], secrets: Secrets) -> Snapshot:
    """All is read before anything is hidden, since a secret may show as one only in a later place."""
    calls = [[exchange.arguments, dict(exchange.reply)] for exchange in raw.exchanges]
    secrets.learn(json.dumps([raw.arguments, raw.context, calls, raw.ending]))
    for interaction in raw.http or ():
        _learn_interaction(interaction, secrets)
    secrets.learn_headers(sent_headers)
    for value in _hashes_of_secret_replies(raw.http or (), secrets):
        secrets.add(Secret(value))

    snapshot = raw._replace(
        arguments=secrets.hidden_value(raw.arguments),
        context=secrets.hidden_value(raw.context),
        exchanges=[_hidden_exchange(exchange, secrets) for exchange in raw.exchanges],
        http=[_hidden_interaction(interaction, secrets) for interaction in raw.http or ()],
        ending=secrets.hidden_value(raw.ending),
    )
    return snapshot._replace(secrets=sorted(secrets.used))


def _hashes_of_secret_replies(interactions: Sequence[Interaction], secrets: Secrets) -> list[str]:
    hashes = []
    for interaction in interactions:
        if interaction.headers.keys() & _HASH_HEADERS and secrets.has_any_in(interaction.reply):
            for name in _HASH_HEADERS:
                hashes += [value.removeprefix("W/").strip('"') for value in interaction.headers.get(name, ())]
    return hashes


def _learn_interaction(interaction: Interaction, secrets: Secrets) -> None:
    secrets.learn(interaction.url)
    secrets.learn_bytes(interaction.body)
    secrets.learn_bytes(interaction.reply)
    for name, values in interaction.headers.items():
        for value in values:
            secrets.learn(value, name)


def _hidden_interaction(interaction: Interaction, secrets: Secrets) -> Interaction:
    headers = interaction.headers.items()
    return interaction._replace(
        url=secrets.hidden(interaction.url),
        body=secrets.hidden_bytes(interaction.body),
        reason=secrets.hidden(interaction.reason),
        headers={name: [secrets.hidden(value, name) for value in values] for name, values in headers},
        reply=secrets.hidden_bytes(interaction.reply),
    )


def _hidden_exchange(exchange: Exchange, secrets: Secrets) -> Exchange:
    arguments, reply = secrets.hidden_value([exchange.arguments, dict(exchange.reply)])
    return Exchange(exchange.tool, arguments, reply)


def _trial_replay(request: Request, status: Status, snapshot: Snapshot) -> tuple[Snapshot, str | None]:
    """The snapshot with what a first replay has shown of it, and why that failed, if it did."""
    text = snapshot_text(snapshot)
    numbered = set(NUMBERED.findall(text))
    matcher = _matcher(snapshot, list(numbered))
    cause = "it does not replay"
    if numbered or snapshot.secrets:
        cause += " with stand-ins for its secrets"
    try:
        result, again, lacks = _replay(request._replace(is_trial=False), status, snapshot, matcher, Event())
    except CallRefused as refusal:
        return snapshot, f"{cause}: {refusal.message}"
    if lacks or not result.ok:
        return snapshot, f"{cause}: {lacks or again.ending['failure']}"
    if (second := snapshot_text(again)) != text:
        return snapshot, f"{cause}: the second time, {_first_difference(text, second)}"
    return snapshot._replace(own=sorted(numbered.intersection(matcher.values))), None


def _first_difference(first: str, second: str) -> str:
    """Secrets in what differs have been numbered anew, which is no difference in itself."""
    texts = [NUMBERED.sub(HIDDEN, each) for each in (first, second)]
    start = 0
    for position, (old, new) in enumerate(zip(*texts, strict=False)):
        if old != new:
            start = max(0, position - 30)
            break
    was, now = (" ".join(each[start : start + 100].split()) for each in texts)
    return f"`{was}` became `{now}`" if was != now else "its secrets are in other places"


def _matcher(recorded: Snapshot, open_to_values: list[str]) -> Matcher:
    """A variable that the replay does not set has whatever value the user has given it."""
    not_set = [stand_in_for(name) for name in recorded.secrets if name not in _variables_for(recorded)]
    return Matcher([*open_to_values, *not_set], list(map(stand_in_for, recorded.secrets)))


def _variables_for(recorded: Snapshot) -> dict[str, str]:
    # A snapshot needs no approval, so it must not be able to set a variable such as PATH.
    return {name: stand_in_for(name) for name in recorded.secrets if is_secret_name(name)}


def _has_stand_in(text: str, snapshot: Snapshot) -> bool:
    return bool(NUMBERED.search(text)) or any(stand_in_for(name) in text for name in snapshot.secrets)


def _replay(
    request: Request, status: Status, recorded: Snapshot, matcher: Matcher, stop: Event
) -> RecordedCall:
    tape = Tape(recorded.http or (), matcher)

    def adapt(job: Job) -> Job:
        job = _with_recorded_arguments(job, recorded.exchanges, matcher)
        return tape.attached(job._replace(variables={**job.variables, **_variables_for(recorded)}))

    @cache
    def secrets() -> Secrets:
        """Needed only for what differs, which is shown."""
        named = {*request.runner.variables, *recorded.secrets}
        return Secrets(request.project, request.artifact, named, snapshot_text(recorded))

    def shown(value: Any) -> Any:
        with suppress(Sealed):
            return secrets().hidden_value(value)
        return "(data that cannot be searched for secrets)"

    result = call(
        _request_for(request, recorded)._replace(recording=recorded.exchanges), status, stop, adapt=adapt
    )
    if not result.ok:
        ending = {"failure": shown(result.message)}
    elif matcher.accepts((recorded.ending["result"], result.output or "")):
        ending = recorded.ending
    else:
        ending = {"result": shown(result.output)}
    known = {exchange.key for exchange in recorded.exchanges}
    exchanges = [
        exchange if exchange.key in known else exchange._replace(arguments=shown(exchange.arguments))
        for exchange in result.exchanges
    ]
    http = None if recorded.http is None else tape.interactions
    now = recorded._replace(exchanges=exchanges, ending=ending, http=http)
    return RecordedCall(result, now, _missing_replies(tape, shown))


def _missing_replies(tape: Tape, shown: Callable[[Any], Any]) -> str | None:
    """What a replay asked the network for, in vain. `shown` hides the secrets in a value."""
    if not tape.connections:
        return None
    wanted = [f"{one.method} {shown(one.url)} {shown(as_text(one.body))[:200]}" for one in tape.unrecorded]
    wanted = wanted or [f"a connection to {host}" for host in tape.connections]
    missing = first_few(list(dict.fromkeys(each.strip() for each in wanted)))
    return f"The snapshot holds no reply to {missing}."


def _with_recorded_arguments(job: Job, recorded: Sequence[Exchange], matcher: Matcher) -> Job:
    """A nested call that differs from a recorded one only by stand-ins is made as it was recorded."""
    serve = job.serve
    if serve is None:
        return job
    by_key = {exchange.key: exchange for exchange in recorded}
    with_stand_ins = sorted(key for key in by_key if HIDDEN in key)

    def as_recorded(name: str, arguments: dict[str, Any]) -> Any:
        asked = Exchange(name, arguments, {}).key
        if asked in by_key:
            return arguments
        for key in with_stand_ins:
            if by_key[key].tool == name and matcher.accepts((key, asked)):
                return by_key[key].arguments
        return arguments

    def translating(question: Any, ended: Event) -> Any:
        match question:
            case [str(name), dict(arguments), *rest]:
                question = [name, as_recorded(name, arguments), *rest]
        return serve(question, ended)

    return job._replace(serve=translating)


def _request_for(request: Request, snapshot: Snapshot) -> Request:
    tool = snapshot.tool or request.artifact.id or request.artifact.name
    return request._replace(tool=tool, arguments=snapshot.arguments, context=snapshot.context, records=True)
