"""A service that applies JSON Schemas. It runs in kilnfmt's own environment."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any

from . import Ask


def main(payload: None, ask: Ask) -> str:
    from jsonschema import Draft202012Validator
    from referencing import Registry

    # With an empty registry, a remote $ref is an error instead of a download.
    validator = partial(Draft202012Validator, registry=Registry())
    while request := ask(None):
        number, text = request
        ask([number, _apply(validator, *json.loads(text))])
    return ""


def _apply(validator: Callable[[Any], Any], schema: Any, arguments: Any) -> dict[str, Any]:
    try:
        error = next(validator(schema).iter_errors(arguments), None)
    except Exception as failure:
        return {"broken": str(failure).partition("\n")[0][:300] or type(failure).__name__}
    return {"fault": error and [error.message, error.json_path.removeprefix("$").removeprefix(".")]}
