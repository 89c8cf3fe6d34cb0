import pytest

from tests.check.cases import FAULTS, WORKING
from tests.support.many import check_each
from tests.support.oracle import fails_in_kiln

CASES = FAULTS | WORKING


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("cases")
    for name, case in CASES.items():
        case.write(root / name)
    return root


@pytest.fixture(scope="module")
def errors(root):
    found = check_each(root)
    return {
        name: {f["rule"]: f["message"] for f in found[name] if f["severity"] == "error"} for name in CASES
    }


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_gets_its_error(errors, name):
    assert FAULTS[name].rule in errors[name]


@pytest.mark.parametrize("name", WORKING)
def test_working_code_gets_no_error(errors, name):
    assert errors[name] == {}


@pytest.mark.kiln
@pytest.mark.parametrize("name", CASES)
def test_kiln_confirms_the_label(root, name):
    arguments = {"text": "a b"} if CASES[name].arguments is None else CASES[name].arguments
    assert fails_in_kiln(root / name, "1", arguments) == (name in FAULTS)
