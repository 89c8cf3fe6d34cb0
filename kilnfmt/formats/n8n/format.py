"""The record through which every job reaches n8n."""

from typing import TYPE_CHECKING

from kilnfmt.core.model import CHECKOUT_CODE
from kilnfmt.core.project import Format, Kind
from kilnfmt.formats.n8n.names import KIND, NODE_KIND, PROFILE
from kilnfmt.formats.n8n.reader import read_folder, read_named, reread

if TYPE_CHECKING:
    from kilnfmt.check.rule import CheckSupport
    from kilnfmt.convert.tool import Converter
    from kilnfmt.review.support import ReviewSupport
    from kilnfmt.run.support import RunSupport


def _check() -> "CheckSupport":
    from kilnfmt.formats.n8n.check.support import CHECK

    return CHECK


def _review() -> "ReviewSupport":
    from kilnfmt.formats.n8n.review import REVIEW

    return REVIEW


def _run() -> "RunSupport":
    from kilnfmt.formats.n8n.run import RUN

    return RUN


def _convert() -> "Converter":
    from kilnfmt.formats.n8n.convert import CONVERTER

    return CONVERTER


N8N = Format(
    name="n8n",
    title="n8n",
    kinds={KIND: Kind("n8n tool"), NODE_KIND: Kind("n8n node"), CHECKOUT_CODE: Kind("checkout code")},
    read=read_folder,
    found_by="n8n workflows",
    code_suffixes=(".json",),
    options=(PROFILE,),
    reread=reread,
    read_named=read_named,
    check=_check,
    review=_review,
    run=_run,
    convert=_convert,
)
