"""Let the schema speak in mypy's copy: it types bare parameters, and is tried against annotated ones."""

import ast
import re
from typing import NamedTuple

from kilnfmt.check.checkers.schema_types import ANY_DICT, Sample, received_type, samples
from kilnfmt.check.context import RuleContext
from kilnfmt.check.shadow import HELPERS, ShadowFile
from kilnfmt.core.schema import JSON_TYPES, json_type
from kilnfmt.core.shapes import ANY, Shape, Shapes
from kilnfmt.formats.kiln.check.entry_point import signature
from kilnfmt.languages.python.signatures import Parameter

_MOST_CLASSES = 20


class Trial(NamedTuple):
    """The tag of a line that assigns a sample to a parameter's annotation."""

    parameter: str
    sample: Sample


def type_parameters(context: RuleContext, shadow: ShadowFile) -> None:
    found = context.derived(signature)
    if found is None:
        return
    entry, passed = found
    objects = _ObjectTypes(shadow)
    trials = []
    for name, parameter in entry.parameters.items():
        shapes, always_sent = passed.properties.get(name), name in passed.required
        if not shapes or parameter.positional_only:
            continue
        node, default = parameter.node, parameter.default
        if (
            default is not None
            and (always_sent or node.annotation is None)
            and not _may_be_none(default, always_sent)
        ):
            shadow.wrap(default, f"{HELPERS}.as_any")
        if node.annotation is None:
            held = shapes if always_sent or default is None else (*shapes, *_default_shapes(default))
            shadow.insert(node.lineno, node.end_col_offset or 0, f": {received_type(held, objects.name)}")
        elif not _plainly_fits(shadow, node.annotation, shapes):
            trials += [(_annotation(parameter), Trial(name, sample)) for sample in samples(shapes)]
    if trials:
        shadow.append("def _kilnfmt_trials() -> None:")
    for number, (annotation, trial) in enumerate(trials):
        shadow.append(f"    _{number}: {annotation} = {trial.sample.expression}", trial)


def _plainly_fits(shadow: ShadowFile, annotation: ast.expr, shapes: Shapes) -> bool:
    """The usual case, which mypy need not be asked about."""
    name = annotation.id if isinstance(annotation, ast.Name) else ""
    fits = {JSON_TYPES.get(name), *["integer"] * (name == "float")} - {"array", "object"}
    return not shadow.code.bindings(name) and all(shape.type in fits for shape in shapes)


def _may_be_none(default: ast.expr, always_sent: bool) -> bool:
    return not always_sent and isinstance(default, ast.Constant) and default.value is None


def _default_shapes(default: ast.expr) -> Shapes:
    """What a parameter holds when it is left out. An empty list or dict adds nothing to the schema's."""
    if isinstance(default, ast.Constant):
        return (Shape(json_type(default.value)),)
    is_container = isinstance(default, ast.List | ast.Tuple | ast.Dict | ast.UnaryOp)
    return () if is_container else ANY


def _annotation(parameter: Parameter) -> str:
    assert parameter.node.annotation is not None
    text = re.sub(r"[\r\n]", " ", ast.unparse(parameter.node.annotation))
    is_optional = isinstance(parameter.default, ast.Constant) and parameter.default.value is None
    return f"{HELPERS}.Optional[{text}]" if is_optional else text


class _ObjectTypes:
    """Types an object as a dict that knows its listed keys.

    A TypedDict would object to working code: to new keys, computed keys, and helpers that take a dict.
    """

    def __init__(self, shadow: ShadowFile) -> None:
        self._shadow = shadow
        self._count = 0

    def name(self, shape: Shape) -> str:
        read = {name: shapes for name, shapes in shape.properties.items() if self._is_only_read(name)}
        if not read or self._count >= _MOST_CLASSES:
            return ANY_DICT
        self._count += 1
        name = f"_JSONObject{self._count}"
        keys = [
            (f"{HELPERS}.Literal[{key!a}]", received_type(shapes, self.name)) for key, shapes in read.items()
        ]
        self._shadow.append(f"class {name}({ANY_DICT}):")
        for key, value in (*keys, (f"{HELPERS}.Any", f"{HELPERS}.Any")):
            self._shadow.append(f"    @{HELPERS}.overload")
            self._shadow.append(f"    def __getitem__(self, key: {key}, /) -> {value}: ...")
        self._shadow.append("    def __getitem__(self, key, /): ...")
        return name

    def _is_only_read(self, key: str) -> bool:
        """Whether the code reads this key, and nothing in it could have put another type there."""
        code = self._shadow.code
        subscripts = code.nodes(ast.Subscript)
        named = [s for s in subscripts if isinstance(s.slice, ast.Constant) and s.slice.value == key]
        computed = [s for s in subscripts if not isinstance(s.slice, ast.Constant)]
        is_updated = any(attribute.attr == "update" for attribute in code.nodes(ast.Attribute))
        return (
            bool(named) and not is_updated and all(isinstance(s.ctx, ast.Load) for s in (*named, *computed))
        )
