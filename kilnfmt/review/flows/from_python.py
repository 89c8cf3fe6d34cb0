"""Lower Python to the IR."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from kilnfmt.languages.python.constants import string_in
from kilnfmt.languages.python.scopes import Comprehension, bare_name, bound_name, own_nodes
from kilnfmt.languages.python.signatures import Function, parameters_of
from kilnfmt.review.flows import ir
from kilnfmt.review.languages.python_names import Names
from kilnfmt.review.support import Entry, Offered

_HARMLESS_CHECKS = ("isdigit", "isdecimal", "isnumeric", "isalnum", "isalpha", "isidentifier")
_NORMALIZERS = ("lower", "upper", "strip", "casefold")


def lower(names: Names, entry: Entry, without: Iterable[ast.stmt] = ()) -> ir.Node:
    offered = entry.offered(names.code) if entry.offered else ()
    lowering = Lowering(names, offered)
    lowering.leave_out(without)
    return lowering.program(entry)


class Lowering:
    def __init__(self, names: Names, offered: Iterable[Offered] = (), line_offset: int = 0) -> None:
        self._names = names
        self._code = names.code
        self._offered = {each.function: each for each in offered}
        self._line_offset = line_offset
        self._lowered: dict[ast.stmt, ir.Node] = {}
        self._functions: dict[Function, ir.Function] = {}
        # By the names of the classes in `ast`, of which the newest Python has more than the oldest.
        self._statements: dict[str, Callable[[Any], ir.Node]] = {
            "Expr": self._expression_statement,
            "Assign": self._assign,
            "AnnAssign": self._annotated_assign,
            "AugAssign": self._augmented_assign,
            "If": self._if,
            "Assert": self._assert,
            "Match": self._match,
            "ClassDef": self._class,
            **dict.fromkeys(("For", "AsyncFor", "While"), self._loop),
            **dict.fromkeys(("With", "AsyncWith"), self._with),
            **dict.fromkeys(("Try", "TryStar"), self._try),
            **dict.fromkeys(("Return", "Raise", "Break", "Continue"), self._jump),
            **dict.fromkeys(("FunctionDef", "AsyncFunctionDef"), self._definition),
        }
        self._expressions: dict[str, Callable[[Any], ir.Node]] = {
            "Constant": _constant,
            "Name": self._name,
            "Attribute": self._attribute,
            "Subscript": self._subscript,
            "FormattedValue": self._formatted_value,
            "BinOp": self._binary,
            "BoolOp": self._boolean,
            "UnaryOp": self._unary,
            "Compare": self._test,
            "IfExp": self._conditional,
            "NamedExpr": self._walrus,
            "Starred": self._starred,
            "Dict": self._dict,
            "Lambda": self._lambda,
            "Call": self._call,
            **dict.fromkeys(("JoinedStr", "TemplateStr"), self._f_string),
            **dict.fromkeys(("List", "Tuple", "Set"), self._list),
            **dict.fromkeys(("ListComp", "SetComp", "GeneratorExp", "DictComp"), self._comprehension),
            **dict.fromkeys(("Yield", "YieldFrom"), self._yield),
        }

    def program(self, entry: Entry) -> ir.Node:
        """The top level, and then the calls that the host makes, whose results the model is given."""
        module = self._code.module
        inputs = [
            ir.Assignment(ir.Variable((module, name), None), ir.ModelArguments(name), 0)
            for name in entry.names
        ]
        results = [ir.Jump("yield", call, 0) for call in self._host_calls(entry)]
        return ir.Block([*inputs, self.block(module.body), *results])

    def _host_calls(self, entry: Entry) -> Iterator[ir.Node]:
        module = self._code.module
        if entry.function and self._code.top_level(entry.function):
            function = ir.Variable((module, entry.function), None)
            if entry.given:
                yield ir.Call(function, [ir.LibraryName(f"<{name}>", 0) for name in entry.given], 0)
            else:
                yield ir.Call(function, [], 0, [(None, ir.ModelArguments())])
        for node in module.body:
            if isinstance(node, ast.ClassDef) and entry.method and node.bases:
                instance = ir.Call(self.bound(node, node.name), [], 0)
                yield ir.method_call(instance, entry.method, [ir.ModelArguments()], 0)
            elif isinstance(node, Function) and entry.decorator in _last_names(node.decorator_list):
                yield ir.Call(self.bound(node, node.name), [], 0, [(None, ir.ModelArguments())])

    def line(self, node: ast.stmt | ast.expr | ast.pattern | ast.excepthandler | ast.arg) -> int:
        return self._line_offset + node.lineno

    def _last_line(self, node: ast.expr) -> int:
        return self._line_offset + (node.end_lineno or node.lineno)

    # Statements

    def leave_out(self, statements: Iterable[ast.stmt]) -> None:
        self._lowered.update(dict.fromkeys(statements, ir.Empty()))

    def block(self, statements: Sequence[ast.stmt]) -> ir.Block:
        return ir.Block([self.statement(each) for each in statements])

    def statement(self, node: ast.stmt) -> ir.Node:
        if node not in self._lowered:
            method = self._statements.get(type(node).__name__)
            self._lowered[node] = method(node) if method else ir.Empty()
        return self._lowered[node]

    def _expression_statement(self, node: ast.Expr) -> ir.Node:
        result = self.value(node.value)
        if isinstance(result, ir.Call):
            result.is_statement = True
        return result

    def _if(self, node: ast.If) -> ir.Node:
        # A chain of `elif` is made flat, since it may be longer than the stack is deep.
        chain = [node]
        while len(chain[-1].orelse) == 1 and isinstance(chain[-1].orelse[0], ast.If):
            chain.append(chain[-1].orelse[0])
        cases = [(self._test(case.test), self.block(case.body)) for case in chain]
        return ir.If(cases, self.block(chain[-1].orelse))

    def _assert(self, node: ast.Assert) -> ir.Node:
        return ir.If([(ir.Not(self._test(node.test)), ir.Jump("break", ir.Empty(), self.line(node)))])

    def _loop(self, node: ast.For | ast.AsyncFor | ast.While) -> ir.Node:
        body = self.block(node.body)
        loop: ir.Node
        if isinstance(node, ast.While):
            loop = ir.Loop(ir.Block([self._test(node.test), body]))
        else:
            loop = self._for_each(node.target, node.iter, body, self.line(node))
        if not node.orelse:
            return loop
        maybe_else = ir.If([(ir.Empty(), self.block(node.orelse))])
        return ir.Block([loop, maybe_else])

    def _for_each(self, target: ast.expr, iterable: ast.expr, body: ir.Node, line: int) -> ir.Node:
        items = self._temporary(iterable)
        start = ir.Assignment(items, self.value(iterable), line)
        step = self.assignment([target], ir.AnyItem(items, line), line)
        return ir.Block([start, ir.Loop(ir.Block([step, body]))])

    def _with(self, node: ast.With | ast.AsyncWith) -> ir.Node:
        steps = []
        for item in node.items:
            step: ir.Node = ir.Enter(self.value(item.context_expr), self.line(node))
            if item.optional_vars:
                step = self.assignment([item.optional_vars], step, self.line(node))
            steps.append(step)
        body: ir.Node = self.block(node.body)
        if "suppress" in _last_names([item.context_expr for item in node.items]):
            body = ir.Try(body, [ir.Empty()], None)
        return ir.Block([*steps, body])

    def _try(self, node: ast.Try | ast.TryStar) -> ir.Node:
        handlers = []
        for handler in node.handlers:
            catch = ir.Assignment(
                self.bound(handler, handler.name or ""), ir.CaughtException(), self.line(handler)
            )
            handlers.append(ir.Block([catch, self.block(handler.body)]))
        cleanup = self.block(node.finalbody) if node.finalbody else None
        return ir.Try(self.block([*node.body, *node.orelse]), handlers, cleanup)

    def _match(self, node: ast.Match) -> ir.Node:
        subject = self._temporary(node)
        cases = [(self._case_test(case, node.subject, subject), self.block(case.body)) for case in node.cases]
        return ir.Block([ir.Assignment(subject, self.value(node.subject), self.line(node)), ir.If(cases)])

    def _case_test(self, case: ast.match_case, subject: ast.expr, held: ir.Variable) -> ir.Node:
        """`held` is the variable that has the subject's value."""
        line = self.line(case.pattern)
        tests = [*self._captures(case.pattern, held), self._test(case.guard) if case.guard else ir.Empty()]
        options = case.pattern.patterns if isinstance(case.pattern, ast.MatchOr) else [case.pattern]
        values = [self.value(option.value) for option in options if isinstance(option, ast.MatchValue)]
        if len(values) == len(options):
            tests.append(ir.OneOf(self.value(subject), ir.list_of(values, line), line))
        return ir.And(tests)

    def _captures(self, pattern: ast.pattern, subject: ir.Variable) -> Iterator[ir.Node]:
        """Whatever a pattern captures is the subject, or may be any part of it."""
        any_part = ir.Member(subject, ir.Number(), self.line(pattern))
        for node in ast.walk(pattern):
            if name := getattr(node, "name", None) or getattr(node, "rest", None):
                value = subject if node is pattern else any_part
                yield ir.Assignment(self.bound(node, name), value, self.line(pattern))

    def _jump(self, node: ast.Return | ast.Raise | ast.Break | ast.Continue) -> ir.Node:
        if isinstance(node, ast.Return):
            return ir.Jump("return", self.value(node.value), self.line(node))
        if isinstance(node, ast.Raise):
            return ir.Jump("raise", self.value(node.exc), self.line(node))
        return ir.Jump("break", ir.Empty(), self.line(node))

    # Assignments

    def _assign(self, node: ast.Assign) -> ir.Node:
        return self.assignment(node.targets, self.value(node.value), self.line(node))

    def _annotated_assign(self, node: ast.AnnAssign) -> ir.Node:
        if node.value is None:
            return ir.Empty()
        return self.assignment([node.target], self.value(node.value), self.line(node))

    def _augmented_assign(self, node: ast.AugAssign) -> ir.Node:
        value = self._operation(node.target, node.op, node.value, self.line(node))
        return self.assignment([node.target], value, self.line(node))

    def _walrus(self, node: ast.NamedExpr) -> ir.Node:
        # It may stand where it is skipped, so it adds to what the variable held.
        variable = self.bound(node.target, node.target.id)
        return ir.Assignment(variable, ir.Either([self.value(node.value), variable]), self.line(node))

    def assignment(self, targets: Sequence[ast.expr], value: ir.Node, line: int) -> ir.Node:
        first = targets[0]
        if len(targets) == 1 and isinstance(first, ast.Name):
            return ir.Assignment(self.bound(first, first.id), value, line)
        held = ir.Variable(("value", first), self._temporary(first).owner)
        steps: list[ir.Node] = [ir.Assignment(held, value, line)]
        for target in targets:
            steps += self._stores(target, held, line)
        return ir.Block(steps)

    def _stores(self, target: ast.expr, value: ir.Node, line: int) -> Iterable[ir.Node]:
        if isinstance(target, ast.Name):
            yield ir.Assignment(self.bound(target, target.id), value, line)
        elif isinstance(target, ast.Tuple | ast.List):
            is_after_star = False
            for index, item in enumerate(target.elts):
                if isinstance(item, ast.Starred):
                    is_after_star = True
                    yield from self._stores(
                        item.value, ir.unordered_list(ir.AnyItem(value, line), line), line
                    )
                elif is_after_star:
                    yield from self._stores(item, ir.AnyItem(value, line), line)
                else:
                    yield from self._stores(item, ir.Member(value, ir.String(str(index)), line), line)
        elif isinstance(target, ast.Attribute | ast.Subscript):
            member = self._attribute(target) if isinstance(target, ast.Attribute) else self._subscript(target)
            if not isinstance(member, ir.Member):  # A slice.
                member = ir.Member(self.value(target.value), ir.Number(), line)
            yield ir.Assignment(member, value, line)

    # Expressions

    def value(self, node: ast.AST | None) -> ir.Node:
        """The expression, or any of the library's names that it may stand for."""
        if not isinstance(node, ast.expr):
            return ir.Empty()
        value = self._expressions.get(type(node).__name__, self._any_child)(node)
        meanings = self._meanings(node)
        if not meanings or isinstance(node, ast.Attribute):
            return value
        return ir.Either([*[ir.LibraryName(name, self.line(node)) for name in sorted(meanings)], value])

    def _meanings(self, node: ast.expr) -> set[str]:
        return self._names.meanings(node)

    def _any_child(self, node: ast.expr) -> ir.Node:
        return ir.Either([self.value(child) for child in ast.iter_child_nodes(node)])

    def _name(self, node: ast.Name) -> ir.Node:
        if node.id == "__file__":
            return ir.String("./__file__")
        return self.variable(self._code.owner(node), node.id)

    def _attribute(self, node: ast.Attribute) -> ir.Node:
        return ir.Member(self.value(node.value), ir.String(node.attr), self._last_line(node))

    def _subscript(self, node: ast.Subscript) -> ir.Node:
        owner = self.value(node.value)
        match node.slice:
            case ast.Slice():
                bounds = map(self.value, ast.iter_child_nodes(node.slice))
                return ir.Block([*bounds, ir.method_call(owner, "slice", [], self.line(node))])
            case ast.Constant(int() as index):
                return ir.Member(owner, ir.String(f"{min(index, 10**9):d}"), self.line(node))
        return ir.Member(owner, self.value(node.slice), self.line(node))

    def _f_string(self, node: ast.JoinedStr) -> ir.Node:
        # The empty start makes it a text even if its first value is a list.
        return ir.Concatenation([ir.String(""), *map(self.value, node.values)], self.line(node))

    def _formatted_value(self, node: ast.FormattedValue) -> ir.Node:
        match node.format_spec:
            case None:
                return self.value(node.value)
            case ast.JoinedStr([ast.Constant(str() as spec)]) if spec[-1:] in "df%":
                return ir.Number([self.value(node.value)])
        return ir.Block([self.value(node.format_spec), self.value(node.value)])

    def _binary(self, node: ast.BinOp) -> ir.Node:
        return self._operation(node.left, node.op, node.right, self.line(node))

    def _operation(self, left: ast.expr, operator: ast.operator, right: ast.expr, line: int) -> ir.Node:
        if isinstance(operator, ast.Add):
            operands = [right]
            while isinstance(left, ast.BinOp) and isinstance(left.op, ast.Add):
                operands.append(left.right)
                left = left.left
            return ir.Concatenation([self.value(operand) for operand in (left, *reversed(operands))], line)
        if isinstance(operator, ast.Mod):
            return ir.method_call(self.value(left), "%", [self.value(right)], line)
        if isinstance(operator, ast.Div):
            return ir.method_call(self.value(left), "/", [self.value(right)], line)
        return ir.Either([self.value(left), self.value(right)])

    def _boolean(self, node: ast.BoolOp) -> ir.Node:
        if isinstance(node.op, ast.Or):
            return ir.Either([self.value(part) for part in node.values], skips_empty=True)
        return self._test(node)

    def _unary(self, node: ast.UnaryOp) -> ir.Node:
        if isinstance(node.op, ast.Not):
            return self._test(node)
        return ir.Number([self.value(node.operand)])

    def _conditional(self, node: ast.IfExp) -> ir.Node:
        return ir.If([(self._test(node.test), self.value(node.body))], self.value(node.orelse))

    def _list(self, node: ast.List | ast.Tuple | ast.Set) -> ir.Node:
        return ir.list_of([self.value(item) for item in node.elts], self.line(node))

    def _starred(self, node: ast.Starred) -> ir.Node:
        return ir.Spread(self.value(node.value))

    def _dict(self, node: ast.Dict) -> ir.Node:
        keys = [self.value(key) if key else None for key in node.keys]
        return ir.Collection(
            list(zip(keys, map(self.value, node.values), strict=True)), False, self.line(node)
        )

    def _comprehension(self, node: Comprehension) -> ir.Node:
        """As the loops that would fill the container."""
        line = self.line(node)
        result = self._temporary(node)
        body: ir.Node
        if isinstance(node, ast.DictComp):
            body = ir.Assignment(ir.Member(result, self.value(node.key), line), self.value(node.value), line)
        else:
            body = ir.method_call(result, "append", [self.value(node.elt)], line)
        for generator in reversed(node.generators):
            if generator.ifs:
                body = ir.If([(ir.And([self._test(test) for test in generator.ifs]), body)])
            body = self._for_each(generator.target, generator.iter, body, line)
        empty = ir.Collection([], not isinstance(node, ast.DictComp), line)
        return ir.Block([ir.Assignment(result, empty, line), body, result])

    def _yield(self, node: ast.Yield | ast.YieldFrom) -> ir.Node:
        """A generator gives a list of what it yields, but a context manager gives that itself."""
        value = self.value(node.value)
        if isinstance(node, ast.Yield):
            function = self._code.function_around(node)
            decorators = _last_names(function.decorator_list) if function else set()
            if not decorators & {"contextmanager", "asynccontextmanager"}:
                value = ir.unordered_list(value, self.line(node))
        return ir.Jump("yield", value, self.line(node))

    def _call(self, node: ast.Call) -> ir.Node:
        line = self._last_line(node.func)
        arguments = [self.value(argument) for argument in node.args]
        keywords = [(keyword.arg, self.value(keyword.value)) for keyword in node.keywords]
        match node.func:
            case ast.Attribute(ast.Call(ast.Name("super")), name):
                if method := self._code.function_around(node):
                    callee = ir.Member(self._bases_for(method), ir.String(name), line)
                    return ir.Call(callee, arguments, line, keywords, receiver=self._self_of(method))
            case ast.Subscript():  # An entry of a table is no method of it, whatever its key.
                return ir.Call(ir.Either([self.value(node.func)]), arguments, line, keywords)
        return ir.Call(self.value(node.func), arguments, line, keywords)

    def _bases_for(self, method: Function) -> ir.Node:
        return ir.Either([self.value(base) for base in getattr(self._code.scope(method), "bases", ())])

    def _self_of(self, method: Function) -> ir.Variable | None:
        positional = [*method.args.posonlyargs, *method.args.args]
        return self.bound(positional[0], positional[0].arg) if positional else None

    # Tests

    def _test(self, node: ast.expr) -> ir.Node:
        """An expression whose truth matters, so that it may narrow what it tests."""
        match node:
            case ast.UnaryOp(ast.Not(), operand):
                return ir.Not(self._test(operand))
            case ast.BoolOp(ast.And(), parts):
                return ir.And([self._test(part) for part in parts])
            case ast.BoolOp(ast.Or(), parts):
                return ir.any_holds([self._test(part) for part in parts])
            case ast.Compare():
                return self._comparison(node)
            case ast.Call() if test := self._validation(node):
                return test
        return self.value(node)

    def _comparison(self, node: ast.Compare) -> ir.Node:
        line = self.line(node)
        match node.ops, node.comparators:
            case [ast.In() | ast.NotIn()], [right]:
                choices = self.value(right)
            case [ast.Eq() | ast.NotEq()], [right]:
                choices = ir.list_of([self.value(right)], line)
                if not string_in(right):
                    return ir.comparison(self.value(node.left), choices)
            case _:
                return ir.comparison(*map(self.value, (node.left, *node.comparators)))
        test = ir.OneOf(self.value(_without_normalizers(node.left)), choices, line)
        return test if isinstance(node.ops[0], ast.In | ast.Eq) else ir.Not(test)

    def _validation(self, node: ast.Call) -> ir.Node | None:
        """If it is a call that is true only of harmless values."""
        match node.func, node.args:
            case ast.Attribute(subject, name), [] if name in _HARMLESS_CHECKS:
                return ir.harmless_test(self.value(subject), self.line(node))
            case ast.Name("isinstance"), [subject, ast.Name("int" | "float")]:
                return ir.harmless_test(self.value(subject), self.line(node))
            case ast.Attribute(subject, "startswith"), [ast.Constant(str() as prefix)] if ir.fixes_host(
                prefix
            ):
                return ir.prefix_test(self.value(subject), prefix, self.line(node))
            case ast.Attribute(owner, "match" | "fullmatch" as name), [*before, subject] if not node.keywords:
                if ir.matches_only_words(self._pattern(owner, before), is_anchored=name == "fullmatch"):
                    return ir.harmless_test(self.value(subject), self.line(node))
        return None

    def _pattern(self, owner: ast.expr, arguments: Sequence[ast.expr]) -> str:
        """That of `re.match(pattern, ...)`, or of `compiled.match(...)`. Empty if it is not known."""
        if not arguments and isinstance(owner, ast.Name):
            arguments = getattr(self._code.assigned_value(owner), "args", [])[:1]
        return (string_in(arguments[0]) or "") if arguments else ""

    # Functions and classes

    def _definition(self, node: Function) -> ir.Node:
        return ir.Assignment(self.bound(node, node.name), self.decorated(node), self.line(node))

    def decorated(self, node: Function) -> ir.Node:
        """A library's decorator is taken to leave the function as it is."""
        own = [
            (self.value(decorator), self.line(decorator))
            for decorator in reversed(node.decorator_list)
            if self._is_own_decorator(decorator.func if isinstance(decorator, ast.Call) else decorator)
        ]
        return ir.Decorated(self.function(node), own) if own else self.function(node)

    def _is_own_decorator(self, called: ast.expr) -> bool:
        return isinstance(called, ast.Name) and not self._meanings(called)

    def _lambda(self, node: ast.Lambda) -> ir.Node:
        parameters = list(self._parameters(node.args))
        return ir.Function(
            node, parameters, ir.Jump("return", self.value(node.body), self.line(node)), self.line(node)
        )

    def function(self, node: Function) -> ir.Function:
        if node not in self._functions:
            self._functions[node] = self._function(node)
        return self._functions[node]

    def _function(self, node: Function) -> ir.Function:
        parameters = list(self._parameters(node.args))
        function = ir.Function(node, parameters, self.block(node.body), self.line(node), name=node.name)
        function.is_mentioned = bool(self._code.uses(node.name) or self._code.attributes(node.name))
        decorators = _last_names(node.decorator_list)
        is_method = isinstance(self._code.scope(node), ast.ClassDef) and "staticmethod" not in decorators
        # A class may only gather tools, which then have no `self`.
        filled_in = self._offered[node].arguments if node in self._offered else ()
        if (
            is_method
            and parameters
            and parameters[0].kind == "positional"
            and parameters[0].name not in filled_in
        ):
            function.receiver = parameters[0].variable
            function.parameters = parameters[1:]
            if "classmethod" not in decorators:
                function.role = "property" if decorators & {"property", "cached_property"} else "method"
        if node in self._offered:
            function.model_arguments = self.model_arguments(self._offered[node])
        return function

    def model_arguments(self, offered: Offered) -> list[tuple[str, ir.Node]]:
        """The keywords of the framework's call. The model may also leave a parameter at its default."""
        parameters = parameters_of(offered.function)
        keywords: list[tuple[str, ir.Node]] = []
        for keyword, (name, shapes) in offered.arguments.items():
            default = parameters[keyword].default if keyword in parameters else None
            keywords.append(
                (keyword, ir.Either([ir.ModelArguments(name, shapes=shapes), self.value(default)]))
            )
        return keywords

    def _parameters(self, signature: ast.arguments) -> Iterator[ir.Parameter]:
        positional = [*signature.posonlyargs, *signature.args]
        required = len(positional) - len(signature.defaults)
        for arg in positional[:required]:
            yield self._parameter(arg, None, "positional")
        for arg, value in zip(positional[required:], signature.defaults, strict=True):
            yield self._parameter(arg, value, "positional")
        if signature.vararg:
            yield self._parameter(signature.vararg, None, "*args")
        for arg, default in zip(signature.kwonlyargs, signature.kw_defaults, strict=True):
            yield self._parameter(arg, default, "keyword-only")
        if signature.kwarg:
            yield self._parameter(signature.kwarg, None, "**kwargs")

    def _parameter(self, arg: ast.arg, default: ast.expr | None, kind: ir.ParameterKind) -> ir.Parameter:
        return ir.Parameter(arg.arg, self.bound(arg, arg.arg), self.value(default) if default else None, kind)

    def _class(self, node: ast.ClassDef) -> ir.Node:
        variable = self.bound(node, node.name)
        steps: list[ir.Node] = []
        members: list[tuple[str, ir.Node]] = []
        for statement, lowered in zip(node.body, self.block(node.body).parts, strict=True):
            steps.append(lowered)
            # Each definition is taken as it is made, since a property's setter has the name of its getter.
            for name in _names_bound_by(statement):
                member = ir.Variable(("member", statement, name), variable.owner)
                steps.append(ir.Assignment(member, self.variable(node, name), self.line(statement)))
                members.append((name, member))
        cls = ir.Class(
            [self.value(base) for base in node.bases], members, self.line(node), _fields_of(node), node
        )
        return ir.Block([*steps, ir.Assignment(variable, cls, self.line(node))])

    # Variables

    def bound(self, binding: ast.AST, name: str) -> ir.Variable:
        """The variable that `binding` sets."""
        return self.variable(self._code.home(binding, name), name)

    def _temporary(self, node: ast.AST) -> ir.Variable:
        return ir.Variable(node, self.variable(self._code.evaluated_in(node), "").owner)

    def variable(self, scope: ast.AST, name: str) -> ir.Variable:
        """The variables of a class or a comprehension live with those of the function around it."""
        owner = scope
        while isinstance(owner, ast.ClassDef | Comprehension):
            owner = self._code.evaluated_in(owner)
        return ir.Variable((scope, name), None if owner is self._code.module else owner)


def _constant(node: ast.Constant) -> ir.Node:
    if isinstance(node.value, str):
        return ir.String(node.value)
    if isinstance(node.value, bytes):
        return ir.String(node.value.decode("latin-1"))
    return ir.Empty() if node.value is None or node.value is False else ir.Number()


def _fields_of(cls: ast.ClassDef) -> dict[str, str]:
    """As `ir.Class.fields`, by the rules of pydantic-settings."""
    prefix = _keyword_in([each for each in cls.body if isinstance(each, ast.Assign)], ("env_prefix",))
    fields = {}
    for statement in cls.body:
        if isinstance(statement, ast.AnnAssign) and isinstance(statement.target, ast.Name):
            name = statement.target.id
            fields[name] = (_keyword_in([statement], ("validation_alias", "alias")) or prefix + name).upper()
    return fields


def _keyword_in(statements: Sequence[ast.Assign | ast.AnnAssign], names: Sequence[str]) -> str:
    """The text under one of these names in the call or the dict that one of them assigns, if any."""
    given: dict[str | None, ast.expr] = {}
    for value in (each.value for each in statements):
        if isinstance(value, ast.Dict):
            given.update(zip(map(string_in, value.keys), value.values, strict=True))
        given.update((each.arg, each.value) for each in getattr(value, "keywords", ()))
    return next((string_in(given[name]) or "" for name in names if name in given), "")


def _last_names(nodes: Sequence[ast.expr]) -> set[str]:
    """Such as "cache" for `functools.cache`, or "suppress" for `suppress(OSError)`."""
    called = (each.func if isinstance(each, ast.Call) else each for each in nodes)
    return {bare_name(each) or "?" for each in called}


def _without_normalizers(node: ast.expr) -> ast.expr:
    """A test of `name.strip().lower()` is taken as one of `name`."""
    while isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        if node.func.attr not in _NORMALIZERS or node.args:
            break
        node = node.func.value
    return node


def _names_bound_by(statement: ast.stmt) -> list[str]:
    return sorted(filter(None, map(bound_name, own_nodes(statement))))
