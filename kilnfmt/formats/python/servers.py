"""The MCP servers that a program makes, each followed to all that is done with it."""

import ast
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from kilnfmt.core.graph import grouped, walk
from kilnfmt.core.model import Artifact
from kilnfmt.formats.python.registrations import last_name, servers_made_in
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.constants import constant_text
from kilnfmt.languages.python.control_flow import call_of
from kilnfmt.languages.python.linking import Definition, Program
from kilnfmt.languages.python.references import outside_maker
from kilnfmt.languages.python.signatures import Function, argument_for, parameters_of

STDIO = "stdio"
HTTP = "http"
REGISTERING = ("tool", "add_tool")

_RUN = ("run", "run_async")
_OVER_HTTP = ("run_http_async", "run_sse_async", "run_streamable_http_async")
_HTTP_APPS = ("http_app", "sse_app", "streamable_http_app")
_MOUNTING = ("mount", "import_server")
# In these, an object is only looked at.
_LOOKS = (ast.Compare, ast.Expr, ast.FormattedValue, ast.If, ast.UnaryOp, ast.Assert)
# Parsing a file takes far longer than this look at it.
_MAY_MAKE_ONE = re.compile(r"(?:FastMCP|MCPServer|Server|MCPApp|MCP)[(\[]")
_SOURCE_OF_IMPORT = re.compile(r"from [\w.]+ import")


class Modules:
    """Some files of a program, by path. One is parsed only if it holds a name that is searched for."""

    def __init__(self, program: Program, files: Iterable[Artifact]) -> None:
        self.program = program
        sources = (source for file in files for source in file.sources)
        self.texts = {source.path: source.text for source in sources if source.language == "python"}
        self._globals: dict[str, dict[Definition, list[Definition]]] = {}

    def mentioning(self, *words: str) -> list[PythonCode]:
        paths = (path for path, text in self.texts.items() if any(word in text for word in words))
        return list(map(self.program.module, paths))

    @cached_property
    def servers(self) -> list["Server"]:
        likely = (path for path, text in self.texts.items() if _MAY_MAKE_ONE.search(text))
        return [
            Server(self, Definition(code, call), framework)
            for code in map(self.program.module, likely)
            for call, framework in servers_made_in(self.program, code)
        ]

    def references(self, binding: Definition, name: str) -> list[Definition]:
        """Where a variable, a parameter or a function is read. A method is known by its name alone."""
        scope = binding.code.home(binding.node, name)
        if isinstance(scope, ast.ClassDef):
            return list(self.attributes(name))
        if scope is not binding.code.module:
            return [Definition(binding.code, use) for use in binding.code.uses_of(binding.node)]
        if name not in self._globals:
            self._globals[name] = grouped(self._uses_of(name))
        return self._globals[name].get(binding, [])

    def attributes(self, name: str) -> Iterator[Definition]:
        for code in self.mentioning(f".{name}"):
            yield from (Definition(code, node) for node in code.attributes(name) if _is_read(node))

    def _uses_of(self, name: str) -> Iterator[tuple[Definition, Definition]]:
        """Each that reads a variable of this name, after what binds that."""
        # A server is often called `mcp`, which is also in every import of its framework.
        word = re.compile(rf"\b{name}\b")
        for path, text in self.texts.items():
            if name in text and word.search(_SOURCE_OF_IMPORT.sub("", text)):
                code = self.program.module(path)
                for node in _named(code, name):
                    yield from (
                        (binding, Definition(code, node)) for binding in self.program.bindings(code, node)
                    )


class Server:
    def __init__(self, modules: Modules, made: Definition, framework: str) -> None:
        self.modules = modules
        self.made = made
        self.framework = framework
        self.settings = {each.arg or "**": each.value for each in getattr(made.node, "keywords", ())}
        self.members: list[tuple[PythonCode, ast.Attribute]] = []
        """Each `server.name` in the program."""
        self.handed_on: list[Definition] = []
        """Where it goes out of sight, as into a library's function."""
        for _ in walk([made], self._onward, key=lambda each: each):
            pass  # `_onward` collects both.

    @cached_property
    def classes(self) -> list[str]:
        """The dotted names of the framework's classes that it may be of."""
        return list(outside_maker(self.modules.program, self.made))

    def uses(self, *methods: str) -> list[Definition]:
        """Each mention of these methods, with the calls of it and of its result: `server.tool()(search)`."""
        found = []
        for code, member in self.members:
            if member.attr in methods:
                node: ast.AST = member
                while call := call_of(code, node):
                    node = call
                found.append(Definition(code, node))
        return found

    @cached_property
    def runs(self) -> dict[Definition, str]:
        """Where it is started, with the transport, or "" if that is not known."""
        found = {use: self._transport(*use) for use in self.uses(*_RUN)}
        found |= dict.fromkeys(self.uses("run_stdio_async"), STDIO)
        return found | dict.fromkeys(self.uses(*_OVER_HTTP, *_HTTP_APPS), HTTP)

    @cached_property
    def mounted(self) -> list["Server"]:
        """The program's other servers whose tools it offers too."""
        mounts = {use.node for use in self.uses(*_MOUNTING)}
        return [
            other
            for other in self.modules.servers
            if any(_call_given(*place) in mounts for place in other.handed_on)
        ]

    def _transport(self, code: PythonCode, use: ast.AST) -> str:
        if not isinstance(use, ast.Call):
            return ""
        if any(name.endswith(".Server") for name in self.classes):
            # The SDK's low-level server is given its streams.
            opens = (last_name(item.context_expr) for item in _managers_around(code, use))
            return STDIO if "stdio_server" in opens else HTTP
        given = [*use.args[:1], *(each.value for each in use.keywords if each.arg in ("transport", None))]
        if not given:
            return STDIO
        text = constant_text(self.modules.program.definition(code, given[0]).node, {})
        return {None: "", STDIO: STDIO}.get(text, HTTP)

    def _onward(self, place: Definition) -> Sequence[Definition]:
        """The expressions that have the value of this one."""
        code, node = place
        above = code.parent(node)
        if isinstance(above, ast.Attribute):
            self.members.append((code, above))
            return []
        if isinstance(above, _LOOKS):
            return []
        receivers = self._receivers(code, node, above)
        if receivers is None:
            self.handed_on.append(place)
        return receivers or []

    def _receivers(self, code: PythonCode, node: ast.AST, above: ast.AST | None) -> list[Definition] | None:
        match above:
            case ast.Assign([target]) | ast.AnnAssign(target):
                return self._readers(code, target)
            case ast.Await() | ast.BoolOp() | ast.IfExp():
                return [Definition(code, above)]
            case ast.Return() if function := code.function_around(above):
                named = self.modules.references(Definition(code, function), function.name)
                return [Definition(home, call_of(home, use) or use) for home, use in named]
        call = _call_given(code, node)
        return self._parameter_readers(code, call, node) if call else None

    def _readers(self, code: PythonCode, target: ast.expr) -> list[Definition] | None:
        if isinstance(target, ast.Name):
            return self.modules.references(Definition(code, target), target.id)
        if not isinstance(target, ast.Attribute):
            return None
        # Another class's `self.server` is another object.
        cls = code.class_around(target)
        found = self.modules.attributes(target.attr)
        return [each for each in found if cls is None or self._may_be_of(Definition(code, cls), *each)]

    def _may_be_of(self, cls: Definition, code: PythonCode, attribute: ast.AST) -> bool:
        assert isinstance(attribute, ast.Attribute)
        around = code.class_around(attribute)
        if around is None or last_name(attribute.value) != "self":
            return True
        lineage = self.modules.program.lineage
        return cls in lineage(Definition(code, around)) or Definition(code, around) in lineage(cls)

    def _parameter_readers(self, code: PythonCode, call: ast.Call, given: ast.AST) -> list[Definition] | None:
        called = self.modules.program.definition(code, call.func)
        if isinstance(called.node, ast.ClassDef):
            called = self.modules.program.class_member(called, "__init__") or called
            call = ast.Call(call.func, [ast.Name("self"), *call.args], call.keywords)
        home, function = called
        if isinstance(function, Function):
            for name, parameter in parameters_of(function).items():
                if argument_for(call, function, name) is given:
                    return self.modules.references(Definition(home, parameter.node), name)
        return None


def _named(code: PythonCode, name: str) -> list[ast.expr]:
    """All that may read something of this name, also one that was imported under another."""
    renamed = [alias.asname for alias in code.nodes(ast.alias) if alias.name == name and alias.asname]
    uses = [use for each in (name, *renamed) for use in code.uses(each)]
    return [*uses, *filter(_is_read, code.attributes(name))]


def _is_read(node: ast.Attribute) -> bool:
    return isinstance(node.ctx, ast.Load)


def _call_given(code: PythonCode, argument: ast.AST) -> ast.Call | None:
    above = code.parent(argument)
    if isinstance(above, ast.keyword):
        above = code.parent(above)
    return above if isinstance(above, ast.Call) and above.func is not argument else None


def _managers_around(code: PythonCode, node: ast.AST) -> list[ast.withitem]:
    return [item for above, _ in code.ancestors(node) for item in getattr(above, "items", ())]
