"""Open a tool in the user's editor, then check it."""

import os
import shlex
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from kilnfmt.core.locks import require_editable
from kilnfmt.core.model import Artifact
from kilnfmt.core.project import Project
from kilnfmt.core.writing import real_path_inside, touch
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.discovery import Where
from kilnfmt.formats.kiln.format import read_kiln
from kilnfmt.formats.kiln.model import layout
from kilnfmt.jobs.stubs import keep_stubs_current
from kilnfmt.jobs.write.outcome import (
    Outcome,
    check_folder,
    find_tool,
    on_disk,
    parts_in_folder,
    written_outcome,
)
from kilnfmt.trees.base import Unreadable, join
from kilnfmt.trees.programs import find_program

Editor = Callable[[Sequence[Path]], None]

_KINDS = (*layout.CODE_FILES, *layout.TESTS_KINDS.values(), "tool_server")


def edit_tool(
    project: Where,
    tool: str,
    *,
    metadata: bool = False,
    tests: bool = False,
    editor: Editor | None = None,
    approve: bool = False,
) -> Outcome:
    """Hand the tool's code, or its `metadata` or `tests`, to `editor`: by default $VISUAL or $EDITOR.

    Anything may write to the files while the editor is open, so the result is approved only with `approve`.
    """
    before, artifact = find_tool(project, tool, _KINDS)
    parts = parts_in_folder(before, artifact.folder)
    paths = _files_to_open(before, parts, tool, metadata=metadata, tests=tests)
    changed = _edit_files(before, paths, parts[0].path, editor or run_editor)
    after = read_kiln(before.tree)
    edited = parts_in_folder(after, artifact.folder)
    if not edited:
        raise KilnfmtError(f"{parts[0].path} is gone", "restore it from git")
    outcome = written_outcome(after, edited, changed, approve=approve)
    keep_stubs_current(project, before.location)
    return outcome._replace(verdicts=check_folder(after, artifact.folder))


def _edit_files(project: Project, paths: list[str], kiln_file: str, editor: Editor) -> list[str]:
    """Gives the paths whose content has changed."""
    root = project.location or ""
    for path in (*paths, kiln_file):
        real_path_inside(root, on_disk(project, path))
    require_editable(root)
    old = _contents(project, paths)
    try:
        editor([on_disk(project, path) for path in paths])
    finally:
        new = _contents(project, paths)
        if new != old:
            # A running Kiln reads a tool again only if the mtime of its `.kiln` file has changed.
            with suppress(OSError):
                touch(on_disk(project, kiln_file))
    return [path for path in paths if old.get(path) != new.get(path)]


def run_editor(paths: Sequence[Path]) -> None:
    """As in git, the setting is a shell command, so it may have arguments and quotes."""
    editor = os.environ.get("VISUAL", "").strip() or os.environ.get("EDITOR", "").strip()
    if not editor and not (sys.stdin and sys.stdin.isatty()):
        raise KilnfmtError("no editor is set, and there is no terminal", "set $VISUAL or $EDITOR")
    command = _windows_command(editor) if os.name == "nt" else _shell_command(editor)
    try:
        status = subprocess.call([*command, *map(str, paths)])
    except OSError as error:
        raise KilnfmtError(f"cannot start the editor `{editor}`: {error.strerror}", "check $EDITOR") from None
    if status:
        message = f"the editor `{editor or 'vi'}` ended with status {status}, so nothing was approved"
        raise KilnfmtError(message, "check $VISUAL and $EDITOR; `kilnfmt diff` shows what it saved")


def _shell_command(editor: str) -> list[str]:
    is_path = os.path.isfile(editor) and os.path.isabs(editor)
    script = shlex.quote(editor) if is_path else editor or "vi"
    return ["/bin/sh", "-c", f'{script} "$@"', "editor"]


def _windows_command(editor: str) -> list[str]:
    """No shell is used here: cmd.exe would act on a `&` or a `%` in a folder's name."""
    words = [editor] if os.path.isfile(editor) else shlex.split(editor or "notepad", posix=False)
    program, *options = (word.strip('"') for word in words)
    found = program if os.path.dirname(program) else find_program(program, suffixes=(".exe", ".cmd", ""))
    if found is None:
        raise KilnfmtError(f"the editor `{program}` is not on PATH, outside the checkout", "check $EDITOR")
    return [found, *options]


def _files_to_open(
    project: Project, parts: list[Artifact], tool: str, *, metadata: bool, tests: bool
) -> list[str]:
    paths = []
    if metadata:
        paths.append(parts[0].path)
    if tests:
        paths.append(_tests_file(parts))
    return paths or [_file_named(project, parts, tool) or _code_file(parts[0])]


def _tests_file(parts: list[Artifact]) -> str:
    main = parts[0]
    if main.kind not in layout.CODE_FILES:
        message = f"{main.name} is not a code tool or a judge, so it has no tests"
        raise KilnfmtError(message, "leave out --tests")
    if len(parts) > 1:
        return parts[1].path
    return join(main.folder or "", f"test_{layout.CODE_FILES[main.kind]}")


def _file_named(project: Project, parts: list[Artifact], tool: str) -> str | None:
    """The tool's own file, if it was named by the path of one."""
    if os.path.isfile(tool):
        for part in parts:
            for path in part.files:
                if os.path.samefile(on_disk(project, path), tool):
                    return path
    return None


def _code_file(main: Artifact) -> str:
    if main.data is None or main.kind not in layout.CODE_FILES:
        return main.path
    if main.sources:
        return main.sources[0].path  # Inline code is what runs, and it is in the metadata.
    return join(main.folder or "", layout.CODE_FILES[main.kind])


def _contents(project: Project, paths: Sequence[str]) -> dict[str, bytes]:
    contents = {}
    for path in paths:
        with suppress(Unreadable):
            contents[path] = project.tree.read(path)
    return contents
