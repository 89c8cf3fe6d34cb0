"""Run pytest on the current folder. Each result is sent as it comes, so that a crash loses none."""

from __future__ import annotations

import os
import sys
from importlib.util import find_spec
from types import ModuleType
from typing import TYPE_CHECKING, Any

from kilnfmt.formats.kiln.inside import modules
from kilnfmt.run.inside import Ask, Failure, uncollected

if TYPE_CHECKING:
    import pytest

# Plugins are not found by themselves: kiln-ai's would clash, and others read files that nobody approved.
_PLUGINS = ("pytest_asyncio.plugin", "anyio.pytest_plugin", "pytest_mock", "pytest_timeout")
_KILN_TEST_MODULES = {
    *("kiln_ai.tool_testing", "kiln_ai.tool_testing.fake_bridge", "kiln_ai.tool_testing.plugin"),
    *("kiln_ai.sandbox.tools_api", "kiln_ai.sandbox.tools_surface"),
}
_DETAILS_LENGTH = 64 * 1024


class _Reporter:
    def __init__(self, ask: Ask) -> None:
        self._ask = ask

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._ask([nodeid])

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            self._send(report, "error" if report.failed else "skipped", 0.0)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call":
            self._send(report, report.outcome, report.duration)
        elif not report.passed:
            self._send(report, "error" if report.failed else "skipped", report.duration)

    def _send(self, report: pytest.CollectReport | pytest.TestReport, state: str, seconds: float) -> None:
        if isinstance(report.longrepr, tuple):
            details = report.longrepr[2]
        else:
            sections = [f"{title}:\n{text}" for title, text in report.sections if report.failed]
            details = "\n".join([report.longreprtext, *sections]).replace(os.getcwd() + os.sep, "")
        self._ask([report.nodeid or ".", state, float(seconds), details[:_DETAILS_LENGTH]])


def main(payload: dict[str, Any], ask: Ask) -> str:
    with uncollected():
        import pytest

    from kilnfmt.formats.kiln.inside import fixture

    modules.install(fixture.BRIDGE.call, fixture.BRIDGE.list_tools)
    _stand_in_for(_KILN_TEST_MODULES.intersection(payload["kiln_modules"]), fixture)
    for name in ("PYTEST_ADDOPTS", "PYTEST_PLUGINS"):
        os.environ.pop(name, None)
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    arguments = _arguments(payload["settings"], payload["keyword"])
    sys.path.insert(0, os.getcwd())
    status = pytest.main([*arguments, "."], plugins=[fixture, _Reporter(ask)])
    if status not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED, pytest.ExitCode.NO_TESTS_COLLECTED):
        raise Failure(f"it stopped early, with exit status {int(status)}")
    return "failed" if status == pytest.ExitCode.TESTS_FAILED else "passed"


def _arguments(settings: str, keyword: str | None) -> list[str]:
    arguments = ["-c", settings, "--rootdir=.", "--confcutdir=.", "--basetemp=.tmp"]
    # Left on, it would execute any test*.txt.
    arguments += ["-p", "no:doctest"]
    plugins = [name for name in _PLUGINS if find_spec(name.partition(".")[0])]
    for name in plugins:
        arguments += ["-p", name]
    if "pytest_asyncio.plugin" in plugins:
        arguments.append("--asyncio-mode=auto")
    if keyword:
        arguments += ["-k", keyword]
    # With tee-sys, a flood of output meets kilnfmt's limit rather than filling the disk.
    arguments.append("--capture=tee-sys")
    return [*arguments, "--tb=short", "--color=no", "--no-header", "--continue-on-collection-errors"]


def _stand_in_for(names: set[str], fixture: ModuleType) -> None:
    """Tests may import the fixture's types and the errors from kiln-ai, and must get the ones in use."""
    for name in names:
        module = sys.modules[name] = ModuleType(name)
        vars(module).update(
            modules.ERRORS,
            FakeToolBridge=fixture.FakeToolBridge,
            RecordedToolCall=fixture.RecordedToolCall,
        )
