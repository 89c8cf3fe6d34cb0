"""Model `format`, `%`, `substitute` and `replace`, so that each value lands where its placeholder stands."""

import re
from collections.abc import Iterator
from string import Formatter

from kilnfmt.review.flows.heap import Arguments
from kilnfmt.review.flows.runtime import Runtime, separated
from kilnfmt.review.flows.values import ANYTHING, NOTHING, AbstractValue, Text, sanitized, string, union

FORMAT_METHODS = ("format", "format_map", "%", "replace", "replaceAll", "substitute", "safe_substitute")
_PERCENT = re.compile(r"%(?:\(([^)]{0,100})\))?[-+ #0-9.*]{0,20}(.)", re.S)


def formatted(runtime: Runtime, template: AbstractValue, method: str, args: Arguments) -> AbstractValue:
    """`template` is one text."""
    [text] = template.texts
    if method.startswith("replace") and len(args.at(0).literals or ()) != 1 and not args.at(1).holes:
        return union(template, ANYTHING) if text.literal else template  # A tidying by a pattern.
    try:
        parts = _filled_parts(runtime, template, method, args)
        if text.literal is None and (unplaced := _unplaced(runtime, template, method, args)):
            parts.append(unplaced)
        return runtime.heap.concatenate(parts, args.line)
    except ValueError:  # The template is malformed, or what is replaced is not one known string.
        return runtime.unknown_call(template, args)


def _filled_parts(
    runtime: Runtime, template: AbstractValue, method: str, args: Arguments
) -> list[AbstractValue]:
    parts: list[AbstractValue] = []
    for part in template.texts[0].parts:
        runtime.heap.spend(len(part) // 20)
        if not isinstance(part, str):
            parts.append(template.narrowed([Text((part,))]))
        elif method.startswith("replace"):
            parts += _replace(part, args)
        elif method == "%":
            parts += _fill_percents(runtime, part, args)
        else:
            parts += _fill_braces(runtime, part, method, args)
    return parts


def _unplaced(runtime: Runtime, template: AbstractValue, method: str, args: Arguments) -> AbstractValue:
    """The unknown end of a template, with the arguments, since placeholders may stand in its holes."""
    [text] = template.texts
    rest = template.narrowed([Text((), text.rest)] if text.rest else [])
    if method.startswith("replace"):
        if not rest and not args.at(1).holes:
            return NOTHING
        args = args.after(1)
    return runtime.heap.mix([rest, *args.all], args.line)


def _replace(template: str, args: Arguments) -> list[AbstractValue]:
    [old] = args.at(0).literals or list[str]()
    return separated([string(piece) for piece in template.split(old)], args.at(1))


def _fill_percents(runtime: Runtime, template: str, args: Arguments) -> Iterator[AbstractValue]:
    operand = args.at(0)
    placed, more = runtime.heap.flatten([(operand, bool(operand.lists))], args.line)
    placeholders = (match for match in _PERCENT.finditer(template) if match[2] != "%")
    end = 0
    for index, match in enumerate(placeholders):
        key, conversion = match.groups()
        if key:
            value = runtime.member(operand, string(key), args.line)
        else:
            value = placed[index] if index < len(placed) else more
        yield string(template[end : match.start()])
        yield value if conversion in "srabc" else sanitized(value)
        end = match.end()
    yield string(template[end:])


def _fill_braces(runtime: Runtime, template: str, method: str, args: Arguments) -> Iterator[AbstractValue]:
    mapping = args.mapping if method == "format" else args.at(0) or args.mapping
    if "substitute" in method:
        template = re.sub(r"\$\{?(\w+)\}?", r"{\1}", template)
    position = 0
    for literal, field, _, _ in Formatter().parse(template):
        yield string(literal)
        if field is None:
            continue
        key = re.split(r"[.\[]", field)[0]
        if key and not key.isdecimal():
            yield args.keywords.get(key) or runtime.member(mapping, string(key), args.line)
        else:
            yield args.at(int(key[:9]) if key else position)
            position += 1
