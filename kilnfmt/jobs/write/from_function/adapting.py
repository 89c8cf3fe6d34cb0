"""Do for a function what its framework did: fill in defaults, build arguments, serialise the result."""

import ast
import copy
import inspect
import re

from kilnfmt.core.schema import subschemas, types_of
from kilnfmt.errors import KilnfmtError
from kilnfmt.languages.python.annotations import Annotations, NoSchema
from kilnfmt.languages.python.code import PythonCode, imported_modules
from kilnfmt.languages.python.constants import string_in
from kilnfmt.languages.python.control_flow import end_of, start_of
from kilnfmt.languages.python.docstrings import documented
from kilnfmt.languages.python.edits import Edit, edited, first_line, replaced
from kilnfmt.languages.python.models import field_call, model_of, names_own, without_default
from kilnfmt.languages.python.rewriting import (
    docstring,
    parsed,
    pruned,
    renamed,
    unused_name,
    with_header,
    with_import,
    with_name_unused,
)
from kilnfmt.languages.python.scopes import bare_name
from kilnfmt.languages.python.signatures import (
    Function,
    body_of,
    converted_parameters,
    definitions,
    parameters_of,
)

_ONLY_DESCRIBING = ("description=", "examples=", "json_schema_extra=", "deprecated=")
_SCALARS = re.compile(r"(?:str|int|float|bool|None|Optional|[\[\]| ])+")
# No function returns an object that it has from one of these.
_PLAIN = re.compile(r"__future__|asyncio|functools|httpx|json|kiln|logging|math|os|re|requests|typing")


def for_kiln(code: PythonCode, function: Function, not_plain: list[str], place: str) -> tuple[str, list[str]]:
    """The code with `function` as `run`, and notes on what else has changed."""
    text = code.source.text
    name = function.name
    notes = []
    converted = [each for each in dict.fromkeys(not_plain) if each not in converted_parameters(function)]
    if _has_rich_result(code, function):
        text = _with_json_result(code, function)
        notes.append("the result goes through pydantic's `to_jsonable_python`, as Kiln takes only plain JSON")
    text = _with_plain_defaults(parsed(text), name)
    has_own_decorator = "" in code.decorators(function)
    if has_own_decorator and (converted or code.attributes("__name__")):
        # The decorator saw the function's own name, and arguments that were converted already.
        outer = calling(name, definitions(parsed(text).module, name)[-1])
        name = outer.name = unused_name(f"{name}_tool", text)
        text += f"\n\n{ast.unparse(outer)}\n"
    if converted:
        text = _with_conversions(parsed(text), name, converted)
        listed = ", ".join(f"`{parameter}`" for parameter in converted)
        notes.append(f"run() first makes {listed} from JSON, with pydantic")
    text = _with_models_rebuilt(parsed(pruned(text, code.source.text)))
    if name != "run":
        text = _as_run(parsed(with_name_unused(text, "run")), name, place)
    return text, notes


def calling(called: str, outer: Function) -> Function:
    """`outer`, with a body that passes its arguments on."""
    passed = [f"{name}={name}" for name in parameters_of(outer)]
    if outer.args.kwarg:
        passed.append(f"**{outer.args.kwarg.arg}")
    call = f"{called}({', '.join(passed)})"
    if isinstance(outer, ast.AsyncFunctionDef):
        call = f"await {call}"
    docstring = outer.body[:1] if ast.get_docstring(outer) is not None else []
    outer.body = docstring + ast.parse(f"return {call}").body
    outer.decorator_list = []
    return outer


def goes_beyond_schema(code: PythonCode, annotation: ast.expr | None, default: ast.expr | None) -> bool:
    """Whether pydantic checks what no schema says, or makes something else of a value, if only 1.0 of 1."""
    annotations = Annotations(code, converts=True)
    try:
        schema = annotations.declared(annotations.schema(annotation) if annotation else {}, default)
    except (NoSchema, RecursionError):
        return False
    if not annotations.is_plain or not all(each.startswith(_ONLY_DESCRIBING) for each in annotations.unread):
        return True
    # A default is not validated, so `timeout: float = 30` must stay 30.
    has_floats = any("number" in types_of(part) for _, part in subschemas(schema))
    return has_floats and not isinstance(schema.get("default"), int)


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
    """Whether it may return what is not JSON yet, such as a model, a tuple or a date within a dict."""
    annotation = ast.unparse(function.returns or ast.Name("object"))
    values = _computed_results(code, function)
    if not values or _SCALARS.fullmatch(annotation):
        return False
    if "tuple" in annotation.lower() or any(isinstance(value, ast.Tuple) for value in values):
        return True
    has_own = any(map(code.nodes, (ast.ClassDef, ast.Set, ast.SetComp))) or bool(code.uses("set"))
    return has_own or not all(map(_PLAIN.fullmatch, imported_modules(code)))


def _computed_results(code: PythonCode, function: Function) -> list[ast.expr]:
    """What it returns, other than a text, a constant or a coroutine, which Kiln awaits."""
    awaited = {each.name for each in code.nodes(ast.AsyncFunctionDef)}
    values = [each for each in code.returned(function) if not isinstance(each, ast.Constant | ast.JoinedStr)]
    return [each for each in values if bare_name(code.resolved(getattr(each, "func", each))) not in awaited]


def _with_json_result(code: PythonCode, function: Function) -> str:
    edits = []
    for value in _computed_results(code, function):
        needs_brackets = isinstance(value, ast.Tuple | ast.Yield | ast.NamedExpr)
        opening, closing = ("((", "), fallback=str)") if needs_brackets else ("(", ", fallback=str)")
        edits.append(Edit(start_of(value), start_of(value), (), f" to_jsonable_python{opening}"))
        edits.append(Edit(end_of(value), end_of(value), (), closing))
    code = parsed(edited(code.source.text, edits))
    returns = definitions(code.module, function.name)[-1].returns
    text = replaced(code.source.text, [(returns, "object")] if returns else [])
    return with_import(text, "from pydantic_core import to_jsonable_python")


def _with_plain_defaults(code: PythonCode, name: str) -> str:
    """Called plainly, `limit: int = Field(5, le=9)` would get the `Field` itself."""
    function = definitions(code.module, name)[-1]
    annotations = Annotations(code)
    parameters = list(parameters_of(function).values())
    defaults = [annotations.default(each.node.annotation, each.default) for each in parameters]
    if defaults == [each.default for each in parameters]:
        return code.source.text
    header = copy.deepcopy(function)
    uses_annotated = False
    for old, new in zip(parameters, parameters_of(header).values(), strict=True):
        field = field_call(code, old.default)
        if field and old.node.annotation and without_default(field).keywords:
            marked = ast.Tuple([old.node.annotation, without_default(field)])
            new.node.annotation = ast.Subscript(ast.Name("Annotated"), marked)
            uses_annotated = True
    set_defaults(header.args, defaults)
    text = with_header(code, function, header)
    return _importing(text, "typing", "Annotated") if uses_annotated else text


def set_defaults(declared: ast.arguments, defaults: list[ast.expr | None]) -> None:
    """`defaults` has an entry for each parameter, which is None for a required one."""
    count = len(declared.args)
    for index in range(1, count):
        # Only a keyword can be required after a parameter that is not.
        if defaults[index] is None and any(defaults[:index]):
            count = index
            break
    every = [*declared.args, *declared.kwonlyargs]
    declared.args = every[:count]
    declared.defaults = [default for default in defaults[:count] if default]
    declared.kwonlyargs = every[count:]
    declared.kw_defaults = defaults[count:]


def _with_conversions(code: PythonCode, name: str, converted: list[str]) -> str:
    function = definitions(code.module, name)[-1]
    parameters = parameters_of(function)
    lines = [_conversion(code, parameters[each].node, parameters[each].default) for each in converted]
    return _importing(with_first_lines(code, function, lines), "pydantic", "TypeAdapter")


def with_first_lines(code: PythonCode, function: Function, lines: list[str]) -> str:
    """The code with these simple statements at the start of the function's body."""
    first = (body_of(function) or function.body)[0]
    indentation = code.lines[first_line(first) - 1].encode()[: first.col_offset].decode()
    # A body may stand on its header's line.
    between = f"\n{indentation}" if indentation.isspace() else "; "
    start = (first_line(first), first.col_offset)
    return edited(code.source.text, [Edit(start, start, (), between.join([*lines, ""]))])


def _conversion(code: PythonCode, parameter: ast.arg, default: ast.expr | None) -> str:
    kind = _to_convert_to(code, parameter.annotation or ast.Name("object"))
    if isinstance(default, ast.Constant) and default.value is None and "None" not in kind:
        kind += " | None"
    return f"{parameter.arg} = TypeAdapter({kind}).validate_python({parameter.arg})"


def _to_convert_to(code: PythonCode, annotation: ast.expr) -> str:
    """Kiln has held the value to its schema already, so the marks matter only if they say more."""
    match annotation:
        case ast.Subscript(marked, ast.Tuple([inner, *marks])) if bare_name(marked) == "Annotated":
            alone = ast.Subscript(marked, ast.Tuple([ast.Name("str"), *marks]))
            return ast.unparse(annotation if goes_beyond_schema(code, alone, None) else inner)
    return string_in(annotation) or ast.unparse(annotation)


def _with_models_rebuilt(code: PythonCode) -> str:
    """In Kiln, a model whose fields name anything but built-ins fails until it is rebuilt."""
    rebuilt = {ast.unparse(node.value) for node in code.attributes("model_rebuild")}
    lines = [
        f"{name}.model_rebuild()\n"
        for name, node in _classes_of(code)
        if name not in rebuilt and _needs_rebuilding(code, node)
    ]
    if not lines:
        return code.source.text
    comment = "\n\n# Kiln postpones annotations, so pydantic has yet to look up the names in these.\n"
    return code.source.text + comment + "".join(lines)


def _classes_of(code: PythonCode) -> list[tuple[str, ast.ClassDef]]:
    """Those at the top level and then those directly in them, each with its dotted name."""
    outer = [node for node in code.module.body if isinstance(node, ast.ClassDef)]
    found = [(node.name, node) for node in outer]
    for holder in outer:
        found += [
            (f"{holder.name}.{node.name}", node) for node in holder.body if isinstance(node, ast.ClassDef)
        ]
    return found


def _needs_rebuilding(code: PythonCode, node: ast.ClassDef) -> bool:
    if node.decorator_list or not (model := model_of(code, node)):
        return False
    return any(names_own(code, field.annotation) for field in model.fields.values())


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
