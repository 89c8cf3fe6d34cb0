"""The record through which every job reaches Kiln."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from kilnfmt.core import spelling
from kilnfmt.core.model import CHECKOUT_CODE, PROGRAM, SERVER, Artifact
from kilnfmt.core.project import Format, Kind, Project
from kilnfmt.formats.kiln.model import layout
from kilnfmt.formats.kiln.read.reader import family, read_project, read_tool_folder
from kilnfmt.formats.kiln.read.references import allowed_calls, project_id, read_related
from kilnfmt.formats.kiln.read.servers import pin_parts
from kilnfmt.trees.base import Tree

if TYPE_CHECKING:
    from kilnfmt.check.rule import CheckSupport
    from kilnfmt.convert.tool import Converter
    from kilnfmt.core.project import Prompt, RunConfig
    from kilnfmt.review.support import ReviewSupport
    from kilnfmt.run.support import RunSupport


def _check() -> CheckSupport:
    from kilnfmt.formats.kiln.check.support import CHECK

    return CHECK


def _review() -> ReviewSupport:
    from kilnfmt.formats.kiln.review import REVIEW

    return REVIEW


def _run() -> RunSupport:
    from kilnfmt.formats.kiln.run.support import RUN

    return RUN


def _convert() -> Converter:
    from kilnfmt.formats.kiln.convert import CONVERTER

    return CONVERTER


def _tasks(project: Project) -> list[Artifact]:
    from kilnfmt.formats.kiln.read.tasks import tasks_in

    return tasks_in(project)


def _run_configs(project: Project) -> list[RunConfig]:
    from kilnfmt.formats.kiln.read.tasks import run_configs

    return run_configs(project)


def _prompts(project: Project) -> Iterable[Prompt]:
    from kilnfmt.formats.kiln.read.prompts import prompts

    return prompts(project)


def _typings(projects: Sequence[Project]) -> dict[str, str]:
    from kilnfmt.formats.kiln.check.typings import typings

    return typings(projects)


KILN = Format(
    name="kiln",
    title="Kiln",
    kinds={
        "code_tool": Kind("code tool", goes_unsaid=True),
        "code_judge": Kind("code judge"),
        layout.UNKNOWN_JUDGE: Kind("judge of an unknown type"),
        layout.GRANT: Kind("task grant", is_grant=True),
        "tool_tests": Kind("tests"),
        "judge_tests": Kind("tests"),
        SERVER: Kind("MCP server"),
        PROGRAM: Kind("server program"),
        CHECKOUT_CODE: Kind("checkout code"),
    },
    read=read_project,
    found_by=f"a {layout.PROJECT_FILE}",
    code_suffixes=(".py", ".kiln"),
    marker=layout.PROJECT_FILE,
    folders=layout.PROJECT_FOLDERS,
    bulk_files=layout.RUN_FILES,
    # Inside it, what is being prepared lies one level too deep for Kiln to take it for a tool.
    staging_in=layout.TOOLS_FOLDER,
    goes_quietly=lambda kind, _: kind == layout.GRANT,
    read_related=read_related,
    allowed_calls=allowed_calls,
    identify=project_id,
    family=family,
    check=_check,
    review=_review,
    run=_run,
    convert=_convert,
    tasks=_tasks,
    run_configs=_run_configs,
    prompts=_prompts,
    host_tools=("call_kiln_api",),
    typings=_typings,
    reloads_by_mtime=True,
    pin_parts=pin_parts,
    tools_in=layout.TOOLS_FOLDER,
    read_tool=read_tool_folder,
)


def read_kiln(tree: Tree, root: str = "") -> Project:
    """The Kiln project at `root`, without a search for others."""
    return spelling.read_project(KILN, tree, root)
