# MOVED
# ruff: noqa
from kilnfmt.core.project import GivenTool as GivenTool
from kilnfmt.core.project import RunConfig as RunConfig
from kilnfmt.core.project import Prompt as Prompt
