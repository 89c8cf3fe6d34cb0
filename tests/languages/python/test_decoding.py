"""Source that its host imports is decoded as Python does it, and no rewrite changes what it means."""

import ast

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kilnfmt.core.decoding import Refused
from kilnfmt.languages.python.parsing import decode_module, syntax_dump
from tests.support.commands import kilnfmt
from tests.support.other_hosts import kerf_tool, write_kerf
from tests.support.projects import SHOUT, files_of, write_tool
from tests.support.team import approve

PIECES = [
    b"\n",
    b"\r\n",
    b"\r",
    b"\\",
    b"# note ",
    b'"""',
    b"X = 1",
    b"+AAo-",
    b"+AA0-",
    b"\\n",
    b"\\r",
    b"\xe9",
]
DORMANT = "\n\n# coding: utf-7\n# note+AAo-UNREAD = 1\n"


@settings(max_examples=1500)
@given(
    st.sampled_from(["utf-8", "latin-1", "utf-7", "unicode_escape"]),
    st.lists(st.sampled_from(PIECES), max_size=8),
)
def test_the_text_compiles_to_what_the_bytes_do_or_is_refused(encoding, pieces):
    data = f"# coding: {encoding}\n".encode() + b"".join(pieces) + b"\n"
    try:
        text = decode_module("t.py", data)
    except Refused:
        assert encoding != "latin-1"
        return
    assert syntax_dump(data) in (None, syntax_dump(text))


def test_line_ends_stay_so_that_digests_do():
    assert decode_module("t.py", b"\xef\xbb\xbfA = 1\r\nB = 2\rC = 3\n") == "A = 1\r\nB = 2\rC = 3\n"


def test_an_escaped_crlf_joins_lines_as_it_does_for_python():
    data = b'# coding: unicode_escape\n# note \\\r\nDOC = """\nRUNS = 1\n# """\n'
    assert [node.targets[0].id for node in ast.parse(decode_module("t.py", data)).body] == ["RUNS"]


@pytest.mark.parametrize("host", ["kerf", "kiln"])
def test_fmt_leaves_a_file_in_which_it_would_wake_a_coding_comment(tmp_path, host):
    if host == "kerf":
        path = write_kerf(tmp_path, {"t.py": (DORMANT + kerf_tool("t")).encode()}) / "tools/t.py"
    else:
        (path := write_tool(tmp_path, "1", "shout") / "tool.py").write_text(DORMANT + SHOUT)
    before = path.read_bytes()
    approve(tmp_path)
    result = kilnfmt(tmp_path, "fmt")
    assert (result.status, "as other code" in result.stderr, path.read_bytes()) == (1, True, before)


def test_fix_leaves_an_import_whose_removal_would_wake_one(tmp_path):
    (write_tool(tmp_path, "1", "shout") / "tool.py").write_text(f"import os\nimport re{DORMANT[1:]}{SHOUT}")
    before = files_of(tmp_path)
    kilnfmt(tmp_path, "check", "--fix")
    assert files_of(tmp_path) == before
