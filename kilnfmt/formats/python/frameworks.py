"""The names by which agent frameworks, and their parts, are known. `new --from` reads these too."""

import re

KIND = "python_tool"

FASTMCP = "fastmcp"
MCP_SDK = "mcp"
OPEN_WEBUI = "open_webui"

PACKAGES = (
    r"fastmcp|mcp|smolagents|langchain\w*|langgraph|llama_index|crewai\w*|agents|agno|phi|pydantic_ai|strands"
    r"|semantic_kernel|autogen\w*|agent_framework|google\.adk|haystack|arcade\w*|dspy|livekit|letta"
)
"""A pattern for the packages that offer functions to a model."""

SERVER_CLASSES = ("FastMCP", "MCPServer", "Server", "MCPApp")
REGISTERING_METHODS = ("tool", "tool_plain", "add_tool", "register_for_llm")
"""Whatever object has these, they offer a function to a model."""
REGISTERING_FUNCTIONS = ("tool", "function_tool", "kernel_function", "ai_function")
TOOL_MAKERS = ("Tool", "StructuredTool", "FunctionTool", "from_function", "from_defaults", "add_function")
"""A framework's classes and methods that are given a function."""
TAKE_LISTS = {
    "bind_tools": 0,
    "ToolNode": 0,
    "FunctionToolset": 0,
    "create_agent": 1,
    "create_react_agent": 1,
}
"""What is given a list of tools by position, and at which. Anything of a framework's may take `tools=`."""
FUNCTION_KEYWORDS = ("fn", "func", "function", "coroutine", "name_or_fn", "tool")
TOOL_CLASSES = {"BaseTool": ("_run", "_arun"), "Tool": ("forward",)}
"""A framework's classes that a tool derives from, with the methods of which it has one."""
OPEN_WEBUI_CLASS = "Tools"
OPEN_WEBUI_SETTINGS = ("Valves", "UserValves")

SUPPLIED = re.compile(
    r"\w*Context(?:Wrapper)?|RunnableConfig|ToolRuntime|\w*CallbackManager\w*|Injected[A-Z]\w*"
)
"""The types of the parameters that a framework fills in, and does not offer to the model."""

PROVIDERS = ("Depends",)
"""These hide a parameter from the model, and give it the result of a function."""

_PACKAGE = re.compile(rf"({PACKAGES})\b")


def framework_in(dotted: str | None) -> str:
    """The framework that has something of this dotted name, or "" if none has."""
    found = _PACKAGE.match(dotted or "")
    if found is None:
        return ""
    return "langchain" if found[1].startswith("lang") else found[1]


def is_supplied_type(dotted: str) -> bool:
    """Whether it names one of a framework's own classes that are `SUPPLIED`."""
    return bool(framework_in(dotted) and SUPPLIED.fullmatch(dotted.rpartition(".")[2]))
