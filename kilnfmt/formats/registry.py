"""Every format that kilnfmt knows."""

from kilnfmt.core.project import Format
from kilnfmt.formats.basetool.reader import BASETOOL
from kilnfmt.formats.kerf.reader import KERF
from kilnfmt.formats.kiln.reader import KILN
from kilnfmt.formats.n8n.reader import N8N

FORMATS: tuple[Format, ...] = (KILN, KERF, N8N, BASETOOL)
