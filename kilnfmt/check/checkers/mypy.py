"""Type-check many sources in one run of mypy, in a private folder and with our own settings."""

import ast
import contextlib
import json
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Mapping, Sequence
from functools import partial

from kilnfmt.check.checkers.libraries import copy_libraries
from kilnfmt.check.checkers.processes import Checker, Ended, why_it_failed, write_files
from kilnfmt.check.checkers.reading_packages import PackageReading
from kilnfmt.check.checkers.session import CheckSession
from kilnfmt.check.checkers.widening import widen_types
from kilnfmt.check.context import RuleContext
from kilnfmt.check.shadow import HELPERS, ShadowFile
from kilnfmt.core.places import at_file
from kilnfmt.errors import KilnfmtError
from kilnfmt.languages.python.code import PythonCode, imported_modules
from kilnfmt.languages.python.control_flow import call_of, own_function
from kilnfmt.languages.python.signatures import Function
from kilnfmt.languages.python.standard import dotted

_CONFIG = """\
[mypy-httpx.*,pydantic.*,pydantic_core.*,requests.*,yaml.*]
ignore_errors = True
[mypy]
check_untyped_defs = True
implicit_optional = True
allow_redefinition = True
allow_untyped_globals = True
local_partial_types = True
strict_equality = True
enable_error_code = possibly-undefined
sqlite_cache = False
plugins = ../shadows_plugin.py
"""
# Two lines, so that a coding comment in the source, which no host obeys, comes too late to count.
PREAMBLE = (f"import {HELPERS}", f"{HELPERS}.begin()")
_EMPTY = "empty"
_MOST_LEFT_OUT = 10
_PATIENCE_WITH_PACKAGES = 2
_READ_IN_TIME = 2 * 1024 * 1024
"""Bytes of code that mypy reads well within the time after which it counts as stalled."""
# mypy's own notes, and the plugin's.
_OF_A_UNION = re.compile(r"operand is of type|operands are unions|method of a union")
_REVEALED = re.compile(r'^Revealed type is "(.*)"$', re.MULTILINE)


class MypyRun:
    """Leaves what mypy says in each context's shadow files. Only libraries stay in the cache.

    All the contexts must have one target Python, and the same installed packages.
    """

    def __init__(self, copies: Sequence[tuple[RuleContext, PythonCode]], session: CheckSession) -> None:
        self._session = session
        self._installed = copies[0][0].settings.installed
        self._reading = PackageReading(self._installed, session.mypy_cache) if self._installed else None
        self._cache = self._reading.cache if self._reading else session.mypy_cache
        self._version = dotted(copies[0][0].settings.python_version)
        # Runs may share the cache, so each keeps its modules in a package of its own.
        self._package = f"_kilnfmt_{os.urandom(6).hex()}"
        options = type(self).__name__, self._version, self._installed, self._config()
        self._kept = session.kept and session.kept.lend(options, len(copies))
        self._folder = self._kept.folder if self._kept else tempfile.mkdtemp(dir=session.folder)
        self._stubs: dict[tuple[tuple[str, str], ...], str] = {}
        self._files = {
            f"{self._package}/__init__.py": b"",
            f"{self._package}/{_EMPTY}.py": "\n".join(PREAMBLE).encode(),
        }
        if not os.path.exists(os.path.join(self._folder, f"{HELPERS}.pyi")):
            self._files["shadows_plugin.py"] = _own_file("mypy_plugin.py")
            self._files[f"{HELPERS}.pyi"] = _own_file("mypy_helpers.pyi.txt")
        self._shadows: dict[str, tuple[RuleContext, ShadowFile]] = {}
        self._place(copies)
        write_files(self._folder, self._files)
        self._checker: Checker | None = None

    def start(self) -> Checker:
        self._checker = self._checker or self._start(list(self._shadows), is_first=True)
        return self._checker

    def leave(self) -> None:
        """Let a kept mypy work on in the background. Nobody will ask what it says."""
        if self._kept:
            self.start()
            self._kept.leave_loading()

    def finish(self) -> None:
        modules = list(self._shadows)
        ended = self._wait(self.start())
        if self._kept and not succeeded(modules, ended):
            self._kept.stop()
            if ended.status is not None:
                ended = self._wait(self._start(modules))
        for _ in range(_MOST_LEFT_OUT):
            if succeeded(modules, ended) or not (self._reading and self._reading.leave_out_culprit(ended)):
                break
            ended = self._wait(self._start(modules))
        if _crashed(modules, ended) and not self._cache.startswith(self._session.folder):
            # The shared cache may be damaged or unwritable. The next run makes a new one.
            shutil.rmtree(self._cache, ignore_errors=True)
            self._cache = tempfile.mkdtemp(dir=self._session.folder)
            ended = self._wait(self._start(modules))
        if _crashed(modules, ended) and not succeeded([_EMPTY], empty := self._start([]).wait()):
            raise KilnfmtError(why_it_failed("mypy", empty), "reinstall kilnfmt")
        self._collect(modules, ended)

    def close(self) -> None:
        if self._kept:
            if self._checker and self._checker.is_working:
                self._kept.stop()
            self._session.discard(partial(shutil.rmtree, os.path.join(self._folder, self._package), True))
            self._kept.is_lent = False
        elif self._checker:
            self._checker.stop()
        # The plugin keeps shadow files out of the cache, but by a means that mypy does not promise to keep.
        shutil.rmtree(os.path.join(self._cache, self._version, self._package), ignore_errors=True)

    def _place(self, copies: Sequence[tuple[RuleContext, PythonCode]]) -> None:
        for number, (context, code) in enumerate(copies):
            with context.guard("preparing it for mypy"):
                self._add(f"m{number}", context, self._shadow(context, code))
        imported = {name for _, code in copies for name in imported_modules(code)}
        copy_libraries(imported, self._installed, self._folder)

    def _add(self, module: str, context: RuleContext, shadow: ShadowFile) -> None:
        self._files[self._file(module)] = shadow.text()
        self._shadows[module] = context, shadow
        context.shadows.append(shadow)

    def _file(self, module: str) -> str:
        """A module goes by its path within the package, less `.py`."""
        return f"{self._package}/{module}.py"

    def _wait(self, checker: Checker) -> Ended:
        # mypy is silent until it has read all the modules that import each other.
        patience = 1 + sum(map(len, self._files.values())) // _READ_IN_TIME
        return checker.wait(patience + (_PATIENCE_WITH_PACKAGES if self._reading else 0))

    def _shadow(self, context: RuleContext, code: PythonCode) -> ShadowFile:
        shadow = ShadowFile(code, PREAMBLE)
        if context.dialect.stubs:
            self._provide(shadow, context.derived(context.dialect.stubs))
        if context.dialect.annotate:
            context.dialect.annotate(context, shadow)
        self._loosen(shadow)
        _infer_results(shadow)
        for statement in code.nodes(ast.Return):
            # Where no return type is declared, mypy expects Any, and lets that excuse a generic call's
            # arguments. Inside `(...,)[0]` it expects nothing.
            if isinstance(statement.value, ast.Call) and not getattr(code.scope(statement), "returns", None):
                shadow.surround(statement.value, "(", ",)[0]")
        return shadow

    def _loosen(self, shadow: ShadowFile) -> None:
        shadow.disarm_comments()
        widen_types(shadow)

    def _provide(self, shadow: ShadowFile, stubs: Mapping[str, str]) -> None:
        """Point the file's imports of the host's modules at stubs that were made for it."""
        provided = {name.partition(".")[0] for name in stubs}
        for text in stubs.values():
            shadow.host_classes.update(re.findall(r"class (\w+)", text))
        if provided & imported_modules(shadow.code):
            redirect_imports(shadow, dict.fromkeys(provided, self._stub_prefix(stubs)))

    def _stub_prefix(self, stubs: Mapping[str, str]) -> str:
        key = tuple(stubs.items())
        if key not in self._stubs:
            prefix = self._stubs[key] = f"s{len(self._stubs)}_"
            for name, text in stubs.items():
                is_package = any(other.startswith(f"{name}.") for other in stubs)
                path = name.replace(".", "/") + ("/__init__.pyi" if is_package else ".pyi")
                self._files[f"{self._package}/{prefix}{path}"] = text.encode("utf-8", "backslashreplace")
        return f"{self._package}.{self._stubs[key]}"

    def _config(self) -> str:
        return _CONFIG + (self._reading.settings() if self._reading else "")

    def _start(self, modules: list[str], *, is_first: bool = False) -> Checker:
        listing = f"{self._package}/files-{os.urandom(4).hex()}"
        paths = [self._file(module) for module in modules or [_EMPTY]]
        write_files(
            self._folder, {listing: "\n".join(paths).encode(), f"{listing}.ini": self._config().encode()}
        )
        options = [f"--config-file={listing}.ini", f"--cache-dir={self._cache}", "--output=json"]
        options.append(f"--python-version={self._version}")
        # What happens to be installed beside kilnfmt must have no say in a verdict.
        options.append(f"--python-executable={sys.executable}" if self._installed else "--no-site-packages")
        sites = self._installed.folders if self._installed else ()
        options.append(f"@{listing}")
        if self._kept and is_first:
            return self._kept.start(self._package, sites, options, paths)
        return self._session.start_mypy(self._folder, sites, options)

    def _collect(self, modules: list[str], ended: Ended) -> None:
        if succeeded(modules, ended):
            for line in filter(str.strip, ended.stdout.split("\n")):
                self._record(json.loads(line))
        elif len(modules) == 1:
            context, shadow = self._shadows[modules[0]]
            context.failures.append(
                at_file(context.artifact, shadow.code.source.path, None, why_it_failed("mypy", ended))
            )
        else:
            for group in self._split(modules, ended):
                self._collect(group, self._wait(self._start(group)))

    def _split(self, modules: list[str], ended: Ended) -> list[list[str]]:
        """After a crash or a stall, set the likeliest files apart, so that all the others are checked."""
        suspect = _suspect(ended)
        if suspect is None or suspect not in modules:
            middle = len(modules) // 2
            return [modules[:middle], modules[middle:]]
        started = set(begun(ended))
        others = [module for module in modules if module != suspect]
        passed = [module for module in others if module in started]
        waiting = [module for module in others if module not in started]
        return [group for group in ([suspect], passed, waiting) if group]

    def _record(self, report: Mapping[str, object]) -> None:
        with contextlib.suppress(KeyError):  # Reports about the stubs are of no use to anyone.
            path = str(report["file"]).replace(os.sep, "/").rpartition(f"{self._package}/")[2]
            _, shadow = self._shadows[path.removesuffix(".py")]
            line, column, end_line, end_column = (
                int(str(report.get(key) or 0)) for key in ("line", "column", "end_line", "end_column")
            )
            message, note = (self._plain(str(report[key] or "")) for key in ("message", "hint"))
            for revealed in _REVEALED.findall(f"{message}\n{note}"):
                shadow.record_type((line, column), revealed)
            if report["severity"] == "error":
                note = _REVEALED.sub("", note).strip()
                shadow.record((line, column), (end_line, end_column), str(report["code"]), message, note)
            if _OF_A_UNION.search(f"{message}\n{note}"):
                shadow.record_union(line)

    def _plain(self, message: str) -> str:
        """A message without the private names. The source's own module becomes `__tool__`."""
        message = re.sub(rf"{self._package}\.m\d+", "__tool__", message)
        message = re.sub(rf"{self._package}\.s\d+_", "", message)
        return re.sub(r"_JSONObject\d+", "dict", message)


def redirect_imports(shadow: ShadowFile, prefixes: Mapping[str, str]) -> None:
    """Put its prefix before each absolute import of one of these top-level names."""
    code = shadow.code
    for statement in code.nodes(ast.ImportFrom):
        if not statement.level and (prefix := prefixes.get((statement.module or "").partition(".")[0])):
            line = code.lines[statement.lineno - 1].encode()
            if word := re.compile(rb"from\s+(?=\w)").match(line, statement.col_offset):
                shadow.insert(statement.lineno, word.end(), prefix)
    for alias in code.nodes(ast.alias):
        top = alias.name.partition(".")[0]
        if (prefix := prefixes.get(top)) and isinstance(code.parent(alias), ast.Import):
            binding = "" if alias.asname else f"{prefix}{top} as {top}, "
            shadow.insert(alias.lineno, alias.col_offset, binding + prefix)


def succeeded(modules: list[str], ended: Ended) -> bool:
    is_whole = set(modules) <= set(begun(ended)) and "Traceback" not in ended.stderr
    return (
        ended.status in (0, 1)
        and is_whole
        and all(line[0] == "{" for line in ended.stdout.splitlines() if line.strip())
    )


def _crashed(modules: list[str], ended: Ended) -> bool:
    return ended.status is not None and not succeeded(modules, ended)


def _suspect(ended: Ended) -> str | None:
    """The module that mypy began last, or else the one that it refused to start with."""
    modules = begun(ended)
    if not modules and ended.status == 2:
        modules = re.findall(r"(m\d+)\.py", ended.stdout)
    return modules[-1] if modules else None


def begun(ended: Ended) -> list[str]:
    return re.findall(r"^BEGUN (\S+)", ended.stderr, re.MULTILINE)


def _own_file(name: str) -> bytes:
    with open(os.path.join(os.path.dirname(__file__), name), "rb") as stream:
        return stream.read()


def _infer_results(shadow: ShadowFile) -> None:
    """Let mypy see what a helper with no annotation returns, which it would otherwise take for anything.

    Each `return` reports its value's class to the plugin, and each call that is checked later asks for it.
    """
    code = shadow.code
    for function in code.module.body:
        if not isinstance(function, Function) or function.returns:
            continue
        calls = _calls_of(code, function)
        if not calls or code.yields(function):
            continue
        results = code.returned(function)
        for number, result in enumerate(results):
            shadow.surround(result, f"{HELPERS}.gives({function.lineno}, {number}, ", ")")
        for value in _values_of(code, function, calls):
            if shadow.is_placed(value):
                shadow.surround(value, f"{HELPERS}.given({function.lineno}, {len(results)}, ", ")")


def _calls_of(code: PythonCode, function: Function) -> list[ast.Call]:
    uses = [use for use in code.uses(function.name) if own_function(code, use) is function]
    return [call for use in uses if (call := call_of(code, use))]


def _values_of(code: PythonCode, function: Function, calls: list[ast.Call]) -> Sequence[ast.expr]:
    """The expressions that have the function's result: the calls, or for an async one their `await`s."""
    if isinstance(function, ast.FunctionDef):
        return calls
    return [above for above in map(code.parent, calls) if isinstance(above, ast.Await)]
