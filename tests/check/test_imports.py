"""What a Kiln tool can import."""

import subprocess
import sys

import pytest

from kilnfmt.check.local_modules import LocalModules
from kilnfmt.core.fingerprint import RecordingTree
from kilnfmt.formats.discovery import find_projects
from kilnfmt.formats.kiln.model import desktop
from kilnfmt.languages.python.import_mistakes import meant_by
from kilnfmt.languages.python.standard import standard_modules
from kilnfmt.trees.folder import FolderTree
from tests.support.commands import commit_all, errors, findings, git
from tests.support.projects import SHOUT, write_files, write_tool

UNKNOWN, PROJECT, THIRD = "error unknown-module", "error project-import", "warning third-party-import"
RULES = {UNKNOWN, PROJECT, THIRD, "error sibling-import", "warning unbundled-module"}
HELPERS = dict.fromkeys(
    ["settings.py", "shop/__init__.py", "lib/common.py", "src/pricing/__init__.py", "shared/more/deep.py"], ""
) | dict.fromkeys(["docker/start.py", "yaml.py", "code_tools/0 - Tool 0/rates.py"], "")


def judged(root, imports, settings=""):
    """For each piece of code, the import rule that a tool breaks by starting with it."""
    for number, code in enumerate(imports):
        write_tool(root, str(number), f"tool_{number}", f"{code}\n\n\n{SHOUT}")
    write_files(root, {"kilnfmt.toml": settings})
    found = dict.fromkeys(imports, "")
    for finding in findings(root):
        if (verdict := f"{finding['severity']} {finding['rule']}") in RULES:
            found[list(imports)[int(finding["artifact"].split()[1])]] += verdict
    return found


def test_each_import_is_judged_by_what_the_desktop_app_has(tmp_path):
    expected = {
        "import requests, httpx, yaml, numpy, scipy.stats, pydantic, kiln_ai, urllib3, typing_extensions": "",
        "import pandas": THIRD,
        "from bs4 import BeautifulSoup": THIRD,
        "import imaplib": "warning unbundled-module",
        "from urllib import robotparser": "warning unbundled-module",
        "import urllib.parse": "",
        "import pyyaml": UNKNOWN,
        "from Pillow import Image": UNKNOWN,
        "import statistic": UNKNOWN,
        "import Queue": UNKNOWN,
        "import importlib\nimportlib.import_module('urllib2')": UNKNOWN,
        "import cgi": UNKNOWN,
        "from distutils.util import strtobool": UNKNOWN,
        "import annotationlib": UNKNOWN,
        "from string import templatelib": UNKNOWN,
    }
    assert judged(tmp_path, expected) == expected


def test_an_import_that_is_never_needed_is_passed_over(tmp_path):
    expected = {
        "try:\n    import cgi\nexcept ImportError:\n    pass": "",
        "try:\n    import queue\nexcept ImportError:\n    import Queue": "",
        "try:\n    import ujson\nexcept ImportError:\n    import jsno": UNKNOWN,
        "try:\n    import json\n    json.loads('')\nexcept ValueError:\n    import jsno": UNKNOWN,
        "import sys\nif sys.version_info < (3, 12):\n    import imp": "",
        "import sys\nOLD = sys.version_info[0] == 2\nif OLD:\n    import urllib2": "",
        "import sys\nif sys.platform == 'win32':\n    import win32api": THIRD,
        "if __name__ == '__main__':\n    import pyyaml": "",
    }
    assert judged(tmp_path, expected) == expected


def test_the_settings_say_what_another_python_has(tmp_path):
    expected = {
        "import bs4, pandas, PIL, docx, google.cloud.storage, imaplib, statistic, cgi, distutils": "",
        "import beautifulsoup4": UNKNOWN,
        "import imp": UNKNOWN,
        "import polars": THIRD,
    }
    packages = "beautifulsoup4 Pandas PIL python-docx google-cloud-storage imaplib statistic setuptools"
    settings = f'python-version = "3.12"\npackages = {packages.split()}'
    assert judged(tmp_path, expected, settings) == expected


def test_the_warning_names_the_setting_that_silences_it(tmp_path):
    write_tool(
        tmp_path, "1", "shout", "import bs4\n\n\ndef run(text: str):\n    return bs4.__name__ + text\n"
    )
    [finding] = findings(tmp_path)
    assert 'packages = ["beautifulsoup4"]' in finding["help"]


def test_the_projects_own_modules_are_out_of_reach(tmp_path):
    expected = {
        "import rates": "error sibling-import",
        "from rates import RATE": PROJECT,
        "import settings": PROJECT,
        "import json, shop.cart": PROJECT,
        "from lib.common import a": PROJECT,
        "from lib import (\n    common,\n)": PROJECT,
        "import common": PROJECT,
        "from src.pricing import a": PROJECT,
        "from code_tools.other.tool import run as other": PROJECT,
        "import sys\nsys.path.insert(0, '../../shared/more')\nimport deep": PROJECT,
        "import sys\nHERE = __file__\nsys.path.append(HERE + '/../../../lib')\nimport common": PROJECT,
        "import sys\nTOP = '/srv/shop'\nLIB = TOP + 'lib'\nsys.path.append(LIB)\nimport common": THIRD,
        "import os, sys\nsys.path.append(os.environ['SHOP'])\nimport pricing": THIRD,
        "import deep": THIRD,
        "import docker": THIRD,
        "import yaml": "",
        "import settings  # kilnfmt: ignore[project-import]": "",
    }
    assert judged(write_files(tmp_path, HELPERS), expected) == expected


def test_no_cache_outlives_a_module_and_the_index_has_its_own(tmp_path):
    write_tool(root := tmp_path / "repo", "1", "shout")
    commit_all(root)
    write_tool(root, "1", "shout", "import common\n\n\ndef run(text: str):\n    return common.a\n")
    git(root, "add", "-A")
    assert errors(root) == []
    write_files(root, {"lib/common.py": ""})
    assert (errors(root), errors(root, "--staged")) == (["project-import"], [])
    git(root, "add", "-A")
    (root / "lib/common.py").unlink()
    assert (errors(root), errors(root, "--staged")) == ([], ["project-import"])


def test_no_data_folder_is_listed(tmp_path):
    code = f"import sys\nsys.path.append('documents/a')\nfrom documents.a import b\n{SHOUT}"
    write_tool(tmp_path, "1", "shout", code)
    write_files(tmp_path, {"documents/a/b.py": ""})
    [project] = find_projects(FolderTree(str(tmp_path)))
    project.tree = tree = RecordingTree(project.tree)
    assert LocalModules(project).named_by(project.artifacts[0]) == {}
    assert b"documents" not in tree.fingerprint()


@pytest.mark.parametrize(
    "slip",
    "colections JSON jsno maths calender date_time sqlite dataclass hashllib collektions".split(),  # noqa: SIM905
)
def test_a_slip_is_recognised(slip):
    assert meant_by(slip, standard_modules((3, 13)))


def test_a_package_with_a_name_like_a_standard_one_is_no_slip():
    real = """regex ujson orjson simplejson toml tomli attr parse mock sqlite_utils dateutil html5lib jsons
        arrow path six typer lxml icalendar rarfile httplib2 json5 pickle5 asyncpg weave pdoc stripe"""
    assert [name for name in real.split() if meant_by(name, standard_modules((3, 13)))] == []


@pytest.mark.kiln
def test_the_apps_main_packages_need_all_the_others():
    modules = "kiln_ai.adapters.adapter_registry, kiln_ai.tools.tool_registry, requests, httpx"
    program = f"import sys, {modules}; httpx.Client(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert desktop.PACKAGES - {*desktop.MAIN_PACKAGES, *loaded.stdout.split()} == set()
