"""Servers whose command downloads a package."""

import json
import shlex

import pytest

from kilnfmt.review.endpoints import server_uses
from kilnfmt.review.packages import downloads
from tests.support.commands import findings
from tests.support.projects import write_files, write_server

COMMIT = "0123456789abcdef0123456789abcdef01234567"


def entry(line):
    command, *arguments = shlex.split(line)
    return {"properties": {"command": command, "args": arguments}}


@pytest.mark.parametrize(
    ("line", "loose", "exact"),
    [
        ("npx -y {} /data", "@scope/depot", "@scope/depot@1.2.3"),
        ("npx {}", "depot@latest", "depot@1.2.3-rc.1"),
        ("npx {}", "depot@^1.2.3", "depot@2025.7.1"),
        ("npx {}", "depot@1.2", "depot@${VERSION}"),
        ("npx --registry https://example.invalid -p {} serve", "depot", "depot@1.2.3"),
        ("npx --package={} -- serve", "depot@1.x", "depot@1.2.3"),
        ("npx {}", "github:team/depot#main", f"github:team/depot#{COMMIT}"),
        ("npx -y proxy@1.0.0 -- uvx {}", "depot", "depot==1.2"),
        (r"'C:\Program Files\nodejs\npx.cmd' {}", "depot", "depot@1.2.3"),
        ("'npx -y {}'", "depot", "depot@1.2.3"),
        ("cmd /c npx -y {}", "depot", "depot@1.2.3"),
        ("bash -lc 'cd /srv && exec /usr/bin/npx {}'", "depot", "depot@1.2.3"),
        ("env A=1 bunx --bun {}", "depot", "depot@1.2.3"),
        ("pnpm --silent dlx {}", "depot", "depot@1.2.3"),
        ("yarn dlx {}", "depot", "depot@1.2.3"),
        ("npm exec --yes -- {}", "depot", "depot@1.2.3"),
        ("uvx --python 3.12 {} --port 1.2.3", "depot", "depot@1.2"),
        ("uvx {}", "depot@latest", "depot[cli]==0.6"),
        ("uvx --from {} serve", "depot>=1.2", "depot==1.2"),
        ("uvx --from={} serve", "depot==1.*", "depot===1.2"),
        ("uvx --with other==1.0 {}", "depot", "depot==1.2"),
        ("uvx --from {} serve", "git+https://example.invalid/d", "git+https://example.invalid/d@v1.2.3"),
        (
            "uvx --from {} serve",
            "git+ssh://git@example.invalid/d@main",
            f"git+ssh://example.invalid/d@{COMMIT}",
        ),
        ("uv --directory /srv tool run {}", "depot", "depot==1.2"),
        ("uv run --with {} server.py", "depot", "depot==1.2"),
        ("python -m pipx run --spec {} serve", "depot", "depot==1.2"),
    ],
)
def test_only_an_exact_version_pins(line, loose, exact):
    for package, unpinned in ((loose, [loose]), (exact, [])):
        assert [d.package for d in downloads(entry(line.format(package))) if not d.is_pinned] == unpinned


@pytest.mark.parametrize(
    "line",
    [
        *("npx", "npx -p", "npx ./server", "npx --no-install depot", "uvx --from . serve", "npm run start"),
        *("uv run server.py", "uv run depot", "pipx run server.py", "bun run x", "python -m depot"),
        "uvx --exclude-newer 2026-01-01 depot",
    ],
)
def test_what_is_local_or_settled_otherwise_is_no_download(line):
    assert list(downloads(entry(line))) == []


@pytest.mark.parametrize("arguments", [None, "depot", [1, None, {}], {"a": "b"}])
def test_arguments_of_the_wrong_type_are_passed_over(arguments):
    assert list(downloads({"properties": {"command": "npx", "args": arguments}})) == []


def test_review_sees_a_download_behind_a_shell():
    assert "npx downloads what it runs" in [use[2] for use in server_uses(entry("cmd /c npx depot@1.2.3"))]


def test_check_warns_of_a_kiln_server_and_repeats_no_token(shop):
    write_server(shop, "302", "Rain", command="uvx", args=["git+https://me:hunter2@example.invalid/rain"])
    (found,) = [finding for finding in findings(shop) if finding["rule"] == "unpinned-server"]
    assert found["severity"] == "warning"
    assert "hunter2" not in json.dumps(found)


def test_check_points_at_each_loose_server_of_kerf(tmp_path):
    packages = {"a": "depot@1.2.3", "b": "depot", "c": "depot"}
    lines = [f'"{name}": {{"command": "npx", "args": ["{package}"]}}' for name, package in packages.items()]
    write_files(tmp_path, {".kerf": "", "mcp.json": '{"mcpServers": {\n' + ",\n".join(lines) + "}}"})
    assert [(f["rule"], f["line"]) for f in findings(tmp_path)] == [("unpinned-server", n) for n in (3, 4)]
