# MOVED
# ruff: noqa
from kilnfmt.formats.n8n.schema import schema_from_example as schema_of

__all__ = ["schema_of"]
