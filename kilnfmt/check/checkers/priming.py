"""Have mypy read into its cache the libraries that some code imports, ahead of the runs that check it."""

import os
import re
import sys
from collections.abc import Iterable
from keyword import iskeyword
from typing import TYPE_CHECKING

from kilnfmt.check.checkers.libraries import LIBRARIES
from kilnfmt.check.checkers.session import CheckSession
from kilnfmt.check.settings import Settings
from kilnfmt.core.model import Artifact, Source
from kilnfmt.languages.python.imports import imports_in
from kilnfmt.languages.python.standard import dotted

if TYPE_CHECKING:
    from kilnfmt.check.checkers.mypy import MypyRun

# Good enough for a guess, and it spares a parse. A run reads for itself whatever this misses.
_IMPORTED = re.compile(r"^[ \t]*(?:from +\w+|import +[\w., ]+)", re.MULTILINE)


def prime_mypy(session: CheckSession, artifacts: Iterable[Artifact], settings: Settings) -> None:
    """This works in the background. The session's later runs wait for it, so as not to repeat its work."""
    texts = [source.text for a in artifacts for source in a.sources if source.language == "python"]
    if texts and (lacking := _libraries_in(texts) - _cached(session, settings)):
        run = _run_importing(lacking, session, settings)
        session.go_after(run.start(), run.close)


def load_libraries(session: CheckSession, artifacts: Iterable[Artifact], settings: Settings) -> None:
    """Have the mypy that is kept load them in the background, so that the first edit need not wait."""
    imports = {each for a in artifacts for source in a.sources for each in imports_in(source.text)}
    known = {*sys.stdlib_module_names, *LIBRARIES}
    names = {each.name for each in imports if not each.level and each.top in known}
    plain = {name for name in names if all(s.isidentifier() and not iskeyword(s) for s in name.split("."))}
    _run_importing({"builtins", *plain}, session, settings._replace(installed=None)).leave()


def _run_importing(names: set[str], session: CheckSession, settings: Settings) -> "MypyRun":
    from kilnfmt.check.checkers.mypy import MypyRun
    from kilnfmt.check.context import RuleContext

    source = Source("imports.py", "imports.py", "".join(f"import {name}\n" for name in sorted(names)))
    context = RuleContext.alone(Artifact("", None, "", source.path, {}, {}, (source,)), settings)
    return MypyRun([(context, context.code)], session)


def _libraries_in(texts: list[str]) -> set[str]:
    statements = " ".join(statement for text in texts for statement in _IMPORTED.findall(text))
    named = {"builtins", *re.findall(r"(?<![.\w])\w+", statements)}
    return named.intersection((*sys.stdlib_module_names, *LIBRARIES))


def _cached(session: CheckSession, settings: Settings) -> set[str]:
    folder = os.path.join(session.mypy_cache, dotted(settings.python_version))
    if not os.path.isdir(folder):
        return set()
    return {name.partition(".")[0] for name in os.listdir(folder)}
