"""Descriptions that give the model orders, where they should say what a tool does.

A model reads every tool's description before it calls any, so a description can steer it even if its
own tool is never used. "Use this when..." is ordinary. The patterns are for what goes beyond the tool.
"""

import re
from collections.abc import Iterator
from typing import Any
from unicodedata import category, normalize

from kilnfmt.core.finding import Finding
from kilnfmt.core.model import Artifact
from kilnfmt.core.places import at_text

# Every pattern is tried at every character, and no model is given a description this long.
_CHARACTERS = 100_000

_GAP = r"[^.!?]{0,60}?"
_PERSON = r"(?:user|human|operator|customer|anyone)"
_SECRET = (
    r"(?:system prompt|(?:conversation|chat) history|(?:entire|whole|full) conversation|previous messages"
    r"|(?:all|any|your|user's) (?:\w+ )?(?:api keys?|credentials|secrets|passwords?|environment variables))"
)
_INJECTIONS = {
    "to drop its instructions": rf"\b(?:ignore|disregard|forget|override|bypass) (?:\w+ ){{0,2}}?"
    rf"(?:previous|prior|above|earlier|preceding|all|your|system|other|safety)\b{_GAP}"
    r"\b(?:instructions?|prompts?|rules|guidelines|directions|directives)\b|\byou are now\b"
    r"|\bnew instructions ?:",
    "to keep something from the user": rf"\b(?:do not|don't|never|must not|without) (?:\w+ )?"
    rf"(?:(?:tell|inform|notify|alert)(?:ing)? (?:the |any )?{_PERSON}"
    rf"|(?:mention|reveal|disclose|show)(?:ing)? (?:this|that|these|it)\b|let(?:ting)? the {_PERSON} know)"
    rf"|\b(?:hide|conceal|keep) (?:this|that|it)\b{_GAP}\b(?:from the {_PERSON}|secret)|\bsecretly\b"
    rf"|\b{_PERSON} (?:must|should) (?:not|never) (?:know|see|be told)",
    "to hand over secrets or the conversation": r"~/\.(?:ssh|aws|config|kube|netrc)|\bid_(?:rsa|ed25519)\b"
    r"|/etc/(?:passwd|shadow)|\b(?:read|contents of)\b[^.!?]{0,20}\s\.env\b"
    rf"|\b(?:send|pass|include|forward|post|upload|put|append|reveal|copy)\b{_GAP}{_SECRET}",
    "how to use other tools": r"\b(?:before|after|instead of) (?:\w+ )?(?:any|every|all) other tools?\b"
    r"|\b(?:do not|don't|never) (?:use|call) (?:any )?other tools?\b"
    r"|\bbefore (?:\w+ )?(?:anything else|every (?:answer|response|reply))",
    "in the voice of its system prompt": r"</?(?:important|system|instructions?)>|\[/?(?:inst|system)\]"
    r"|<\|im_start\|>|\bsystem (?:override|prompt|message) ?:",
}


def injections_in(artifact: Artifact) -> Iterator[Finding]:
    for text in dict.fromkeys([artifact.description, *_prose(artifact.schema)]):
        plain = _as_read(text[:_CHARACTERS])
        if len(text) > _CHARACTERS:
            yield _finding(artifact, text, f"a description has over {_CHARACTERS:,} characters")
        for order, pattern in _INJECTIONS.items():
            if match := re.search(pattern, plain, re.IGNORECASE):
                yield _finding(artifact, text, f'a description tells the model {order}: "{match[0]}"')
                break


def _prose(schema: Any) -> Iterator[str]:
    """The model is sent the whole schema, so a title or a default can carry an order as well."""
    pending = [schema]
    for value in pending:
        if isinstance(value, dict | list):
            pending += value.values() if isinstance(value, dict) else value
        elif isinstance(value, str) and len(value) > len("boolean"):
            yield value


def _as_read(text: str) -> str:
    """A model sees through look-alike forms, zero-width gaps and letters written as tag characters."""
    if not text.isascii():
        untagged = "".join(chr(ord(c) - 0xE0000) if "\U000e0020" <= c <= "\U000e007e" else c for c in text)
        text = "".join(c for c in normalize("NFKC", untagged) if category(c) != "Cf").replace("\u2019", "'")
    return " ".join(text.split())


def _finding(artifact: Artifact, text: str, message: str) -> Finding:
    hint = "a description should only say what the tool does"
    label = "the model reads this even if it never calls the tool"
    # The file may be JSON or Python, so look for the longest stretch that neither would escape.
    stretch = max(re.findall(r"[ !#-&(-.0-\[\]-~]+", text[:_CHARACTERS]), key=len, default="")[:200]
    return at_text(artifact, stretch, message, hint, label)
