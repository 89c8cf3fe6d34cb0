"""Run the commands that a page of the manual shows."""

import os
import re
import subprocess

MARK = "\x1e"


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL
    )


def steps(page):
    """Each `$ ` command, the exit status that it announces, and the lines shown under it.

    Python whose first line is a comment with a file's name is saved as that file.
    """
    for block in blocks(page, "(?:console|python)"):
        if file := re.match(r"# (\S+\.py)\n", block):
            folder, name = os.path.split(file[1])
            yield f"(cd ./{folder} && cat > {name} <<'EOF'\n{block[file.end() :]}EOF\n)", 0, []
        yield from steps_in(block)


def steps_in(block):
    for step in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
        command, shown = re.split(r"(?<!\\)\n", step, maxsplit=1)
        status = re.search(r"# exits (\d+)$", command)
        yield (
            command,
            int(status[1]) if status else 0,
            [line for line in shown.splitlines() if line.strip()],
        )


def assert_as_shown(steps, folder):
    script = "".join(f'{command}\necho "{MARK}$?{MARK}"\n' for command, _, _ in steps)
    done = subprocess.run(
        ["bash", "-c", script],
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    parts = done.stdout.split(MARK)
    for (command, status, shown), output, actual in zip(steps, parts[:-1:2], parts[1::2], strict=True):
        assert int(actual) == status, f"{command}\n{output}"
        for line in shown:
            pattern = ".*".join(re.escape(part) for part in " ".join(line.split()).split("..."))
            assert re.search(pattern, " ".join(output.split())), f"{command}\nlacks: {line}\n{output}"
