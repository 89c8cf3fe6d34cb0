"""Do for a function what its framework did: fill in defaults, build arguments, serialise the result."""

import ast
import copy
import inspect
from contextlib import suppress

from kilnfmt.errors import KilnfmtError
from kilnfmt.jobs.write.signature import documented
from kilnfmt.languages.python.annotations import Annotations, NoSchema
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.constants import string_in
from kilnfmt.languages.python.edits import Edit, edited, first_line, replaced
from kilnfmt.languages.python.fields import field_call, without_default
from kilnfmt.languages.python.models import model_of, names_own
from kilnfmt.languages.python.rewriting import (
    docstring,
    freed,
    parsed,
    pruned,
    renamed,
    with_header,
    with_import,
)
from kilnfmt.languages.python.signatures import (
    Function,
    body_of,
    converted_parameters,
    definitions,
    parameters_of,
)


def for_kiln(code: PythonCode, function: Function, not_plain: list[str], place: str) -> tuple[str, list[str]]:
    """The code with `function` as `run`, and notes on what else has changed."""
    text, name, notes = code.source.text, function.name, []
    converted = [parameter for parameter in not_plain if parameter not in converted_parameters(function)]
    if _has_rich_result(code, function):
        text = _with_json_result(code, function)
        notes.append("the result goes through pydantic's `to_jsonable_python`, as Kiln takes only plain JSON")
    text = _with_plain_defaults(parsed(text), name)
    if converted:
        text = _with_conversions(parsed(text), name, converted)
        notes.append(
            f"run() first makes {', '.join(f'`{each}`' for each in converted)} from JSON, with pydantic"
        )
    text = _with_models_rebuilt(parsed(pruned(text, code.source.text)))
    return text if name == "run" else _as_run(parsed(freed(text, "run")), name, place), notes


def described(code: PythonCode, name: str, description: str) -> tuple[str, bool]:
    """The code with a docstring that agrees with `description`, or `schema` would later put its own back."""
    function = definitions(code.module, name)[-1]
    told, parameters = documented(function)
    if told.split() in ([], description.split()):
        return code.source.text, False
    lines = [
        f"    {name}: {' '.join(part.description.split())}"
        for name, part in parameters.items()
        if part.description
    ]
    arguments = ["", "Args:", *lines] if lines and "Args:" not in description else []
    text = docstring("\n".join([inspect.cleandoc(description), *arguments]))
    return replaced(code.source.text, [(function.body[0], text)]), True


def _has_rich_result(code: PythonCode, function: Function) -> bool:
    """Whether it returns something that is not JSON yet, such as a model or a tuple."""
    annotations = Annotations(code, converts=True)
    with suppress(NoSchema, RecursionError):
        if function.returns is not None:
            annotations.schema(function.returns)
    words = {
        getattr(node, "attr", None) or getattr(node, "id", "")
        for node in ast.walk(function.returns or ast.Pass())
    }
    names = [node for node in ast.walk(function.returns or ast.Pass()) if isinstance(node, ast.Name)]
    names += [
        v.func for v in code.returned(function) if isinstance(v, ast.Call) and isinstance(v.func, ast.Name)
    ]
    is_built = any(model_of(code, name) for name in names) or "TextContent" in words
    return (
        not annotations.is_plain
        or is_built
        or any(isinstance(v, ast.Tuple | ast.Set) for v in code.returned(function))
    )


def _with_json_result(code: PythonCode, function: Function) -> str:
    edits = []
    for value in code.returned(function):
        brackets = 1 + isinstance(value, ast.Tuple | ast.Yield | ast.NamedExpr)
        start, end = (value.lineno, value.col_offset), (value.end_lineno or 0, value.end_col_offset or 0)
        edits += [
            Edit(start, start, (), f" to_jsonable_python{'(' * brackets}"),
            Edit(end, end, (), ")" * brackets),
        ]
    code = parsed(edited(code.source.text, edits))
    returns = definitions(code.module, function.name)[-1].returns
    text = replaced(code.source.text, [(returns, "object")] if returns else [])
    return with_import(text, "from pydantic_core import to_jsonable_python")


def _with_plain_defaults(code: PythonCode, name: str) -> str:
    """Called plainly, `limit: int = Field(5, le=9)` would get the `Field` itself."""
    function, annotations = definitions(code.module, name)[-1], Annotations(code)
    header, defaults, is_marked = copy.deepcopy(function), [], False
    for (node, given, _), new in zip(
        parameters_of(function).values(), parameters_of(header).values(), strict=True
    ):
        defaults.append(annotations.default(node.annotation, given))
        if (call := field_call(code, given)) and node.annotation and without_default(call).keywords:
            marked = ast.Tuple([node.annotation, without_default(call)])
            new.node.annotation, is_marked = ast.Subscript(ast.Name("Annotated"), marked), True
    if defaults == [parameter.default for parameter in parameters_of(function).values()]:
        return code.source.text
    declared, count = header.args, len(header.args.args)
    # Only a keyword can be required after a parameter that is not.
    count = next((n for n in range(1, count) if defaults[n] is None and any(defaults[:n])), count)
    every = [*declared.args, *declared.kwonlyargs]
    declared.args, declared.defaults = every[:count], list(filter(None, defaults[:count]))
    declared.kwonlyargs, declared.kw_defaults = every[count:], defaults[count:]
    text = with_header(code, function, header)
    return _importing(text, "typing", "Annotated") if is_marked else text


def _with_conversions(code: PythonCode, name: str, converted: list[str]) -> str:
    function = definitions(code.module, name)[-1]
    lines = []
    for node, default, _ in map(parameters_of(function).__getitem__, converted):
        kind = _to_convert_to(node.annotation or ast.Name("object"))
        is_absent = isinstance(default, ast.Constant) and default.value is None and "None" not in kind
        lines.append(f"{node.arg} = TypeAdapter({kind}{' | None' * is_absent}).validate_python({node.arg})")
    first = (body_of(function) or function.body)[0]
    indentation = code.lines[first_line(first) - 1].encode()[: first.col_offset].decode()
    # A body may stand on its header's line.
    between = f"\n{indentation}" if indentation.isspace() else "; "
    start = (first_line(first), first.col_offset)
    text = edited(code.source.text, [Edit(start, start, (), between.join([*lines, ""]))])
    return _importing(text, "pydantic", "TypeAdapter")


def _to_convert_to(annotation: ast.expr) -> str:
    """Kiln has held the value to its bounds already, so only a validator still matters."""
    match annotation:
        case ast.Subscript(marked, ast.Tuple([inner, *_])) if ast.unparse(marked).endswith("Annotated"):
            return ast.unparse(annotation if "Validator" in ast.unparse(annotation) else inner)
    return string_in(annotation) or ast.unparse(annotation)


def _with_models_rebuilt(code: PythonCode) -> str:
    """In Kiln, a model whose fields name anything but built-ins fails until it is rebuilt."""
    rebuilt = {ast.unparse(node.value) for node in code.attributes("model_rebuild")}
    classes = [(node.name, node) for node in code.module.body if isinstance(node, ast.ClassDef)]
    classes += [
        (f"{name}.{n.name}", n) for name, node in classes for n in node.body if isinstance(n, ast.ClassDef)
    ]
    lines = [
        f"{name}.model_rebuild()\n"
        for name, node in classes
        if name not in rebuilt and not node.decorator_list and (model := model_of(code, node))
        if any(names_own(code, field.annotation) for field in model.fields.values())
    ]
    comment = "\n\n# Kiln postpones annotations, so pydantic has yet to look up the names in these.\n"
    return code.source.text + comment * bool(lines) + "".join(lines)


def _importing(text: str, module: str, name: str) -> str:
    if (code := parsed(text)).top_level(name):
        return text
    for statement in code.module.body:
        if (
            isinstance(statement, ast.ImportFrom)
            and statement.module == module
            and statement.names[0].name != "*"
        ):
            statement.names = sorted([*statement.names, ast.alias(name)], key=lambda alias: alias.name)
            return replaced(text, [(statement, ast.unparse(statement))])
    return with_import(text, f"from {module} import {name}")


def _as_run(code: PythonCode, old: str, place: str) -> str:
    """The file, with the function and its uses renamed: Kiln calls only `run`."""
    scopes = {code.scope(use) for use in code.uses(old) if code.owner(use) is code.module}
    if any(scope in scopes for scope in code.variables("run")):
        raise KilnfmtError(f"{place}: the name `run` is taken, and the tool needs it", "rename that `run`")
    return renamed(code, old, "run")
