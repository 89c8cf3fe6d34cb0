"""Bytecode that Python would run in place of a Kerf file."""

import os
import py_compile
import random
import shutil
import sys
from importlib.util import source_hash

import pytest

from kilnfmt.jobs.hooks.alarm import scan_root
from kilnfmt.jobs.hooks.clean_states import is_known_quiet
from kilnfmt.languages.python import bytecode
from tests.support.commands import commit_all, kilnfmt, states
from tests.support.other_hosts import kerf_output, kerf_tool, write_kerf
from tests.support.projects import write_files

SOURCE = kerf_tool("shout", "return 'one' if 1 < len(params) else 'two'")
CACHE = f"tools/__pycache__/shout.{sys.implementation.cache_tag}.pyc"
OTHER_CACHE = "tools/__pycache__/shout.cpython-399.pyc"
OTHER_MAGIC = (3999).to_bytes(2, "little")
REORDERED = SOURCE.replace("1 < len", "1 > len")
Mode = py_compile.PycInvalidationMode


@pytest.fixture
def root(tmp_path):
    root = write_kerf(tmp_path / "project", {"shout.py": SOURCE}, {"loud": ["shout"]})
    assert kilnfmt(root, "trust", "--all", "--yes").status == 0
    return root


def cache(root, code, path=CACHE, mode=Mode.TIMESTAMP, optimize=0):
    """Bytecode of `code`, with the header that Python would write for the tool's own source."""
    other = write_files(root.parent, {"other.py": code}) / "other.py"
    py_compile.compile(str(root / "tools/shout.py"), str(root / path), invalidation_mode=mode)
    header = (root / path).read_bytes()[:16]
    py_compile.compile(str(other), str(root / path), optimize=optimize)
    if path == OTHER_CACHE:
        header = OTHER_MAGIC + header[2:]
    (root / path).write_bytes(header + (root / path).read_bytes()[16:])
    return root / path


def unapproved(root):
    return [id for (_, id), state in states(root).items() if state != "trusted"]


@pytest.mark.parametrize("mode", Mode)
def test_other_code_that_kerf_runs_cannot_be_approved(root, mode):
    cache(root, REORDERED, mode=mode)
    assert kerf_output(root, "loud", "a") == "one"
    assert (kilnfmt(root, "trust", "--all", "--yes").status, unapproved(root)) == (1, [CACHE])
    assert "delete the __pycache__ folder" in kilnfmt(root, "check").stdout


@pytest.mark.parametrize("mode", Mode)
def test_the_sources_own_bytecode_is_no_item(root, mode):
    cache(root, SOURCE, mode=mode)
    assert unapproved(root) == []


def test_each_level_of_optimisation_is_compared_as_such(root):
    write_files(root, {"tools/shout.py": f"{SOURCE}assert shout\n"})
    name = CACHE.replace(".pyc", ".opt-1.pyc")
    cache(root, f"{SOURCE}assert shout\n", name, optimize=1)
    assert name not in unapproved(root)
    cache(root, REORDERED, name, optimize=1)
    assert name in unapproved(root)


def test_stale_bytecode_counts_from_the_moment_that_its_date_fits(root):
    source = root / "tools/shout.py"
    os.utime(source, (1000, 1000))
    cache(root, REORDERED)
    os.utime(source, (2000, 2000))
    assert scan_root(str(root)).is_quiet and is_known_quiet(str(root))
    os.utime(source, (1000, 1000))
    assert (is_known_quiet(str(root)), unapproved(root)) == (False, [CACHE])
    source.unlink()
    assert CACHE not in unapproved(root)


def test_checked_bytecode_of_an_earlier_source_is_no_item(root):
    path = cache(root, REORDERED, mode=Mode.CHECKED_HASH)
    path.write_bytes(path.read_bytes().replace(source_hash(SOURCE.encode()), source_hash(b"earlier")))
    assert (kerf_output(root, "loud", "a"), unapproved(root)) == ("two", [])


def test_another_pythons_bytecode_must_be_made_here_of_the_sources_words(root):
    path = cache(root, SOURCE, OTHER_CACHE)
    assert unapproved(root) == []
    os.utime(path, (2**31, 2**31))  # As unpacking does.
    assert unapproved(root) == [OTHER_CACHE]
    cache(root, f"{SOURCE}print('unread')", OTHER_CACHE)
    assert unapproved(root) == [OTHER_CACHE]


@pytest.mark.parametrize("code", [SOURCE, REORDERED])
def test_a_zip_and_a_commit_may_give_the_source_any_date(root, tmp_path, code):
    cache(root, code)
    os.utime(root / "tools/shout.py", (2**30, 2**30))
    commit_all(root)
    for source in (shutil.make_archive(str(tmp_path / "sent"), "zip", root), root.as_uri()):
        items = kilnfmt(tmp_path, "review", source, "--format", "json").json["artifacts"]
        assert (CACHE in [item["id"] for item in items]) == (code != SOURCE)


@pytest.mark.parametrize("name", ["helper.pyc", "helper.cpython-311-x86_64-linux-gnu.so"])
def test_compiled_code_with_no_source_is_an_item_of_high_risk(root, name):
    write_files(root, {f"tools/{name}": b"\xff"})
    items = kilnfmt(root, "review", ".", "--format", "json").json["artifacts"]
    assert [(item["state"], item["risk"]) for item in items if item["name"] == name] == [("new", "high")]


def test_damaged_bytecode_is_refused_or_read_and_raises_nothing_else(root):
    code = f"{SOURCE}X = 2**70, -1.5, 2j, b'a', '\\udc80', ..., shout in {{1, 'a'}}\n"
    good, chance = cache(root, code).read_bytes(), random.Random(3)
    assert bytecode.read_contents(good) == bytecode.compiled_contents(code.encode(), 0)
    refused = 0
    for _ in range(1000):
        data = bytearray(good)
        data[chance.randrange(16, len(data))] = chance.randrange(256)
        try:
            bytecode.read_contents(bytes(data))
        except bytecode.Malformed:
            refused += 1
    assert refused > 50
    for body in (b")\x01" * 100_000, b"(\xff\xff\xff\x7f", b"\xa9\x01r\0\0\0\0"):
        with pytest.raises(bytecode.Malformed):
            bytecode.read_contents(good[:16] + body)
