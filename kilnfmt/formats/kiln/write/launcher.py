"""Start a server's command in the project's folder, wherever each of a team keeps the project.

Kiln starts a server in a folder of its own, and tells it nothing of the project. But its settings list the
projects that it has open. So the entry runs a line of Python, which finds the project there by its id.
"""

from collections.abc import Sequence

from kilnfmt.core.command_line import LAUNCHER, LAUNCHER_OPTIONS, PROJECT_ID, USUAL_FOLDER, python_for

# Entries hold this text and are recognised by its hash, so it never changes. Whenever Kiln's app saves an
# entry, it splits the arguments at spaces. That is why the code is in a variable, and on one line.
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
    variables = {PROJECT_ID: project_id, USUAL_FOLDER: folder, LAUNCHER: _CODE}
    return [python_for(words[0]), *LAUNCHER_OPTIONS, *words], variables
