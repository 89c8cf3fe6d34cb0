"""The record through which every job reaches Kerf."""

from typing import TYPE_CHECKING

from kilnfmt.core.model import CHECKOUT_CODE, PROGRAM, SERVER
from kilnfmt.core.project import Format, Kind
from kilnfmt.formats.kerf import layout
from kilnfmt.formats.kerf.reader import allowed_calls, read_all, read_project

if TYPE_CHECKING:
    from kilnfmt.check.rule import CheckSupport
    from kilnfmt.convert.tool import Converter
    from kilnfmt.review.support import ReviewSupport
    from kilnfmt.run.support import RunSupport


def _check() -> "CheckSupport":
    from kilnfmt.check.rule import CheckSupport, rules_in
    from kilnfmt.formats.kerf.rules import files, workflows

    return CheckSupport(rules_in(files, workflows))


def _review() -> "ReviewSupport":
    from kilnfmt.formats.kerf.review import REVIEW

    return REVIEW


def _run() -> "RunSupport":
    from kilnfmt.formats.kerf.run import RUN

    return RUN


def _convert() -> "Converter":
    from kilnfmt.formats.kerf.convert.support import CONVERTER

    return CONVERTER


KERF = Format(
    name="kerf",
    title="Kerf",
    kinds={
        "kerf_file": Kind("Kerf file"),
        "kerf_workflow": Kind("Kerf workflow"),
        SERVER: Kind("MCP server"),
        PROGRAM: Kind("server program"),
        CHECKOUT_CODE: Kind("checkout code"),
    },
    read=read_project,
    found_by=f"a {layout.MARKER} file",
    code_suffixes=(".py",),
    marker=layout.MARKER,
    folders=frozenset({layout.LOGS_FOLDER}),
    reread=lambda tree, root, _: read_all(tree, root),
    goes_quietly=lambda kind, path: kind == "kerf_file" and layout.is_litter(path),
    allowed_calls=allowed_calls,
    check=_check,
    review=_review,
    run=_run,
    convert=_convert,
)
