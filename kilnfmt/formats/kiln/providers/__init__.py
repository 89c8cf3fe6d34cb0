"""What becomes of a tool on its way from Kiln, through LiteLLM, to the provider of a model."""
