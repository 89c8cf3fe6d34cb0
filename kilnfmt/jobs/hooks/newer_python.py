"""Get the pre-commit hook a Python that reads the syntax of Kiln's app, once a project uses that syntax.

A `language_version` would stop every commit on a machine without that very version, whatever the code.
"""

import os
import subprocess
from hashlib import sha256

from kilnfmt.check.settings import DEFAULT_PYTHON
from kilnfmt.core.finding import Finding
from kilnfmt.core.paths import cache_folder
from kilnfmt.core.writing import write_atomic
from kilnfmt.errors import KilnfmtError
from kilnfmt.jobs.hooks.own_wheel import WHEEL_NAME, own_wheel
from kilnfmt.languages.python.parsing import NEEDS_NEWER
from kilnfmt.languages.python.standard import RUNNING, dotted
from kilnfmt.trees.programs import find_program


def needs_newer_python(finding: Finding) -> bool:
    return RUNNING < DEFAULT_PYTHON and finding.rule == "check-failed" and NEEDS_NEWER in finding.message


def command_under_newer_python() -> list[str]:
    """What starts this same kilnfmt there. uv finds or fetches the Python, and keeps the environment."""
    version = dotted(DEFAULT_PYTHON)
    hint = f"install Python {version} and uv, or give the hook `language_version: python{version}`"
    if (uv := find_program("uv")) is None:
        raise KilnfmtError(f"there is no uv to get Python {version} with", hint)
    content = own_wheel()
    wheel = os.path.join(cache_folder(), "wheels", sha256(content).hexdigest()[:16], WHEEL_NAME)
    if not os.path.exists(wheel):
        write_atomic(wheel, content)
    # `uv tool` reads no settings of the checkout, which could name another index.
    command = [uv, "tool", "run", "--quiet", "--python", f">={version}", "--from", wheel, "kilnfmt"]
    tried = subprocess.run([*command, "--version"], capture_output=True, text=True, errors="replace")
    if tried.returncode:
        cause = tried.stderr.strip().partition("\n")[0].removeprefix("error: ")
        raise KilnfmtError(f"uv could not start kilnfmt under Python {version}: {cause}", hint)
    return command
