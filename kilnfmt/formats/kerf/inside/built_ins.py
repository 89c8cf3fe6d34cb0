"""Tools and conditions that behave as Kerf's built-in ones, so that running a chain needs no Kerf."""

import contextlib
import json
import re
from collections.abc import Callable
from html.parser import HTMLParser
from typing import Any

Params = dict[str, Any]


def _route(text: str, params: Params) -> Any:
    side = "short_text" if len(text) < params.get("threshold", 500) else "long_text"
    if (route := params.get("routes", {}).get(side)) is None:
        raise ValueError(f"`routes` has no entry for {side}")
    return route


def _visible_text(html: str, _params: Params) -> str:
    pieces: list[str] = []
    parser = HTMLParser()
    vars(parser)["handle_data"] = pieces.append
    # Kerf does not close the parser, so text that it still holds back at the end is lost.
    parser.feed(html)
    return "".join(pieces)


def _first_json(text: Any, _params: Params) -> Any:
    for start in (index for index, character in enumerate(text) if character in ("{", "[")):
        with contextlib.suppress(json.JSONDecodeError):
            return json.JSONDecoder().raw_decode(text, start)[0]
    raise ValueError("the input holds no JSON object or array")


def _substitute(text: str, params: Params) -> str:
    letters = list(params.get("flags", ""))
    flags = sum(flag for letter, flag in (("i", re.I), ("m", re.M), ("s", re.S)) if letter in letters)
    return re.sub(params["pattern"], params.get("replacement", ""), text, flags=flags)


def _last_text(context: Params) -> str:
    last = context.get("last_output")
    return last if isinstance(last, str) else ""


TOOLS: dict[str, Callable[[Any, Params], Any]] = {
    "normalize_text": lambda text, _: " ".join(text.split()),
    "route_by_length": _route,
    "strip_html": _visible_text,
    "extract_json": _first_json,
    "truncate": lambda text, params: text[: params.get("max_length", 1000)],
    "count_tokens": lambda text, _: {"token_count": len(text.split()) * 4 // 3, "text": text},
    "regex_replace": _substitute,
    "lowercase": lambda text, _: text.lower(),
    "uppercase": lambda text, _: text.upper(),
}
CONDITIONS: dict[str, Callable[[Params], bool]] = {
    "always_true": lambda _: True,
    "has_long_input": lambda context: len(_last_text(context)) > context.get("long_input_threshold", 500),
    "has_html": lambda context: re.search("<[A-Za-z][^>]*>", _last_text(context)) is not None,
}
