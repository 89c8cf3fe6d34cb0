"""The commands that write a Kiln project's tools."""

import click

import kilnfmt
from kilnfmt.cli.options import (
    ABOUT_TOOL,
    any_format_option,
    complete_tool,
    confirm,
    force_option,
    function_option,
    has_terminal,
    name_option,
    preview_options,
    replacing_force,
    tool_argument,
    undo_option,
    yes_option,
)
from kilnfmt.formats.registry import NEW_FORMATS
from kilnfmt.report.terminal import Paint
from kilnfmt.report.text.write import outcome_text, unapproved_text


@click.command("new")
@click.argument("name", required=False)
@click.option(
    "--from",
    "from_file",
    metavar="FILE.py[:FUNCTION]",
    type=click.Path(readable=False),
    help="Take the code, the schema and the descriptions from a function, even one written for a framework.",
)
@click.option("--server", metavar="COMMAND|URL", help="Make the entry for an MCP server instead.")
@click.option(
    "--secret",
    "secrets",
    metavar="NAME",
    multiple=True,
    help="With --server, a variable or a header whose value each user gives. May be repeated.",
)
@function_option("By default, it is made from NAME.")
@click.option("--description", metavar="TEXT", help="What the model is told about the tool.")
@any_format_option(
    f"It is that of the host: by default, {NEW_FORMATS[0]}.",
    type=click.Choice(NEW_FORMATS),
    default=NEW_FORMATS[0],
)
@yes_option("With --from or --server, approve what is shown.")
@force_option
def new(
    name: str | None,
    from_file: str | None,
    server: str | None,
    secrets: tuple[str, ...],
    function: str | None,
    description: str | None,
    format_: str,
    yes: bool,
) -> int:
    """Make a tool with its test, or an MCP server's entry.

    NAME is a display name or a function name; the other is made from it. The template is approved. With
    --from you are shown the code and what it can do, and asked. With --server you are asked too, and then
    whether to start the server and pin its tools; --yes never starts it.

    \b
    Examples:
      kilnfmt new "Word Count"
      kilnfmt new word_count --description "Count the words of a text."
      kilnfmt new --from scripts/text.py:word_count
      kilnfmt new word_count --format kerf
      kilnfmt new Tickets --server https://example.com/mcp --secret Authorization
    """
    if server is not None:
        if name is None or from_file or function or format_ != NEW_FORMATS[0]:
            raise click.UsageError("--server needs NAME, and takes no --from, --function or --format.")
        return _made_server(
            kilnfmt.new_server(None, name, server, secrets=secrets, description=description), yes
        )
    if secrets:
        raise click.UsageError("--secret goes with --server.")
    outcome = kilnfmt.new_tool(
        None, name, function=function, description=description, from_file=from_file, format=format_
    )
    made = "Made and approved" if outcome.is_approved else "Made"
    _show_and_offer(outcome, f"{made} {outcome.name}, called `{outcome.function_name}`:", "", yes)
    return int(not outcome.findings.passed)


def _made_server(outcome: "kilnfmt.Outcome", yes: bool) -> int:
    from kilnfmt.report.text.run import pinned_text

    is_approved = _show_and_offer(outcome, f"Made the server {outcome.name}:", "", yes)
    if is_approved and not yes and confirm("Start it now, to pin its tools?"):
        print(pinned_text(kilnfmt.pin_server(None, outcome.id or ""), Paint()))
    else:
        print(
            f"`kilnfmt pin {outcome.id}` starts it and records its tools, so that calls to them are checked."
        )
    return int(not outcome.findings.passed)


@click.command("schema", epilog=ABOUT_TOOL)
@tool_argument
@force_option
@preview_options
def schema(tool: str, dry_run: bool, check: bool) -> int:
    """Update a tool's schema from its signature and docstring.

    The change is shown. What the signature cannot say, such as a bound that you wrote by hand, is kept. If
    the tool was approved, it stays so.

    \b
    Examples:
      kilnfmt schema search_help
      kilnfmt schema search_help --check
    """
    outcome = kilnfmt.sync_schema(None, tool, check=dry_run)
    if outcome.diff:
        unchanged = f"The schema of {outcome.name} is out of step with its code:"
    else:
        unchanged = f"The schema of {outcome.name} is in step with its code."
    print(outcome_text(outcome, f"Updated the schema of {outcome.name}:", unchanged))
    return int(check and bool(outcome.diff))


@click.command("edit", epilog=ABOUT_TOOL)
@tool_argument
@click.option("--metadata", is_flag=True, help="Open the .kiln file instead of the code.")
@click.option("--tests", is_flag=True, help="Open the tests instead of the code.")
@yes_option("Approve what is shown.")
@force_option
def edit(tool: str, metadata: bool, tests: bool, yes: bool) -> int:
    """Open a tool in your editor, then check it.

    Uses $VISUAL or $EDITOR, which must wait until you close the file. You are then shown the diff and
    what the tool has gained, and asked to approve it. Exits 1 if the check finds an error.

    \b
    Examples:
      kilnfmt edit search_help
      EDITOR="code --wait" kilnfmt edit search_help --metadata
    """
    outcome = kilnfmt.edit_tool(None, tool, metadata=metadata, tests=tests)
    _show_and_offer(outcome, f"Edited {outcome.name}:", f"{outcome.name} is unchanged.", yes)
    return int(not outcome.findings.passed)


def _show_and_offer(outcome: "kilnfmt.Outcome", done: str, unchanged: str, yes: bool) -> bool:
    """Gives whether it was approved just now."""
    if not (outcome.unapproved and (yes or has_terminal())):
        print(outcome_text(outcome, done, unchanged))
        return False
    from kilnfmt.cli.approving import offer_written

    print(outcome_text(outcome, done, unchanged, mentions_approval=False), end="\n\n")
    is_approved = offer_written(outcome.unapproved, yes=yes)
    if not is_approved:
        print(unapproved_text(outcome))
    return is_approved


@click.command("rename", epilog=ABOUT_TOOL)
@tool_argument
@click.argument("new", required=False)
@name_option("This is the display name, and the folder follows it.")
@function_option("The calls to the tool follow it.")
@force_option
def rename(tool: str, new: str | None, name: str | None, function: str | None) -> None:
    """Rename a tool, with its folder or the calls to it.

    NEW is the function name if it is in snake_case, and else the display name. A display name that only
    spelt out the function name follows it, and so do evals that look for calls to it. Prompts and skills
    that use the old function name are reported, and not changed.

    \b
    Examples:
      kilnfmt rename search_help "Search The Manual"
      kilnfmt rename search_help search_manual
      kilnfmt rename search_help --name Manual --function search_manual
    """
    outcome = kilnfmt.rename_tool(None, tool, new, name=name, function=function)
    names = f"{outcome.name}, called `{outcome.function_name}`"
    print(outcome_text(outcome, f"It is now {names}:", f"It is already {names}."))


@click.command("replace")
@click.argument("tool", metavar="OLD", shell_complete=complete_tool)
@click.argument("successor", metavar="NEW", shell_complete=complete_tool)
@force_option
def replace(tool: str, successor: str) -> int:
    """Point all that uses a tool at its successor.

    Kiln's app edits a tool by cloning it. This moves the callers, judges and run configs of OLD to NEW,
    copies OLD's tests and snapshots, and archives OLD. It does not approve NEW. Exits 1 if the check
    then finds an error.

    \b
    Examples:
      kilnfmt replace search_help search_help_copy
      kilnfmt replace 204817 593022
    """
    outcome = kilnfmt.replace_tool(None, tool, successor)
    name = f"{outcome.name} ({outcome.id})"
    print(outcome_text(outcome, f"{name} has taken its place:", f"{name} has taken its place already."))
    return int(not outcome.findings.passed)


@click.command("archive", epilog=ABOUT_TOOL)
@tool_argument
@undo_option("Bring an archived tool back.")
@force_option
def archive(tool: str, undo: bool) -> None:
    """Hide a tool from Kiln's pickers.

    It still runs wherever it is already named. TOOL may also be an MCP server entry.

    \b
    Examples:
      kilnfmt archive search_help
      kilnfmt archive search_help --undo
    """
    outcome = kilnfmt.archive_tool(None, tool, undo=undo)
    if undo:
        print(outcome_text(outcome, f"Brought back {outcome.name}:", f"{outcome.name} is not archived."))
    else:
        print(outcome_text(outcome, f"Archived {outcome.name}:", f"{outcome.name} is already archived."))


@click.command("remove", epilog=ABOUT_TOOL)
@tool_argument
@replacing_force("a tool with files that are not committed")
def remove(tool: str, force: bool) -> None:
    """Delete a tool that nothing refers to.

    Its whole folder goes. Refused while a tool, a judge, a run config or a fine-tune names it, and
    without --force if git could not bring all of it back. TOOL may also be an MCP server entry.

    \b
    Example:
      kilnfmt remove search_help
    """
    outcome = kilnfmt.remove_tool(None, tool, force=force)
    print(outcome_text(outcome, f"Removed {outcome.name}:", mentions_approval=False))


@click.command("allow", epilog=ABOUT_TOOL)
@tool_argument
@click.argument("callees", metavar="CALLEE...", nargs=-1, required=True, shell_complete=complete_tool)
@undo_option("Take CALLEE off the allowlist.")
@force_option
def allow(tool: str, callees: tuple[str, ...], undo: bool) -> None:
    """Let a tool, a judge or a run config call a tool.

    For a run config, TOOL is its id, its name, TASK/NAME or its path.

    CALLEE is a code tool, a built-in such as add or llm, SERVER:TOOL for a tool of an MCP server, or the
    name of a RAG or task tool. A run config can also be given a skill.

    \b
    Examples:
      kilnfmt allow order_quote order_subtotal
      kilnfmt allow order_quote llm Inventory:get_stock
      kilnfmt allow order_quote --undo llm
      kilnfmt allow "Support/With Tools" order_quote
    """
    outcome = kilnfmt.allow_tool(None, tool, *callees, remove=undo)
    names = ", ".join(callees)
    if undo:
        done = f"{outcome.name} may no longer call {names}:"
        unchanged = f"{outcome.name} already may not call {names}."
    else:
        done = f"{outcome.name} may now call {names}:"
        unchanged = f"{outcome.name} may already call {names}."
    print(outcome_text(outcome, done, unchanged))
