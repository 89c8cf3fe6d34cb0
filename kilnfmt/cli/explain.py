import click

from kilnfmt.check.rulebook import RuleBook
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.registry import FORMATS
from kilnfmt.report.rules import borrowed_rule_text, rule_list, rule_text
from kilnfmt.report.terminal import Paint


def _rule_names(ctx: click.Context, _: click.Parameter, typed: str) -> list[str]:
    return [name for name in RuleBook(FORMATS).by_name if name.startswith(typed)]


@click.command("explain")
@click.argument("name", metavar="[RULE]", required=False, shell_complete=_rule_names)
def command(name: str | None) -> None:
    """Explain a rule, with a before and an after.

    With no RULE, list them all.

    \b
    Examples:
      kilnfmt explain
      kilnfmt explain optional-without-default
      kilnfmt explain ruff:F821
    """
    if name is None:
        print(rule_list(RuleBook(FORMATS).by_name.values()))
    elif name in RuleBook(FORMATS).by_name:
        print(rule_text(RuleBook(FORMATS).by_name[name], Paint()))
    elif hint := RuleBook(FORMATS).why_unknown(name):
        raise KilnfmtError(f"there is no rule `{name}`", hint)
    else:
        from kilnfmt.check.checkers.ruff import ruff_explanation

        print(borrowed_rule_text(name, ruff_explanation(name[5:]) if name.startswith("ruff:") else ""))
