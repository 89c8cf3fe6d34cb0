"""Find the statements that give a variable its value, anywhere in a Python program, and lower them.

A parameter of a function that is not being called, such as the `register(server, client)` around a tool, has
what its callers give it. Where none is found it is what its annotation says, or else an untraced object.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import islice

from kilnfmt.core.graph import grouped, walk
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.control_flow import call_of
from kilnfmt.languages.python.linking import Definition, Global, Origin
from kilnfmt.languages.python.scopes import bare_name
from kilnfmt.languages.python.signatures import Function, argument_for, parameters_of
from kilnfmt.review.flows import ir
from kilnfmt.review.flows.from_modules import Derived, Modules

# Of the calls of a function, the places that make a class's objects, and the like, this many are followed.
_MOST_PLACES = 8
_MUTATORS = ("append", "extend", "insert", "add", "update", "setdefault", "set", "register", "add_argument")
_PLAIN_TYPES = ("str", "int", "float", "bool", "bytes", "Path", "Literal")
_TRANSPARENT_TYPES = ("Optional", "Union", "Annotated", "Final", "ClassVar")
_SOMETHING = ir.Unknown()


class Definitions:
    def __init__(self, modules: Modules, texts: Mapping[str, str]) -> None:
        """`texts` are, by path, the files that run together, and so may call each other."""
        self._modules = modules
        self._program = modules.program
        self._texts = texts
        self.writers: Callable[[Hashable], Sequence[ir.Node]] = cache(self._writers)
        self.instances_with: Callable[[str], Sequence[Hashable]] = cache(self._instances_with)
        self._mentioning = cache(self._find_mentioning)
        self._changes_to = cache(self._find_changes_to)

    def attribute_key(self, cls: Hashable, name: str) -> Hashable:
        assert isinstance(cls, ast.ClassDef)
        return Derived("attribute", cls, name)

    def is_costly(self, key: Hashable) -> bool:
        return isinstance(key, Derived) and key.kind in ("instance", "yielded")

    def _instances_with(self, method: str) -> list[Hashable]:
        keys = []
        for code in self._mentioning(method):
            for scope, bindings in code.variables(method).items():
                if isinstance(scope, ast.ClassDef) and isinstance(bindings[-1], Function):
                    keys.append(self._modules.derived("instance", code, scope).key)
        return keys

    def _writers(self, key: Hashable) -> list[ir.Node]:
        if isinstance(key, Derived):
            return [ir.Assignment(ir.Variable(key, None), self._derived(key), 0)]
        match key:
            case (ast.Module() | ast.FunctionDef() | ast.AsyncFunctionDef() as scope, str() as name):
                code = self._modules.code_with[scope]
                bindings = sorted(
                    code.variables(name).get(scope, ()), key=lambda each: getattr(each, "lineno", 0)
                )
                setters = [self._setter(code, binding) for binding in bindings]
                return [*filter(None, setters), *self._mutators(code, scope, name)]
        return []

    def _setter(self, code: PythonCode, binding: ast.AST) -> ir.Node | None:
        """Only the part of a statement that binds the name, and not the body of a loop or a `with`."""
        module = self._modules[code]
        if isinstance(binding, ast.arg):
            value = self._parameter(code, binding)
            return ir.Assignment(module.bound(binding, binding.arg), value, module.line(binding))
        if isinstance(binding, Function | ast.ClassDef):
            return module.statement(binding)
        above = next(
            each
            for each, _ in code.ancestors(binding)
            if not isinstance(each, ast.Tuple | ast.List | ast.Starred)
        )
        match above:
            case ast.Assign() | ast.AnnAssign() | ast.AugAssign():
                return module.statement(above)
            case ast.NamedExpr():
                return module.value(above)
            case ast.withitem(manager, ast.expr() as target):
                line = module.line(target)
                return module.assignment([target], ir.Enter(module.value(manager), line), line)
            case ast.For(target, items) | ast.AsyncFor(target, items):
                line = module.line(target)
                return module.assignment([target], ir.AnyItem(module.value(items), line), line)
        return None

    def _mutators(self, code: PythonCode, scope: ast.AST, name: str) -> list[ir.Node]:
        """With those of other tools, as when one opens a session and the next uses it."""
        if scope is code.module:
            uses = self._changes_to(name).get(Global(code, name), [])
        else:
            uses = [Definition(code, use) for use in code.uses(name) if code.owner(use) is scope]
        at_top: list[ir.Node] = []
        in_functions: list[ir.Node] = []
        for home, use in uses:
            statement = _changed_by(home, use)
            function = home.function_around(use)
            module = self._modules[home]
            if statement and function in (None, scope):
                at_top.append(module.statement(statement))
            elif statement and len(in_functions) < _MOST_PLACES:
                in_functions.append(module.statement(statement))
        return at_top + in_functions

    # Parameters

    def _parameter(self, code: PythonCode, parameter: ast.arg) -> ir.Node:
        function = code.home(parameter, parameter.arg)
        assert isinstance(function, Function)
        parameters = parameters_of(function)
        module = self._modules[code]
        cls = code.scope(function)
        if isinstance(cls, ast.ClassDef) and parameter.arg == "self":
            return self._modules.derived("instance", code, cls)
        if isinstance(cls, ast.ClassDef) and parameter.arg == "cls":
            return module.bound(cls, cls.name)
        if parameter.arg not in parameters:
            return _SOMETHING
        given = [] if module.is_offered(function) else self._given_to(code, function, parameter.arg)
        if not given:
            return self._supplied(code, function, parameter.arg)
        return ir.Fallback(ir.Either(given), self._annotated(code, parameter.annotation))

    def _supplied(self, code: PythonCode, function: Function, name: str) -> ir.Node:
        """What a parameter holds that something outside the program fills in."""
        parameter = parameters_of(function)[name]
        supplies = self._modules.supplies
        module = self._modules[code]
        annotation = parameter.node.annotation
        line = module.line(parameter.node)
        written = [node for each in (parameter.default, annotation) if each for node in ast.walk(each)]
        if provider := _provider_in(written, supplies.providers):
            provided = ir.Enter(ir.Call(module.value(provider), [], line), line)
            return ir.Fallback(provided, self._annotated(code, annotation))
        if name.startswith("__") or any(supplies.contexts.fullmatch(bare_name(node)) for node in written):
            return _SOMETHING
        return ir.Fallback(ir.LibraryName(ir.UNTRACED, line), self._annotated(code, annotation))

    def _given_to(self, code: PythonCode, function: Function, name: str) -> list[ir.Node]:
        cls = code.scope(function)
        is_method = isinstance(cls, ast.ClassDef) and "staticmethod" not in code.decorators(function)
        called = cls if isinstance(cls, ast.ClassDef) and function.name == "__init__" else function
        given = []
        for home, call in self._calls_of(Definition(code, called)):
            assert isinstance(call, ast.Call)
            if is_method:
                call = ast.Call(call.func, [ast.Constant(None), *call.args], call.keywords)
            if argument := argument_for(call, function, name):
                is_default = argument is parameters_of(function)[name].default
                given.append(self._modules[code if is_default else home].value(argument))
        if list(parameters_of(function)).index(name) == int(is_method):
            given += self._decorated_by(code, code.function_around(function) or function)
        return given

    def _decorated_by(self, code: PythonCode, decorator: Function) -> Iterator[ir.Node]:
        """As for the `handlers[name] = function` of a registry."""
        for home, mention in self._mentions_of(Definition(code, decorator)):
            mark = call_of(home, mention) or mention
            function = home.parent(mark)
            if isinstance(function, Function | ast.ClassDef) and mark in function.decorator_list:
                module = self._modules[home]
                if isinstance(function, ast.ClassDef):
                    yield module.bound(function, function.name)
                else:
                    yield module.function(function)

    # What no code names

    def _derived(self, key: Derived) -> ir.Node:
        if key.subject is None:
            return ir.Either(list(self._yielded(self._modules.supplies.yielded[key.name])))
        code = self._modules.code_with[key.subject]
        match key.kind, key.subject:
            case "annotated", ast.expr() as annotation:
                return ir.Either(list(self._objects_of_type(code, annotation)))
            case "instance", ast.ClassDef() as cls:
                classes = walk([Definition(code, cls)], self._subclasses, key=lambda each: each)
                return _first_few(self._instances(*each) for each in classes)
            case "attribute", ast.ClassDef() as cls:
                return _first_few(self._assigned(code, cls, key.name))
            case "supplied", ast.FunctionDef() | ast.AsyncFunctionDef() as function:
                return self._supplied(code, function, key.name)
            case "bare tool", ast.FunctionDef() | ast.AsyncFunctionDef() as function:
                return self._modules[code].function(function)
            case _, function:
                assert isinstance(function, Function)
                return self._modules[code].decorated(function)

    def _yielded(self, keyword: str) -> Iterator[ir.Node]:
        for code in self._mentioning(keyword):
            for given in code.nodes(ast.keyword):
                if given.arg == keyword:
                    module = self._modules[code]
                    line = module.line(given.value)
                    yield ir.Call(module.value(given.value), [], line, [(None, _SOMETHING)])

    def _assigned(self, code: PythonCode, cls: ast.ClassDef, name: str) -> Iterator[ir.Node]:
        for target in code.attributes(name):
            statement = code.parent(target)
            method = code.function_around(target)
            is_stored = isinstance(target.ctx, ast.Store) and isinstance(
                statement, ast.Assign | ast.AnnAssign
            )
            if is_stored and method and method.name != "__init__" and code.scope(method) is cls:
                yield self._modules[code].value(getattr(statement, "value", None))

    def _annotated(self, code: PythonCode, annotation: ast.expr | None) -> ir.Node:
        return self._modules.derived("annotated", code, annotation) if annotation else ir.Empty()

    def _objects_of_type(self, code: PythonCode, annotation: ast.expr) -> Iterator[ir.Node]:
        module = self._modules[code]
        for named in _types_in(annotation):
            home, defined = self._program.definition(code, named)
            outside = self._program.outside_name(code, named)
            if isinstance(defined, ast.ClassDef):
                yield self._modules.derived("instance", home, defined)
            elif bare_name(named) in _PLAIN_TYPES:
                yield _SOMETHING
            elif outside and not outside.startswith(("typing", "collections", ".")):
                line = module.line(annotation)
                yield ir.Call(ir.LibraryName(module.names.library.canonical(outside), line), [], line)

    def _instances(self, code: PythonCode, cls: ast.AST) -> ir.Node:
        """As the program makes them, or else made from what the annotations say."""
        assert isinstance(cls, ast.ClassDef)
        module = self._modules[code]
        calls = self._calls_of(Definition(code, cls))
        for use in code.uses("cls"):
            if code.scope(code.owner(use)) is cls and (call := call_of(code, use)):
                calls.append(Definition(code, call))
        if calls:
            return ir.Either([self._modules[home].value(call) for home, call in calls])
        keywords = list(self._made_up_arguments(Definition(code, cls)))
        return ir.Call(module.bound(cls, cls.name), [], module.line(cls), keywords)

    def _made_up_arguments(self, cls: Definition) -> Iterator[tuple[str, ir.Node]]:
        home, constructor = self._program.class_member(cls, "__init__") or cls
        if isinstance(constructor, Function):
            for name in list(parameters_of(constructor))[1:]:
                yield name, self._supplied(home, constructor, name)
            return
        for home, owner in self._program.lineage(cls):
            for field in getattr(owner, "body", ()):
                if isinstance(field, ast.AnnAssign) and isinstance(field.target, ast.Name):
                    untraced = ir.LibraryName(ir.UNTRACED, self._modules[home].line(field))
                    first = ir.Empty() if field.value else untraced
                    yield field.target.id, ir.Fallback(first, self._annotated(home, field.annotation))

    # Searching the program

    def _subclasses(self, cls: Definition) -> Iterator[Definition]:
        for home, mention in self._mentions_of(cls):
            base = home.parent(mention) if isinstance(home.parent(mention), ast.Subscript) else mention
            derived = base and home.parent(base)
            if isinstance(derived, ast.ClassDef) and base in derived.bases:
                yield Definition(home, derived)

    def _calls_of(self, called: Definition) -> list[Definition]:
        calls = ((home, call_of(home, mention)) for home, mention in self._mentions_of(called))
        return list(islice((Definition(home, call) for home, call in calls if call), _MOST_PLACES))

    def _mentions_of(self, defined: Definition) -> Iterator[Definition]:
        """For a method, every attribute of its name."""
        code, node = defined
        assert isinstance(node, Function | ast.ClassDef)
        is_member = isinstance(code.scope(node), ast.ClassDef)
        for mention in self._mentions(node.name):
            if (isinstance(mention.node, ast.Attribute) and is_member) or defined in self._program.bindings(
                *mention
            ):
                yield mention

    def _find_changes_to(self, name: str) -> Mapping[Origin, list[Definition]]:
        """For all the globals of one name at once, since every module may have one."""
        changed = [each for each in self._mentions(name) if _changed_by(*each)]
        return grouped((origin, each) for each in changed for origin in self._program.origins(*each))

    def _mentions(self, name: str) -> Iterator[Definition]:
        for code in self._mentioning(name):
            yield from (Definition(code, node) for node in (*code.uses(name), *code.attributes(name)))

    def _find_mentioning(self, word: str) -> list[PythonCode]:
        """Only these need to be parsed."""
        words_in = self._modules.words_in
        return [self._program.module(path) for path, text in self._texts.items() if word in words_in(text)]


def _first_few(values: Iterable[ir.Node]) -> ir.Node:
    """Any of them. An untraced object stands for those past the limit."""
    found = list(islice(values, _MOST_PLACES + 1))
    if len(found) > _MOST_PLACES:
        found[-1] = ir.LibraryName(ir.UNTRACED, 0)
    return ir.Either(found)


def _changed_by(code: PythonCode, use: ast.AST) -> ast.stmt | None:
    """The statement, if it is such as `use[key] = value`, `use.name = value` or `use.append(value)`."""
    target = use
    while isinstance(above := code.parent(target), ast.Attribute | ast.Subscript) and above.value is target:
        target = above
    if isinstance(getattr(target, "ctx", None), ast.Store):
        return above if isinstance(above, ast.Assign | ast.AnnAssign | ast.AugAssign) else None
    call = call_of(code, target)
    statement = call and code.parent(call)
    if not isinstance(statement, ast.Expr) or target is use:
        return None
    return statement if bare_name(target) in _MUTATORS or code.scope(statement) is None else None


def _provider_in(nodes: Iterable[ast.AST], markers: Sequence[str]) -> ast.expr | None:
    """The `connect` of `Depends(connect)`."""
    for node in nodes:
        if isinstance(node, ast.Call) and bare_name(node.func) in markers and node.args:
            return node.args[0]
    return None


def _types_in(annotation: ast.expr) -> Iterable[ast.expr]:
    """The classes of which it allows an instance."""
    match annotation:
        case ast.BinOp(left, _, right):
            return [*_types_in(left), *_types_in(right)]
        case ast.Tuple(items):
            return [named for item in items for named in _types_in(item)]
        case ast.Subscript(generic, inner):
            return _types_in(inner) if bare_name(generic) in _TRANSPARENT_TYPES else [generic]
        case ast.Constant(str() as quoted):
            return [ast.Name(name.strip(), ast.Load()) for name in quoted.split("|")]
    return [annotation] if isinstance(annotation, ast.Name | ast.Attribute) else []
