"""`check`, `fmt` and `explain`."""

import os
import sys
from collections.abc import Sequence

import click

import kilnfmt
from kilnfmt.cli.options import (
    clean_up_when_terminated,
    force_option,
    format_option,
    host_options,
    paths_argument,
    pre_commit_option,
    preview_options,
    warn,
)
from kilnfmt.cli.replay import Replay
from kilnfmt.core.wording import counted
from kilnfmt.errors import KilnfmtError
from kilnfmt.report.machine.documents import findings_json
from kilnfmt.report.terminal import Paint, print_error, show_progress, visible
from kilnfmt.report.text.check import commit_text, findings_text, summary


@click.command("check")
@paths_argument
@click.option("--staged", is_flag=True, help="Check what is staged in git. Older errors do not count.")
@click.option("--fix", is_flag=True, help="Apply the fixes that cannot change what working code does.")
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@click.option("--no-cache", is_flag=True, help="Neither read nor write the cache.")
@format_option("text", "json", "sarif", "github")
@host_options
@force_option
@pre_commit_option("As --staged, but take the PATHs from the working copy.")
@click.pass_obj
def check(
    replay: Replay,
    paths: Sequence[str],
    staged: bool,
    fix: bool,
    strict: bool,
    no_cache: bool,
    format_: str,
    options: dict[str, str],
    pre_commit: bool,
) -> int:
    """Validate, lint and type-check tools, without running them.

    PATH is a project, a folder or file in one, a folder that holds several, or else a tool's name or id.
    Exits 1 on an error.

    \b
    Examples:
      kilnfmt check
      kilnfmt check --staged
      kilnfmt check --strict --format github ../support
    """
    if fix and (staged or pre_commit):
        raise click.UsageError("--fix changes the working copy, so it cannot be used on what is staged.")
    clean_up_when_terminated()
    staged = staged or pre_commit
    named = () if pre_commit else paths
    unstaged = paths if pre_commit else ()
    findings = kilnfmt.check_tools(
        *named,
        staged=staged,
        unstaged=unstaged,
        fix=fix,
        strict=strict,
        use_cache=not no_cache,
        options=options,
        progress=_progress,
        _inputs=replay.inputs,
    )
    show_progress("")
    if pre_commit and not findings.passed and (status := _again_under_newer_python(findings)) is not None:
        return status
    for path in findings.fixed:
        print(f"Fixed {visible(path)}", file=sys.stderr)
    warn(findings.troubles)
    if format_ == "text":
        text = _text_report(findings, staged=staged, pre_commit=pre_commit)
    else:
        text = _machine_report(findings, format_)
    if format_ in ("sarif", "github"):
        replay.inputs.is_cacheable = False  # Where the repository starts is no part of a fingerprint.
    return replay.answer(text, int(not findings.passed))


def _again_under_newer_python(findings: "kilnfmt.Findings") -> int | None:
    """The exit status of this command line there. None if these findings stand."""
    import subprocess

    from kilnfmt.jobs.hooks.newer_python import command_under_newer_python, needs_newer_python

    if not any(map(needs_newer_python, findings)):
        return None
    try:
        command = command_under_newer_python()
    except KilnfmtError as error:
        warn([error])
        return None
    return subprocess.run([*command, *sys.argv[1:]]).returncode


def _text_report(findings: "kilnfmt.Findings", *, staged: bool, pre_commit: bool) -> str:
    if not findings:
        # A commit hook is silent when all is well.
        return "" if staged and not findings.older else summary(findings)
    # Git names the index to a commit's hooks, whoever installed them, and they pass no flag that tells.
    if pre_commit or (staged and "GIT_INDEX_FILE" in os.environ):
        return commit_text(findings, Paint())
    return f"{findings_text(findings, Paint())}\n\n{summary(findings)}"


def _machine_report(findings: "kilnfmt.Findings", format_: str) -> str:
    if format_ == "json":
        return findings_json(findings)
    from kilnfmt.jobs.check.explain import explain_reported
    from kilnfmt.report.machine.ci import findings_github, findings_sarif

    if format_ == "github":
        return findings_github(findings)
    return findings_sarif(findings, explain_reported(finding.rule for finding in findings))


def _progress(done: int, total: int) -> None:
    show_progress(f"Checking {done:,} of {total:,}" if done else f"Checking {total:,}...")


@click.command("fmt")
@paths_argument
@force_option
@preview_options
@click.pass_obj
def fmt(replay: Replay, paths: tuple[str, ...], dry_run: bool, check: bool) -> int:
    """Format metadata as Kiln writes it, and code as ruff does.

    Unknown keys and line ends are kept. What was approved before stays approved.

    \b
    Examples:
      kilnfmt fmt
      kilnfmt fmt --check
    """
    changed, skipped, troubles, examined = kilnfmt.format_tools(
        *paths, dry_run=dry_run, _inputs=replay.inputs
    )
    hint = "`kilnfmt check` shows the place"
    errors = tuple((f"{path} was left alone: {cause}", hint) for path, cause in skipped.items())
    for trouble in troubles:
        print_error(trouble)
    lines = [f"{'Would format' if dry_run else 'Formatted'} {visible(path)}" for path in changed]
    verb = "would change" if dry_run else "changed"
    lines.append(f"{len(changed):,} of {counted(examined, 'file')} {verb}.")
    status = 2 if troubles else int(bool(skipped or (check and changed)))
    return replay.answer("\n".join(lines), status, errors)


def _rule_names(ctx: click.Context, _: click.Parameter, typed: str) -> list[str]:
    return [rule.name for rule in kilnfmt.list_rules() if rule.name.startswith(typed)]


@click.command("explain")
@click.argument("name", metavar="[RULE]", required=False, shell_complete=_rule_names)
def explain(name: str | None) -> None:
    """Explain a rule, with a before and an after.

    With no RULE, list them all.

    \b
    Examples:
      kilnfmt explain
      kilnfmt explain optional-without-default
      kilnfmt explain ruff:F821
    """
    from kilnfmt.report.text.check import rule_list, rule_text

    if name is None:
        print(rule_list(kilnfmt.list_rules()))
    else:
        print(rule_text(kilnfmt.explain_rule(name), Paint()))
