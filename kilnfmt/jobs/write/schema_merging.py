"""Apply what a signature says to a schema, and keep all of that schema which the signature cannot say."""

from typing import Any

from kilnfmt.core.schema import validator
from kilnfmt.core.shapes import TooComplex, shapes_of

Schema = dict[str, Any]

_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
_KEYWORDS = {
    "string": ("minLength", "maxLength", "pattern", "format"),
    "integer": _BOUNDS,
    "number": _BOUNDS,
    "array": ("items", "prefixItems", "minItems", "maxItems", "uniqueItems", "contains"),
    "object": ("properties", "required", "additionalProperties", "minProperties", "maxProperties"),
}
_TYPED = {keyword for keywords in _KEYWORDS.values() for keyword in keywords}
_STRUCTURE = ("type", "enum", "const", "anyOf", "oneOf", "allOf", "$ref")
_RIVALS = {"minimum": "exclusiveMinimum", "maximum": "exclusiveMaximum"}
_RIVALS |= {second: first for first, second in _RIVALS.items()}


def in_step(old: Schema, new: Schema, *, takes_others: bool) -> Schema:
    """`old` is a valid schema of arguments. With `takes_others`, no property needs a parameter."""
    try:
        return _Merge(old).record(old, new, takes_others)
    except (TooComplex, RecursionError):
        return new


class _Merge:
    def __init__(self, root: Schema) -> None:
        self._root = root

    def record(self, old: Schema, new: Schema, takes_others: bool = False) -> Schema:
        """Two objects with properties. Those that stay keep their order."""
        had, was_required = old.get("properties", {}), old.get("required", [])
        names = [n for n in had if n in new["properties"] or takes_others] + list(new["properties"])
        properties = dict[str, Any]()
        for name in dict.fromkeys(names):
            if name not in had or name not in new["properties"]:
                properties[name] = had.get(name, new["properties"].get(name))
            else:
                properties[name] = self._property(had[name], new["properties"][name], name, new, was_required)
        others = properties.keys() - new["properties"].keys()
        required = [name for name in was_required if name in new.get("required", []) or name in others]
        required = list(dict.fromkeys(required + new.get("required", [])))
        return old | {"properties": properties} | ({"required": required} if required != was_required else {})

    def _property(self, old: Any, new: Schema, name: str, holder: Schema, was_required: list[str]) -> Any:
        if not isinstance(old, dict):
            return new or old
        is_optional = name not in holder.get("required", [])
        # `x: str | None = None` is how Python says optional, and need not invite a null.
        merged = self._value(old, new, is_null_implied=is_optional and "default" not in new)
        if "default" in new and ("default" in old or name in was_required):
            return merged | {"default": new["default"]}
        is_stale = not is_optional or not self._accepts(merged, merged.get("default"))
        return {key: value for key, value in merged.items() if key != "default" or not is_stale}

    def _value(self, old: Schema, new: Schema, *, is_null_implied: bool = False) -> Schema:
        said = {key: value for key, value in new.items() if key not in (*_STRUCTURE, *_TYPED, "default")}
        if str(said.get("description")).split() == str(old.get("description")).split():
            said.pop("description", None)
        had, wanted = self._options(old), self._options(new)
        if is_null_implied and "null" not in had and had:
            wanted.pop("null", None)
        if not wanted:
            return old | said
        merged = {kind: self._option(had.get(kind), part, had) for kind, part in wanted.items()}
        if merged == had:
            return old | said
        rest = {key: value for key, value in old.items() if key not in (*_STRUCTURE, *_TYPED)}
        return _as_one(merged) | rest | said

    def _option(self, old: Schema | None, new: Schema, others: dict[str, Schema]) -> Schema:
        """Of one JSON type."""
        if old is None:
            # A bound means the same for the other kind of number.
            twin = others.get({"integer": "number", "number": "integer"}.get(new["type"], ""), {})
            old = {key: twin[key] for key in _BOUNDS if key in twin}
        merged = {key: value for key, value in old.items() if _RIVALS.get(key) not in new or key in new} | new
        if "enum" in old and sorted(map(repr, old["enum"])) == sorted(map(repr, merged["enum"])):
            merged["enum"] = old["enum"]
        for key in ("items", "additionalProperties"):
            if isinstance(old.get(key), dict) and isinstance(new.get(key), dict):
                merged[key] = self._value(old[key], new[key])
            elif key in new and old and (new[key] in ({}, False) or old.get(key) is False):
                merged.pop(key)
                merged |= {key: old[key]} if key in old else {}
        if "properties" in old and "properties" in new:
            record = self.record(old, new)
            merged.pop("required", None)
            merged |= {key: record[key] for key in ("properties", "required") if key in record}
        return {"type": new["type"]} | merged

    def _options(self, schema: Schema) -> dict[str, Schema]:
        """What it says of each JSON type that it lets through. Empty if that is any."""
        # Its references are the root's.
        definitions = {key: self._root[key] for key in ("$defs", "definitions") if key in self._root}
        options: dict[str, Schema] = {}
        for shape in shapes_of(definitions | schema):
            if shape.type == "any":
                return {}
            own = {key: shape.keywords[key] for key in _KEYWORDS.get(shape.type, ()) if key in shape.keywords}
            own = {key: value for key, value in own.items() if key != "required" or value}
            values = [*options.get(shape.type, {}).get("enum", ()), *(shape.values or ())]
            choices = {"enum": values} if shape.values and shape.type != "null" else {}
            options[shape.type] = {"type": shape.type} | choices | own
        return options

    def _accepts(self, schema: Schema, value: Any) -> bool:
        """A default of null only says that there is none."""
        return value is None or "$ref" in repr(schema) or validator(schema).is_valid(value)


def _as_one(options: dict[str, Schema]) -> Schema:
    if len(options) == 1:
        return next(iter(options.values()))
    if any("enum" in option for option in options.values()):
        return {"anyOf": list(options.values())}
    # A keyword of one type says nothing of the others.
    return {key: value for option in options.values() for key, value in option.items()} | {
        "type": list(options)
    }
