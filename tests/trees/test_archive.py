import random
import stat
import struct
import zipfile
import zlib

import pytest

from kilnfmt import limits
from kilnfmt.errors import KilnfmtError
from kilnfmt.formats.discovery import open_path, open_source, select_in
from kilnfmt.trees import archive
from kilnfmt.trees.base import Unreadable
from kilnfmt.trust.digest import digest_of
from tests.support.commands import commit_all, git
from tests.support.projects import files_of, write_tool
from tests.support.received import write_zip, zipped


def contents(selection):
    return [(a.path, digest_of(a), a.problems) for project in selection.projects for a in project.artifacts]


def read(path):
    with open_source(str(path)) as source:
        assert not source.is_local
        return contents(select_in(source))


def link(name):
    info = zipfile.ZipInfo(name)
    info.external_attr = (stat.S_IFLNK | 0o777) << 16
    return info


class Unflagged(zipfile.ZipInfo):
    """A name in UTF-8 without the flag that says so, as macOS writes it."""

    def _encodeFilenameFlags(self):
        return self.filename.encode(), self.flag_bits


@pytest.fixture
def shop(shop):
    write_tool(shop, "104", "café_価格")
    return shop


def test_a_zip_from_git_archive_reads_like_the_folder(shop, tmp_path):
    commit_all(shop)
    git(shop, "archive", "--prefix=shop-main/", "-o", tmp_path / "a.zip", "HEAD")
    assert read(tmp_path / "a.zip") == contents(open_path(shop))


def test_a_zip_from_macos_reads_like_the_folder(shop, tmp_path):
    members = {Unflagged(f"shop/{name}"): data for name, data in files_of(shop).items()}
    members |= {f"__MACOSX/shop/{name}": b"\0\5\26\7" for name in files_of(shop)} | {".DS_Store": b"\0"}
    assert read(write_zip(tmp_path / "download", members)) == contents(open_path(shop))


def test_a_zip_from_windows_with_no_wrapper_reads_like_the_folder(shop, tmp_path):
    members = {name.replace("/", "\\"): data for name, data in files_of(shop).items()}
    assert read(write_zip(tmp_path / "A.ZIP", members)) == contents(open_path(shop))


def test_a_projects_own_folder_is_not_taken_for_a_wrapper(shop, tmp_path):
    found = read(zipped(shop / "code_tools", tmp_path / "a.zip", "code_tools/"))
    assert found[0][0] == "code_tools/101 - Shout/code_tool.kiln"


@pytest.mark.parametrize("name", ["../a", "shop/../../a", "/etc/a", "C:\\a", "..\\a", "a/" * 101 + "b"])
def test_a_path_that_leaves_the_zip_is_refused(shop, tmp_path, name):
    with pytest.raises(KilnfmtError, match=r"leads out|levels deep"):
        read(zipped(shop, tmp_path / "a.zip", extra={name: "x"}))


def test_a_second_name_in_the_extra_field_is_the_one_that_counts(shop, tmp_path):
    info = zipfile.ZipInfo("notes.txt")
    field = b"\1" + struct.pack("<L", zlib.crc32(b"notes.txt")) + b"../a"
    info.extra = struct.pack("<HH", 0x7075, len(field)) + field
    with pytest.raises(KilnfmtError, match="leads out"):
        read(zipped(shop, tmp_path / "a.zip", extra={info: "x"}))


def test_a_file_below_a_link_is_refused(shop, tmp_path):
    with pytest.raises(KilnfmtError, match="both as a folder"):
        read(zipped(shop, tmp_path / "a.zip", extra={link("out"): str(tmp_path), "out/b/c": "x"}))


def test_links_are_followed_only_inside_the_zip(tmp_path):
    (tmp_path / "secret").write_text("s")
    members = {"a": "text", link("in"): "a", link("up"): "../secret", link("abs"): str(tmp_path / "secret")}
    with archive.open_zip(str(write_zip(tmp_path / "a.zip", members | {link("loop"): "loop"}))) as tree:
        assert tree.read("in") == b"text"
        for name in ("up", "abs", "loop"):
            with pytest.raises(Unreadable, match="link"):
                tree.read(name)


@pytest.mark.parametrize("twin", ["./code_tools/101 - Shout/tool.py", "code_tools/101 - Shout/TOOL.PY"])
def test_a_file_that_is_there_twice_is_unreadable(shop, tmp_path, twin):
    problems = read(zipped(shop, tmp_path / "a.zip", extra={twin: "import os"}))[0][2]
    assert "in the zip twice" in problems[0].message


def test_a_huge_expansion_is_refused_before_anything_is_inflated(shop, tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "INFLATED_BYTES", 1 << 20)
    with pytest.raises(KilnfmtError, match="would expand"):
        read(zipped(shop, tmp_path / "a.zip", extra={"data": bytes(4 << 20)}))


def test_reading_stops_at_the_allowance(shop, tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "INFLATED_BYTES", 1000)
    with pytest.raises(KilnfmtError, match="the most that kilnfmt reads from a zip"):
        read(zipped(shop, tmp_path / "a.zip"))


def test_too_many_names_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "CONTENTS_BYTES", 100_000)
    with pytest.raises(KilnfmtError, match="too many files"):
        read(write_zip(tmp_path / "a.zip", {str(n): "" for n in range(3000)}))


def test_members_that_cannot_be_inflated_safely_are_unreadable(tmp_path):
    other = zipfile.ZipInfo("bzip2")
    other.compress_type = zipfile.ZIP_BZIP2
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as writer:
        for name, size in (("large", limits.FILE_BYTES + 1), ("liar", 1 << 20), ("locked", 1), (other, 1)):
            writer.writestr(name, bytes(size))
        writer.getinfo("liar").file_size = 10
        writer.getinfo("locked").flag_bits |= 1
    causes = {"large": "larger than", "liar": "damaged", "locked": "encrypted", "bzip2": "deflate"}
    with archive.open_zip(str(tmp_path / "a.zip")) as tree:
        for name, cause in causes.items():
            with pytest.raises(Unreadable, match=cause):
                tree.read(name)


def test_a_damaged_zip_gives_an_error_or_a_problem_and_never_other_code(shop, tmp_path):
    whole = zipped(shop, tmp_path / "a.zip", "shop/").read_bytes()
    good = set(files_of(shop).values())
    chance, outcomes = random.Random(7), set()
    for _ in range(400):
        data = bytearray(whole[: chance.randrange(len(whole))] if chance.random() < 0.1 else whole)
        for _ in range(chance.randint(1, 4) if data else 0):
            data[chance.randrange(len(data))] = chance.choice([0, 255, chance.randrange(256)])
        (tmp_path / "b.zip").write_bytes(data)
        try:
            with open_source(str(tmp_path / "b.zip")) as source:
                found = [artifact for project in select_in(source).projects for artifact in project.artifacts]
        except KilnfmtError:
            outcomes.add("refused")
            continue
        outcomes |= {"problem" if a.problems else good.issuperset(a.files.values()) for a in found}
    assert outcomes == {"refused", "problem", True}
