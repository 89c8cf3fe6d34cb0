import sys

from kilnfmt.languages.python.standard import standard_modules


def test_the_running_python_has_the_modules_that_are_listed_for_it():
    listed = standard_modules(sys.version_info[:2])
    assert listed - {"__main__", "xxlimited"} == sys.stdlib_module_names


def test_modules_come_and_go_by_the_version_that_is_asked_about():
    names = {"imp", "cgi", "annotationlib", "json", "typing_extensions"}
    assert [names & standard_modules((3, minor)) for minor in (11, 12, 13, 14)] == [
        {"imp", "cgi", "json"},
        {"cgi", "json"},
        {"json"},
        {"annotationlib", "json"},
    ]
