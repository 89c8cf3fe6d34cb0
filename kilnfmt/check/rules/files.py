"""Files that cannot be read, parsed or checked."""

from collections.abc import Iterator

from kilnfmt.check.checkers.ruff import too_new_for_host
from kilnfmt.check.context import RuleContext
from kilnfmt.check.rule import project_rule, reader_rule, rule
from kilnfmt.check.settings import OVER_LIMIT, Settings
from kilnfmt.check.suppressions import suppressions
from kilnfmt.core.decoding import conflict_in
from kilnfmt.core.finding import Finding
from kilnfmt.core.model import Artifact
from kilnfmt.core.places import at_code, at_file
from kilnfmt.core.project import Project
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.parsing import UNCHECKED, SyntaxFault, too_much_code


def _unreported(context: RuleContext) -> list[PythonCode]:
    """Some readers have to parse the code themselves, and have then already said what is wrong with it."""
    reported = {problem.path for problem in context.artifact.problems}
    return [code for code in context.python if code.source.pointer or code.source.path not in reported]


def _at_fault(context: RuleContext, code: PythonCode, fault: SyntaxFault) -> Finding:
    _, _, message, hint, line, column = fault.problem(code.source.path)
    return at_code(context.artifact, code.source, (line, column, 1), message, hint)


@reader_rule
def missing_file() -> None:
    """A file that the host needs is not there.

    One tool that cannot be loaded can make the host's listing of all tools fail.
    """


@reader_rule
def unreadable_file() -> None:
    """Something has the name of a needed file, but cannot be read as one.

    It may be a dangling link, a folder, a pipe, a file without read permission, or a file that is too
    large. What cannot be read can be neither checked nor approved.
    """


@project_rule("error", ())
def name_case(project: Project, settings: Settings) -> Iterator[tuple[Artifact, Finding]]:
    """A file or folder is spelt in another letter case or Unicode form than its host asks for.

    The host finds it on macOS and Windows, and not on Linux. Where both spellings are present, those
    systems keep only one, so teammates run different code.
    """
    for artifact in project.artifacts:
        if artifact.misspelt:
            real, wanted = artifact.misspelt[0]
            steps = zip(real.split("/"), wanted.split("/"), strict=False)
            has, needs = next((has, needs) for has, needs in steps if has != needs)
            message = f"{project.format.title} looks for `{needs}`, and on Linux does not find `{has}`"
            yield artifact, at_file(artifact, real, None, message, f"rename it to `{needs}` with `git mv`")


@reader_rule
def bad_encoding() -> None:
    """A file is not plain UTF-8.

    Some Windows editors add a byte order mark, and PowerShell writes UTF-16. A host that reads bare UTF-8
    refuses both, and ignores a coding comment. `--fix` converts a file whose encoding is marked.
    """


@reader_rule
def invalid_json() -> None:
    """A file is not valid JSON.

    JSON allows no comments, single quotes or trailing commas. `--fix` removes trailing commas.
    """


@reader_rule
def invalid_metadata() -> None:
    """The host would refuse a value in the metadata.

    That may be a name, the schema, a timeout, an allowlist, a server's settings, the version of the file's
    format, or code that is not a string.
    """


@rule("error")
def conflict_markers(context: RuleContext) -> Iterator[Finding]:
    """A file still holds git's conflict markers.

    The merge was never finished, and the host cannot load the file.
    """
    for code in _unreported(context):
        if code.fault and (problem := conflict_in(code.source.path, code.source.text)):
            yield at_code(context.artifact, code.source, (problem.line, 1, 7), problem.message, problem.hint)


@rule("error")
def syntax_error(context: RuleContext) -> Iterator[Finding]:
    """Python cannot compile the code.

    That includes syntax which is newer than the host's Python: 3.13, unless `python-version` says otherwise.
    """
    for code in _unreported(context):
        if code.fault and not code.is_too_large and not conflict_in(code.source.path, code.source.text):
            _, line, column, needs = code.fault
            if needs is None:
                yield _at_fault(context, code, code.fault)
            elif needs > context.settings.python_version:
                yield too_new_for_host(context, code, line, column, needs)


@rule("error")
def over_limit(context: RuleContext) -> Iterator[Finding]:
    """A file is larger, deeper or more tangled than kilnfmt will work through.

    Part of it went unchecked, and that is no pass. The limits lie far above real use, and keep one file from
    stalling the check of the others. A rule also stops at 100 findings in one tool.
    """
    for code in _unreported(context):
        if code.is_too_large:
            problem = too_much_code(code.source.path)
            yield at_file(context.artifact, problem.path, None, problem.message, problem.hint)


@rule("error", typed=True)
def check_failed(context: RuleContext) -> Iterator[Finding]:
    """A checker crashed or stalled on this file, or its syntax is newer than the Python that runs kilnfmt.

    The other files are still checked. This one counts as failed, because nothing is known about it. For
    newer syntax, install kilnfmt under a Python that has it.
    """
    for code in _unreported(context):
        if code.fault and code.fault.needs and code.fault.needs <= context.settings.python_version:
            yield _at_fault(context, code, code.fault)
    for failure in context.failures:
        if failure.rule != OVER_LIMIT:
            message = f"{UNCHECKED}: {failure.message}"
            yield failure._replace(message=message, hint="simplify the code, or exclude it in kilnfmt.toml")


@rule("error")
def unknown_rule(context: RuleContext) -> Iterator[Finding]:
    """A `kilnfmt: ignore` comment names a rule that does not exist.

    The comment silences nothing, though it looks as if it did.
    """
    for comment in context.derived(suppressions):
        if not comment.is_ours:
            continue
        for name in comment.names:
            if hint := context.why_unknown(name):
                yield at_code(context.artifact, comment.source, comment.place, f"unknown rule `{name}`", hint)
