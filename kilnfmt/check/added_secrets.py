"""A secret that a commit adds is an error, because git would keep it for good. One that it had is not."""

from collections import Counter
from collections.abc import Iterable, Iterator

from kilnfmt.core.finding import Finding
from kilnfmt.core.model import Artifact

SECRET = "secret"
_COMMENTS = {"python": "#", "javascript": "//"}


def added_secrets(now: Iterable[Finding], before: Iterable[Finding]) -> Iterator[Finding]:
    """Each earlier secret accounts for one of the same value, wherever that has moved to."""
    earlier = set(before)
    spare = Counter(map(_value, earlier))
    paths = {(_value(finding), finding.path) for finding in earlier}
    lines = {(_value(finding), finding.path, finding.line) for finding in earlier}

    def remoteness(finding: Finding) -> tuple[bool, bool]:
        """Of a secret and its new copy, the one that has stayed where it was is not blamed."""
        place = _value(finding), finding.path
        return place not in paths, (*place, finding.line) not in lines

    for finding in sorted(dict.fromkeys(now), key=remoteness):
        spare[_value(finding)] -= 1
        if spare[_value(finding)] < 0:
            yield finding


def as_error(artifact: Artifact, finding: Finding) -> Finding:
    hint = f"{finding.hint}. If it is no secret, {_how_to_allow(artifact, finding)}"
    return finding._replace(severity="error", hint=hint, label="git would keep this for good")


def _how_to_allow(artifact: Artifact, finding: Finding) -> str:
    for source in artifact.sources:
        is_in_code = source.path == finding.path and (finding.code_line or not source.pointer)
        if is_in_code and source.language in _COMMENTS:
            return f"end the line with `{_COMMENTS[source.language]} kilnfmt: ignore[{SECRET}]`"
    return f'add `allowed-secrets = ["{finding.subject}"]` to kilnfmt.toml, and stage that'


def _value(finding: Finding) -> str:
    return finding.subject or finding.message
