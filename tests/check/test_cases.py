import pytest

from tests.check import cases, field_cases
from tests.check.field_cases import DOUBTS, SOUND, UNPROVEN
from tests.support.many import check_each
from tests.support.oracle import fails_in_kiln

FAULTS = cases.FAULTS | field_cases.FAULTS
WORKING = cases.WORKING | DOUBTS | UNPROVEN
CASES = FAULTS | WORKING | SOUND
BESIDE_THE_POINT = ("unused-allowlist-entry", "undescribed-parameter", "ruff:F401")


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("cases")
    for name, case in CASES.items():
        case.write(root / name)
    return root


@pytest.fixture(scope="module")
def found(root):
    return check_each(root)


def said(found, name, severity):
    """Of the tool that the case is about. Every case's allowlist is the same."""
    own = (f for f in found[name] if f["artifact"].lower() == "main" and f["rule"] not in BESIDE_THE_POINT)
    return {f["rule"]: f["message"] for f in own if f["severity"] == severity}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_gets_its_error(found, name):
    assert FAULTS[name].rule in said(found, name, "error")


@pytest.mark.parametrize("name", WORKING)
def test_working_code_gets_no_error(found, name):
    assert said(found, name, "error") == {}


@pytest.mark.parametrize("name", DOUBTS)
def test_a_likely_mistake_gets_its_warning(found, name):
    assert DOUBTS[name].rule in said(found, name, "warning")


@pytest.mark.parametrize("name", SOUND)
def test_sound_code_gets_no_finding(found, name):
    assert said(found, name, "error") | said(found, name, "warning") == {}


def test_a_method_that_is_not_called_is_named_plainly(found):
    assert said(found, "json is not called", "error") == {"mypy:index": "A function is not indexable"}


def test_one_mistake_gets_one_warning(found):
    assert list(said(found, "value is outside the literal", "warning")) == ["impossible-value"]


@pytest.mark.kiln
@pytest.mark.parametrize("name", CASES)
def test_kiln_confirms_the_label(root, name):
    arguments = {"text": "a b"} if CASES[name].arguments is None else CASES[name].arguments
    assert fails_in_kiln(root / name, "1", arguments) == (name in FAULTS)
