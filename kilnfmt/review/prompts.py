# MOVED
# ruff: noqa
from kilnfmt.review.changes import ChangedPrompt as ChangedPrompt
from kilnfmt.review.changes import changed_prompts as changed_prompts
