"""All that a rule may know about the artifact it judges."""

from __future__ import annotations

import ast
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from kilnfmt.check.settings import Settings
from kilnfmt.check.shadow import ShadowFile
from kilnfmt.core.finding import Finding
from kilnfmt.core.giving_up import watching
from kilnfmt.core.model import AllowedCall, Artifact, Pointer, Source
from kilnfmt.core.places import at_file, at_json, at_node
from kilnfmt.errors import KilnfmtError
from kilnfmt.languages.python.code import PythonCode
from kilnfmt.languages.python.linking import Program, empty_program
from kilnfmt.languages.python.values.keys import KeyUses
from kilnfmt.languages.python.values.known import KnownValues
from kilnfmt.languages.python.values.tracing import Inputs, Value

if TYPE_CHECKING:
    from kilnfmt.check.program import FindImports, Module
    from kilnfmt.core.project import Project
    from kilnfmt.review.support import ReviewSupport

_T = TypeVar("_T")


class Dialect(NamedTuple):
    """How a host presents Python to these kinds of artifact, so that ruff and mypy see what would run."""

    kinds: tuple[str, ...] = ()
    stubs: Callable[[RuleContext], Mapping[str, str]] | None = None
    """The modules that the host provides: the text of a `.pyi` for each dotted name."""
    body_of: Callable[[RuleContext], str] | None = None
    """Where the code is only a function's body: that function's `def` line. `Any` may be used in it."""
    inputs: Callable[[RuleContext], Inputs] | None = None
    """Where values enter the code. The shared rules about keys and enums follow them from there."""
    has_key_rules: Callable[[RuleContext, Value], bool] | None = None
    """Whether the format's own rules judge the keys of this object, so that the shared ones must not."""
    annotate: Callable[[RuleContext, ShadowFile], None] | None = None
    """Adds to mypy's copy what the host knows and the code does not say."""
    postponed_annotations: tuple[str, ...] = ()
    """The kinds whose annotations the host leaves as text."""
    entry_points: Mapping[str, str] = {}
    """For each kind that has one, the only function that the host calls."""
    unknown_kinds: tuple[str, ...] = ()
    """Other kinds, of which it is not known how their Python is run. It is checked only as text."""
    scripts: tuple[str, ...] = ()
    """The kinds whose Python is run as a program."""
    is_sample: Callable[[Source], bool] | None = None
    """Whether a file is only there to be read or copied, so that nothing in it is more than a warning."""
    imports: Callable[[Project], FindImports] | None = None
    """If a project's files are the modules of a program: gives what tells where a file's imports lead."""
    is_started: Callable[[Module], bool] = lambda module: False
    """Whether such a module is run as a script."""


class RuleContext:
    """The cache key covers the artifact's kind, id, files and siblings, and all else that is given here."""

    def __init__(
        self,
        artifact: Artifact,
        allowed_calls: Sequence[AllowedCall],
        settings: Settings,
        dialect: Dialect,
        why_unknown: Callable[[str], str | None],
        local_modules: Mapping[str, str] = {},
        review: Callable[[], ReviewSupport] | None = None,
        module: Module | None = None,
    ) -> None:
        self.artifact = artifact
        self.allowed_calls = allowed_calls
        self.settings = settings
        self.dialect = dialect if artifact.kind in dialect.kinds else Dialect()
        self._is_only_text = artifact.kind in dialect.unknown_kinds
        self.why_unknown = why_unknown
        """A suggestion, if it is given a name that no rule has."""
        self.local_modules = local_modules
        """The path of each module of the project that the code seems to import."""
        self.review = review
        """Gives what the format knows of how arguments reach its code."""
        self.module = module
        """The module of a program that the artifact is, or lies within."""
        self.shadows: list[ShadowFile] = []
        """The copies of its code that mypy checks, with what mypy said of them."""
        self.failures: list[Finding] = []
        """What kept a checker or a rule from judging it."""
        self._derived: dict[object, Any] = {}

    @classmethod
    def alone(cls, artifact: Artifact, settings: Settings) -> RuleContext:
        """For a project rule: the artifact's own code and comments, and nothing of its host or callees."""
        return cls(artifact, (), settings, Dialect(), lambda _: None)

    @cached_property
    def python(self) -> list[PythonCode]:
        """Each of its Python sources, whether or not it parses."""
        if self._is_only_text:
            return []
        if self.module and self.artifact.sources:
            code = self.module.code
            return [code.as_script() if self.dialect.is_started(self.module) else code]
        header = self.dialect.body_of(self) if self.dialect.body_of else None
        entry_point = self.dialect.entry_points.get(self.artifact.kind)
        sources = (source for source in self.artifact.sources if source.language == "python")
        parsed = [PythonCode(source, header, entry_point) for source in sources]
        return [code.as_script() for code in parsed] if self.artifact.kind in self.dialect.scripts else parsed

    @cached_property
    def code(self) -> PythonCode:
        """Its first Python source. Unless `compiles`, this holds no node, so most rules need not ask."""
        return self.python[0] if self.python else PythonCode(Source("", self.artifact.path, ""))

    @property
    def compiles(self) -> bool:
        return bool(self.python) and self.code.fault is None

    @property
    def host_modules(self) -> list[str]:
        """Those that the host provides, and of which its dialect has stubs."""
        return list(self.derived(self.dialect.stubs)) if self.dialect.stubs else []

    @cached_property
    def program(self) -> Program:
        """By which to follow names, as far as the modules that it imports."""
        return self.module.program if self.module else empty_program()

    @cached_property
    def values(self) -> KnownValues:
        """What is known of the values in `code`."""
        return KnownValues(self.code, self.dialect.inputs(self) if self.dialect.inputs else Inputs())

    @cached_property
    def key_uses(self) -> KeyUses:
        return KeyUses(self.values)

    def evaluates(self, code: PythonCode, node: ast.AST) -> bool:
        """False for a part of an annotation that Python never works out."""
        if not code.is_annotation(node):
            return True
        return not (
            self.artifact.kind in self.dialect.postponed_annotations
            or self.settings.python_version >= (3, 14)
            or code.has_postponed_annotations
            or code.annotates_a_local(node)
        )

    def derived(self, analysis: Callable[[RuleContext], _T]) -> _T:
        """The result of an analysis that several rules share, worked out once."""
        if analysis not in self._derived:
            self._derived[analysis] = analysis(self)
        result: _T = self._derived[analysis]
        return result

    @contextmanager
    def guard(self, step: str) -> Iterator[None]:
        """If a step cannot cope with this artifact, it fails the artifact and not the whole check.

        So does one that gives up at a limit.
        """
        try:
            with watching() as reasons:
                yield
        except RecursionError:
            cause = f"it is nested too deeply for {step}"
        except Exception as error:
            if isinstance(error, KilnfmtError | OSError) or os.environ.get("KILNFMT_DEBUG"):
                raise
            cause = f"kilnfmt itself failed in {step} ({error!r:.200}); please report this"
        else:
            for reason in sorted(reasons):
                failure = at_file(self.artifact, self.artifact.path, None, reason)
                self.failures.append(failure._replace(rule="over-limit"))
            return
        self.failures.append(at_file(self.artifact, self.artifact.path, None, cause))

    def at(self, node: ast.AST, message: str, hint: str = "", label: str = "") -> Finding:
        """A finding at a node of `self.code`."""
        return at_node(self.artifact, self.code.source, node, message, hint, label)

    def at_json(
        self, pointer: Pointer, message: str, hint: str = "", label: str = "", *, key: bool = False
    ) -> Finding:
        return at_json(self.artifact, pointer, message, hint, label, key=key)
