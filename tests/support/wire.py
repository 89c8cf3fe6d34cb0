"""What the real Kiln and LiteLLM would send for a run config. No request is made."""

import asyncio
import copy

from tests.support.oracle import kiln_project

MODELS = {
    "openai": "gpt_4o",
    "azure_openai": "gpt_4o",
    "anthropic": "claude_4_5_haiku",
    "gemini_api": "gemini_2_5_flash",
    "amazon_bedrock": "mistral_large",
}


def kiln_request(root, config_id):
    """The arguments that Kiln gives LiteLLM. It raises if Kiln refuses the run config."""
    from unittest import mock

    from kiln_ai.adapters.adapter_registry import load_skills_for_task
    from kiln_ai.adapters.model_adapters.base_adapter import AdapterConfig
    from kiln_ai.adapters.model_adapters.litellm_adapter import LiteLlmAdapter, LiteLlmConfig

    project = kiln_project(root)
    task, properties = next(
        (task, config.run_config_properties)
        for task in project.tasks()
        for config in task.run_configs()
        if config.id == config_id
    )
    # Kiln would otherwise want an account with the provider, and the project in the user's settings.
    with (
        mock.patch("kiln_ai.adapters.provider_tools.check_provider_warnings"),
        mock.patch("kiln_ai.tools.kiln_task_tool.project_from_id", return_value=project),
    ):
        skills = AdapterConfig(skills=load_skills_for_task(task, properties))
        adapter = LiteLlmAdapter(LiteLlmConfig(properties, "https://example.invalid"), task, skills)
        return asyncio.run(adapter.build_completion_kwargs(adapter.model_provider(), [], None))


def sent_schema(model, schema):
    """A tool's schema as LiteLLM sends it to a model, such as "gemini/gemini-2.5-flash"."""
    from litellm.litellm_core_utils.prompt_templates.factory import _bedrock_tools_pt
    from litellm.utils import get_optional_params

    provider, _, name = model.partition("/")
    function = {"name": "tool", "description": "A tool.", "parameters": copy.deepcopy(schema)}
    tools = [{"type": "function", "function": function}]
    sent = get_optional_params(name, custom_llm_provider=provider, tools=tools, drop_params=True)["tools"][0]
    if provider == "bedrock":
        return _bedrock_tools_pt([sent])[0]["toolSpec"]["inputSchema"]["json"]
    return (
        sent.get("input_schema") or sent.get("function_declarations", [sent.get("function")])[0]["parameters"]
    )
