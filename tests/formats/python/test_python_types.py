"""Which of mypy's complaints count in a repository of Python tools. `#!` marks an error, `#?` a warning."""

import pytest

from tests.formats.python.test_python_check import marked, tool
from tests.support.commands import findings
from tests.support.projects import write_files

CASES = {
    "what-a-neighbour-lacks": {
        "server.py": tool(
            """
            from shop.till import total  #! mypy:import-not-found
            from shop.stock import _count  #! mypy:attr-defined
            print(total, _count)
            other = Other()
            other.url = text
            return item().url, counted(text, 1)  #? mypy:attr-defined
            """,
            "from shop.stock import Other, item\nfrom shop.stock import counted",
        ),
        "shop/__init__.py": "",
        "shop/stock.py": "class Item: ...\nclass Other:\n    url = ''\n"
        "def item() -> Item:\n    return Item()\ndef counted(text, n):\n    return n\n",
    },
    "what-mypy-goes-on-believing": {
        "server.py": tool(
            """
            found: dict[str, list] = {}
            found = text.split()  #? mypy:assignment
            if text:
                import json
            return json.dumps(found["a"])  #? mypy:possibly-undefined
            """,
            "async def read() -> str:\n    return ''\n"
            "async def again(cached: bool) -> str:\n    if cached:\n        return ''\n"
            "    return read()  #? mypy:return-value",
        ),
    },
    "a-default-of-another-type": {
        "server.py": tool(
            "return text.split()", "FIELDS = frozenset('a')", "text: str = FIELDS,  #? mypy:assignment\n"
        ),
    },
    "messages-that-are-not-awaited": {
        "server.py": tool(
            """
            Log().info(text)  #? mypy:unused-coroutine
            Log().info(text)
            Log().save(text)  #! mypy:unused-coroutine
            """,
            "class Log:\n    async def info(self, text: str): ...\n    async def save(self, text: str): ...",
        ),
    },
}


@pytest.mark.parametrize("name", CASES)
def test_each_fault_is_found_once_and_nothing_else(tmp_path, name):
    found = [each for each in findings(write_files(tmp_path, CASES[name])) if each["rule"].startswith("mypy")]
    places = [(each["path"], each["line"], each["rule"], each["severity"]) for each in found]
    assert sorted(places) == sorted(marked(CASES[name]))
