"""Finding imports without a parser, and the files that they mean."""

import ast
import os
import random
from importlib.machinery import FileFinder, SourceFileLoader
from types import SimpleNamespace

import pytest

from kilnfmt.languages.python.imports import ALWAYS_STANDARD, files_that_may_run, imports_in, resolve
from kilnfmt.languages.python.standard import VERSIONS, standard_modules
from tests.generated import ROOT
from tests.support.projects import write_files

AWKWARD = [
    "import a . b as c, d",
    "from.import a\nfrom ..b.c import(d as e,  # f)\n g,)",
    "x = 1; import a\rif x: from b import *\r",
    "from a \\\r\n  import b, \\\r\n  c\r\n",
    "# \\\nimport a",
    "x = '#'; import a\ny = '''\nimport b\n'''",
    "def f():\n    yield from a\n    raise b from c\nimport d",
    "import \uff53hop",
    "important = from_ = 1",
]


def parsed_imports(text):
    found = set()
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Import):
            found |= {(0, alias.name) for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            found |= {(node.level, f"{node.module or ''}.{alias.name}".lstrip(".")) for alias in node.names}
    return found


@pytest.mark.parametrize("text", AWKWARD)
def test_it_finds_what_the_parser_finds(text):
    assert set(imports_in(text)) == parsed_imports(text)


def test_it_agrees_with_the_parser_on_real_code():
    texts = [path.read_text("utf-8") for path in (ROOT / "kilnfmt/formats/programs").rglob("*.py")]
    assert len(texts) > 5
    assert [set(imports_in(text)) for text in texts] == list(map(parsed_imports, texts))


def test_what_counts_as_standard_is_so_in_every_python():
    everywhere = frozenset.intersection(*map(standard_modules, VERSIONS))
    assert {"json", "__future__"} <= ALWAYS_STANDARD <= everywhere | {"tomllib"}


DISK = SimpleNamespace(is_file=os.path.isfile, is_folder=os.path.isdir)
NAMES = [f"{a}.{b}.{c}" for a in "ab" for b in "ab" for c in "ab"]


def random_layout(chance, folder, depth=0):
    """Modules, packages and plain folders, which often share a name."""
    for name in "ab":
        if chance.random() < 0.3:
            yield f"{folder}/{name}.py"
        if depth < 3 and chance.random() < 0.7:
            yield f"{folder}/{name}/" + chance.choice(["__init__.py", "notes.txt", "notes.txt"])
            yield from random_layout(chance, f"{folder}/{name}", depth + 1)


def found_by_python(name, folders):
    """The file and the folders of each module on the way. Nothing is imported."""
    found = []
    for part in name.split("."):
        specs = [FileFinder(folder, (SourceFileLoader, [".py"])).find_spec(part) for folder in folders]
        specs = [spec for spec in specs if spec]
        if not specs:
            break
        # As `PathFinder` does, which would itself look for a namespace's parent in `sys.modules`.
        chosen = [spec for spec in specs if spec.loader][:1] or specs
        folders = [folder for spec in chosen for folder in spec.submodule_search_locations or ()]
        found.append((chosen[0].origin, tuple(folders)))
    return found


@pytest.mark.parametrize("seed", range(40))
def test_an_import_resolves_as_in_python_and_an_approval_misses_none_of_it(tmp_path, seed):
    chance = random.Random(seed)
    paths = [path for root in ("one", "two") for path in random_layout(chance, root)]
    write_files(tmp_path, dict.fromkeys(paths, ""))
    roots = [str(tmp_path / "one"), str(tmp_path / "two")]
    for name in NAMES:
        expected = found_by_python(name, roots)
        assert [(module.file, module.folders) for module in resolve(name, roots, DISK)] == expected
        may_run = {path for root in roots for path in files_that_may_run(name, root, DISK)}
        assert {file for file, _ in expected if file} <= may_run


def test_a_shadowed_file_may_run_too(tmp_path):
    write_files(tmp_path, {"a.py": "", "a/__init__.py": "", "a/b.py": ""})
    found = files_that_may_run("a.b.c", str(tmp_path), DISK)
    assert found == [str(tmp_path / path) for path in ("a.py", "a/__init__.py", "a/b.py")]
