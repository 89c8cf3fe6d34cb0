"""What the code imports, against what Kiln's Python has."""

import ast
import sys
from collections.abc import Iterator

from kilnfmt.check.context import RuleContext
from kilnfmt.check.rule import Example, rule
from kilnfmt.core.finding import Finding
from kilnfmt.formats.kiln.loadable import KILN_CODE
from kilnfmt.formats.kiln.rules.examples import INLINED, SUFFIXED, TOOL_FOLDER, tool
from kilnfmt.languages.python.code import needed_imports

_HELPER = Example({f"{TOOL_FOLDER}/helpers.py": "SUFFIX = '!'\n"}, {})
# Where a package's name on PyPI is not the name of its module.
_PACKAGES = {"bs4": "beautifulsoup4", "PIL": "Pillow", "yaml": "PyYAML", "dateutil": "python-dateutil"}
_PACKAGES |= {
    "sklearn": "scikit-learn",
    "cv2": "opencv-python",
    "dotenv": "python-dotenv",
    "quickjs": "quickjs-ng",
}


def _imports(context: RuleContext) -> Iterator[tuple[ast.AST, str]]:
    """Each import from outside the standard library that the code cannot do without, by its top module."""
    found = needed_imports(context.code)
    for node, top in dict.fromkeys((node, module.partition(".")[0] or ".") for node, module in found):
        if top not in sys.stdlib_module_names and top != "kiln":
            yield node, top


def _is_sibling(context: RuleContext, module: str) -> bool:
    return module == "." or f"{module}.py" in context.artifact.siblings or module in context.artifact.siblings


@rule(
    "error",
    KILN_CODE,
    before=tool("from helpers import SUFFIX" + SUFFIXED.format("SUFFIX"), also=_HELPER),
    after=INLINED,
)
def sibling_import(context: RuleContext) -> Iterator[Finding]:
    """The code imports a file from its own folder, or uses a relative import.

    Kiln runs the code from a string. Its folder is not on the import path, and it is in no package.
    """
    for node, module in _imports(context):
        if _is_sibling(context, module):
            what = (
                "a relative import cannot work"
                if module == "."
                else f"`{module}` lies beside the code, out of reach"
            )
            hint = "copy that code into this file, or make it a tool and call it"
            yield context.at(node, f"{what}: Kiln runs this file alone", hint, "the import fails")


@rule(
    "warning",
    KILN_CODE,
    before=tool("import yaml\n\n\ndef run(text: str):\n    return yaml.safe_load(text)\n"),
    after=tool("import json\n\n\ndef run(text: str):\n    return json.loads(text)\n"),
)
def third_party_import(context: RuleContext) -> Iterator[Finding]:
    """The code imports a package from outside the standard library.

    A tool cannot declare dependencies, so it works only where Kiln's own environment has the package. An
    import whose `ImportError` is caught is not reported.
    """
    for node, module in _imports(context):
        if not _is_sibling(context, module):
            message = (
                f"this depends on `{_PACKAGES.get(module, module)}` being installed in Kiln's own environment"
            )
            yield context.at(
                node, message, "make sure that everyone's Kiln has it, or use the standard library"
            )
