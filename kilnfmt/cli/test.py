from contextlib import closing

import click

from kilnfmt.cli.running import runner_options
from kilnfmt.core.writing import write_atomic
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.discovery import projects_for
from kilnfmt.report.terminal import Paint, show_progress
from kilnfmt.report.tests import junit_xml, suite_text, summary_text
from kilnfmt.run.runner import Runner
from kilnfmt.run.testing import Suite, find_suites, run_suites


@click.command("test")
@click.argument("tools", metavar="[TOOL]...", nargs=-1)
@click.option("-k", "keyword", metavar="TEXT", help="Only the tests and snapshots whose names match.")
@click.option("--jobs", "-j", metavar="N", type=click.IntRange(1), help="How many folders run at once.")
@click.option(
    "--junit",
    "--junit-xml",
    "--junitxml",
    type=click.Path(dir_okay=False),
    help="Also write the results as JUnit XML.",
)
@runner_options
def command(
    tools: tuple[str, ...], keyword: str | None, jobs: int | None, junit: str | None, runner: Runner
) -> int:
    """Run tools' tests with pytest, and replay their snapshots.

    Each tool's folder runs apart from the others. Its tests, the tool and all that it can reach must
    be approved, unless you give --sandbox. TOOL is an id, a function name or a path.

    \b
    Examples:
      kilnfmt test
      kilnfmt test order_quote -k tax
      kilnfmt test --sandbox --junit results.xml
    """
    suites, paint = find_suites(projects_for(None, tools), tools), Paint()
    hint = "add a test_tool.py beside a tool.py, or record a call with `kilnfmt snapshot`"
    if tools and not suites:
        raise KilnfmtError(f"there are no tests or snapshots for {', '.join(tools)}", hint)
    done: list[Suite] = []
    show_progress(f"testing: 0 of {len(suites):,}")
    with closing(run_suites(suites, runner, jobs, keyword)) as results:
        for suite in results:
            done.append(suite)
            show_progress("")
            print(suite_text(suite, paint), flush=True)
            show_progress(f"testing: {len(done):,} of {len(suites):,}")
    show_progress("")
    print(summary_text(done, paint) if done else f"No tests or snapshots: {hint}.")
    if junit:
        write_atomic(junit, junit_xml(done))
    if keyword and not any(suite.cases for suite in done):
        raise KilnfmtError(f"no test or snapshot matches -k {keyword}", "check its spelling")
    return int(any(case.is_bad for suite in done for case in suite.cases))
