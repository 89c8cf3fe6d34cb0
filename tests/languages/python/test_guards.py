"""Telling code that is meant for another Python or host."""

import pytest

from kilnfmt.languages.python.guards import guards_of, is_guarded
from kilnfmt.languages.python.rewriting import parsed

KINDS = {
    "if sys.version_info < (3,):\n    here": ["python"],
    "OLD = sys.version_info[0] == 2\nif OLD:\n    pass\nelse:\n    here": ["python"],
    "x = here if importlib.util.find_spec('a') else 1": ["python"],
    "sys.platform == 'win32' and here": ["other"],
    "if hasattr(os, 'fork'):\n    if six.PY2:\n        here": ["python", "other"],
    "try:\n    import a\nexcept:\n    here": ["import"],
    "try:\n    import a\n    a.b()\nexcept ImportError:\n    here": ["import", "other"],
    "try:\n    a\nexcept NameError:\n    here": ["name"],
    "try:\n    a.b\nexcept (KeyError, AttributeError):\n    here": ["other"],
    "try:\n    import a\n    a.b()\nexcept ValueError:\n    here": [],
    "try:\n    here\nexcept NameError:\n    pass": [],
    "if sys.version_info < here:\n    pass": [],
    "if text:\n    here": [],
}


@pytest.mark.parametrize("text", KINDS)
def test_each_guard_is_found_with_what_it_is_about(text):
    code = parsed(text)
    [node] = code.uses("here")
    assert [guard.kind for guard in guards_of(code, node)] == KINDS[text]


@pytest.mark.parametrize(("caught", "expected"), [("ImportError", True), ("Exception", False)])
def test_only_a_handler_that_names_a_missing_feature_excuses_a_fault(caught, expected):
    code = parsed(f"try:\n    import a\nexcept {caught}:\n    here")
    [node] = code.uses("here")
    assert is_guarded(code, node) == expected
