"""Lower JavaScript to the IR."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence

from kilnfmt.languages.javascript.nodes import ACCESSES, FUNCTIONS, Node, unescaped
from kilnfmt.languages.javascript.scopes import NAME_NODES
from kilnfmt.languages.javascript.script import Script
from kilnfmt.review.flows import ir
from kilnfmt.review.support import Entry

_NORMALIZERS = ("toLowerCase", "toUpperCase", "trim")
_EQUALITIES = ("==", "===", "!=", "!==")
_COMPARISONS = (*_EQUALITIES, "<", "<=", ">", ">=", "instanceof", "typeof", "void", "delete")
"""With the other operators whose result keeps nothing of their operands."""
_TRAILING_SLASH_REMOVAL = re.compile(r"""\(/\\/[+*]?\$/g?, *(?:''|"")\)""")
r"""The arguments in `url.replace(/\/$/, "")`."""


def lower(script: Script, entry: Entry) -> ir.Node:
    inputs = []
    for name in (*entry.names, *entry.unchecked):
        if variable := script.scopes.globals.get(name):
            arguments = ir.ModelArguments(name, has_schema=name in entry.names)
            inputs.append(ir.Assignment(ir.Variable(variable, None), arguments, 0))
    return ir.Block([*inputs, _Lowering(script, entry).value(script.root)])


class _Lowering:
    def __init__(self, script: Script, entry: Entry) -> None:
        self._script = script
        self._inputs = (*entry.names, *entry.unchecked)
        self._accessed_properties = {
            node.text for node in script.nodes("property_identifier") if node.role == "property"
        }
        self._methods: dict[str, Callable[[Node, int], ir.Node]] = {
            "expression_statement": self._expression_statement,
            "switch_statement": self._switch,
            "for_in_statement": self._for_in,
            "labeled_statement": self._labeled,
            "try_statement": self._try,
            "catch_clause": self._catch,
            "variable_declarator": self._declarator,
            "yield_expression": self._yield,
            "regex": self._regex,
            "this": self._this,
            "super": self._super,
            "array": self._array,
            "object": self._object,
            "spread_element": self._spread,
            **dict.fromkeys(("program", "statement_block"), self._statement_block),
            **dict.fromkeys(("if_statement", "ternary_expression"), self._if),
            **dict.fromkeys(("for_statement", "while_statement", "do_statement"), self._loop),
            **dict.fromkeys(("return_statement", "throw_statement"), self._return),
            **dict.fromkeys(("break_statement", "continue_statement"), self._break),
            **dict.fromkeys(("assignment_expression", "augmented_assignment_expression"), self._assign),
            **dict.fromkeys(("string", "template_string"), self._string),
            **dict.fromkeys(("number", "true", "update_expression"), self._number),
            **dict.fromkeys(("binary_expression", "unary_expression"), self._operator),
            **dict.fromkeys(("call_expression", "new_expression"), self._call),
            **dict.fromkeys(("class", "class_declaration", *FUNCTIONS), self._definition),
            **dict.fromkeys(NAME_NODES, self._name),
            **dict.fromkeys(ACCESSES, self._access),
        }

    def value(self, node: Node | None) -> ir.Node:
        if node is None:
            return ir.Empty()
        return self._methods.get(node.type, self._children)(node, self._script.line(node))

    def _children(self, node: Node, line: int) -> ir.Node:
        """For a node that does nothing of its own, such as parentheses or `await`."""
        if len(node.children) == 1:
            return self.value(node.children[0])
        return ir.Block([self.value(child) for child in node.children])

    def _first_child(self, node: Node) -> ir.Node:
        return self.value(node.children[0]) if node.children else ir.Empty()

    # Statements

    def _statement_block(self, node: Node, line: int) -> ir.Node:
        return ir.Block([self.value(statement) for statement in _hoisted(node.children)])

    def _expression_statement(self, node: Node, line: int) -> ir.Node:
        result = self._first_child(node)
        if isinstance(result, ir.Call):
            result.is_statement = True
        return result

    def _if(self, node: Node, line: int) -> ir.Node:
        # A chain of `else if` is made flat, since it may be longer than the stack is deep.
        cases = []
        rest = node
        while rest.type == node.type:
            cases.append((self._test(rest["condition"]), self.value(rest["consequence"])))
            rest = rest["alternative"]
            if rest.type == "else_clause" and rest.children:
                rest = rest.children[0]
        return ir.If(cases, self.value(rest))

    def _switch(self, node: Node, line: int) -> ir.Node:
        """A loop of the cases, since each may fall through to the next."""
        cases = []
        for case in node["body"].children:
            statements = _hoisted([child for child in case.children if child.role != "value"])
            body = ir.Block([self.value(statement) for statement in statements])
            cases.append((self.value(case.field("value")), body))
        return ir.Block([self.value(node["value"]), ir.Loop(ir.If(cases))])

    def _for_in(self, node: Node, line: int) -> ir.Node:
        """Both `for (key in object)` and `for (item of items)`."""
        held = self._temporary(node)
        items = ir.Call(ir.LibraryName("Object.keys", line), [held], line) if node.has("in") else held
        step = self._assignment(node["left"], ir.AnyItem(items, line), line)
        loop = ir.Loop(ir.Block([step, self.value(node["body"])]))
        return ir.Block([ir.Assignment(held, self.value(node["right"]), line), loop])

    def _loop(self, node: Node, line: int) -> ir.Node:
        repeated = [self.value(child) for child in node.children if child.role != "initializer"]
        return ir.Block([self.value(node.field("initializer")), ir.Loop(ir.Block(repeated))])

    def _labeled(self, node: Node, line: int) -> ir.Node:
        """As a loop, since a `break` may leave it at any point."""
        return ir.Loop(self.value(node["body"]))

    def _try(self, node: Node, line: int) -> ir.Node:
        handlers = [self.value(node["handler"])] if node.field("handler") else []
        cleanup = self.value(node["finalizer"]) if node.field("finalizer") else None
        return ir.Try(self.value(node["body"]), handlers, cleanup)

    def _catch(self, node: Node, line: int) -> ir.Node:
        catch = self._assignment(node["parameter"], ir.CaughtException(), line)
        return ir.Block([catch, self.value(node["body"])])

    def _return(self, node: Node, line: int) -> ir.Node:
        return ir.Jump(
            "return" if node.type == "return_statement" else "raise", self._first_child(node), line
        )

    def _break(self, node: Node, line: int) -> ir.Node:
        return ir.Jump("break", ir.Empty(), line)

    def _yield(self, node: Node, line: int) -> ir.Node:
        """A generator gives a list of what it yields."""
        value = self._first_child(node)
        return ir.Jump("yield", value if node.has("*") else ir.unordered_list(value, line), line)

    # Assignments

    def _declarator(self, node: Node, line: int) -> ir.Node:
        return self._assignment(node["name"], self.value(node.field("value")), line)

    def _assign(self, node: Node, line: int) -> ir.Node:
        target = node["left"]
        value = (
            self.value(node["right"]) if node.type == "assignment_expression" else self._binary(node, line)
        )
        if node.wrapped.parent.type != "expression_statement" and target.type in NAME_NODES:
            # It may stand where it is skipped, so it adds to what the variable held.
            value = ir.Either([value, self._variable(target)])
        return self._assignment(target, value, line)

    def _assignment(self, target: Node, value: ir.Node, line: int) -> ir.Node:
        target = target.bare
        if target.type in NAME_NODES:
            return ir.Assignment(self._variable(target), value, line)
        if target.type in ACCESSES:
            return ir.Assignment(self._access(target, line), value, line)
        held = self._temporary(target)
        return ir.Block([ir.Assignment(held, value, line), *self._destructure(target, held, line), held])

    def _destructure(self, pattern: Node, value: ir.Node, line: int) -> Iterator[ir.Node]:
        if pattern.type.endswith("assignment_pattern"):
            yield self._assignment(pattern["left"], ir.Either([value, self.value(pattern["right"])]), line)
            return
        # A list with gaps has more commas than its names need, and then no name's position is known.
        has_gaps = pattern.tokens.get(",", 0) >= len(pattern.children)
        for index, entry in enumerate(pattern.children):
            if entry.type == "rest_pattern":
                yield self._assignment(entry.children[0], value, line) if entry.children else ir.Empty()
            elif pattern.type == "object_pattern":
                part = ir.Member(value, self._key(entry), line)
                yield self._assignment(entry.field("value") or entry, part, line)
            else:
                position = ir.Number() if has_gaps else ir.String(str(index))
                yield self._assignment(entry, ir.Member(value, position, line), line)

    # Expressions

    def _string(self, node: Node, line: int) -> ir.Node:
        parts: list[ir.Node] = []
        for child in node.children:
            part = self.value(child.children[0]) if child.children else ir.String(unescaped(child.text))
            # An escape splits a literal, which must stay whole to be read as a URL or a command.
            if parts and isinstance(part, ir.String) and isinstance(parts[-1], ir.String):
                parts[-1] = ir.String(parts[-1].text + part.text)
            else:
                parts.append(part)
        if not parts:
            return ir.String("")
        if len(parts) == 1 and isinstance(parts[0], ir.String):
            return parts[0]
        # The empty start makes it a text even if its first value is a list.
        return ir.Concatenation([ir.String(""), *parts], line)

    def _regex(self, node: Node, line: int) -> ir.Node:
        """One that matches a single string stands for that string, for the sake of `replace` and `split`."""
        pattern = node["pattern"].text
        if re.fullmatch(r"(?:[\w :-]|\\[^\w])+", pattern):
            return ir.String(re.sub(r"\\(.)", r"\1", pattern))
        return ir.Number()

    def _number(self, node: Node, line: int) -> ir.Node:
        return ir.Number()

    def _name(self, node: Node, line: int) -> ir.Node:
        variable = self._script.scopes.variable(node)
        if variable.declarations or variable.name in self._inputs:
            return self._variable(node)
        if variable.name == "__dirname":
            return ir.String(".")
        name = "" if variable.name in ("globalThis", "global") else variable.name
        return ir.Either([self._variable(node), ir.LibraryName(name, line)])

    def _this(self, node: Node, line: int) -> ir.Node:
        return _this_of(node.this_owner) if node.this_owner else ir.LibraryName("", line)

    def _super(self, node: Node, line: int) -> ir.Node:
        for above in node.ancestors():
            if above.type == "class_body":
                return ir.Either(self._bases(above.parent))
        return ir.Either([])

    def _access(self, node: Node, line: int) -> ir.Member:
        return ir.Member(self.value(node["object"]), self._key(node), self._script.line(node.children[-1]))

    def _key(self, node: Node) -> ir.Node:
        """That of an access, or of an entry of an object or a pattern."""
        key = node.field("index") or node.field("property") or node.field("key") or node.field("left") or node
        is_name = key.role != "index" and key.type.endswith(("identifier", "identifier_pattern"))
        if is_name or key.type == "number":
            return ir.String(unescaped(key.text))
        return self.value(key)

    def _array(self, node: Node, line: int) -> ir.Node:
        return ir.list_of([self.value(child) for child in node.children], line)

    def _object(self, node: Node, line: int) -> ir.Node:
        entries: list[tuple[ir.Node | None, ir.Node]] = []
        for entry in node.children:
            if entry.type == "spread_element":
                entries.append((None, self.value(entry)))
            elif entry.type == "method_definition":
                entries.append((self._key(entry["name"]), self._function(entry)))
            else:
                entries.append((self._key(entry), self.value(entry.field("value") or entry)))
        return ir.Collection(entries, False, line)

    def _spread(self, node: Node, line: int) -> ir.Node:
        return ir.Spread(self.value(node.children[0])) if node.children else ir.Empty()

    def _operator(self, node: Node, line: int) -> ir.Node:
        if node.has("!", "&&", "in", *_COMPARISONS):
            return self._test(node)
        if node.type == "binary_expression":
            return self._binary(node, line)
        return ir.Number([self.value(node["argument"])])

    def _binary(self, node: Node, line: int) -> ir.Node:
        left = node["left"]
        operands = [node["right"]]
        while node.has("+") and left.type == "binary_expression" and left.has("+"):
            operands.append(left["right"])
            left = left["left"]
        parts = [self.value(operand) for operand in (left, *reversed(operands))]
        if node.has("+", "+="):
            return ir.Concatenation(parts, line)
        if node.has("||", "??", "||=", "??=", "&&="):
            return ir.Either(parts, skips_empty=node.has("||"))
        return ir.Number(parts)

    def _call(self, node: Node, line: int) -> ir.Node:
        callee = (node.field("function") or node["constructor"]).bare
        if callee.type in ACCESSES:  # In a chain of methods, each has a line of its own.
            line = self._script.line(callee.children[-1])
        if node.type == "call_expression" and (module := self._script.loaded_module(node)):
            name = f"node:{module.removeprefix('node:')}"
            return ir.LibraryName(name.replace("node:process", "process"), line)
        if node["arguments"].type == "template_string":
            return self._tagged_template(callee, node["arguments"], line)
        if callee.type in ACCESSES and _TRAILING_SLASH_REMOVAL.fullmatch(node["arguments"].text[:30]):
            return ir.method_call(self.value(callee["object"]), "rstrip", [ir.String("/")], line)
        call = ir.Call(self.value(callee), [self.value(child) for child in node["arguments"].children], line)
        _bind_super(call, callee)
        return call

    def _tagged_template(self, tag: Node, template: Node, line: int) -> ir.Node:
        """A tag gets the values apart from the text, unless it is the one that only joins them."""
        if self._script.dotted(tag) == "String.raw":
            return self.value(template)
        values = [self.value(part.children[0]) for part in template.children if part.children]
        return ir.Call(self.value(tag), [ir.Number(), *values], line)

    # Tests

    def _test(self, node: Node) -> ir.Node:
        """An expression whose truth matters, so that it may narrow what it tests."""
        node = node.bare
        if node.type not in ("unary_expression", "binary_expression"):
            return self._validation(node) or self.value(node)
        if node.has("!"):
            return ir.Not(self._test(node["argument"]))
        if node.has("&&"):
            return ir.And([self._test(node["left"]), self._test(node["right"])])
        if node.has("||"):
            return ir.any_holds([self._test(node["left"]), self._test(node["right"])])
        if node.has("in", *_COMPARISONS):
            return self._comparison(node, self._script.line(node))
        return self.value(node)

    def _comparison(self, node: Node, line: int) -> ir.Node:
        left, right = node["left"], node["right"]
        if node.has("in"):
            return ir.OneOf(self._subject(left), self.value(right), line)
        if node.has(*_EQUALITIES) and right.type == "string":
            test = ir.OneOf(self._subject(left), ir.list_of([self.value(right)], line), line)
            return test if node.has("==", "===") else ir.Not(test)
        return ir.comparison(*map(self.value, node.children))

    def _validation(self, node: Node) -> ir.Node | None:
        """If it is a call of a method that is true only of certain values."""
        callee = node["function"]
        if callee.type != "member_expression" or len(node["arguments"].children) != 1:
            return None
        [argument] = node["arguments"].children
        line = self._script.line(node)
        owner = self._script.scopes.followed(callee["object"])
        match self._script.key(callee):
            case "test" if ir.matches_only_words(owner["pattern"].text) and "m" not in owner["flags"].text:
                return ir.harmless_test(self._subject(argument), line)
            case "startsWith" if ir.fixes_host(prefix := self._script.string(argument) or ""):
                return ir.prefix_test(self.value(callee["object"]), prefix, line)
            case "includes" | "has":
                # As a test its value does not matter, and a text's own `includes` narrows nothing.
                return ir.OneOf(self._subject(argument), self.value(callee["object"]), line)
        return None

    def _subject(self, node: Node) -> ir.Node:
        """A test of `name.trim().toLowerCase()` is taken as one of `name`."""
        while node.type == "call_expression" and self._script.key(node["function"]) in _NORMALIZERS:
            node = node["function"]["object"]
        return self.value(node)

    # Functions and classes

    def _definition(self, node: Node, line: int) -> ir.Node:
        value = self._function(node) if node.type in FUNCTIONS else self._class(node, line)
        name = node.field("name")
        if name is None or not self._script.scopes.is_name(name):
            return value
        return ir.Assignment(self._variable(name), value, line)

    def _function(self, node: Node) -> ir.Function:
        line = self._script.line(node)
        parameters, steps = self._parameters(node, line)
        source = node.field("body") or node["value"]
        body = self.value(source)
        if source.type != "statement_block":
            body = ir.Jump("return", body, line)
        function = ir.Function(node, parameters, ir.Block([*steps, body]), line)
        if node.type != "arrow_function":
            function.receiver = _this_of(node)
            # A field is taken as a property, so that it is worked out with the object as `this`.
            if node.has("get") or node.type == "field_definition":
                function.role = "property"
        name = node.field("name") or node.parent.field("name")
        function.name = (name or node.parent["key"]).text[:20]
        if name:
            function.is_mentioned = self._is_mentioned(name)
        return function

    def _parameters(self, function: Node, line: int) -> tuple[list[ir.Parameter], list[ir.Node]]:
        """Each may be a pattern. So they have no names, and these steps set the variables from them."""
        patterns = [function["parameter"]] if function.field("parameter") else function["parameters"].children
        parameters = []
        steps = []
        for pattern in patterns:
            passed = ir.Variable(pattern, function)
            is_rest = pattern.type == "rest_pattern" and bool(pattern.children)
            parameters.append(ir.Parameter("", passed, None, "*args" if is_rest else "positional"))
            target = pattern.children[0] if is_rest else pattern
            if target.type in NAME_NODES:
                steps.append(self._assignment(target, passed, line))
            else:
                held = ir.Variable((pattern,), function)
                steps += [ir.Assignment(held, passed, line), *self._destructure(target, held, line)]
        return parameters, steps

    def _is_mentioned(self, name: Node) -> bool:
        if self._script.scopes.is_name(name):
            return bool(self._script.scopes.variable(name).reads)
        return name.text in self._accessed_properties

    def _class(self, node: Node, line: int) -> ir.Node:
        members: list[tuple[str, ir.Node]] = []
        for member in node["body"].children:
            if member.type not in FUNCTIONS:
                continue
            name = (member.field("name") or member["property"]).text
            function = self._function(member)
            if function.role == "property" and member.has("static"):  # It needs no instance.
                members.append((name, ir.Call(function, [], function.line)))
            else:
                members.append((name, function))
        return ir.Class(self._bases(node), members, line)

    def _bases(self, cls: Node) -> list[ir.Node]:
        return [self.value(child) for child in cls.children if child.type == "class_heritage"]

    # Variables

    def _temporary(self, node: Node) -> ir.Variable:
        return ir.Variable(node, node.function)

    def _variable(self, name: Node) -> ir.Variable:
        variable = self._script.scopes.variable(name)
        if not variable.declarations:
            return ir.Variable(variable, None)
        declaration = variable.declarations[0]
        if declaration.role == "name" and declaration.parent.type in FUNCTIONS:
            declaration = declaration.parent  # A function's name belongs to the function around it.
        return ir.Variable(variable, declaration.function)


def _hoisted(statements: Sequence[Node]) -> list[Node]:
    return sorted(statements, key=lambda statement: not statement.type.endswith("function_declaration"))


def _this_of(function: Node | None) -> ir.Variable:
    return ir.Variable(("this", function), function)


def _bind_super(call: ir.Call, callee: Node) -> None:
    """`super(...)` and `super.method(...)` are made on `this`."""
    if callee.type == "super":
        call.callee = ir.Member(call.callee, ir.String("constructor"), call.line)
    if callee.type == "super" or (callee.type in ACCESSES and callee["object"].type == "super"):
        call.receiver = _this_of(callee.this_owner)
