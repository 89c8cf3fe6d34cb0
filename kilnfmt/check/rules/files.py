"""Files that cannot be read, parsed or checked, in any format."""

from collections.abc import Iterator

from kilnfmt import limits
from kilnfmt.check.kiln.examples import PLAIN, TOOL_FOLDER, changed, metadata_text, tool
from kilnfmt.check.rule_names import why_unknown
from kilnfmt.check.rulebook import Example, rule
from kilnfmt.check.subject import Subject
from kilnfmt.check.suppressions import suppressions
from kilnfmt.core.decoding import conflict_in
from kilnfmt.core.finding import Finding
from kilnfmt.core.places import at_code, at_file
from kilnfmt.languages.python.code import PythonCode

_CONFLICT = f"<<<<<<< HEAD\n{PLAIN}=======\n{PLAIN.replace('upper', 'title')}>>>>>>> topic\n"
_SOUND = tool(PLAIN)


def problems(subject: Subject, name: str) -> Iterator[Finding]:
    """What the reader ran into, of the kind that this rule reports."""
    for problem in subject.artifact.problems:
        if problem.rule == name:
            is_placed = problem.path in subject.artifact.files and name != "over-limit"
            place = (problem.line, problem.column, 1) if is_placed else None
            yield at_file(subject.artifact, problem.path, place, problem.message, problem.hint)


def _unreported(subject: Subject) -> list[PythonCode]:
    """Some readers have to parse the code themselves, and have then already said what is wrong with it."""
    reported = {problem.path for problem in subject.artifact.problems}
    return [code for code in subject.python if code.source.pointer or code.source.path not in reported]


def _listing(*names: str) -> dict[str, str]:
    return {f"{TOOL_FOLDER}/": "".join(f"{name}\n" for name in names)}


@rule(
    "error",
    (),
    before=changed({"tool.py": None}, _listing("code_tool.kiln")),
    after=changed({}, _listing("code_tool.kiln", "tool.py")),
)
def missing_file(subject: Subject) -> Iterator[Finding]:
    """A file that the host needs is not there.

    In Kiln, one tool that cannot be loaded makes the listing of all tools fail.
    """
    return problems(subject, "missing-file")


@rule(
    "error",
    (),
    before=changed(
        {"tool.py": None, "tool.py/main.py": PLAIN}, _listing("code_tool.kiln", "tool.py/main.py")
    ),
    after=changed({}, _listing("code_tool.kiln", "tool.py")),
)
def unreadable_file(subject: Subject) -> Iterator[Finding]:
    """Something has the name of a needed file, but cannot be read as one.

    It may be a dangling link, a folder, a pipe, a file without read permission, or a file that is too
    large. What cannot be read can be neither checked nor approved.
    """
    return problems(subject, "unreadable-file")


@rule(
    "error",
    (),
    before=changed({"tool.py": PLAIN.encode("utf-16")}, {"tool.py, saved as UTF-16": PLAIN}),
    after=changed({}, {"tool.py, saved as UTF-8": PLAIN}),
)
def bad_encoding(subject: Subject) -> Iterator[Finding]:
    """A file is not plain UTF-8.

    Some Windows editors add a byte order mark, and PowerShell writes UTF-16. Kiln refuses both, and
    ignores a coding comment. `--fix` converts a file whose encoding is marked.
    """
    return problems(subject, "bad-encoding")


@rule(
    "error",
    (),
    before=changed(
        {"code_tool.kiln": metadata_text()[:-1] + ",}"}, {"code_tool.kiln": '"model_type": "code_tool",}\n'}
    ),
    after=changed({}, {"code_tool.kiln": '"model_type": "code_tool"}\n'}),
)
def invalid_json(subject: Subject) -> Iterator[Finding]:
    """A file is not valid JSON.

    JSON allows no comments, single quotes or trailing commas. `--fix` removes trailing commas.
    """
    return problems(subject, "invalid-json")


@rule("error", (), before=tool(_CONFLICT), after=_SOUND)
def conflict_markers(subject: Subject) -> Iterator[Finding]:
    """A file still holds git's conflict markers.

    The merge was never finished, and the host cannot load the file.
    """
    yield from problems(subject, "conflict-markers")
    for code in _unreported(subject):
        if code.fault and (problem := conflict_in(code.source.path, code.source.text)):
            yield at_code(subject.artifact, code.source, (problem.line, 1, 7), problem.message, problem.hint)


@rule("error", (), before=tool(PLAIN.replace("-> str:", "-> str")), after=_SOUND)
def syntax_error(subject: Subject) -> Iterator[Finding]:
    """Python cannot compile the code.

    The judge is the Python that runs kilnfmt, so install kilnfmt under the version that your host uses.
    """
    yield from problems(subject, "syntax-error")
    for code in _unreported(subject):
        if code.fault and not code.is_too_large and not conflict_in(code.source.path, code.source.text):
            place = (code.fault.line, code.fault.column, 1)
            message, hint = (
                f"syntax error: {code.fault.message}",
                "correct the code here; as it is, it cannot load",
            )
            yield at_code(subject.artifact, code.source, place, message, hint)


@rule(
    "error",
    (),
    before=changed(
        {"code_tool.kiln": "[" * 200 + "]" * 200}, {"code_tool.kiln": "[[[[ ... 200 levels ... ]]]]\n"}
    ),
    after=changed({}, {"code_tool.kiln": '{"v": 1, ...}\n'}),
)
def over_limit(subject: Subject) -> Iterator[Finding]:
    """A file is larger or more deeply nested than kilnfmt will work through.

    The limits lie far above real use, and keep one file from stalling the check of the others.
    """
    yield from problems(subject, "over-limit")
    for code in _unreported(subject):
        if code.is_too_large:
            message = f"the code is larger than {limits.CODE_BYTES >> 20} MiB, the most that kilnfmt checks"
            yield at_file(subject.artifact, code.source.path, None, message, "move the data out of the code")


@rule(
    "error",
    (),
    before=Example(
        tool(f"def run(text: str):\n    return {'1 if text else ' * 900}0\n").files,
        {"tool.py": "def run(text: str):\n    return 1 if text else 1 if text else ...  # 900 times\n"},
    ),
    after=tool("def run(text: str):\n    return 1 if text else 0\n"),
    typed=True,
)
def check_failed(subject: Subject) -> Iterator[Finding]:
    """A checker crashed or stalled on this file.

    The other files are still checked. This one counts as failed, because nothing is known about it.
    """
    for failure in subject.failures:
        message = f"this could not be checked: {failure.message}"
        yield failure._replace(message=message, hint="simplify the code, or exclude it in kilnfmt.toml")


@rule(
    "error",
    (),
    before=tool(f"import os  # kilnfmt: ignore[F401]\n\n\n{PLAIN}"),
    after=tool(f"import os  # kilnfmt: ignore[ruff:F401]\n\n\n{PLAIN}"),
)
def unknown_rule(subject: Subject) -> Iterator[Finding]:
    """A `kilnfmt: ignore` comment names a rule that does not exist.

    The comment silences nothing, though it looks as if it did.
    """
    for comment in subject.derived(suppressions):
        for name in comment.names if comment.is_ours else ():
            if hint := why_unknown(name):
                yield at_code(subject.artifact, comment.source, comment.place, f"unknown rule `{name}`", hint)
