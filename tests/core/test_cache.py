"""The two mechanisms that every cache uses."""

import os
from pathlib import Path

import pytest

from kilnfmt.core.cache import ResultCache, SealedFile, ValueCache, state_file
from kilnfmt.core.fingerprint import Inputs
from tests.support.projects import write_files


@pytest.fixture
def file(tmp_path):
    return SealedFile(str(tmp_path / "cache"), b"salt")


def having_read(root, content):
    inputs = Inputs()
    inputs.tree(str(write_files(root, {"a": content}))).read("a")
    return inputs


def test_a_result_is_given_only_for_the_same_bytes_and_the_oldest_goes_first(file, tmp_path):
    cache = ResultCache(file, size=2)
    for content in "123":
        cache.put(having_read(tmp_path / "files", content), f"result {content}")
    found = [cache.get(having_read(tmp_path / "files", content)) for content in "1234"]
    assert found == [None, "result 2", "result 3", None]


def test_a_result_that_rests_on_more_than_was_recorded_is_not_cached(file, tmp_path):
    inputs = having_read(tmp_path / "files", "1")
    inputs.is_cacheable = False
    ResultCache(file).put(inputs, "result")
    assert ResultCache(file).get(Inputs()) is None


def test_the_values_that_were_used_last_are_saved(file):
    cache = ValueCache(file)
    for key in "abc":
        cache.put(key, key.upper())
    cache.get("a")
    cache.save(most=2)
    reopened = ValueCache(file)
    assert reopened.latest() == ("a", "A")
    assert [reopened.get(key) for key in "abc"] == ["A", None, "C"]


def test_a_file_that_is_damaged_or_sealed_with_another_salt_is_absent(file, tmp_path):
    file.store({"key": "value"})
    assert len(ValueCache(file)) == 1
    assert len(ValueCache(SealedFile(str(tmp_path / "cache"), b"pepper"))) == 0
    (tmp_path / "cache").write_bytes((tmp_path / "cache").read_bytes().replace(b"value", b"other"))
    assert len(ValueCache(file)) == 0


def test_what_bears_on_approvals_is_private_and_in_the_state_folder(tmp_path):
    state_file(str(tmp_path), "verified", "1").store({})
    [path] = Path(os.environ["KILNFMT_STATE_DIR"]).rglob("*.verified")
    assert path.stat().st_mode & 0o077 == 0
