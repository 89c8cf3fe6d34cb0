"""Rules for what a BaseTool asks of its host: packages, calls, the network and settings."""

import re
import sys
from collections.abc import Iterator

from kilnfmt.check.context import RuleContext
from kilnfmt.check.rule import rule
from kilnfmt.core.finding import Finding
from kilnfmt.core.places import at_offset, text_of
from kilnfmt.core.wording import did_you_mean
from kilnfmt.formats.basetool.check.calls import network_calls, rejected_calls
from kilnfmt.formats.basetool.reader import DEFAULTS, setting_faults, sidecar_path
from kilnfmt.formats.basetool.rules.classes import is_host_import
from kilnfmt.formats.basetool.rules.examples import RESULT, example
from kilnfmt.languages.python.code import needed_imports
from kilnfmt.trees.base import basename

_KINDS = ("basetool",)
_PACKAGES = (
    *("requests", "bs4", "lxml", "pandas", "numpy", "openpyxl", "PIL", "yaml", "dateutil", "chardet"),
    *("html2text", "markdown", "jinja2", "pydantic", "httpx", "feedparser"),
)
# Those packages cannot be installed without these.
_BROUGHT_ALONG = (
    *("urllib3", "idna", "certifi", "charset_normalizer", "soupsieve", "markupsafe", "six"),
    *("anyio", "httpcore", "h11", "pydantic_core", "annotated_types", "typing_extensions"),
)
_FETCH = 'requests.get(params["text"], timeout=10).text'


@rule(
    "error", _KINDS, before=example(RESULT, "emoji.emojize(params['text'])", imports="emoji"), after=example()
)
def basetool_unavailable_import(context: RuleContext) -> Iterator[Finding]:
    """The code imports something that the host does not have.

    It has the standard library, requests, beautifulsoup4, lxml, pandas, numpy, openpyxl, Pillow, pyyaml,
    python-dateutil, chardet, html2text, markdown, jinja2, pydantic, httpx and feedparser, and none of the
    files beside the tool. A package that is there only because those need it gives a warning.
    """
    for node, module in needed_imports(context.code):
        package = module.partition(".")[0]
        if package in _BROUGHT_ALONG:
            message = f"`{package}` is not one of the packages that the host promises"
            yield context.at(node, message, "use the package that brings it along").as_warning()
        elif package not in (*_PACKAGES, *sys.stdlib_module_names) and not is_host_import(node, module):
            hint = f"use the standard library, or one of {', '.join(_PACKAGES)}"
            yield context.at(node, f"the host does not have `{package or module}`", hint, "the import fails")


@rule(
    "error",
    _KINDS,
    before=example(RESULT, 'subprocess.getoutput("date")', imports="subprocess"),
    after=example(RESULT, "time.ctime()", imports="time"),
)
def basetool_rejected_call(context: RuleContext) -> Iterator[Finding]:
    """The code starts a program, loads a native library, or runs text as code.

    The host rejects plainly dangerous code when the tool is saved. Its manual names `subprocess` calls;
    kilnfmt counts their equals in `os`, `pty` and `asyncio` too, and `ctypes`, `eval`, `exec`
    and `__import__`.
    """
    for call, name in rejected_calls(context.code):
        hint = "do the work in plain Python; for data, use json.loads() or ast.literal_eval()"
        yield context.at(call, f"the host rejects code that calls `{name}`", hint)


@rule(
    "error",
    _KINDS,
    before=example(RESULT, _FETCH, imports="requests"),
    after=example(RESULT, _FETCH, imports="requests", shout_toml="network = true\n"),
)
def basetool_network_off(context: RuleContext) -> Iterator[Finding]:
    """The code uses the network, but the tool's settings have it off.

    It is off unless the sidecar, `<file stem>.toml`, says `network = true`.
    """
    artifact = context.artifact
    if artifact.behaviour.get("network") is False and not artifact.problems:
        for call, name in network_calls(context.code):
            hint = f"set `network = true` in {basename(sidecar_path(artifact.path))}, and on the host"
            yield context.at(call, f"`{name}` needs the network, which is off for this tool", hint)


@rule(
    "error", _KINDS, before=example(shout_toml="timeout = 300\n"), after=example(shout_toml="timeout = 120\n")
)
def basetool_invalid_settings(context: RuleContext) -> Iterator[Finding]:
    """The sidecar is not valid TOML, or holds a setting that the host does not have.

    `network` and `active` are true or false, and `timeout` is 1 to 120 seconds. Any other key is ignored,
    and gives a warning.
    """
    artifact = context.artifact
    path = sidecar_path(artifact.path)
    faults = setting_faults(DEFAULTS | dict(artifact.behaviour))
    for key in artifact.behaviour:
        if key in DEFAULTS and key not in faults:
            continue
        written = re.search(rf"""(?m)^[ \t"'\[]*({re.escape(key)})\b""", text_of(artifact, path))
        place = written.span(1) if written else (0, 1)
        if key in faults:
            yield at_offset(artifact, path, place, faults[key], "correct the value")
        else:
            hint = did_you_mean(key, DEFAULTS) or f"the settings are {', '.join(DEFAULTS)}"
            finding = at_offset(artifact, path, place, f"`{key}` is not a setting, and is ignored", hint)
            yield finding.as_warning()
