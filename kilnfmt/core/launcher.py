"""Start a server's command in the project's folder, wherever each of a team keeps the project.

Kiln starts a server in a folder of its own, and tells it nothing of the project. But its settings list the
projects that it has open. So the entry runs a line of Python, which finds the project there by its id.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any

PROJECT_ID = "KILNFMT_PROJECT_ID"
USUAL_FOLDER = "KILNFMT_PROJECT_FOLDER"
"""Tried last, for those who use kiln-ai as a library and have listed no project."""

# Entries hold these texts and are recognised by them, so they never change. Whenever Kiln's app saves an
# entry, it splits the arguments at spaces. That is why the code is in a variable, and on one line.
_CODE_VARIABLE = "KILNFMT_LAUNCHER"
_OPTIONS = ["-I", "-c", f"exec(__import__('os').environ['{_CODE_VARIABLE}'])"]
_CODE = "; ".join(
    [
        "import ast, os, pathlib, re, shutil, subprocess, sys",
        "read = lambda p: pathlib.Path(p).read_text('utf-8', 'replace') if os.path.isfile(p) else ''",
        "settings = read(os.path.expanduser('~/.kiln_ai/settings.yaml'))",
        # The Python may have no YAML parser. These are the three ways in which PyYAML writes a path.
        r"listed = ''.join(re.findall(r'(?m)^projects:\n((?:[- ].*\n)+)', settings))",
        r"listed = re.sub(r'\n +', ' ', re.sub(r'\\\n +(\\(?= ))?', '', listed))",
        r"""plain = lambda item: item[1:-1].replace("''", "'") if item[0] == "'" else item""",
        "items = re.findall('- (.+)', listed)",
        """paths = [ast.literal_eval(item) if item[0] == '"' else plain(item) for item in items]""",
        f"paths.append(os.path.expanduser(os.environ['{USUAL_FOLDER}']) + '/project.kiln')",
        f"wanted = os.environ['{PROJECT_ID}']",
        r"""found = [path for path in paths if wanted in re.findall(r'"id":\s*"(.*?)"', read(path))[:1]]""",
        "found or sys.exit(f'Kiln has no project {wanted}: import it in the app, or add the path of its"
        " project.kiln to the projects in ~/.kiln_ai/settings.yaml')",
        "program, *args = map(os.path.expanduser, sys.argv[1:])",
        "sys.exit(subprocess.call([shutil.which(program) or program, *args], cwd=os.path.dirname(found[0])))",
    ]
)


def with_launcher(words: Sequence[str], project_id: str, folder: str) -> tuple[list[str], dict[str, str]]:
    """The command and the variables that start `words` in the project."""
    variables = {PROJECT_ID: project_id, USUAL_FOLDER: folder, _CODE_VARIABLE: _CODE}
    return [_python_for(words[0]), *_OPTIONS, *words], variables


def _python_for(program: str) -> str:
    return program if re.fullmatch(r"py|python[\d.]*|/.*/python[\d.]*", program) else "python3"


def launched(properties: Any) -> list[str]:
    """The command that an entry starts in its project. Empty unless it has this very launcher."""
    match properties:
        case {"command": python, "args": [*args], "env_vars": {**variables}}:
            options, words = args[: len(_OPTIONS)], args[len(_OPTIONS) :]
            if options != _OPTIONS or variables.get(_CODE_VARIABLE) != _CODE:
                return []
            if words and all(isinstance(word, str) for word in words) and python == _python_for(words[0]):
                return words
    return []


def past_launcher(properties: Any) -> Mapping[str, Any]:
    """An entry's properties with the command that it really starts."""
    if not (words := launched(properties)):
        return properties if isinstance(properties, dict) else {}
    variables = {name: value for name, value in properties["env_vars"].items() if name != _CODE_VARIABLE}
    return {**properties, "command": words[0], "args": words[1:], "env_vars": variables}
