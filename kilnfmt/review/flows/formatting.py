"""Fill in a template, so that each value lands where its placeholder stands."""

import re
from collections.abc import Iterator
from contextlib import suppress
from string import Formatter

from kilnfmt.review.flows.heap import Given
from kilnfmt.review.flows.runtime import Outside
from kilnfmt.review.flows.values import ANYTHING, Text, Value, either, made_safe, string

FILLERS = ("format", "format_map", "%", "replace", "replaceAll", "substitute", "safe_substitute")
_PERCENT = re.compile(r"%(?:\(([^)]{0,100})\))?[-+ #0-9.*]{0,20}(.)", re.S)


def filled(outside: Outside, template: Value, method: str, given: Given) -> Value:
    """`template` is one text."""
    heap, line, [text] = outside.heap, given.line, template.texts
    is_replacing = method.startswith("replace")
    if is_replacing and len(given.at(0).literals or ()) != 1 and not given.at(1).holes:
        return either(template, ANYTHING) if text.literal else template  # A tidying by a pattern.
    pieces = _replaced if is_replacing else _by_percent if method == "%" else _by_braces
    parts: list[Value] = []
    with suppress(ValueError):
        for part in text.parts:
            heap.spend(len(part) // 20)
            is_literal = isinstance(part, str)
            parts += (
                pieces(outside, str(part), method, given)
                if is_literal
                else [Value([Text((part,))], 0, (template,))]
            )
        if text.literal is None:  # The placeholders may stand in what is not known of it.
            rest = Value([Text((), text.rest)] if text.rest else [], 0, (template,))
            unplaced = [rest, *given.after(is_replacing).all]
            parts += [heap.blended(unplaced, line)] if rest or not is_replacing or given.at(1).holes else []
        return heap.joined(parts, line)
    return outside.unknown(template, given)


def _replaced(outside: Outside, template: str, method: str, given: Given) -> Iterator[Value]:
    [old] = given.at(0).literals or list[str]()
    first, *others = template.split(old)
    yield string(first)
    yield from (part for piece in others for part in (given.at(1), string(piece)))


def _by_percent(outside: Outside, template: str, method: str, given: Given) -> Iterator[Value]:
    values, end = given.at(0), 0
    placed, more = outside.heap.spread([(values, bool(values.lists))], given.line)
    for index, match in enumerate(match for match in _PERCENT.finditer(template) if match[2] != "%"):
        value = placed[index] if index < len(placed) else more
        value = outside.member(values, string(match[1]), given.line) if match[1] else value
        yield from (string(template[end : match.start()]), value if match[2] in "srabc" else made_safe(value))
        end = match.end()
    yield string(template[end:])


def _by_braces(outside: Outside, template: str, method: str, given: Given) -> Iterator[Value]:
    mapping, position = given.mapping if method == "format" else given.at(0) or given.mapping, 0
    if "substitute" in method:
        template = re.sub(r"\$\{?(\w+)\}?", r"{\1}", template)
    for literal, field, _, _ in Formatter().parse(template):
        yield string(literal)
        if field is not None:
            key = re.split(r"[.\[]", field)[0]
            if key and not key.isdecimal():
                yield given.keywords.get(key) or outside.member(mapping, string(key), given.line)
            else:
                yield given.at(int(key[:9]) if key else position)
                position += 1
