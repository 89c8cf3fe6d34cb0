"""Programs that the tests start."""

import os
import shutil
import sys

import pytest


def require(*names):
    """The path of the first of these programs on PATH. With none, skip the test; in CI, fail it."""
    folders = os.pathsep.join([*os.get_exec_path(), os.path.dirname(sys.executable)])
    for path in filter(None, (shutil.which(name, path=folders) for name in names)):
        return path
    return (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{names[0]} is not installed")
