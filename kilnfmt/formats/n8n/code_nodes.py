# MOVED
# ruff: noqa
from kilnfmt.formats.n8n.artifacts import EXECUTE_COMMAND as EXECUTE_COMMAND
from kilnfmt.formats.n8n.artifacts import RUN_WORKFLOWS as RUN_WORKFLOWS
from kilnfmt.formats.n8n.artifacts import SSH as SSH
from kilnfmt.formats.n8n.artifacts import plain_type as plain_type
