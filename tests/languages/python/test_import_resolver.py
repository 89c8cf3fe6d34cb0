"""Finding imports without a parser."""

import ast

import pytest

from kilnfmt.languages.python.imports import ALWAYS_STANDARD, imports_in
from kilnfmt.languages.python.standard import VERSIONS, standard_modules
from tests.generated import ROOT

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
