"""Find what the gathered code still counts on from its old host. It would fail, or quietly do less."""

import ast
import re
from collections.abc import Iterator

from kilnfmt.core.graph import walk
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.python.frameworks import framework_in
from kilnfmt.jobs.write.from_function.methods import is_given_arguments
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.constants import is_none, string_in
from kilnfmt.languages.python.models import default_of
from kilnfmt.languages.python.signatures import Function

_OF_A_RUNNING_HOST = re.compile(
    r"get_(?:context|http_\w+|access_token|server|config|store|runtime|stream_writer)|request_ctx|interrupt"
    r"|ApprovalRequired|CallDeferred|Command|ToolResult|CallToolResult|ToolReturn|Image|Audio|File"
)
_SECRET = re.compile(r"(?i)api_?key$|token$|secret$|password$")
_CREDENTIAL = re.compile(r"(?i)key|token|secret|passw|cred|url|host|endp|mail|(user(name)?|auth|_id|pat)$")
_PLACEHOLDER = re.compile(r"(?i)$|.*your|<|.*change.?me|x{3}|.*\.\.\.|.*here$")
_HOST_MODULES = ("open_webui.", "fastapi.responses.", "starlette.responses.")
# With these, Open WebUI puts the result into the chat. Other events only show progress or sources.
_RESULT_EVENTS = re.compile(r"'type': '(message|replace|embeds|files|chat:message[:\w]*)'")
_BY_NAME = re.compile(r"(?:populate|validate)_by_name\W+True")


def require_nothing_lost(code: PythonCode, function: Function, place: str) -> list[str]:
    """Raises, or gives notes on what is the same only by default."""
    for node in (*code.nodes(ast.Name), *code.nodes(ast.Attribute)):
        dotted = code.dotted(node) or ""
        if "." not in dotted or code.is_annotation(node):
            continue
        name = dotted.rpartition(".")[2]
        if dotted.startswith(_HOST_MODULES) or (framework_in(dotted) and _OF_A_RUNNING_HOST.fullmatch(name)):
            message = f"{place}: it needs `{dotted}`, which works only inside its framework"
            raise KilnfmtError(message, "take values as parameters or from the environment, and return JSON")
    _require_plain_call(code, function, place)
    _require_attributes_set(code, place)
    _require_plain_field_names(code, function, place)
    return list(_on_valves(code, place))


def _require_plain_call(code: PythonCode, function: Function, place: str) -> None:
    if code.yields(function):
        raise KilnfmtError(f"{place}: it uses `yield`, and Kiln takes one result", "return a list")
    if code.uses("__event_emitter__") and (event := _RESULT_EVENTS.search(ast.unparse(code.module))):
        message = f"{place}: it puts its result into Open WebUI's chat, with an event of type `{event[1]}`"
        raise KilnfmtError(message, "return that instead")
    if function.decorator_list and code.attributes("__signature__"):
        message = f"{place}: a decorator sets its `__signature__`, which takes running the code to know"
        raise KilnfmtError(message, "write a plain function that does its work")


def _require_attributes_set(code: PythonCode, place: str) -> None:
    """`self.client = None` waits for a `connect()` that the server called, and the tool does not."""
    if code.uses("setattr"):
        return
    for node in code.nodes(ast.Attribute):
        owner = getattr(node.value, "id", "")
        if owner not in ("self", "cls") and not code.top_level(owner):
            continue
        values = _values_of_attribute(code, node.attr)
        is_missing = isinstance(code.parent(node), ast.Attribute) and all(map(is_none, values))
        is_blank = (
            isinstance(node.ctx, ast.Load) and _SECRET.search(node.attr) and all(map(_is_blank, values))
        )
        if (values and (is_missing or is_blank)) or _is_never_set_on_class(code, node):
            message = f"{place}: it needs `{ast.unparse(node)}`, which stays empty until its server sets it"
            raise KilnfmtError(message, "set it up in `__init__`, or when the method first needs it")


def _is_never_set_on_class(code: PythonCode, attribute: ast.Attribute) -> bool:
    """Whether a class only declares it, as a place that a method which is left out would fill."""
    if code.attribute_stores(attribute.attr) or attribute.attr.isupper():
        return False
    variables = code.variables(attribute.attr)
    classes = [each for each in code.visible_bindings(attribute.value) if each in variables]
    declarations = [code.parent(binding) for cls in classes for binding in variables[cls]]
    return bool(declarations) and all(
        isinstance(each, ast.AnnAssign) and (each.value is None or is_none(each.value))
        for each in declarations
    )


def _values_of_attribute(code: PythonCode, name: str) -> list[ast.expr | None]:
    """All that any object may be given under this name. None stands for what is not known."""
    targets: list[ast.AST] = [*code.attribute_stores(name)]
    for cls, bindings in code.variables(name).items():
        if isinstance(cls, ast.ClassDef):
            is_never_made = cls.decorator_list and f"{cls.name}()" not in code.source.text
            if is_never_made or is_given_arguments(code, cls):
                return [None]
            targets += bindings
    return [default_of(code, getattr(code.parent(each), "value", None)) for each in targets]


def _require_plain_field_names(code: PythonCode, function: Function, place: str) -> None:
    def named_by(node: ast.AST) -> Iterator[ast.AST]:
        for word in set(re.findall(r"\w+", ast.unparse(node))):
            for binding in code.top_level(word):
                if isinstance(binding, ast.ClassDef | ast.Name):
                    yield binding if isinstance(binding, ast.ClassDef) else code.parent(binding) or binding

    starts: list[ast.AST] = [function.args]
    for node in walk(starts, named_by):
        text = ast.unparse(node)
        if "alias_generator" in text and not _BY_NAME.search(text):
            named = f"`{node.name}`" if isinstance(node, ast.ClassDef) else "a model"
            message = f"{place}: {named} has an `alias_generator`, so its keys take running the code to know"
            raise KilnfmtError(message, "set `populate_by_name=True` there, or give each field its `alias`")


def _on_valves(code: PythonCode, place: str) -> Iterator[str]:
    """In Open WebUI an administrator fills these in. In Kiln they keep their defaults."""
    used = []
    for cls in code.nodes(ast.ClassDef):
        fields = [field for field in cls.body if isinstance(field, ast.AnnAssign)]
        for field in fields if cls.name in ("Valves", "UserValves") else ():
            name = ast.unparse(field.target)
            if not code.attributes(name) and repr(name) not in ast.unparse(code.module):
                continue
            default = default_of(code, field.value)
            is_credential = _CREDENTIAL.search(name) and "str" in ast.unparse(field.annotation)
            if default is None or (is_credential and _is_blank(default)):
                message = f"{place}: it needs the valve `{name}`, which is filled in only in Open WebUI"
                raise KilnfmtError(message, f'give it the default `os.environ.get("{name.upper()}", "")`')
            used.append(f"`{name}`")
    if used:
        yield f"these valves keep their defaults: {', '.join(dict.fromkeys(used))}"


def _is_blank(value: ast.expr | None) -> bool:
    text = string_in(value)
    return is_none(value) if text is None else bool(_PLACEHOLDER.match(text))
