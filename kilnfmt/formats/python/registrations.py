"""Find where a module hands functions to a framework: by a decorator, by a call, or as a class's methods."""

import ast
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from kilnfmt.formats.python import frameworks
from kilnfmt.formats.python.frameworks import framework_in
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.constants import constant_text, string_in
from kilnfmt.languages.python.linking import Definition, Program, functions_in
from kilnfmt.languages.python.references import cells_by_function, functions_meant, outside_maker
from kilnfmt.languages.python.scopes import bare_name
from kilnfmt.languages.python.signatures import Function

# A project's own decorator of such a name keeps a list of tools, which is handed over in some other way.
_OWN_REGISTRY = re.compile(r"(?:register_|mcp_|agent_|function_)?tool")
_OPEN_WEBUI_SIGNS = re.compile(r"\bValves\b|__(?:user|event_emitter|metadata)__|open_webui|(?m:^title: )")
_MOST_WRAPPERS = 3


class Tool(NamedTuple):
    """A function, and how it is offered. This is the `data` of a tool's artifact."""

    program: Program
    code: PythonCode
    """The module that defines the function."""
    function: Function
    site: Definition
    """The decorator, the call or the class that offers it."""
    framework: str
    """Its package, or "" if that is not known."""
    settings: Mapping[str, Definition]
    """What the framework is told, by keyword: `name`, `description`, `annotations` and so on."""
    owner: Definition | None = None
    """The server or the agent that it is added to: what made that, or else the parameter that has it."""
    is_direct: bool = True
    """False if the project's own code stands between, which may change the name or the signature."""

    def setting(self, key: str) -> str | None:
        """Its text, if it is given and is constant."""
        if key not in self.settings:
            return None
        return constant_text(self.program.definition(*self.settings[key]).node, {})

    @property
    def is_by_decorator(self) -> bool:
        return self.site.node in self.function.decorator_list

    @property
    def name(self) -> str:
        return self.setting("name") or self.function.name

    @property
    def description(self) -> str:
        return self.setting("description") or ast.get_docstring(self.function) or ""


class Registrar(NamedTuple):
    """Something that makes a tool of the function that it is given."""

    framework: str
    owner: Definition | None = None
    is_direct: bool = True


def tools_offered_by(program: Program, code: PythonCode) -> Iterator[Tool]:
    """The functions themselves may lie in other modules."""
    yield from _decorated(program, code)
    for call in sorted(code.nodes(ast.Call), key=lambda call: call.lineno):
        yield from _passed(program, code, call)
    for cls in code.nodes(ast.ClassDef):
        yield from _of_tool_class(program, code, cls)
        yield from _of_open_webui(program, code, cls)


def servers_made_in(program: Program, code: PythonCode) -> Iterator[tuple[ast.Call, str]]:
    """Each call that makes an MCP server, with its framework."""
    for call in code.nodes(ast.Call):
        if last_name(call.func).endswith(frameworks.SERVER_CLASSES):
            framework = _framework_of(program, code, call)
            if framework in (frameworks.FASTMCP, frameworks.MCP_SDK):
                yield call, framework


def _decorated(program: Program, code: PythonCode) -> Iterator[Tool]:
    for function in functions_in(code):
        for decorator in function.decorator_list:
            if registrar := registrar_of(program, code, decorator):
                site = Definition(code, decorator)
                framework, owner, is_direct = registrar
                yield Tool(program, code, function, site, framework, settings_of(site), owner, is_direct)


def registrar_of(program: Program, code: PythonCode, node: ast.AST, depth: int = 0) -> Registrar | None:
    """For a decorator, or for what is called with a function. Either may have been given settings first."""
    while isinstance(node, ast.Call):
        node = node.args[0] if last_name(node.func) == "partial" and node.args else node.func
    if (outside := program.outside_name(code, node)) and framework_in(outside):
        is_registering = outside.rpartition(".")[2] in frameworks.REGISTERING_FUNCTIONS
        return Registrar(framework_in(outside)) if is_registering else None
    if isinstance(node, ast.Attribute) and node.attr in frameworks.REGISTERING_METHODS:
        owner = program.definition(code, node.value)
        return Registrar(_framework_of(program, code, node.value), owner)
    return _own_registrar(program, code, node, depth)


def _own_registrar(program: Program, code: PythonCode, node: ast.AST, depth: int) -> Registrar | None:
    """The project's own decorator, or its alias of a framework's."""
    defined = program.definition(code, node)
    is_followed = defined.node is not node and depth < _MOST_WRAPPERS
    if is_followed and (found := program.derived(_wrapped_registrar, defined, depth)):
        return found._replace(is_direct=False)
    if depth == 0 and _OWN_REGISTRY.fullmatch(last_name(node)):
        return Registrar("", is_direct=False)
    return None


def _wrapped_registrar(program: Program, wrapper: Definition, depth: int) -> Registrar | None:
    for inner in _called_by(wrapper.node):
        if found := registrar_of(program, wrapper.code, inner, depth + 1):
            return found
    return None


def _called_by(defined: ast.AST) -> list[ast.AST]:
    if not isinstance(defined, Function):
        return [defined]
    calls = (node for statement in defined.body for node in ast.walk(statement) if isinstance(node, ast.Call))
    return [call for call in calls if "tool" in last_name(call.func)]


def _passed(program: Program, code: PythonCode, call: ast.Call) -> Iterator[Tool]:
    """As in `server.add_tool(search)`, `server.tool(name="find")(search)` and `Agent(tools=[search])`."""
    if listed := _list_of_tools(call):
        # The model that is bound to them may come from anywhere.
        is_binding = last_name(call.func) == "bind_tools"
        if framework := "langchain" if is_binding else _framework_of(program, code, call):
            yield from _tools_in(program, Definition(code, call), listed, Registrar(framework), {})
    given = _function_argument(call)
    if given and (registrar := _registrar_called(program, code, call)):
        settings = settings_of(Definition(code, call.func)) | settings_of(Definition(code, call))
        if isinstance(given, ast.Call) and last_name(given.func) in frameworks.TOOL_MAKERS:
            settings = settings_of(Definition(code, given)) | settings
            given = _function_argument(given) or given
        yield from _tools_in(program, Definition(code, call), given, registrar, settings)


def _list_of_tools(call: ast.Call) -> ast.expr | None:
    position = frameworks.TAKE_LISTS.get(last_name(call.func), len(call.args))
    if position < len(call.args):
        return call.args[position]
    return next((keyword.value for keyword in call.keywords if keyword.arg == "tools"), None)


def _registrar_called(program: Program, code: PythonCode, call: ast.Call) -> Registrar | None:
    name = last_name(call.func)
    if name in frameworks.TOOL_MAKERS:
        named = call.func.value if isinstance(call.func, ast.Attribute) and name.islower() else call.func
        # A prompt and a resource are made `from_function` too.
        is_other = last_name(named).endswith(("Prompt", "Resource", "Template"))
        framework = "" if is_other else _framework_of(program, code, named)
        return Registrar(framework) if framework else None
    if name in (*frameworks.REGISTERING_METHODS, *frameworks.REGISTERING_FUNCTIONS):
        found = registrar_of(program, code, call.func)
        # Toolbars have an `add_tool` too, which is given a label first.
        is_labelled = bool(call.args) and string_in(call.args[0]) is not None
        return None if found and is_labelled and not found.framework else found
    return None


def _function_argument(call: ast.Call) -> ast.expr | None:
    by_keyword = [each.value for each in call.keywords if each.arg in frameworks.FUNCTION_KEYWORDS]
    return next((each for each in (*call.args, *by_keyword) if not isinstance(each, ast.Constant)), None)


def _tools_in(
    program: Program,
    site: Definition,
    given: ast.expr,
    registrar: Registrar,
    settings: Mapping[str, Definition],
) -> Iterator[Tool]:
    is_plain = not any(isinstance(node, ast.Call) for node in ast.walk(given))
    named = program.definition(site.code, given).node
    columns = {key: cells_by_function(program, *value) for key, value in settings.items()}
    for code, function in functions_meant(program, Definition(site.code, given)):
        assert isinstance(function, Function)
        if _is_only_a_wrapper(code, function):
            continue
        is_itself = is_plain and (function is named or isinstance(given, ast.Attribute))
        own = {key: columns[key].get(function, value) for key, value in settings.items()}
        framework, owner, is_direct = registrar
        yield Tool(program, code, function, site, framework, own, owner, is_direct and is_itself)


def _is_only_a_wrapper(code: PythonCode, function: Function) -> bool:
    """Within a decorator, it stands for whatever that is put on."""
    return any(name.endswith("wraps") for name in code.decorators(function))


def _of_tool_class(program: Program, code: PythonCode, cls: ast.ClassDef) -> Iterator[Tool]:
    site = Definition(code, cls)
    for base in outside_maker(program, site) if cls.bases else ():
        methods = frameworks.TOOL_CLASSES.get(base.rpartition(".")[2], ()) if framework_in(base) else ()
        members = {name: program.class_member(site, name) for name in (*methods, "name", "description")}
        found = {name: member for name, member in members.items() if member}
        for method in methods:
            if "name" in found and method in found and isinstance(function := found[method].node, Function):
                yield Tool(
                    program, found[method].code, function, site, framework_in(base), found, None, False
                )
                return


def _of_open_webui(program: Program, code: PythonCode, cls: ast.ClassDef) -> Iterator[Tool]:
    """Open WebUI makes an instance of a module's `Tools`, and offers its public methods."""
    if cls.name != frameworks.OPEN_WEBUI_CLASS or code.scope(cls) is not None:
        return
    public = [node for node in cls.body if isinstance(node, Function) and not node.name.startswith("_")]
    is_for_a_host = not cls.bases and not code.uses(cls.name) and all(map(ast.get_docstring, public))
    if is_for_a_host or _OPEN_WEBUI_SIGNS.search(code.source.text):
        site = Definition(code, cls)
        for method in public:
            if "property" not in code.decorators(method):
                yield Tool(program, code, method, site, frameworks.OPEN_WEBUI, {}, site)


def settings_of(site: Definition) -> dict[str, Definition]:
    code, call = site
    if not isinstance(call, ast.Call):
        return {}
    given = {each.arg.removesuffix("_override"): each.value for each in call.keywords if each.arg}
    for argument in call.args[:2]:
        if string_in(argument) is not None:
            given.setdefault("name", argument)
    return {key: Definition(code, value) for key, value in given.items()}


def _framework_of(program: Program, code: PythonCode, node: ast.AST) -> str:
    return next(filter(None, map(framework_in, outside_maker(program, Definition(code, node)))), "")


def last_name(node: ast.AST) -> str:
    """Such as "tool" for `server.tool` and for `server.tool(name="find")`."""
    while isinstance(node, ast.Call | ast.Subscript):
        node = node.func if isinstance(node, ast.Call) else node.value
    return bare_name(node)
