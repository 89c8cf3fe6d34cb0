"""Take a code tool out of its Kiln project."""

from kilnfmt.convert.tool import CannotKeep, Converter, PortableTool
from kilnfmt.core.model import Artifact
from kilnfmt.core.project import Choose, Project
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.kiln.model.documents import canonical, refusals
from kilnfmt.formats.kiln.model.loadable import code_fault
from kilnfmt.languages.python.code import PythonCode, imported_modules


def to_portable(
    project: Project, artifact: Artifact, _name: str | None, _option: Choose
) -> list[PortableTool]:
    source = artifact.sources[0]
    hint = "mend it first; `kilnfmt check` shows the place"
    if refused := list(refusals("code_tool", artifact.fields)):
        raise KilnfmtError(f"{artifact.path}: {refused[0].message}", hint)
    if fault := code_fault(source.text, "run"):
        raise KilnfmtError(f"{source.path} {fault}", hint)
    losses = [
        f"its nested call to `{callee.name or callee.entry}`" for callee in project.allowed_calls(artifact)
    ]
    if not losses and "kiln" in imported_modules(PythonCode(source)):
        losses = ["its import of `kiln`, which makes nested calls"]
    if losses:
        hint = (
            "only Kiln lets a tool call other tools; copy their code into this one, or use `kilnfmt migrate`"
        )
        raise CannotKeep(artifact.name, losses, hint)
    fields = canonical("code_tool", artifact.fields)
    has_tests = any(other.part_of == artifact.key for other in project.artifacts)
    return [
        PortableTool(
            function_name=fields["tool_function_name"],
            description=fields["tool_description"],
            schema=fields["parameters_schema"],
            code=source.text.replace("\r\n", "\n"),
            name=fields["name"],
            timeout_seconds=fields["timeout_seconds"],
            archived=fields["is_archived"],
            team_notes=fields["description"],
            notes=("Its tests stay where they are: only Kiln can run them.",) if has_tests else (),
        )
    ]


CONVERTER = Converter(kinds=("code_tool",), to_portable=to_portable)
