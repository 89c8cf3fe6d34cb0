"""Do what LangChain does with an `args_schema`: describe the arguments, fill in defaults and validate."""

import ast
import copy

from kilnfmt.core.schema import Schema
from kilnfmt.errors import KilnfmtError
from kilnfmt.jobs.write.from_function.adapting import goes_beyond_schema, set_defaults, with_first_lines
from kilnfmt.languages.python.annotations import Annotations, NoSchema
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.constants import is_none
from kilnfmt.languages.python.models import Model, model_of
from kilnfmt.languages.python.rewriting import parsed, unused_name, with_header
from kilnfmt.languages.python.signatures import Function, definitions, parameters_of

_HINT = "annotate the function's own parameters instead"


def with_model(
    code: PythonCode, name: str, model_name: str, framework: str, place: str
) -> tuple[str, dict[str, Schema]]:
    """The code in which the function `name` keeps to the model, and the schema of each of its fields."""
    problem = f"{place}: its `args_schema`"
    model = model_of(code, code.top_level(model_name)[-1])
    if model is None:
        raise KilnfmtError(f"{problem}, `{model_name}`, is no model of pydantic 2", _HINT)
    annotations = Annotations(code, converts=True)
    try:
        properties = annotations.schema(ast.Name(model_name)).get("properties", {})
    except (NoSchema, RecursionError) as error:
        raise KilnfmtError(f"{problem} cannot be read: {error}", _HINT) from None
    if annotations.definitions:
        raise KilnfmtError(f"{problem} has a model that contains itself", _HINT)
    function = definitions(code.module, name)[-1]
    if others := [key for key in properties if key not in parameters_of(function) or key not in model.fields]:
        raise KilnfmtError(f"{problem} has `{others[0]}`, which is no parameter of the function", _HINT)

    code = parsed(_with_defaults(code, function, model))
    if not _must_validate(code, model):
        return code.source.text, properties
    function = definitions(code.module, name)[-1]
    return with_first_lines(code, function, _validation(code, function, model_name, framework)), properties


def _with_defaults(code: PythonCode, function: Function, model: Model) -> str:
    """The model's take the place of the function's own, and what it requires has none."""
    annotations = Annotations(code)
    parameters = parameters_of(function)
    fields = [model.fields.get(name) for name in parameters]
    defaults = [annotations.default(field.annotation, field.value) if field else None for field in fields]
    if [each and ast.dump(each) for each in defaults] == [
        p.default and ast.dump(p.default) for p in parameters.values()
    ]:
        return code.source.text
    header = copy.deepcopy(function)
    set_defaults(header.args, defaults)
    return with_header(code, function, header)


def _must_validate(code: PythonCode, model: Model) -> bool:
    """Whether it has a validator or settings, or a field that it must make from the JSON."""
    for cls in model.classes:
        statements = cls.body[1:] if ast.get_docstring(cls) is not None else cls.body
        if cls.keywords or not all(isinstance(each, ast.AnnAssign | ast.Pass) for each in statements):
            return True
    return any(goes_beyond_schema(code, field.annotation, field.value) for field in model.fields.values())


def _validation(code: PythonCode, function: Function, model_name: str, framework: str) -> list[str]:
    checked = unused_name("checked", code.source.text)
    parameters = parameters_of(function)
    # pydantic does not validate a default, and `None` is often one that would fail.
    passed = [
        f"**({{}} if {name} is None else {{{name!r}: {name}}})" if is_none(each.default) else f"{name}={name}"
        for name, each in parameters.items()
    ]
    made = f"{checked} = {model_name}({', '.join(passed)})"
    if framework.startswith("crewai"):
        # It hands a nested model over as a dict.
        return [f"{made}.model_dump()", *(f"{name} = {checked}[{name!r}]" for name in parameters)]
    return [made, *(f"{name} = {checked}.{name}" for name in parameters)]
