"""The words by which a fact is known as a gain. Two facts with the same words are the same gain."""

from kilnfmt.languages.library import DYNAMIC_CODE, ENVIRONMENT, FILESYSTEM, NETWORK, PROCESS, UNKNOWN_PACKAGE
from kilnfmt.review import facts
from kilnfmt.review.risk import Marked

KIND_BEHIND = {
    facts.HOST: NETWORK,
    facts.NETWORK: NETWORK,
    facts.VARIABLE: ENVIRONMENT,
    facts.PATH: FILESYSTEM,
    facts.PROGRAM: PROCESS,
    facts.SHELL: PROCESS,
    facts.EVAL: DYNAMIC_CODE,
}
"""For a kind of fact or a sink, the capability that it takes."""
_CHANGES = ("sets", "writes", "deletes", "uses")


def kind_behind(use: Marked) -> str | None:
    return (
        use.kind if use.kind == UNKNOWN_PACKAGE else KIND_BEHIND.get(use.flow.sink if use.flow else use.kind)
    )


def gain_in(use: Marked) -> str | None:
    """None for what is no gain by its name: a capability, or an argument that is sent in the usual way."""
    if use.flow:
        is_relayed = use.flow.origin == facts.REPLY and use.flow.sink == facts.NETWORK
        is_gain = use.kind == facts.FLOW or is_relayed or use.flow.origin in (facts.ENVIRONMENT, facts.FILE)
        return f"flow of {use.flow.what} to {use.flow.where}" if is_gain else None
    if use.kind == UNKNOWN_PACKAGE:
        return f"package {use.words}"
    if use.kind not in facts.FACTS:
        return None
    if use.kind == facts.HOST:
        return use.words if use.detail == facts.COMPUTED else f"host {use.detail}"
    name = f"{use.kind} {use.words or use.detail if use.kind == facts.PROGRAM else use.detail}"
    if use.detail in (facts.COMPUTED, facts.EVERY_VARIABLE):
        name = facts.variable_in_words(use.detail) if use.kind == facts.VARIABLE else f"a computed {use.kind}"
    return name + f" ({use.words})" * (use.words in _CHANGES)
