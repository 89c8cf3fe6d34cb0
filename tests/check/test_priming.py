"""Work that is done ahead of a hook changes no verdict."""

import pytest

from kilnfmt import check_tools, install_hooks, trust_tools
from kilnfmt.jobs.hooks.clean_states import is_known_quiet
from tests.support.commands import commit_all
from tests.support.projects import write_files, write_tool

FETCH = "import csv, yaml\n\n\ndef run(text: str) -> str:\n    return yaml.safe_lod(text) + csv.nothing\n"


@pytest.fixture
def cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("KILNFMT_CACHE_DIR", str(folder := tmp_path_factory.mktemp("cache")))
    return folder


@pytest.mark.slow
def test_install_has_mypy_read_what_the_tools_import(tmp_path, cache):
    write_tool(tmp_path, "101", "fetch", FETCH)
    commit_all(tmp_path)
    install_hooks(tmp_path)
    read = {path.name.partition(".")[0] for path in cache.glob("mypy/3.13/*")}
    assert {"builtins", "csv", "yaml"} <= read
    assert not any(name.startswith("_kilnfmt_") for name in read)


@pytest.mark.slow
def test_a_primed_check_finds_the_same(tmp_path, cache, monkeypatch):
    write_tool(tmp_path, "101", "fetch", FETCH)
    plain = list(check_tools(tmp_path, use_cache=False))
    monkeypatch.setattr("kilnfmt.check.engine._WORTH_PRIMING", 1)
    assert list(check_tools(tmp_path)) == plain
    assert "mypy:attr-defined" in [finding.rule for finding in plain]


def test_install_goes_through_with_settings_that_check_would_refuse(tmp_path):
    write_files(write_tool(tmp_path, "101", "shout").parents[1], {"kilnfmt.toml": "= nonsense"})
    commit_all(tmp_path)
    install_hooks(tmp_path)
    assert (tmp_path / ".git/hooks/pre-commit").exists()


def test_trust_spares_the_next_hook_its_scan_only_if_all_of_the_checkout_is_approved(tmp_path):
    write_tool(tmp_path / "first", "101", "shout")
    folder = write_tool(tmp_path / "second", "102", "yell")
    commit_all(tmp_path)
    install_hooks(tmp_path)
    trust_tools(tmp_path / "first", everything=True)
    assert not is_known_quiet(str(tmp_path))
    trust_tools(tmp_path / "second", everything=True)
    assert is_known_quiet(str(tmp_path))
    write_files(folder, {"tool.py": FETCH})
    assert not is_known_quiet(str(tmp_path))
