"""The record through which every job reaches BaseTool."""

from typing import TYPE_CHECKING

from kilnfmt.core.model import CHECKOUT_CODE
from kilnfmt.core.project import Format, Kind
from kilnfmt.formats.basetool.reader import read_folder, reread

if TYPE_CHECKING:
    from kilnfmt.check.rule import CheckSupport
    from kilnfmt.convert.tool import Converter
    from kilnfmt.review.support import ReviewSupport
    from kilnfmt.run.support import RunSupport


def _check() -> "CheckSupport":
    from kilnfmt.formats.basetool.check.support import CHECK

    return CHECK


def _review() -> "ReviewSupport":
    from kilnfmt.formats.basetool.review import REVIEW

    return REVIEW


def _run() -> "RunSupport":
    from kilnfmt.formats.basetool.run import RUN

    return RUN


def _convert() -> "Converter":
    from kilnfmt.formats.basetool.convert import CONVERTER

    return CONVERTER


def _typings(_: object) -> dict[str, str]:
    from kilnfmt.formats.basetool.check.support import editor_stub

    return {"base.pyi": editor_stub()}


BASETOOL = Format(
    name="basetool",
    title="BaseTool",
    kinds={"basetool": Kind("BaseTool"), CHECKOUT_CODE: Kind("checkout code")},
    read=read_folder,
    found_by="BaseTool classes",
    code_suffixes=(".py",),
    reread=reread,
    check=_check,
    review=_review,
    run=_run,
    convert=_convert,
    typings=_typings,
)
