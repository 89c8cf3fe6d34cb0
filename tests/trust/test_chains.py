"""The work on a chain or a cycle of calls, and what is printed of it, grow no faster than the tools."""

import sys

import pytest

from tests.support.commands import kilnfmt
from tests.support.projects import write_tool


def chain(root, length, *, is_cycle=False):
    for number in range(length - 1):
        write_tool(root, str(number), f"t{number}", calls=[str(number + 1)])
    code = "import os\n\n\ndef run(text):\n    return os.popen(text).read()\n"
    write_tool(root, str(length - 1), "last", code, calls=["0"] * is_cycle)
    return root


def effort(root, arguments):
    """How many functions a command calls, which unlike its time is the same on every run, and its output."""
    calls = 0

    def count(*_):
        nonlocal calls
        calls += 1

    sys.setprofile(count)
    try:
        output = kilnfmt(root, *arguments).stdout
    finally:
        sys.setprofile(None)
    return calls, len(output)


@pytest.mark.slow
@pytest.mark.parametrize("is_cycle", [False, True])
def test_three_times_the_tools_cost_about_three_times_as_much(tmp_path, monkeypatch, is_cycle):
    monkeypatch.setattr("kilnfmt.limits.REACHED", 5)
    small, large = (chain(tmp_path / str(size), size, is_cycle=is_cycle) for size in (80, 240))
    kilnfmt(small, "diff")
    for arguments in (["diff"], ["status", "--format", "json"], ["trust", "--all", "--yes"]):
        for less, more in zip(effort(small, arguments), effort(large, arguments), strict=True):
            assert more < 3.3 * less, arguments


def test_a_long_way_to_a_capability_is_shown_by_its_ends(tmp_path):
    root = chain(tmp_path, 12)
    assert ", through T1 > T2 > T3 > 7 more > Last (" in kilnfmt(root, "diff", "t0").stdout
    assert ", through T7 > T8 > T9 > T10 > Last (" in kilnfmt(root, "diff", "t6").stdout


def test_the_nearest_unapproved_items_are_named_and_the_cut_is_not_hidden(tmp_path):
    root = chain(tmp_path, 103)
    kilnfmt(root, "trust", "t0", "--yes")
    first = kilnfmt(root, "status", "--format", "json").json["artifacts"][0]
    assert first["reaches_untrusted"] == [f"code_tools/{n} - T{n}/code_tool.kiln" for n in range(1, 101)]
    assert "reaches unapproved T1, T2, T3 and 97 more, at least" in kilnfmt(root, "status").stdout
