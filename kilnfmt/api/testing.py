"""Run tools' tests, and replay their snapshots."""

from collections.abc import Callable
from contextlib import closing
from typing import Unpack

from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.discovery import Where, projects_for
from kilnfmt.run.runner import RunOptions, runner_for
from kilnfmt.run.testing import Suite, find_suites, run_suites

NO_TESTS_HINT = "add a test_tool.py beside a tool.py, or record a call with `kilnfmt snapshot`"


def run_tests(
    project: Where = None,
    *tools: str,
    keyword: str | None = None,
    jobs: int | None = None,
    progress: Callable[[list[Suite], int], object] | None = None,
    **how: Unpack[RunOptions],
) -> list[Suite]:
    """A result for each of `tools`, or of all, that has tests or snapshots.

    `progress` is given the results so far and the number to expect: at the start, and after each.
    """
    runner, suites = runner_for(**how), find_suites(projects_for(project, tools), tools)
    if tools and not suites:
        raise KilnfmtError(f"there are no tests or snapshots for {', '.join(tools)}", NO_TESTS_HINT)
    done: list[Suite] = []
    tell = progress or (lambda *_: None)
    tell(done, len(suites))
    with closing(run_suites(suites, runner, jobs, keyword)) as results:
        for suite in results:
            done.append(suite)
            tell(done, len(suites))
    if keyword and not any(suite.cases for suite in done):
        raise KilnfmtError(f"no test or snapshot matches -k {keyword}", "check its spelling")
    return done
