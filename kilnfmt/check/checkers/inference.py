"""Let mypy see what a helper with no annotation returns, which it would otherwise take for anything.

Each `return` reports its value's class to the plugin, and each call that is checked later asks for it.
"""

import ast

from kilnfmt.check.shadow import HELPERS, ShadowFile
from kilnfmt.languages.python.paths import call_of, own_function
from kilnfmt.languages.python.signatures import Function


def infer_results(shadow: ShadowFile) -> None:
    code = shadow.code
    for function in (node for node in code.module.body if isinstance(node, Function) and not node.returns):
        uses = (use for use in code.uses(function.name) if own_function(code, use) is function)
        calls = [call for use in uses if (call := call_of(code, use))]
        if not calls or code.yields(function):
            continue
        results = code.returned(function)
        for number, result in enumerate(results):
            shadow.surround(result, f"{HELPERS}.gives({function.lineno}, {number}, ", ")")
        is_async = isinstance(function, ast.AsyncFunctionDef)
        for value in (code.parent(call) if is_async else call for call in calls):
            if isinstance(value, ast.Await if is_async else ast.Call) and shadow.is_placed(value):
                shadow.surround(value, f"{HELPERS}.given({function.lineno}, {len(results)}, ", ")")
