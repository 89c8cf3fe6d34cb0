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
from kilnfmt.jobs.write.outcome import Outcome, check_folder, find_tool, on_disk, written_outcome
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
    family = [other for other in before.artifacts if other.folder == artifact.folder]
    paths = _files_to_open(before, family, tool, metadata=metadata, tests=tests)
    root = before.location or ""
    for path in (*paths, family[0].path):
        real_path_inside(root, on_disk(before, path))
    require_editable(root)
    old = _contents(before, paths)
    try:
        (editor or run_editor)([on_disk(before, path) for path in paths])
    finally:
        new = _contents(before, paths)
        if new != old:
            with suppress(OSError):
                touch(on_disk(before, family[0].path))
    after = read_kiln(before.tree)
    now = [other for other in after.artifacts if other.folder == artifact.folder]
    if not now:
        raise KilnfmtError(f"{family[0].path} is gone", "restore it from git")
    changed = [path for path in paths if old.get(path) != new.get(path)]
    outcome = written_outcome(after, now, changed, approve=approve)
    keep_stubs_current(project, root)
    return outcome._replace(verdicts=check_folder(after, artifact.folder))


def run_editor(paths: Sequence[Path]) -> None:
    """As in git, the setting is a shell command, so it may have arguments and quotes."""
    editor = os.environ.get("VISUAL", "").strip() or os.environ.get("EDITOR", "").strip()
    if not editor and not (sys.stdin and sys.stdin.isatty()):
        raise KilnfmtError("no editor is set, and there is no terminal", "set $VISUAL or $EDITOR")
    if os.name == "nt":
        # No shell here: cmd.exe would act on a `&` or a `%` in a folder's name.
        words = [editor] if os.path.isfile(editor) else shlex.split(editor or "notepad", posix=False)
        program, *options = (word.strip('"') for word in words)
        found = program if os.path.dirname(program) else find_program(program, suffixes=(".exe", ".cmd", ""))
        if found is None:
            raise KilnfmtError(
                f"the editor `{program}` is not on PATH, outside the checkout", "check $EDITOR"
            )
        command = [found, *options]
    else:
        script = shlex.quote(editor) if os.path.isfile(editor) and os.path.isabs(editor) else editor or "vi"
        command = ["/bin/sh", "-c", f'{script} "$@"', "editor"]
    try:
        status = subprocess.call([*command, *map(str, paths)])
    except OSError as error:
        raise KilnfmtError(f"cannot start the editor `{editor}`: {error.strerror}", "check $EDITOR") from None
    if status:
        message = f"the editor `{editor or 'vi'}` ended with status {status}, so nothing was approved"
        raise KilnfmtError(message, "check $VISUAL and $EDITOR; `kilnfmt diff` shows what it saved")


def _files_to_open(
    project: Project, family: list[Artifact], tool: str, *, metadata: bool, tests: bool
) -> list[str]:
    main, folder = family[0], family[0].folder or ""
    if tests and main.kind not in layout.CODE_FILES:
        raise KilnfmtError(
            f"{main.name} is not a code tool or a judge, so it has no tests", "leave out --tests"
        )
    paths = [main.path] if metadata else []
    if tests:
        paths.append(family[1].path if family[1:] else join(folder, f"test_{layout.CODE_FILES[main.kind]}"))
    if not paths and os.path.isfile(tool):
        known = (path for part in family for path in part.files)
        paths = [path for path in known if os.path.samefile(on_disk(project, path), tool)][:1]
    if paths or main.data is None or main.kind not in layout.CODE_FILES:
        return paths or [main.path]
    # Inline code is what runs, and it is in the metadata.
    return [main.sources[0].path if main.sources else join(folder, layout.CODE_FILES[main.kind])]


def _contents(project: Project, paths: Sequence[str]) -> dict[str, bytes]:
    contents = {}
    for path in paths:
        with suppress(Unreadable):
            contents[path] = project.tree.read(path)
    return contents
