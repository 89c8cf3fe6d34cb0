"""Bring a tool's schema and descriptions into step with its code."""

from collections.abc import Container
from typing import Any

from kilnfmt.core.model import Artifact
from kilnfmt.core.schema import BRANCHING, DEFINITIONS, Schema, options_of, schema_fault, union_of, validator
from kilnfmt.core.shapes import Shape, TooComplex, shapes_of
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.discovery import Where
from kilnfmt.formats.kiln.check.entry_point import EntryPoint, find_entry_point
from kilnfmt.formats.kiln.model.documents import revised
from kilnfmt.formats.kiln.providers.rewriting import for_all_providers
from kilnfmt.jobs.stubs import keep_stubs_current
from kilnfmt.jobs.write.outcome import Outcome, find_tool, outcome_of, require_metadata, rewrite
from kilnfmt.jobs.write.signature import Signature, signature_of
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.models import field_call
from kilnfmt.languages.python.signatures import converted_parameters
from kilnfmt.run.support import require_readable
from kilnfmt.trust.diff import diff_versions
from kilnfmt.trust.digest import Version

_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
_KEYWORDS = {
    "string": ("minLength", "maxLength", "pattern", "format"),
    "integer": _BOUNDS,
    "number": _BOUNDS,
    "array": ("items", "prefixItems", "minItems", "maxItems", "uniqueItems", "contains"),
    "object": ("properties", "required", "additionalProperties", "minProperties", "maxProperties"),
}
_TYPED = {keyword for keywords in _KEYWORDS.values() for keyword in keywords}
_STRUCTURE = ("type", "enum", "const", "$ref", *BRANCHING)
# A new bound takes the place of its counterpart.
_RIVALS = {"minimum": "exclusiveMinimum", "maximum": "exclusiveMaximum"}
_RIVALS |= {second: first for first, second in _RIVALS.items()}


def sync_schema(project: Where, tool: str, *, check: bool = False) -> Outcome:
    """Rewrite the schema and the description from `run`, or with `check` only give the `diff`."""
    found, artifact = find_tool(project, tool, ("code_tool",))
    changes, notes = changes_from_code(artifact)
    diff = diff_versions(Version("", artifact.fields, {}), Version("", artifact.fields | changes, {}))
    outcome = outcome_of(found, artifact, [])
    if not check:
        if changes:
            content = revised(artifact.kind, artifact.fields, changes, like=artifact.files[artifact.path])
            outcome = rewrite(found, [(artifact, {artifact.path: content})])
        keep_stubs_current(project, found.location)
    return outcome._replace(notes=notes, diff=diff)


def changes_from_code(tool: Artifact) -> tuple[dict[str, Any], list[str]]:
    """The fields of its metadata that `run` says otherwise, and notes."""
    require_metadata(tool)
    require_readable(tool)
    old = tool.schema
    # A schema that Kiln would refuse has nothing to keep that can be relied on.
    is_sound = isinstance(old, dict) and isinstance(old.get("properties"), dict) and not schema_fault(old)
    signature, entry = _signature(tool, old["properties"] if is_sound else {})
    schema = signature.schema
    notes = signature.notes
    if not entry.gets_arguments:
        notes.append("run() has a decorator, which is taken to pass the arguments on as they are")
    if is_sound:
        schema = merged_schema(old, schema, takes_others=entry.function.args.kwarg is not None)
    if schema != old:
        schema, narrowed = for_all_providers(schema)
        notes += narrowed
    changes: dict[str, Any] = {}
    if schema != old:
        changes["parameters_schema"] = schema
    if signature.description.split() not in ([], tool.description.split()):
        changes["tool_description"] = signature.description
    return changes, notes


def _signature(tool: Artifact, known: dict[str, Any]) -> tuple[Signature, EntryPoint]:
    code = PythonCode(tool.sources[0])
    path = code.source.path
    if code.fault:
        raise KilnfmtError(
            f"{path}:{code.fault.line}: {code.fault.message}", code.fault.hint or "mend that first"
        )
    if (entry := find_entry_point(code, "run")) is None:
        raise KilnfmtError(
            f"{path} does not define `run` at its top level", "Kiln calls that function: add it"
        )
    place = f"{path}:{entry.function.lineno}"
    if entry.rebindings:
        message = f"{place}: `run` is bound again, so its signature may not be what Kiln calls"
        raise KilnfmtError(message, "keep one `def run`")
    for name, parameter in entry.parameters.items():
        if field_call(code, parameter.default):
            message = f"{place}: Kiln would give `{name}` its `Field` as the default value"
            raise KilnfmtError(message, f"write `{name}: Annotated[TYPE, Field(...)] = DEFAULT`")
    signature = signature_of(code, entry.function, place, known)
    for name in signature.not_plain:
        if name not in converted_parameters(entry.function):
            message = f"{place}: `{name}` arrives as plain JSON, which is not what its annotation says"
            raise KilnfmtError(
                message, f"begin run() with `{name} = TypeAdapter(TYPE).validate_python({name})`"
            )
    return signature, entry


def merged_schema(old: Schema, new: Schema, *, takes_others: bool) -> Schema:
    """Apply `new`, made from a signature, to the valid schema `old`, and keep what a signature cannot say.

    With `takes_others`, as for `**kwargs`, a property stays though it has no parameter.
    """
    try:
        merge = _Merge(old)
        merged = merge.merge_objects(old, new, takes_others)
        return merged | {"$defs": merge.merge_definitions(new["$defs"])} if "$defs" in new else merged
    except (TooComplex, RecursionError):
        return new


class _Merge:
    """Each method takes a part of the stored schema as `old`, and that of the signature's as `new`."""

    def __init__(self, root: Schema) -> None:
        self._root = root

    def merge_definitions(self, new: dict[str, Schema]) -> dict[str, Any]:
        """The models that contain themselves are merged here, once, and not wherever a `$ref` leads."""
        stored = self._root.get("$defs", {})
        merged = dict(stored)
        for name, schema in new.items():
            old = stored.get(name)
            merged[name] = self._merge_value(old, schema) if isinstance(old, dict) else schema
        return merged

    def merge_objects(self, old: Schema, new: Schema, takes_others: bool = False) -> Schema:
        """Two objects with properties. Those that stay keep their order."""
        was_required = old.get("required", [])
        now_required = new.get("required", [])
        properties = {}
        for name, stored in old.get("properties", {}).items():
            if name in new["properties"]:
                properties[name] = self._merge_property(
                    stored,
                    new["properties"][name],
                    was_required=name in was_required,
                    is_required=name in now_required,
                )
            elif takes_others:
                properties[name] = stored
        others = properties.keys() - new["properties"].keys()
        for name, schema in new["properties"].items():
            properties.setdefault(name, schema)
        merged = old | {"properties": properties}
        still_required = [name for name in was_required if name in now_required or name in others]
        required = list(dict.fromkeys(still_required + now_required))
        if required != was_required:
            merged["required"] = required
        return merged

    def _merge_property(self, old: Any, new: Schema, *, was_required: bool, is_required: bool) -> Any:
        if not isinstance(old, dict):
            return new or old
        # `x: str | None = None` is how Python says optional, and need not invite a null.
        merged = self._merge_value(old, new, is_null_implied=not is_required and "default" not in new)
        if "default" in new and ("default" in old or was_required):
            return merged | {"default": new["default"]}
        if is_required or not _accepts_default(merged):
            return _without(merged, ("default",))
        return merged

    def _merge_value(self, old: Schema, new: Schema, *, is_null_implied: bool = False) -> Schema:
        annotations = _without(new, (*_STRUCTURE, *_TYPED, "default"))
        if str(annotations.get("description")).split() == str(old.get("description")).split():
            annotations.pop("description", None)
        if any("$ref" in option for option in options_of(new)):
            reference = {key: new[key] for key in _STRUCTURE if key in new}
            return _without(old, _STRUCTURE) | reference | annotations
        had = self._by_type(old)
        wanted = self._by_type(new)
        if is_null_implied and had and "null" not in had:
            wanted.pop("null", None)
        merged = {kind: self._merge_option(had, option) for kind, option in wanted.items()}
        if not merged or merged == had:
            return old | annotations
        return _as_one(merged) | _without(old, (*_STRUCTURE, *_TYPED)) | annotations

    def _merge_option(self, had: dict[str, Schema], new: Schema) -> Schema:
        """`new` is of one JSON type, and `had` is what the stored schema says of each."""
        old = had.get(new["type"]) or _bounds_of_other_number(had, new["type"])
        replaced = [_RIVALS[key] for key in new if key in _RIVALS and _RIVALS[key] not in new]
        merged = _without(old, replaced) | new
        if "enum" in old and sorted(map(repr, old["enum"])) == sorted(map(repr, merged["enum"])):
            merged["enum"] = old["enum"]
        for keyword in ("items", "additionalProperties"):
            if keyword in new:
                self._merge_members(old, merged, keyword)
        if "properties" in old and "properties" in new:
            record = self.merge_objects(old, new)
            merged["properties"] = record["properties"]
            merged.pop("required", None)
            if "required" in record:
                merged["required"] = record["required"]
        return {"type": new["type"]} | merged

    def _merge_members(self, old: Schema, merged: Schema, keyword: str) -> None:
        """Revise what `merged` has taken from the signature under `items` or `additionalProperties`."""
        if isinstance(old.get(keyword), dict) and isinstance(merged[keyword], dict):
            merged[keyword] = self._merge_value(old[keyword], merged[keyword])
        # A signature says these two for want of anything better, and cannot say a stored `false`.
        elif old and (merged[keyword] in ({}, False) or old.get(keyword) is False):
            del merged[keyword]
            if keyword in old:
                merged[keyword] = old[keyword]

    def _by_type(self, schema: Schema) -> dict[str, Schema]:
        """What it says of each JSON type that it lets through. Empty if that is any."""
        # Its references are the root's.
        definitions = {key: self._root[key] for key in DEFINITIONS if key in self._root}
        options: dict[str, Schema] = {}
        for shape in shapes_of(definitions | schema):
            if shape.type == "any":
                return {}
            option: Schema = {"type": shape.type}
            if shape.values and shape.type != "null":
                option["enum"] = [*options.get(shape.type, {}).get("enum", ()), *shape.values]
            options[shape.type] = option | _keywords_of_type(shape)
        return options


def _keywords_of_type(shape: Shape) -> Schema:
    keywords = {key: shape.keywords[key] for key in _KEYWORDS.get(shape.type, ()) if key in shape.keywords}
    if not keywords.get("required"):
        keywords.pop("required", None)
    return keywords


def _bounds_of_other_number(options: dict[str, Schema], kind: str) -> Schema:
    """A bound means the same for an integer as for a number, so it outlives a change between them."""
    if kind not in ("integer", "number"):
        return {}
    other = options.get("number" if kind == "integer" else "integer", {})
    return {key: other[key] for key in _BOUNDS if key in other}


def _accepts_default(schema: Schema) -> bool:
    """A default of null only says that there is none. A `$ref` cannot be followed from this part alone."""
    default = schema.get("default")
    return default is None or "$ref" in repr(schema) or validator(schema).is_valid(default)


def _as_one(options: dict[str, Schema]) -> Schema:
    """One schema from those for each type."""
    if len(options) == 1 or any("enum" in option for option in options.values()):
        return dict(union_of(list(options.values())))
    # A keyword of one type says nothing of the others.
    merged: Schema = {}
    for option in options.values():
        merged |= option
    return merged | {"type": list(options)}


def _without(schema: Schema, keywords: Container[str]) -> Schema:
    return {key: value for key, value in schema.items() if key not in keywords}
