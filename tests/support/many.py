"""Check many small projects in one run, so that a table of cases pays for mypy once."""

from collections import defaultdict

from tests.support.commands import findings


def check_each(root):
    """The findings for each folder in `root`."""
    found = defaultdict(list)
    for finding in findings(root):
        found[finding["path"].split("/")[0]].append(finding)
    return found
