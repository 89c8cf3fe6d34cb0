"""A cached answer always equals an uncached one."""

import os
import random
import subprocess

import pytest

from kilnfmt import limits
from kilnfmt.core.cache import CacheFolder
from tests.support.commands import KILNFMT, errors, findings, kilnfmt, kilnfmt_process, states
from tests.support.projects import write_files, write_tool

pytestmark = pytest.mark.slow

BROKEN = "def run(text: str) -> str:\n    return text - 1\n"
CODE = "code_tools/101 - Shout/tool.py"
# Each pair has one length, so that swapping them keeps a file's size.
SWAPS = [
    (CODE, b"upper", b"uppre"),
    ("code_tools/101 - Shout/code_tool.kiln", b'"shout"', b'"shoot"'),
    ("code_tools/101 - Shout/code_tool.kiln", b'"type": "string"', b'"type": "number"'),
    ("code_tools/101 - Shout/code_tool.kiln", b'"id": "101"', b'"id": "103"'),
    ("code_tools/102 - Greet/tool.py", b"text=text", b"txet=text"),
    ("external_tool_servers/301 - Depot/external_tool_server.kiln", b'"301"', b'"302"'),
    ("kilnfmt.toml", b'["secret"]', b'["mypy"]  '),
    ("../kilnfmt.toml", b'["secret"]', b'["ruff"]  '),
]


def swap(root, name, one, other):
    path = root / name
    before, data = path.stat(), path.read_bytes()
    path.write_bytes(data.replace(one, other) if one in data else data.replace(other, one))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def toggle(path, content):
    path.unlink() if path.exists() else path.write_text(content)


@pytest.mark.parametrize("seed", [1, 2])
def test_random_edits_that_keep_size_and_mtime_never_fool_the_cache(shop, seed, tmp_path, monkeypatch):
    chance = random.Random(seed)
    write_files(
        shop, {"code_tools/103 - Stock/tool.py": "import extra\n\n\ndef run(text):\n    return text\n"}
    )
    write_files(shop, {"kilnfmt.toml": 'ignore = ["secret"]', "../kilnfmt.toml": 'ignore = ["secret"]'})
    answers = set()
    for _ in range(7):
        for name, one, other in chance.sample(SWAPS, 2):
            if (shop / name).exists():
                swap(shop, name, one, other)
        toggle(
            shop / chance.choice(["code_tools/103 - Stock/extra.py", "kilnfmt.toml"]), 'ignore = ["secret"]'
        )
        cached = findings(shop)
        assert findings(shop) == cached == findings(shop, "--no-cache")
        answers.add(str(cached))
    assert len(answers) > 3


def test_an_unchanged_project_starts_no_checker(shop, monkeypatch):
    write_files(shop, {CODE: BROKEN})
    first = kilnfmt(shop, "check")
    monkeypatch.setattr(subprocess, "Popen", None)
    assert kilnfmt(shop, "check") == first
    assert errors(shop, "--strict") == ["mypy:operator"]


def test_status_is_never_answered_from_before_a_change(shop):
    assert set(states(shop).values()) == {"new"}
    kilnfmt(shop, "trust", "--all", "--yes")
    assert set(states(shop).values()) == set(states(shop).values()) == {"trusted"}
    swap(shop, *SWAPS[0])
    assert states(shop)["code_tool", "101"] == "changed"
    kilnfmt(shop, "untrust", "--all")
    assert set(states(shop).values()) == {"new"}


@pytest.mark.parametrize(
    "damage", [lambda data: data[: len(data) // 2], lambda data: data.replace(b"error", b"errer")]
)
def test_a_damaged_cache_changes_nothing(shop, tmp_path, monkeypatch, damage):
    monkeypatch.setenv("KILNFMT_CACHE_DIR", str(tmp_path / "cache"))
    write_files(shop, {CODE: BROKEN})
    first = kilnfmt(shop, "check")
    for path in (path for path in (tmp_path / "cache").rglob("*") if path.is_file()):
        path.write_bytes(damage(path.read_bytes()))
    assert kilnfmt(shop, "check") == first


def test_a_cache_that_cannot_be_made_is_done_without(shop, tmp_path, monkeypatch):
    monkeypatch.setenv("KILNFMT_CACHE_DIR", str(write_files(tmp_path, {"file": ""}) / "file/cache"))
    write_files(shop, {CODE: BROKEN})
    assert errors(shop) == ["mypy:operator"]


def test_parallel_checks_share_a_new_cache_and_leave_no_code_in_it(shop, tmp_path, monkeypatch):
    monkeypatch.setenv("KILNFMT_CACHE_DIR", str(tmp_path / "cache"))
    write_files(shop, {CODE: BROKEN})
    runs = [
        subprocess.Popen([*KILNFMT, "check"], cwd=shop, stdout=subprocess.PIPE, text=True) for _ in range(4)
    ]
    assert {run.communicate()[0] for run in runs} == {kilnfmt(shop, "check", "--no-cache").stdout}
    assert not list((tmp_path / "cache").rglob("_kilnfmt_*"))


def test_the_cache_is_bounded(tmp_path, monkeypatch):
    monkeypatch.setenv("KILNFMT_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(limits, "CACHE_BYTES", 5_000)
    cache = CacheFolder()
    for number in range(20):
        cache.file(str(number)).store(bytes(1_000))
    cache.prune()
    assert sum(cache.file(str(number)).load() is not None for number in range(20)) == 4


def test_a_project_that_is_compared_on_two_cores_shows_every_change(tmp_path):
    folders = [write_tool(tmp_path, str(number), f"t{number}") for number in range(400)]
    kilnfmt(tmp_path, "trust", "--all", "--yes")
    for name in ("tool.py", "code_tool.kiln"):
        assert [kilnfmt_process(tmp_path, "status").status for _ in range(2)] == [0, 0]
        swap(folders[7], name, b"text", b"txet")
        assert kilnfmt_process(tmp_path, "status").status == 1
        swap(folders[7], name, b"txet", b"text")
