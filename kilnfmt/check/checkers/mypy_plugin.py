"""Loaded by mypy, from a copy in the private folder. It must import nothing of kilnfmt."""

import glob
import os
import sys
from collections.abc import Callable

from mypy.options import Options
from mypy.plugin import FunctionContext, Plugin
from mypy.types import Type


class ShadowsPlugin(Plugin):
    def __init__(self, options: Options) -> None:
        super().__init__(options)
        # A shadow file is never checked twice, and caching them would take a third of mypy's time.
        for package in glob.glob("_kilnfmt_*"):
            options.per_module_options[f"{package}.*"] = {"cache_dir": os.devnull}
        options.build_per_module_cache()

    def get_function_hook(self, fullname: str) -> Callable[[FunctionContext], Type] | None:
        return _announce if fullname == "_kilnfmt.begin" else None


def _announce(context: FunctionContext) -> Type:
    """Every shadow file starts with this call. It tells a stall from long work, and names the culprit."""
    print("BEGUN", os.path.basename(context.api.path).removesuffix(".py"), file=sys.stderr, flush=True)
    return context.default_return_type


def plugin(version: str) -> type[Plugin]:
    return ShadowsPlugin
