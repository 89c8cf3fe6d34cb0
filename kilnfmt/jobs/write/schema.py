"""Bring a tool's schema and descriptions into step with its code."""

from typing import Any

from kilnfmt.core.model import Artifact
from kilnfmt.core.schema import schema_fault
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.discovery import Where
from kilnfmt.formats.kiln.check.entry_point import EntryPoint, find_entry_point
from kilnfmt.formats.kiln.model.documents import revised
from kilnfmt.formats.kiln.providers.rewriting import for_all_providers
from kilnfmt.jobs.stubs import keep_stubs_current
from kilnfmt.jobs.write.outcome import Outcome, find_tool, outcome_of, require_metadata, rewrite
from kilnfmt.jobs.write.schema_merging import merged_schema
from kilnfmt.jobs.write.signature import Signature, signature_of
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.fields import field_call
from kilnfmt.languages.python.signatures import converted_parameters
from kilnfmt.run.support import require_readable
from kilnfmt.trust.diff import diff_versions
from kilnfmt.trust.digest import Version


def sync_schema(project: Where, tool: str, *, check: bool = False) -> Outcome:
    """Rewrite the schema and the description from `run`, or with `check` only give the `diff`."""
    found, artifact = find_tool(project, tool, ("code_tool",))
    require_metadata(artifact)
    require_readable(artifact)
    changes, notes = _changes_from_code(artifact)
    diff = diff_versions(Version("", artifact.fields, {}), Version("", artifact.fields | changes, {}))
    outcome = outcome_of(found, artifact, [])
    if not check:
        if changes:
            content = revised(artifact.kind, artifact.fields, changes, like=artifact.files[artifact.path])
            outcome = rewrite(found, [(artifact, {artifact.path: content})])
        keep_stubs_current(project, found.location)
    return outcome._replace(notes=notes, diff=diff)


def _changes_from_code(tool: Artifact) -> tuple[dict[str, Any], list[str]]:
    """The fields of its metadata that `run` says otherwise, and notes."""
    old = tool.schema
    # A schema that Kiln would refuse has nothing to keep that can be relied on.
    is_sound = isinstance(old, dict) and isinstance(old.get("properties"), dict) and not schema_fault(old)
    signature, entry = _signature(tool, old["properties"] if is_sound else {})
    schema = signature.schema
    notes = signature.notes
    if not entry.gets_arguments:
        notes.append("run() has a decorator, which is taken to pass the arguments on as they are")
    if is_sound:
        schema = merged_schema(old, schema, takes_others=entry.function.args.kwarg is not None)
    if schema != old:
        schema, narrowed = for_all_providers(schema)
        notes += narrowed
    changes: dict[str, Any] = {}
    if schema != old:
        changes["parameters_schema"] = schema
    if signature.description.split() not in ([], tool.description.split()):
        changes["tool_description"] = signature.description
    return changes, notes


def _signature(tool: Artifact, known: dict[str, Any]) -> tuple[Signature, EntryPoint]:
    code = PythonCode(tool.sources[0])
    path = code.source.path
    if code.fault:
        raise KilnfmtError(
            f"{path}:{code.fault.line}: {code.fault.message}", code.fault.hint or "mend that first"
        )
    if (entry := find_entry_point(code, "run")) is None:
        raise KilnfmtError(
            f"{path} does not define `run` at its top level", "Kiln calls that function: add it"
        )
    place = f"{path}:{entry.function.lineno}"
    if entry.rebindings:
        message = f"{place}: `run` is bound again, so its signature may not be what Kiln calls"
        raise KilnfmtError(message, "keep one `def run`")
    for name, parameter in entry.parameters.items():
        if field_call(code, parameter.default):
            message = f"{place}: Kiln would give `{name}` its `Field` as the default value"
            raise KilnfmtError(message, f"write `{name}: Annotated[TYPE, Field(...)] = DEFAULT`")
    signature = signature_of(code, entry.function, place, known)
    for name in signature.not_plain:
        if name not in converted_parameters(entry.function):
            message = f"{place}: `{name}` arrives as plain JSON, which is not what its annotation says"
            raise KilnfmtError(
                message, f"begin run() with `{name} = TypeAdapter(TYPE).validate_python({name})`"
            )
    return signature, entry
