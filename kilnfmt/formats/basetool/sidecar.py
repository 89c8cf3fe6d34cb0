"""The settings that the host keeps outside a tool's code. Here they are in `<file stem>.toml`."""

import json
import re
from collections.abc import Mapping
from typing import Any

from kilnfmt.core.decoding import Reading, Refused, conflict_in, decode_leniently, parse_object
from kilnfmt.core.model import Problem
from kilnfmt.trees.base import basename

DEFAULTS: dict[str, Any] = {"network": False, "timeout": 30, "active": True}
TIMEOUTS = range(1, 121)


def sidecar_path(code_path: str) -> str:
    return f"{code_path[:-3] if code_path.lower().endswith('.py') else code_path}.toml"


def read_sidecar(reading: Reading, path: str) -> dict[str, Any]:
    """What the file says, as JSON values and not yet validated."""
    import tomllib

    data = reading.raw(path)
    if data is None:
        return {}
    text = ""
    try:
        text = decode_leniently(path, data)
        return parse_object(path, json.dumps(tomllib.loads(text), default=repr))
    except Refused as refusal:
        reading.problems.append(refusal.problem)
    except (ValueError, RecursionError) as error:
        cause, _, where = str(error).partition(" (at ")
        place = [int(number) for number in re.findall(r"\d+", where)[:2]]
        message, hint = f"{basename(path)} is not valid TOML: {cause}", "correct the TOML at this place"
        problem = Problem("basetool-invalid-settings", path, message, hint, *place)
        reading.problems.append(conflict_in(path, text) or problem)
    return {}


def setting_faults(settings: Mapping[str, Any]) -> dict[str, str]:
    """For each setting that the host has no such value for, a sentence that says so."""
    faults = {
        key: f"`{key}` must be true or false, not {json.dumps(settings[key]):.40}"
        for key in ("network", "active")
        if not isinstance(settings[key], bool)
    }
    if type(settings["timeout"]) is not int or settings["timeout"] not in TIMEOUTS:
        given = json.dumps(settings["timeout"])
        faults["timeout"] = (
            f"`timeout` must be {TIMEOUTS[0]} to {TIMEOUTS[-1]} whole seconds, not {given:.40}"
        )
    return faults
