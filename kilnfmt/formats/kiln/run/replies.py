"""The answers to a nested call, as the child receives them and as a snapshot keeps them."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from kilnfmt.formats.kiln.model.names import RESERVED_PARAMETERS

Reply = dict[str, Any]


class Operation(NamedTuple):
    apply: Callable[[Any, Any], Any]
    description: str
    a: str
    b: str


ARITHMETIC = {
    "add": Operation(
        operator.add,
        "Add two numbers together and return the result",
        "The first number to add",
        "The second number to add",
    ),
    "subtract": Operation(
        operator.sub,
        "Subtract the second number from the first number and return the result",
        "The first number (minuend)",
        "The second number to subtract (subtrahend)",
    ),
    "multiply": Operation(
        operator.mul,
        "Multiply two numbers together and return the result",
        "The first number to multiply",
        "The second number to multiply",
    ),
    "divide": Operation(
        operator.truediv,
        "Divide the first number by the second number and return the result",
        "The dividend (number to be divided)",
        "The divisor (number to divide by)",
    ),
}
"""Kiln's built-ins that need no Kiln, with what `list_tools` says of them."""


def error(message: str, kind: str = "ToolCallError", raw: str | None = None) -> Reply:
    return {"error": kind, "message": message} | ({} if raw is None else {"raw": raw})


def calculate(name: str, arguments: Mapping[str, Any]) -> Reply:
    try:
        return {"result": str(ARITHMETIC[name].apply(arguments["a"], arguments["b"]))}
    except ZeroDivisionError:
        return error("Cannot divide by zero")
    except (OverflowError, ValueError) as failure:
        return error(str(failure))


def collision(arguments: Mapping[str, Any]) -> str | None:
    taken = [name for name in RESERVED_PARAMETERS if name in arguments]
    return f"PythonCodeTool.run() got multiple values for argument '{taken[0]}'" if taken else None
