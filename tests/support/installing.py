"""Put kilnfmt in an environment of its own, away from this checkout."""

import subprocess
import sys


def run(*command, cwd):
    done = subprocess.run([str(part) for part in command], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def install_into(environment, requirement):
    """Makes the environment if there is none, and returns the folder of its programs."""
    uv, folder = [sys.executable, "-m", "uv"], environment.parent
    run(*uv, "venv", "--allow-existing", "--python", sys.executable, environment, cwd=folder)
    run(*uv, "pip", "install", "-p", environment, "--reinstall-package", "kilnfmt", requirement, cwd=folder)
    return environment / "bin"
