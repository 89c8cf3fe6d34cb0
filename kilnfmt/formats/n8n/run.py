"""n8n's Code Tools: JavaScript in QuickJS, and Python in the interpreter."""

from __future__ import annotations

import json
from importlib.util import find_spec
from typing import Any

from kilnfmt.core.model import Artifact
from kilnfmt.core.project import Project
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.n8n.check.needs import lacking, locale_needs
from kilnfmt.formats.n8n.check.runner_python import old_uses, phrases, proxy_uses, refused_uses
from kilnfmt.formats.n8n.inside import tool as inside_tool
from kilnfmt.formats.n8n.names import KIND, PROFILE
from kilnfmt.formats.n8n.node import CodeTool
from kilnfmt.formats.n8n.schema import as_parsed, modernised
from kilnfmt.formats.n8n.standalone import awaits, standalone
from kilnfmt.formats.n8n.validation import enforced, format_faults
from kilnfmt.languages.javascript.script import Script
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.run.inside import INSTALL_EXTRAS
from kilnfmt.run.job import CallRefused, Job, program_in
from kilnfmt.run.support import Offer, Request, RunSupport
from kilnfmt.run.validation import require_valid

SCRIPT_SECONDS = 10
"""A script that stands alone can only compute, so one that takes this long is stuck."""
PYTHON_SECONDS = 30
"""Python may also wait for the network."""
_ONE_STRING = {"properties": {"input": {"type": "string"}}, "required": ["input"]}


def _prepare(request: Request) -> Job:
    artifact = request.artifact
    program = program_in(inside_tool)
    profile = request.option(PROFILE)
    tool, code = _runnable(artifact, is_confined=profile == "sandbox")
    source = artifact.sources[0]
    label = f"Code Tool '{artifact.name}'"
    query = _query(tool, request)
    payload = {"language": source.language, "code": source.text, "query": query}
    if isinstance(code, PythonCode):
        payload |= {"awaits": awaits(code), "as_proxy": bool(proxy_uses(tool, code))}
        return Job(program, payload, label, PYTHON_SECONDS, notes=_python_notes(tool, code))
    notes = [f"{need} may give other text in n8n: QuickJS has no locale data" for need in locale_needs(code)]
    payload |= {"objects_as_json": profile == "sandbox"}
    imports = ("quickjs", "_quickjs")
    return Job(program, payload, label, SCRIPT_SECONDS, imports=imports, own_python=True, notes=notes)


def _runnable(artifact: Artifact, *, is_confined: bool = False) -> tuple[CodeTool, Script | PythonCode]:
    tool, code, fault, needs = standalone(artifact)
    if fault:
        raise CallRefused(f"n8n could not run {artifact.name}: {fault}", "`kilnfmt check` shows the place")
    if is_confined:
        _refuse_what_the_sandbox_lacks(artifact.name, code)
    if needs:
        message = f"{artifact.name} cannot run outside n8n: it needs {', '.join(needs)}"
        raise KilnfmtError(message, "run it in n8n; `check`, `trust` and `review` work on it here")
    if isinstance(code, Script) and find_spec("quickjs") is None:
        raise KilnfmtError("running JavaScript needs QuickJS", INSTALL_EXTRAS)
    return tool, code


def _offers(_: Project, artifact: Artifact) -> list[Offer]:
    if artifact.behaviour["node"]["disabled"]:
        return []
    tool = _runnable(artifact)[0]
    if not artifact.function_name:
        raise KilnfmtError(f"{artifact.name} has no name for a model to call it by")
    schema = modernised(tool.schema) if tool.has_schema else _ONE_STRING
    return [Offer(artifact.function_name, artifact.description, schema)]


def _python_notes(tool: CodeTool, code: PythonCode) -> list[str]:
    """The code is run all the same: n8n 1 would run it, or an n8n 2 that is set up to."""
    notes = []
    if gone := phrases(old_uses(tool, code)):
        notes.append(f"it would fail in n8n 2, which has no {gone}")
    if refused := phrases(refused_uses(code)):
        notes.append(f"by default n8n 2 does not allow {refused}")
    return notes


def _refuse_what_the_sandbox_lacks(name: str, code: Script | PythonCode) -> None:
    found = [what for _, what in lacking(code)] if isinstance(code, Script) else ["Python"]
    if found:
        listed = "; no ".join(dict.fromkeys(found))
        message = f"{name} cannot run under the sandbox profile, which has no {listed}"
        raise CallRefused(message, "`kilnfmt check --n8n-profile sandbox` shows the places")


def _query(tool: CodeTool, request: Request) -> Any:
    """The input as the code gets it."""
    arguments = request.arguments
    name = request.artifact.function_name or request.artifact.name
    if tool.has_schema:
        schema = modernised(tool.schema)
        demanded = enforced(schema)
        require_valid(demanded, arguments, name, request.validator)
        if fault := next(format_faults(demanded, arguments), None):
            message = f"the arguments do not fit the schema of {name}: {fault}"
            raise CallRefused(message, "n8n enforces `format`; give --args that fit it")
        return as_parsed(schema, arguments)
    # A model sends the text as `input`, and the code knows it as `query`.
    match arguments:
        case str(text) | {"input": str(text)} | {"query": str(text)}:
            return text
        case int() | float():
            return json.dumps(arguments)
        case dict() if not arguments:
            return ""
    hint = """give --args a JSON string, such as '"some text"', or '{"query": "some text"}'"""
    raise CallRefused(f"{name} has no input schema, so it takes one string", hint)


RUN = RunSupport(frozenset({KIND}), _prepare, takes_text=True, offers=_offers)
