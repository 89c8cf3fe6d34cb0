"""The names of Kiln's files and folders."""

PROJECT_FILE = "project.kiln"

TOOLS_FOLDER = "code_tools"
TOOL_FILE = "code_tool.kiln"
TOOL_CODE = "tool.py"
TOOL_TESTS = "test_tool.py"

SERVERS_FOLDER = "external_tool_servers"
SERVER_FILE = "external_tool_server.kiln"
PIN_FILE = "tools.pin.json"

TASK_FILE = "task.kiln"
# Kiln's app offers each fine-tune as a run config, with the tools that it was trained on.
CONFIGS = {"run_config": ("run_configs", "task_run_config.kiln"), "finetune": ("finetunes", "finetune.kiln")}
"""Each kind of file that gives a task tools, with its folder and its name."""

JUDGE_FILE = "eval_config.kiln"
JUDGE_CODE = "scorer.py"
JUDGES_FOLDER = "configs"
JUDGE_RUNS = "runs"

GRANT = "task_grant"
"""The kind of a task that is given `call_kiln_api`."""
UNKNOWN_JUDGE = "unknown_judge"
"""The kind of a judge that has code, and a type that kilnfmt does not know."""
CODE_FILES = {"code_tool": TOOL_CODE, "code_judge": JUDGE_CODE}
TESTS_KINDS = {"code_tool": "tool_tests", "code_judge": "judge_tests"}

# Most of these hold data, sometimes gigabytes of it, and are never walked.
PROJECT_FOLDERS = frozenset(
    {TOOLS_FOLDER, SERVERS_FOLDER, "tasks", "documents", "skills", "rag_configs", "chunker_configs"}
    | {"embedding_configs", "extractor_configs", "reranker_configs", "vector_store_configs"}
)
RUN_FILES = ("task_run.kiln", "eval_run.kiln")
