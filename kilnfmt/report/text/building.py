# MOVED
# ruff: noqa
from kilnfmt.report.text.build import draft_text as draft_text
from kilnfmt.report.text.build import trial_text as fate_text
from kilnfmt.report.text.build import conversations_text as conversations_text

__all__ = ["conversations_text", "draft_text", "fate_text"]
