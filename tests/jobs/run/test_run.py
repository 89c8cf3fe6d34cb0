import subprocess
import sys

import pytest

from tests.support.commands import kilnfmt, kilnfmt_process
from tests.support.projects import edit_json, schema, write_files, write_json, write_judge, write_server
from tests.support.running import approve, run_approved, tool_doing


def test_the_result_is_printed_exactly_and_all_else_goes_to_stderr(tmp_path):
    tool_doing(tmp_path, r"print('a\x1b[2J'); os.write(1, b'b\n'); return 'é\x1b[1m ☕\n'")
    approve(tmp_path)
    result = kilnfmt_process(tmp_path, "run", "main", env={"LC_ALL": "C", "PYTHONIOENCODING": "ascii"})
    assert result == (0, "é\x1b[1m ☕\n\n", "a\\x1b[2J\nb\n")


def test_a_traceback_shows_the_file_and_its_lines(tmp_path):
    tool_doing(tmp_path, "try:\n    {}['k']\nexcept KeyError:\n    return 1 / 0")
    result = run_approved(tmp_path)
    assert (result.status, result.stdout) == (1, "")
    assert 'File "code_tools/1 - Main/tool.py", line 7, in run\n    return 1 / 0' in result.stderr
    assert "{}['k']" in result.stderr and "kilnfmt" not in result.stderr


def test_a_nested_failure_shows_the_callees_lines_and_output(tmp_path):
    tool_doing(tmp_path, "print('from below')\nraise ValueError('boom')", "2", "inner")
    tool_doing(tmp_path, "return tools.inner()", calls=["2"])
    stderr = run_approved(tmp_path).stderr
    assert "from below" in stderr and '2 - Inner/tool.py", line 5, in run\n    raise ValueError' in stderr


def test_arguments_that_break_the_schema_run_nothing(tmp_path):
    tool_doing(tmp_path, "open('ran', 'w')", parameters=schema(n="integer"))
    result = run_approved(tmp_path, n="7")
    assert result.status == 1 and "'7' is not of type 'integer'" in result.stderr
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_arguments_come_from_a_file_in_any_common_encoding(tmp_path, encoding):
    tool_doing(tmp_path, "return given")
    approve(tmp_path)
    write_files(tmp_path, {"call.json": '{"a": "é"}\r\n'.encode(encoding)})
    assert kilnfmt(tmp_path, "run", "main", "--args", "@call.json").stdout == '{"a": "é"}\n'


def test_arguments_come_from_standard_input(tmp_path):
    tool_doing(tmp_path, "return [given, sys.stdin.read()]")
    approve(tmp_path)
    command = [sys.executable, "-P", "-m", "kilnfmt", "run", "main", "--args", "-"]
    done = subprocess.run(command, cwd=tmp_path, input=b'{"a": 1}', capture_output=True)
    assert done.stdout == b'[{"a": 1}, ""]\n'


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--args", "{'a': 1}"], "for a quote"),
        (["--args", "@absent"], "cannot read --args @absent"),
        (["--stub", "text"], "NAME=TEXT"),
        (["--python", "absent"], "the Python absent was not found"),
        (["--python", "project.kiln"], "could not start"),
        (["--network"], "need --sandbox"),
    ],
)
def test_bad_usage_names_its_cause(tmp_path, flags, cause):
    tool_doing(tmp_path, "return 1")
    approve(tmp_path)
    result = kilnfmt(tmp_path, "run", "main", *flags)
    assert result.status == 2 and cause in result.stderr


def test_a_tool_that_cannot_be_read_is_named_as_the_likely_cause(tmp_path):
    write_files(tool_doing(tmp_path, "return 1"), {"code_tool.kiln": '{"id": "1",}'})
    assert "trailing comma" in kilnfmt(tmp_path, "run", "main").stderr


@pytest.mark.parametrize(
    ("fields", "cause"),
    [({"timeout_seconds": 0}, "timeout_seconds"), ({"tool_function_name": "task_response"}, "never runs")],
)
def test_what_kiln_would_not_run_fails(tmp_path, fields, cause):
    tool_doing(tmp_path, "return 1", **fields)
    result = run_approved(tmp_path, tool="1")
    assert result.status == 1 and cause in result.stderr


def test_a_project_file_that_kiln_would_refuse_fails_the_run(tmp_path):
    tool_doing(tmp_path, "return 1")
    edit_json(tmp_path / "project.kiln", name="a/b")
    result = run_approved(tmp_path)
    assert result.status == 1 and "Kiln would not load project.kiln" in result.stderr


def test_a_plain_run_imports_no_heavy_library(shop):
    approve(shop)
    environment = {"PYTHONPROFILEIMPORTTIME": "1"}
    result = kilnfmt_process(shop, "run", "greet", "--args", '{"text": "a"}', env=environment)
    assert result.stdout == "Hi A\n" and "kilnfmt.cli.commands.run" in result.stderr
    assert not [name for name in ("pydantic", "jsonschema", "asyncio") if name in result.stderr]


def test_files_in_the_current_folder_are_not_imported(tmp_path):
    tool_doing(tmp_path, "return 1")
    write_files(
        tmp_path, dict.fromkeys(["json.py", "linecache.py", "sitecustomize.py"], "raise SystemExit(9)")
    )
    assert run_approved(tmp_path).stdout == "1\n"


@pytest.mark.slow
def test_python_picks_the_environment_for_nested_tools_too(tmp_path, bare_environment, mode):
    tool_doing(tmp_path, "import only_here; return only_here.VALUE", "2", "inner")
    tool_doing(tmp_path, "return tools.inner()", calls=["2"])
    assert "No module named 'only_here'" in run_approved(tmp_path, *mode).stderr
    assert run_approved(tmp_path, "--python", bare_environment, *mode).stdout == "7\n"


def test_calls_from_threads_run_at_once(tmp_path):
    meet = (
        "open(f'at{given[\"n\"]}', 'w')\nwhile sum(n[:2] == 'at' for n in os.listdir()) < 3: time.sleep(.01)"
    )
    tool_doing(tmp_path, f"{meet}\nreturn given['n']", "2", "meet")
    body = "return await asyncio.gather(*(async_tools.meet(n=n) for n in range(3)))"
    tool_doing(tmp_path, body, calls=["2"], is_async=True)
    assert run_approved(tmp_path).json == ["0", "1", "2"]


def test_a_stub_stands_in_at_any_depth_but_opens_no_allowlist(tmp_path):
    tool_doing(tmp_path, "return tools.add(a=1, b=2)", "2", "inner", calls=["kiln_tool::add_numbers"])
    tool_doing(tmp_path, "return tools.add(a=1, b=2) if given else tools.inner()", calls=["2"])
    result = run_approved(tmp_path, "--stub", "add=x=y", "--stub", "ad=z")
    assert result.stdout == "x=y\n" and "--stub ad names nothing" in result.stderr
    assert "Tool 'add' is not available" in run_approved(tmp_path, "--stub", "add=1", direct=True).stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("entry", "name", "arguments"),
    [
        ("kiln_tool::llm", "llm", {"prompt": "p", "model": "m", "provider": "p"}),
        ("kiln_tool::rag::8", "search", {"query": "q"}),
        ("kiln_task::9", "summarise", {"input": "i"}),
    ],
)
def test_a_callee_that_needs_kiln_says_so_even_if_the_tool_hides_it(tmp_path, entry, name, arguments):
    body = f"try:\n    return tools.{name}(**given)\nexcept Exception:\n    return 'hidden'"
    tool_doing(tmp_path, body, calls=[entry])
    write_json(tmp_path / "rag_configs/8/rag_config.kiln", {"id": "8", "tool_name": "search"})
    task = {"name": "summarise", "description": "d", "task_id": "4", "run_config_id": "5"}
    server = write_server(tmp_path, "9", "Task", "kiln_task") / "external_tool_server.kiln"
    edit_json(server, properties=task | {"is_archived": False})
    stderr = run_approved(tmp_path, **arguments).stderr
    assert "needs Kiln itself" in stderr and f"--stub {name}=TEXT" in stderr
    assert run_approved(tmp_path, "--stub", f"{name}=stood in", **arguments).stdout == "stood in\n"


def test_a_callee_whose_id_two_folders_share_is_not_guessed_at(tmp_path):
    tool_doing(tmp_path, "return 'a'", "2", "inner")
    tool_doing(tmp_path, "return 'b'", "2", "other", tool_function_name="inner")
    tool_doing(tmp_path, "return tools.inner()", calls=["2"])
    result = run_approved(tmp_path)
    assert result.status == 1 and "2 folders have this id" in result.stderr


def test_a_judge_gets_what_it_declares_and_must_return_its_scores(shop):
    assert run_approved(shop, tool="701", output="brief").json == {"short": 1.0}
    write_judge(shop, "701", "def score(output, trace):\n    return {'long': 1, 'trace': trace}\n")
    result = run_approved(shop, tool="701", output="brief")
    assert result.status == 1 and "for each of ['short']" in result.stderr


def test_a_judges_annotations_are_evaluated_as_a_tools_are_not(shop):
    write_judge(shop, "701", "def score(output: Text):\n    return {'short': 1}\n")
    result = run_approved(shop, tool="701", output="brief")
    assert result.status == 1 and "'Text' is not defined" in result.stderr


def test_a_server_entry_is_not_a_tool(shop):
    result = kilnfmt(shop, "run", "301")
    assert result.status == 2 and "not a tool that can be called" in result.stderr
