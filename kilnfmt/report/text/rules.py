# MOVED
# ruff: noqa
from kilnfmt.report.text.check import rule_list as rule_list
from kilnfmt.report.text.check import rule_text as rule_text
from kilnfmt.report.text.check import paragraphs as paragraphs
from kilnfmt.report.text.check import examples_of as examples_of
