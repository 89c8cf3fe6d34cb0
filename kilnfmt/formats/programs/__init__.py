"""The code in a checkout that its tools and servers can run. It needs approval as they do."""

from kilnfmt.formats.programs.following import with_programs

__all__ = ["with_programs"]
