"""Find what keeps a script from compiling as the body of an async function.

Tree-sitter's grammar is made for editors. It accepts JSX, modules and much that an engine refuses
before it runs a line, so those early errors are looked for here.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from kilnfmt.languages.javascript.nodes import ACCESSES, FUNCTIONS, Node
from kilnfmt.languages.javascript.scopes import Scopes, binding_target

LOOPS = ("for_statement", "for_in_statement", "while_statement", "do_statement")

_RESERVED = frozenset(
    {"break", "case", "catch", "class", "const", "continue", "debugger", "default", "delete", "do", "else"}
    | {"enum", "export", "extends", "finally", "for", "function", "if", "in", "instanceof", "new", "return"}
    | {"switch", "throw", "try", "typeof", "var", "void", "while", "with"}
)
_ASSIGNABLE = (*ACCESSES, "identifier", "undefined", "call_expression", "object_pattern", "array_pattern")


def first_fault(nodes: list[Node], scopes: Scopes, has_error: bool) -> tuple[Node, str] | None:
    if has_error:
        return _parse_error(nodes)
    early = ((node, message) for node in nodes if (message := _early_error(node)))
    return min([*early, *_redeclarations(scopes)], key=lambda fault: fault[0].start, default=None)


def _parse_error(nodes: list[Node]) -> tuple[Node, str]:
    errors = [node for node in nodes if node.type in ("ERROR", "MISSING")]
    if not errors:
        return nodes[0], "a `;` or a line break is missing"
    # An error that holds another has only been widened by the attempt to recover.
    node = errors[0]
    for later in errors[1:]:
        if later.end > node.end or later.start >= node.end:
            break
        node = later
    return node, _parse_error_message(node)


def _parse_error_message(node: Node) -> str:
    if node.type == "MISSING":
        return (
            "a name or a value is missing" if node.keyword == "identifier" else f"`{node.keyword}` is missing"
        )
    for opening, closing in ("()", "[]", "{}"):
        if node.tokens.get(opening, 0) > node.tokens.get(closing, 0):
            return f"a `{opening}` is never closed, or what it holds does not parse"
    if node.has('"', "'", "`"):
        return "a string is never closed"
    shown = node.text.strip().split("\n")[0]
    return f"unexpected `{shown if len(shown) <= 30 else shown[:27] + '...'}`"


def _early_error(node: Node) -> str | None:
    return _name_error(node) or _context_error(node) or _statement_error(node) or _expression_error(node)


def _name_error(node: Node) -> str | None:
    match node.type:
        case "identifier" if node.text in _RESERVED:
            return f"`{node.text}` is a reserved word, and cannot stand here"
        case "identifier" | "property_identifier" if not node.text.isascii():
            return _character_error(node.text)
        case "shorthand_property_identifier" | "shorthand_property_identifier_pattern":
            if node.text in _RESERVED or node.text in ("this", "true", "false", "null"):
                return f"`{node.text}` is a reserved word, and needs a `:` here"
    return None


def _context_error(node: Node) -> str | None:
    """What would be right in a module, or in another kind of function or statement."""
    match node.type:
        case "import_statement" | "export_statement":
            keyword = node.type.partition("_")[0]
            return f"`{keyword}` works only in a module, and this code is a function's body"
        case "meta_property" if node.has("import"):
            return "`import.meta` works only in a module"
        case "await_expression" | "for_in_statement" if node.has("await") and not _may_await(node):
            return "`await` is inside a function that is not `async`"
        case "yield_expression" if not _may_yield(node):
            return "`yield` is outside a generator"
        case "break_statement" | "continue_statement" if not _has_target(node):
            return f"`{node.keyword}` has no {'such label' if node.children else 'loop'} around it"
    return None


def _statement_error(node: Node) -> str | None:
    match node.type:
        case "function_expression" | "class" if node.parent.type == "expression_statement":
            return None if node.field("name") else "a declaration needs a name"
        case "variable_declarator" if _lacks_value(node):
            return f"`{node['name'].text}` is declared without a value"
        case "lexical_declaration" | "class_declaration" if _is_lone_body(node):
            return "a declaration needs braces around it here"
        case "try_statement" if len(node.children) == 1:
            return "`try` has neither `catch` nor `finally`"
        case "switch_body" if sum(case.type == "switch_default" for case in node.children) > 1:
            return "the `switch` has two defaults"
    return None


def _expression_error(node: Node) -> str | None:
    match node.type:
        case "object" | "object_pattern" | "arguments" if _has_stray_comma(node):
            return "there is a `,` too many"
        case "jsx_element" | "jsx_self_closing_element" | "decorator" | "hash_bang_line":
            return f"unexpected `{node.text[0]}`"
        case "assignment_expression" | "augmented_assignment_expression" | "update_expression":
            return None if _is_assignable(node.children[0].bare) else "this cannot be assigned to"
        case "binary_expression":
            return _operator_error(node)
        case "regex":
            return _regex_error(node)
        case "string" if any(part.type == "string_fragment" and "\n" in part.text for part in node.children):
            return "a string is never closed"
    return None


def _is_assignable(target: Node) -> bool:
    return target.type in _ASSIGNABLE and target.field("optional_chain") is None


def _lacks_value(declarator: Node) -> bool:
    if declarator.field("value"):
        return False
    return declarator.parent.has("const") or declarator["name"].type.endswith("_pattern")


def _may_yield(node: Node) -> bool:
    if node.function and node.function.has("*"):
        return True
    # Elsewhere `yield` is an ordinary name, so `yield` alone and `yield (x)` compile.
    return not (node.children and node.children[0].text[:1].isalnum())


def _character_error(name: str) -> str | None:
    for character in name:
        if not f"a{character}".isidentifier() and character not in "$\\{}\u200c\u200d":
            return f"unexpected `{character}`"
    return None


def _has_stray_comma(node: Node) -> bool:
    commas = node.tokens.get(",", 0)
    items = node.children
    if commas != len(items) or not items:
        return commas > len(items)
    return b"," not in node.encoded[items[-1].end - node.start :]


def _may_await(node: Node) -> bool:
    if node.function is None or node.function.has("async"):
        return True
    # Elsewhere `await` is an ordinary name, so `await (x)` compiles, as a call.
    return node.type == "await_expression" and node.children[0].text[:1] in "([`+-"


def _has_target(jump: Node) -> bool:
    for above in jump.ancestors():
        if above.type in FUNCTIONS:
            break
        if jump.children:
            if above.type == "labeled_statement" and above["label"].text == jump["label"].text:
                return True
        elif above.type in LOOPS or (above.type, jump.type) == ("switch_statement", "break_statement"):
            return True
    return False


def _is_lone_body(statement: Node) -> bool:
    holders = (*LOOPS, "if_statement", "else_clause", "labeled_statement")
    return statement.parent.type in holders and statement.role != "initializer"


def _operator_error(node: Node) -> str | None:
    if node.has("**") and node["left"].type == "unary_expression":
        return "the left side of `**` needs parentheses"
    if not node.has("??", "||", "&&"):
        return None
    clashing = ("||", "&&") if node.has("??") else ("??",)
    if any(side.type == "binary_expression" and side.has(*clashing) for side in node.children):
        return "`??` needs parentheses beside `||` or `&&`"
    return None


def _regex_error(node: Node) -> str | None:
    flags = node["flags"].text
    if len(set(flags)) < len(flags) or not set(flags) <= set("dgimsuvy"):
        return f"`{flags}` are not valid flags for a regular expression"
    outline = re.sub(r"\\.|\[(?:\\.|[^\]\\])*\]", "x", node["pattern"].text)
    depth = 0
    for bracket in re.findall(r"[()]", outline):
        depth += 1 if bracket == "(" else -1
        if depth < 0:
            break
    if depth:
        return "the parentheses of this regular expression do not match"
    if re.search(r"(?:^|\|)[*+?]|[(*+][*+]", outline):
        return "this regular expression repeats nothing"
    return None


def _redeclarations(scopes: Scopes) -> Iterator[tuple[Node, str]]:
    for (scope, name), variable in scopes.declared.items():
        declarations = variable.declarations
        if scope.role == "body" and scope.parent.type != "for_statement":
            outer = scopes.declared.get((scope.parent, name))
            parameters = outer.declarations if outer and scope.parent.type not in LOOPS else []
            declarations = [node for node in parameters if node.role != "name"] + declarations
        if len(declarations) > 1 and any(map(_is_lexical, declarations)):
            yield declarations[1], f"`{name}` is already declared"


def _is_lexical(name: Node) -> bool:
    holder = binding_target(name).parent
    if holder.type == "variable_declarator":
        return holder.parent.type == "lexical_declaration"
    return holder.type == "class_declaration"
