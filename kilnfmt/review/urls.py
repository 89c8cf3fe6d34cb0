"""The addresses that are written in an artifact's code."""

import re
from typing import NamedTuple

from kilnfmt.core.decoding import split_lines
from kilnfmt.core.model import Artifact
from kilnfmt.core.places import at_code
from kilnfmt.review.servers import host_in
from kilnfmt.trees.remote import without_credentials

# Past this many, only a URL with a new host is listed, and as many of those again: the rest is data.
URLS_PER_ARTIFACT = 50

_URL = re.compile(r"\b[a-z][a-z0-9+]{1,15}://[^\s\"'`<>\\]+", re.IGNORECASE)


class Url(NamedTuple):
    url: str
    host: str
    path: str
    line: int


def urls_in(artifact: Artifact) -> list[Url]:
    """Each distinct URL, at its first place."""
    found: dict[str, Url] = {}
    for source in artifact.sources:
        for number, line in enumerate(split_lines(source.text) if "://" in source.text else (), 1):
            for match in _URL.finditer(line):
                url, host = without_credentials(match[0].rstrip(".,;)")), host_in(match[0].rstrip(".,;)"))
                if len(found) >= 2 * URLS_PER_ARTIFACT:
                    return list(found.values())
                is_full = len(found) >= URLS_PER_ARTIFACT
                if url not in found and not (is_full and any(seen.host == host for seen in found.values())):
                    place = at_code(artifact, source, (number, match.start() + 1, 1), "")
                    found[url] = Url(url, host, source.path, place.line)
    return list(found.values())
