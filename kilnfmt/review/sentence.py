"""What goes where, in one sentence."""

from collections.abc import Iterable

from kilnfmt.review.capabilities import Capability


def sentence(capabilities: Iterable[Capability]) -> str:
    return "; ".join(dict.fromkeys(capability.detail for capability in capabilities))
