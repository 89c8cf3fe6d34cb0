"""Which provider a run config sends its tools to."""

from kilnfmt.core.model import Artifact
from kilnfmt.core.project import Project
from kilnfmt.formats.kiln.providers import table
from kilnfmt.formats.kiln.read.children import text_at

_DIRECT = {
    "openai": table.OPENAI,
    "azure_openai": table.AZURE,
    "anthropic": table.ANTHROPIC,
    "gemini_api": table.GEMINI,
    "amazon_bedrock": table.BEDROCK,
}


def providers_of(project: Project, config: Artifact) -> tuple[str, ...]:
    """Which providers a run config sends its tools to, by the table's names.

    A gateway such as OpenRouter rewrites tools unseen, and so counts as none.
    """
    properties = config.fields.get("run_config_properties")
    provider = text_at(properties, "model_provider_name") or ""
    model = text_at(properties, "model_name") or ""
    if provider == "kiln_fine_tune":
        tuned = project.related_with_key(f"finetune:{model.rpartition('::')[2]}")
        # A model that was tuned on Vertex is called through another API than Gemini's.
        return (table.OPENAI,) if tuned and text_at(tuned[0].data, "provider") == "openai" else ()
    if provider == "kiln_custom_registry":
        provider, _, model = model.partition("::")
    return _providers_named(provider, model)


def _providers_named(provider: str, model: str) -> tuple[str, ...]:
    # LiteLLM tells Vertex's APIs apart by the model's name. Claude's is that of Anthropic.
    if provider == "vertex" and model.startswith("claude"):
        return (table.ANTHROPIC,)
    if provider == "vertex" and model.startswith("gemini"):
        return (table.GEMINI,)
    if provider == "amazon_bedrock" and "claude" in model:
        return table.BEDROCK, table.CLAUDE_ON_BEDROCK
    return (_DIRECT[provider],) if provider in _DIRECT else ()
